//! One client's connection: a task that takes its calls through Reader, queue, Handler and Responder.

mod admission;
mod timers;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hrpc_core::dialect::{CallHeader, Dialect, IncomingCall, ServerCodec, ServerEvent};
use hrpc_core::payload::Payload;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};

use super::authenticating::Step;
use super::closing::{LINGER, close};
use super::context::{self, Origin};
use super::greeting::recognise;
use super::handler::Handler;
use super::hooks::Subject;
use super::meters::Event;
use super::outlet::Outlet;
use super::queue::{Call, CallQueue};
use super::reader::Reader;
use super::responder::Responder;
use super::roster::{Load, Presence};
use super::running::{cancelled, expired};
use super::shared::Shared;
use super::stats::Bound;
use super::trace::Trace;
use crate::alarm::{after, is_due};
use crate::transport::{Peer, Socket, Stream};
use timers::Timers;
pub(super) use timers::slow_handshake;

/// After this many reads, or this long in handlers, replies are sent and other tasks get their turn.
const READS_PER_TURN: usize = 4;
/// Short, so that a client works on the first replies to a batch while we make the rest.
const TURN: Duration = Duration::from_micros(25);

/// Serves a connection to its end. Without a `seat`, it is past the limit and is only told so.
pub(super) async fn serve(server: Arc<Shared>, stream: Stream, seat: Option<OwnedSemaphorePermit>) {
    let accepted = Instant::now();
    #[cfg(feature = "tls")]
    let Some(stream) = super::tls::secure(&server, stream).await else { return };
    let peer = stream.peer().clone();
    let presence = Presence::new(server.clone(), peer.clone(), accepted);
    let mut socket = Socket::new(stream);
    let mut stop = pin!(server.stop.raised());
    let time_left = server.settings.handshake_timeout.saturating_sub(accepted.elapsed());
    let greeting = timeout(time_left, recognise(&mut socket, &server.dialects));
    let recognised = tokio::select! {
        biased;
        () = &mut stop => Ok(None),
        greeted = greeting => greeted.unwrap_or_else(|_| Err(slow_handshake(&server))),
    };
    let dialect = match recognised {
        Ok(Some(dialect)) => dialect,
        Ok(None) => return,
        Err(error) => {
            report(&server, &peer, &error);
            return close(socket).await;
        }
    };
    // `stop` has this task's waker by now, so each turn needs only to look at the flag.
    let mut connection = Connection::new(server.clone(), socket, dialect, presence, accepted, seat.is_some());
    let ended = poll_fn(|cx| connection.poll_turn(cx)).await;
    let (socket, handler) = connection.into_remains();
    let closing = async {
        match ended {
            Ok(()) => close(socket).await,
            Err(error) => {
                drop(socket);
                report(&server, &peer, &error);
            }
        }
        drop(seat);
    };
    tokio::join!(handler.drain(), closing);
}

pub(super) fn report(server: &Shared, peer: &Peer, error: &Error) {
    if error.kind() == ErrorKind::Disconnected {
        tracing::debug!(target: "hrpc::server", "lost the connection from {peer}: {error}");
    } else {
        server.log.warn(format_args!("closing the connection from {peer}: {error}"));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Serving,
    /// It takes no further call, and closes when those it has are answered.
    GoingAway,
    /// Nothing more can be read. What is not answered by then never is.
    Deaf {
        until: Instant,
    },
}

struct Connection {
    server: Arc<Shared>,
    socket: Socket,
    codec: Box<dyn ServerCodec>,
    /// A step of authentication or admission, until whose end the codec is not read.
    step: Option<Step>,
    reader: Reader,
    queue: CallQueue,
    handler: Handler,
    responder: Responder,
    timers: Timers,
    phase: Phase,
    has_seat: bool,
    /// The bound that the first queued call waits for.
    queue_waits_for: Option<Bound>,
    /// The bound that keeps the connection from being read.
    reads_wait_for: Option<Bound>,
    now: Instant,
}

impl Connection {
    fn new(
        server: Arc<Shared>,
        socket: Socket,
        dialect: &Dialect,
        presence: Presence,
        accepted: Instant,
        seat: bool,
    ) -> Self {
        let outlet = Arc::new(Outlet::new(server.output.share()));
        let origin = Origin { peer: socket.peer().clone(), ..Origin::default() };
        Self {
            socket,
            codec: dialect.rules().accept(server.accepting.clone()),
            step: None,
            reader: Reader::new(&server),
            queue: CallQueue::new(&server),
            handler: Handler::new(server.clone(), dialect, origin, presence, outlet.clone()),
            responder: Responder::new(outlet),
            timers: Timers::new(&server.settings, accepted),
            phase: Phase::Serving,
            has_seat: seat,
            queue_waits_for: None,
            reads_wait_for: None,
            now: accepted,
            server,
        }
    }

    /// Ends with an error if nothing more can be sent.
    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.now = Instant::now();
        if self.server.stop.is_raised() {
            self.go_away();
        }
        let mut more = true;
        for _ in 0..READS_PER_TURN {
            self.start_queued(cx);
            let received = self.read(cx).unwrap_or_else(|error| self.fail(&error));
            let finished = self.collect_finished(cx);
            more = received || (finished && self.is_held_back()) || self.is_turn_over();
            if !more || self.is_turn_over() {
                break;
            }
        }
        self.handler.end_turn(self.queue_waits_for);
        if self.is_unread() {
            self.socket.wire.release();
        }
        let sent = self.responder.send(cx, &mut self.socket);
        self.post();
        let sent = sent?;
        if more || (sent && self.is_held_back()) {
            cx.waker().wake_by_ref();
        }
        self.watch(cx, more || sent)?;
        let done = match self.phase {
            Phase::Serving => false,
            Phase::GoingAway => self.is_idle(),
            Phase::Deaf { until } => self.is_idle() || until <= self.now,
        };
        if done { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn post(&mut self) {
        let Self { queue, queue_waits_for, reads_wait_for, .. } = self;
        let load = Load { queued: queue.len(), queue_waits_for: *queue_waits_for, reads_wait_for: *reads_wait_for };
        self.handler.presence.note_load(load);
        self.handler.presence.note_traffic(&self.socket);
    }

    /// Decodes all that is buffered, then reads once. Says whether that brought anything.
    fn read(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        self.reads_wait_for = None;
        if matches!(self.phase, Phase::Deaf { .. }) || !self.decode(cx)? {
            return Ok(false);
        }
        let room = self.reader.room(cx, &self.socket.wire);
        if room == 0 {
            self.reads_wait_for = Some(Bound::Input);
            return Ok(false);
        }
        match self.socket.poll_receive(cx, room)? {
            Poll::Pending => Ok(false),
            Poll::Ready(true) => Ok(true),
            Poll::Ready(false) => {
                self.stop_reading();
                Ok(false)
            }
        }
    }

    /// Says whether it stopped for want of input.
    fn decode(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let mut decoded = false;
        let wants_input = loop {
            self.reads_wait_for = if self.responder.is_over() {
                Some(Bound::Output)
            } else {
                self.queue.is_over().then_some(Bound::Queue)
            };
            if self.is_unread() || self.is_turn_over() {
                break false;
            }
            if let Some(step) = &mut self.step {
                let Poll::Ready(verdict) = step.as_mut().poll(cx) else { break false };
                self.step = None;
                if let Some(verdict) = verdict {
                    self.decide(verdict);
                }
            }
            let event = self.codec.read(&mut self.socket.wire);
            self.responder.account(&self.socket.wire);
            match event? {
                None => break true,
                Some(ServerEvent::Call(call)) => self.take(cx, call),
                Some(ServerEvent::Cancel(id)) => self.cancel(id),
                Some(ServerEvent::Opened(caller)) => self.consider(caller),
                Some(ServerEvent::Blocking(work)) => self.step = Some(self.server.step_threads.run(work)),
                Some(ServerEvent::Handled) => {}
            }
            decoded = true;
        };
        if decoded {
            self.reader.settle(&self.socket.wire);
            self.timers.note_frame(self.now);
        }
        Ok(wants_input)
    }

    fn take(&mut self, cx: &mut Context<'_>, call: IncomingCall) {
        let IncomingCall { header, target, arguments, timeout, extras } = call;
        let deadline = timeout.and_then(|timeout| after(self.now, timeout));
        let trace = Trace::is_wanted(&self.server).then(|| {
            let subject = target.as_ref().map_or(Subject::Unknown, |target| Subject::of(target, None));
            let context = context::Context::of_call(self.handler.origin.clone(), deadline, header.ids, extras.clone());
            Trace::begin(&self.server, subject, context, arguments.len())
        });
        let target = match self.refusal().map_or(target, Err) {
            Ok(target) => target,
            Err(error) => return self.reply(&header, trace, Err(error)),
        };
        let claim = self.reader.claim(arguments.len() + extras.as_ref().map_or(0, |extras| extras.size()));
        let call = Call { header, target, arguments, received: self.now, deadline, extras, claim, trace };
        if self.queue.is_empty() {
            self.queue_waits_for = self.handler.admit(cx, &call).err();
            if self.queue_waits_for.is_none() {
                return self.start(call);
            }
        }
        self.queue.push(call);
        if self.server.settings.answer_busy
            && self.queue.is_over()
            && let Some(call) = self.queue.pop_back()
        {
            let limit = self.server.settings.queue_length;
            self.answer(call, Err(Error::busy(format!("the server's call queue is full (`queue_length` is {limit})"))));
        }
    }

    /// Why no call is taken, if none is.
    fn refusal(&mut self) -> Option<Error> {
        if !self.has_seat {
            self.go_away();
            let limit = self.server.settings.max_connections;
            return Some(Error::busy(format!("the server has too many connections (`max_connections` is {limit})")));
        }
        (self.phase != Phase::Serving).then(|| Error::busy("the server is closing this connection"))
    }

    fn start_queued(&mut self, cx: &mut Context<'_>) {
        self.queue_waits_for = None;
        while let Some(call) = self.queue.front()
            && !self.is_turn_over()
        {
            let unwanted = self.why_unwanted(call);
            if unwanted.is_none()
                && let Err(bound) = self.handler.admit(cx, call)
            {
                self.queue_waits_for = Some(bound);
                return;
            }
            match (self.queue.pop_front(), unwanted) {
                (Some(call), Some(why)) => self.answer(call, Err(why)),
                (Some(call), None) => self.start(call),
                (None, _) => {}
            }
        }
    }

    fn why_unwanted(&self, call: &Call) -> Option<Error> {
        if is_due(call.deadline, self.now) {
            return Some(expired());
        }
        (matches!(self.phase, Phase::Deaf { .. }) && self.handler.is_cancellable(call.route())).then(cancelled)
    }

    fn start(&mut self, mut call: Call) {
        if let Some(outcome) = self.handler.start(&mut call) {
            self.answer(call, outcome);
        }
    }

    fn cancel(&mut self, id: u64) {
        match self.queue.remove(id) {
            Some(call) => self.answer(call, Err(cancelled())),
            None => self.handler.cancel(id),
        }
    }

    fn collect_finished(&mut self, cx: &mut Context<'_>) -> bool {
        let mut any = false;
        while let Some(finished) = self.handler.poll_finished(cx) {
            self.reply(&finished.header, finished.trace, finished.outcome);
            any = true;
        }
        any
    }

    fn answer(&mut self, call: Call, outcome: Result<Payload>) {
        self.reply(&call.header, call.trace, outcome);
    }

    fn reply(&mut self, header: &CallHeader, trace: Option<Box<Trace>>, outcome: Result<Payload>) {
        self.responder.reply(&mut *self.codec, &mut self.socket.wire, header, trace, outcome);
    }

    fn go_away(&mut self) {
        if self.phase == Phase::Serving {
            self.phase = Phase::GoingAway;
            self.codec.write_going_away(&mut self.socket.wire.output);
        }
    }

    /// A peer that only half-closed still gets the replies that come soon.
    fn stop_reading(&mut self) {
        self.phase = Phase::Deaf { until: self.now + LINGER };
        self.handler.cancel_all();
    }

    /// Ends the conversation after what the codec has written, and reports that nothing was read.
    fn fail(&mut self, error: &Error) -> bool {
        self.server.meters.note(Event::Dismissed(error));
        report(&self.server, &self.handler.origin.peer, error);
        self.phase = Phase::Deaf { until: self.now };
        false
    }

    fn is_turn_over(&self) -> bool {
        self.handler.time_inline >= TURN
    }

    fn is_unread(&self) -> bool {
        self.reads_wait_for.is_some()
    }

    fn is_held_back(&self) -> bool {
        self.is_unread() || !self.queue.is_empty()
    }

    fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.handler.is_idle() && !self.socket.is_sending()
    }

    /// Frees all else, so that others need not wait for the last handlers.
    fn into_remains(self) -> (Socket, Handler) {
        (self.socket, self.handler)
    }
}
