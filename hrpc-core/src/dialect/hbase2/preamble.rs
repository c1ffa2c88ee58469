//! The first six bytes.
//!
//! ```text
//! "HBas"  version: u8  authentication method: u8     starts a connection for calls
//! "Regist"                                           asks for the cluster's id; the server then closes
//! "Securi"                                           asks for the server's principal; another preamble follows
//! ```

use bytes::BufMut;

use super::exception::{self, BAD_AUTH, WRONG_VERSION};
use crate::dialect::{starts_with, v4};
use crate::security::AuthMethod;
use crate::wire::{Input, Output};
use crate::{Error, ErrorKind, Result};

pub(super) const REGISTRY: &[u8; 6] = b"Regist";
pub(super) const SECURITY: &[u8; 6] = b"Securi";
const MAGIC: &[u8; 4] = b"HBas";
const VERSION: u8 = 0;

pub(super) enum Preamble {
    Calls(AuthMethod),
    Registry,
    Security,
}

pub(super) fn recognises(first: &[u8]) -> Option<bool> {
    let mut answers = [&MAGIC[..], REGISTRY, SECURITY].into_iter().map(|start| starts_with(first, start));
    answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false))
}

pub(super) fn write(output: &mut Output, method: Option<AuthMethod>) {
    output.tail().put_slice(MAGIC);
    output.tail().put_slice(&[VERSION, v4::code_of(method)]);
}

pub(super) fn read(input: &mut Input) -> Result<Option<Preamble>> {
    let Some(preamble @ [magic @ .., version, code]) = &input.peek_fixed::<6>() else { return Ok(None) };
    input.discard(preamble.len());
    Ok(Some(match preamble {
        REGISTRY => Preamble::Registry,
        SECURITY => Preamble::Security,
        _ if magic != MAGIC => return Err(exception::foreign_preamble(magic)),
        _ if *version != VERSION => {
            let message = format!("serverVersion={VERSION}, clientVersion={version}");
            return Err(Error::new(WRONG_VERSION, message).with_kind(ErrorKind::Dialect));
        }
        _ => Preamble::Calls(v4::method_of(*code).map_err(|error| exception::renamed(&error, BAD_AUTH))?),
    }))
}
