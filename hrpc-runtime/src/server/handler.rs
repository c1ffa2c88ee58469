//! The Handler: decodes a connection's calls and runs them, as many at once as the bounds allow.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use hrpc_core::catalog::Route;
use hrpc_core::dialect::{CallHeader, Dialect, RetryCache, Target};
use hrpc_core::format::Format;
use hrpc_core::payload::Payload;
use hrpc_core::protocol::Job;
use hrpc_core::reader::Reader;
use hrpc_core::table::Repeat;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::access::Permits;
use super::budget::{Acquiring, Charge, Share, TINY, poll_permit};
use super::context::{Context, Origin};
use super::hooks::{self, Subject};
use super::outlet::Outlet;
use super::queue::Call;
use super::retry_cache::Key;
use super::roster::Presence;
use super::running::{Running, Threads, Work, catching, size};
use super::service::{Dispatch, Served};
use super::shared::Shared;
use super::stats::Bound;
use super::trace::Trace;
use crate::raw::RawCall;

pub(super) struct Handler {
    server: Arc<Shared>,
    pub origin: Arc<Origin>,
    pub presence: Presence,
    /// `None` on a server without rules.
    pub permits: Option<Box<Permits>>,
    /// For each service that is made per connection, this connection's.
    own_services: Box<[OnceLock<Box<dyn Dispatch>>]>,
    format: Format,
    retry_cache: RetryCache,
    opened: Instant,
    outlet: Arc<Outlet>,
    threads: Arc<Threads>,
    expansion: Share,
    tasks: JoinSet<Finished>,
    /// Dropping one stops its `cancel` method. Java's call ids may repeat, so a serial number follows the id.
    stops: BTreeMap<(u64, u64), oneshot::Sender<()>>,
    spawned: u64,
    /// Serves every call of a turn that ends in its first poll.
    permit: Option<OwnedSemaphorePermit>,
    line: Option<Acquiring>,
    has_other_workers: bool,
    /// How long calls have run on the connection's own task in this turn.
    pub time_inline: Duration,
    /// When the call before ended there. The next is timed from then, which saves a look at the clock.
    last_inline: Option<Instant>,
}

pub(super) struct Finished {
    pub header: CallHeader,
    pub outcome: Result<Payload>,
    pub trace: Option<Box<Trace>>,
    serial: u64,
    _output: Option<Charge>,
}

struct Decoded {
    job: Job,
    route: Option<Route>,
    expansion: usize,
}

impl Handler {
    pub(super) fn new(
        server: Arc<Shared>,
        dialect: &Dialect,
        origin: Origin,
        presence: Presence,
        outlet: Arc<Outlet>,
    ) -> Self {
        let own = Semaphore::new(server.settings.handler_threads.div_ceil(2).min(Semaphore::MAX_PERMITS));
        Self {
            origin: Arc::new(origin),
            presence,
            permits: None,
            own_services: server.services.iter().map(|_| OnceLock::new()).collect(),
            format: Format { objects: dialect.rules().objects(), limits: server.settings.limits },
            retry_cache: dialect.rules().retry_cache(),
            opened: Instant::now(),
            threads: Arc::new(Threads { server: server.clone(), outlet: outlet.clone(), own }),
            outlet,
            expansion: server.expansion.share(),
            tasks: JoinSet::new(),
            stops: BTreeMap::new(),
            spawned: 0,
            permit: None,
            line: None,
            has_other_workers: Handle::current().metrics().num_workers() > 1,
            time_inline: Duration::ZERO,
            last_inline: None,
            server,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(super) fn is_cancellable(&self, route: Option<Route>) -> bool {
        route.is_some_and(|route| self.server.accepting.catalog.method(route).cancel)
    }

    /// Makes ready to [`start`](Self::start) `call`, or names the bound that it must wait for.
    pub(super) fn admit(&mut self, cx: &mut task::Context<'_>, call: &Call) -> Result<(), Bound> {
        if !self.outlet.has_room(self.server.habits(call.route())) {
            return Err(Bound::Output);
        }
        if self.expansion.is_over() || (call.arguments.len() > TINY && self.expansion.budget().is_spent()) {
            return Err(Bound::Expansion);
        }
        // As with the budgets, a connection may hold as many as are still free.
        if self.permit.is_none() && (self.is_idle() || self.tasks.len() < self.server.handlers.available_permits()) {
            self.permit = poll_permit(cx, &self.server.handlers, &mut self.line);
        }
        if self.permit.is_some() { Ok(()) } else { Err(Bound::Handlers) }
    }

    /// Starts a call that was admitted. If its outcome is known at once, the call is left for the reply.
    pub(super) fn start(&mut self, call: &mut Call) -> Option<Result<Payload>> {
        let last_inline = self.last_inline.take();
        let Decoded { mut job, route, expansion } = match catching(&self.server, || self.decode(call)) {
            Ok(Ok(decoded)) => decoded,
            Ok(Err(error)) | Err(error) => return Some(Err(error)),
        };
        if let Some(trace) = &mut call.trace {
            job = trace.follow(Subject::of(&call.target, route), job);
        }
        let context = Context::of_call(self.origin.clone(), call.deadline, call.header.ids, call.extras.clone());
        let on_thread = matches!(job, Job::Blocking(_));
        let mut work = self.work(call, job, route, &context);
        if let Some(trace) = &call.trace {
            work = trace.in_span(work);
        }
        let mut running = Running::new(work, context, route, on_thread);
        let habits = self.server.habits(route);
        // Most calls end in their first poll, and then need no task.
        if !on_thread && (habits.is_quick() || !self.has_other_workers) {
            let poll = || running.poll(&mut task::Context::from_waker(Waker::noop()), &self.server);
            let began = last_inline.unwrap_or_else(Instant::now);
            let poll = self.presence.while_inline(route, call.received, poll);
            let took = *self.last_inline.insert(Instant::now()) - began;
            habits.note_first_poll(took);
            self.time_inline += took;
            if let Poll::Ready(outcome) = poll {
                habits.note_outcome(&outcome);
                return Some(outcome);
            }
        }
        self.spawn(call, running, expansion);
        None
    }

    /// All that the call has to go through: the hooks, the retry cache, and `job`.
    fn work(&self, call: &Call, job: Job, route: Option<Route>, context: &Context) -> Work {
        let cached = self.cache_key(call, route).zip(call.header.ids).map(|(key, ids)| (key, self.opened, ids.age));
        if self.server.hooks.before_call.is_empty() {
            return admitted(&self.threads, job, route, context, cached);
        }
        let (threads, subject, context) = (self.threads.clone(), Subject::of(&call.target, route), context.clone());
        // Hooks come first: a caller that they refuse must neither read the cache nor leave a trace in it.
        Box::pin(async move {
            let context = hooks::admit(&threads.server, subject, context).await?;
            let work = admitted(&threads, job, route, &context, cached);
            context.scope(work).await
        })
    }

    fn service(&self, index: usize) -> &dyn Dispatch {
        match &self.server.services[index] {
            Served::Shared(service) => &**service,
            Served::PerConnection(make) => &**self.own_services[index]
                .get_or_init(|| make(&Context::of_call(self.origin.clone(), None, None, None))),
        }
    }

    fn decode(&self, call: &Call) -> Result<Decoded> {
        let catalog = &self.server.accepting.catalog;
        if let Some(permits) = &self.permits {
            permits.check_target(&call.target)?;
        }
        let mut refusal = None;
        match (&call.target, &self.server.raw) {
            // Overloads share a name: the one that is meant is the one whose parameters match.
            (Target::Methods(routes), _) => {
                for &route in routes {
                    let service = self.service(catalog.entries()[route.entry].service);
                    let mut arguments = Reader::of_payload(call.arguments.clone(), self.format.clone());
                    match service.dispatch(catalog.method(route).id, &mut arguments) {
                        Ok(job) => {
                            // Where a dialect names no protocol, only the arguments have told which service is meant.
                            self.permits.as_ref().map_or(Ok(()), |permits| permits.check_route(route))?;
                            return Ok(Decoded { job, route: Some(route), expansion: arguments.charged() });
                        }
                        Err(error) if error.kind() == ErrorKind::UnknownMethod => refusal = Some(error),
                        Err(error) => return Err(error),
                    }
                }
            }
            (Target::Raw(target), Some(raw)) => {
                let job = raw(RawCall::received((**target).clone(), call.arguments.clone().into_bytes()));
                return Ok(Decoded { job, route: None, expansion: 0 });
            }
            (Target::Raw(_), None) => {}
        }
        Err(refusal.unwrap_or_else(|| Error::of(ErrorKind::UnknownMethod, "the server has no such method")))
    }

    fn cache_key(&self, call: &Call, route: Option<Route>) -> Option<Key> {
        let ids = call.header.ids?;
        let repeat = route.map(|route| self.server.accepting.catalog.method(route).repeat);
        let cached = match self.retry_cache {
            RetryCache::Nowhere => false,
            // There a call has ids only if its client counts on the cache.
            RetryCache::SameServer => true,
            RetryCache::Anywhere => repeat == Some(Repeat::AtMostOnce),
        };
        cached.then(|| Key::new(&self.origin, route.ok_or(&call.target), &ids))
    }

    fn spawn(&mut self, call: &mut Call, running: Running, expansion: usize) {
        let (header, claim, mut trace) = (call.header, std::mem::take(&mut call.claim), call.trace.take());
        self.spawned += 1;
        let (serial, route) = (self.spawned, running.route);
        self.presence.note_started(serial, Subject::of(&call.target, route), call.received);
        let stop = self.is_cancellable(route).then(|| {
            let (sender, receiver) = oneshot::channel();
            self.stops.insert((header.id, serial), sender);
            receiver
        });
        let held = (self.permit.take(), self.expansion.charge_unless_tiny(expansion));
        let (server, outlet) = (self.server.clone(), self.outlet.clone());
        self.tasks.spawn(async move {
            let outcome = running.finish(&server, &outlet, stop).await;
            server.habits(route).note_outcome(&outcome);
            let _output = outlet.share.charge_unless_tiny(size(&outcome));
            if let Some(trace) = &mut trace {
                trace.end(&outcome);
            }
            claim.release();
            drop(held);
            Finished { header, outcome, trace, serial, _output }
        });
    }

    /// The next call that has ended, or `None` after arranging to be woken for one.
    pub(super) fn poll_finished(&mut self, cx: &mut task::Context<'_>) -> Option<Finished> {
        loop {
            let Poll::Ready(joined) = self.tasks.poll_join_next(cx) else { return None };
            // Panics are caught inside, so a task fails only when the runtime shuts down.
            if let Ok(finished) = joined? {
                self.stops.remove(&(finished.header.id, finished.serial));
                self.presence.note_ended(finished.serial);
                return Some(finished);
            }
        }
    }

    pub(super) fn cancel(&mut self, id: u64) {
        if let Some((&key, _)) = self.stops.range((id, 0)..=(id, u64::MAX)).next() {
            self.stops.remove(&key);
        }
    }

    pub(super) fn cancel_all(&mut self) {
        self.stops.clear();
    }

    /// Gives back what it holds for calls to come.
    pub(super) fn end_turn(&mut self, waits_for: Option<Bound>) {
        self.permit = None;
        (self.time_inline, self.last_inline) = (Duration::ZERO, None);
        if waits_for != Some(Bound::Handlers) {
            self.line = None;
        }
    }

    /// Lets the calls of a closed connection run to their end.
    pub(super) async fn drain(mut self) {
        self.cancel_all();
        self.end_turn(None);
        self.presence.note_closed();
        while let Some(joined) = self.tasks.join_next().await {
            if let Ok(finished) = joined {
                self.presence.note_ended(finished.serial);
            }
        }
    }
}

/// A call's key in the retry cache, when its connection opened, and its age when it was sent.
type Cached = (Key, Instant, Option<Duration>);

fn admitted(threads: &Arc<Threads>, job: Job, route: Option<Route>, context: &Context, cached: Option<Cached>) -> Work {
    let work = match job {
        Job::Async(work) => work,
        Job::Blocking(job) => Box::pin(threads.clone().run(route, context.clone(), job)),
    };
    let Some((key, opened, age)) = cached else { return work };
    threads.server.retry_cache.once(&threads.server, key, opened, age, work)
}
