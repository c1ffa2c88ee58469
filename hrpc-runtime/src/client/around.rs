//! A client's `around_call` hooks.
//!
//! `next.run` only asks for a run. The caller's own future makes it, and so knows what the earlier runs did.

use std::fmt;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;

use hrpc_core::dialect::Extras;
use hrpc_core::stream::StreamSlot;
use hrpc_core::table::Table;
use hrpc_core::user::User;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::connection::{EarlierRun, Request};
use super::hooks::OutgoingCall;
use super::pool::Pool;
use super::stub::{self, Stub};
use super::trace::Progress;
use super::{CallOptions, ClientBuilder};
use crate::alarm::{after, earlier, sleep_until};
use crate::reply::Reply;
use crate::transport::Address;

/// A call whose arguments are encoded, as a client's [`around_call`](ClientBuilder::around_call) hook sees it.
#[derive(Clone)]
pub struct ClientCall {
    table: Arc<Table>,
    method: usize,
    user: User,
    address: Address,
    extras: Option<Arc<Extras>>,
    deadline: Option<Instant>,
    /// The deadline that no hook can put off.
    limit: Option<Instant>,
}

/// The rest of a call on a client: the later hooks, and then its attempts.
#[derive(Clone)]
pub struct ClientNext {
    pool: Arc<Pool>,
    /// The index of the hook that it runs.
    hook: usize,
    runs: mpsc::UnboundedSender<Run>,
}

pub(super) type AroundCall =
    Arc<dyn Fn(ClientCall, ClientNext) -> Pin<Box<dyn Future<Output = Result<Reply>> + Send>> + Send + Sync>;

type Run = (ClientCall, oneshot::Sender<Result<Reply>>);

/// What a client's [`Reply`] holds. The progress tells which call it belongs to.
struct Answer(Arc<Progress>, stub::Reply);

impl ClientBuilder {
    /// Wraps each call, with all its attempts. `hook` passes it on with [`next.run(call)`](ClientNext::run), and may
    /// first set its metadata or deadline, or run it again. The first added is the outermost.
    ///
    /// The call's deadline bounds the hook too. Calls that the hook makes through the same client go through it again.
    pub fn around_call<F>(mut self, hook: impl Fn(ClientCall, ClientNext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        self.settings.hooks.around_call.push(Arc::new(move |call, next| Box::pin(hook(call, next))));
        self
    }
}

impl ClientCall {
    /// The protocol's name on the wire.
    pub fn protocol(&self) -> &str {
        &self.table.name
    }

    /// The method's name on the wire.
    pub fn method(&self) -> &str {
        &self.table.methods[self.method].name
    }

    /// Who calls.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The address that the proxy was made with.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The value that [`CallOptions`] or an earlier hook set under `key`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.extras.as_ref()?.metadata.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Sets the value under `key`. Only Native carries metadata.
    pub fn set_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.outgoing().set_metadata(key, value);
    }

    /// Sets Hadoop's caller context. Native and V9 carry it.
    pub fn set_caller_context(&mut self, context: impl Into<String>) {
        self.outgoing().set_caller_context(context);
    }

    /// When the call must be over.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Takes the place of the call's timeout. It cannot put off a [`CallOptions::deadline`], or an inherited one.
    pub fn set_deadline(&mut self, deadline: impl Into<Instant>) {
        self.deadline = earlier(Some(deadline.into()), self.limit);
    }

    fn outgoing(&mut self) -> OutgoingCall<'_> {
        let Self { table, method, user, address, extras, .. } = self;
        OutgoingCall { protocol: &table.name, method: &table.methods[*method].name, user, address, extras }
    }
}

impl ClientNext {
    /// Runs the rest of the call. Dropping the future gives this run up, as dropping a call does.
    ///
    /// A further run starts when the last has ended, and has the same ids. So an `at_most_once` method that ran is
    /// answered from the retry cache, and any other method runs again. It fails if an argument stream has been read.
    pub fn run(&self, call: ClientCall) -> impl Future<Output = Result<Reply>> + Send + use<> {
        let next = self.clone();
        async move {
            if let Some(hook) = next.pool.settings.hooks.around_call.get(next.hook).cloned() {
                return hook(call, Self { hook: next.hook + 1, ..next }).await;
            }
            let (ended, outcome) = oneshot::channel();
            // If this fails, `ended` is dropped with it.
            let _ = next.runs.send((call, ended));
            outcome.await.unwrap_or_else(|_| Err(Error::of(ErrorKind::Stopped, "the call is over already")))
        }
    }
}

/// Makes the call of `method` that `request` is, through the hooks.
pub(super) async fn run(
    stub: &Stub,
    method: usize,
    request: &Request,
    progress: &Arc<Progress>,
    started: Instant,
    deadline: Option<Instant>,
) -> Result<stub::Reply> {
    let Stub { client, address, table, .. } = stub;
    let call = ClientCall {
        table: table.clone(),
        method,
        user: client.identity.user()?.clone(),
        address: address.clone(),
        extras: request.extras.clone(),
        deadline,
        limit: CallOptions::latest_deadline(&client.pool.settings),
    };
    let (sender, asked) = mpsc::unbounded_channel();
    let hooks = ClientNext { pool: client.pool.clone(), hook: 0, runs: sender }.run(call);
    let mut runs = Runs { stub, request, progress, started, deadline, count: 0, ran_on: None, sends: None };
    let answer = tokio::select! {
        biased;
        answer = hooks => answer,
        late = runs.serve(asked) => Err(late),
    };
    let may_have_run = runs.ran_on.is_some() || (runs.has_sent());
    let own = |reply: Reply| {
        let answer = reply.0.and_then(|answer| answer.downcast::<Answer>().ok());
        let answer = answer.filter(|answer| Arc::ptr_eq(&answer.0, progress)).map(|answer| answer.1);
        answer.ok_or_else(|| Error::of(ErrorKind::Config, "an `around_call` hook returned the reply of another call"))
    };
    answer.and_then(own).map_err(|error| error.with_may_have_run(may_have_run).out_of_call())
}

/// The runs of one call.
struct Runs<'a> {
    stub: &'a Stub,
    request: &'a Request,
    progress: &'a Arc<Progress>,
    started: Instant,
    /// As it was before any hook.
    deadline: Option<Instant>,
    /// How many attempts they have made.
    count: u32,
    /// Set once a run may have reached the method.
    ran_on: Option<EarlierRun>,
    /// While a run is going on: how many attempts had been sent before it.
    sends: Option<u32>,
}

impl Runs<'_> {
    /// Whether the run that is going on has sent anything.
    fn has_sent(&self) -> bool {
        self.sends.is_some_and(|before| self.progress.sends() > before)
    }

    /// Makes the runs that are asked for. Ends only if the hooks let the deadline pass with none going on.
    async fn serve(&mut self, mut asked: mpsc::UnboundedReceiver<Run>) -> Error {
        let mut until = self.deadline;
        loop {
            let next = async {
                let Some(run) = asked.recv().await else { return pending().await };
                run
            };
            let (call, mut waiter) = tokio::select! {
                biased;
                run = next => run,
                slept = sleep_until(until) => {
                    let late = Error::of(ErrorKind::Timeout, "the deadline passed in an `around_call` hook");
                    return slept.err().unwrap_or(late);
                }
            };
            until = until.zip(call.deadline).map(|(until, deadline)| until.max(deadline));
            self.sends = Some(self.progress.sends());
            let outcome = tokio::select! {
                biased;
                () = waiter.closed() => None,
                outcome = self.run(call) => Some(outcome),
            };
            if let Some(limits) = &self.request.stream_limits {
                // An argument stream may outlast the client's timeout, which then begins anew.
                let anew = earlier(limits.deadline, after(Instant::now(), limits.credit_timeout));
                until = until.zip(anew).map(|(until, anew)| until.max(anew));
            }
            let may_have_run = match &outcome {
                Some(outcome) => outcome.as_ref().err().is_none_or(Error::may_have_run),
                None => self.has_sent(),
            };
            self.sends = None;
            if may_have_run && self.ran_on.is_none() {
                self.ran_on = Some(EarlierRun { connection: self.progress.take_connection(), started: self.started });
            }
            if let Some(outcome) = outcome {
                let _unheard =
                    waiter.send(outcome.map(|reply| Reply(Some(Box::new(Answer(self.progress.clone(), reply))))));
                // The hooks must see it before the deadline is looked at, which may be what ended the run.
                tokio::task::yield_now().await;
            }
        }
    }

    async fn run(&mut self, call: ClientCall) -> Result<stub::Reply> {
        if self.request.arguments.stream().is_some_and(StreamSlot::is_taken) {
            let message = "the call cannot be run again, as its argument stream has been read";
            return Err(Error::of(ErrorKind::Config, message).with_may_have_run(self.ran_on.is_some()));
        }
        let mut request =
            Request { extras: call.extras, earlier_run: self.ran_on.clone().map(Box::new), ..self.request.clone() };
        request.ids.retry = request.ids.retry.saturating_add(self.count);
        if let Some(limits) = request.stream_limits.as_mut().filter(|_| call.deadline != self.deadline) {
            limits.deadline = call.deadline;
        }
        self.count += 1;
        let mut request = Arc::new(request);
        let outcome = self.stub.run(&mut request, Instant::now(), call.deadline).await;
        self.count = (request.ids.retry - self.request.ids.retry).saturating_add(1);
        outcome
    }
}

impl fmt::Debug for ClientCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCall")
            .field("protocol", &self.protocol())
            .field("method", &self.method())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for ClientNext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientNext").finish_non_exhaustive()
    }
}
