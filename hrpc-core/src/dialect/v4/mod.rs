//! V4, the dialect of Hadoop 1. Calls and replies are in [`java`].
//!
//! ```text
//! preamble  "hrpc" 04, authentication method
//! SASL      unless that is simple: see [`sasl`]
//! header    text protocol, bool, [writeUTF user, bool, [writeUTF real user]]
//! ```

pub(super) mod sasl;

use self::sasl::Sasl;
use super::authenticating::Asked;
use super::java::{self, Framing, Greeting, Header};
use super::{Accepting, ClientCodec, ClientSasl, Dialect, Opening, Rules, ServerCodec, secured, starts_with};
use crate::engine::EngineKind;
use crate::format::Objects;
use crate::reader::Reader;
use crate::security::AuthMethod;
use crate::user::User;
use crate::wire::{Output, Wire};
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result};

const PREAMBLE: &[u8] = b"hrpc\x04";
/// In the order of their codes.
const METHODS: [AuthMethod; 3] = [AuthMethod::Simple, AuthMethod::Kerberos, AuthMethod::Token];
const FIRST_METHOD: u8 = 0x50;
const SASL: ClientSasl = ClientSasl { preamble: write_preamble, framing: &Sasl::Client };

impl Dialect {
    /// Hadoop 1's, and the default for `engine = writable`.
    pub const V4: Self = Self::built_in(&V4);
}

struct V4;

impl Rules for V4 {
    fn name(&self) -> &'static str {
        "V4"
    }

    fn carries(&self, engine: EngineKind) -> bool {
        engine == EngineKind::Writable
    }

    fn objects(&self) -> Objects {
        Objects::V4
    }

    fn frames_replies(&self) -> bool {
        false
    }

    fn sasl(&self) -> Option<ClientSasl> {
        Some(SASL)
    }

    fn open(&self, opening: &Opening, wire: &mut Wire) -> Result<Box<dyn ClientCodec>> {
        secured::open(opening, wire, SASL, |opening, user, output| {
            java::write_header(output, write_header(&opening.table.name, user)?)?;
            Ok(Box::new(java::Client::start(Self, opening, output)?))
        })
    }

    fn recognises(&self, first: &[u8]) -> Option<bool> {
        starts_with(first, PREAMBLE)
    }

    fn accept(&self, accepting: Accepting) -> Box<dyn ServerCodec> {
        Box::new(java::Server::new(Self, Self, accepting))
    }
}

impl Framing for V4 {}

impl Greeting for V4 {
    fn read_start(wire: &mut Wire) -> Result<Option<Asked>> {
        let Some(preamble) = wire.input.take(PREAMBLE.len() + 1) else { return Ok(None) };
        Ok(Some(match method_of(preamble[PREAMBLE.len()])? {
            AuthMethod::Simple => Asked::Simple,
            method => Asked::Sasl(Some(method), &Sasl::Server),
        }))
    }

    fn read(&mut self, wire: &mut Wire) -> Result<Option<Header>> {
        java::read_header(&mut wire.input, read_header)
    }
}

fn write_preamble(output: &mut Output, method: Option<AuthMethod>) {
    output.tail().extend(PREAMBLE.iter().chain(&[code_of(method)]));
}

/// The last byte of a preamble, here and on HBase 2.
pub(super) fn code_of(method: Option<AuthMethod>) -> u8 {
    FIRST_METHOD + METHODS.iter().position(|known| Some(*known) == method).unwrap_or(0) as u8
}

pub(super) fn method_of(code: u8) -> Result<AuthMethod> {
    let unknown =
        || Error::of(ErrorKind::Unauthorized, format_args!("the authentication method {code:#04x} is unknown"));
    METHODS.get(usize::from(code.wrapping_sub(FIRST_METHOD))).copied().ok_or_else(unknown)
}

fn write_header(protocol: &str, user: Option<&User>) -> Result<Writer> {
    let mut writer = Writer::new();
    writer.write_text(protocol)?;
    writer.write_bool(user.is_some());
    let Some(user) = user else { return Ok(writer) };
    writer.write_java_utf(user.name())?;
    writer.write_bool(user.real_name().is_some());
    if let Some(real_name) = user.real_name() {
        writer.write_java_utf(real_name)?;
    }
    Ok(writer)
}

fn read_header(reader: &mut Reader) -> Result<Header> {
    let protocol = reader.read_text()?;
    if !reader.read_bool()? {
        return Ok(Header { protocol: Some(protocol), user: None });
    }
    let mut user = User::new(reader.read_java_utf()?);
    if reader.read_bool()? {
        user = user.via(reader.read_java_utf()?);
    }
    Ok(Header { protocol: Some(protocol), user: Some(user) })
}
