//! A server's `around_call` hooks.
//!
//! The rest of the call does not run inside the hooks' future, but beside it on the same task. `next.run` only starts
//! it and waits for it. So whatever a hook drops, spawns or returns, the method is polled to its end, and we know
//! whether it ran.

use std::any::Any;
use std::fmt;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

use hrpc_core::dialect::Response;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::{Dispatcher, Handled, Handler, IncomingCall, Request};
use crate::lock;
use crate::reply::Reply;
use crate::server::context::{Context, within};
use crate::server::scheduler::Ticket;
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

pub(super) type AroundCall =
    Arc<dyn Fn(ServerCall, ServerNext) -> Pin<Box<dyn Future<Output = Result<Reply>> + Send>> + Send + Sync>;

/// The method's context, and where to say how it ended.
type Start = (Context, oneshot::Sender<Result<()>>);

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
    /// Runs the rest of the call. A panic in it is an error.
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
    pub(super) async fn handle_in_hooks(self: Arc<Self>, request: Request, ticket: Ticket) -> Handled {
        let (route, trace) = (request.header.route(), request.header.trace.clone());
        if let Err(refusal) = self.authorize(&request.header) {
            return self.finish(route, Err(refusal), ticket);
        }
        let subject = Subject::of(&request.header.target, None);
        if !ticket.is_known() {
            ticket.adopt(self.need(&request.header, &request.context), subject.clone());
        }
        let ticket = Arc::new(ticket);

        let mut context = Some(request.context.clone());
        let call = ServerCall(IncomingCall::new(self.handler.catalog.clone(), subject, request.context.clone()));
        let (start, mut started) = oneshot::channel();
        let mut hooks = pin!(ServerNext { handler: self.handler.clone(), hook: 0, start }.run(call));
        let (mut unstarted, mut running, mut ended) = (Some(request), None, None);
        let answer = poll_fn(|cx| {
            loop {
                let entered = trace.as_ref().map(|trace| trace.span.enter());
                let answer = within(&mut context, || hooks.as_mut().poll(cx));
                drop(entered);
                if answer.is_ready() {
                    return answer;
                }
                if unstarted.is_some() {
                    let start = ready!(Pin::new(&mut started).poll(cx)).ok();
                    let rest = |(request, start)| Box::pin(self.clone().run_rest(request, ticket.clone(), start));
                    running = unstarted.take().zip(start).map(rest);
                }
                let Some(rest) = &mut running else { return Poll::Pending };
                ended = Some(ready!(rest.as_mut().poll(cx)));
                running = None;
            }
        })
        .await;
        let outcome = reconcile(answer, ended, running.is_some());
        if let Some(rest) = running {
            self.handler.detached.spawn(async move { drop(rest.await) });
        }
        match Arc::into_inner(ticket) {
            Some(ticket) => self.finish(route, outcome, ticket),
            None => Handled { outcome, charged: 0 },
        }
    }

    /// What `next.run` starts.
    async fn run_rest(self: Arc<Self>, mut request: Request, ticket: Arc<Ticket>, start: Start) -> Result<Response> {
        let (context, mut waiter) = start;
        request.context = context;
        let callers_stop = request.stop.take();
        let stop;
        (stop, request.stop) = callers_stop.is_some().then(oneshot::channel).unzip();
        let watching = async {
            let cancelled = async move {
                let Some(callers_stop) = callers_stop else { return pending().await };
                let _dropped = callers_stop.await;
            };
            tokio::select! {
                () = waiter.closed() => {}
                () = cancelled => {}
            }
            drop(stop);
            pending().await
        };
        let outcome = tokio::select! {
            biased;
            outcome = watching => outcome,
            outcome = self.call_in_context(request, &ticket) => outcome,
        };
        let _unheard = waiter.send(outcome.as_ref().map(drop).map_err(Error::clone));
        outcome
    }
}

/// What the caller is told, given the hooks' `answer` and how the rest of the call has `ended`, if it has.
fn reconcile(answer: Result<Reply>, ended: Option<Result<Response>>, is_running: bool) -> Result<Response> {
    let may_have_run =
        is_running || ended.as_ref().is_some_and(|ended| ended.as_ref().err().is_none_or(Error::may_have_run));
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
