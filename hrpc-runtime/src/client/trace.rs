//! Follows one call through the client, for its hooks, its span and its record.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::dialect::Extras;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::connection::Request;
use super::hooks::{Hooks, OutgoingCall};
use super::stub::{Reply, Stub};
use crate::record::CallRecord;
use crate::transport::{Address, Peer};
use crate::{lock, span};

/// What only the connection's task sees of a call.
#[derive(Default)]
pub(super) struct Progress(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    sent: Option<Instant>,
    peer: Peer,
    result_bytes: usize,
}

/// It reports when it is dropped, so a call that is abandoned has a record too.
struct Trace<'a> {
    stub: &'a Stub,
    method: &'a str,
    span: Span,
    started: Instant,
    argument_bytes: usize,
    extras: Option<Arc<Extras>>,
    progress: Arc<Progress>,
    outcome: Option<Result<()>>,
}

#[inline]
pub(super) fn is_wanted(hooks: &Hooks) -> bool {
    !hooks.before_call.is_empty() || !hooks.after_call.is_empty() || span::is_wanted()
}

/// Makes the call of `method` that `request` is.
pub(super) async fn follow(
    stub: &Stub,
    method: &str,
    request: &mut Request,
    started: Instant,
    deadline: Option<Instant>,
) -> Result<Reply> {
    let Stub { client, address, table, .. } = stub;
    let user = client.identity.user()?;
    let span = span::open("client", Some((&table.name, method)));
    if let Some((host, port)) = stub.expected_server().and_then(Address::host_and_port) {
        span.record("server.address", host).record("server.port", i64::from(port));
    }
    let mut call = OutgoingCall { protocol: &table.name, method, user, address, extras: &mut request.extras };
    span.in_scope(|| client.pool.settings.hooks.before_call.iter().for_each(|hook| hook(&mut call)));

    let progress = Progress::of(request);
    let (argument_bytes, extras) = (request.arguments.len(), request.extras.clone());
    let mut trace =
        Trace { stub, method, span: span.clone(), started, argument_bytes, extras, progress, outcome: None };
    let reply = stub.run(request, started, deadline).instrument(span).await;
    if let Ok(Reply::Encoded(result)) = &reply {
        lock(&trace.progress.0).result_bytes = result.payload.len();
    }
    trace.outcome = Some(reply.as_ref().map(drop).map_err(Error::clone));
    reply
}

impl Progress {
    fn of(request: &mut Request) -> Arc<Self> {
        let progress = Arc::<Self>::default();
        request.progress = Some(progress.clone());
        // Only its decoder learns the size of a reply that has no length.
        if let Some(decode) = request.decoder.take() {
            let progress = progress.clone();
            request.decoder = Some(Arc::new(move |reader| {
                decode(reader).inspect(|_| lock(&progress.0).result_bytes = reader.consumed())
            }));
        }
        progress
    }

    pub(super) fn note_sent(&self, peer: &Peer) {
        *lock(&self.0) = Seen { sent: Some(Instant::now()), peer: peer.clone(), result_bytes: 0 };
    }
}

impl Drop for Trace<'_> {
    fn drop(&mut self) {
        let (Seen { sent, peer, result_bytes }, ended) = (std::mem::take(&mut *lock(&self.progress.0)), Instant::now());
        let outcome = self.outcome.take().unwrap_or_else(|| {
            Err(Error::of(ErrorKind::Timeout, "the call was cancelled by its caller").with_may_have_run(sent.is_some()))
        });
        span::note_peer(&self.span, &peer);
        if let Err(error) = &outcome {
            span::note_failure(&self.span, error);
        }
        let Stub { client, table, .. } = self.stub;
        let record = CallRecord {
            user: client.identity.user().ok(),
            peer: &peer,
            protocol: &table.name,
            method: self.method,
            caller_context: self.extras.as_ref().and_then(|extras| extras.caller_context.as_deref()),
            time_queued: sent.unwrap_or(ended) - self.started,
            time_running: sent.map_or(Duration::ZERO, |sent| ended - sent),
            argument_bytes: self.argument_bytes,
            result_bytes: if outcome.is_ok() { result_bytes } else { 0 },
            error: outcome.as_ref().err(),
        };
        self.span.in_scope(|| record.deliver(&client.pool.settings.hooks.after_call));
    }
}
