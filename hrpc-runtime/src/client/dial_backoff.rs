//! Spaces out a client's dials to servers that have just failed.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use hrpc_core::Error;
use tokio::time::Instant;

use super::retry::{RetryBudget, backoff};
use crate::lock;
use crate::transport::Address;

/// The pause is short, since calls wait through it. It only has to stop a busy loop.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// With its budget spent a client still dials this often, or it could never come back.
const LONGEST_WAIT_FOR_BUDGET: Duration = Duration::from_secs(2);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct DialBackoff(Mutex<HashMap<Address, Failures>>);

struct Failures {
    count: u32,
    last: Error,
    at: Instant,
}

impl DialBackoff {
    /// Notes a connection that did not open, or was lost before any reply.
    pub(super) fn failed(&self, server: &Address, error: &Error) {
        let (at, mut servers) = (Instant::now(), lock(&self.0));
        if servers.len() == servers.capacity() {
            servers.retain(|_, failures| failures.is_recent(at));
        }
        let earlier = servers.get(server).filter(|failures| failures.is_recent(at)).map_or(0, |known| known.count);
        servers.insert(server.clone(), Failures { count: earlier.saturating_add(1), last: error.clone(), at });
    }

    /// When `server` may be dialled and why not sooner, if that is not now.
    pub(super) fn next_dial(&self, server: &Address, budget: &RetryBudget) -> Option<(Instant, Error)> {
        let (now, servers) = (Instant::now(), lock(&self.0));
        let failures = servers.get(server).filter(|failures| failures.is_recent(now))?;
        let latest = now + LONGEST_WAIT_FOR_BUDGET;
        let turn = budget.reserve(now, Some(latest)).unwrap_or(latest);
        let next = turn.max(failures.at + backoff(FIRST_PAUSE, LONGEST_PAUSE, failures.count - 1));
        (next > now).then(|| (next, failures.last.clone()))
    }
}

impl Failures {
    fn is_recent(&self, now: Instant) -> bool {
        now < self.at + FORGOTTEN_AFTER
    }
}
