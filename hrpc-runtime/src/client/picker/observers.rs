//! Which servers of a failover list take reads.
//!
//! Any server but the active one is taken for an observer until it fails a read. From then on it is asked for its
//! state in the background, and gets no read until it answers as an observer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::{Error, ErrorKind, class};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::is_out;
use crate::client::lane::Dialer;
use crate::client::nameservice;
use crate::client::retry::backoff;
use crate::lock;
use crate::transport::Address;

/// How long after a failure a server is first asked for its state, and how long that pause grows.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(in crate::client) struct Observers(Mutex<HashMap<Address, Failed>>);

/// A server that has answered no read since it failed one.
struct Failed {
    failures: u32,
    /// When to ask for its state; `None` once it has answered as an observer.
    check_at: Option<Instant>,
    check: Option<JoinHandle<()>>,
}

impl Observers {
    pub(super) fn takes_reads(self: &Arc<Self>, server: &Address, dialer: &Dialer<'_>, now: Instant) -> bool {
        let mut servers = lock(&self.0);
        let Some(Failed { check_at: Some(check_at), check, .. }) = servers.get_mut(server) else { return true };
        if *check_at <= now && check.as_ref().is_none_or(JoinHandle::is_finished) {
            let is_observer = nameservice::is_observer(dialer.stub, server);
            let (observers, server) = (self.clone(), server.clone());
            *check = Some(dialer.runtime.spawn(async move {
                let is_observer = is_observer.await;
                if let Some(failed) = lock(&observers.0).get_mut(&server) {
                    if is_observer { failed.check_at = None } else { failed.pause() }
                }
            }));
        }
        false
    }

    pub(super) fn report(&self, server: &Address, failure: Option<&Error>) {
        let mut servers = lock(&self.0);
        if !failure.is_some_and(Self::is_at_fault) {
            servers.remove(server);
            return;
        }
        let failed = servers.entry(server.clone()).or_insert(Failed { failures: 0, check_at: None, check: None });
        // Reads that fail together count as one failure.
        if failed.check_at.is_none() {
            failed.pause();
        }
    }

    /// Whether the observer is behind, gone or no observer, so that another server should get the read.
    pub(in crate::client) fn is_at_fault(error: &Error) -> bool {
        let is_unfit = is_out(error.kind()) || matches!(error.kind(), ErrorKind::Busy | ErrorKind::Timeout);
        is_unfit && !Self::refers_to_active(error)
    }

    /// Whether the observer is well, but only the active server can answer this read.
    pub(in crate::client) fn refers_to_active(error: &Error) -> bool {
        error.class() == class::RETRY_ON_ACTIVE
    }
}

impl Failed {
    fn pause(&mut self) {
        self.check_at = Some(Instant::now() + backoff(FIRST_PAUSE, LONGEST_PAUSE, self.failures));
        self.failures = self.failures.saturating_add(1);
    }
}
