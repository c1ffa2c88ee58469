//! Tells the handlers of one connection that they need wait no longer: `Context::closing`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::stop::Stop;
use crate::lock;

/// Calls go by their serial numbers.
#[derive(Debug, Default)]
pub(super) struct Departures {
    /// Raised when the peer leaves, or the server begins to shut down.
    pub all: Stop,
    /// Spares the lock on a connection that never cancels.
    has_cancelled: AtomicBool,
    calls: Mutex<Calls>,
}

#[derive(Debug, Default)]
struct Calls {
    cancelled: BTreeSet<u64>,
    /// What wakes a call's waiters, and how many it has.
    watched: BTreeMap<u64, (Arc<Stop>, usize)>,
}

/// A value of the context, raised when the `around_call` hooks have stopped waiting for the method.
pub(super) struct GivenUp(pub Arc<Stop>);

struct Waiter<'a>(&'a Departures, u64);

impl Departures {
    /// The caller no longer waits for this call, which must be [forgotten](Self::forget) when it ends.
    pub(super) fn cancel(&self, serial: u64) {
        self.has_cancelled.store(true, Relaxed);
        let mut calls = lock(&self.calls);
        calls.cancelled.insert(serial);
        let stop = calls.watched.get(&serial).map(|(stop, _)| stop.clone());
        drop(calls);
        stop.into_iter().for_each(|stop| stop.raise());
    }

    #[inline]
    pub(super) fn forget(&self, serial: u64) {
        if self.has_cancelled.load(Relaxed) {
            lock(&self.calls).cancelled.remove(&serial);
        }
    }

    pub(super) async fn wait(&self, serial: u64) {
        let cancelled = {
            let mut calls = lock(&self.calls);
            if calls.cancelled.contains(&serial) {
                return;
            }
            let (stop, waiters) = calls.watched.entry(serial).or_default();
            *waiters += 1;
            stop.clone()
        };
        let _waiter = Waiter(self, serial);
        tokio::select! {
            () = self.all.raised() => {}
            () = cancelled.raised() => {}
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let watched = &mut lock(&self.0.calls).watched;
        if let Some((stop, waiters @ 2..)) = watched.remove(&self.1) {
            watched.insert(self.1, (stop, waiters - 1));
        }
    }
}
