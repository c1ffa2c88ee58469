//! What a method's calls have shown so far, from which the next ones are scheduled.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::time::Duration;

use tokio::time::Instant;

use crate::server::scheduler::SMALL;

/// A first poll that is shorter than this costs less than handing the call to another thread.
const QUICK: Duration = Duration::from_micros(20);
/// After this many quick first polls a method is taken to be quick.
const TRUSTED: u8 = 4;

/// Its fields are written only when they change, so that the cores that read them keep them in their caches.
#[derive(Default)]
pub(in crate::server) struct MethodStats {
    quickness: AtomicU8,
    has_large_reply: AtomicBool,
    /// The most that one byte of its arguments has expanded by.
    expansion: AtomicUsize,
    /// A moving average of the time from its start to its end.
    run_micros: AtomicU64,
}

impl MethodStats {
    #[inline]
    pub(in crate::server) fn is_quick(&self) -> bool {
        self.quickness.load(Relaxed) >= TRUSTED
    }

    #[inline]
    pub(in crate::server) fn note_first_poll(&self, took: Duration) {
        let before = self.quickness.load(Relaxed);
        // One slow poll may be the system's doing.
        let after = if took < QUICK { (before + 1).min(TRUSTED * 2) } else { before.saturating_sub(TRUSTED) };
        if after != before {
            self.quickness.store(after, Relaxed);
        }
    }

    pub(super) fn has_large_reply(&self) -> bool {
        self.has_large_reply.load(Relaxed)
    }

    #[inline]
    pub(super) fn note_reply(&self, bytes: usize) {
        if bytes > SMALL && !self.has_large_reply() {
            self.has_large_reply.store(true, Relaxed);
        }
    }

    pub(super) fn expansion_per_byte(&self) -> usize {
        self.expansion.load(Relaxed)
    }

    #[inline]
    pub(super) fn note_expansion(&self, bytes: usize, expansion: usize) {
        if expansion > SMALL && expansion > bytes.saturating_mul(self.expansion_per_byte()) {
            self.expansion.fetch_max(expansion.div_ceil(bytes.max(1)), Relaxed);
        }
    }

    /// When a call has so little time left that it would probably be started in vain. Its method may have quick calls
    /// and slow ones, so it keeps its place for a quarter of its time whatever the average is.
    pub(super) fn late_at(&self, received: Instant, deadline: Instant) -> Instant {
        let (time, usual) = (deadline - received, Duration::from_micros(self.run_micros.load(Relaxed)));
        deadline - (usual * 2).max(time / 8).min(time / 4 * 3)
    }

    /// Runs a call, and learns how long it and its first poll took.
    pub(super) async fn timing<T>(&self, mut call: Pin<&mut impl Future<Output = T>>) -> T {
        let (began, mut is_first) = (Instant::now(), true);
        let output = poll_fn(|cx| {
            let poll = call.as_mut().poll(cx);
            if std::mem::take(&mut is_first) {
                self.note_first_poll(began.elapsed());
            }
            poll
        })
        .await;
        let (before, took) = (self.run_micros.load(Relaxed), began.elapsed().as_micros() as u64);
        self.run_micros.store(if before == 0 { took } else { (before * 7 + took) / 8 }, Relaxed);
        output
    }
}
