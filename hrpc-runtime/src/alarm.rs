//! One timer for everything that a connection waits for.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use hrpc_core::Result;
use tokio::time::{Instant, Sleep};

use crate::blocking::try_current_runtime;

/// Wakes its task by a given time, or earlier. Putting it off is free, as it is moved only once it rings.
#[derive(Default)]
pub(crate) struct Alarm(Option<Pin<Box<Sleep>>>);

impl Alarm {
    pub(crate) fn wake_by(&mut self, cx: &mut Context<'_>, time: Option<Instant>) {
        let Some(time) = time else { return };
        let sleep = self.0.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(time)));
        if time < sleep.deadline() || sleep.is_elapsed() {
            sleep.as_mut().reset(time);
        }
        if sleep.as_mut().poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
    }
}

/// Waits until `time`, where `None` is never. Unlike tokio's, it works for a caller that has no runtime.
pub(crate) async fn sleep_until(time: Option<Instant>) -> Result<()> {
    let Some(time) = time else { return std::future::pending().await };
    let runtime = try_current_runtime()?;
    let sleep = {
        let _entered = runtime.enter();
        tokio::time::sleep_until(time)
    };
    sleep.await;
    Ok(())
}

/// The earlier of two times, where `None` is never.
pub(crate) fn earlier(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}

/// When `duration` after `start` is over. A span too long for a timer, such as `Duration::MAX`, never is.
pub(crate) fn after(start: Instant, duration: Duration) -> Option<Instant> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    (duration < CENTURY).then(|| start + duration)
}

/// Whether `time` has come.
pub(crate) fn is_due(time: Option<Instant>, now: Instant) -> bool {
    time.is_some_and(|time| time <= now)
}
