//! Retry with relocation: HBase's `getRegionServerWithRetries`, for any protocol.

use std::fmt::Write;
use std::time::Duration;

use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::CallOptions;
use crate::alarm::{after, is_due, sleep_until};

/// How many pauses to wait after each failed attempt. The last repeats.
const BACKOFF: [u32; 10] = [1, 1, 1, 2, 2, 4, 4, 8, 16, 32];

/// HBase's `DoNotRetryIOException`, and its subclasses in 0.20.0 and 0.90.5. HBase 2 sends a flag with each of its own.
const DO_NOT_RETRY: &[&str] = &[
    "org.apache.hadoop.hbase.ColumnNameParseException",
    "org.apache.hadoop.hbase.DoNotRetryIOException",
    "org.apache.hadoop.hbase.LeaseException",
    "org.apache.hadoop.hbase.NotAllMetaRegionsOnlineException",
    "org.apache.hadoop.hbase.UnknownRowLockException",
    "org.apache.hadoop.hbase.UnknownScannerException",
    "org.apache.hadoop.hbase.ValueOverMaxLengthException",
    "org.apache.hadoop.hbase.client.ScannerTimeoutException",
    "org.apache.hadoop.hbase.master.InvalidColumnNameException",
    "org.apache.hadoop.hbase.master.NotAllMetaRegionsOnlineException",
    "org.apache.hadoop.hbase.regionserver.LeaseException",
    "org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException",
    "org.apache.hadoop.hbase.regionserver.RegionServerStoppedException",
];

/// Repeats a call to something that moves between servers, and finds it anew before each attempt.
///
/// Unlike a [`RetryPolicy`](super::RetryPolicy), it repeats a call that may have run, and each attempt
/// has its own deadline.
#[derive(Clone, Debug)]
#[must_use]
pub struct Relocation {
    attempts: u32,
    pause: Duration,
    do_not_retry: Vec<String>,
    at_most_once: bool,
}

impl Relocation {
    /// HBase's settings: ten attempts, a pause of 1 s, and no retry after a `DoNotRetryIOException`.
    pub fn new() -> Self {
        let do_not_retry = DO_NOT_RETRY.iter().map(|&class| class.to_owned()).collect();
        Self { attempts: 10, pause: Duration::from_secs(1), do_not_retry, at_most_once: false }
    }

    /// How many attempts to make; at least one.
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.attempts = attempts.max(1);
        self
    }

    /// The unit of waiting. Failed attempts are followed by 1, 1, 1, 2, 2, 4, 4, 8, 16 and then 32 of them.
    pub fn pause(mut self, pause: Duration) -> Self {
        self.pause = pause;
        self
    }

    /// Adds an exception class that ends the call at once. Name subclasses too: only names travel.
    pub fn do_not_retry(mut self, class: impl Into<String>) -> Self {
        self.do_not_retry.push(class.into());
        self
    }

    /// Repeats a call only while it has certainly not run, as an increment needs. HBase's nonces cannot stand in for
    /// this, since a region that moves forgets them.
    pub fn at_most_once(mut self) -> Self {
        self.at_most_once = true;
        self
    }

    /// Runs `locate` and then `call` on what it found, until both succeed.
    ///
    /// From the second attempt on `locate` is passed `true`, which tells it to bypass its cache. If all
    /// attempts fail, the error is [`ErrorKind::RetriesExhausted`] and lists each cause. An error that no
    /// attempt could mend, such as a stopped client or a value that cannot be sent, is returned at once.
    /// No attempt starts after the [`deadline`](CallOptions::deadline) of an enclosing scope.
    pub async fn call<Place, T, Locate, Call>(
        &self,
        mut locate: impl FnMut(bool) -> Locate,
        call: impl FnMut(Place) -> Call,
    ) -> Result<T>
    where
        Locate: Future<Output = Result<Place>>,
        Call: Future<Output = Result<T>>,
    {
        self.follow(move |failure| locate(failure.is_some()), call).await
    }

    /// As [`call`](Self::call), but `locate` is passed the error of the attempt before, whose
    /// [`moved_to`](Error::moved_to) may save it a look-up.
    pub async fn follow<Place, T, Locate, Call>(
        &self,
        mut locate: impl FnMut(Option<Error>) -> Locate,
        mut call: impl FnMut(Place) -> Call,
    ) -> Result<T>
    where
        Locate: Future<Output = Result<Place>>,
        Call: Future<Output = Result<T>>,
    {
        let (mut causes, mut may_have_run) = (Vec::new(), false);
        for _ in 0..self.attempts {
            if !causes.is_empty() {
                let next = after(Instant::now(), self.pause_after(&causes));
                if next.is_none_or(|next| is_due(CallOptions::current_deadline(), next)) {
                    break;
                }
                sleep_until(next).await.map_err(|error| error.with_may_have_run(may_have_run))?;
            }
            let error = match locate(causes.last().cloned()).await {
                Err(error) => error,
                Ok(place) => match call(place).await {
                    Ok(value) => return Ok(value),
                    Err(error) => {
                        may_have_run |= error.may_have_run();
                        error
                    }
                },
            };
            if self.is_final(&error) || (self.at_most_once && may_have_run) {
                return Err(error.with_may_have_run(may_have_run));
            }
            causes.push(error);
        }
        Err(exhausted(&causes).with_may_have_run(may_have_run))
    }

    fn pause_after(&self, causes: &[Error]) -> Duration {
        let mut moves = causes.iter().rev().map(|cause| cause.moved_to().is_some());
        // Two servers that name each other must not use up the attempts in a moment.
        if (moves.next(), moves.next().unwrap_or(false)) == (Some(true), false) {
            return Duration::ZERO;
        }
        self.pause.saturating_mul(BACKOFF[causes.len().min(BACKOFF.len()) - 1])
    }

    fn is_final(&self, error: &Error) -> bool {
        use ErrorKind::*;
        let is_listed = |class| self.do_not_retry.iter().any(|listed| listed == class);
        error.do_not_retry()
            || error.remote().is_some_and(|remote| is_listed(remote.class()))
            || matches!(
                error.kind(),
                Stopped | Config | UnknownMethod | InvalidData | Limit | Unauthorized | RetriesExhausted
            )
    }
}

fn exhausted(causes: &[Error]) -> Error {
    let mut message = format!("failed after {} attempt{}", causes.len(), if causes.len() == 1 { "" } else { "s" });
    for (attempt, cause) in (1..).zip(causes) {
        let _ = write!(message, "; {attempt}: {cause}");
    }
    Error::listing(ErrorKind::RetriesExhausted, message)
}

impl Default for Relocation {
    fn default() -> Self {
        Self::new()
    }
}
