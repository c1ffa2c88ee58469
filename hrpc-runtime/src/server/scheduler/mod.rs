//! The Scheduler: decides which waiting call starts, and which is refused. `docs/sharing.md` gives its rules.
//!
//! This file puts the state machine behind a lock and a clock. A connection holds an [`Account`], and a call a
//! [`Ticket`].

mod account;
mod bounds;
mod memory;
#[cfg(test)]
mod model;
mod queue;
mod state;
mod waits;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::{Error, ErrorKind};
use rustc_hash::FxHashMap;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

pub(super) use account::{Account, Lease, Ticket};
pub(super) use bounds::{SMALL, TINY, UNCHARGED_OUTPUT};
pub(super) use memory::{Hold, Memory, Want};

use super::telemetry::{Event, Load, Refusal, Telemetry};
use crate::lock;
use state::{Stage, State};

const TICK: Duration = Duration::from_millis(20);
/// Below this a budget is never far from its end: a few uncharged reads or replies could spend it.
const AMPLE_BUDGET: usize = 1 << 20;

// What the state shows to those who do not take its lock.
const IS_RELAXED: u8 = 1;
const INPUT_IS_WANTED: u8 = 2;
const OUTPUT_IS_WANTED: u8 = 4;
const IS_OUT_OF_MEMORY: u8 = 8;
const HAS_WAITERS: u8 = 16;

pub(super) type ConnectionId = u64;

/// Whose calls take turns: a hash, under a random key, of the user or of what `fair_by` gave.
pub(super) type UserKey = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct CallKey {
    connection: ConnectionId,
    /// Counts the connection's calls. Their own ids may repeat on the Java dialects.
    serial: u64,
}

/// The settings that the Scheduler keeps to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub handlers: usize,
    pub threads: usize,
    pub queue: usize,
    pub answer_busy: bool,
    pub input: usize,
    pub expansion: usize,
    pub output: usize,
    pub frame: usize,
}

/// What a call asks for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub user: UserKey,
    pub thread: bool,
    /// The bytes to charge until it ends.
    pub input: usize,
    pub received: Instant,
    pub deadline: Option<Instant>,
    /// From then on it has little chance to end by its deadline.
    pub late_at: Option<Instant>,
}

pub(super) struct Scheduler {
    state: Mutex<State>,
    flags: AtomicU8,
    has_waiters: Notify,
    /// How many calls can be in their first poll at once, unseen by the state.
    workers: usize,
    bounds: Bounds,
    telemetry: Arc<Telemetry>,
}

impl Scheduler {
    pub(super) fn new(bounds: Bounds, workers: usize, telemetry: Arc<Telemetry>) -> Arc<Self> {
        let state = Mutex::new(State::new(bounds, Instant::now()));
        let scheduler = Self { state, flags: AtomicU8::new(0), has_waiters: Notify::new(), workers, bounds, telemetry };
        scheduler.with(|_| ());
        Arc::new(scheduler)
    }

    /// Whether every bound is so far off that a small call may start, and a small read be made, without asking.
    #[inline]
    pub(super) fn is_relaxed(&self) -> bool {
        self.has(IS_RELAXED)
    }

    /// Whether calls wait for input that others hold.
    pub(super) fn is_input_wanted(&self) -> bool {
        self.has(INPUT_IS_WANTED)
    }

    /// Whether unsent replies keep others waiting, or are far past their bound.
    pub(super) fn is_output_wanted(&self) -> bool {
        self.has(OUTPUT_IS_WANTED)
    }

    /// Whether no more large replies can be kept at all.
    #[inline]
    pub(super) fn is_out_of_memory(&self) -> bool {
        self.has(IS_OUT_OF_MEMORY)
    }

    /// Lets time pass for the waiting calls. It never ends.
    pub(super) async fn run(&self, self_calling: impl Fn() -> usize) {
        loop {
            while !self.has(HAS_WAITERS) {
                self.has_waiters.notified().await;
            }
            sleep(TICK).await;
            let self_calling = self_calling();
            self.with(|state| state.tick(self_calling));
        }
    }

    /// Counts a refusal, and puts it in words for the caller.
    pub(super) fn refused(&self, refusal: Refusal) -> Error {
        self.telemetry.note_refused(refusal);
        let Bounds { queue, output, .. } = self.bounds;
        match refusal {
            Refusal::Cancelled => Error::of(ErrorKind::Timeout, "the call was cancelled"),
            Refusal::Disconnected => {
                Error::of(ErrorKind::Disconnected, "the connection closed before the call started")
            }
            Refusal::Deadline => {
                Error::of(ErrorKind::Timeout, "the call's deadline passed while it waited for a handler")
            }
            Refusal::QueueFull => Error::busy(format!("the server's call queue is full (`queue_length` is {queue})")),
            Refusal::Deadlock(bound) => Error::busy(format!("waiting longer for `{bound}` could be a deadlock")),
            Refusal::Connections(limit) => {
                Error::busy(format!("the server has too many connections (`max_connections` is {limit})"))
            }
            Refusal::UserConnections(limit) => {
                Error::busy(format!("the user has too many connections (`max_connections_per_user` is {limit})"))
            }
            Refusal::Closing => Error::busy("the server is closing this connection"),
            Refusal::Output => {
                let message = format!("the call has run, but unread replies are far past `output_budget` of {output}");
                Error::of(ErrorKind::Limit, message).with_may_have_run(true)
            }
        }
    }

    /// What each connection has waiting and running.
    pub(super) fn loads(&self) -> FxHashMap<ConnectionId, Load> {
        let state = lock(&self.state);
        let of_account = |(id, account): (&ConnectionId, &state::Account)| {
            let reads_wait_for = account.reading.held.as_ref().map(|held| held.bound);
            (*id, Load { queued: account.queued, reads_wait_for, ..Load::default() })
        };
        let mut loads: FxHashMap<_, _> = state.accounts.iter().map(of_account).collect();
        for (key, call) in &state.calls {
            let load = loads.entry(key.connection).or_default();
            load.queue_waits_for = load.queue_waits_for.or_else(|| state.waits_for(call, key.connection));
            if matches!(call.stage, Stage::Granted | Stage::Running) {
                load.running.push((key.serial, call.subject.clone(), call.need.received, call.is_leased));
            }
        }
        loads
    }

    #[inline]
    fn has(&self, flag: u8) -> bool {
        self.flags.load(Relaxed) & flag != 0
    }

    fn with<T>(&self, event: impl FnOnce(&mut State) -> T) -> T {
        let now = Instant::now();
        let mut state = lock(&self.state);
        state.now = state.now.max(now);
        let from = state.queued;
        let result = event(&mut state);
        let (flags, before) = (self.flags_of(&state), self.flags.load(Relaxed));
        if flags != before {
            self.flags.store(flags, Relaxed);
        }
        let (woken, to) = (std::mem::take(&mut state.woken), state.queued);
        drop(state);
        woken.into_iter().for_each(std::task::Waker::wake);
        if flags & !before & HAS_WAITERS != 0 {
            self.has_waiters.notify_one();
        }
        if from != to {
            self.telemetry.note(Event::Queue { from, to });
        }
        result
    }

    fn flags_of(&self, state: &State) -> u8 {
        let [handlers, _] = &state.slots;
        let has_waiters = state.has_waiters();
        let is_relaxed = !has_waiters
            && handlers.used + self.workers <= handlers.size / 4
            && self.bounds.input.min(self.bounds.output) >= AMPLE_BUDGET
            && [&state.input, &state.expansion, &state.output].iter().all(|budget| budget.total() <= budget.size / 4);
        let flags = [
            (IS_RELAXED, is_relaxed),
            (INPUT_IS_WANTED, state.waits.is_input_wanted),
            (OUTPUT_IS_WANTED, state.is_output_wanted()),
            (IS_OUT_OF_MEMORY, state.is_out_of_memory()),
            (HAS_WAITERS, has_waiters),
        ];
        flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum()
    }
}
