//! Tells a stalled peer from a slow one.

use std::time::Duration;

use tokio::time::Instant;

use crate::alarm::{after, is_due};

/// Checks that one direction of a connection moves enough bytes in each period.
#[derive(Default)]
pub(super) struct StallTimer(Option<Mark>);

struct Mark {
    due: Option<Instant>,
    moved: u64,
}

impl StallTimer {
    /// For when the server is not waiting for the peer.
    pub(super) fn stop(&mut self) {
        self.0 = None;
    }

    /// Whether the peer has taken over `period` to move its next `least` bytes. `moved` counts all that it ever has.
    pub(super) fn is_late(&mut self, now: Instant, moved: u64, least: u64, period: Duration) -> bool {
        self.0.take_if(|mark| moved - mark.moved >= least);
        is_due(self.0.get_or_insert_with(|| Mark { due: after(now, period), moved }).due, now)
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.0.as_ref()?.due
    }
}
