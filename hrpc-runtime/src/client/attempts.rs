//! What happens between a failed attempt and the next: Hadoop's `RetryInvocationHandler`.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use hrpc_core::dialect::{CacheScope, Session};
use hrpc_core::stream::StreamSlot;
use hrpc_core::table::Repeat;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::builder::AttemptTimeout;
use super::connection::{FirstServer, Request};
use super::picker::{Observers, Picker, Wanted, is_out};
use super::pool::stopped;
use super::retry::{FailedAttempt, backoff};
use super::stub::Stub;
use crate::alarm::{after, earlier, is_due, sleep_until};
use crate::transport::Address;

/// Being turned away this often is ordinary. More than that counts as a failure to connect.
const FREE_RESENDS: u32 = 3;
/// An observer holds a read back until it has caught up, which may be never.
const OBSERVER_TIMEOUT: Duration = Duration::from_secs(10);
/// How many servers' failures an error spells out.
const MOST_LISTED: usize = 8;

/// The attempts of one call.
pub(super) struct Attempts<'a> {
    stub: &'a Stub,
    picker: &'a Picker,
    /// Set while an observer may answer the call.
    observers: Option<&'a Arc<Observers>>,
    started: Instant,
    pub deadline: Option<Instant>,
    /// Boxed, so that the calls that never fail do not pay for the room.
    history: Option<Box<History>>,
}

/// What the failed attempts have left behind.
#[derive(Default)]
struct History {
    may_have_run: bool,
    resends: u32,
    retries: u32,
    timeouts: u32,
    failovers: u32,
    failover_pauses: u32,
    observer_failures: usize,
    /// The only server whose retry cache can answer a repeat.
    pinned: Option<Address>,
    /// The servers that have failed the call in this round.
    tried: Vec<Address>,
    /// The last error of each server.
    errors: Vec<(Address, Error)>,
}

/// How an attempt failed.
#[derive(Default)]
pub(super) struct Failure {
    /// `None` if the connection turned the call away.
    pub error: Option<Error>,
    /// `None` if no server was picked.
    pub server: Option<Address>,
    /// `None` if there was no handshake.
    pub session: Option<Session>,
    pub is_observer: bool,
    /// Whether the attempt had a time limit of its own, before the call's deadline.
    pub was_limited: bool,
}

/// What follows a failed attempt.
enum Verdict {
    Again(Duration),
    /// With the reason, if that is a limit and not the error itself.
    End(Option<&'static str>),
}

impl<'a> Attempts<'a> {
    #[inline]
    pub(super) fn new(
        stub: &'a Stub,
        picker: &'a Picker,
        observers: Option<&'a Arc<Observers>>,
        started: Instant,
        deadline: Option<Instant>,
    ) -> Self {
        Self { stub, picker, observers, started, deadline, history: None }
    }

    #[inline]
    pub(super) fn wanted(&self) -> Wanted<'_> {
        let history = self.history.as_deref();
        Wanted {
            pinned: history.and_then(|history| history.pinned.as_ref()),
            tried: history.map_or(&[], |history| &history.tried),
            observers: self.observers,
        }
    }

    /// When an attempt that begins `now` must end.
    #[inline]
    pub(super) fn attempt_deadline(&self, request: &Request, is_observer: bool, now: Instant) -> Option<Instant> {
        let mut limit = match self.stub.client.pool.settings.attempt_timeout {
            AttemptTimeout::Fixed(limit) => limit,
            AttemptTimeout::Doubling(_) if self.repeat(request) == Repeat::Never => Duration::MAX,
            AttemptTimeout::Doubling(first) => {
                first.saturating_mul(2u32.saturating_pow(self.history.as_ref().map_or(0, |history| history.timeouts)))
            }
        };
        if is_observer {
            // Half of the time is kept for the active.
            limit = limit.min(OBSERVER_TIMEOUT).min(self.deadline.map_or(Duration::MAX, |end| (end - now) / 2));
        }
        earlier(self.deadline, after(now, limit))
    }

    /// Goes on where an earlier run of the call ended, as if its last attempt had been lost.
    pub(super) fn continue_after_earlier_run(&mut self, request: &mut Request) {
        let Some(earlier) = request.earlier_run.take() else { return };
        self.started = earlier.started;
        self.history().may_have_run = true;
        let Some(connection) = &earlier.connection else { return };
        let (server, session) = (Some(connection.address.clone()), connection.session.get().copied());
        // The hook has decided on the repeat. This only ties it to the server whose retry cache knows the call.
        self.is_safe(request, true, &Failure { server, session, ..Failure::default() });
    }

    /// The error for a call that `server` has just turned away, if that has happened too often.
    pub(super) fn too_often_turned_away(&self, server: &Address) -> Option<Error> {
        let is_too_often = self.history.as_ref().is_some_and(|history| history.resends == FREE_RESENDS);
        is_too_often.then(|| Error::of(ErrorKind::Connect, format_args!("{server} keeps turning calls away")))
    }

    /// Waits until `request` may be sent again, or gives the error that ends the call.
    pub(super) async fn prepare_next(&mut self, request: &mut Request, failure: Failure) -> Result<()> {
        let deadline = request.stream_limits.as_ref().map_or(self.deadline, |limits| limits.deadline);
        let history = self.history();
        let Some(mut error) = failure.error.clone() else {
            history.resends += 1;
            return Ok(());
        };
        // A handler whose own call had our deadline fails as it passes, and its error can come before our timer rings.
        if error.kind() == ErrorKind::Remote && is_due(deadline, Instant::now()) {
            let late = Error::of(ErrorKind::Timeout, format_args!("the deadline passed, and then came: {error}"));
            error = late.with_may_have_run(error.may_have_run());
        }
        if failure.was_limited && error.kind() == ErrorKind::Timeout {
            // Its repeat may be turned away by the connection that still waits for it, which is no fault.
            history.resends = 0;
            history.timeouts += u32::from(!failure.is_observer);
            error = error.context("the attempt timed out");
        }
        history.may_have_run |= error.may_have_run();
        if let Some(server) = &failure.server {
            history.errors.retain(|(known, _)| known != server);
            history.errors.push((server.clone(), error.clone()));
        }

        let pool = &self.stub.client.pool;
        let pause = match self.judge(request, &error, &failure) {
            Verdict::Again(pause) => pause.max(error.retry_after().unwrap_or_default()),
            Verdict::End(why) => return Err(self.last(error, why)),
        };
        let Some(mut next) = after(Instant::now(), pause).filter(|&next| !is_due(self.deadline, next)) else {
            return Err(self.last(error, Some("no time is left before the deadline")));
        };
        // Calls that cannot connect share one dial, which draws on the budget itself. Each observer is tried once.
        if failure.session.is_some() && !failure.is_observer {
            const SPENT: &str = "the client's retry budget is spent";
            let Some(turn) = pool.budget.reserve(Instant::now(), self.deadline) else {
                let error = if self.stub.address.is_list() { error } else { error.context(SPENT) };
                return Err(self.last(error, Some(SPENT)));
            };
            next = next.max(turn);
        }
        let slept = tokio::select! {
            biased;
            _ = pool.stopped.wait() => Err(stopped()),
            slept = sleep_until(Some(next)) => slept,
        };
        request.ids.retry = request.ids.retry.saturating_add(1);
        slept.map_err(|error| self.last(error, None))
    }

    fn judge(&mut self, request: &mut Request, error: &Error, failure: &Failure) -> Verdict {
        let (kind, Stub { client, table, .. }) = (error.kind(), self.stub);
        // What has been read of an argument stream cannot be sent again.
        if request.arguments.stream().is_some_and(StreamSlot::is_taken) {
            return Verdict::End(None);
        }
        if kind == ErrorKind::Stopped || (is_out(kind) && !self.stub.can_redial()) {
            return Verdict::End(None);
        }
        if failure.is_observer && self.leave_observer(error) {
            return Verdict::Again(Duration::ZERO);
        }
        let is_past_deadline = kind == ErrorKind::Timeout && !failure.was_limited;
        let is_safe = self.is_safe(request, error.may_have_run(), failure);
        if is_safe
            && !is_past_deadline
            && self.picker.moves_on_after(kind)
            && self.history().pinned.is_none()
            && let Some(verdict) = self.move_on(kind, failure.server.as_ref())
        {
            return verdict;
        }
        let (history, was_limited) = (self.history(), failure.was_limited);
        let method = request.method.map_or("getProtocolVersion", |method| &table.methods[method].name);
        let retries = history.retries;
        history.retries = retries.saturating_add(1);
        let attempt = FailedAttempt { protocol: &table.name, method, error, retries, is_safe, was_limited };
        client.pool.settings.retry.pause_after(&attempt).map_or_else(
            || {
                Verdict::End(Some(match (is_past_deadline, is_safe) {
                    (true, _) => "the deadline passed",
                    (_, false) => "the call may have run, and its method allows no repeat",
                    (_, true) => "the retry policy allows no more attempts",
                }))
            },
            Verdict::Again,
        )
    }

    /// Says whether a read that an observer failed goes on to another server.
    fn leave_observer(&mut self, error: &Error) -> bool {
        let servers = self.stub.address.failover_list().map_or(0, |list| list.servers.len());
        self.history().observer_failures += 1;
        if Observers::refers_to_active(error) || self.history().observer_failures >= servers {
            self.observers = None;
        }
        Observers::refers_to_active(error) || Observers::is_at_fault(error)
    }

    /// Sends the call on to another server of the list. `None` leaves the decision to the retry policy.
    fn move_on(&mut self, kind: ErrorKind, failed: Option<&Address>) -> Option<Verdict> {
        let (settings, picker) = (&self.stub.client.pool.settings, self.picker);
        let history = self.history();
        history.tried.extend(failed.cloned());
        let is_round_over = failed.is_none() || !picker.has_untried(&history.tried);
        if is_round_over {
            history.tried.clear();
        }
        if kind == ErrorKind::Busy {
            return (!is_round_over).then_some(Verdict::Again(Duration::ZERO));
        }
        if history.failovers == settings.max_failovers {
            return Some(Verdict::End(Some("the limit on failovers is reached")));
        }
        history.failovers += 1;
        // No pause until every server has been tried.
        if history.failover_pauses == 0 && !is_round_over {
            return Some(Verdict::Again(Duration::ZERO));
        }
        let pause = backoff(settings.first_failover_pause, settings.longest_failover_pause, history.failover_pauses);
        history.failover_pauses += 1;
        Some(Verdict::Again(pause))
    }

    /// Whether sending it again cannot make a method run twice that must not.
    fn is_safe(&mut self, request: &mut Request, may_have_run: bool, failure: &Failure) -> bool {
        let cache = match self.stub.dialect.rules().retry_cache() {
            // NameNodes share their caches through the edit log. Replicas have no such thing.
            CacheScope::Anywhere if self.stub.address.members().is_some() => CacheScope::SameServer,
            cache => cache,
        };
        match (self.repeat(request), cache) {
            (Repeat::AtMostOnce, CacheScope::SameServer) if self.history().may_have_run => {
                let Some(session) = failure.session else { return true };
                let pinned = &mut self.history().pinned;
                *pinned = pinned.take().or_else(|| failure.server.clone());
                let first = FirstServer { id: session.server_id, since: self.started };
                request.only_server.get_or_insert(first).id == session.server_id
            }
            (Repeat::Idempotent | Repeat::ReadOnly, _) | (Repeat::AtMostOnce, CacheScope::Anywhere) => true,
            _ => !may_have_run,
        }
    }

    /// How the call may be repeated on its dialect.
    fn repeat(&self, request: &Request) -> Repeat {
        match request.method.map_or(Repeat::Idempotent, |method| self.stub.table.methods[method].repeat) {
            Repeat::AtMostOnce if self.stub.dialect.rules().retry_cache() == CacheScope::Nowhere => Repeat::Never,
            repeat => repeat,
        }
    }

    /// The error that ends the call. Where the servers of a list failed it, it says what each one did.
    fn last(&mut self, error: Error, why: Option<&str>) -> Error {
        let History { may_have_run, mut errors, .. } = std::mem::take(self.history());
        let error = error.with_may_have_run(may_have_run).out_of_call();
        let is_from_servers = self.picker.moves_on_after(error.kind()) || error.kind() == ErrorKind::Busy;
        let Some(why) = why.filter(|_| self.stub.address.is_list() && is_from_servers) else { return error };
        let unvisited = |(server, _): &(Address, Error)| errors.iter().all(|(known, _)| known != server);
        errors.extend(self.picker.set_aside().into_iter().filter(unvisited).collect::<Vec<_>>());

        let is_listed = errors.iter().any(|(_, listed)| listed.kind() == error.kind());
        let mut message = if is_listed { why.to_owned() } else { error.to_string() };
        for (server, error) in errors.iter().take(MOST_LISTED) {
            let _ = write!(message, "; {server}: {error}");
        }
        if errors.len() > MOST_LISTED {
            let _ = write!(message, "; and {} more", errors.len() - MOST_LISTED);
        }
        error.displayed_as(message)
    }

    fn history(&mut self) -> &mut History {
        self.history.get_or_insert_default()
    }
}
