//! hrpc's own runtime, for callers that block.

use std::cell::Cell;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use hrpc_core::{Error, ErrorKind, Result};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::{lock, panics};

/// Each task of our runtime that blocks takes a thread. Past this many, a blocking call is refused.
const MOST_BLOCKED: usize = 4096;
/// How often a future is polled unasked, where its wakes may be held back.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

static BLOCKED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_OWN_THREAD: Cell<bool> = const { Cell::new(false) };
    /// One for each thread, so that a scheduler which keeps it keeps only one.
    static WAKE_FLAG: Arc<Flag> = Arc::default();
}

/// Runs `future` to its end, for a program that has no runtime of its own.
///
/// Connections, servers and timers made inside live on a runtime that hrpc starts at first use, and
/// they go on working after this returns. It is safe to call inside another runtime, though it blocks
/// that thread.
///
/// ```
/// # fn main() -> hrpc::Result<()> {
/// let server = hrpc::block_on(hrpc::Server::builder().bind("127.0.0.1:0"))?;
/// hrpc::block_on(server.shutdown());
/// # Ok(()) }
/// ```
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    if !IS_OWN_THREAD.get() {
        return park_on(future);
    }
    BLOCKED.fetch_add(1, Ordering::Relaxed);
    let _counted = Blocked;
    // A worker of ours must hand its tasks on first: the connection may be among them.
    tokio::task::block_in_place(|| park_on(future))
}

/// As [`block_on`], for a call, which can fail rather than take one thread too many.
pub(crate) fn block_on_call<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    if IS_OWN_THREAD.get() && BLOCKED.load(Ordering::Relaxed) >= MOST_BLOCKED {
        let message =
            format_args!("the limit of {MOST_BLOCKED} blocking calls from tasks of hrpc's runtime is reached");
        return Err(Error::of(ErrorKind::Limit, message).out_of_call());
    }
    block_on(call)
}

/// The caller's runtime, or ours for a caller that has none.
#[inline]
pub(crate) fn try_current_runtime() -> Result<Handle> {
    Handle::try_current().or_else(|_| own_runtime().map(|runtime| runtime.handle().clone()))
}

/// Starts our runtime at first use. If the system refuses it, the next use tries again.
fn own_runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let _starting = lock(&STARTING);
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let mut builder = Builder::new_multi_thread();
    builder.enable_all().thread_name("hrpc").on_thread_start(|| IS_OWN_THREAD.set(true));
    // A worker that blocks hands its tasks to a thread of this pool. With none left, nothing would ever run again.
    builder.max_blocking_threads(usize::MAX / 2);
    let refused =
        |why: &dyn std::fmt::Display| Error::of(ErrorKind::Connect, format_args!("cannot start hrpc's runtime: {why}"));
    // Tokio panics if it is refused a thread, or the sockets for signals.
    match panics::catch(|| builder.build()) {
        Ok(Ok(runtime)) => Ok(RUNTIME.get_or_init(|| runtime)),
        Ok(Err(error)) => Err(refused(&error).with_source(error)),
        Err(panic) => Err(refused(&panic)),
    }
}

// Not `Runtime::block_on`, which panics inside another runtime.
fn park_on<F: IntoFuture>(future: F) -> F::Output {
    // Without a runtime the future is still run, so that its calls can say what is wrong.
    let _entered = own_runtime().map(Runtime::enter);
    let (waker, must_poll) = (Waker::from(Arc::new(Unpark(thread::current()))), are_wakes_deferred());
    // The budget of a task that we block would never be renewed.
    let mut future = pin!(tokio::task::unconstrained(future.into_future()));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending if must_poll => thread::park_timeout(POLL_INTERVAL),
            Poll::Pending => thread::park(),
        }
    }
}

/// Whether this thread is in a task of another runtime. There `yield_now` leaves its wake to that runtime's
/// scheduler, which cannot run until we return.
fn are_wakes_deferred() -> bool {
    let ask = |flag: &Arc<Flag>| {
        flag.0.store(false, Ordering::Relaxed);
        let _ = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&flag.clone().into()));
        !flag.0.load(Ordering::Relaxed)
    };
    WAKE_FLAG.try_with(ask).unwrap_or(false)
}

struct Blocked;

impl Drop for Blocked {
    fn drop(&mut self) {
        BLOCKED.fetch_sub(1, Ordering::Relaxed);
    }
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
