//! V3, the dialect of Hadoop 0.20.2. Calls and replies are in [`java`].
//!
//! ```text
//! preamble  "hrpc" 03
//! header    text protocol, bool, [text "STRING_UGI", text user, vint n, n × text group]
//! ```
//!
//! The header names the interface that declares the methods to be called. So each parent protocol has a
//! connection of its own, and so has the version check.

use super::java::{self, Framing, Greeting, Header, VERSIONED_PROTOCOL};
use super::{Accepting, ClientCodec, Dialect, Opening, Rules, ServerCodec, starts_with};
use crate::engine::EngineKind;
use crate::format::Objects;
use crate::reader::Reader;
use crate::table::{Method, Table};
use crate::user::User;
use crate::wire::{Output, Wire};
use crate::writable::Count;
use crate::writer::Writer;
use crate::{Error, Result};

pub(super) const PREAMBLE: &[u8] = b"hrpc\x03";
/// The one way that 0.20.2 has of naming a user.
const STRING_UGI: &str = "STRING_UGI";

impl Dialect {
    /// Hadoop 0.20.2's.
    pub const V3: Self = Self::built_in(&V3);
}

struct V3;

impl Rules for V3 {
    fn name(&self) -> &'static str {
        "V3"
    }

    fn carries(&self, engine: EngineKind) -> bool {
        engine == EngineKind::Writable
    }

    fn objects(&self) -> Objects {
        Objects::V3
    }

    fn frames_replies(&self) -> bool {
        false
    }

    fn connection_key(&self, table: &Table, method: Option<&Method>) -> String {
        format!("{} {} {}", table.version, table.name, declaring(table, method))
    }

    fn preflight(&self, opening: &Opening, wire: &mut Wire) -> Result<Option<Box<dyn ClientCodec>>> {
        if !opening.check_version {
            return Ok(None);
        }
        greet(&mut wire.output, VERSIONED_PROTOCOL, &opening.user)?;
        Ok(Some(Box::new(java::Client::start(Self, opening, &mut wire.output)?)))
    }

    fn open(&self, opening: &Opening, wire: &mut Wire) -> Result<Box<dyn ClientCodec>> {
        let method = opening.method.map(|index| &opening.table.methods[index]);
        greet(&mut wire.output, declaring(&opening.table, method), &opening.user)?;
        Ok(Box::new(java::Client::unchecked(Self, opening)))
    }

    fn recognises(&self, first: &[u8]) -> Option<bool> {
        Some(starts_with(first, PREAMBLE)? && !is_hbase_header(&first[PREAMBLE.len()..])?)
    }

    fn accept(&self, accepting: Accepting) -> Box<dyn ServerCodec> {
        Box::new(java::Server::new(Self, Expecting::Preamble, accepting))
    }
}

impl Framing for V3 {}

/// Whether the frame after the preamble is HBase's; `None` if it takes more to tell.
///
/// HBase's starts with the 16-bit length of a class name. Here a zero is an empty name, and a boolean follows.
pub(super) fn is_hbase_header(frame: &[u8]) -> Option<bool> {
    let (length, header) = frame.split_first_chunk()?;
    match header {
        _ if i32::from_be_bytes(*length) < 2 => Some(false),
        [] | [0] => None,
        _ => Some(matches!(header, [0, 2..=255, ..])),
    }
}

enum Expecting {
    Preamble,
    Header,
}

impl Greeting for Expecting {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<Header>> {
        if let Self::Preamble = std::mem::replace(self, Self::Header) {
            wire.input.discard(PREAMBLE.len());
        }
        java::read_header(&mut wire.input, read_header)
    }
}

fn declaring<'a>(table: &'a Table, method: Option<&'a Method>) -> &'a str {
    method.map_or(&table.name, |method| &method.declared_by)
}

fn greet(output: &mut Output, protocol: &str, user: &User) -> Result<()> {
    let mut header = Writer::new();
    header.write_text(protocol)?;
    header.write_bool(true);
    header.write_text(STRING_UGI)?;
    header.write_text(user.name())?;
    header.write_list(Count::VInt, user.groups(), |writer, group| writer.write_text(group))?;
    output.tail().extend_from_slice(PREAMBLE);
    java::write_header(output, header)
}

fn read_header(reader: &mut Reader) -> Result<Header> {
    let protocol = Some(reader.read_text()?);
    let user = reader.read_bool()?.then(|| read_user(reader)).transpose()?;
    Ok(Header { protocol, user })
}

/// Reads a `UnixUserGroupInformation`.
pub(super) fn read_user(reader: &mut Reader) -> Result<User> {
    let kind = reader.read_text()?;
    if kind != STRING_UGI {
        return Err(Error::invalid_data(format_args!("the user is a {kind}, not a {STRING_UGI}")));
    }
    Ok(User::new(reader.read_text()?).with_groups(reader.read_list(Count::VInt, Reader::read_text)?))
}
