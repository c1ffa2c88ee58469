//! The state ids of a call and of its reply, as a handler sees them.

use std::sync::{Arc, Mutex};

use hrpc_core::dialect::{ReplyExtras, StateId};

use super::Context;
use crate::lock;

/// Attached to the context only on a dialect that carries state ids, so the others pay nothing.
#[derive(Debug)]
pub(super) struct CallState {
    seen: StateId,
    reply: Mutex<Option<StateId>>,
}

impl Context {
    /// The newest state that the caller has seen. Only V9 carries it.
    pub fn state_id(&self) -> &StateId {
        static NONE: StateId = StateId::NONE;
        self.0.state.as_ref().map_or(&NONE, |state| &state.seen)
    }

    /// Sends `state` to the caller with the method's result. Only V9 carries it, and not with an error.
    pub fn set_state_id(&self, state: StateId) {
        if let Some(CallState { reply, .. }) = self.0.state.as_deref() {
            *lock(reply) = Some(state);
        }
    }

    /// Sets the caller's [`state_id`](Self::state_id).
    #[must_use]
    pub fn with_state_id(mut self, seen: StateId) -> Self {
        self.fields_mut().state = Some(Arc::new(CallState { seen, reply: Mutex::new(None) }));
        self
    }

    /// Takes what the handler has set for its reply.
    pub(super) fn take_reply_extras(&self) -> Option<Arc<ReplyExtras>> {
        let state = lock(&self.0.state.as_ref()?.reply).take()?;
        Some(Arc::new(ReplyExtras { state }))
    }
}
