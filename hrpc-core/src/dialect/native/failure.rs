//! The payload of an Error frame.

use std::time::Duration;

use bytes::Bytes;

use crate::fields::{Fields, PutFields};
use crate::{Error, ErrorKind, Result};

/// A kind's code is its place here. Only ever append.
const KINDS: [ErrorKind; 11] = [
    ErrorKind::Remote,
    ErrorKind::UnknownProtocol,
    ErrorKind::UnknownMethod,
    ErrorKind::VersionMismatch,
    ErrorKind::InvalidData,
    ErrorKind::Limit,
    ErrorKind::Timeout,
    ErrorKind::Dialect,
    ErrorKind::Busy,
    ErrorKind::Standby,
    ErrorKind::Unauthorized,
];

pub(super) fn encode(error: &Error) -> Vec<u8> {
    let mut payload = Vec::new();
    payload.put_number_field(1, KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0) as u64);
    payload.put_bytes_field(2, error.class());
    payload.put_bytes_field(3, &*error.message());
    if !error.may_have_run() {
        payload.put_number_field(4, 1);
    }
    if let Some(detail) = error.detail() {
        payload.put_bytes_field(5, detail);
    }
    if let Some(mismatch) = error.version_mismatch() {
        payload.put_number_field(6, mismatch.server.cast_unsigned());
    }
    if let Some(pause) = error.retry_after() {
        payload.put_number_field(7, u64::try_from(pause.as_nanos().div_ceil(1000)).unwrap_or(u64::MAX));
    }
    payload
}

/// `protocol` and `version` are what the client asked for.
pub(super) fn decode(payload: &[u8], protocol: &str, version: i64) -> Result<Error> {
    let (mut kind, mut class, mut message) = (ErrorKind::Remote, "", "");
    let (mut did_not_run, mut detail, mut server_version, mut retry_after) = (false, None, None, None);
    let mut fields = Fields(payload);
    while let Some((number, field)) = fields.next_field()? {
        match number {
            1 => {
                let known = usize::try_from(field.number()?).ok().and_then(|code| KINDS.get(code));
                kind = known.copied().unwrap_or(ErrorKind::Remote);
            }
            2 => class = field.text()?,
            3 => message = field.text()?,
            4 => did_not_run = field.number()? != 0,
            5 => detail = Some(Bytes::copy_from_slice(field.bytes()?)),
            6 => server_version = Some(field.number()?.cast_signed()),
            7 => retry_after = Some(Duration::from_micros(field.number()?)),
            _ => {}
        }
    }
    let mut error = Error::new(class, message).with_kind(kind).with_may_have_run(!did_not_run).made_in_rust();
    if let Some(pause) = retry_after {
        error = error.with_retry_after(pause);
    }
    if let Some(detail) = detail {
        error = error.with_detail(detail);
    }
    if let Some(server_version) = server_version {
        error = error.with_versions(protocol, version, server_version);
    }
    Ok(error)
}
