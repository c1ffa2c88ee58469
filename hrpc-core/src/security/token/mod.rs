//! Tokens: a secret that a server gave out, to be shown to it in place of a Kerberos ticket.

#[expect(clippy::exhaustive_structs, reason = "internal")]
mod delegation;
mod file;
mod shared;

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use bytes::Bytes;
pub use delegation::Delegation;
pub use file::Tokens;
pub use shared::SharedToken;
use subtle::ConstantTimeEq;

use super::NameRules;
use crate::fields::Fields;
use crate::reader::Reader;
use crate::user::User;
use crate::writable::{Count, Writable};
use crate::writer::Writer;
use crate::{Error, Result, class};

/// The kind of HBase's tokens.
pub const HBASE_TOKEN: &str = "HBASE_AUTH_TOKEN";

/// Hadoop's `Token`: an identifier and its password, labelled with what they are for.
///
/// Whoever holds it can act as its owner. `Debug` leaves the password out.
#[derive(Clone, Eq)]
pub struct Token {
    identifier: Bytes,
    password: Bytes,
    kind: String,
    service: String,
}

/// What a server checks tokens with: Hadoop's `SecretManager`.
///
/// It is asked once for each connection, off the async threads, so it may block. An [`Error::other`] reaches
/// the client as Hadoop's `InvalidToken`; [`Error::standby`] makes it fail over.
pub trait SecretManager: Send + Sync + 'static {
    /// The password that belongs to `identifier`, or why the token is no good.
    ///
    /// The caller has proved nothing yet, and is sent the error's message.
    fn password(&self, identifier: &[u8]) -> Result<Vec<u8>>;

    /// Whom calls run as, now that the caller has proved to know the password.
    fn user(&self, identifier: &[u8]) -> Result<User>;

    /// Tells it how its `Authenticator` turns principals into user names.
    #[doc(hidden)]
    fn set_name_rules(&self, _rules: &NameRules, _default_realm: Option<&str>) {}
}

impl<M: SecretManager + ?Sized> SecretManager for Arc<M> {
    fn password(&self, identifier: &[u8]) -> Result<Vec<u8>> {
        M::password(self, identifier)
    }

    fn user(&self, identifier: &[u8]) -> Result<User> {
        M::user(self, identifier)
    }

    fn set_name_rules(&self, rules: &NameRules, default_realm: Option<&str>) {
        M::set_name_rules(self, rules, default_realm);
    }
}

impl Token {
    /// A token of `kind`, such as `HDFS_DELEGATION_TOKEN`, for no service in particular.
    pub fn new(kind: impl Into<String>, identifier: impl Into<Vec<u8>>, password: impl Into<Vec<u8>>) -> Self {
        let (identifier, password) = (identifier.into().into(), password.into().into());
        Self { identifier, password, kind: kind.into(), service: String::new() }
    }

    /// This token, labelled for `service`: `ip:port`, `host:port` or `ha-hdfs:nameservice`.
    #[must_use]
    pub fn with_service(mut self, service: impl Into<String>) -> Self {
        self.service = service.into();
        self
    }

    /// What the server knows it by. It is no secret.
    pub fn identifier(&self) -> &[u8] {
        &self.identifier
    }

    /// The secret.
    pub fn password(&self) -> &[u8] {
        &self.password
    }

    /// What sort of server it is for.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Which server it is for. Only clients look at this.
    pub fn service(&self) -> &str {
        &self.service
    }

    /// Java's `encodeToUrlString`, the form in `HADOOP_TOKEN`. It holds the password.
    pub fn to_url_string(&self) -> Result<String> {
        Ok(BASE64.encode(self.to_bytes()?))
    }

    /// Java's `decodeFromUrlString`.
    pub fn from_url_string(text: &str) -> Result<Self> {
        // The library's error would quote a byte of the secret.
        let bytes = BASE64.decode(text.trim().trim_end_matches('='));
        Self::from_bytes(bytes.map_err(|_| Error::invalid_data("a token's text is not URL-safe Base64"))?)
    }

    /// Whether its password is `password`, in constant time.
    #[doc(hidden)]
    pub fn has_password(&self, password: &[u8]) -> bool {
        self.password.ct_eq(password).into()
    }

    /// What its identifier says, if it is a delegation token's.
    fn delegation(&self) -> Option<Delegation> {
        Delegation::parse(&self.identifier).ok()
    }

    pub(super) fn owner(&self) -> Option<User> {
        if self.kind == HBASE_TOKEN {
            // A length, and then a message whose field 2 is the user.
            return Some(User::new(Fields(self.identifier.get(4..)?).find(2).ok()??.text().ok()?));
        }
        self.delegation().map(|delegation| delegation.user())
    }
}

impl Writable for Token {
    const CLASS: &'static str = "org.apache.hadoop.security.token.Token";

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.write_counted_bytes(Count::VInt, &self.identifier)?;
        writer.write_counted_bytes(Count::VInt, &self.password)?;
        writer.write_text(&self.kind)?;
        writer.write_text(&self.service)
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            identifier: reader.read_counted_bytes(Count::VInt)?,
            password: reader.read_counted_bytes(Count::VInt)?,
            kind: reader.read_text()?,
            service: reader.read_text()?,
        })
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        (&self.identifier, &self.kind, &self.service) == (&other.identifier, &other.kind, &other.service)
            && self.has_password(&other.password)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("kind", &self.kind).field("service", &self.service).finish_non_exhaustive()
    }
}

/// Hadoop's `InvalidToken`.
pub fn invalid_token(message: impl Into<String>) -> Error {
    Error::new(class::INVALID_TOKEN, message)
}

/// Bytes that nobody can guess.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::other(format_args!("no random numbers: {error}")))?;
    Ok(bytes)
}
