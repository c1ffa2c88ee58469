//! The calls of one connection: Hadoop's `Connection.calls`.
//!
//! A plain state machine, with no lock, clock or socket, so that its races can be tried in every order.
//! A call has two halves, and leaves the table when both are over:
//!
//! ```text
//! caller:  Waiting ──► Finished ──► Gone        wire:  Unsent ──► Sent ──► Settled
//!             └────── dropped ───────┘                    └── withdrawn ─────┘
//! ```

use std::any::Any;
use std::collections::{BTreeMap, hash_map};
use std::mem;
use std::task::Waker;

use hrpc_core::dialect::{Response, Window};
use hrpc_core::{Error, ErrorKind};
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::unframed::Decoder;
use crate::alarm::{earlier, is_due};

/// Where no window bounds them, this many calls that nobody waits for retire a connection.
const MOST_ABANDONED: usize = 1024;

/// A call of this size can be the one that the window does not count.
const LARGE: usize = 64 << 10;

/// Calls by sequence number. `R` is what it takes to write one.
pub(super) struct CallTable<R> {
    entries: FxHashMap<u64, Entry<R>>,
    /// The sequence number of each sent call whose id on the wire is another.
    aliases: FxHashMap<u64, u64>,
    phase: Phase,
    last_submitted: u64,
    /// No call before this one is unsent.
    cursor: u64,
    tally: Tally,
    /// How many sent calls there are of each large size.
    large: BTreeMap<usize, usize>,
    /// The bytes of the sent calls that nobody waits for.
    abandoned_bytes: usize,
    /// No deadline is earlier, though this one's call may be over.
    earliest_deadline: Option<Instant>,
    /// The wire ids of sent calls whose callers have given up since this was last emptied.
    pub(super) cancels: Vec<u64>,
    /// How many streams are open. Like a caller that waits, they keep a retired connection going.
    pub(super) streams: usize,
    /// Callers to wake, once the table is unlocked.
    pub(super) finished: Vec<Waker>,
}

/// How one attempt ended.
pub(super) enum Outcome {
    Encoded(Response),
    /// The value of a reply that has no length, which the connection had to decode.
    Decoded(Box<dyn Any + Send>),
    Failed(Error),
    /// The connection takes no more calls and did not run this one. Another connection may.
    TurnedAway,
}

/// What the wire remembers of a call that was written.
pub(super) struct Sent {
    pub wire_id: u64,
    pub bytes: usize,
    pub decoder: Option<Decoder>,
}

/// How many calls are in which state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub waiting: usize,
    pub unsent: usize,
    pub sent: usize,
    pub sent_bytes: usize,
}

enum Phase {
    Open,
    /// It takes no new call, and ends when nobody waits.
    Retired,
    Closed(Error),
}

struct Entry<R> {
    caller: Caller,
    wire: WireState<R>,
}

enum Caller {
    Waiting { waker: Waker, deadline: Option<Instant> },
    Finished(Outcome),
    Gone,
}

enum WireState<R> {
    Unsent(R),
    Sent(Sent),
    Settled,
}

impl<R> CallTable<R> {
    pub(super) fn new() -> Self {
        Self {
            entries: FxHashMap::default(),
            aliases: FxHashMap::default(),
            phase: Phase::Open,
            last_submitted: 0,
            cursor: 1,
            tally: Tally::default(),
            large: BTreeMap::new(),
            abandoned_bytes: 0,
            earliest_deadline: None,
            cancels: Vec::new(),
            streams: 0,
            finished: Vec::new(),
        }
    }

    /// Adds a call and gives its sequence number, or ends it at once.
    #[inline]
    pub(super) fn submit(&mut self, request: R, deadline: Option<Instant>, waker: &Waker) -> Result<u64, Outcome> {
        match &self.phase {
            Phase::Open => {}
            Phase::Retired => return Err(Outcome::TurnedAway),
            Phase::Closed(cause) => return Err(Outcome::Failed(cause.clone().with_may_have_run(false))),
        }
        self.last_submitted += 1;
        self.tally.waiting += 1;
        self.tally.unsent += 1;
        self.earliest_deadline = earlier(self.earliest_deadline, deadline);
        let caller = Caller::Waiting { waker: waker.clone(), deadline };
        self.entries.insert(self.last_submitted, Entry { caller, wire: WireState::Unsent(request) });
        Ok(self.last_submitted)
    }

    /// The call's outcome, once. Until there is one, `waker` is the one to wake.
    #[inline]
    pub(super) fn poll(&mut self, sequence: u64, waker: &Waker) -> Option<Outcome> {
        let hash_map::Entry::Occupied(mut place) = self.entries.entry(sequence) else { return None };
        let Entry { caller, wire } = place.get_mut();
        if let Caller::Waiting { waker: known, .. } = caller {
            known.clone_from(waker);
            return None;
        }
        let caller = mem::replace(caller, Caller::Gone);
        if matches!(wire, WireState::Settled) {
            place.remove();
        }
        if let Caller::Finished(outcome) = caller { Some(outcome) } else { None }
    }

    /// The caller is gone. If the call was not sent, it never will be.
    pub(super) fn abandon(&mut self, sequence: u64) {
        self.give_up(sequence, |_| Outcome::TurnedAway);
        self.poll(sequence, Waker::noop());
    }

    /// Offers the oldest unsent call to `write`, which sends it or ends it. `false` if there is none.
    #[inline]
    pub(super) fn send_next(
        &mut self,
        write: impl FnOnce(&Self, u64, &R, Option<Instant>) -> Result<Sent, Outcome>,
    ) -> bool {
        let Some((sequence, request, deadline)) = self.next_unsent() else { return false };
        match write(self, sequence, request, deadline) {
            Err(outcome) => self.settle(sequence, outcome),
            Ok(sent) => {
                self.tally.unsent -= 1;
                self.tally.sent += 1;
                self.tally.sent_bytes += sent.bytes;
                if sent.bytes >= LARGE {
                    *self.large.entry(sent.bytes).or_default() += 1;
                }
                if sent.wire_id != sequence {
                    self.aliases.insert(sent.wire_id, sequence);
                }
                if let Some(entry) = self.entries.get_mut(&sequence) {
                    entry.wire = WireState::Sent(sent);
                }
            }
        }
        self.cursor = sequence + 1;
        true
    }

    /// Whether the oldest unsent call, whose size `bytes` gives, must wait for replies. The largest call is not
    /// counted, so one that waits, or one that is huge, holds up no other.
    #[inline]
    pub(super) fn is_blocked(&mut self, window: Window, bytes: impl FnOnce(&R) -> usize) -> bool {
        let Tally { sent, sent_bytes, .. } = self.tally;
        if sent_bytes == 0 && window.bytes >= LARGE && sent + self.streams < window.calls {
            return false;
        }
        let Some((sequence, request, _)) = self.next_unsent() else { return false };
        let bytes = bytes(request);
        let largest =
            self.large.last_key_value().map_or(0, |(largest, _)| *largest).max(if bytes >= LARGE { bytes } else { 0 });
        let blocked = sent > 0
            && (sent + self.streams >= window.calls || (bytes > 0 && sent_bytes + bytes - largest > window.bytes));
        self.cursor = sequence;
        blocked
    }

    /// Whether calls that nobody waits for, and that may never be answered, are in the way of the others.
    pub(super) fn is_clogged(&self, window: Window, blocked: bool) -> bool {
        let abandoned = self.tally.sent + self.tally.unsent - self.tally.waiting;
        if window == Window::UNLIMITED {
            return abandoned >= MOST_ABANDONED;
        }
        let fills_half = |abandoned: usize, all: usize| abandoned > 0 && abandoned * 2 >= all;
        match self.tally.sent + self.streams >= window.calls {
            true => blocked && fills_half(abandoned, self.tally.sent),
            false => blocked && fills_half(self.abandoned_bytes, self.tally.sent_bytes),
        }
    }

    /// The call that waits for a reply with `wire_id`.
    #[inline]
    pub(super) fn sent(&self, wire_id: u64) -> Option<(u64, &Sent)> {
        let sequence = self.aliases.get(&wire_id).copied().unwrap_or(wire_id);
        match &self.entries.get(&sequence)?.wire {
            WireState::Sent(sent) if sent.wire_id == wire_id => Some((sequence, sent)),
            _ => None,
        }
    }

    /// The sent call that has the `wire_id` which call `sequence` is about to get.
    #[inline]
    pub(super) fn rival(&self, sequence: u64, wire_id: u64) -> Option<u64> {
        if wire_id == sequence {
            self.aliases.get(&wire_id).copied()
        } else {
            self.sent(wire_id).map(|(rival, _)| rival)
        }
    }

    /// Whether the caller of call `sequence` still waits for it.
    pub(super) fn is_awaited(&self, sequence: u64) -> bool {
        self.entries.get(&sequence).is_some_and(|entry| matches!(entry.caller, Caller::Waiting { .. }))
    }

    /// The wire is done with the call. Its caller gets `outcome`, if it still waits.
    pub(super) fn settle(&mut self, sequence: u64, outcome: Outcome) {
        let Some(entry) = self.entries.get_mut(&sequence) else { return };
        match mem::replace(&mut entry.wire, WireState::Settled) {
            WireState::Unsent(_) => self.tally.unsent -= 1,
            WireState::Sent(sent) => {
                self.tally.sent -= 1;
                self.tally.sent_bytes -= sent.bytes;
                if sent.bytes >= LARGE
                    && let Some(count @ 2..) = self.large.remove(&sent.bytes)
                {
                    self.large.insert(sent.bytes, count - 1);
                }
                if !matches!(entry.caller, Caller::Waiting { .. }) {
                    self.abandoned_bytes -= sent.bytes;
                }
                if sent.wire_id != sequence {
                    self.aliases.remove(&sent.wire_id);
                }
            }
            WireState::Settled => {}
        }
        match mem::replace(&mut entry.caller, Caller::Finished(outcome)) {
            Caller::Waiting { waker, .. } => {
                self.tally.waiting -= 1;
                self.finished.push(waker);
            }
            Caller::Finished(earlier) => entry.caller = Caller::Finished(earlier),
            Caller::Gone => drop(self.entries.remove(&sequence)),
        }
    }

    /// Moves the deadline of a call that still waits.
    pub(super) fn set_deadline(&mut self, sequence: u64, to: Option<Instant>) {
        if let Some(Entry { caller: Caller::Waiting { deadline, .. }, .. }) = self.entries.get_mut(&sequence) {
            *deadline = to;
            self.earliest_deadline = earlier(self.earliest_deadline, to);
        }
    }

    /// Fails the calls whose deadlines have passed, and says when to ask again.
    pub(super) fn expire(&mut self, now: Instant, timeout: impl Fn(bool) -> Error) -> Option<Instant> {
        if is_due(self.earliest_deadline, now) {
            let mut next = None;
            for sequence in self.select(|_, entry| match entry.caller {
                Caller::Waiting { deadline, .. } if is_due(deadline, now) => true,
                Caller::Waiting { deadline, .. } => {
                    next = earlier(next, deadline);
                    false
                }
                _ => false,
            }) {
                self.give_up(sequence, |sent| Outcome::Failed(timeout(sent).with_may_have_run(sent)));
            }
            self.earliest_deadline = next;
        }
        self.earliest_deadline
    }

    /// Takes no more calls, and turns away those that are unsent or came after `last_accepted`.
    pub(super) fn retire(&mut self, last_accepted: u64) {
        if self.is_open() {
            self.phase = Phase::Retired;
        }
        for sequence in
            self.select(|sequence, entry| sequence > last_accepted || matches!(entry.wire, WireState::Unsent(_)))
        {
            self.settle(sequence, Outcome::TurnedAway);
        }
    }

    /// Retires if no call waits, and says whether it did.
    pub(super) fn retire_if_unwanted(&mut self) -> bool {
        if self.tally.waiting == 0 {
            self.retire(u64::MAX);
        }
        self.is_over()
    }

    /// Fails every call, now and later, with `cause`. If the server `refused` the connection, none has run.
    pub(super) fn close(&mut self, cause: &Error, refused: bool) {
        let (ran, did_not) = (cause.clone().with_may_have_run(!refused), cause.clone().with_may_have_run(false));
        for sequence in self.select(|_, _| true) {
            let sent = matches!(self.entries[&sequence].wire, WireState::Sent(_));
            self.settle(sequence, Outcome::Failed(if sent { ran.clone() } else { did_not.clone() }));
        }
        // A retired connection goes on turning calls away, unless they have nowhere else to go.
        if self.is_open() || cause.kind() == ErrorKind::Stopped {
            self.phase = Phase::Closed(did_not);
        }
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    /// Whether the connection has nothing left to do, ever.
    pub(super) fn is_over(&self) -> bool {
        self.closed_by().is_some() || (!self.is_open() && self.tally.waiting + self.streams == 0)
    }

    pub(super) fn closed_by(&self) -> Option<&Error> {
        if let Phase::Closed(cause) = &self.phase { Some(cause) } else { None }
    }

    pub(super) fn tally(&self) -> Tally {
        self.tally
    }

    /// How many calls it knows of, those whose callers are yet to collect their outcomes included.
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Gives back the memory that a burst of calls took.
    pub(super) fn shrink(&mut self) {
        const KEPT: usize = 1024;
        if self.entries.is_empty() {
            self.entries.shrink_to(KEPT);
            self.aliases.shrink_to(KEPT);
            self.cancels.shrink_to(KEPT);
            self.finished.shrink_to(KEPT);
        }
    }

    #[inline]
    fn next_unsent(&self) -> Option<(u64, &R, Option<Instant>)> {
        if self.tally.unsent == 0 {
            return None;
        }
        for sequence in self.cursor..self.last_submitted + 1 {
            if let Some(Entry { caller: Caller::Waiting { deadline, .. }, wire: WireState::Unsent(request) }) =
                self.entries.get(&sequence)
            {
                return Some((sequence, request, *deadline));
            }
        }
        None
    }

    /// Ends the caller's wait without a reply. `outcome` is told whether the call was sent.
    fn give_up(&mut self, sequence: u64, outcome: impl FnOnce(bool) -> Outcome) {
        let Some(entry) = self.entries.get_mut(&sequence) else { return };
        match (&entry.caller, &entry.wire) {
            (Caller::Waiting { .. }, WireState::Unsent(_)) => self.settle(sequence, outcome(false)),
            (Caller::Waiting { waker, .. }, WireState::Sent(sent)) => {
                self.cancels.push(sent.wire_id);
                self.abandoned_bytes += sent.bytes;
                self.finished.push(waker.clone());
                self.tally.waiting -= 1;
                entry.caller = Caller::Finished(outcome(true));
            }
            _ => {}
        }
    }

    /// The chosen sequence numbers, oldest first, so that callers wake in the order they called.
    fn select(&self, mut chosen: impl FnMut(u64, &Entry<R>) -> bool) -> Vec<u64> {
        let entries = self.entries.iter().filter(|(sequence, entry)| chosen(**sequence, entry));
        let mut sequences: Vec<u64> = entries.map(|(sequence, _)| *sequence).collect();
        sequences.sort_unstable();
        sequences
    }
}

#[cfg(test)]
mod races;
