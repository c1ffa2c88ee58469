//! What the Scheduler decides about bytes: whether a connection may be read, and whether a call has room to run.

use std::task::Waker;

use super::bounds::{SMALL, UNCHARGED_OUTPUT};
use super::state::{Stage, State};
use super::{CallKey, ConnectionId, UserKey};
use crate::server::telemetry::Bound;

/// Unsent replies may come to this many times `output_budget`, since a connection that has none may always make one.
const OUTPUT_CEILING: usize = 4;
/// Past the ceiling by this much, a large reply is given up for an error: the process would otherwise be at risk.
const OUTPUT_LAST_RESORT: usize = 2 << 30;
/// A connection's only running call may decode into this much, whatever others hold.
const FIRST_EXPANSION: usize = 16 << 10;
/// About what a waiting call takes, with its task. It is charged to the input past its connection's part of the queue.
const WAITING_CALL: usize = 2 << 10;
/// So many parked calls of a connection are let out at a time. Were all, most would be parked again at once.
const RESUMED_AT_ONCE: usize = 8;

/// What a call is expected to take, by what its method has taken before.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::server) struct Memory {
    /// The decoded arguments, beyond their bytes.
    pub expansion: usize,
    pub has_large_reply: bool,
}

/// What a connection asks before it takes more from its peer.
#[derive(Clone, Copy, Debug)]
pub(in crate::server) enum Want {
    /// To decode the next frame. A peer that keeps to its window is read for as long as there is memory.
    Frame { is_in_window: bool },
    /// To hold `bytes` of a frame that is `whole` bytes long.
    Room { user: UserKey, bytes: usize, whole: usize },
}

/// The reading side of an account.
#[derive(Default)]
pub(super) struct Reading {
    /// The charge for what has arrived and is not decoded.
    pub arriving: usize,
    pub held: Option<HeldReader>,
    /// The frame that it waited for must be skipped.
    pub is_refused: bool,
}

pub(super) struct HeldReader {
    pub bound: Bound,
    want: Want,
    place: u64,
    waker: Waker,
}

impl State {
    /// Gives the bytes that are charged for the arriving frame, or the bound that the connection must wait for.
    pub(super) fn poll_read(&mut self, connection: ConnectionId, want: Want, waker: &Waker) -> Result<usize, Hold> {
        if std::mem::take(&mut self.account(connection).reading.is_refused) {
            return Err(Hold::Refused);
        }
        let Some(bound) = self.holding(connection, want) else {
            if let Want::Room { bytes, .. } = want {
                self.charge_arriving(connection, bytes.max(self.accounts[&connection].reading.arriving));
                self.waits.note_progress(Bound::Input);
            }
            // A connection that waits for room asks about frames too, and keeps its place meanwhile.
            let is_answered = |held: &HeldReader| held.bound != Bound::Input || matches!(want, Want::Room { .. });
            if self.accounts[&connection].reading.held.as_ref().is_some_and(is_answered) {
                self.release_reader(connection);
            }
            return Ok(self.accounts[&connection].reading.arriving);
        };
        let place = self.accounts[&connection].reading.held.as_ref().map(|held| held.place);
        let place = place.unwrap_or_else(|| self.waits.add_reader(connection));
        self.account(connection).reading.held = Some(HeldReader { bound, want, place, waker: waker.clone() });
        Err(Hold::For(bound))
    }

    /// Charges a held connection for `bytes` that it reads only to see whether its peer has left, if they are spare.
    pub(super) fn try_read_ahead(&mut self, connection: ConnectionId, bytes: usize) -> bool {
        let is_spare = self.input.total() + bytes <= self.input.size / 2;
        if is_spare {
            self.charge_arriving(connection, bytes);
        }
        is_spare
    }

    /// Whether a stream may have a window of `bytes`. Windows are a luxury, and leave most of the input to calls.
    pub(super) fn has_room_for_window(&self, key: CallKey, bytes: usize) -> bool {
        let more = bytes.saturating_sub(self.calls[&key].input);
        let own = self.accounts[&key.connection].input.total;
        self.input.total() + more <= self.input.size / 2 && own + more <= self.input.size / 4
    }

    /// Sets the charge for what has arrived, whether or not there is room.
    pub(super) fn settle_arriving(&mut self, connection: ConnectionId, bytes: usize) {
        self.charge_arriving(connection, bytes);
        self.offer_input();
    }

    pub(super) fn stop_reading(&mut self, connection: ConnectionId) {
        self.release_reader(connection);
        self.settle_arriving(connection, 0);
    }

    /// Replaces `from` bytes of a connection's unsent replies by `to`.
    pub(super) fn change_unsent(&mut self, connection: ConnectionId, from: usize, to: usize) {
        let account = self.accounts.get_mut(&connection).expect("an open connection has an account");
        let mut charge = account.output.total;
        account.unsent = account.unsent - from + to;
        self.output.resize(&mut account.output, &mut charge, account.unsent.saturating_sub(UNCHARGED_OUTPUT));
        if to <= from {
            self.resume_parked(connection);
        }
    }

    /// Sets what a running call's arguments turned out to take.
    pub(super) fn settle_expansion(&mut self, key: CallKey, bytes: usize) {
        self.charge_expansion(key, bytes);
        self.resume_parked(key.connection);
    }

    /// Whether so much is unsent that peers that read slowly must go.
    pub(super) fn is_output_wanted(&self) -> bool {
        self.waits.is_output_wanted || self.output.total() > self.output_ceiling().saturating_add(self.bounds.frame)
    }

    pub(super) fn is_out_of_memory(&self) -> bool {
        self.output.counted() > self.output_ceiling().saturating_add(OUTPUT_LAST_RESORT)
    }

    pub(super) fn is_over_output_ceiling(&self) -> bool {
        self.output.counted() > self.output_ceiling()
    }

    /// Whether a connection has its share of unsent replies, and so must not have more made.
    pub(super) fn is_over_output(&self, connection: ConnectionId) -> bool {
        let account = &self.accounts[&connection];
        account.output.total.saturating_sub(account.in_pieces) > self.output.free()
    }

    pub(super) fn lacking_memory(&self, connection: ConnectionId, memory: Memory) -> Option<Bound> {
        if self.is_over_output(connection) || (memory.has_large_reply && self.is_over_output_ceiling()) {
            return Some(Bound::Output);
        }
        let own = &self.accounts[&connection].expansion;
        let allowance = if own.total == 0 { FIRST_EXPANSION } else { SMALL };
        (memory.expansion > allowance && !self.expansion.fits(own, 0, 0, memory.expansion)).then_some(Bound::Expansion)
    }

    /// Lets a few of a connection's parked calls wait for slots again, if there is memory for them now.
    pub(super) fn resume_parked(&mut self, connection: ConnectionId) {
        let mut has_resumed = false;
        while let account = &self.accounts[&connection]
            && account.resumed < RESUMED_AT_ONCE
            && let Some(key) = account.parked.first().map(|&serial| CallKey { connection, serial })
            && self.lacking_memory(connection, self.calls[&key].memory).is_none()
        {
            if let Stage::Parked(bound) = self.calls[&key].stage {
                self.waits.note_progress(bound);
            }
            self.change(key, |call| (call.stage, call.is_resumed) = (Stage::Waiting { is_late: false }, true));
            has_resumed = true;
        }
        if has_resumed {
            self.dispatch();
        }
    }

    /// Offers freed input to the connections that have waited longest and shortest, by turns. Only the first would keep
    /// a newcomer behind every peer that has stopped halfway, and only the second could starve the others.
    pub(super) fn offer_input(&mut self) {
        while let Some(connection) = self.waits.next_reader()
            && self.wake_reader_if_free(connection)
        {
            self.waits.note_reader_served();
        }
    }

    /// Says whether the connection was held, and may now go on.
    pub(super) fn wake_reader_if_free(&mut self, connection: ConnectionId) -> bool {
        let Some(HeldReader { want, .. }) = self.accounts[&connection].reading.held else { return false };
        if self.holding(connection, want).is_some() {
            return false;
        }
        // It gets all of its frame, so that those who were woken with it cannot take that away.
        if let Want::Room { whole, .. } = want {
            self.charge_arriving(connection, whole);
            self.waits.note_progress(Bound::Input);
        }
        let waker = self.release_reader(connection);
        self.woken.extend(waker);
        true
    }

    /// Has a connection skip the frame for which it waits.
    pub(super) fn refuse_reader(&mut self, connection: ConnectionId) {
        let waker = self.release_reader(connection);
        self.woken.extend(waker);
        self.account(connection).reading.is_refused = true;
    }

    /// What to charge a call that has just been queued, beside its bytes.
    pub(super) fn overflow_charge(&self, connection: ConnectionId) -> usize {
        if self.is_over_queue(connection) { WAITING_CALL } else { 0 }
    }

    pub(super) fn charge_input(&mut self, key: CallKey, bytes: usize) {
        let call = self.calls.get_mut(&key).expect("a call stays until it finishes");
        if call.input == bytes {
            return;
        }
        if let Some(user) = self.users.get_mut(&call.need.user).filter(|_| call.is_orphan) {
            user.orphaned_input = user.orphaned_input - call.input + bytes;
        }
        let account = self.accounts.get_mut(&key.connection).expect("an account outlasts its calls");
        self.input.resize(&mut account.input, &mut call.input, bytes);
    }

    pub(super) fn charge_expansion(&mut self, key: CallKey, bytes: usize) {
        let call = self.calls.get_mut(&key).expect("a call stays until it finishes");
        if call.expansion != bytes {
            let account = self.accounts.get_mut(&key.connection).expect("an account outlasts its calls");
            self.expansion.resize(&mut account.expansion, &mut call.expansion, bytes);
        }
    }

    fn charge_arriving(&mut self, connection: ConnectionId, bytes: usize) {
        let account = self.accounts.get_mut(&connection).expect("an open connection has an account");
        self.input.resize(&mut account.input, &mut account.reading.arriving, bytes);
    }

    fn holding(&self, connection: ConnectionId, want: Want) -> Option<Bound> {
        let account = &self.accounts[&connection];
        match want {
            Want::Frame { is_in_window } => {
                if self.is_over_output(connection) && (!is_in_window || self.is_over_output_ceiling()) {
                    return Some(Bound::Output);
                }
                let may_overflow =
                    self.bounds.answer_busy || (is_in_window && self.input.total() < self.input.size / 2);
                (self.is_over_queue(connection) && !may_overflow).then_some(Bound::Queue)
            }
            Want::Room { user, bytes, whole } => {
                let (orphaned, arriving) =
                    (self.users.get(&user).map_or(0, |user| user.orphaned_input), account.reading.arriving);
                (bytes > arriving && !self.input.fits(&account.input, orphaned, arriving, whole))
                    .then_some(Bound::Input)
            }
        }
    }

    fn release_reader(&mut self, connection: ConnectionId) -> Option<Waker> {
        let held = self.account(connection).reading.held.take()?;
        self.waits.readers.remove(&held.place);
        Some(held.waker)
    }

    fn output_ceiling(&self) -> usize {
        self.output.size.saturating_mul(OUTPUT_CEILING)
    }
}

/// Why a connection may not read on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::server) enum Hold {
    For(Bound),
    /// Waiting for room could be a deadlock.
    Refused,
}
