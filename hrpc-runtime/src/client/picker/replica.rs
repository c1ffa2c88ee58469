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
/// With this many attempts in flight, only one in as many is timed, which saves the others a look at the clock.
const BUSY: u64 = 8;

pub(in crate::client) struct Replica {
    pub member: Arc<Member>,
    members: Members,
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

/// The attempts that a replica has in flight. Each holds a clone, so counting them costs nothing more.
#[derive(Clone)]
#[expect(clippy::redundant_allocation, reason = "the outer count is the load")]
pub(super) struct Load(Arc<Arc<Replica>>);

/// Counts one attempt towards its replica's load.
pub(super) struct InFlight {
    load: Load,
    /// `None` if it is not timed.
    started: Option<Instant>,
}

impl Replica {
    pub(super) fn new(member: Arc<Member>, members: Members) -> Self {
        let (latency, failures, last_failure) = Default::default();
        Self { member, members, latency, failures, last_failure }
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

impl Load {
    pub(super) fn new(replica: Arc<Replica>) -> Self {
        Self(Arc::new(replica))
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.in_flight() == 0
    }

    /// Whether a call can expect its answer sooner from this replica than from `other`.
    #[inline]
    pub(super) fn is_better_than(&self, other: &Self) -> bool {
        let (mine, theirs) = (self.0.latency.load(Relaxed), other.0.latency.load(Relaxed));
        let (faster, slower) = (mine.min(theirs), mine.max(theirs));
        let differ = faster != UNMEASURED && slower / SLOW_FACTOR >= faster;
        let cost = |load: &Self, latency: u64| (load.in_flight() + 1).saturating_mul(if differ { latency } else { 1 });
        cost(self, mine) < cost(other, theirs)
    }

    /// `chance` is a random number.
    #[inline]
    pub(super) fn start(&self, now: Instant, chance: u64) -> InFlight {
        let is_timed = self.in_flight() < BUSY || chance.is_multiple_of(BUSY);
        InFlight { load: self.clone(), started: is_timed.then_some(now) }
    }

    #[inline]
    fn in_flight(&self) -> u64 {
        Arc::strong_count(&self.0) as u64 - 1
    }
}

impl InFlight {
    pub(super) fn another(&self) -> Self {
        Self { load: self.load.clone(), started: None }
    }

    #[inline]
    pub(super) fn report(self, failure: Option<&Error>) {
        let replica = &self.load.0;
        let measure = || self.started.into_iter().for_each(|started| replica.measure(started.elapsed()));
        match failure.map(|error| (error.kind(), error)) {
            Some((ErrorKind::Standby, error)) => replica.set_aside(error),
            Some((ErrorKind::Timeout, _)) => measure(),
            None | Some((ErrorKind::Remote, _)) => {
                measure();
                if replica.failures.load(Relaxed) > 0 {
                    replica.failures.store(0, Relaxed);
                }
            }
            // A connection reports its own failure, and a quick refusal says nothing of speed.
            Some(_) => {}
        }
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
