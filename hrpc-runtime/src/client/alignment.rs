//! The state ids that calls carry to servers and bring back.

use std::sync::{Arc, Mutex};

use hrpc_core::dialect::StateId;

use super::connection::Request;
use super::stub::Reply;
use crate::lock;

/// The newest [`StateId`] that some calls have seen: Hadoop's `AlignmentContext`. Clones share it.
///
/// An address with [`observer_reads`](crate::transport::Address::observer_reads) needs none. It is for a router, which
/// passes its callers' states on through [`CallOptions::alignment`](super::CallOptions::alignment).
#[derive(Clone, Debug, Default)]
pub struct AlignmentContext(Arc<Mutex<StateId>>);

impl AlignmentContext {
    /// A context that has seen `state`.
    pub fn new(state: StateId) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    /// The newest state so far.
    pub fn get(&self) -> StateId {
        lock(&self.0).clone()
    }

    pub(super) fn attach_to(&self, request: &mut Request) {
        Arc::make_mut(request.extras.get_or_insert_default()).state.advance(&lock(&self.0));
    }

    pub(super) fn learn_from(&self, reply: &Reply) {
        if let Reply::Encoded(response) = reply
            && let Some(extras) = &response.extras
        {
            lock(&self.0).advance(&extras.state);
        }
    }
}
