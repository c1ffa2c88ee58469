//! A server's way from a connection's first bytes to a [`Verified`] caller, with SASL or without.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{Accepting, ServerEvent};
use crate::Result;
use crate::security::mechanism::Progress;
use crate::security::message::Framing;
use crate::security::{AuthMethod, ServerHandshake, Verified};
use crate::wire::Wire;

/// How a client's first bytes ask to be authenticated.
pub(super) enum Asked {
    Simple,
    /// With the method, if the dialect does not negotiate one.
    Sasl(Option<AuthMethod>, &'static dyn Framing),
}

/// After an error it stays at the stage that failed, by which a dialect frames that error.
pub(super) enum Authenticating {
    Start,
    Simple,
    Sasl(ServerHandshake),
}

impl Authenticating {
    /// Goes on as far as it can. Until the caller is verified, it breaks with what `ServerCodec::read` must give.
    ///
    /// `read_start` gives `None` if it takes more input, and is not called again once it has answered.
    pub(super) fn advance(
        &mut self,
        wire: &mut Wire,
        Accepting { authenticator, limits, .. }: &Accepting,
        mut read_start: impl FnMut(&mut Wire) -> Result<Option<Asked>>,
    ) -> Result<ControlFlow<Option<ServerEvent>, Verified>> {
        loop {
            *self = match self {
                Self::Start => match read_start(wire)? {
                    None => return Ok(Break(None)),
                    Some(Asked::Simple) => Self::Simple,
                    Some(Asked::Sasl(method, framing)) => {
                        Self::Sasl(ServerHandshake::new(authenticator, method, *limits, framing))
                    }
                },
                Self::Simple => return authenticator.admit_simple().map(Continue),
                Self::Sasl(handshake) => {
                    return Ok(match handshake.advance(wire)? {
                        Progress::Waiting => Break(None),
                        Progress::Blocked(work) => Break(Some(ServerEvent::Blocking(work))),
                        Progress::Done(verified) => Continue(verified),
                    });
                }
            };
        }
    }
}
