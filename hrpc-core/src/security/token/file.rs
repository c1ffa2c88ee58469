//! Token files.
//!
//! ```text
//! "HDTS" 00  vint n, n x (Text alias, Token)  vint m, m x (Text alias, vint length, secret)
//! "HDTS" 01  varint length, { 1 tokens { 1 alias  2 { 1 identifier  2 password  3 kind  4 service } }
//!                             2 secrets { 1 alias  3 secret } }
//! ```

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::Path;
use std::{env, fmt};

use bytes::Bytes;

use super::Token;
use crate::fields::{Field, Fields, PutFields, read_delimited};
use crate::reader::Reader;
use crate::writable::{Count, Writable};
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"HDTS";
/// Real ones have a few kilobytes.
const LARGEST_FILE: usize = 4 << 20;

/// The contents of a token file: Hadoop's `Credentials`.
///
/// Both of Hadoop's formats are read. A file's other secrets are kept, and written again.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Each under an alias, which plays no part in choosing one.
    tokens: Vec<(String, Token)>,
    secrets: Vec<(String, Bytes)>,
}

impl Tokens {
    /// No tokens.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tokens that Hadoop hands to a process: the files in `HADOOP_TOKEN_FILE_LOCATION` and the tokens in
    /// `HADOOP_TOKEN`, both separated by commas. As in Hadoop, a file that does not exist is passed over.
    pub fn from_env() -> Result<Self> {
        let mut all = Self::new();
        for path in listed_in("HADOOP_TOKEN_FILE_LOCATION")?.iter().filter(|path| Path::new(path).exists()) {
            let file = Self::read(path)?;
            all.tokens.extend(file.tokens);
            all.secrets.extend(file.secrets);
        }
        for text in listed_in("HADOOP_TOKEN")? {
            all.insert(Token::from_url_string(&text).map_err(|error| error.context("HADOOP_TOKEN"))?);
        }
        Ok(all)
    }

    /// Reads a token file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes));
        let read = read.map_err(|error| Error::of(ErrorKind::Config, error));
        read.and_then(|_| Self::from_bytes(&bytes)).map_err(|error| error.context(path.display()))
    }

    /// Writes a token file in the format that every Hadoop reads. On Unix, only its owner can read it.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, bytes) = (path.as_ref(), self.to_bytes()?);
        let write = || {
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut file = options.write(true).create(true).truncate(true).open(path)?;
            #[cfg(unix)]
            if file.metadata()?.is_file() {
                file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            }
            file.write_all(&bytes)
        };
        write().map_err(|error| Error::of(ErrorKind::Config, error).context(path.display()))
    }

    /// Reads the bytes of a token file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > LARGEST_FILE {
            let message = format_args!("the token file is over the limit of {LARGEST_FILE} bytes");
            return Err(Error::of(ErrorKind::Limit, message));
        }
        let parsed = match bytes.strip_prefix(MAGIC) {
            Some([0, body @ ..]) => Self::parse_writable(body),
            Some([1, body @ ..]) => Self::parse_protobuf(body),
            Some([format, ..]) => Err(Error::invalid_data(format_args!("its format is {format}, not 0 or 1"))),
            _ => Err(Error::invalid_data("it does not start with HDTS and a format byte")),
        };
        parsed.map_err(|error| error.with_kind(ErrorKind::InvalidData).context("not a token file"))
    }

    /// The bytes of a token file in format 0, which every Hadoop reads.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut writer = Writer::new();
        writer.write_bytes(&[MAGIC, &[0]].concat());
        writer.write_list(Count::VInt, &self.tokens, |writer, (alias, token)| {
            writer.write_text(alias)?;
            token.write(writer)
        })?;
        writer.write_list(Count::VInt, &self.secrets, |writer, (alias, secret)| {
            writer.write_text(alias)?;
            writer.write_counted_bytes(Count::VInt, secret)
        })?;
        Ok(writer.finish()?.into())
    }

    /// The bytes of a token file in format 1, which Hadoop 3 reads.
    pub fn to_protobuf_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        for (alias, Token { identifier, password, kind, service }) in &self.tokens {
            let token = message(&[(1, identifier), (2, password), (3, kind.as_bytes()), (4, service.as_bytes())]);
            body.put_bytes_field(1, message(&[(1, alias.as_bytes()), (2, &token)]));
        }
        for (alias, secret) in &self.secrets {
            body.put_bytes_field(2, message(&[(1, alias.as_bytes()), (3, secret)]));
        }
        let mut bytes = [MAGIC, &[1]].concat();
        bytes.put_delimited(&body);
        bytes
    }

    /// Adds `token`, in place of any that has its kind and service.
    pub fn insert(&mut self, token: Token) {
        self.tokens.retain(|(_, known)| (&known.kind, &known.service) != (&token.kind, &token.service));
        // Java keeps one token for each alias.
        let is_taken = self.tokens.iter().any(|(alias, _)| *alias == token.service);
        let alias = if is_taken { format!("{} {}", token.service, token.kind) } else { token.service.clone() };
        self.tokens.push((alias, token));
    }

    /// The token of `kind` for `service`. Of several delegation tokens, it is the one that can live longest.
    ///
    /// A token whose service is a list with commas, as under YARN's HA, is for each of those.
    pub fn find(&self, kind: &str, service: &str) -> Option<&Token> {
        let is_for = |list: &str| list == service || list.split(',').any(|item| item.trim() == service);
        let fitting = self.iter().filter(|token| token.kind == kind && is_for(&token.service));
        fitting.max_by_key(|token| token.delegation().map(|delegation| delegation.max_date))
    }

    /// All the tokens.
    pub fn iter(&self) -> impl Iterator<Item = &Token> {
        self.tokens.iter().map(|(_, token)| token)
    }

    fn parse_writable(body: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(body.to_vec());
        let token = |reader: &mut Reader| Ok((reader.read_text()?, Token::read(reader)?));
        let secret = |reader: &mut Reader| Ok((reader.read_text()?, reader.read_counted_bytes(Count::VInt)?));
        Ok(Self { tokens: reader.read_list(Count::VInt, token)?, secrets: reader.read_list(Count::VInt, secret)? })
    }

    fn parse_protobuf(mut body: &[u8]) -> Result<Self> {
        let mut file = Self::new();
        let mut entries = Fields(read_delimited(&mut body)?);
        while let Some((number, entry)) = entries.next_field()? {
            if !matches!(number, 1 | 2) {
                continue;
            }
            let entry = entry.fields()?;
            let alias = required(&entry, 1)?.text()?.to_owned();
            if number == 2 {
                file.secrets.push((alias, Bytes::copy_from_slice(required(&entry, 3)?.bytes()?)));
                continue;
            }
            let token = required(&entry, 2)?.fields()?;
            let [identifier, password, kind, service] = [1, 2, 3, 4].map(|number| required(&token, number));
            let token = Token::new(kind?.text()?, identifier?.bytes()?, password?.bytes()?);
            file.tokens.push((alias, token.with_service(service?.text()?)));
        }
        Ok(file)
    }
}

impl FromIterator<Token> for Tokens {
    fn from_iter<I: IntoIterator<Item = Token>>(tokens: I) -> Self {
        let mut all = Self::new();
        tokens.into_iter().for_each(|token| all.insert(token));
        all
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

fn listed_in(variable: &str) -> Result<Vec<String>> {
    let list = env::var_os(variable).unwrap_or_default();
    let list = list.to_str().ok_or_else(|| Error::of(ErrorKind::Config, format_args!("{variable} is not UTF-8")))?;
    Ok(list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect())
}

fn message(fields: &[(u64, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    fields.iter().for_each(|(number, value)| bytes.put_bytes_field(*number, value));
    bytes
}

fn required<'a>(message: &Fields<'a>, wanted: u64) -> Result<Field<'a>> {
    let mut fields = message.clone();
    while let Some((number, field)) = fields.next_field()? {
        if number == wanted {
            return Ok(field);
        }
    }
    Err(Error::invalid_data(format_args!("an entry lacks its field {wanted}")))
}
