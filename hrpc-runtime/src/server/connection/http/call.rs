//! The way of one request: its checks, the gate, its body, the Handler, and the reply.

use std::ops::ControlFlow::{Break, Continue};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context as TaskContext, Poll, Waker};

use bytes::Bytes;
use hrpc_core::stream::StreamSlot;
use hrpc_core::{Error, ErrorKind, Result};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::body::Arriving;
use super::lines::{Lines, StreamingCall};
use super::reply::{self, Body, Failure, Reply};
use super::request::{self, Asked, Named};
use super::session::{Session, Stage};
use crate::alarm::after;
use crate::server::connection::Acceptor;
use crate::server::context::Context;
use crate::server::handler::{Dispatcher, Handled, Request, RequestHeader};
use crate::server::telemetry::Subject;
use crate::transport::Socket;

/// A call that the Handler has. If this is dropped first, a method that has started runs on unless it is marked `cancel`.
struct Running {
    session: Arc<Session>,
    serial: u64,
    stop: Option<oneshot::Sender<()>>,
    streams: Option<StreamingCall>,
    /// `None` once it has ended.
    handling: Option<Pin<Box<dyn Future<Output = Handled> + Send>>>,
}

impl Session {
    pub(super) async fn answer(self: Arc<Self>, request: hyper::Request<Incoming>) -> Reply {
        let serial = {
            let progress = &mut self.state().progress;
            (progress.requests, progress.stage) = (progress.requests + 1, Stage::Working);
            progress.requests
        };
        let (head, body) = request.into_parts();
        let reply = self.try_answer(serial, &head, body).await;
        let reply = reply.unwrap_or_else(|failure| failure.into_reply(&self));
        if let Body::Whole(_) = reply.body() {
            self.set_stage(Stage::Idle);
        }
        reply
    }

    async fn try_answer(self: &Arc<Self>, serial: u64, head: &Parts, body: Incoming) -> Result<Reply, Failure> {
        self.check_permit().map_err(Failure::closing)?;
        let named = match request::read(head, &self.server.settings)? {
            Asked::Health => return reply::health(self),
            Asked::Call(named) => named,
        };
        let dispatcher = self.admit().await.map_err(Failure::closing)?;
        let received = Instant::now();
        let deadline = request::timeout(&head.headers)?.and_then(|timeout| after(received, timeout));
        let extras = request::metadata(&head.headers)?;
        let metadata_bytes = extras.size();
        let context = Context::of_call(dispatcher.origin.clone(), serial, deadline, None, Some(Arc::new(extras)));

        let Acceptor { handler, telemetry, .. } = &*self.server;
        let trace = |subject, bytes| telemetry.wants_traces().then(|| telemetry.trace(subject, context.clone(), bytes));
        let refuse = |subject, error: Error| {
            trace(subject, 0).inspect(|trace| trace.end(&Err(error.clone())));
            Failure::from(error)
        };
        let target = match named.find(handler) {
            Ok(target) => target,
            Err(error) => return Err(refuse(Subject::Unknown, Box::pin(self.conceal(&named, error)).await)),
        };
        let subject = Subject::of(&target, None);
        let mut arriving = Arriving::new(self, dispatcher.user);
        let arguments = by(deadline, pin!(arriving.read(body))).await.unwrap_or_else(|| Err(too_late()));
        let arguments = arguments.map_err(|error| refuse(subject.clone(), error))?;
        let arguments = if arguments.is_empty() { Bytes::from_static(b"{}") } else { arguments };

        let trace = if handler.is_probe(&target) { None } else { trace(subject, arguments.len()) };
        let bytes = arguments.len() + metadata_bytes;
        let header = RequestHeader { target, received, bytes, trace };
        let request = Request { header, context, payload: arguments.into(), stop: None };
        let mut running = Running::start(self.clone(), &dispatcher, serial, request, arriving);
        let Handled { outcome, charged } = match by(deadline, &mut running).await {
            Some(handled) => handled,
            None => running.give_up(),
        };
        Ok(match outcome {
            Ok(response) => match response.payload.stream().and_then(StreamSlot::take).zip(running.streams.take()) {
                Some((items, call)) => reply::stream(Lines::new(self.clone(), items, call)),
                None => reply::result(self, response.payload.into_bytes(), charged),
            },
            Err(error) => Failure::of_call(error, charged).into_reply(self),
        })
    }

    /// A caller that may not use a protocol does not learn which methods and versions it has.
    async fn conceal(&self, named: &Named<'_>, error: Error) -> Error {
        self.judge(Some(named.protocol.to_string()), false).await.err().unwrap_or(error)
    }
}

impl Running {
    fn start(
        session: Arc<Session>,
        dispatcher: &Arc<Dispatcher>,
        serial: u64,
        mut request: Request,
        arriving: Arriving<'_>,
    ) -> Self {
        let (Acceptor { handler, scheduler, .. }, account) = (&*session.server, &session.account);
        let RequestHeader { target, bytes, trace, .. } = &request.header;
        let is_small_async = *bytes <= Socket::LARGEST_READ && !handler.any_method(target, |method| method.blocking);
        let (stop, stopped) = handler.any_method(target, |method| method.cancel).then(oneshot::channel).unzip();
        let (has_stream, trace) = (handler.any_method(target, |method| method.streams.result), trace.clone());
        request.stop = stopped;
        let ticket = match is_small_async && !has_stream && scheduler.is_relaxed() {
            true => account.unscheduled(serial),
            false => dispatcher.submit(account, serial, &request),
        };
        // Only now, or the room of a large body would go to others before its call is charged for it.
        drop(arriving);
        let streams = has_stream.then(|| {
            trace.iter().for_each(|trace| trace.note_streams());
            StreamingCall { _lease: account.lease(serial), trace: trace.clone(), deadline: request.context.deadline() }
        });
        let first_poll = dispatcher.poll_first(&mut Some((request, ticket)));
        let handling = Box::pin(async move {
            let handled = match first_poll {
                Break(handled) => handled,
                Continue(handling) => handling.await,
            };
            trace.inspect(|trace| trace.end(&handled.outcome));
            handled
        });
        Self { session, serial, stop, streams, handling: Some(handling) }
    }

    /// At the deadline. A call that has not started ends at once, and can say that it never will.
    fn give_up(&mut self) -> Handled {
        self.withdraw();
        match Pin::new(self).poll(&mut TaskContext::from_waker(Waker::noop())) {
            Poll::Ready(Handled { outcome: Err(error), charged }) if error.kind() == ErrorKind::Timeout => {
                Handled { outcome: Err(too_late().with_may_have_run(error.may_have_run())), charged }
            }
            Poll::Ready(handled) => handled,
            Poll::Pending => Handled { outcome: Err(too_late().with_may_have_run(true)), charged: 0 },
        }
    }

    fn withdraw(&mut self) {
        self.session.account.withdraw(self.serial);
        self.stop = None;
    }
}

impl Future for Running {
    type Output = Handled;

    fn poll(mut self: Pin<&mut Self>, cx: &mut TaskContext<'_>) -> Poll<Handled> {
        let poll = self.handling.as_mut().expect("it is polled only until it ends").as_mut().poll(cx);
        if poll.is_ready() {
            self.handling = None;
        }
        poll
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(handling) = self.handling.take() else { return };
        self.withdraw();
        self.session.departures.cancel(self.serial);
        let (departures, serial) = (self.session.departures.clone(), self.serial);
        let rest = async move {
            let charged = handling.await.charged;
            departures.forget(serial);
            charged
        };
        self.session.account.abandon(std::iter::once(self.serial));
        // There is no runtime if this is dropped because the runtime is.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.session.state().abandoned.spawn_on(rest, &runtime);
        }
    }
}

/// Gives `None` if `deadline` comes first. An HTTP client has no deadline of its own to end the call by.
async fn by<T>(deadline: Option<Instant>, work: impl Future<Output = T> + Unpin) -> Option<T> {
    match deadline {
        Some(deadline) => Box::pin(timeout_at(deadline, work)).await.ok(),
        None => Some(work.await),
    }
}

fn too_late() -> Error {
    Error::of(ErrorKind::Timeout, "the call's deadline passed")
}
