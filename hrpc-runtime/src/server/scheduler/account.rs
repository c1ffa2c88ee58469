//! How a connection and its calls speak to the Scheduler.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::Waker;

use hrpc_core::Result;

use super::{CallKey, ConnectionId, Hold, Memory, Need, Scheduler, TINY, Want};
use crate::server::telemetry::Subject;

/// One connection's standing with the Scheduler. It must be [closed](Self::close) once.
pub(in crate::server) struct Account {
    pub scheduler: Arc<Scheduler>,
    id: ConnectionId,
}

/// One call's standing. Dropping it frees all that the call holds.
///
/// Its fields are atomic only because a future that borrows it must be `Send`.
pub(in crate::server) struct Ticket {
    account: Arc<Account>,
    serial: u64,
    /// A call that starts while the Scheduler is relaxed is unknown to it, unless it outlasts its first poll.
    is_known: AtomicBool,
    has_thread: AtomicBool,
    expansion: AtomicUsize,
    reply: usize,
}

/// Keeps a call's slot while its streams are open.
pub(in crate::server) struct Lease {
    scheduler: Arc<Scheduler>,
    key: CallKey,
}

impl Account {
    pub(in crate::server) fn open(scheduler: Arc<Scheduler>, id: ConnectionId) -> Arc<Self> {
        scheduler.with(|state| state.open(id));
        Arc::new(Self { scheduler, id })
    }

    /// `calls` are the serial numbers of those in flight. The ones that have not started never will.
    pub(in crate::server) fn close(&self, calls: impl Iterator<Item = u64>) {
        self.scheduler.with(|state| state.close(self.id, calls));
    }

    /// The peer of `calls` has left.
    pub(in crate::server) fn abandon(&self, calls: impl Iterator<Item = u64>) {
        self.scheduler.with(|state| state.abandon(self.id, calls));
    }

    /// The ticket of a call that waits for its turn.
    pub(in crate::server) fn submit(self: &Arc<Self>, serial: u64, need: Need, subject: Subject) -> Ticket {
        let mut ticket = self.unscheduled(serial);
        self.scheduler.with(|state| state.submit(ticket.key(), need, subject));
        (ticket.is_known, ticket.has_thread) = (true.into(), need.thread.into());
        ticket
    }

    /// The ticket of a call that starts at once, as the Scheduler [is relaxed](Scheduler::is_relaxed).
    #[inline]
    pub(in crate::server) fn unscheduled(self: &Arc<Self>, serial: u64) -> Ticket {
        let (is_known, has_thread, expansion) = Default::default();
        Ticket { account: self.clone(), serial, is_known, has_thread, expansion, reply: 0 }
    }

    /// For a call that was just submitted.
    pub(in crate::server) fn lease(&self, serial: u64) -> Lease {
        let key = CallKey { connection: self.id, serial };
        self.scheduler.with(|state| state.change(key, |call| call.is_leased = true));
        Lease { scheduler: self.scheduler.clone(), key }
    }

    /// If that call has not started, it never will.
    pub(in crate::server) fn withdraw(&self, serial: u64) {
        self.scheduler.with(|state| state.withdraw(CallKey { connection: self.id, serial }));
    }

    /// Gives the bytes that the connection may now hold undecoded. If it must wait, `waker` is woken when it need not.
    pub(in crate::server) fn poll_read(&self, want: Want, waker: &Waker) -> Result<usize, Hold> {
        self.scheduler.with(|state| state.poll_read(self.id, want, waker))
    }

    pub(in crate::server) fn try_read_ahead(&self, bytes: usize) -> bool {
        self.scheduler.with(|state| state.try_read_ahead(self.id, bytes))
    }

    pub(in crate::server) fn settle_arriving(&self, bytes: usize) {
        self.scheduler.with(|state| state.settle_arriving(self.id, bytes));
    }

    pub(in crate::server) fn stop_reading(&self) {
        self.scheduler.with(|state| state.stop_reading(self.id));
    }

    /// Replaces `from` bytes of unsent replies by `to`, and says whether the connection is over its share.
    pub(in crate::server) fn change_unsent(&self, from: usize, to: usize, in_pieces: usize) -> bool {
        self.scheduler.with(|state| {
            state.account(self.id).in_pieces = in_pieces;
            state.change_unsent(self.id, from, to);
            state.is_over_output(self.id)
        })
    }
}

impl Ticket {
    pub(in crate::server) fn scheduler(&self) -> &Scheduler {
        &self.account.scheduler
    }

    #[inline]
    pub(in crate::server) fn is_known(&self) -> bool {
        self.is_known.load(Relaxed)
    }

    /// Has a call that was to start at once wait for its turn after all.
    pub(in crate::server) fn schedule(&mut self, describe: impl FnOnce() -> (Need, Subject)) {
        if !self.is_known() {
            let (need, subject) = describe();
            *self = self.account.submit(self.serial, need, subject);
        }
    }

    /// If the call has not started, it never will.
    pub(in crate::server) fn withdraw(&self) {
        self.account.withdraw(self.serial);
    }

    /// Nobody waits for the call any more, and its connection no longer knows of it.
    pub(in crate::server) fn abandon(&self) {
        self.withdraw();
        self.account.abandon([self.serial].into_iter());
    }

    /// Waits until the call may start. `memory` is asked each time, since other calls teach what a method takes.
    pub(in crate::server) async fn start(&self, memory: impl Fn() -> Memory) -> Result<()> {
        let started = poll_fn(|cx| {
            let memory = memory();
            self.expansion.fetch_max(memory.expansion, Relaxed);
            self.scheduler().with(|state| state.poll_start(self.key(), memory, cx.waker()))
        });
        started.await.map_err(|refusal| self.scheduler().refused(refusal))
    }

    /// Makes the Scheduler count a call that it did not know of.
    pub(in crate::server) fn adopt(&self, need: Need, subject: Subject) {
        self.is_known.store(true, Relaxed);
        let (need, expansion) = (Need { thread: false, ..need }, self.expansion.load(Relaxed));
        self.scheduler().with(|state| state.adopt(self.key(), need, subject, expansion));
    }

    /// Charges what the decoded arguments take beyond their bytes.
    #[inline]
    pub(in crate::server) fn set_expansion(&self, bytes: usize) {
        let bytes = if bytes > TINY { bytes } else { 0 };
        if self.expansion.load(Relaxed) != bytes {
            self.expansion.store(bytes, Relaxed);
            if self.is_known() {
                self.scheduler().with(|state| state.settle_expansion(self.key(), bytes));
            }
        }
    }

    /// Waits for a thread, unless the call was given one when it started. The call must be known.
    pub(in crate::server) async fn take_thread(&self, memory: Memory) -> Result<()> {
        if self.has_thread.swap(true, Relaxed) {
            return Ok(());
        }
        self.scheduler().with(|state| state.set_thread(self.key(), true));
        self.start(|| memory).await
    }

    /// For a call that turns out to need none.
    pub(in crate::server) fn release_thread(&self) {
        if self.has_thread.load(Relaxed) {
            self.has_thread.store(false, Relaxed);
            self.scheduler().with(|state| state.set_thread(self.key(), false));
        }
    }

    /// Gives how many of its reply's `bytes` are charged to the connection as unsent, when the ticket is dropped.
    #[inline]
    pub(in crate::server) fn finish(&mut self, bytes: usize) -> usize {
        if self.is_known() && bytes > TINY {
            self.reply = bytes;
        }
        self.reply
    }

    fn key(&self) -> CallKey {
        CallKey { connection: self.account.id, serial: self.serial }
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if self.is_known() {
            self.scheduler().with(|state| state.end_method(self.key(), self.reply));
        }
    }
}

impl Lease {
    /// Charges the input for `bytes` that the call's argument stream holds, or may be sent.
    pub(in crate::server) fn charge(&self, bytes: usize) {
        self.scheduler.with(|state| state.charge_input(self.key, state.calls[&self.key].need.input + bytes));
    }

    pub(in crate::server) fn has_room(&self, bytes: usize) -> bool {
        self.scheduler.with(|state| state.has_room_for_window(self.key, bytes))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.scheduler.with(|state| state.end_lease(self.key));
    }
}
