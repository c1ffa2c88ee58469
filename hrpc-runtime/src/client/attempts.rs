//! What happens between a failed attempt and the next: Hadoop's `RetryInvocationHandler`.

use std::time::Duration;

use hrpc_core::dialect::{RetryCache, Session};
use hrpc_core::table::Repeat;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep_until};

use super::connection::{FirstServer, Request};
use super::pool::stopped;
use super::retry::{FailedAttempt, backoff};
use super::stub::Stub;
use crate::alarm::{after, is_due};
use crate::transport::Address;

/// Being turned away this often is ordinary. More than that counts as a failure to connect.
const FREE_RESENDS: u32 = 3;

/// A server of the address, and the turn in which it was the active one.
type Choice<'a> = (&'a Address, usize);

/// The attempts of one call so far, all of which failed.
pub(super) struct Attempts<'a> {
    stub: &'a Stub,
    started: Instant,
    deadline: Option<Instant>,
    may_have_run: bool,
    resends: u32,
    failovers: u32,
    retries: u32,
    /// The only server whose retry cache can answer a repeat.
    pinned: Option<Choice<'a>>,
}

impl<'a> Attempts<'a> {
    pub(super) fn new(stub: &'a Stub, started: Instant, deadline: Option<Instant>) -> Self {
        Self { stub, started, deadline, may_have_run: false, resends: 0, failovers: 0, retries: 0, pinned: None }
    }

    pub(super) fn pinned(&self) -> Option<Choice<'a>> {
        self.pinned
    }

    /// Waits until `request` may be sent again, or gives the error that ends the call.
    ///
    /// `failure` is `None` if the call was turned away, and `session` if there was no handshake.
    pub(super) async fn prepare_next(
        &mut self,
        request: &mut Request,
        tried: Choice<'a>,
        failure: Option<Error>,
        session: Option<Session>,
    ) -> Result<()> {
        let error = match failure {
            Some(error) => error,
            None if self.resends < FREE_RESENDS => {
                self.resends += 1;
                return Ok(());
            }
            None => Error::of(ErrorKind::Connect, format_args!("{} keeps turning calls away", tried.0)),
        };
        self.may_have_run |= error.may_have_run();
        let may_have_run = self.may_have_run;
        let last = |error: Error| error.with_may_have_run(may_have_run).out_of_call();

        let pool = &self.stub.client.pool;
        let next = self.pause_after(request, tried, &error, session).and_then(|pause| after(Instant::now(), pause));
        let Some(mut next) = next.filter(|&next| !is_due(self.deadline, next)) else { return Err(last(error)) };
        // Calls that cannot connect share one dial, and so load no server.
        if session.is_some() {
            let Some(turn) = pool.budget.reserve(Instant::now(), self.deadline) else {
                return Err(last(error.context("the client's retry budget is spent")));
            };
            next = next.max(turn);
        }
        tokio::select! {
            biased;
            _ = pool.stopped.wait() => return Err(last(stopped())),
            () = sleep_until(next) => {}
        }
        request.ids.retry = request.ids.retry.saturating_add(1);
        Ok(())
    }

    fn pause_after(
        &mut self,
        request: &mut Request,
        tried: Choice<'a>,
        error: &Error,
        session: Option<Session>,
    ) -> Option<Duration> {
        let Stub { address, client, table, .. } = self.stub;
        let settings = &client.pool.settings;
        let is_server_out = matches!(error.kind(), ErrorKind::Connect | ErrorKind::Disconnected | ErrorKind::Standby);
        // A server that hangs shows itself only by timeouts, so those too move later calls on.
        if is_server_out || error.kind() == ErrorKind::Timeout {
            address.fail_over(tried.1);
        }
        if error.kind() == ErrorKind::Stopped || (is_server_out && !self.stub.can_redial()) {
            return None;
        }
        let is_safe = self.is_safe(request, tried, error, session);
        if is_safe && is_server_out && address.is_failover() && self.pinned.is_none() {
            self.failovers += 1;
            // No pause until every server has been tried.
            let rounds = self.failovers.checked_sub(address.servers().len() as u32);
            let pause = rounds.map_or(Duration::ZERO, |rounds| {
                backoff(settings.first_failover_pause, settings.longest_failover_pause, rounds)
            });
            return (self.failovers <= settings.max_failovers).then_some(pause);
        }
        let method = request.method.map_or("getProtocolVersion", |method| &table.methods[method].name);
        let attempt = FailedAttempt { protocol: &table.name, method, error, retries: self.retries, is_safe };
        self.retries = self.retries.saturating_add(1);
        settings.retry.pause_after(&attempt)
    }

    /// Whether sending it again cannot make a method run twice that must not.
    fn is_safe(&mut self, request: &mut Request, tried: Choice<'a>, error: &Error, session: Option<Session>) -> bool {
        let repeat = request.method.map_or(Repeat::Idempotent, |method| self.stub.table.methods[method].repeat);
        match (repeat, self.stub.dialect.rules().retry_cache()) {
            (Repeat::AtMostOnce, RetryCache::SameServer) if self.may_have_run => {
                let Some(session) = session else { return true };
                self.pinned.get_or_insert(tried);
                let first = FirstServer { id: session.server_id, since: self.started };
                request.only_server.get_or_insert(first).id == session.server_id
            }
            (Repeat::Idempotent | Repeat::ReadOnly, _) | (Repeat::AtMostOnce, RetryCache::Anywhere) => true,
            _ => !error.may_have_run(),
        }
    }
}
