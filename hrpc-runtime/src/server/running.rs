//! One call, from its first poll to its result.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::task::{self, Poll};
use std::time::Duration;

use hrpc_core::catalog::Route;
use hrpc_core::payload::Payload;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout_at};

use super::budget::SMALL;
use super::context::{Context, within};
use super::outlet::Outlet;
use super::shared::Shared;
use crate::alarm::is_due;

pub(super) type Work = Pin<Box<dyn Future<Output = Result<Payload>> + Send>>;

/// A first poll that is shorter than this costs less than handing the call to another thread.
const QUICK: Duration = Duration::from_micros(20);
const TRUSTED: u8 = 4;

/// What a method's calls have shown so far.
#[derive(Default)]
pub(super) struct Habits {
    quickness: AtomicU8,
    bulky: AtomicBool,
}

impl Habits {
    pub(super) fn is_quick(&self) -> bool {
        self.quickness.load(Relaxed) >= TRUSTED
    }

    pub(super) fn is_bulky(&self) -> bool {
        self.bulky.load(Relaxed)
    }

    pub(super) fn note_first_poll(&self, took: Duration) {
        let before = self.quickness.load(Relaxed);
        // One slow poll may be the system's doing.
        let after = if took < QUICK { (before + 1).min(TRUSTED * 2) } else { before.saturating_sub(TRUSTED) };
        if after != before {
            self.quickness.store(after, Relaxed);
        }
    }

    pub(super) fn note_outcome(&self, outcome: &Result<Payload>) {
        if size(outcome) > SMALL && !self.is_bulky() {
            self.bulky.store(true, Relaxed);
        }
    }
}

pub(super) struct Running {
    work: Work,
    context: Option<Context>,
    pub route: Option<Route>,
    /// Whether `work` only waits for a thread, which does the rest.
    pub on_thread: bool,
    polled: bool,
}

impl Running {
    pub(super) fn new(work: Work, context: Context, route: Option<Route>, on_thread: bool) -> Self {
        Self { work, context: Some(context), route, on_thread, polled: false }
    }

    pub(super) fn poll(&mut self, cx: &mut task::Context<'_>, server: &Shared) -> Poll<Result<Payload>> {
        self.polled = true;
        within(&mut self.context, || catching(server, || self.work.as_mut().poll(cx)))?
    }

    /// Runs it to its end, or if it has a `stop`, until that one's sender is dropped or the deadline passes.
    pub(super) async fn finish(
        mut self,
        server: &Shared,
        outlet: &Outlet,
        stop: Option<oneshot::Receiver<()>>,
    ) -> Result<Payload> {
        let Some(stop) = stop else { return self.drive(server, outlet).await };
        let deadline = self.context.as_ref().and_then(Context::deadline);
        // Boxed, to keep every call's task small.
        let unwanted = Box::pin(async move {
            match deadline {
                Some(deadline) => drop(timeout_at(deadline, stop).await),
                None => drop(stop.await),
            }
        });
        tokio::select! {
            biased;
            () = unwanted => {}
            outcome = self.drive(server, outlet) => return outcome,
        }
        within(&mut self.context, || catching(server, || drop(self.work)))?;
        Err(cancelled().with_may_have_run(true))
    }

    async fn drive(&mut self, server: &Shared, outlet: &Outlet) -> Result<Payload> {
        loop {
            if !self.on_thread {
                outlet.room(server.habits(self.route)).await;
            }
            let first = (!self.polled).then(Instant::now);
            let poll = poll_fn(|cx| Poll::Ready(self.poll(cx, server))).await;
            if let Some(began) = first {
                server.habits(self.route).note_first_poll(began.elapsed());
            }
            if let Poll::Ready(outcome) = poll {
                return outcome;
            }
            next_wake().await;
        }
    }
}

fn next_wake() -> impl Future<Output = ()> {
    let mut woken = false;
    poll_fn(move |_| if std::mem::replace(&mut woken, true) { Poll::Ready(()) } else { Poll::Pending })
}

/// Where one connection's plain `fn` calls run.
pub(super) struct Threads {
    pub server: Arc<Shared>,
    pub outlet: Arc<Outlet>,
    /// This connection's half.
    pub own: Semaphore,
}

impl Threads {
    pub(super) async fn run(
        self: Arc<Self>,
        route: Option<Route>,
        context: Context,
        job: Box<dyn FnOnce() -> Result<Payload> + Send>,
    ) -> Result<Payload> {
        let _own = self.own.acquire().await;
        self.outlet.room(self.server.habits(route)).await;
        let thread = self.server.threads.clone().acquire_owned().await;
        if is_due(context.deadline(), Instant::now()) {
            return Err(expired());
        }
        let server = self.server.clone();
        let ran = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            context.sync_scope(|| catching(&server, job))?
        });
        ran.await.map_err(|_| Error::of(ErrorKind::Busy, "the server's runtime is shutting down"))?
    }
}

pub(super) fn cancelled() -> Error {
    Error::of(ErrorKind::Timeout, "the call was cancelled")
}

pub(super) fn expired() -> Error {
    Error::of(ErrorKind::Timeout, "the call's deadline passed while it waited for a handler")
}

pub(super) fn size(outcome: &Result<Payload>) -> usize {
    match outcome {
        Ok(result) => result.len(),
        Err(error) => error.message().len() + error.detail().map_or(0, |detail| detail.len()),
    }
}

/// Runs a user's code, whose panic fails only its call.
pub(super) fn catching<T>(server: &Shared, code: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| {
        let message = format!("the handler panicked: {}", crate::panic_message(&*panic));
        let error = Error::new("java.lang.RuntimeException", message).thrown();
        server.log.warn(format_args!("{error}"));
        error
    })
}

/// [`catching`] for a future.
pub(super) async fn caught(server: &Shared, work: impl Future<Output = Result<Payload>>) -> Result<Payload> {
    let mut work = pin!(work);
    poll_fn(|cx| catching(server, || work.as_mut().poll(cx)).unwrap_or_else(|panic| Poll::Ready(Err(panic)))).await
}
