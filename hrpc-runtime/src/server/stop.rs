//! The signal to shut down.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

/// Every connection looks at it in each turn, so looking takes no lock.
#[derive(Debug, Default)]
pub(super) struct Stop {
    raised: AtomicBool,
    waiters: Notify,
}

impl Stop {
    pub(super) fn raise(&self) {
        self.raised.store(true, Ordering::SeqCst);
        self.waiters.notify_waiters();
    }

    pub(super) fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }

    pub(super) async fn raised(&self) {
        let notified = self.waiters.notified();
        if !self.is_raised() {
            notified.await;
        }
    }
}
