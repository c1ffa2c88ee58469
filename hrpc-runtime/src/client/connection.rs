//! One connection, as its callers see it: Hadoop's `Client.Connection`.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::task::{Poll, Waker};

use hrpc_core::dialect::{CallIds, Extras, Session};
use hrpc_core::payload::Payload;
use hrpc_core::table::Table;
use hrpc_core::{Error, ErrorKind};
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::AlignmentContext;
use super::calls::{CallTable, Outcome};
use super::picker::{Replica, Turn};
use super::trace::Progress;
use super::unframed::Decoder;
use crate::lock;
use crate::stream::Limits;
use crate::transport::Address;

/// What callers share with the task that does the talking. It exists before the socket does.
pub(super) struct Connection {
    pub(super) address: Address,
    /// Set when the handshake is over.
    pub(super) session: OnceLock<Session>,
    /// Starts the `on_connect` hooks, if there are any.
    pub(super) welcoming: Once,
    /// Set when calls need not wait for those hooks any longer.
    pub(super) welcomed: SetOnce<()>,
    state: Mutex<State>,
    /// Mirrors the table, so that choosing a connection takes no lock.
    open: AtomicBool,
    /// Whether the handshake is over and no probe is unanswered.
    responsive: AtomicBool,
    /// False while the server says that it is not serving.
    serving: AtomicBool,
    /// Set if a balancer uses the connection. It is told when the connection becomes ready, and when it fails.
    replica: Option<Arc<Replica>>,
}

struct State {
    calls: CallTable<Arc<Request>>,
    task: Option<Waker>,
    /// The failover list of a caller that gave up, which must still learn if the connection fails.
    abandoned_turn: Option<Turn>,
    /// The failure of the last dial, while the next one backs off.
    held_back_by: Option<Error>,
}

/// What the task learns when it looks at the table.
pub(super) struct Watched {
    pub next_deadline: Option<Instant>,
    /// Whether a caller has given up on a call that was sent.
    pub gave_up: bool,
}

/// One attempt at a call. The caller shares it with the table of the connection, until it is sent.
#[derive(Clone)]
pub(super) struct Request {
    pub table: Arc<Table>,
    /// Its place in the table. `None` sends nothing, and only waits for the handshake.
    pub method: Option<usize>,
    pub arguments: Payload,
    pub ids: CallIds,
    pub extras: Option<Arc<Extras>>,
    /// For dialects whose replies have no length.
    pub decoder: Option<Decoder>,
    /// The only server process that may be sent it, if it is a repeat for a retry cache.
    pub only_server: Option<FirstServer>,
    /// For a call that is traced.
    pub progress: Option<Arc<Progress>>,
    /// For a call whose caller tracks state ids itself.
    pub alignment: Option<AlignmentContext>,
    /// Whether a handler makes it to its own server.
    pub is_self_call: bool,
    /// Set if an `around_call` hook runs it again, and the method may have run.
    pub earlier_run: Option<Box<EarlierRun>>,
    /// For a method that has streams.
    pub stream_limits: Option<Box<Limits>>,
}

/// A run of a call, with all its attempts, that may have reached the method.
#[derive(Clone)]
pub(super) struct EarlierRun {
    /// That of its last attempt.
    pub connection: Option<Arc<Connection>>,
    pub started: Instant,
}

/// The server process that may have run an earlier attempt.
#[derive(Clone, Copy)]
pub(super) struct FirstServer {
    pub id: u64,
    /// It cannot have run the call before this.
    pub since: Instant,
}

/// Abandons a call whose future is dropped.
struct Submitted<'a> {
    connection: &'a Connection,
    sequence: Option<u64>,
}

impl Request {
    /// A call of `method` that carries nothing yet.
    #[inline]
    pub(super) fn new(table: &Arc<Table>, method: Option<usize>, ids: CallIds) -> Self {
        let (arguments, extras, decoder, only_server, progress, alignment, is_self_call, stream_limits) =
            Default::default();
        Self {
            table: table.clone(),
            method,
            arguments,
            ids,
            extras,
            decoder,
            only_server,
            progress,
            alignment,
            is_self_call,
            earlier_run: None,
            stream_limits,
        }
    }

    /// What it takes of the server's window. A small call never waits for bytes. Nor does a handler's call to its own
    /// server, which may be what the calls in the window wait for: only the server can see that deadlock.
    #[inline]
    pub(super) fn window_bytes(&self) -> usize {
        const UNCOUNTED: usize = 256;
        Some(self.arguments.len()).filter(|&bytes| bytes > UNCOUNTED && !self.is_self_call).unwrap_or(0)
    }
}

impl Connection {
    pub(super) fn new(address: Address, replica: Option<Arc<Replica>>) -> Self {
        let state = Mutex::new(State { calls: CallTable::new(), task: None, abandoned_turn: None, held_back_by: None });
        Self {
            address,
            session: OnceLock::new(),
            welcoming: Once::new(),
            welcomed: SetOnce::new(),
            state,
            open: AtomicBool::new(true),
            responsive: AtomicBool::new(false),
            serving: AtomicBool::new(true),
            replica,
        }
    }

    /// Whether it takes new calls.
    pub(super) fn is_open(&self) -> bool {
        self.open.load(Ordering::Relaxed)
    }

    pub(super) fn is_replica(&self) -> bool {
        self.replica.is_some()
    }

    #[inline]
    pub(super) fn is_responsive(&self) -> bool {
        self.responsive.load(Ordering::Relaxed)
    }

    /// A balancer sends no call to a connection that is not responsive.
    #[inline]
    pub(super) fn set_responsive(&self, is_responsive: bool) {
        if self.is_responsive() != is_responsive {
            self.responsive.store(is_responsive, Ordering::Relaxed);
            self.wake_balancer();
        }
    }

    #[inline]
    pub(super) fn is_serving(&self) -> bool {
        self.serving.load(Ordering::Acquire)
    }

    /// A balancer uses a server that is not serving only if no other will do.
    pub(super) fn set_serving(&self, is_serving: bool) {
        if self.serving.swap(is_serving, Ordering::AcqRel) != is_serving {
            self.wake_balancer();
        }
    }

    pub(super) fn set_welcomed(&self) {
        let _ = self.welcomed.set(());
        self.wake_balancer();
    }

    /// Ends when its server leaves the balanced set.
    pub(super) async fn removed(&self) {
        match &self.replica {
            Some(replica) => *replica.member.removed.wait().await,
            None => std::future::pending().await,
        }
    }

    pub(super) fn fail_over_on_failure(&self, turn: Turn) {
        lock(&self.state).abandoned_turn = Some(turn);
    }

    /// A call whose deadline passes while the dial is held back fails with `cause`.
    pub(super) fn hold_back(&self, cause: Option<Error>) {
        lock(&self.state).held_back_by = cause;
    }

    /// Sends `request` and waits for its outcome, which comes by `deadline`.
    pub(super) fn call(
        &self,
        request: &Arc<Request>,
        deadline: Option<Instant>,
    ) -> impl Future<Output = Outcome> + Send {
        let mut call = Submitted { connection: self, sequence: None };
        poll_fn(move |cx| {
            let call = &mut call;
            let Some(sequence) = call.sequence else {
                let request = request.clone();
                return match self.tell_task(|calls| calls.submit(request, deadline, cx.waker())) {
                    Ok(sequence) => {
                        call.sequence = Some(sequence);
                        Poll::Pending
                    }
                    Err(outcome) => Poll::Ready(outcome),
                };
            };
            let Some(outcome) = lock(&self.state).calls.poll(sequence, cx.waker()) else { return Poll::Pending };
            call.sequence = None;
            Poll::Ready(outcome)
        })
    }

    /// Fails every call with `cause`, and ends the task.
    pub(super) fn close(&self, cause: &Error, refused: bool) {
        self.tell_task(|calls| calls.close(cause, refused));
        self.set_welcomed();
        self.wake_finished(&mut Vec::new());
    }

    /// As [`close`](Self::close), where the server or the network is at fault.
    pub(super) fn fail(&self, cause: &Error, refused: bool) {
        self.report_failure(cause);
        self.close(cause, refused);
    }

    /// Tells the picker, whether or not a call waits. It comes before closing, so that no call dials again unwarned.
    pub(super) fn report_failure(&self, cause: &Error) {
        if !self.is_open() {
            return;
        }
        if let Some(replica) = &self.replica {
            replica.set_aside(cause);
        }
        let turn = lock(&self.state).abandoned_turn.take();
        turn.inspect(Turn::switch_if_silent);
    }

    /// Takes no more calls, and ends when those that were sent have.
    pub(super) fn retire(&self) {
        self.tell_task(|calls| calls.retire(u64::MAX));
        self.wake_balancer();
    }

    /// Changes the table on behalf of the task.
    #[inline]
    pub(super) fn with_calls<T>(&self, change: impl FnOnce(&mut CallTable<Arc<Request>>) -> T) -> T {
        self.with_state(|state| change(&mut state.calls))
    }

    /// Has `task` woken when a caller next does something, and fails the calls that are late. Gives
    /// `None` if the connection is over.
    pub(super) fn watch(&self, task: &Waker, now: Instant) -> Option<Watched> {
        self.with_state(|state| {
            state.task.get_or_insert_with(|| task.clone()).clone_from(task);
            let next_deadline =
                state.calls.expire(now, |sent| state.held_back_by.clone().unwrap_or_else(|| self.timeout(sent)));
            (!state.calls.is_over()).then_some(Watched { next_deadline, gave_up: !state.calls.cancels.is_empty() })
        })
    }

    /// Undoes [`watch`](Self::watch), for a task that is sure to run again soon.
    pub(super) fn stop_watching(&self) {
        lock(&self.state).task = None;
    }

    /// Wakes the callers whose calls have ended. `spare` is an empty list to trade for the table's.
    pub(super) fn wake_finished(&self, spare: &mut Vec<Waker>) {
        self.with_calls(|calls| std::mem::swap(&mut calls.finished, spare));
        spare.drain(..).for_each(Waker::wake);
    }

    fn timeout(&self, sent: bool) -> Error {
        let stage = match (sent, self.session.get()) {
            (true, _) => "waiting for the reply from",
            (false, Some(_)) => "waiting to send the call to",
            (false, None) => "connecting to",
        };
        Error::of(ErrorKind::Timeout, format_args!("the deadline passed while {stage} {}", self.address))
    }

    fn wake_balancer(&self) {
        if let Some(replica) = &self.replica {
            replica.wake_waiting_calls();
        }
    }

    #[inline]
    fn tell_task<T>(&self, change: impl FnOnce(&mut CallTable<Arc<Request>>) -> T) -> T {
        let (result, task) = self.with_state(|state| (change(&mut state.calls), state.task.take()));
        if let Some(task) = task {
            task.wake();
        }
        result
    }

    #[inline(always)]
    fn with_state<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        if !state.calls.is_open() {
            self.open.store(false, Ordering::Relaxed);
        }
        result
    }
}

impl Drop for Submitted<'_> {
    fn drop(&mut self) {
        if let Some(sequence) = self.sequence {
            self.connection.tell_task(|calls| calls.abandon(sequence));
        }
    }
}
