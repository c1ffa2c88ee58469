//! Errors as a reply's header carries them, in both directions.

use super::frame;
use super::header::ResponseHeader;
use crate::dialect::java::exception;
use crate::error::{RemoteError, VersionMismatch};
use crate::payload::Payload;
use crate::wire::Output;
use crate::{Error, ErrorKind, class};

// `RpcErrorCodeProto`. No server sends 10 or 11.
const ERROR_APPLICATION: u64 = 1;
const ERROR_NO_SUCH_METHOD: u64 = 2;
const ERROR_NO_SUCH_PROTOCOL: u64 = 3;
const ERROR_RPC_SERVER: u64 = 4;
const ERROR_SERIALIZING_RESPONSE: u64 = 5;
const ERROR_RPC_VERSION_MISMATCH: u64 = 6;
pub(super) const FATAL_INVALID_RPC_HEADER: u64 = 12;
pub(super) const FATAL_DESERIALIZING_REQUEST: u64 = 13;
pub(super) const FATAL_VERSION_MISMATCH: u64 = 14;
pub(super) const FATAL_UNAUTHORIZED: u64 = 15;

const RPC_SERVER_EXCEPTION: &str = "org.apache.hadoop.ipc.RpcServerException";

/// What a reply says instead of a result.
#[derive(Clone, Copy, Default)]
pub(super) struct Failure<'a> {
    /// Whether the connection ends with it. The code does not tell: backoff is fatal with code 4.
    pub(super) fatal: bool,
    pub(super) code: u64,
    pub(super) class: &'a [u8],
    /// The message, and from Java a stack trace.
    pub(super) text: &'a [u8],
}

impl Failure<'_> {
    /// The error for the call that it names.
    pub(super) fn to_error(self) -> Error {
        let error = thrown(&String::from_utf8_lossy(self.class), &String::from_utf8_lossy(self.text));
        let kind = match self.code {
            // These can come with any code, even out of the handshake, and must still lead to a retry.
            _ if matches!(error.kind(), ErrorKind::Standby | ErrorKind::Busy) => return error,
            ERROR_NO_SUCH_METHOD => ErrorKind::UnknownMethod,
            ERROR_NO_SUCH_PROTOCOL => ErrorKind::UnknownProtocol,
            // Java's Writable engine has no code of its own for this.
            ERROR_RPC_SERVER if self.text.starts_with(b"Unknown protocol: ") => ErrorKind::UnknownProtocol,
            ERROR_RPC_VERSION_MISMATCH => ErrorKind::VersionMismatch,
            FATAL_DESERIALIZING_REQUEST => ErrorKind::InvalidData,
            FATAL_INVALID_RPC_HEADER | FATAL_VERSION_MISMATCH => ErrorKind::Dialect,
            FATAL_UNAUTHORIZED => ErrorKind::Unauthorized,
            _ => return error,
        };
        with_versions(error.with_kind(kind).with_may_have_run(false))
    }
}

/// Writes the failure of one call.
pub(super) fn write_error(output: &mut Output, header: ResponseHeader<'_>, error: &Error) {
    let code = match (error.kind(), error.may_have_run()) {
        (ErrorKind::UnknownMethod, false) => ERROR_NO_SUCH_METHOD,
        (ErrorKind::UnknownProtocol, false) => ERROR_NO_SUCH_PROTOCOL,
        (ErrorKind::VersionMismatch, false) => ERROR_RPC_VERSION_MISMATCH,
        _ if error.class() == RPC_SERVER_EXCEPTION => ERROR_RPC_SERVER,
        _ if error.remote().is_some() => ERROR_APPLICATION,
        (ErrorKind::InvalidData | ErrorKind::Limit, true) => ERROR_SERIALIZING_RESPONSE,
        (ErrorKind::InvalidData, false) => ERROR_APPLICATION,
        _ => ERROR_RPC_SERVER,
    };
    write(output, header, Failure { code, ..Failure::default() }, error.class(), error);
}

/// Writes why the connection ends, and gives that back.
pub(super) fn write_fatal(output: &mut Output, header: ResponseHeader<'_>, code: u64, error: Error) -> Error {
    let has_class = error.remote().is_some() || code == FATAL_UNAUTHORIZED;
    let class = if has_class { error.class() } else { RPC_SERVER_EXCEPTION };
    write(output, header, Failure { fatal: true, code, ..Failure::default() }, class, &error);
    error
}

fn write(output: &mut Output, header: ResponseHeader<'_>, failure: Failure<'_>, class: &str, error: &Error) {
    let text = match (error.remote().and_then(RemoteError::stack_trace), error.version_mismatch()) {
        (Some(forwarded), _) => forwarded.into(),
        (_, Some(VersionMismatch { protocol, client, server })) => {
            format!("Protocol {protocol} version mismatch. (client = {client}, server = {server})").into()
        }
        _ => error.message(),
    };
    let failure = Failure { class: class.as_bytes(), text: text.as_bytes(), ..failure };
    let header = ResponseHeader { failure: Some(failure), ..header };
    let written = frame::write(output, frame::LONGEST, &Payload::default(), |buffer| {
        header.write(buffer);
        Ok(())
    });
    if let Err(too_long) = written {
        write(output, header, failure, RPC_SERVER_EXCEPTION, &too_long);
    }
}

/// Unlike earlier versions, this one sends a message as it is unless a stack trace follows it.
fn thrown(class: &str, text: &str) -> Error {
    let class = if class.is_empty() { class::IO } else { class };
    if text.contains("\n\tat ") { exception::from_text(class, text) } else { Error::new(class, text) }
}

/// Adds the versions that Java's message for a mismatch names.
fn with_versions(error: Error) -> Error {
    let parse = |message: &str| {
        let (protocol, rest) = message.strip_prefix("Protocol ")?.split_once(" version mismatch. (client = ")?;
        let (client, server) = rest.strip_suffix(')')?.split_once(", server = ")?;
        Some(error.clone().with_versions(protocol, client.parse().ok()?, server.parse().ok()?))
    };
    parse(&error.message()).unwrap_or(error)
}
