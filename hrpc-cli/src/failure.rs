//! From an error to a message and an exit code.

use std::error::Error as _;
use std::fmt::{self, Display};
use std::io::{Write, stderr};
use std::process::ExitCode;

use hrpc::{Error, ErrorKind, RemoteError};
use hrpc_core::printable::Printable;
use serde_json::json;

use crate::output::Printed;

/// Whose fault it was. The numbers are the exit codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Remote = 1,
    Usage = 2,
    Transport = 3,
    Result = 4,
}

impl Fault {
    pub(crate) fn of(error: &Error) -> Self {
        use ErrorKind::*;
        match error.kind() {
            Timeout | Connect | Disconnected => Self::Transport,
            _ if error.remote().is_some() => Self::Remote,
            Unauthorized | VersionMismatch | UnknownProtocol | UnknownMethod => Self::Remote,
            InvalidData | Limit if error.may_have_run() => Self::Result,
            InvalidData | Limit | Config => Self::Usage,
            _ => Self::Transport,
        }
    }
}

/// What a typed error holds. It is the `source` of that error.
#[derive(Debug)]
pub(crate) struct Variant {
    pub name: String,
    /// `None` if they cannot be read without their types.
    pub fields: Option<Vec<(String, Printed)>>,
}

impl Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(&self.name).fmt(f)
    }
}

impl std::error::Error for Variant {}

/// The command line, or a file that it names, cannot be used.
pub(crate) fn usage(message: impl Display) -> Error {
    Error::of(ErrorKind::Config, message)
}

/// As [`usage`], followed by all of `choices`, however many they are.
pub(crate) fn usage_listing<'a>(message: impl Display, choices: impl Iterator<Item = &'a str>) -> Error {
    let choices = Vec::from_iter(choices.map(|choice| Printable(choice).to_string()));
    let choices = if choices.is_empty() { "none".to_owned() } else { choices.join(", ") };
    Error::listing(ErrorKind::Config, format!("{} {choices}", Printable(&message.to_string())))
}

pub(crate) fn report(error: &Error, as_json: bool) -> ExitCode {
    let text = if as_json { to_json(error) } else { format!("hrpc: {error}\n") };
    // With no place to complain, the exit code still tells.
    let _ = stderr().write_all(text.as_bytes());
    ExitCode::from(Fault::of(error) as u8)
}

fn to_json(error: &Error) -> String {
    let remote = error.remote();
    let entries = [
        ("kind", json!(kind_name(error.kind()))),
        ("message", json!(error.message())),
        ("class", json!(remote.map(RemoteError::class))),
        ("stack_trace", json!(remote.and_then(RemoteError::stack_trace))),
        ("may_have_run", json!(error.may_have_run())),
    ];
    let mut entries = Vec::from(entries.map(|(key, value)| (key, Printed::from(value))));
    if let Some(Variant { name, fields }) = error.source().and_then(|source| source.downcast_ref()) {
        entries.push(("variant", json!(name).into()));
        let object = |fields: &Vec<(String, _)>| Printed::object(fields.iter().map(|(name, value)| (&**name, value)));
        entries.extend(fields.as_ref().map(|fields| ("fields", object(fields))));
    }
    Printed::object([("error", &Printed::object(entries.iter().map(|(key, value)| (*key, value))))]).line()
}

fn kind_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Remote => "remote",
        ErrorKind::UnknownProtocol => "unknown_protocol",
        ErrorKind::UnknownMethod => "unknown_method",
        ErrorKind::VersionMismatch => "version_mismatch",
        ErrorKind::InvalidData => "invalid_data",
        ErrorKind::Limit => "limit",
        ErrorKind::Timeout => "timeout",
        ErrorKind::Connect => "connect",
        ErrorKind::Disconnected => "disconnected",
        ErrorKind::Dialect => "dialect",
        ErrorKind::Busy => "busy",
        ErrorKind::Standby => "standby",
        ErrorKind::Unauthorized => "unauthorized",
        ErrorKind::Config => "usage",
        _ => "other",
    }
}
