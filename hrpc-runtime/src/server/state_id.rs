//! The state ids of a call and of its reply, as a handler sees them.

use std::sync::{Arc, Mutex};

use hrpc_core::dialect::{ReplyExtras, StateId};

use super::Context;
use crate::lock;

/// Attached to the context only on a dialect that carries state ids, so the others pay nothing.
struct CallState {
    seen: StateId,
    reply: Mutex<Option<StateId>>,
}

impl Context {
    /// The newest state that the caller has seen. Only V9 carries it.
    pub fn state_id(&self) -> &StateId {
        static NONE: StateId = StateId::NONE;
        self.value::<CallState>().map_or(&NONE, |state| &state.seen)
    }

    /// Sends `state` to the caller with the method's result. Only V9 carries it, and not with an error.
    pub fn set_state_id(&self, state: StateId) {
        if let Some(CallState { reply, .. }) = self.value() {
            *lock(reply) = Some(state);
        }
    }

    /// Sets the caller's [`state_id`](Self::state_id).
    #[must_use]
    pub fn with_state_id(self, seen: StateId) -> Self {
        self.with_value(CallState { seen, reply: Mutex::new(None) })
    }

    /// Takes what the handler has set for its reply.
    pub(super) fn take_reply_extras(&self) -> Option<Arc<ReplyExtras>> {
        let state = lock(&self.value::<CallState>()?.reply).take()?;
        Some(Arc::new(ReplyExtras { state }))
    }
}
