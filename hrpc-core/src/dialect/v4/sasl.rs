//! The SASL messages of V4 and HBase 2, which have no call id.
//!
//! ```text
//! client  i32 length, token
//! server  i32 0, i32 length, token
//!         i32 0, i32 -88                     switch to simple
//!         i32 1, class, text                 a failure
//! ```

use bytes::BufMut;

use crate::dialect::java::{Status, exception};
use crate::format::Limits;
use crate::security::message::{Framing, Message, read_counted, write_counted};
use crate::wire::{Input, Output};
use crate::{Error, Result};

const SWITCH_TO_SIMPLE: i32 = -88;

#[derive(Clone, Copy)]
pub(in crate::dialect) enum Sasl {
    Client,
    Server,
}

impl Framing for Sasl {
    fn negotiates(&self) -> bool {
        false
    }

    /// Hadoop 1 gives the JDK a null service name, which it prints.
    fn digest_uri(&self) -> &'static str {
        "null/default"
    }

    fn write(&self, output: &mut Output, message: &Message) {
        if let Self::Server = self {
            output.tail().put_i32(Status::Success as i32);
        }
        match message {
            Message::Challenge(token) | Message::Response(token) => write_counted(output, token),
            _ => output.tail().put_i32(SWITCH_TO_SIMPLE),
        }
    }

    fn read(&self, input: &mut Input) -> Result<Option<Message>> {
        if let Self::Server = self {
            return Ok(read_counted(input, 0, Limits::HANDSHAKE_FRAME)?.map(Message::Response));
        }
        let Some(head) = input.peek_fixed().map(i64::from_be_bytes) else { return Ok(None) };
        let failure_at = match ((head >> 32) as i32, head as i32) {
            (0, SWITCH_TO_SIMPLE) => {
                input.discard(8);
                return Ok(Some(Message::SwitchToSimple));
            }
            (0, _) => return Ok(read_counted(input, 4, Limits::HANDSHAKE_FRAME)?.map(Message::Challenge)),
            (1, _) => 4,
            // A FATAL reply, as from a later Hadoop that does not speak V4.
            (-1, -1) => 8,
            (status, _) => return Err(Error::dialect(format_args!("a SASL reply has the unknown status {status}"))),
        };
        exception::read(input, failure_at, Limits::HANDSHAKE_FRAME)?.map_or(Ok(None), Err)
    }
}
