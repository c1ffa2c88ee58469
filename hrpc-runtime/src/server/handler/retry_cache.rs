//! Answers a repeated `at_most_once` call with the outcome of its first run.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::catalog::Route;
use hrpc_core::dialect::{CallIds, Response, Target};
use hrpc_core::security::AuthMethod;
use hrpc_core::user::User;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::watch;
use tokio::time::Instant;

use super::size;
use crate::alarm::{after, is_due};
use crate::lock;
use crate::server::context::Origin;

/// About what an entry takes beside its texts and its outcome.
const ENTRY_SIZE: usize = 768;

/// A client chooses its ids, so they alone must not open another user's result, or another method's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    user: Option<User>,
    /// Where simple authentication is allowed as well, anyone can name any user.
    authenticated_by: AuthMethod,
    method: Method,
    /// A result in one engine would be misread in another.
    is_json: bool,
    client: [u8; 16],
    call: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Method {
    Served(Route),
    Raw { protocol: String, name: String },
}

impl Key {
    pub(super) fn new(origin: &Origin, method: Result<Route, &Target>, ids: &CallIds) -> Self {
        let method = match method {
            Ok(route) => Method::Served(route),
            Err(Target::Raw(raw)) => Method::Raw { protocol: raw.protocol.clone(), name: raw.method.clone() },
            Err(Target::Methods(routes)) => Method::Served(routes[0]),
        };
        let (user, authenticated_by) = (origin.user.clone(), origin.authentication.method());
        Self { user, authenticated_by, method, is_json: origin.is_json, client: ids.client, call: ids.call }
    }

    fn size(&self) -> usize {
        let user = self.user.iter().flat_map(|user| [user.name(), user.real_name().unwrap_or_default()]);
        let groups = self.user.iter().flat_map(User::groups).map(|group| group.len() + size_of::<String>());
        let method = match &self.method {
            Method::Served(_) => 0,
            Method::Raw { protocol, name } => 2 * (protocol.len() + name.len()),
        };
        ENTRY_SIZE + user.map(str::len).chain(groups).sum::<usize>() + method
    }
}

pub(in crate::server) struct RetryCache {
    capacity: usize,
    lifetime: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Calls that run or have ended. The bound on handlers covers the first kind.
    calls: HashMap<Key, watch::Receiver<Option<Result<Response>>>>,
    ordinary: Entries,
    /// Repeats that ran because their first attempt had not come. It may yet, and bears no sign of being late,
    /// so these stay for their whole lifetime. They get half of the capacity.
    overtakers: Entries,
    /// When the last of the calls that were evicted had ended.
    forgotten_until: Option<Instant>,
}

/// Calls that have ended, oldest first.
#[derive(Default)]
struct Entries {
    ended: VecDeque<Ended>,
    size: usize,
}

struct Ended {
    key: Key,
    at: Instant,
    size: usize,
}

impl RetryCache {
    pub(in crate::server) fn new(capacity: usize, lifetime: Duration) -> Arc<Self> {
        Arc::new(Self { capacity, lifetime, state: Mutex::default() })
    }

    /// Looks a call up. A repeat has an `age`: how long before it was sent its call began.
    ///
    /// How long it has travelled since is not known, only that it was sent after its connection `opened`.
    pub(super) fn begin(self: &Arc<Self>, key: Key, opened: Instant, age: Option<Duration>) -> Result<Attempt> {
        let mut state = lock(&self.state);
        self.evict(&mut state, Instant::now());
        if let Some(first) = state.calls.get(&key) {
            return Ok(Attempt::Repeat(EarlierRun(first.clone())));
        }
        if let Some((age, forgotten_until)) = age.zip(state.forgotten_until)
            && opened.saturating_duration_since(forgotten_until) <= age
        {
            let message = "the server's `retry_cache` no longer knows whether this repeated call has run";
            return Err(Error::of(ErrorKind::Limit, message).with_may_have_run(true));
        }
        if age.is_some() && self.room_for_overtakers(&state) == 0 {
            let message = "the server's `retry_cache` is too full to run a repeat whose first attempt may yet arrive";
            return Err(Error::of(ErrorKind::Limit, message).with_may_have_run(true));
        }
        let (outcome, receiver) = watch::channel(None);
        state.calls.insert(key.clone(), receiver);
        Ok(Attempt::First(FirstRun { cache: self.clone(), key: Some(key), is_repeat: age.is_some(), outcome }))
    }

    fn room_for_overtakers(&self, state: &State) -> usize {
        (self.capacity / 2).saturating_sub(state.overtakers.size)
    }

    fn evict(&self, state: &mut State, now: Instant) {
        let State { calls, ordinary, overtakers, forgotten_until } = state;
        let mut trim = |entries: &mut Entries, capacity| {
            while let Some(oldest) = entries.ended.front()
                && (entries.size > capacity || is_due(after(oldest.at, self.lifetime), now))
            {
                calls.remove(&oldest.key);
                entries.size -= oldest.size;
                *forgotten_until = Some(oldest.at).max(*forgotten_until);
                entries.ended.pop_front();
            }
        };
        trim(overtakers, usize::MAX);
        trim(ordinary, self.capacity.saturating_sub(overtakers.size));
    }
}

pub(super) enum Attempt {
    First(FirstRun),
    Repeat(EarlierRun),
}

/// The run of a call that has been repeated. It may still be going on.
pub(super) struct EarlierRun(watch::Receiver<Option<Result<Response>>>);

impl EarlierRun {
    pub(super) async fn outcome(mut self) -> Result<Response> {
        let outcome = self.0.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(interrupted()))
    }
}

/// Records an outcome even if the call is dropped.
pub(super) struct FirstRun {
    cache: Arc<RetryCache>,
    key: Option<Key>,
    is_repeat: bool,
    outcome: watch::Sender<Option<Result<Response>>>,
}

impl FirstRun {
    pub(super) fn record(&mut self, outcome: &Result<Response>) {
        let Some(key) = self.key.take() else { return };
        // One large result must not evict everyone else's.
        let mut room = self.cache.capacity / 4;
        if self.is_repeat {
            room = room.min(self.cache.room_for_overtakers(&lock(&self.cache.state)));
        }
        let kept = match outcome {
            outcome if size(outcome) > room => Err(too_large(size(outcome))),
            // A copy has no spare capacity.
            Ok(response) => Ok(Response { payload: response.payload.detached(), extras: response.extras.clone() }),
            Err(error) => Err(error.clone()),
        };
        let (size, now) = (key.size() + size(&kept), Instant::now());
        self.outcome.send_replace(Some(kept));
        let mut state = lock(&self.cache.state);
        if outcome.as_ref().is_err_and(|error| !error.may_have_run()) {
            state.calls.remove(&key);
            return;
        }
        let entries = if self.is_repeat { &mut state.overtakers } else { &mut state.ordinary };
        entries.size += size;
        entries.ended.push_back(Ended { key, at: now, size });
        self.cache.evict(&mut state, now);
    }
}

impl Drop for FirstRun {
    fn drop(&mut self) {
        if self.key.is_some() {
            self.record(&Err(interrupted()));
        }
    }
}

fn interrupted() -> Error {
    Error::of(ErrorKind::Timeout, "the call was cancelled on its first run").with_may_have_run(true)
}

fn too_large(size: usize) -> Error {
    let message = format!("the call has run, but its result of {size} bytes did not fit the `retry_cache`");
    Error::of(ErrorKind::Limit, message).with_may_have_run(true)
}
