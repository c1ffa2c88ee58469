//! Follows one call through the server, for its span, its record and the metrics.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::dialect::Response;
use hrpc_core::payload::Payload;
use hrpc_core::printable::Printable;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;
use tracing::Span;
use tracing::field::display;

use super::{Event, Subject, Telemetry};
use crate::record::CallRecord;
use crate::server::context::Context;
use crate::{lock, span};

/// It reports when it is dropped, so no way for a call to end is missed.
pub(in crate::server) struct Trace {
    telemetry: Arc<Telemetry>,
    context: Context,
    pub span: Span,
    argument_bytes: usize,
    received: Instant,
    progress: Mutex<Progress>,
}

#[derive(Clone)]
struct Progress {
    subject: Subject,
    started: Option<Instant>,
    ended: Option<Instant>,
    outcome: Option<Result<usize>>,
    streamed: Option<Streamed>,
}

#[derive(Clone, Default)]
struct Streamed {
    argument_bytes: usize,
    result_bytes: usize,
    error: Option<Error>,
}

impl Telemetry {
    #[inline]
    pub(in crate::server) fn wants_traces(&self) -> bool {
        !self.observers.after_call.is_empty() || self.metrics.is_some() || span::is_wanted()
    }

    pub(in crate::server) fn trace(self: &Arc<Self>, subject: Subject, context: Context, bytes: usize) -> Arc<Trace> {
        Arc::new(Trace {
            span: if span::is_wanted() { self.open_span(&subject, &context) } else { Span::none() },
            telemetry: self.clone(),
            context,
            argument_bytes: bytes,
            received: Instant::now(),
            progress: Mutex::new(Progress { subject, started: None, ended: None, outcome: None, streamed: None }),
        })
    }

    fn open_span(&self, subject: &Subject, context: &Context) -> Span {
        let parent = self.observers.span_parent.as_ref().map(|enter| self.catching(|| enter(context)));
        let (protocol, method) = subject.names(&self.catalog);
        let span = span::open("server", subject.route().map(|_| (protocol, method)));
        let _logged = self.catching(|| drop(parent));
        if let Subject::Raw(_) = subject {
            span.record("rpc.method_original", display(format_args!("{}/{}", Printable(protocol), Printable(method))));
        }
        span::note_peer(&span, context.peer());
        span
    }
}

impl Trace {
    /// Decoding has shown which overload the call is for.
    pub(in crate::server) fn set_subject(&self, subject: Subject) {
        lock(&self.progress).subject = subject;
    }

    pub(in crate::server) fn note_started(&self) {
        lock(&self.progress).started.get_or_insert_with(Instant::now);
    }

    /// The call has streams, and so ends when this is dropped.
    pub(in crate::server) fn note_streams(&self) {
        lock(&self.progress).streamed.get_or_insert_default();
    }

    pub(in crate::server) fn note_item(&self, item: &Result<Payload>, is_result: bool) {
        let mut progress = lock(&self.progress);
        let streamed = progress.streamed.get_or_insert_default();
        match item {
            Ok(item) if is_result => streamed.result_bytes += item.len(),
            Ok(item) => streamed.argument_bytes += item.len(),
            Err(error) => drop(streamed.error.get_or_insert_with(|| error.clone())),
        }
    }

    /// A later outcome replaces an earlier one, as when a result proves too large to send.
    pub(in crate::server) fn end(&self, outcome: &Result<Response>) {
        let mut progress = lock(&self.progress);
        progress.ended.get_or_insert_with(Instant::now);
        progress.outcome = Some(outcome.as_ref().map(|response| response.payload.len()).map_err(Error::clone));
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let Progress { subject, started, ended, outcome, streamed } = lock(&self.progress).clone();
        let ended = ended.filter(|_| streamed.is_none()).unwrap_or_else(Instant::now);
        let streamed = streamed.unwrap_or_default();
        let outcome = outcome.unwrap_or_else(|| {
            let lost = Error::of(ErrorKind::Disconnected, "the connection closed before the call ended");
            Err(lost.with_may_have_run(started.is_some()))
        });
        let (protocol, method) = subject.names(&self.telemetry.catalog);
        let record = CallRecord {
            user: self.context.user(),
            peer: self.context.peer(),
            protocol,
            method,
            caller_context: self.context.caller_context(),
            time_queued: started.unwrap_or(ended) - self.received,
            time_running: started.map_or(Duration::ZERO, |started| ended - started),
            argument_bytes: self.argument_bytes + streamed.argument_bytes,
            result_bytes: outcome.as_ref().unwrap_or(&0) + streamed.result_bytes,
            error: outcome.as_ref().err().or(streamed.error.as_ref()),
        };
        if let Some(error) = record.error {
            span::note_failure(&self.span, error);
        }
        self.telemetry.note(Event::Call { route: subject.route(), record: &record, started: started.is_some() });
        self.span.in_scope(|| record.deliver(&self.telemetry.observers.after_call));
    }
}
