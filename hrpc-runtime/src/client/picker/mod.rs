//! Chooses the server for an attempt, and learns from the outcome. It knows nothing of retries or encoding.

mod balancer;
mod failover;
mod observers;
mod replica;

use std::sync::Arc;

pub(super) use balancer::Balancer;
pub(super) use failover::Turn;
use hrpc_core::{Error, ErrorKind, Result};
pub(super) use observers::Observers;
use replica::InFlight;
pub(super) use replica::Replica;
use tokio::time::Instant;

use super::connection::{Connection, Request};
use super::lane::Dialer;
use super::stub::Reply;
use crate::stream::holding;
use crate::transport::{Address, Failover};

pub(super) enum Picker {
    One(Address),
    Failover(Failover),
    Balanced(Arc<Balancer>),
}

/// What a call's method and its earlier attempts ask of the next server.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted<'a> {
    /// The only server that may be sent the call.
    pub pinned: Option<&'a Address>,
    /// The servers that have failed the call in this round. Any other is preferred.
    pub tried: &'a [Address],
    /// Set if an observer may answer the call.
    pub observers: Option<&'a Arc<Observers>>,
}

/// The connection for one attempt. Dropping it unreported says that the caller gave up.
pub(super) struct Pick {
    pub connection: Arc<Connection>,
    origin: Origin,
}

/// Who is told how the attempt ended.
enum Origin {
    Nobody,
    Active(Turn),
    Observer(Arc<Observers>),
    Replica(InFlight),
}

impl Picker {
    /// Gives `None` if no server is ready, and the call must [`wait`](Self::wait).
    #[inline]
    pub(super) fn pick(&self, dialer: &Dialer<'_>, wanted: Wanted<'_>, now: Instant) -> Result<Option<Pick>> {
        let (server, origin) = match (self, wanted.pinned) {
            (Self::One(server), _) | (_, Some(server)) => (server, Origin::Nobody),
            (Self::Balanced(balancer), _) => return balancer.pick(dialer, wanted.tried, now),
            (Self::Failover(list), _) => failover::choose(list, dialer, wanted, now),
        };
        Ok(Some(Pick { connection: dialer.connect(server)?, origin }))
    }

    /// As [`pick`](Self::pick), but waits until a server is ready, all have failed, or `deadline` has passed.
    pub(super) async fn wait(&self, dialer: &Dialer<'_>, tried: &[Address], deadline: Option<Instant>) -> Result<Pick> {
        let Self::Balanced(balancer) = self else { unreachable!("the other pickers always have a server") };
        balancer.wait(dialer, tried, deadline).await
    }

    /// The server that the next call goes to, if that is known beforehand.
    pub(super) fn expected(&self) -> Option<&Address> {
        match self {
            Self::One(server) => Some(server),
            Self::Failover(list) => Some(failover::active(list)),
            Self::Balanced(_) => None,
        }
    }

    /// Whether a call that failed with `kind` is better off on another server.
    pub(super) fn moves_on_after(&self, kind: ErrorKind) -> bool {
        match self {
            Self::One(_) => false,
            Self::Failover(_) => is_out(kind) || kind == ErrorKind::Timeout,
            Self::Balanced(_) => is_out(kind) || matches!(kind, ErrorKind::Timeout | ErrorKind::Busy),
        }
    }

    /// Whether a call that `tried` these servers has another left that is worth trying at once.
    pub(super) fn has_untried(&self, tried: &[Address]) -> bool {
        match self {
            Self::One(_) => false,
            Self::Failover(list) => tried.len() < list.servers.len(),
            Self::Balanced(balancer) => balancer.has_untried(tried),
        }
    }

    /// The servers that calls are kept from, and why.
    pub(super) fn set_aside(&self) -> Vec<(Address, Error)> {
        if let Self::Balanced(balancer) = self { balancer.set_aside() } else { Vec::new() }
    }
}

impl Pick {
    pub(super) fn is_observer(&self) -> bool {
        matches!(self.origin, Origin::Observer(_))
    }

    /// Tells the picker that `request` got `reply`, and passes that on.
    #[inline(always)]
    pub(super) fn answered(mut self, reply: Reply, request: &Request) -> Reply {
        match std::mem::replace(&mut self.origin, Origin::Nobody) {
            // The wait for a handshake, which some dialects do without, says nothing of the server.
            _ if request.method.is_none() => {}
            origin => {
                // A stream is load on its replica for as long as it is open.
                if let (Origin::Replica(call), Reply::Encoded(response)) = (&origin, &reply)
                    && let Some(slot) = response.payload.stream()
                {
                    slot.wrap(|items| holding(items, call.another()));
                }
                origin.report(&self.connection.address, None);
            }
        }
        reply
    }

    /// Tells the picker why the attempt failed. With no `error` it was turned away, which is no fault.
    pub(super) fn failed(mut self, error: Option<&Error>) {
        let origin = std::mem::replace(&mut self.origin, Origin::Nobody);
        if error.is_some() {
            origin.report(&self.connection.address, error);
        }
    }
}

impl Origin {
    #[inline]
    fn report(self, server: &Address, failure: Option<&Error>) {
        match self {
            Self::Nobody => {}
            Self::Active(turn) => turn.report(failure),
            Self::Observer(observers) => observers.report(server, failure),
            Self::Replica(call) => call.report(failure),
        }
    }
}

impl Drop for Pick {
    fn drop(&mut self) {
        // Whether the server is dead shows only later, when no call may be there to see it.
        if let Origin::Active(turn) = &self.origin {
            self.connection.fail_over_on_failure(turn.clone());
        }
    }
}

/// Whether an error says that its server takes no calls at all.
pub(super) fn is_out(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Connect | ErrorKind::Disconnected | ErrorKind::Standby)
}
