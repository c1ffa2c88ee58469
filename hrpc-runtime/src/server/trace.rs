//! Follows one call through the server, for its span, its record and the metrics.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hrpc_core::payload::Payload;
use hrpc_core::printable::Printable;
use hrpc_core::protocol::Job;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;
use tracing::field::display;
use tracing::{Instrument, Span};

use super::Context;
use super::hooks::Subject;
use super::meters::Event;
use super::running::{Work, catching};
use super::shared::Shared;
use crate::record::CallRecord;
use crate::span;

/// It reports when it is dropped, so no way for a call to end is missed.
pub(super) struct Trace {
    server: Arc<Shared>,
    subject: Subject,
    context: Context,
    span: Span,
    argument_bytes: usize,
    received: Instant,
    started: Arc<OnceLock<Instant>>,
    ended: Option<Instant>,
    outcome: Option<Result<usize>>,
}

impl Trace {
    #[inline]
    pub(super) fn is_wanted(server: &Shared) -> bool {
        !server.hooks.after_call.is_empty() || server.meters.is_on() || span::is_wanted()
    }

    pub(super) fn begin(server: &Arc<Shared>, subject: Subject, context: Context, argument_bytes: usize) -> Box<Self> {
        Box::new(Self {
            span: if span::is_wanted() { open_span(server, &subject, &context) } else { Span::none() },
            server: server.clone(),
            subject,
            context,
            argument_bytes,
            received: Instant::now(),
            started: Arc::default(),
            ended: None,
            outcome: None,
        })
    }

    /// Has `job`, which turned out to be for `subject`, tell when it starts.
    pub(super) fn follow(&mut self, subject: Subject, job: Job) -> Job {
        self.subject = subject;
        let (started, span) = (self.started.clone(), self.span.clone());
        match job {
            Job::Async(work) => Job::Async(Box::pin(async move {
                started.get_or_init(Instant::now);
                work.await
            })),
            Job::Blocking(job) => Job::Blocking(Box::new(move || {
                started.get_or_init(Instant::now);
                span.in_scope(job)
            })),
        }
    }

    pub(super) fn in_span(&self, work: Work) -> Work {
        if self.span.is_none() { work } else { Box::pin(work.instrument(self.span.clone())) }
    }

    /// A later outcome replaces an earlier one, as when a result proves too large to send.
    pub(super) fn end(&mut self, outcome: &Result<Payload>) {
        self.ended.get_or_insert_with(Instant::now);
        self.outcome = Some(outcome.as_ref().map(Payload::len).map_err(Error::clone));
    }
}

fn open_span(server: &Shared, subject: &Subject, context: &Context) -> Span {
    let _parent = server.hooks.span_parent.as_ref().map(|enter| catching(server, || enter(context)));
    let (protocol, method) = subject.names(server);
    let span = span::open("server", subject.route().map(|_| (protocol, method)));
    if let Subject::Raw(_) = subject {
        span.record("rpc.method_original", display(format_args!("{}/{}", Printable(protocol), Printable(method))));
    }
    span::note_peer(&span, context.peer());
    span
}

impl Drop for Trace {
    fn drop(&mut self) {
        let (started, ended) = (self.started.get().copied(), self.ended.unwrap_or_else(Instant::now));
        let outcome = self.outcome.take().unwrap_or_else(|| {
            let lost = Error::of(ErrorKind::Disconnected, "the connection closed before the call ended");
            Err(lost.with_may_have_run(started.is_some()))
        });
        let (protocol, method) = self.subject.names(&self.server);
        let record = CallRecord {
            user: self.context.user(),
            peer: self.context.peer(),
            protocol,
            method,
            caller_context: self.context.caller_context(),
            time_queued: started.unwrap_or(ended) - self.received,
            time_running: started.map_or(Duration::ZERO, |started| ended - started),
            argument_bytes: self.argument_bytes,
            result_bytes: *outcome.as_ref().unwrap_or(&0),
            error: outcome.as_ref().err(),
        };
        if let Some(error) = record.error {
            span::note_failure(&self.span, error);
        }
        self.server.meters.note(Event::Call {
            route: self.subject.route(),
            record: &record,
            started: started.is_some(),
        });
        self.span.in_scope(|| record.deliver(&self.server.hooks.after_call));
    }
}
