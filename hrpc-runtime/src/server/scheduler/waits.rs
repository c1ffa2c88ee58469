//! What the Scheduler does as time passes: offers memory that others have freed, and ends waits that may never end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use super::state::{Stage, State};
use super::{CallKey, ConnectionId};
use crate::alarm::is_due;
use crate::server::telemetry::{Bound, Refusal};

/// When every running call has been waiting on its own server for this long, that is a deadlock.
const SELF_CALL_LIMIT: Duration = Duration::from_secs(2);
/// A cycle through another server or task cannot be seen. This is short of a client's default deadline.
const STANDSTILL_LIMIT: Duration = Duration::from_secs(45);

/// The bounds whose holders could be waiting for the calls that wait for them. The first two are the kinds of slot.
const WATCHED: [Bound; 4] = [Bound::Handlers, Bound::Threads, Bound::Input, Bound::Expansion];

/// Who waits for something other than a slot, and how long nobody has got it.
#[derive(Default)]
pub(super) struct Waits {
    /// Connections that are not being read, in the order they stopped.
    pub readers: BTreeMap<u64, ConnectionId>,
    parked: BTreeSet<ConnectionId>,
    newest_first: bool,
    last_kind: usize,
    /// For each of [`WATCHED`]. A refusal does not reset it, so the retry of a deadlocked call is refused at once.
    stuck_since: [Option<Instant>; 4],
    self_calling_since: Option<Instant>,
    /// The reserve for other users is given up sooner than a nested call is refused.
    pub lends_reserve: bool,
    pub is_input_wanted: bool,
    pub is_output_wanted: bool,
}

impl Waits {
    pub(super) fn add_reader(&mut self, connection: ConnectionId) -> u64 {
        let place = self.readers.last_key_value().map_or(0, |(last, _)| last + 1);
        self.readers.insert(place, connection);
        place
    }

    pub(super) fn next_reader(&self) -> Option<ConnectionId> {
        let next = if self.newest_first { self.readers.last_key_value() } else { self.readers.first_key_value() };
        next.map(|(_, connection)| *connection)
    }

    pub(super) fn note_reader_served(&mut self) {
        self.newest_first = !self.newest_first;
    }

    pub(super) fn note_parked(&mut self, connection: ConnectionId, has_parked: bool) {
        if has_parked {
            self.parked.insert(connection)
        } else {
            self.parked.remove(&connection)
        };
    }

    pub(super) fn kind_to_try(&self) -> usize {
        1 - self.last_kind
    }

    pub(super) fn note_granted(&mut self, kind: usize) {
        (self.last_kind, self.stuck_since[kind]) = (kind, None);
    }

    pub(super) fn note_progress(&mut self, bound: Bound) {
        if let Some(index) = WATCHED.iter().position(|watched| *watched == bound) {
            self.stuck_since[index] = None;
        }
    }
}

impl State {
    /// Whether [`tick`](Self::tick) has anything to do.
    pub(super) fn has_waiters(&self) -> bool {
        let Waits { readers, is_input_wanted, is_output_wanted, .. } = &self.waits;
        self.queued > 0 || !readers.is_empty() || *is_input_wanted || *is_output_wanted
    }

    /// `self_calling` is how many running calls wait for a call of their own to this server.
    pub(super) fn tick(&mut self, self_calling: usize) {
        self.offer_memory();
        let is_expired = |key: &CallKey| is_due(self.calls[key].need.deadline, self.now);
        for key in Vec::from_iter(self.queues.iter().flatten().flat_map(|queue| queue.calls()).filter(is_expired)) {
            self.refuse(key, Refusal::Deadline);
        }

        let all_self_calling = self_calling > 0 && self_calling >= self.slots[0].used;
        self.waits.lends_reserve = all_self_calling && self.waits.self_calling_since.is_some();
        self.dispatch();
        self.waits.lends_reserve = false;
        let since = self.waits.self_calling_since.or(Some(self.now)).filter(|_| all_self_calling);
        self.waits.self_calling_since = since;
        let is_cycle = since.is_some_and(|since| self.now - since >= SELF_CALL_LIMIT);
        let limit = if is_cycle { SELF_CALL_LIMIT } else { STANDSTILL_LIMIT };
        for (index, bound) in WATCHED.into_iter().enumerate() {
            if self.is_waited_for(bound) && self.now - *self.waits.stuck_since[index].get_or_insert(self.now) >= limit {
                self.refuse_waiters(bound);
            }
        }
    }

    /// A call has ended, so a wait that begins after this is a new one.
    pub(super) fn note_release(&mut self) {
        self.waits.self_calling_since = None;
        for (index, bound) in WATCHED.into_iter().enumerate() {
            if self.waits.stuck_since[index].is_some() && !self.is_waited_for(bound) {
                self.waits.stuck_since[index] = None;
            }
        }
    }

    /// Looking at every waiter at each release would cost more than the calls, so a release serves only a few.
    fn offer_memory(&mut self) {
        let readers = Vec::from_iter(self.waits.readers.values().copied());
        for connection in from_both_ends(readers) {
            self.wake_reader_if_free(connection);
        }
        for connection in from_both_ends(Vec::from_iter(self.waits.parked.iter().copied())) {
            self.resume_parked(connection);
        }
        // Those that wait only because of what they hold themselves give no reason to hurry others.
        let has_no_calls_input = |connection| {
            let account = &self.accounts[&connection];
            account.input.total == account.reading.arriving
        };
        let is_input_wanted = self.input_waiters().any(has_no_calls_input);
        self.waits.is_input_wanted = is_input_wanted;
        self.waits.is_output_wanted =
            self.is_over_output_ceiling() && self.waits.parked.iter().any(|&parked| !self.is_over_output(parked));
    }

    fn is_waited_for(&self, bound: Bound) -> bool {
        match bound {
            Bound::Input => self.input_waiters().next().is_some(),
            Bound::Expansion => self.parked_for_expansion().next().is_some(),
            slots => self.queues[usize::from(slots == Bound::Threads)].iter().any(|queue| !queue.is_empty()),
        }
    }

    fn refuse_waiters(&mut self, bound: Bound) {
        let calls: Vec<_> = match bound {
            Bound::Input => {
                return Vec::from_iter(self.input_waiters()).into_iter().for_each(|waiter| self.refuse_reader(waiter));
            }
            Bound::Expansion => self.parked_for_expansion().collect(),
            slots => self.queues[usize::from(slots == Bound::Threads)].iter().flat_map(|queue| queue.calls()).collect(),
        };
        for key in calls {
            self.refuse(key, Refusal::Deadlock(bound));
        }
    }

    fn input_waiters(&self) -> impl Iterator<Item = ConnectionId> {
        let held = |connection| self.accounts[&connection].reading.held.as_ref().map(|held| held.bound);
        self.waits.readers.values().copied().filter(move |&connection| held(connection) == Some(Bound::Input))
    }

    /// The first parked call of each connection, if it lacks that.
    fn parked_for_expansion(&self) -> impl Iterator<Item = CallKey> {
        let first = |&connection| Some(CallKey { connection, serial: *self.accounts[&connection].parked.first()? });
        self.waits
            .parked
            .iter()
            .filter_map(first)
            .filter(|key| self.calls[key].stage == Stage::Parked(Bound::Expansion))
    }
}

/// The last, the first, the last but one, and so on.
fn from_both_ends<T>(items: Vec<T>) -> impl Iterator<Item = T> {
    let mut items = items.into_iter();
    (0..).map_while(move |step| if step % 2 == 0 { items.next_back() } else { items.next() })
}
