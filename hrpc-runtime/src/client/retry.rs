//! Retry policies, and the budget that paces them.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::{Error, ErrorKind};
use tokio::time::Instant;

use crate::alarm::{after, is_due};
use crate::lock;

/// Which failed calls a client sends again, and when. All attempts share the call's deadline.
///
/// The built-in policies repeat a call only if it failed to connect, lost its connection, met a busy
/// server or reached the `attempt_timeout`, and only if that [is safe](FailedAttempt::is_safe). Their pauses vary at
/// random from half to one and a half times what is asked. Moving on in a list is no business of the policy.
#[derive(Clone)]
pub struct RetryPolicy(Arc<Decide>);

type Decide = dyn Fn(&FailedAttempt<'_>) -> Option<Duration> + Send + Sync;

/// What a [custom](RetryPolicy::custom) policy decides on.
#[derive(Debug)]
pub struct FailedAttempt<'a> {
    pub(super) protocol: &'a str,
    pub(super) method: &'a str,
    pub(super) error: &'a Error,
    pub(super) retries: u32,
    pub(super) is_safe: bool,
    /// Whether the attempt had a time limit of its own, before the call's deadline.
    pub(super) was_limited: bool,
}

impl RetryPolicy {
    /// No retries.
    pub fn never() -> Self {
        Self::custom(|_| None)
    }

    /// Up to `retries` retries, `pause` apart.
    pub fn fixed(retries: u32, pause: Duration) -> Self {
        Self::exponential(retries, pause, pause)
    }

    /// Up to `retries` retries, with a pause that starts at `first` and doubles up to `longest`.
    pub fn exponential(retries: u32, first: Duration, longest: Duration) -> Self {
        Self::custom(move |attempt| {
            let timed_out = attempt.was_limited && attempt.error.kind() == ErrorKind::Timeout;
            let again = attempt.retries < retries && attempt.is_safe && (timed_out || is_transient(attempt.error));
            again.then(|| backoff(first, longest, attempt.retries))
        })
    }

    /// `decide` sees each failure, a handler's errors too, and gives the pause before the next attempt, or
    /// `None` to give up. It is obeyed even if a repeat is not safe.
    pub fn custom(decide: impl Fn(&FailedAttempt<'_>) -> Option<Duration> + Send + Sync + 'static) -> Self {
        Self(Arc::new(decide))
    }

    pub(super) fn pause_after(&self, attempt: &FailedAttempt<'_>) -> Option<Duration> {
        (self.0)(attempt)
    }
}

impl Default for RetryPolicy {
    /// Five retries, from 25 ms apart: about 0.8 s in all.
    fn default() -> Self {
        Self::exponential(5, Duration::from_millis(25), Duration::from_secs(1))
    }
}

impl fmt::Debug for RetryPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryPolicy").finish_non_exhaustive()
    }
}

impl FailedAttempt<'_> {
    /// The protocol's name on the wire.
    pub fn protocol(&self) -> &str {
        self.protocol
    }

    /// The method's name on the wire; `getProtocolVersion` while a proxy is being made.
    pub fn method(&self) -> &str {
        self.method
    }

    /// Why it failed.
    pub fn error(&self) -> &Error {
        self.error
    }

    /// How many retries the policy has granted this call so far.
    pub fn retries(&self) -> u32 {
        self.retries
    }

    /// Whether the attempt certainly did not run, or its method allows a repeat on this dialect.
    pub fn is_safe(&self) -> bool {
        self.is_safe
    }
}

/// Whether the same call to the same address may well succeed a moment later.
pub(super) fn is_transient(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Connect | ErrorKind::Disconnected | ErrorKind::Busy)
}

/// `first`, doubled `doublings` times up to `longest`, with jitter.
pub(super) fn backoff(first: Duration, longest: Duration, doublings: u32) -> Duration {
    let pause = first.saturating_mul(2u32.saturating_pow(doublings)).min(longest);
    (pause / 1000).saturating_mul(fastrand::u32(500..1500))
}

/// Spaces a client's retries out, so that a failing server is not hit harder than a healthy one.
pub(super) struct RetryBudget {
    spacing: Duration,
    /// How far ahead of its even spacing a retry may go.
    head_start: Duration,
    /// When the retries granted so far would have been over, if evenly spaced.
    paid_until: Mutex<Option<Instant>>,
}

impl RetryBudget {
    pub(super) fn new(burst: u32, per_second: u32) -> Self {
        const DAY: Duration = Duration::from_secs(86_400);
        let spacing = Duration::from_secs(1).checked_div(per_second).unwrap_or(DAY);
        Self { spacing, head_start: spacing.saturating_mul(burst), paid_until: Mutex::new(None) }
    }

    /// Takes the next turn and says when it is, unless that is too late for `deadline`.
    pub(super) fn reserve(&self, now: Instant, deadline: Option<Instant>) -> Option<Instant> {
        let mut paid_until = lock(&self.paid_until);
        let paid = paid_until.map_or(now, |paid| paid.max(now)) + self.spacing;
        let turn = after(now, (paid - now).saturating_sub(self.head_start)).filter(|&turn| !is_due(deadline, turn))?;
        *paid_until = Some(paid);
        Some(turn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_with_jitter_up_to_its_longest() {
        let milliseconds =
            |doublings| backoff(Duration::from_millis(100), Duration::from_secs(1), doublings).as_millis();
        for (doublings, range) in [(0, 50..150), (2, 200..600), (4, 500..1500), (u32::MAX, 500..1500)] {
            let pauses: Vec<_> = (0..100).map(|_| milliseconds(doublings)).collect();
            assert!(pauses.iter().all(|pause| range.contains(pause)), "{pauses:?}");
            assert!(pauses.iter().any(|&pause| pause != pauses[0]));
        }
    }

    #[test]
    fn the_budget_allows_a_burst_and_then_spaces_retries_out() {
        let (budget, now) = (RetryBudget::new(2, 10), Instant::now());
        let deadline = Some(now + Duration::from_millis(250));
        let waits: Vec<_> =
            (0..5).map(|_| budget.reserve(now, deadline).map(|turn| (turn - now).as_millis())).collect();
        assert_eq!(waits, [Some(0), Some(0), Some(100), Some(200), None]);
        let later = now + Duration::from_secs(1);
        assert_eq!(budget.reserve(later, None), Some(later));
    }
}
