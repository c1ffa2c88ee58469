//! The first seven bytes, and what peers of different versions tell each other.
//!
//! ```text
//! "hrpc"   version: i8   service class: u8   auth protocol: u8
//! ```

use bytes::BufMut;

use super::VERSION;
use super::failure::{self, FATAL_UNAUTHORIZED, FATAL_VERSION_MISMATCH};
use super::header::{NO_CALL, ResponseHeader};
use super::sasl::Sasl;
use crate::dialect::authenticating::Asked;
use crate::dialect::java::exception;
use crate::dialect::starts_with;
use crate::format::Limits;
use crate::security::AuthMethod;
use crate::wire::{Input, Output, Wire};
use crate::{Error, ErrorKind, Result, class};

const MAGIC: &[u8] = b"hrpc";
/// The version bytes of V3, V4 and Native.
const OTHER_DIALECTS: [u8; 3] = [3, 4, b'N'];
const NONE: u8 = 0;
const SASL: u8 = 0xdf;

/// Takes the versions that nobody here speaks too, to tell their clients so.
pub(super) fn recognises(first: &[u8]) -> Option<bool> {
    Some(starts_with(first, MAGIC)? && !OTHER_DIALECTS.contains(first.get(MAGIC.len())?))
}

pub(super) fn write(output: &mut Output, sasl: Option<AuthMethod>) {
    output.tail().put_slice(MAGIC);
    output.tail().put_slice(&[VERSION, 0, if sasl.is_some() { SASL } else { NONE }]);
}

/// Takes a client's preamble, or refuses it in words that the client can read.
pub(super) fn read(wire: &mut Wire) -> Result<Option<Asked>> {
    let Some([.., version]) = wire.input.peek_fixed::<5>() else { return Ok(None) };
    if version != VERSION {
        return Err(refuse_version(&mut wire.output, version.cast_signed()));
    }
    let Some([.., auth]) = wire.input.peek_fixed::<7>() else { return Ok(None) };
    wire.input.discard(7);
    match auth {
        NONE => Ok(Some(Asked::Simple)),
        SASL => Ok(Some(Asked::Sasl(None, &Sasl::Server))),
        _ => {
            let text = format!("Unknown auth protocol:{}", auth.cast_signed());
            let error = Error::new("org.apache.hadoop.ipc.IpcException", text);
            Err(failure::write_fatal(&mut wire.output, ResponseHeader::control(NO_CALL), FATAL_UNAUTHORIZED, error))
        }
    }
}

fn refuse_version(output: &mut Output, version: i8) -> Error {
    let text = format!("Server IPC version {VERSION} cannot communicate with client version {version}");
    let error = Error::new(class::VERSION_MISMATCH, &text).with_kind(ErrorKind::Dialect);
    // Before version 9 a reply had no length: a call id, a status, and two strings.
    let id_and_status: &[u8] = match version {
        ..2 => return error,
        2 => &[0, 0, 0, 0, 1],
        3..9 => &[0xff; 8],
        9.. => return failure::write_fatal(output, ResponseHeader::control(NO_CALL), FATAL_VERSION_MISMATCH, error),
    };
    output.tail().put_slice(id_and_status);
    exception::write(output.tail(), class::VERSION_MISMATCH, &text);
    error
}

/// The start of a reply in the layout from before version 9: the call id -1, where we expect a length.
pub(super) const OLD_REFUSAL: [u8; 4] = [0xff; 4];

/// Reads the reply that starts with [`OLD_REFUSAL`].
pub(super) fn read_old_refusal(input: &mut Input) -> Result<Option<Error>> {
    let refusal = exception::read(input, 8, Limits::HANDSHAKE_FRAME)?;
    Ok(refusal.map(|error| error.with_kind(ErrorKind::Dialect).with_may_have_run(false)))
}
