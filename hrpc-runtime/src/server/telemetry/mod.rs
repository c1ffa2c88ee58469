//! What a server tells about itself: its log, its statistics, and each call's span, record and metrics.

mod log;
#[cfg(feature = "metrics")]
pub(super) mod metrics;
mod registry;
mod stats;
mod trace;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

use hrpc_core::catalog::{Catalog, Route};
use hrpc_core::dialect::{RawTarget, Target};
use hrpc_core::security::AuthMethod;
use hrpc_core::{Error, Result};

pub(super) use registry::{Load, Registration};
pub use stats::{Bound, CallStats, ConnectionStats, Refusals, ServerStats, UserStats};
pub(super) use trace::Trace;

use super::context::Context;
use crate::record::{AfterCall, CallRecord};
use crate::span::OTHER;
use crate::{lock, panics};
use log::Log;
use registry::ConnectionRegistry;

pub(super) struct Telemetry {
    catalog: Arc<Catalog>,
    log: Log,
    metrics: Option<Box<Metrics>>,
    observers: Observers,
    connections: ConnectionRegistry,
    refused: Mutex<Refusals>,
}

/// The user's code that watches calls.
#[derive(Clone, Default)]
pub(super) struct Observers {
    pub after_call: Vec<AfterCall>,
    pub span_parent: Option<Arc<SpanParent>>,
    pub register_metrics: Option<Arc<RegisterMetrics>>,
}

type SpanParent = dyn Fn(&Context) -> Box<dyn Any> + Send + Sync;
type Metrics = dyn Fn(Event<'_>) + Send + Sync;
type RegisterMetrics = dyn Fn(&Catalog) -> Box<Metrics> + Send + Sync;

/// What the metrics are told.
#[cfg_attr(not(feature = "metrics"), allow(dead_code))]
pub(super) enum Event<'a> {
    Accepted,
    /// The caller has said or proved who it is.
    Identified(AuthMethod),
    /// No rule stands against the connection.
    Admitted,
    /// The server ends the conversation.
    Dismissed(&'a Error),
    Closed,
    Traffic {
        received: u64,
        sent: u64,
    },
    /// The number of waiting calls has changed.
    Queue {
        from: usize,
        to: usize,
    },
    /// The cause is an index into [`Refusals::by_cause`].
    Refused(usize),
    Call {
        route: Option<Route>,
        record: &'a CallRecord<'a>,
        started: bool,
    },
}

/// Why the server answers a call with an error of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Refusal {
    /// This and the next are the caller's own doing, and so are not counted.
    Cancelled,
    Disconnected,
    Deadline,
    QueueFull,
    Deadlock(Bound),
    Connections(usize),
    UserConnections(usize),
    Closing,
    /// Its reply was given up.
    Output,
}

/// What a call is for.
#[derive(Clone)]
pub(super) enum Subject {
    Method(Route),
    Raw(Arc<RawTarget>),
    Unknown,
}

impl Telemetry {
    pub(super) fn new(catalog: Arc<Catalog>, observers: Observers) -> Arc<Self> {
        let metrics = observers.register_metrics.as_ref().map(|register| register(&catalog));
        let (log, connections, refused) = Default::default();
        Arc::new(Self { catalog, log, metrics, observers, connections, refused })
    }

    #[inline]
    pub(super) fn note(&self, event: Event<'_>) {
        if let Some(metrics) = &self.metrics {
            metrics(event);
        }
    }

    pub(super) fn note_refused(&self, refusal: Refusal) {
        let cause = lock(&self.refused).count(refusal);
        cause.into_iter().for_each(|cause| self.note(Event::Refused(cause)));
    }

    /// A peer's text in `line` must be escaped already, as an `Error` does when it is displayed.
    pub(super) fn warn(&self, line: fmt::Arguments<'_>) {
        self.log.warn(line);
    }

    /// Runs a user's code, whose panic is logged and fails only its call.
    #[inline]
    pub(super) fn catching<T>(&self, code: impl FnOnce() -> T) -> Result<T> {
        panics::catch(code).map_err(|message| {
            let error = Error::panicked(&message);
            self.warn(format_args!("{error}"));
            error
        })
    }
}

impl Subject {
    /// Among overloads it is the `chosen` one, or the first until the arguments are decoded.
    pub(super) fn of(target: &Target, chosen: Option<Route>) -> Self {
        match target {
            Target::Methods(routes) => chosen.or(routes.first().copied()).map_or(Self::Unknown, Self::Method),
            Target::Raw(raw) => Self::Raw(Arc::new((**raw).clone())),
        }
    }

    pub(super) fn route(&self) -> Option<Route> {
        if let Self::Method(route) = self { Some(*route) } else { None }
    }

    /// Its protocol and its method.
    pub(super) fn names<'a>(&'a self, catalog: &'a Catalog) -> (&'a str, &'a str) {
        match self {
            Self::Method(route) => (&catalog.entries()[route.entry].table.name, &catalog.method(*route).name),
            Self::Raw(raw) => (&raw.protocol, &raw.method),
            Self::Unknown => (OTHER, OTHER),
        }
    }
}
