//! What a balancer knows of one server: its load, its speed, and its last failure.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::{Error, ErrorKind};
use tokio::time::Instant;

use crate::client::retry::backoff;
use crate::lock;
use crate::transport::{Member, Members};

/// How long a replica is set aside after its first failure, and at most.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Latencies within this factor of each other count as equal, so that noise does not make the load uneven.
const SLOW_FACTOR: u64 = 8;
/// Latencies below this, in microseconds, say more about the client's scheduler than about the server.
const LEAST_LATENCY: u64 = 100;
const UNMEASURED: u64 = 0;

pub(in crate::client) struct Replica {
    pub member: Arc<Member>,
    members: Members,
    in_flight: AtomicU64,
    /// In microseconds.
    latency: AtomicU64,
    /// How many failures there have been since the last answer. While it is zero, `last_failure` needs no look.
    failures: AtomicU32,
    last_failure: Mutex<Option<Failure>>,
}

#[derive(Clone)]
pub(super) struct Failure {
    pub error: Error,
    pub at: Instant,
    pub aside_until: Instant,
}

/// Counts one attempt towards its replica's load.
pub(super) struct InFlight {
    replica: Arc<Replica>,
    started: Instant,
}

impl Replica {
    pub(super) fn new(member: Arc<Member>, members: Members) -> Self {
        let (in_flight, latency, failures, last_failure) = Default::default();
        Self { member, members, in_flight, latency, failures, last_failure }
    }

    /// Keeps calls and dials from it for a time that grows with each failure in a row.
    pub(in crate::client) fn set_aside(&self, error: &Error) {
        let (at, mut last) = (Instant::now(), lock(&self.last_failure));
        // Calls that fail together count as one failure.
        let aside_until = match &*last {
            Some(last) if at < last.aside_until && self.failures.load(Relaxed) > 0 => last.aside_until,
            _ => at + backoff(FIRST_PAUSE, LONGEST_PAUSE, self.failures.fetch_add(1, Relaxed)),
        };
        *last = Some(Failure { error: error.clone().with_may_have_run(false), at, aside_until });
    }

    /// Has the calls that wait for a replica look again.
    pub(in crate::client) fn wake_waiting_calls(&self) {
        self.members.changed().notify_waiters();
    }

    /// Its last failure, unless it has answered a call since.
    pub(super) fn failure(&self) -> Option<Failure> {
        if self.failures.load(Relaxed) == 0 { None } else { lock(&self.last_failure).clone() }
    }

    #[inline]
    pub(super) fn is_aside(&self, now: Instant) -> bool {
        self.failures.load(Relaxed) > 0 && self.failure().is_some_and(|failure| now < failure.aside_until)
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.load(Relaxed) == 0
    }

    /// Whether a call can expect its answer sooner from this replica than from `other`.
    #[inline]
    pub(super) fn is_better_than(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.latency.load(Relaxed), other.latency.load(Relaxed));
        let (faster, slower) = (mine.min(theirs), mine.max(theirs));
        let differ = faster != UNMEASURED && slower / SLOW_FACTOR >= faster;
        let cost = |replica: &Self, latency: u64| {
            (replica.in_flight.load(Relaxed) + 1).saturating_mul(if differ { latency } else { 1 })
        };
        cost(self, mine) < cost(other, theirs)
    }

    /// The estimate falls at once but rises at most twofold, so one long call does not make a replica slow.
    #[inline]
    fn measure(&self, took: Duration) {
        let took = u64::try_from(took.as_micros()).unwrap_or(u64::MAX).max(LEAST_LATENCY);
        let known = self.latency.load(Relaxed);
        let latency = if known == UNMEASURED { took } else { took.min(known.saturating_mul(2)) };
        if latency != known {
            self.latency.store(latency, Relaxed);
        }
    }
}

impl InFlight {
    #[inline]
    pub(super) fn start(replica: &Arc<Replica>, now: Instant) -> Self {
        replica.in_flight.fetch_add(1, Relaxed);
        Self { replica: replica.clone(), started: now }
    }

    pub(super) fn another(&self) -> Self {
        Self::start(&self.replica, self.started)
    }

    #[inline]
    pub(super) fn report(self, failure: Option<&Error>) {
        let replica = &self.replica;
        match failure.map(|error| (error.kind(), error)) {
            Some((ErrorKind::Standby, error)) => replica.set_aside(error),
            Some((ErrorKind::Timeout, _)) => replica.measure(self.started.elapsed()),
            None | Some((ErrorKind::Remote, _)) => {
                replica.measure(self.started.elapsed());
                if replica.failures.load(Relaxed) > 0 {
                    replica.failures.store(0, Relaxed);
                }
            }
            // A connection reports its own failure, and a quick refusal says nothing of speed.
            Some(_) => {}
        }
    }
}

impl Drop for InFlight {
    #[inline]
    fn drop(&mut self) {
        self.replica.in_flight.fetch_sub(1, Relaxed);
    }
}

/// A replica has connections of its own, so the pool tells replicas apart even if their addresses are equal.
impl PartialEq for Replica {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Replica {}

impl Hash for Replica {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
