//! Native's SASL messages: frames of their own kind, between the preamble and Hello.

use super::frame::{self, Frame};
use super::{PREAMBLE, failure, read_servers_preamble};
use crate::payload::Payload;
use crate::security::AuthMethod;
use crate::security::message::{Framing, Message};
use crate::wire::{Input, Output};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sasl {
    Client,
    Server,
}

pub(super) fn write_preamble(output: &mut Output, _: Option<AuthMethod>) {
    output.tail().extend_from_slice(PREAMBLE);
}

impl Framing for Sasl {
    fn takes_short_names(&self) -> bool {
        true
    }

    fn read_preamble(&self, input: &mut Input) -> Result<bool> {
        read_servers_preamble(input)
    }

    fn write(&self, output: &mut Output, message: &Message) {
        frame::write_unchecked(output, frame::SASL, 0, &message.encode(), &Payload::default());
    }

    fn read(&self, input: &mut Input) -> Result<Option<Message>> {
        while let Some(Frame { kind, payload, .. }) = frame::read(input, 0)? {
            match (self, kind) {
                (_, frame::SASL) => return Message::decode(&payload?).map(Some),
                (Self::Client, frame::ERROR) => return Err(failure::decode(&payload?, "", 0)?),
                (Self::Client, frame::GOING_AWAY) => {
                    return Err(Error::of(ErrorKind::Connect, "the server is shutting down"));
                }
                (_, frame::FIRST_OPTIONAL..) => {}
                _ => return Err(frame::unexpected(kind)),
            }
        }
        Ok(None)
    }
}
