//! The Connection: reads and writes one client's frames, hands its calls to the Handler, and sees it leave.

mod acceptor;
mod admission;
mod calls;
mod closing;
mod driver;
mod handshake;
#[cfg(feature = "http")]
mod http;
mod reader;
mod responder;
mod serving;
mod stall;
mod streams;
mod timers;
mod watchdog;

use std::sync::Arc;
use std::task::{Context, Poll};

use hrpc_core::dialect::{Dialect, IncomingCall, ServerCodec, ServerEvent};
use hrpc_core::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio::time::Instant;

pub(super) use acceptor::Acceptor;
pub(super) use admission::Gate;
pub(super) use watchdog::Watchdog;

use super::context::{self, Origin};
use super::handler::{Dispatcher, Handled, Request, RequestHeader};
use super::scheduler::{Account, Hold, SMALL, Ticket, Want};
use super::telemetry::{Bound, Event, Refusal, Registration, Subject};
use crate::alarm::after;
use crate::stream::Streams;
use crate::transport::Socket;
use admission::Admission;
use calls::{Call, Calls};
use closing::LINGER;
use reader::ReadQuota;
use responder::Responder;
use serving::ServingWatch;
use timers::Timers;

/// After this many reads, replies are sent and other tasks get their turn.
const READS_PER_TURN: usize = 4;
/// A client that has this much of errors unread is past its window, whatever it has in flight.
const MOST_UNREAD_ERRORS: usize = 4 << 20;

struct Connection {
    server: Arc<Acceptor>,
    socket: Socket,
    codec: Box<dyn ServerCodec>,
    admission: Admission,
    dispatcher: Arc<Dispatcher>,
    account: Arc<Account>,
    registration: Registration,
    reader: ReadQuota,
    calls: Calls,
    /// Made at the first call that has a stream.
    streams: Option<Streams>,
    responder: Responder,
    timers: Timers,
    serving: Option<ServingWatch>,
    phase: Phase,
    last_serial: u64,
    now: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Serving,
    /// It takes no further call, and closes when those it has are answered.
    GoingAway,
    /// Nothing more can be read. What is not answered by then never is.
    ReadClosed {
        until: Instant,
    },
}

/// What happens in one poll of the connection.
#[derive(Default)]
struct Turn {
    may_inline: bool,
    reads: usize,
    /// The socket has been read since the last call ran.
    has_read: bool,
    /// It stopped to let others run, and not for want of anything.
    has_more: bool,
    /// It met a bound.
    is_held: bool,
    /// The call that is about to have its first poll, and what stops it.
    next_call: Option<(Call, Option<oneshot::Sender<()>>)>,
    /// Its request, which is too large to hand up through each function.
    next_request: Option<(Request, Ticket)>,
}

impl Connection {
    fn new(
        server: Arc<Acceptor>,
        socket: Socket,
        dialect: &Dialect,
        admission: Admission,
        registration: Registration,
        accepted: Instant,
    ) -> Self {
        let self_calls = Some((server.self_calls.clone(), registration.id));
        let calls = Calls::default();
        let departures = calls.departures.clone();
        let origin = Origin { peer: socket.peer().clone(), self_calls, departures, ..Origin::default() };
        Self {
            socket,
            codec: dialect.rules().accept(server.accepting.clone()),
            admission,
            dispatcher: Dispatcher::new(server.handler.clone(), dialect, server.settings.limits, origin),
            account: Account::open(server.scheduler.clone(), registration.id),
            registration,
            reader: ReadQuota::default(),
            calls,
            streams: None,
            responder: Responder::new(accepted),
            timers: Timers::new(&server.settings, accepted),
            serving: None,
            phase: Phase::Serving,
            last_serial: 0,
            now: accepted,
            server,
        }
    }

    fn begin_turn(&mut self, may_inline: bool) -> Turn {
        self.now = Instant::now();
        if self.server.stop.is_raised() {
            self.go_away();
        }
        Turn { may_inline, ..Turn::default() }
    }

    /// Reads on until it meets a call to be polled on this task. Other calls get tasks of their own.
    #[inline(always)]
    fn next_inline_call(
        &mut self,
        cx: &mut Context<'_>,
        turn: &mut Turn,
    ) -> Option<(Call, Option<oneshot::Sender<()>>)> {
        if turn.may_inline {
            self.watch_serving(cx);
        }
        if let Err(error) = self.read(cx, turn) {
            self.server.telemetry.note(Event::Dismissed(&error));
            self.server.report(self.socket.peer(), &error);
            // The conversation ends after what the codec has written.
            self.stop_reading(self.now);
        }
        turn.next_call.take()
    }

    /// Answers the calls that have ended. Is ready when the connection is over, with an error if nothing can be sent.
    fn end_turn(&mut self, cx: &mut Context<'_>, turn: &Turn) -> Poll<Result<()>> {
        while let Some((call, handled)) = self.calls.poll_finished(cx) {
            self.reply(call, handled);
        }
        if turn.is_held {
            self.socket.wire.release();
        }
        if !turn.has_more && !matches!(self.phase, Phase::ReadClosed { .. }) {
            self.reader.note_idle(&self.account, &self.socket.wire);
        }
        self.write_stream_frames(cx.waker());
        let sent = self.responder.send(cx, &self.account, &mut self.socket, self.now);
        self.streams.iter().for_each(|streams| streams.note_unsent(self.socket.wire.backlog()));
        self.registration.note_traffic(self.socket.received, self.socket.sent);
        if (sent? && turn.is_held) || turn.has_more {
            cx.waker().wake_by_ref();
        }
        self.watch(cx, turn.is_held)?;
        let is_over = match self.phase {
            Phase::Serving => false,
            Phase::GoingAway => self.is_idle() && turn.may_inline,
            Phase::ReadClosed { until } => (self.is_idle() && turn.may_inline) || until <= self.now,
        };
        if is_over { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    #[inline]
    fn read(&mut self, cx: &mut Context<'_>, turn: &mut Turn) -> Result<()> {
        // Set when the next call is to be refused, so that what lies behind it can be read.
        let mut blocked_by = None;
        while !matches!(self.phase, Phase::ReadClosed { .. }) && self.poll_admission(cx).is_ready() {
            self.responder.note_written(&self.account, &self.socket.wire);
            if blocked_by.is_none()
                && !self.account.scheduler.is_relaxed()
                && let Err(hold) = self.account.poll_read(Want::Frame { is_in_window: self.is_in_window() }, cx.waker())
            {
                blocked_by = self.pass(hold, turn);
                if blocked_by.is_none() {
                    return self.read_ahead(cx, turn, hold);
                }
            }
            let refusal = blocked_by.take().map(Refusal::Deadlock);
            let Some(event) = self.next_event(refusal == Some(Refusal::Deadlock(Bound::Input)))? else {
                match self.reader.room(cx.waker(), &self.account, self.dispatcher.user, &self.socket.wire) {
                    Ok(room) if self.receive(cx, turn, room)? => {}
                    Ok(_) => break,
                    Err(hold) => {
                        blocked_by = self.pass(hold, turn);
                        if blocked_by.is_none() {
                            break;
                        }
                    }
                }
                continue;
            };
            match event {
                ServerEvent::Call(call) => self.take(call, refusal, turn),
                ServerEvent::Cancel(id) => {
                    self.calls.cancel(&self.account, id);
                    self.cancel_streams(id);
                }
                ServerEvent::Stream(id, frame) => self.receive_stream_frame(id, frame)?,
                ServerEvent::Opened(caller) => {
                    if caller.is_json {
                        let origin = Origin { is_json: true, ..Origin::clone(&self.dispatcher.origin) };
                        self.dispatcher = self.dispatcher.admitted(origin, Ok(None));
                    }
                    self.authorize(*caller);
                }
                ServerEvent::Blocking(work) => self.authenticate(work),
                ServerEvent::Handled => {}
            }
            // Only now, or the room of a large frame would go to others before its call is charged for it.
            self.reader.note_decoded(&self.account, &self.socket.wire);
            self.timers.note_frame(self.now, self.socket.wire.is_joining() || self.codec.awaits_calls());
            if turn.next_call.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// If it `skips`, the call that is arriving is dropped as it comes.
    #[inline]
    fn next_event(&mut self, skips: bool) -> Result<Option<ServerEvent>> {
        if !skips {
            return self.codec.read(&mut self.socket.wire);
        }
        self.reader.reset(&self.account);
        self.codec.set_frame_limit(SMALL);
        let event = self.codec.read(&mut self.socket.wire);
        self.codec.set_frame_limit(self.server.settings.limits.frame);
        // A frame of the handshake cannot be skipped, and nor can one inside a SASL token.
        event?.map(Some).ok_or_else(|| self.account.scheduler.refused(Refusal::Deadlock(Bound::Input)))
    }

    /// Gives the bound that `hold` is about if the connection is to read on regardless, and refuse the next call.
    ///
    /// A client that keeps to its window is promised that its cancels and credits are read, and they may be what frees the bound.
    fn pass(&self, hold: Hold, turn: &mut Turn) -> Option<Bound> {
        turn.is_held = true;
        let is_owed_reads = self.is_in_window()
            && (self.calls.has_cancellable() || self.open_streams() > 0)
            && self.timers.is_held_long(self.now);
        match hold {
            Hold::Refused => Some(Bound::Input),
            Hold::For(bound) => (is_owed_reads && bound != Bound::Output).then_some(bound),
        }
    }

    /// A peer's close lies behind the calls that it has sent, so a connection that is held back reads past them.
    fn read_ahead(&mut self, cx: &mut Context<'_>, turn: &mut Turn, hold: Hold) -> Result<()> {
        while hold == Hold::For(Bound::Queue)
            && self.timers.is_held_long(self.now)
            && let room @ 1.. = self.reader.room_ahead(&self.account, &mut self.socket.wire)
            && self.receive(cx, turn, room)?
        {}
        Ok(())
    }

    /// Reads once, and says whether that brought anything.
    fn receive(&mut self, cx: &mut Context<'_>, turn: &mut Turn, room: usize) -> Result<bool> {
        if turn.reads == READS_PER_TURN {
            turn.has_more = true;
            return Ok(false);
        }
        (turn.reads, turn.has_read) = (turn.reads + 1, true);
        let received = self.socket.poll_receive(cx, room)?;
        if received.is_ready() {
            // These bytes may be younger than the turn, and a call's deadline must not come before its caller's.
            self.now = Instant::now();
        }
        if received == Poll::Ready(false) {
            // A peer that only half-closed still gets the replies that come soon.
            self.stop_reading(self.now + LINGER);
        }
        Ok(received == Poll::Ready(true))
    }

    /// Answers a call, or gives it a task, or makes it the turn's next.
    #[inline]
    fn take(&mut self, call: IncomingCall, refusal: Option<Refusal>, turn: &mut Turn) {
        let IncomingCall { header, target, arguments: payload, timeout, extras } = call;
        self.last_serial += 1;
        let serial = self.last_serial;
        let bytes = payload.len() + extras.as_ref().map_or(0, |extras| extras.size());
        let deadline = timeout.and_then(|timeout| after(self.now, timeout));
        let seen = || extras.as_ref().map(|extras| extras.state.clone()).unwrap_or_default();
        let seen = self.dispatcher.carries_state_id.then(seen);
        let context = context::Context::of_call(self.dispatcher.origin.clone(), serial, deadline, header.ids, extras);
        let context = seen.into_iter().fold(context, context::Context::with_state_id);
        let is_probe = || target.as_ref().is_ok_and(|target| self.server.handler.is_probe(target));
        let trace = (self.server.telemetry.wants_traces() && !is_probe()).then(|| {
            let subject = target.as_ref().map_or(Subject::Unknown, |target| Subject::of(target, None));
            self.server.telemetry.trace(subject, context.clone(), payload.len())
        });
        let mut call = Call { header, serial, trace: trace.clone(), streams: None };
        let target = match self.refusal(refusal).map_or(target, Err) {
            Ok(target) => target,
            Err(error) => {
                drop(trace);
                return self.reply(call, Handled { outcome: Err(error), charged: 0 });
            }
        };

        let Acceptor { handler, scheduler, has_other_workers, .. } = &*self.server;
        let (stop, stopped) = handler.any_method(&target, |method| method.cancel).then(oneshot::channel).unzip();
        let has_streams = handler.any_method(&target, |method| method.streams.any());
        let is_small_async = bytes <= Socket::LARGEST_READ && !handler.any_method(&target, |method| method.blocking);
        let header = RequestHeader { target, received: self.now, bytes, trace };
        let is_inline =
            turn.may_inline && (!has_other_workers || is_small_async && handler.stats(header.route()).is_quick());
        let mut request = Request { header, context, payload, stop: stopped };
        let ticket = if is_inline && is_small_async && !has_streams && scheduler.is_relaxed() {
            self.account.unscheduled(serial)
        } else {
            // It may have to wait, and a small slice would keep the whole of a read alive, uncharged.
            if bytes < Socket::LARGEST_READ / 2 {
                request.payload = request.payload.detached();
            }
            let ticket = self.dispatcher.submit(&self.account, serial, &request);
            if has_streams {
                call.streams = Some(self.begin_streams(&call, &mut request));
            }
            ticket
        };
        if is_inline {
            (turn.next_call, turn.next_request) = (Some((call, stop)), Some((request, ticket)));
        } else {
            self.calls.spawn(call, stop, self.dispatcher.clone().handle_boxed(request, ticket));
        }
    }

    /// The error for a call that is not taken, if it is not.
    #[inline]
    fn refusal(&mut self, given: Option<Refusal>) -> Option<Error> {
        // A dialect with a window says which calls were accepted, and gives no others.
        let mut refusal =
            if self.phase == Phase::Serving || self.admission.is_windowed { given } else { Some(Refusal::Closing) };
        if let Err(no_permit) = self.admission.permit {
            self.go_away();
            refusal = Some(no_permit);
        }
        refusal.map(|refusal| self.account.scheduler.refused(refusal))
    }

    #[inline]
    fn reply(&mut self, call: Call, Handled { outcome, charged }: Handled) {
        let outcome = self.responder.write(&mut *self.codec, &mut self.socket.wire, &call.header, outcome, charged);
        if let Some(trace) = call.trace {
            trace.end(&outcome);
        }
        if let Some(streams) = call.streams {
            self.continue_streams(call.header.id, streams, &outcome);
        }
    }

    fn go_away(&mut self) {
        if self.phase == Phase::Serving {
            self.phase = Phase::GoingAway;
            self.calls.departures.all.raise();
            self.codec.write_going_away(&mut self.socket.wire.output);
        }
    }

    fn stop_reading(&mut self, until: Instant) {
        self.phase = Phase::ReadClosed { until };
        self.reader.reset(&self.account);
        self.socket.wire.input = Default::default();
        self.socket.wire.drop_joined();
        self.close_streams();
        self.calls.abandon(&self.account);
    }

    /// Frees all that the connection holds, and closes its socket: `politely`, if anything can still be sent. The
    /// future ends when that is done and the last handler has ended.
    fn close(self, politely: bool, socket_permit: OwnedSemaphorePermit) -> impl Future<Output = ()> {
        let Self {
            server, socket, admission, dispatcher, account, registration, calls, streams, responder, now, ..
        } = self;
        drop(streams);
        account.close(calls.serials());
        registration.note_closed();
        let (delivery, limit) = (responder.delivery(&socket.wire, now), server.settings.stall_timeout);
        let socket = politely.then_some(socket);
        async move {
            let closing = async move {
                if let Some(socket) = socket {
                    closing::close(socket, delivery, limit).await;
                }
                drop((admission, socket_permit));
            };
            let draining = async move {
                calls.drain().await;
                // This drops the services that were made for the connection.
                let _logged = server.telemetry.catching(|| drop((dispatcher, registration)));
            };
            tokio::join!(closing, draining);
        }
    }

    fn is_in_window(&self) -> bool {
        self.admission.is_windowed
            && self.calls.len() <= self.server.accepting.window.calls
            && self.responder.unread_errors < MOST_UNREAD_ERRORS
    }

    fn is_idle(&self) -> bool {
        let awaits_calls = self.codec.awaits_calls() && !matches!(self.phase, Phase::ReadClosed { .. });
        self.calls.len() == 0 && !self.socket.is_sending() && !awaits_calls && self.open_streams() == 0
    }
}
