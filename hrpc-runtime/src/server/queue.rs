//! The call queue, between a connection's Reader and its Handler.

use std::collections::VecDeque;
use std::sync::Arc;

use hrpc_core::catalog::Route;
use hrpc_core::dialect::{CallHeader, Extras, Target};
use hrpc_core::payload::Payload;
use tokio::time::Instant;

use super::budget::Charge;
use super::reader::Claim;
use super::shared::Shared;
use super::trace::Trace;
use crate::transport::Socket;

/// A call that was received and has not started.
pub(super) struct Call {
    pub header: CallHeader,
    pub target: Target,
    pub arguments: Payload,
    pub received: Instant,
    pub deadline: Option<Instant>,
    pub extras: Option<Arc<Extras>>,
    pub claim: Claim,
    pub trace: Option<Box<Trace>>,
}

pub(super) struct CallQueue {
    calls: VecDeque<Call>,
    places: Charge,
}

impl Call {
    /// Its method, or the first of several overloads. A raw call has none.
    pub(super) fn route(&self) -> Option<Route> {
        match &self.target {
            Target::Methods(routes) => routes.first().copied(),
            Target::Raw(_) => None,
        }
    }
}

impl CallQueue {
    pub(super) fn new(server: &Shared) -> Self {
        Self { calls: VecDeque::new(), places: server.queue.share().charge(0) }
    }

    pub(super) fn len(&self) -> usize {
        self.calls.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Whether it holds a call more than it may. A queue that is just full still lets pings and cancels by.
    pub(super) fn is_over(&self) -> bool {
        self.places.share().is_over()
    }

    pub(super) fn front(&self) -> Option<&Call> {
        self.calls.front()
    }

    pub(super) fn push(&mut self, mut call: Call) {
        // A small slice would keep the whole of a read alive, uncharged.
        if call.arguments.len() < Socket::LARGEST_READ / 2 {
            call.arguments = call.arguments.detached();
        }
        self.calls.push_back(call);
        self.places.resize(self.calls.len());
    }

    pub(super) fn pop_front(&mut self) -> Option<Call> {
        self.take(0)
    }

    pub(super) fn pop_back(&mut self) -> Option<Call> {
        self.take(self.calls.len().checked_sub(1)?)
    }

    /// Ids rise on every dialect that can cancel.
    pub(super) fn remove(&mut self, id: u64) -> Option<Call> {
        self.take(self.calls.binary_search_by_key(&id, |call| call.header.id).ok()?)
    }

    fn take(&mut self, index: usize) -> Option<Call> {
        let call = self.calls.remove(index);
        self.places.resize(self.calls.len());
        if self.calls.is_empty() {
            self.calls.shrink_to(4);
        }
        call
    }
}
