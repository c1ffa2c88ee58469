//! A server's `around_call` hooks.
//!
//! The rest of the call does not run inside the hooks' future, but beside it on the same task. `next.run` only starts
//! it and waits for it. So whatever a hook drops, spawns or returns, the method is polled to its end, and we know
//! whether it ran.

use std::any::Any;
use std::fmt;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use hrpc_core::dialect::Response;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::hooked_stream::HookedStream;
use super::{Dispatcher, Handled, Handler, IncomingCall, Request, result_stream};
use crate::lock;
use crate::reply::Reply;
use crate::server::context::{Context, within};
use crate::server::departures::GivenUp;
use crate::server::scheduler::Ticket;
use crate::server::stop::Stop;
use crate::server::telemetry::Subject;

/// A call whose arguments are not decoded yet, as a server's
/// [`around_call`](crate::server::ServerBuilder::around_call) hook sees it.
///
/// Where only the arguments tell overloads or services apart, as on V3, it names the first that has the method's name.
pub struct ServerCall(IncomingCall);

/// The rest of a call on a server: the later hooks, decoding, the retry cache and the method.
pub struct ServerNext {
    handler: Arc<Handler>,
    /// The index of the hook that it runs.
    hook: usize,
    start: oneshot::Sender<Start>,
}

pub(super) type AroundCall = Arc<dyn Fn(ServerCall, ServerNext) -> Hooked + Send + Sync>;
pub(super) type Hooked = Pin<Box<dyn Future<Output = Result<Reply>> + Send>>;
/// Ends the wait in `next.run`.
pub(super) type Waiter = oneshot::Sender<Result<()>>;

/// The method's context, and where to say how it ended.
type Start = (Context, Waiter);

/// What ends the hooks' time on the call's own task.
enum Turn {
    Answered(Result<Reply>),
    /// They go on waiting, on the task that writes the result stream.
    Streaming(Response, Waiter),
}

/// Methods that run on after their hooks have answered.
#[derive(Default)]
pub(in crate::server) struct Detached(Mutex<JoinSet<()>>);

impl ServerCall {
    /// The name on the wire of the protocol that was called. For a raw call it is the peer's own text.
    pub fn protocol(&self) -> &str {
        self.0.protocol()
    }

    /// The method's name on the wire. For a raw call it is the peer's own text.
    pub fn method(&self) -> &str {
        self.0.method()
    }

    /// Who calls, and what they sent along.
    pub fn context(&self) -> &Context {
        self.0.context()
    }

    /// Lets later hooks and the handler read `value` with [`Context::value`].
    #[must_use]
    pub fn attach(self, value: impl Any + Send + Sync) -> Self {
        Self(self.0.attach(value))
    }
}

impl ServerNext {
    /// Runs the rest of the call, to the end of its result stream if it has one. A panic in it is an error.
    ///
    /// Dropping the future only stops the waiting: a method that has started runs on, unless it is marked `cancel`.
    pub async fn run(self, call: ServerCall) -> Result<Reply> {
        let handler = self.handler.clone();
        let Some(hook) = handler.hooks.around_call.get(self.hook) else {
            let (ended, outcome) = oneshot::channel();
            // If this fails, `ended` is dropped with it.
            let _ = self.start.send((call.0.into_context(), ended));
            let over = |_| Error::of(ErrorKind::Stopped, "the call has been answered already");
            return outcome.await.map_err(over)?.map(|()| Reply(None));
        };
        let mut hooked = handler.telemetry.catching(|| hook(call, Self { hook: self.hook + 1, ..self }))?;
        poll_fn(|cx| handler.telemetry.catching(|| hooked.as_mut().poll(cx))?).await
    }
}

impl Dispatcher {
    /// As [`handle`](Self::handle), with the hooks between the access rules and the rest.
    pub(super) async fn handle_in_hooks(self: Arc<Self>, request: Request, mut ticket: Ticket) -> Handled {
        let (route, trace) = (request.header.route(), request.header.trace.clone());
        if let Err(refusal) = self.authorize(&request.header) {
            return self.finish(route, Err(refusal), &mut ticket);
        }
        let subject = Subject::of(&request.header.target, None);
        // A hook may wait. The bounds, the deadline and a cancel must still be able to keep the method from starting.
        ticket.schedule(|| (self.need(&request.header, &request.context), subject.clone()));
        let ticket = Arc::new(ticket);

        let mut context = Some(request.context.clone());
        let call = ServerCall(IncomingCall::new(self.handler.catalog.clone(), subject, request.context.clone()));
        let (start, mut started) = oneshot::channel();
        let mut hooks: Hooked = Box::pin(ServerNext { handler: self.handler.clone(), hook: 0, start }.run(call));
        let (mut unstarted, mut running, mut ended) = (Some(request), None, None);
        let turn = poll_fn(|cx| {
            loop {
                let entered = trace.as_ref().map(|trace| trace.span.enter());
                let answer = within(&mut context, || hooks.as_mut().poll(cx));
                drop(entered);
                if let Poll::Ready(answer) = answer {
                    return Poll::Ready(Turn::Answered(answer));
                }
                if unstarted.is_some() {
                    let start = ready!(Pin::new(&mut started).poll(cx)).ok();
                    let rest = |(request, start)| Box::pin(self.clone().run_rest(request, ticket.clone(), start));
                    running = unstarted.take().zip(start).map(rest);
                }
                let Some(rest) = &mut running else { return Poll::Pending };
                let (outcome, waiter) = ready!(rest.as_mut().poll(cx));
                running = None;
                match outcome {
                    Ok(response) if response.payload.stream().is_some() => {
                        return Poll::Ready(Turn::Streaming(response, waiter));
                    }
                    outcome => {
                        let _unheard = waiter.send(outcome.as_ref().map(drop).map_err(Error::clone));
                        ended = Some(outcome);
                    }
                }
            }
        })
        .await;
        let outcome = match turn {
            Turn::Answered(answer) => reconcile(answer, ended, running.is_some()),
            Turn::Streaming(response, waiter) => {
                let _entered = trace.as_ref().map(|trace| trace.span.enter());
                let hooked = |items| {
                    let items = Box::pin(HookedStream::new(items, hooks, waiter));
                    within(&mut context, || result_stream::in_context(items, self.handler.telemetry.clone()))
                };
                if let Some(slot) = response.payload.stream() {
                    slot.wrap(hooked);
                }
                Ok(response)
            }
        };
        if let Some(rest) = running {
            ticket.abandon();
            self.handler.detached.spawn(async move { drop(rest.await) });
        }
        match Arc::into_inner(ticket) {
            Some(mut ticket) => self.finish(route, outcome, &mut ticket),
            None => Handled { outcome, charged: 0 },
        }
    }

    /// What `next.run` starts.
    async fn run_rest(
        self: Arc<Self>,
        mut request: Request,
        ticket: Arc<Ticket>,
        start: Start,
    ) -> (Result<Response>, Waiter) {
        let (context, mut waiter) = start;
        let given_up = Arc::<Stop>::default();
        request.context = context.with_value(GivenUp(given_up.clone()));
        let callers_stop = request.stop.take();
        let stop;
        (stop, request.stop) = callers_stop.is_some().then(oneshot::channel).unzip();
        let watching = async {
            let cancelled = async move {
                let Some(callers_stop) = callers_stop else { return pending().await };
                let _dropped = callers_stop.await;
            };
            tokio::select! {
                () = waiter.closed() => ticket.withdraw(),
                () = cancelled => {}
            }
            given_up.raise();
            drop(stop);
            pending().await
        };
        let Request { header, context, payload, stop: stopped } = request;
        let (mut context, mut body) = (Some(context), super::Body { payload, stop: stopped });
        let outcome = tokio::select! {
            biased;
            outcome = watching => outcome,
            outcome = self.call_in_context(&header, &mut context, &mut body, &ticket) => outcome,
        };
        (outcome, waiter)
    }
}

/// What the caller is told, given the hooks' `answer` and how the rest of the call has `ended`, if it has.
pub(super) fn reconcile<T>(answer: Result<Reply>, ended: Option<Result<T>>, has_started: bool) -> Result<T> {
    let may_have_run =
        has_started || ended.as_ref().is_some_and(|ended| ended.as_ref().err().is_none_or(Error::may_have_run));
    let error = match (answer, ended) {
        (Ok(_), Some(Ok(response))) => return Ok(response),
        (Ok(_), _) => Error::other("an `around_call` hook returned the reply of another call"),
        (Err(error), Some(Err(own))) if error.is_same(&own) => return Err(error),
        (Err(error), _) => error,
    };
    Err(error.answered_by_hook(may_have_run))
}

impl Detached {
    fn spawn(&self, method: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = lock(&self.0);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(method);
    }

    /// Dropping the set stops those that are still running.
    pub(in crate::server) fn take(&self) -> JoinSet<()> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl fmt::Debug for ServerCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerCall")
            .field("protocol", &self.protocol())
            .field("method", &self.method())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for ServerNext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerNext").finish_non_exhaustive()
    }
}
