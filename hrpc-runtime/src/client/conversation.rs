//! An open connection at work: replies in, calls out, pings between.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use hrpc_core::dialect::{CallIds, ClientEvent, Dialect, OutgoingCall, Response, Session};
use hrpc_core::format::Format;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::yield_now;
use tokio::time::Instant;

use super::builder::Settings;
use super::calls::{CallTable, Outcome, Sent, Tally};
use super::connection::{Connection, Request};
use super::keep_alive::{Due, KeepAlive};
use super::link::Link;
use super::probe::{Prober, Probing, Traffic};
use super::streams::ClientStreams;
use super::unframed::{Progress, UnframedReply};
use crate::alarm::{Alarm, earlier};

/// Calls are written in batches of about this size. Until its batch is made, a call can be withdrawn.
const BATCH: usize = 64 << 10;
/// After this many reads in a row, the callers get to run.
const READS_PER_TURN: usize = 8;

pub(super) struct Conversation<'a> {
    connection: &'a Connection,
    link: Link,
    session: Session,
    format: Format,
    /// The reply that is being decoded, and its call.
    unframed: Option<(u64, UnframedReply)>,
    /// Made at the first call that has a stream.
    streams: Option<Box<ClientStreams>>,
    /// The calls that were given up, while their streams are yet to be ended.
    cancelled: Vec<u64>,
    keep_alive: KeepAlive,
    prober: Prober,
    pub(super) has_had_reply: bool,
    /// Set when a repeat finds its own abandoned attempt in the way.
    must_retire: bool,
    alarm: Alarm,
    has_yielded: bool,
    spare_wakers: Vec<Waker>,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(
        connection: &'a Connection,
        settings: &Settings,
        link: Link,
        session: Session,
        dialect: &Dialect,
    ) -> Self {
        let answers_pings = dialect.rules().answers_pings();
        let probing = match connection.is_replica() {
            true => Probing::Always(settings.connect_timeout),
            // Pings find a dead peer there, and a given stream has no other connection to turn to.
            false if answers_pings || connection.address.is_stream() => Probing::Never,
            false => Probing::AfterGivingUp,
        };
        Self {
            connection,
            link,
            session,
            format: settings.format(dialect),
            unframed: None,
            streams: None,
            cancelled: Vec::new(),
            keep_alive: KeepAlive::new(settings, answers_pings, &connection.address),
            prober: Prober::new(probing),
            has_had_reply: false,
            must_retire: false,
            alarm: Alarm::default(),
            has_yielded: false,
            spare_wakers: Vec::new(),
        }
    }

    /// Ends without an error when the connection has nothing left to do.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let ended = std::task::ready!(self.poll_turn(cx));
        if let Some(streams) = &self.streams {
            let lost = ended
                .clone()
                .err()
                .map(|error| error.context(format_args!("lost the connection to {}", self.connection.address)));
            let cause = lost.or_else(|| self.connection.with_calls(|calls| calls.closed_by().cloned()));
            cause.inspect(|cause| streams.close(cause));
        }
        Poll::Ready(ended)
    }

    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        // Reading first finds a connection that the server has closed before a call is entrusted to it.
        self.receive(cx)?;
        let now = Instant::now();
        if let Some(streams) = &mut self.streams {
            streams.poll_writers(cx, self.connection, now);
        }
        self.count_streams(cx);
        let Some(watched) = self.connection.watch(cx.waker(), now) else { return Poll::Ready(Ok(())) };
        self.probe(cx, now, watched.gave_up);
        self.streams.iter().for_each(|streams| streams.write(cx.waker(), &mut self.link));
        let mut tally = self.send(cx, now);
        if let Some(streams) = &mut self.streams {
            let cancelled = |id| (id, Error::of(ErrorKind::Timeout, "the call was given up"));
            self.cancelled.drain(..).map(cancelled).for_each(|(id, cause)| streams.abort(id, &cause));
            streams.note_unsent(&self.link);
        }
        // A quiet stream is not idle, and its server is pinged.
        tally.waiting += self.count_streams(cx);
        let next_probe = self.prober.next_poll(now, tally.sent > 0, self.link.socket.is_sending());
        if self.has_yielded {
            self.let_callers_run(cx);
        }
        self.connection.wake_finished(&mut self.spare_wakers);
        match self.keep_alive.poll(now, tally, self.link.socket.received)? {
            Due::Wait(until) => self.alarm.wake_by(cx, earlier(earlier(until, next_probe), watched.next_deadline)),
            Due::Ping => {
                // Behind unsent bytes a ping would only pile up.
                if !self.link.socket.is_sending() {
                    self.link.codec.write_ping(&mut self.link.socket.wire.output);
                }
                cx.waker().wake_by_ref();
            }
            Due::Idle => {
                self.connection.with_calls(|calls| calls.retire(u64::MAX));
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }

    /// Tells the table how many streams are open. Their last frames count until they are sent.
    #[inline]
    fn count_streams(&self, cx: &mut Context<'_>) -> usize {
        let Some(streams) = &self.streams else { return 0 };
        let open = streams.open().max(usize::from(self.link.socket.is_sending()));
        if self.connection.with_calls(|calls| std::mem::replace(&mut calls.streams, open) > open && !calls.is_open()) {
            cx.waker().wake_by_ref();
        }
        open
    }

    fn probe(&mut self, cx: &mut Context<'_>, now: Instant, gave_up: bool) {
        let Link { socket, codec, .. } = &mut self.link;
        match self.prober.poll(now, Traffic { received: socket.received, is_sending: socket.is_sending(), gave_up }) {
            Ok(true) if !codec.write_probe(&mut socket.wire.output) => self.prober.cannot_probe(),
            Ok(_) => {}
            Err(error) => {
                self.connection.report_failure(&error.context(&self.connection.address));
                self.connection.retire();
                cx.waker().wake_by_ref();
            }
        }
        self.connection.set_responsive(!self.prober.is_waiting());
    }

    fn let_callers_run(&self, cx: &mut Context<'_>) {
        if Handle::current().runtime_flavor() != RuntimeFlavor::CurrentThread {
            return cx.waker().wake_by_ref();
        }
        // There a wake would put this task ahead of the callers that other threads have woken, and each of
        // their calls would cost a write.
        self.connection.stop_watching();
        let _ = pin!(yield_now()).poll(cx);
    }

    fn receive(&mut self, cx: &mut Context<'_>) -> Result<()> {
        for _ in 0..READS_PER_TURN {
            if !self.decode_all(cx)? || self.link.poll_receive(cx)?.is_pending() {
                return Ok(());
            }
        }
        cx.waker().wake_by_ref();
        self.decode_all(cx).map(drop)
    }

    /// Decodes all that has arrived, and says whether to read more.
    fn decode_all(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        loop {
            if let Some((sequence, reply)) = &mut self.unframed {
                let sequence = *sequence;
                match reply.advance(cx, &mut self.link.socket.wire.input, &self.format) {
                    Progress::NeedsInput => return Ok(true),
                    Progress::Decoding => return Ok(false),
                    Progress::Done(value) => self.finish_unframed(sequence, value)?,
                }
            }
            match self.link.next_event()? {
                Some(event) => self.handle(event)?,
                None => return Ok(true),
            }
        }
    }

    #[inline]
    fn handle(&mut self, event: ClientEvent) -> Result<()> {
        let unknown = |id| Error::dialect(format_args!("the server answered call {id}, which is not waiting"));
        self.has_had_reply |= matches!(event, ClientEvent::Reply { .. } | ClientEvent::UnframedReply { .. });
        match event {
            ClientEvent::Reply { id, mut outcome } => {
                self.streams.iter_mut().for_each(|streams| streams.note_reply(id, &mut outcome));
                self.connection.with_calls(|calls| {
                    let (sequence, _) = calls.sent(id).ok_or_else(|| unknown(id))?;
                    calls.settle(sequence, outcome.map_or_else(Outcome::Failed, Outcome::Encoded));
                    Ok::<_, Error>(())
                })?;
            }
            ClientEvent::Stream(id, frame) => {
                self.streams.as_mut().ok_or_else(|| unknown(id))?.receive(self.connection, id, frame)?;
            }
            ClientEvent::UnframedReply { id } => {
                let reply =
                    |(sequence, sent): (u64, &Sent)| Some((sequence, UnframedReply::new(sent.decoder.clone()?)));
                let reply = self.connection.with_calls(|calls| calls.sent(id).and_then(reply));
                self.unframed = Some(reply.ok_or_else(|| unknown(id))?);
            }
            ClientEvent::Serving(is_serving) => self.connection.set_serving(is_serving),
            ClientEvent::GoingAway { last } => self.connection.with_calls(|calls| calls.retire(last)),
            ClientEvent::Refused(error) => {
                let error = error.context(format_args!("{} refused the connection", self.connection.address));
                self.connection.fail(&error, true);
                return Err(error);
            }
            ClientEvent::Ready(_) | ClientEvent::Blocking(_) | ClientEvent::Handled => {}
        }
        Ok(())
    }

    fn finish_unframed(&mut self, sequence: u64, value: Result<Box<dyn std::any::Any + Send>>) -> Result<()> {
        self.unframed = None;
        let (outcome, survives) = match value {
            Ok(value) => (Outcome::Decoded(value), Ok(())),
            Err(error) => {
                let message =
                    format_args!("a reply has no length and cannot be read, so nor can those after it: {error}");
                let lost = Error::of(ErrorKind::Disconnected, message);
                (Outcome::Failed(error.context("cannot read the reply").with_may_have_run(true)), Err(lost))
            }
        };
        self.connection.with_calls(|calls| calls.settle(sequence, outcome));
        survives
    }

    fn send(&mut self, cx: &mut Context<'_>, now: Instant) -> Tally {
        let connection = self.connection;
        loop {
            let has_room = self.link.send(cx);
            let (tally, again) = connection.with_calls(|calls| {
                let again = self.write_batch(cx, calls, has_room, now);
                (calls.tally(), again)
            });
            if !again {
                return tally;
            }
        }
    }

    /// Says whether it wrote something that can be sent now.
    fn write_batch(
        &mut self,
        cx: &mut Context<'_>,
        calls: &mut CallTable<Arc<Request>>,
        has_room: bool,
        now: Instant,
    ) -> bool {
        let Link { socket, codec, .. } = &mut self.link;
        for id in calls.cancels.drain(..) {
            codec.write_cancel(&mut socket.wire.output, id);
            self.cancelled.extend(self.streams.as_ref().map(|_| id));
        }
        let unsent = calls.tally().unsent;
        // The callers of the other calls are likely about to call again, and one write can take them all.
        if has_room && unsent > 0 && calls.len() > unsent && !std::mem::replace(&mut self.has_yielded, true) {
            return false;
        }
        self.has_yielded = false;
        let window = self.session.window;
        let mut blocked = false;
        // Calls need not wait for a frame that is leaving in pieces.
        let may_write = has_room || self.link.socket.wire.has_pieces();
        while may_write && !self.prober.is_waiting() && self.link.socket.wire.ahead() < BATCH {
            blocked = calls.is_blocked(window, |request| request.window_bytes());
            let write = |calls: &_, sequence, request: &Arc<Request>, deadline| {
                self.write_call(calls, sequence, request, deadline, now)
            };
            if blocked || !calls.send_next(write) {
                break;
            }
        }
        if calls.is_open() && (self.must_retire || calls.is_clogged(window, blocked)) {
            calls.retire(u64::MAX);
            cx.waker().wake_by_ref();
        }
        calls.shrink();
        has_room && self.link.socket.is_sending()
    }

    #[inline]
    fn write_call(
        &mut self,
        calls: &CallTable<Arc<Request>>,
        sequence: u64,
        request: &Request,
        deadline: Option<Instant>,
        now: Instant,
    ) -> Result<Sent, Outcome> {
        let Request { table, method, arguments, ids, extras, decoder, only_server, progress, .. } = request;
        let Some(method) = *method else { return Err(Outcome::Encoded(Response::default())) };
        let refuse = |kind, message: &str| Err(Outcome::Failed(Error::of(kind, message)));
        if only_server.is_some_and(|server| server.id != self.session.server_id) {
            return refuse(
                ErrorKind::Disconnected,
                "the server that may have run the call has been replaced by another",
            );
        }
        let wire_id = self.link.codec.wire_id(sequence, ids);
        if let Some(other) = calls.rival(sequence, wire_id) {
            if ids.retry > 0 && !calls.is_awaited(other) {
                self.must_retire = true;
                return Err(Outcome::TurnedAway);
            }
            return refuse(ErrorKind::Busy, "another call with the same id is unanswered on this connection");
        }
        let timeout = request.stream_limits.as_ref().map_or(deadline, |limits| limits.deadline).map(|end| end - now);
        let ids = &CallIds { age: only_server.map(|server| now - server.since), ..*ids };
        let call =
            OutgoingCall { table, method: &table.methods[method], arguments, timeout, ids, extras: extras.as_deref() };
        self.link.codec.write_call(&mut self.link.socket.wire.output, wire_id, call).map_err(Outcome::Failed)?;
        if let Some((limits, batch_limit)) = request.stream_limits.as_deref().zip(self.session.batch_limit) {
            self.streams.get_or_insert_with(|| ClientStreams::new(batch_limit)).note_sent(wire_id, request, *limits);
        }
        if let Some(progress) = progress {
            progress.note_sent(self.link.socket.peer());
        }
        Ok(Sent { wire_id, bytes: request.window_bytes(), decoder: decoder.clone() })
    }
}
