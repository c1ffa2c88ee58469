//! Runs a connection on a task, and gives quick calls their first poll there, since most end in it and need no task.
//!
//! The connection is unlocked during that poll. If the call blocks after all, the watchdog starts a second task, which
//! runs the connection until the call returns.

use std::future::poll_fn;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use hrpc_core::Result;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::Connection;
use super::watchdog::Watched;
use crate::lock;

/// After this long in handlers, replies are sent and other tasks get their turn. It is short, so that a client works on
/// the first replies to a batch while we make the rest.
const TURN: Duration = Duration::from_micros(32);
/// A quarter of a batch is early enough for that, so a turn goes on for this long in a large one, which saves writes.
const LONGEST_TURN: Duration = Duration::from_micros(96);

struct Driver(Mutex<State>);

struct State {
    /// `None` once it has ended.
    connection: Option<Connection>,
    /// The serial number of the call that is in its first poll.
    inline: Option<u64>,
    /// What the watchdog last saw of `inline`, while it watches.
    seen: Option<Option<u64>>,
    /// Set while a second task runs the connection.
    second_task: Option<Waker>,
    /// How the connection ended under the second task.
    ended: Option<Result<()>>,
}

/// Runs `connection` to its end, which is an error if nothing more can be sent.
pub(super) fn drive(connection: Connection) -> impl Future<Output = (Connection, Result<()>)> {
    let state = State { connection: Some(connection), inline: None, seen: None, second_task: None, ended: None };
    let driver = Arc::new(Driver(Mutex::new(state)));
    poll_fn(move |cx| {
        let (mut state, ended) = driver.poll_turn(cx);
        ended.map(|ended| (state.connection.take().expect("it is polled only until it ends"), ended))
    })
}

impl Driver {
    fn poll_turn(self: &Arc<Self>, cx: &mut Context<'_>) -> (MutexGuard<'_, State>, Poll<Result<()>>) {
        let mut state = lock(&self.0);
        let mut turn = state.connection().begin_turn(true);
        // Each call is timed from the end of the last.
        let (mut last_ended, mut time_inline) = (None, Duration::ZERO);
        let (mut dispatcher, mut batch) = (None, 0);
        while let Some((call, stop)) = state.connection().next_inline_call(cx, &mut turn) {
            let current = &state.connection().dispatcher;
            dispatcher.take_if(|known| !Arc::ptr_eq(known, current));
            let dispatcher = dispatcher.get_or_insert_with(|| current.clone());
            if !self.is_watched(&mut state) {
                let (request, ticket) = turn.next_request.take().expect("each call has one");
                state.connection().calls.spawn(call, stop, dispatcher.clone().handle_boxed(request, ticket));
                continue;
            }
            let (request, ticket) = turn.next_request.as_ref().expect("each call has one");
            let (route, is_known) = (request.header.route(), ticket.is_known());
            if !is_known {
                state.connection().registration.begin_inline(route, request.header.received);
            }
            let began = last_ended.filter(|_| !std::mem::take(&mut turn.has_read)).unwrap_or_else(Instant::now);
            state.inline = Some(call.serial);
            drop(state);
            let first_poll = dispatcher.poll_first(&mut turn.next_request);
            let took = *last_ended.insert(Instant::now()) - began;
            state = lock(&self.0);
            state.inline = None;
            time_inline += took;
            let connection = state.connection();
            if !is_known {
                connection.server.handler.stats(route).note_first_poll(took);
            }
            connection.registration.end_inline();
            match first_poll {
                Break(handled) => connection.reply(call, handled),
                Continue(handling) => connection.calls.spawn(call, stop, handling),
            }
            if let Some(second_task) = state.second_task.take() {
                // The socket and the timers would wake that task, so this one starts a turn of its own.
                second_task.wake();
                cx.waker().wake_by_ref();
                let ended = state.ended.take();
                return (state, ended.map_or(Poll::Pending, Poll::Ready));
            }
            let unread = state.connection().socket.wire.buffered();
            batch = unread.max(batch);
            if time_inline >= if unread * 4 > batch * 3 { LONGEST_TURN } else { TURN } {
                turn.has_more = true;
                break;
            }
        }
        let ended = state.connection().end_turn(cx, &turn);
        (state, ended)
    }

    /// Says whether it is safe to run a call on the connection's task.
    #[inline]
    fn is_watched(self: &Arc<Self>, state: &mut State) -> bool {
        if state.seen.is_none() {
            // On a runtime of one thread, no other task could run while a call blocks.
            let watchdog = state.connection().server.watchdog.as_ref();
            let is_watched = watchdog.is_none_or(|watchdog| watchdog.watch(Arc::<Self>::downgrade(self)));
            state.seen = is_watched.then_some(None);
        }
        state.seen.is_some()
    }

    fn poll_while_blocked(&self, cx: &mut Context<'_>, blocking: u64) -> Poll<()> {
        let mut state = lock(&self.0);
        if state.inline != Some(blocking) {
            return Poll::Ready(());
        }
        state.second_task = Some(cx.waker().clone());
        let connection = state.connection();
        let mut turn = connection.begin_turn(false);
        connection.next_inline_call(cx, &mut turn);
        connection.end_turn(cx, &turn).map(|ended| state.ended = Some(ended))
    }
}

impl Watched for Driver {
    fn check(self: Arc<Self>, runtime: &Handle) -> bool {
        // Whoever holds the lock is not blocked in a call.
        let Ok(mut state) = self.0.try_lock() else { return true };
        let Some(serial) = state.inline else {
            state.seen = None;
            return false;
        };
        if state.seen.replace(Some(serial)) == Some(Some(serial)) && state.second_task.is_none() {
            state.second_task = Some(Waker::noop().clone());
            let driver = self.clone();
            runtime.spawn(poll_fn(move |cx| driver.poll_while_blocked(cx, serial)));
        }
        true
    }
}

impl State {
    #[inline]
    fn connection(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("it is taken only at its end")
    }
}
