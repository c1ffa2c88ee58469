//! The Responder: frames replies, and sends all that are ready in one write.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use hrpc_core::Result;
use hrpc_core::dialect::{CallHeader, Response, ServerCodec};
use hrpc_core::wire::Wire;
use tokio::task::coop::unconstrained;
use tokio::time::Instant;

use crate::server::scheduler::{Account, SMALL, UNCHARGED_OUTPUT};
use crate::transport::Socket;

/// While no bound is near, this much may be written between two reports to the Scheduler.
const UNREPORTED: usize = 64 << 10;
/// The slowest link, in bytes a second, to which a closing connection delivers without hearing from its peer.
const SLOWEST_LINK: u32 = 64 << 10;
/// The most that the system and the network are taken to hold.
pub(super) const MOST_UNDER_WAY: u64 = 8 << 20;

pub(super) struct Responder {
    /// The unsent bytes that the Scheduler knows of.
    reported: usize,
    /// What the output keeps allocated beyond its bytes, while the peer takes no more.
    slack: usize,
    /// The bytes of errors written since the output was last within its share.
    pub unread_errors: usize,
    /// When all that was sent will have arrived, over the slowest link.
    delivered_by: Instant,
}

impl Responder {
    pub(super) fn new(now: Instant) -> Self {
        Self { reported: 0, slack: 0, unread_errors: 0, delivered_by: now }
    }

    /// Writes a reply, and gives the outcome that went out. The Scheduler has `charged` some of it already.
    #[inline]
    pub(super) fn write(
        &mut self,
        codec: &mut dyn ServerCodec,
        wire: &mut Wire,
        header: &CallHeader,
        outcome: Result<Response>,
        charged: usize,
    ) -> Result<Response> {
        self.reported += charged;
        let outcome = outcome.and_then(|response| {
            codec.write_reply(&mut wire.output, header, &response).map_err(|error| error.with_may_have_run(true))?;
            Ok(response)
        });
        if let Err(error) = &outcome {
            let before = wire.unsent();
            codec.write_error(&mut wire.output, header, error);
            self.unread_errors += wire.unsent() - before;
        }
        outcome
    }

    /// Reports what has been written, by the codec too, if it could decide whether the next call may start.
    #[inline]
    pub(super) fn note_written(&mut self, account: &Account, wire: &Wire) {
        if wire.unsent() + self.slack > self.reported + UNREPORTED || !account.scheduler.is_relaxed() {
            self.report(account, wire);
        }
    }

    /// Sends what the socket takes, and says whether that was anything.
    pub(super) fn send(
        &mut self,
        cx: &mut Context<'_>,
        account: &Account,
        socket: &mut Socket,
        now: Instant,
    ) -> Result<bool> {
        if !socket.is_sending() {
            return Ok(false);
        }
        let before = socket.sent;
        // Handlers that ran on this task may have used up its turn, which must not hold their replies back.
        let sending = pin!(unconstrained(poll_fn(|cx| socket.poll_send(cx)))).poll(cx);
        match sending? {
            Poll::Ready(()) => (self.slack, self.unread_errors) = (0, 0),
            Poll::Pending => self.slack = socket.wire.compact(),
        }
        self.report(account, &socket.wire);
        self.delivered_by =
            (self.delivered_by.max(now) + time_for(socket.sent - before)).min(now + time_for(MOST_UNDER_WAY));
        Ok(socket.sent > before)
    }

    /// How much memory its unsent replies take, if others could be waiting for that.
    pub(super) fn backlog(&self) -> Option<u64> {
        (self.reported > SMALL).then_some(self.reported as u64)
    }

    /// How long what it has written may still take to arrive.
    pub(super) fn delivery(&self, wire: &Wire, now: Instant) -> Duration {
        self.delivered_by.saturating_duration_since(now) + time_for(wire.unsent() as u64)
    }

    fn report(&mut self, account: &Account, wire: &Wire) {
        let unsent = wire.unsent() + self.slack;
        if unsent != self.reported && unsent.max(self.reported) > UNCHARGED_OUTPUT {
            let is_over =
                account.change_unsent(std::mem::replace(&mut self.reported, unsent), unsent, wire.leaving_in_pieces());
            self.unread_errors *= usize::from(is_over);
        }
    }
}

pub(super) fn time_for(bytes: u64) -> Duration {
    Duration::from_micros(bytes.saturating_mul(1_000_000) / u64::from(SLOWEST_LINK))
}
