//! The Handler: turns a request into a response. It knows no socket. [`Dispatcher::call`] has the steps in order.

mod around;
mod decode;
mod first_poll;
mod health;
mod hooked_stream;
mod hooks;
mod listing;
mod method_stats;
mod result_stream;
mod retry_cache;
mod service;

use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::pin::{Pin, pin};
use std::sync::Arc;

use hrpc_core::catalog::{Catalog, Route};
use hrpc_core::dialect::{self, CallIds, Dialect, Response, Target};
use hrpc_core::format::{Format, Limits};
use hrpc_core::payload::Payload;
use hrpc_core::protocol::Job;
use hrpc_core::table::{Method, Repeat};
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

pub use around::{ServerCall, ServerNext};
pub(super) use health::Health;
pub(super) use hooks::Hooks;
pub use hooks::IncomingCall;
pub(super) use listing::Listing;
pub(super) use method_stats::MethodStats;
pub(super) use retry_cache::RetryCache;
pub use service::Service;
pub(super) use service::{Served, Services};

use super::access::Permits;
use super::context::{Context, Origin, within};
use super::scheduler::{Account, Memory, Need, SMALL, TINY, Ticket, UserKey};
use super::telemetry::{Refusal, Subject, Telemetry, Trace};
use around::Detached;
use retry_cache::{Attempt, Key};
use service::OwnServices;

/// What all of a server's calls are handled with.
pub(super) struct Handler {
    pub catalog: Arc<Catalog>,
    services: Services,
    hooks: Hooks,
    retry_cache: Arc<RetryCache>,
    telemetry: Arc<Telemetry>,
    methods: Vec<Vec<MethodStats>>,
    raw_calls: MethodStats,
    user_keys: RandomState,
    /// The entry of `hrpc.Health` in the catalog.
    health: Option<usize>,
    pub detached: Detached,
}

/// The Handler for the calls of one connection.
pub(super) struct Dispatcher {
    handler: Arc<Handler>,
    pub origin: Arc<Origin>,
    /// What the access rules say of the caller. `None` on a server without rules.
    permits: Result<Option<Box<Permits>>>,
    /// Whose turns its calls take, unless `fair_by` says otherwise.
    pub user: UserKey,
    own_services: Arc<OwnServices>,
    format: Format,
    retry_cache: dialect::CacheScope,
    pub carries_state_id: bool,
    opened: Instant,
}

/// A call whose arguments are not decoded yet.
pub(super) struct Request {
    pub header: RequestHeader,
    pub context: Context,
    pub payload: Payload,
    /// Dropping its sender stops the method, if that is marked `cancel`.
    pub stop: Option<oneshot::Receiver<()>>,
}

pub(super) struct RequestHeader {
    pub target: Target,
    pub received: Instant,
    /// How much memory the request takes.
    pub bytes: usize,
    pub trace: Option<Arc<Trace>>,
}

/// The parts of a request that its steps use up.
struct Body {
    payload: Payload,
    stop: Option<oneshot::Receiver<()>>,
}

pub(super) struct Handled {
    pub outcome: Result<Response>,
    /// How many bytes of it the Scheduler has charged to the connection as unsent.
    pub charged: usize,
}

impl Handler {
    pub(super) fn new(
        catalog: Arc<Catalog>,
        services: Services,
        hooks: Hooks,
        retry_cache: Arc<RetryCache>,
        telemetry: Arc<Telemetry>,
    ) -> Arc<Self> {
        let entries = catalog.entries().iter();
        let methods =
            entries.map(|entry| entry.table.methods.iter().map(|_| MethodStats::default()).collect()).collect();
        let health = catalog.entries().iter().position(|entry| hrpc_core::health::is_built_in(&entry.table));
        let (raw_calls, user_keys, detached) = Default::default();
        Arc::new(Self {
            catalog,
            services,
            hooks,
            retry_cache,
            telemetry,
            methods,
            raw_calls,
            user_keys,
            health,
            detached,
        })
    }

    /// What was learned of a method, or of all raw calls.
    #[inline]
    pub(super) fn stats(&self, route: Option<Route>) -> &MethodStats {
        route.map_or(&self.raw_calls, |route| &self.methods[route.entry][route.method])
    }

    /// Whether a call asks for the server's health. No rule or hook applies to it, and it waits for no turn.
    #[inline]
    pub(super) fn is_probe(&self, target: &Target) -> bool {
        matches!(target, Target::Methods(routes) if routes.iter().all(|route| Some(route.entry) == self.health))
    }

    /// Whether any method that a call may be for has `property`.
    #[inline(always)]
    pub(super) fn any_method(&self, target: &Target, property: impl Fn(&Method) -> bool) -> bool {
        let Target::Methods(routes) = target else { return false };
        match routes[..] {
            [only] => property(self.catalog.method(only)),
            ref overloads => overloads.iter().any(|&route| property(self.catalog.method(route))),
        }
    }
}

impl RequestHeader {
    /// Its method, or the first of several overloads. A raw call has none.
    #[inline]
    pub(super) fn route(&self) -> Option<Route> {
        if let Target::Methods(routes) = &self.target { routes.first().copied() } else { None }
    }
}

impl Dispatcher {
    /// For a connection whose caller is not known yet.
    pub(super) fn new(handler: Arc<Handler>, dialect: &Dialect, limits: Limits, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            origin: Arc::new(origin),
            permits: Ok(None),
            user: 0,
            own_services: Arc::new(OwnServices::new(&handler.services)),
            format: Format { objects: dialect.rules().objects(), limits },
            retry_cache: dialect.rules().retry_cache(),
            carries_state_id: dialect.rules().carries_state_id(),
            opened: Instant::now(),
            handler,
        })
    }

    /// For the same connection, once the access rules have spoken of its caller.
    pub(super) fn admitted(&self, origin: Origin, permits: Result<Option<Box<Permits>>>) -> Arc<Self> {
        let user = self.handler.user_keys.hash_one((origin.is_proved(), origin.user.as_ref().map(|user| user.name())));
        let (handler, own_services, format) = (self.handler.clone(), self.own_services.clone(), self.format.clone());
        Arc::new(Self { handler, origin: Arc::new(origin), permits, user, own_services, format, ..*self })
    }

    /// Has the Scheduler find `request` its turn.
    pub(super) fn submit(&self, account: &Arc<Account>, serial: u64, request: &Request) -> Ticket {
        let Request { header, context, .. } = request;
        account.submit(serial, self.need(header, context), Subject::of(&header.target, None))
    }

    /// Handles a request. The `around_call` hooks, if there are any, wrap all of [`call`](Self::call) but the rules.
    ///
    /// The steps borrow the parts of the request. An `async fn` keeps room for each argument twice, and every waiting
    /// call has such a future.
    pub(super) fn handle(
        self: Arc<Self>,
        request: Request,
        mut ticket: Ticket,
    ) -> impl Future<Output = Handled> + Send {
        let Request { header, context, payload, stop } = request;
        let (mut context, mut body) = (Some(context), Body { payload, stop });
        async move {
            if !self.handler.hooks.around_call.is_empty() && !self.handler.is_probe(&header.target) {
                let request =
                    Request { header, context: context.unwrap_or_default(), payload: body.payload, stop: body.stop };
                return Box::pin(self.handle_in_hooks(request, ticket)).await;
            }
            let outcome = self.call_in_context(&header, &mut context, &mut body, &ticket).await;
            self.finish(header.route(), outcome, &mut ticket)
        }
    }

    async fn call_in_context(
        &self,
        header: &RequestHeader,
        context: &mut Option<Context>,
        body: &mut Body,
        ticket: &Ticket,
    ) -> Result<Response> {
        self.in_context(header, context, ticket, pin!(self.call(header, body, ticket))).await
    }

    /// A panic of the user's code, in a destructor too, fails this call alone.
    fn in_context(
        &self,
        header: &RequestHeader,
        context: &mut Option<Context>,
        ticket: &Ticket,
        mut call: Pin<&mut impl Future<Output = Result<Response>>>,
    ) -> impl Future<Output = Result<Response>> {
        poll_fn(move |cx| {
            let entered = header.trace.as_ref().map(|trace| trace.span.enter());
            let poll = within(context, || self.handler.telemetry.catching(|| call.as_mut().poll(cx)))?;
            drop(entered);
            if poll.is_pending() {
                self.adopt(header, context, ticket);
            }
            poll
        })
    }

    /// Has the Scheduler count a call that started at once, and has outlasted its first poll.
    fn adopt(&self, header: &RequestHeader, context: &Option<Context>, ticket: &Ticket) {
        if let (false, Some(context)) = (ticket.is_known(), context) {
            ticket.adopt(self.need(header, context), Subject::of(&header.target, None));
        }
    }

    #[inline(always)]
    fn finish(&self, route: Option<Route>, mut outcome: Result<Response>, ticket: &mut Ticket) -> Handled {
        let mut bytes = size(&outcome);
        self.handler.stats(route).note_reply(bytes);
        if bytes > SMALL && ticket.scheduler().is_out_of_memory() {
            (outcome, bytes) = (Err(ticket.scheduler().refused(Refusal::Output)), 0);
        }
        Handled { outcome, charged: ticket.finish(bytes) }
    }

    /// The way of a call: the access rules, its turn, decoding, and then [`run`](Self::run).
    async fn call(&self, header: &RequestHeader, body: &mut Body, ticket: &Ticket) -> Result<Response> {
        // Large arguments must wait for memory, whatever they are for.
        let is_probe = self.handler.is_probe(&header.target) && body.payload.len() <= TINY;
        if !is_probe {
            self.authorize(header)?;
        }
        let call = pin!(async move {
            let (job, route) = self.decode(header, &mut body.payload, ticket).await?;
            let method = route.map(|route| self.handler.catalog.method(route));
            let stop = body.stop.take().filter(|_| method.is_some_and(|method| method.cancel));
            let cached = self.is_cached(method).then(Context::current).flatten().and_then(|context| context.ids());
            if is_probe || (stop.is_none() && cached.is_none() && self.handler.hooks.before_call.is_empty()) {
                return self.invoke(header, job, ticket).await;
            }
            // Boxed, so that the calls that need none of it stay small.
            Box::pin(until_stopped(stop, self.run(header, route, cached, job, ticket))).await
        });
        if is_probe || !ticket.is_known() {
            return call.await;
        }
        ticket.start(|| self.memory(header)).await?;
        self.handler.stats(header.route()).timing(call).await
    }

    #[inline]
    fn authorize(&self, header: &RequestHeader) -> Result<()> {
        let permits = self.permits.as_ref().map_err(Error::clone)?;
        permits.as_ref().map_or(Ok(()), |permits| permits.check_target(&header.target))
    }

    /// The hooks, the retry cache and the method. The hooks come first: a caller that they refuse must neither read
    /// the cache nor leave a trace in it.
    async fn run(
        &self,
        header: &RequestHeader,
        route: Option<Route>,
        cached: Option<CallIds>,
        job: Job,
        ticket: &Ticket,
    ) -> Result<Response> {
        let Handler { hooks, catalog, retry_cache, telemetry, .. } = &*self.handler;
        let context = hooks.before_call(catalog, Subject::of(&header.target, route)).await?;
        let Some(ids) = cached else { return context.scope(self.invoke(header, job, ticket)).await };
        let key = Key::new(&self.origin, route.ok_or(&header.target), &ids);
        match retry_cache.begin(key, self.opened, ids.age)? {
            Attempt::First(mut first) => {
                let mut method = pin!(context.scope(self.invoke(header, job, ticket)));
                let outcome = poll_fn(|cx| telemetry.catching(|| method.as_mut().poll(cx))?).await;
                first.record(&outcome);
                outcome
            }
            Attempt::Repeat(first) => {
                ticket.release_thread();
                let _logged = telemetry.catching(|| drop(job));
                first.outcome().await
            }
        }
    }

    /// Runs the method itself.
    async fn invoke(&self, header: &RequestHeader, job: Job, ticket: &Ticket) -> Result<Response> {
        let result = match job {
            Job::Async(method) => {
                ticket.release_thread();
                header.trace.iter().for_each(|trace| trace.note_started());
                method.await
            }
            Job::Blocking(method) => Box::pin(self.invoke_on_thread(header, method, ticket)).await,
        };
        self.respond(result)
    }

    /// Adds what the current context has for the reply.
    #[inline]
    fn respond(&self, result: Result<Payload>) -> Result<Response> {
        if let Some(stream) = result.as_ref().ok().and_then(Payload::stream) {
            stream.wrap(|items| result_stream::in_context(items, self.handler.telemetry.clone()));
        }
        let extras =
            self.carries_state_id.then(Context::current).flatten().and_then(|context| context.take_reply_extras());
        result.map(|payload| Response { extras, payload })
    }

    async fn invoke_on_thread(
        &self,
        header: &RequestHeader,
        method: Box<dyn FnOnce() -> Result<Payload> + Send>,
        ticket: &Ticket,
    ) -> Result<Payload> {
        ticket.take_thread(Memory { expansion: 0, ..self.memory(header) }).await?;
        header.trace.iter().for_each(|trace| trace.note_started());
        self.on_thread(method).await?
    }

    /// Runs a user's code on a thread, in the current context and span.
    async fn on_thread<T: Send + 'static>(&self, code: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let (mut context, span, telemetry) =
            (Context::current(), tracing::Span::current(), self.handler.telemetry.clone());
        let thread = move || telemetry.catching(move || within(&mut context, || span.in_scope(code)));
        // Panics are caught inside, so a thread fails only if it never ran.
        let never_ran = |_| Error::of(ErrorKind::Busy, "the server's runtime is shutting down");
        tokio::task::spawn_blocking(thread).await.map_err(never_ran)?
    }

    /// Whether a repeat of a call that has ids must be answered from the retry cache.
    #[inline]
    fn is_cached(&self, method: Option<&Method>) -> bool {
        match self.retry_cache {
            dialect::CacheScope::Nowhere => false,
            // On such a dialect a call has ids only if its client counts on the cache.
            dialect::CacheScope::SameServer => true,
            dialect::CacheScope::Anywhere => method.is_some_and(|method| method.repeat == Repeat::AtMostOnce),
        }
    }

    fn need(&self, header: &RequestHeader, context: &Context) -> Need {
        let Handler { hooks, telemetry, user_keys, .. } = &*self.handler;
        let fair_by = hooks.fair_by.as_ref().filter(|_| !self.handler.is_probe(&header.target));
        let chosen = fair_by.and_then(|key| telemetry.catching(|| key(context, user_keys)).ok());
        let (received, deadline) = (header.received, context.deadline());
        Need {
            user: chosen.map_or(self.user, |key| user_keys.hash_one((self.origin.is_proved(), key))),
            // A hook may wait, and must not keep a thread idle meanwhile.
            thread: !hooks.may_wait() && self.handler.any_method(&header.target, |method| method.blocking),
            input: if header.bytes > TINY { header.bytes } else { 0 },
            received,
            deadline,
            late_at: deadline.map(|deadline| self.handler.stats(header.route()).late_at(received, deadline)),
        }
    }

    fn memory(&self, header: &RequestHeader) -> Memory {
        let stats = self.handler.stats(header.route());
        let expansion = decode::expected_expansion(stats, header.bytes).min(self.format.limits.expansion);
        Memory { expansion, has_large_reply: stats.has_large_reply() }
    }
}

/// Runs `call` to its end, or if it has a `stop`, until that one's sender is dropped or the deadline passes.
async fn until_stopped(
    stop: Option<oneshot::Receiver<()>>,
    call: impl Future<Output = Result<Response>>,
) -> Result<Response> {
    let Some(stop) = stop else { return call.await };
    let stopped = async {
        match Context::current().and_then(|context| context.deadline()) {
            Some(deadline) => drop(timeout_at(deadline, stop).await),
            None => drop(stop.await),
        }
    };
    tokio::select! {
        biased;
        () = stopped => Err(Error::of(ErrorKind::Timeout, "the call was cancelled").with_may_have_run(true)),
        outcome = call => outcome,
    }
}

/// About how many bytes the reply will have.
#[inline]
fn size(outcome: &Result<Response>) -> usize {
    match outcome {
        Ok(response) => response.payload.len(),
        Err(error) => error.message().len() + error.detail().map_or(0, |detail| detail.len()),
    }
}
