//! Notices a call that blocks its connection's task.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;

use crate::lock;

const TICK: Duration = Duration::from_millis(10);
/// After this many ticks with nothing to watch, the thread ends.
const IDLE_TICKS: usize = 100;

/// It has a thread, not a task: the worker that is blocked may be the one that drives the runtime's timers.
pub(in crate::server) struct Watchdog {
    runtime: Handle,
    /// `None` while there is no thread.
    watched: Mutex<Option<Vec<Weak<dyn Watched>>>>,
}

pub(super) trait Watched: Send + Sync {
    /// Is called at each tick, for as long as it gives `true`.
    fn check(self: Arc<Self>, runtime: &Handle) -> bool;
}

impl Watchdog {
    pub(in crate::server) fn new(runtime: Handle) -> Arc<Self> {
        Arc::new(Self { runtime, watched: Mutex::new(None) })
    }

    /// Says whether it could, which it cannot if the system refuses the thread.
    pub(super) fn watch(self: &Arc<Self>, connection: Weak<dyn Watched>) -> bool {
        let mut watched = lock(&self.watched);
        if watched.is_none() {
            let watchdog = self.clone();
            *watched = thread::Builder::new()
                .name("hrpc-watchdog".into())
                .spawn(move || watchdog.run())
                .ok()
                .map(|_| Vec::new());
        }
        watched.as_mut().map(|watched| watched.push(connection)).is_some()
    }

    fn run(&self) {
        let (mut own, mut idle) = (Vec::<Weak<dyn Watched>>::new(), 0);
        loop {
            thread::sleep(TICK);
            let mut added = lock(&self.watched);
            own.extend(added.iter_mut().flat_map(|added| added.drain(..)));
            idle = if own.is_empty() { idle + 1 } else { 0 };
            if idle == IDLE_TICKS {
                return *added = None;
            }
            drop(added);
            own.retain(|connection| connection.upgrade().is_some_and(|connection| connection.check(&self.runtime)));
        }
    }
}
