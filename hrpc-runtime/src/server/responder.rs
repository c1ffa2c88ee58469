//! The Responder: frames replies, and sends all that are ready in one write.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use hrpc_core::Result;
use hrpc_core::dialect::{CallHeader, ServerCodec};
use hrpc_core::payload::Payload;
use hrpc_core::wire::Wire;
use tokio::task::coop::unconstrained;

use super::budget::{Charge, SMALL};
use super::outlet::Outlet;
use super::trace::Trace;
use crate::transport::Socket;

pub(super) struct Responder {
    outlet: Arc<Outlet>,
    unsent: Charge,
    /// What the output keeps allocated beyond its bytes, while the peer takes no more.
    slack: usize,
}

impl Responder {
    pub(super) fn new(outlet: Arc<Outlet>) -> Self {
        Self { unsent: outlet.share.charge(0), slack: 0, outlet }
    }

    pub(super) fn reply(
        &mut self,
        codec: &mut dyn ServerCodec,
        wire: &mut Wire,
        header: &CallHeader,
        trace: Option<Box<Trace>>,
        outcome: Result<Payload>,
    ) {
        let outcome = outcome.and_then(|result| {
            codec
                .write_reply(&mut wire.output, header, &result.clone().into())
                .map_err(|error| error.with_may_have_run(true))?;
            Ok(result)
        });
        if let Err(error) = &outcome {
            codec.write_error(&mut wire.output, header, error);
        }
        if let Some(mut trace) = trace {
            trace.end(&outcome);
        }
        self.account(wire);
    }

    /// Charges for all that was written, by the codec too.
    pub(super) fn account(&mut self, wire: &Wire) {
        self.unsent.resize(wire.unsent() + self.slack);
    }

    /// Whether the peer must take replies before more are made.
    pub(super) fn is_over(&self) -> bool {
        self.outlet.share.is_over()
    }

    /// Whether others could be waiting for what it holds.
    pub(super) fn holds_much(&self) -> bool {
        self.unsent.amount() > SMALL
    }

    /// Sends what the socket takes, and says whether that was anything.
    pub(super) fn send(&mut self, cx: &mut Context<'_>, socket: &mut Socket) -> Result<bool> {
        if !socket.is_sending() {
            return Ok(false);
        }
        let (before, was_over) = (socket.sent, self.is_over());
        // Handlers that ran on this task may have used up its turn, which must not hold their replies back.
        let sending = pin!(unconstrained(poll_fn(|cx| socket.poll_send(cx)))).poll(cx);
        self.slack = match sending? {
            Poll::Ready(()) => 0,
            Poll::Pending => socket.wire.compact(),
        };
        self.account(&socket.wire);
        if was_over && !self.is_over() {
            self.outlet.note_drained();
        }
        Ok(socket.sent > before)
    }
}
