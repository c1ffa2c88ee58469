//! A client's codec that authenticates first, and then gives way to the dialect's own.

use super::{CallIds, ClientCodec, ClientEvent, Opening, OutgoingCall};
use crate::security::mechanism::Progress;
use crate::security::message::Framing;
use crate::security::{AuthMethod, ClientHandshake};
use crate::stream::StreamFrame;
use crate::user::User;
use crate::wire::{Output, Wire};
use crate::{Error, ErrorKind, Result};

/// A client's side of a dialect that has SASL.
#[derive(Clone, Copy)]
pub struct ClientSasl {
    /// Writes the dialect's preamble, for a connection that goes on with SASL or one that does not.
    pub(super) preamble: fn(&mut Output, Option<AuthMethod>),
    pub(super) framing: &'static dyn Framing,
}

/// Starts a dialect's codec from where SASL ends. It names `user` in place of the opening's.
type Resume = fn(&Opening, Option<&User>, &mut Output) -> Result<Box<dyn ClientCodec>>;

/// [`Rules::open`](super::Rules::open) for a dialect that has SASL.
pub(super) fn open(
    opening: &Opening,
    wire: &mut Wire,
    ClientSasl { preamble, framing }: ClientSasl,
    resume: Resume,
) -> Result<Box<dyn ClientCodec>> {
    let Some(login) = &opening.login else {
        preamble(&mut wire.output, None);
        return resume(opening, Some(&opening.user), &mut wire.output);
    };
    let handshake = ClientHandshake::new(login, &opening.user, opening.limits, framing)?;
    preamble(&mut wire.output, Some(handshake.method()));
    Ok(Box::new(Secured::Authenticating(Box::new((handshake, opening.clone())), resume)))
}

enum Secured {
    Authenticating(Box<(ClientHandshake, Opening)>, Resume),
    Open(Box<dyn ClientCodec>),
}

#[deny(clippy::missing_trait_methods, reason = "a method that is not passed on would lose the dialect's own")]
impl ClientCodec for Secured {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>> {
        let (pending, resume) = match self {
            Self::Open(codec) => return codec.read(wire),
            Self::Authenticating(pending, resume) => (pending, resume),
        };
        match pending.0.advance(wire) {
            Err(refusal) => Ok(Some(ClientEvent::Refused(refusal))),
            Ok(Progress::Waiting) => Ok(None),
            Ok(Progress::Blocked(work)) => Ok(Some(ClientEvent::Blocking(work))),
            Ok(Progress::Done(user)) => {
                *self = Self::Open(resume(&pending.1, user.as_ref(), &mut wire.output)?);
                self.read(wire)
            }
        }
    }

    fn wire_id(&self, sequence: u64, ids: &CallIds) -> u64 {
        if let Self::Open(codec) = self { codec.wire_id(sequence, ids) } else { sequence }
    }

    fn write_call(&mut self, output: &mut Output, id: u64, call: OutgoingCall<'_>) -> Result<()> {
        match self {
            Self::Open(codec) => codec.write_call(output, id, call),
            Self::Authenticating(..) => Err(Error::of(ErrorKind::Connect, "the connection is not authenticated yet")),
        }
    }

    fn write_ping(&mut self, output: &mut Output) {
        if let Self::Open(codec) = self {
            codec.write_ping(output);
        }
    }

    fn write_probe(&mut self, output: &mut Output) -> bool {
        if let Self::Open(codec) = self { codec.write_probe(output) } else { false }
    }

    fn write_cancel(&mut self, output: &mut Output, id: u64) {
        if let Self::Open(codec) = self {
            codec.write_cancel(output, id);
        }
    }

    fn write_stream(&mut self, output: &mut Output, id: u64, frame: StreamFrame) {
        if let Self::Open(codec) = self {
            codec.write_stream(output, id, frame);
        }
    }

    fn conclude_preflight(&mut self, opening: &mut Opening) {
        if let Self::Open(codec) = self {
            codec.conclude_preflight(opening);
        }
    }

    fn explain_eof(&self) -> Option<&'static str> {
        match self {
            Self::Open(codec) => codec.explain_eof(),
            Self::Authenticating(..) => Some("the server hung up during authentication; it may speak another dialect"),
        }
    }
}
