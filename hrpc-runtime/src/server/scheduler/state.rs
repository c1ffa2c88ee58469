//! The life of a call in the Scheduler.
//!
//! A plain state machine, with no lock, clock or socket, so that its events can be tried in every order.
//!
//! ```text
//!  submit ──► Waiting ──► Granted ──► Running ──► finish
//!               ▲  ▲         │           │
//!               │  └ Parked ◄┘           │     Parked: the memory that it needs is not there
//!               └────────────────────────┘     a plain `fn` that has been through its hooks
//! ```
//!
//! A call is refused at any stage before it runs. Memory is looked at by the call's own task, just before the call
//! starts, because the calls that were granted with it may have used it up by then.

use std::collections::BTreeSet;
use std::task::{Poll, Waker};

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::bounds::{Budget, Charges, Slots, SlotsHeld};
use super::memory::{Memory, Reading};
use super::queue::Queue;
use super::waits::Waits;
use super::{Bounds, CallKey, ConnectionId, Need, UserKey};
use crate::alarm::is_due;
use crate::server::telemetry::{Bound, Refusal, Subject};

/// Indexes what is kept for each kind of slot.
const HANDLERS: usize = 0;
const THREADS: usize = 1;
/// Smaller budgets would be spent by calls that never wait for them.
const LEAST_BUDGET: usize = 16 << 10;

pub(super) struct State {
    pub bounds: Bounds,
    /// Set by the owner before each event.
    pub now: Instant,
    pub calls: FxHashMap<CallKey, Call>,
    pub accounts: FxHashMap<ConnectionId, Account>,
    pub users: FxHashMap<UserKey, User>,
    pub slots: [Slots; 2],
    /// For each kind of slot, the calls that have time to run, and those that probably do not. The late ones get only
    /// what the others leave, or an overloaded server would finish none in time.
    pub queues: [[Queue; 2]; 2],
    /// Calls that are waiting or parked.
    pub queued: usize,
    pub input: Budget,
    pub expansion: Budget,
    pub output: Budget,
    pub waits: Waits,
    /// Tasks to wake, once the state is unlocked.
    pub woken: Vec<Waker>,
}

pub(super) struct Call {
    pub need: Need,
    pub subject: Subject,
    pub stage: Stage,
    pub memory: Memory,
    pub input: usize,
    pub expansion: usize,
    pub is_orphan: bool,
    /// It has streams, and keeps its handler's slot past the end of its method.
    pub is_leased: bool,
    pub has_method_ended: bool,
    /// It has been parked, and has not had another look at memory yet.
    pub is_resumed: bool,
    pub waker: Option<Waker>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    Waiting { is_late: bool },
    Parked(Bound),
    Granted,
    Running,
    Refused(Refusal),
}

/// What one connection holds. It lasts until the connection has closed and its last call has ended.
#[derive(Default)]
pub(super) struct Account {
    pub is_closed: bool,
    pub calls: usize,
    pub slots: [usize; 2],
    pub queued: usize,
    pub parked: BTreeSet<u64>,
    pub resumed: usize,
    pub input: Charges,
    pub expansion: Charges,
    pub output: Charges,
    pub reading: Reading,
    /// The bytes of replies that are made and not sent.
    pub unsent: usize,
    /// The size of the reply among them that is leaving in pieces, which others can pass.
    pub in_pieces: usize,
}

/// What one user holds, for as long as it has calls.
#[derive(Default)]
pub(super) struct User {
    pub calls: usize,
    pub slots: [usize; 2],
    pub queued: usize,
    pub orphaned_slots: [usize; 2],
    pub orphaned_input: usize,
}

impl State {
    pub(super) fn new(bounds: Bounds, now: Instant) -> Self {
        Self {
            now,
            calls: FxHashMap::default(),
            accounts: FxHashMap::default(),
            users: FxHashMap::default(),
            slots: [bounds.handlers, bounds.threads].map(|size| Slots { size, used: 0 }),
            queues: Default::default(),
            queued: 0,
            input: Budget::new(bounds.input.max(LEAST_BUDGET)),
            expansion: Budget::new(bounds.expansion.max(LEAST_BUDGET)),
            output: Budget::new(bounds.output),
            waits: Waits::default(),
            woken: Vec::new(),
            bounds,
        }
    }

    pub(super) fn open(&mut self, connection: ConnectionId) {
        self.accounts.insert(connection, Account::default());
    }

    /// The peer has left, so what these `calls` hold counts against its user's other connections.
    pub(super) fn abandon(&mut self, connection: ConnectionId, calls: impl Iterator<Item = u64>) {
        calls.for_each(|serial| self.change(CallKey { connection, serial }, |call| call.is_orphan = true));
    }

    /// The connection has closed. Of its `calls`, those that have not started never will.
    pub(super) fn close(&mut self, connection: ConnectionId, calls: impl Iterator<Item = u64>) {
        for key in calls.map(|serial| CallKey { connection, serial }) {
            self.refuse(key, Refusal::Disconnected);
            self.change(key, |call| call.is_orphan = true);
        }
        self.stop_reading(connection);
        self.change_unsent(connection, self.accounts[&connection].unsent, 0);
        self.account(connection).is_closed = true;
        self.forget_if_done(connection);
        self.dispatch();
    }

    /// Takes a call, which is granted its slots now or when its turn comes.
    pub(super) fn submit(&mut self, key: CallKey, need: Need, subject: Subject) {
        self.insert(key, need, subject, Stage::Granted);
        self.wait_for_turn(key);
        let waiting = self.overflow_charge(key.connection);
        self.charge_input(key, need.input + waiting);
    }

    /// Takes a call that was started while no bound was near, and has not ended in its first poll.
    pub(super) fn adopt(&mut self, key: CallKey, need: Need, subject: Subject, expansion: usize) {
        self.insert(key, need, subject, Stage::Running);
        self.charge_input(key, need.input);
        self.charge_expansion(key, expansion);
    }

    /// Starts a call that has been granted its slots, if there is the `memory` for it too.
    pub(super) fn poll_start(&mut self, key: CallKey, memory: Memory, waker: &Waker) -> Poll<Result<(), Refusal>> {
        let Call { stage, need, .. } = self.calls[&key];
        if stage == Stage::Granted {
            let lacking = self.lacking_memory(key.connection, memory);
            let stage = match lacking {
                _ if is_due(need.deadline, self.now) => Stage::Refused(Refusal::Deadline),
                Some(bound) => Stage::Parked(bound),
                None => Stage::Running,
            };
            self.change(key, |call| (call.stage, call.memory, call.is_resumed) = (stage, memory, false));
            if stage == Stage::Running {
                self.charge_input(key, need.input);
                self.charge_expansion(key, self.calls[&key].expansion.max(memory.expansion));
                self.resume_parked(key.connection);
            } else {
                self.shed(key);
                self.dispatch();
            }
        }
        let call = self.calls.get_mut(&key).expect("a call stays until it finishes");
        match call.stage {
            Stage::Running => Poll::Ready(Ok(())),
            Stage::Refused(refusal) => Poll::Ready(Err(refusal)),
            _ => {
                call.waker = Some(waker.clone());
                Poll::Pending
            }
        }
    }

    /// Has a running call take a thread, for which it must start again, or give its thread up.
    pub(super) fn set_thread(&mut self, key: CallKey, thread: bool) {
        self.change(key, |call| call.need.thread = thread);
        if thread {
            self.wait_for_turn(key);
        }
        self.dispatch();
    }

    /// Refuses a call unless it has started.
    pub(super) fn withdraw(&mut self, key: CallKey) {
        if self.refuse(key, Refusal::Cancelled) {
            self.resume_parked(key.connection);
            self.dispatch();
        }
    }

    /// The method of a call has ended, with a `reply` of that many bytes.
    pub(super) fn end_method(&mut self, key: CallKey, reply: usize) {
        if !self.calls[&key].is_leased {
            return self.finish(key, reply);
        }
        if !self.accounts[&key.connection].is_closed {
            self.change_unsent(key.connection, 0, reply);
        }
        self.refuse(key, Refusal::Cancelled);
        self.change(key, |call| call.has_method_ended = true);
        self.set_thread(key, false);
    }

    /// The streams of a call have ended.
    pub(super) fn end_lease(&mut self, key: CallKey) {
        self.change(key, |call| call.is_leased = false);
        if self.calls[&key].has_method_ended {
            self.finish(key, 0);
        }
    }

    /// Frees all that a call holds, and charges its connection for a `reply` of that many bytes.
    pub(super) fn finish(&mut self, key: CallKey, reply: usize) {
        let Call { input, need, stage, .. } = self.calls[&key];
        self.charge_input(key, 0);
        self.charge_expansion(key, 0);
        self.count(key, false);
        self.calls.remove(&key);
        if self.calls.is_empty() {
            self.calls.shrink_to(1024);
        }
        if self.users[&need.user].calls == 0 {
            self.users.remove(&need.user);
        }
        if let Stage::Waiting { is_late } = stage {
            self.queue(need, is_late).remove(need.user, key, false);
        }
        if stage == Stage::Running {
            self.note_release();
        }
        if !self.accounts[&key.connection].is_closed {
            self.change_unsent(key.connection, 0, reply);
        }
        self.resume_parked(key.connection);
        self.forget_if_done(key.connection);
        if input > 0 {
            self.offer_input();
        }
        self.dispatch();
    }

    /// Whether a connection holds a queued call more than it may. One that is just full still reads pings and cancels.
    pub(super) fn is_over_queue(&self, connection: ConnectionId) -> bool {
        self.accounts[&connection].queued > self.bounds.queue.saturating_sub(self.queued)
    }

    /// Grants slots for as long as a waiting call may have them.
    pub(super) fn dispatch(&mut self) {
        while self.queued > 0 && self.slots[HANDLERS].free() > 0 {
            // Both kinds take a handler, so they alternate.
            let first = self.waits.kind_to_try();
            let Some(key) = [first, 1 - first].into_iter().find_map(|kind| self.next_turn(kind)) else { return };
            let Call { need, stage, .. } = self.calls[&key];
            if is_due(need.deadline, self.now) {
                self.refuse(key, Refusal::Deadline);
            } else if is_due(need.late_at, self.now) && stage == (Stage::Waiting { is_late: false }) {
                self.set_stage(key, Stage::Waiting { is_late: true });
            } else {
                self.set_stage(key, Stage::Granted);
                self.waits.note_granted(usize::from(need.thread));
            }
        }
    }

    /// Says whether the call was still to start.
    pub(super) fn refuse(&mut self, key: CallKey, refusal: Refusal) -> bool {
        let is_to_start = |call: &Call| !matches!(call.stage, Stage::Running | Stage::Refused(_));
        let refused = self.calls.get(&key).is_some_and(is_to_start);
        if refused {
            self.set_stage(key, Stage::Refused(refusal));
        }
        refused
    }

    /// The bound that a call waits for, if it does.
    pub(super) fn waits_for(&self, call: &Call, connection: ConnectionId) -> Option<Bound> {
        match call.stage {
            Stage::Waiting { .. } if call.need.thread && self.may_start(HANDLERS, call.need.user, connection) => {
                Some(Bound::Threads)
            }
            Stage::Waiting { .. } => Some(Bound::Handlers),
            Stage::Parked(bound) => Some(bound),
            _ => None,
        }
    }

    pub(super) fn account(&mut self, connection: ConnectionId) -> &mut Account {
        self.accounts.get_mut(&connection).expect("an account stays while its connection or a call of it does")
    }

    pub(super) fn set_stage(&mut self, key: CallKey, stage: Stage) {
        self.change(key, |call| call.stage = stage);
    }

    /// Every change of a call goes through here, so that the sums and the queues follow it.
    pub(super) fn change(&mut self, key: CallKey, change: impl FnOnce(&mut Call)) {
        if !self.calls.contains_key(&key) {
            return;
        }
        self.count(key, false);
        let call = self.calls.get_mut(&key).expect("it was just found");
        let before = call.stage;
        change(call);
        let Call { need, stage, .. } = *call;
        if matches!(stage, Stage::Granted | Stage::Refused(_)) {
            self.woken.extend(call.waker.take());
        }
        self.count(key, true);
        if stage == before {
            return;
        }
        if let Stage::Waiting { is_late } = before {
            self.queue(need, is_late).remove(need.user, key, stage == Stage::Granted);
        }
        if let Stage::Waiting { is_late } = stage {
            self.queue(need, is_late).push(need.user, key);
        }
        if matches!(before, Stage::Waiting { .. } | Stage::Parked(_)) {
            self.wake_reader_if_free(key.connection);
        }
    }

    fn insert(&mut self, key: CallKey, need: Need, subject: Subject, stage: Stage) {
        let memory = Memory::default();
        let call = Call {
            need,
            subject,
            stage,
            memory,
            input: 0,
            expansion: 0,
            is_orphan: false,
            is_leased: false,
            has_method_ended: false,
            is_resumed: false,
            waker: None,
        };
        self.calls.insert(key, call);
        self.count(key, true);
    }

    /// Adds a call to the sums of the server, its connection and its user, or takes it out of them.
    fn count(&mut self, key: CallKey, adds: bool) {
        let apply = |sum: &mut usize, amount: usize| if adds { *sum += amount } else { *sum -= amount };
        let call = &self.calls[&key];
        let account = self.accounts.get_mut(&key.connection).expect("an account outlasts its calls");
        let user = self.users.entry(call.need.user).or_default();
        let orphan = usize::from(call.is_orphan);
        apply(&mut account.calls, 1);
        apply(&mut account.resumed, usize::from(call.is_resumed));
        apply(&mut user.calls, 1);
        apply(&mut user.orphaned_input, orphan * call.input);
        match call.stage {
            Stage::Granted | Stage::Running => {
                for kind in HANDLERS..=usize::from(call.need.thread) {
                    apply(&mut self.slots[kind].used, 1);
                    apply(&mut account.slots[kind], 1);
                    apply(&mut user.slots[kind], 1);
                    apply(&mut user.orphaned_slots[kind], orphan);
                }
            }
            Stage::Waiting { .. } | Stage::Parked(_) => {
                [&mut self.queued, &mut account.queued, &mut user.queued].into_iter().for_each(|sum| apply(sum, 1));
            }
            Stage::Refused(_) => {}
        }
        if let Stage::Parked(_) = call.stage {
            if adds {
                account.parked.insert(key.serial)
            } else {
                account.parked.remove(&key.serial)
            };
            self.waits.note_parked(key.connection, !account.parked.is_empty());
        }
    }

    /// No call that waits may start, so one that may is not jumping the queue.
    fn wait_for_turn(&mut self, key: CallKey) {
        let need = self.calls[&key].need;
        self.count(key, false);
        let may_start = self.may_start(usize::from(need.thread), need.user, key.connection);
        self.count(key, true);
        self.set_stage(key, if may_start { Stage::Granted } else { Stage::Waiting { is_late: false } });
        self.shed(key);
    }

    /// Under `answer_busy`, makes up for a call that has overfilled the queue, at the cost of whoever has most there.
    fn shed(&mut self, key: CallKey) {
        let Call { need, stage, .. } = self.calls[&key];
        let is_queued = matches!(stage, Stage::Waiting { .. } | Stage::Parked(_));
        if !(self.bounds.answer_busy && is_queued && self.is_over_queue(key.connection)) {
            return;
        }
        let queued_by = |user: &UserKey| self.users[user].queued;
        let heaviest = self.queues.iter().flatten().flat_map(Queue::users).max_by_key(queued_by);
        let heavier = heaviest.filter(|user| queued_by(user) > queued_by(&need.user));
        let last = heavier.and_then(|user| self.queues.iter().flatten().rev().find_map(|queue| queue.last_of(user)));
        self.refuse(last.unwrap_or(key), Refusal::QueueFull);
    }

    fn next_turn(&self, kind: usize) -> Option<CallKey> {
        if self.slots[kind].free() == 0 {
            return None;
        }
        let held_by = |user| self.users[&user].slots[kind];
        let may_start = |user, connection| self.may_start(kind, user, connection);
        self.queues[kind].iter().find_map(|queue| queue.next(held_by, may_start))
    }

    fn may_start(&self, kind: usize, user: UserKey, connection: ConnectionId) -> bool {
        let (account, user) = (&self.accounts[&connection], &self.users[&user]);
        let held = |kind: usize| SlotsHeld {
            connection: account.slots[kind],
            user: user.slots[kind],
            users: self.users.len(),
            may_use_reserve: self.waits.lends_reserve,
            orphaned: user.orphaned_slots[kind],
        };
        self.slots[HANDLERS].admits_up_to_free(held(HANDLERS))
            && (kind == HANDLERS || self.slots[THREADS].admits_up_to_half(held(THREADS)))
    }

    fn queue(&mut self, need: Need, is_late: bool) -> &mut Queue {
        &mut self.queues[usize::from(need.thread)][usize::from(is_late)]
    }

    fn forget_if_done(&mut self, connection: ConnectionId) {
        if matches!(self.accounts[&connection], Account { is_closed: true, calls: 0, .. }) {
            self.accounts.remove(&connection);
        }
    }
}
