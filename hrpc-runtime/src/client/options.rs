//! Options for the calls made in a scope.

use std::sync::Arc;
use std::time::Duration;

use hrpc_core::dialect::{CallIds, Extras};
use tokio::time::Instant;

use super::AlignmentContext;
use super::builder::Settings;
use super::pool::Pool;
use crate::alarm::{after, earlier};
use crate::server::Context;
use crate::stream::Limits;

tokio::task_local! {
    static OPTIONS: CallOptions;
}

/// Options for every call that is made inside [`scope`](Self::scope), through any proxy.
///
/// Scopes nest: an inner one overrides what it sets, and keeps the rest. A task spawned inside a scope
/// is outside it, and so is the handler at the other end.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CallOptions {
    timeout: Option<Duration>,
    deadline: Option<Instant>,
    ids: Option<CallIds>,
    extras: Option<Arc<Extras>>,
    alignment: Option<AlignmentContext>,
}

/// The options of one call, with the client's defaults filled in.
pub(super) struct Resolved {
    pub deadline: Option<Instant>,
    /// The client's `timeout` bounds only the waits of a stream. The caller's own limit covers it to its end.
    pub stream_limits: Limits,
    pub ids: CallIds,
    pub extras: Option<Arc<Extras>>,
    pub alignment: Option<AlignmentContext>,
}

impl CallOptions {
    /// Options that change nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long each call may take, in place of the client's timeout. [`Duration::MAX`] is for ever.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// When all calls must be over, even if their timeouts have not run out. An inner scope cannot put it off.
    pub fn deadline(mut self, deadline: impl Into<Instant>) -> Self {
        self.deadline = Some(deadline.into());
        self
    }

    /// Sets a key and value for the handler to read from its [`Context`].
    ///
    /// Only Native carries metadata: up to 64 entries, and 16 KiB in all.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let (key, metadata) = (key.into(), &mut self.extras_mut().metadata);
        metadata.retain(|(known, _)| *known != key);
        metadata.push((key, value.into()));
        self
    }

    /// Sets Hadoop's caller context, a label for audit logs. Native and V9 carry it.
    pub fn caller_context(mut self, context: impl Into<String>) -> Self {
        self.extras_mut().caller_context = Some(context.into());
        self
    }

    /// Sets HBase's priority, which only HBase 2 carries. Java gives a call above 10 to handlers that it keeps for its
    /// own tables, and its client sends 200 for `hbase:meta`. An hrpc server leaves the meaning to its handlers.
    pub fn priority(mut self, priority: u32) -> Self {
        self.extras_mut().priority = Some(priority);
        self
    }

    /// Calls under these ids in place of the client's own, so that a retry cache takes the call for a
    /// repeat of an earlier one. Make only that one call in the scope.
    ///
    /// V9 carries them on every call, and Native on `at_most_once` methods.
    pub fn call_ids(mut self, client_id: [u8; 16], call_id: u64, retry_count: u32) -> Self {
        self.ids = Some(CallIds { client: client_id, call: call_id, retry: retry_count, age: None });
        self
    }

    /// Sends the state id that `context` has with each call, and advances it by each result. Only V9 carries it.
    pub fn alignment(mut self, context: &AlignmentContext) -> Self {
        self.alignment = Some(context.clone());
        self
    }

    /// Runs `calls` with these options.
    pub async fn scope<F: IntoFuture>(self, calls: F) -> F::Output {
        OPTIONS.scope(self.within_outer(), calls.into_future()).await
    }

    /// Runs `calls` with these options, for methods that block.
    pub fn sync_scope<T>(self, calls: impl FnOnce() -> T) -> T {
        OPTIONS.sync_scope(self.within_outer(), calls)
    }

    /// The deadline of the scope or of the call that is being handled, which no timeout puts off.
    pub(super) fn latest_deadline(settings: &Settings) -> Option<Instant> {
        let inherited = Context::current().filter(|_| settings.inherit_deadline).and_then(|context| context.deadline());
        earlier(Self::current_deadline(), inherited)
    }

    pub(super) fn current_deadline() -> Option<Instant> {
        OPTIONS.try_with(|options| options.deadline).ok().flatten()
    }

    #[inline]
    pub(super) fn resolve(pool: &Pool, now: Instant) -> Resolved {
        let mut options = OPTIONS.try_with(Self::clone).unwrap_or_default();
        if pool.settings.inherit_deadline || !pool.settings.forward_metadata.is_empty() {
            options.inherit(&pool.settings);
        }
        let Self { timeout, deadline, ids, extras, alignment } = options;
        let stream_limits = Limits {
            deadline: earlier(deadline, timeout.and_then(|timeout| after(now, timeout))),
            credit_timeout: timeout.unwrap_or(pool.settings.timeout),
        };
        let deadline = earlier(deadline, after(now, stream_limits.credit_timeout));
        Resolved { deadline, stream_limits, ids: ids.unwrap_or_else(|| pool.next_ids()), extras, alignment }
    }

    /// Takes what `settings` ask for from the call that is being handled.
    fn inherit(&mut self, settings: &Settings) {
        let Some(context) = Context::current() else { return };
        self.deadline = earlier(self.deadline, context.deadline().filter(|_| settings.inherit_deadline));
        for (key, value) in settings.forward_metadata.iter().filter_map(|key| Some((key, context.metadata(key)?))) {
            let metadata = &mut self.extras_mut().metadata;
            if metadata.iter().all(|(known, _)| known != key) {
                metadata.push((key.clone(), value.to_owned()));
            }
        }
    }

    fn within_outer(self) -> Self {
        let Ok(mut merged) = OPTIONS.try_with(Self::clone) else { return self };
        merged.timeout = self.timeout.or(merged.timeout);
        merged.deadline = earlier(self.deadline, merged.deadline);
        merged.ids = self.ids.or(merged.ids);
        merged.alignment = self.alignment.or(merged.alignment);
        let Extras { metadata, caller_context, priority, .. } =
            self.extras.map(Arc::unwrap_or_clone).unwrap_or_default();
        merged = caller_context.into_iter().fold(merged, Self::caller_context);
        merged = priority.into_iter().fold(merged, Self::priority);
        metadata.into_iter().fold(merged, |merged, (key, value)| merged.metadata(key, value))
    }

    fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_default())
    }
}
