//! Tells a client when the server stops serving, or serves again.

use std::pin::Pin;
use std::task::Context;

use tokio::sync::futures::OwnedNotified;

use super::Connection;

/// Has the connection's task woken by `set_serving`, at no cost to the turns in between.
pub(super) struct ServingWatch {
    revision: u64,
    _wakes: Pin<Box<OwnedNotified>>,
}

impl Connection {
    /// `cx` must be that of the connection's own task.
    #[inline]
    pub(super) fn watch_serving(&mut self, cx: &mut Context<'_>) {
        let health = &self.server.health;
        while self.serving.as_ref().is_none_or(|known| known.revision != health.revision()) {
            let (revision, mut changed) = (health.revision(), Box::pin(health.changed()));
            let is_armed = changed.as_mut().poll(cx).is_pending();
            self.serving = is_armed.then_some(ServingWatch { revision, _wakes: changed });
            self.codec.write_serving(&mut self.socket.wire.output, health.is_serving());
        }
    }
}
