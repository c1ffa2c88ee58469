//! Follows one call through the client, for its hooks, its span and its record.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hrpc_core::dialect::Extras;
use hrpc_core::payload::Payload;
use hrpc_core::table::Table;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::connection::{Connection, Request};
use super::hooks::{Hooks, OutgoingCall};
use super::stub::{Reply, Stub};
use super::{Client, around};
use crate::record::CallRecord;
use crate::stream::observe;
use crate::transport::{Address, Peer};
use crate::{lock, span};

/// What only the connection's task sees of a call.
#[derive(Default)]
pub(super) struct Progress(Mutex<Seen>, Mutex<Option<Arc<Connection>>>);

#[derive(Default)]
struct Seen {
    sent: Option<Instant>,
    sends: u32,
    peer: Peer,
    result_bytes: usize,
    streamed_argument_bytes: usize,
    stream_error: Option<Error>,
}

/// It reports when it is dropped, so a call that is abandoned has a record too. Its streams share it.
struct Trace {
    client: Client,
    table: Arc<Table>,
    method: usize,
    span: Span,
    started: Instant,
    argument_bytes: usize,
    extras: Option<Arc<Extras>>,
    progress: Arc<Progress>,
    outcome: OnceLock<Result<()>>,
}

#[inline]
pub(super) fn is_wanted(hooks: &Hooks) -> bool {
    !hooks.before_call.is_empty() || !hooks.around_call.is_empty() || !hooks.after_call.is_empty() || span::is_wanted()
}

/// Makes the call of `method` that the `shared` request is.
pub(super) async fn follow(
    stub: &Stub,
    position: usize,
    shared: &mut Arc<Request>,
    started: Instant,
    deadline: Option<Instant>,
) -> Result<Reply> {
    let (Stub { client, address, table, .. }, request) = (stub, Arc::make_mut(shared));
    let (user, method) = (client.identity.user()?, &*table.methods[position].name);
    let span = span::open("client", Some((&table.name, method)));
    if let Some((host, port)) = stub.expected_server().and_then(Address::host_and_port) {
        span.record("server.address", host).record("server.port", i64::from(port));
    }
    let mut call = OutgoingCall { protocol: &table.name, method, user, address, extras: &mut request.extras };
    span.in_scope(|| client.pool.settings.hooks.before_call.iter().for_each(|hook| hook(&mut call)));

    let progress = Progress::of(request);
    let (argument_bytes, extras) = (request.arguments.len(), request.extras.clone());
    let (client, table, outcome) = (client.clone(), table.clone(), OnceLock::new());
    let trace = Arc::new(Trace {
        client,
        table,
        method: position,
        span: span.clone(),
        started,
        argument_bytes,
        extras,
        progress,
        outcome,
    });
    trace.follow_stream(&request.arguments, |seen| &mut seen.streamed_argument_bytes);
    let reply = if trace.client.pool.settings.hooks.around_call.is_empty() {
        stub.run(shared, started, deadline).instrument(span).await
    } else {
        Box::pin(around::run(stub, position, request, &trace.progress, started, deadline)).instrument(span).await
    };
    if let Ok(Reply::Encoded(result)) = &reply {
        lock(&trace.progress.0).result_bytes = result.payload.len();
        trace.follow_stream(&result.payload, |seen| &mut seen.result_bytes);
    }
    trace.outcome.get_or_init(|| reply.as_ref().map(drop).map_err(Error::clone));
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

    pub(super) fn note_attempt(&self, connection: &Arc<Connection>) {
        let _last = lock(&self.1).replace(connection.clone());
    }

    /// Takes the connection of the last attempt.
    pub(super) fn take_connection(&self) -> Option<Arc<Connection>> {
        lock(&self.1).take()
    }

    /// How many attempts have been sent.
    pub(super) fn sends(&self) -> u32 {
        lock(&self.0).sends
    }

    pub(super) fn note_sent(&self, peer: &Peer) {
        let mut seen = lock(&self.0);
        *seen = Seen {
            sent: Some(Instant::now()),
            sends: seen.sends.saturating_add(1),
            peer: peer.clone(),
            ..Seen::default()
        };
    }
}

impl Trace {
    fn follow_stream(self: &Arc<Self>, payload: &Payload, bytes: fn(&mut Seen) -> &mut usize) {
        let Some(slot) = payload.stream() else { return };
        let trace = self.clone();
        slot.wrap(|items| {
            observe(items, move |item| match (item, &mut *lock(&trace.progress.0)) {
                (Some(Ok(item)), seen) => *bytes(seen) += item.len(),
                (Some(Err(error)), seen) => drop(seen.stream_error.get_or_insert_with(|| error.clone())),
                (None, _) => {}
            })
        });
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let (Seen { sent, peer, result_bytes, streamed_argument_bytes, stream_error, .. }, ended) =
            (std::mem::take(&mut *lock(&self.progress.0)), Instant::now());
        // The connection may hold the request, and so the progress.
        self.progress.take_connection();
        let outcome = self.outcome.take().unwrap_or_else(|| {
            Err(Error::of(ErrorKind::Timeout, "the call was cancelled by its caller").with_may_have_run(sent.is_some()))
        });
        let result_bytes = if outcome.is_ok() { result_bytes } else { 0 };
        let outcome = outcome.and(stream_error.map_or(Ok(()), Err));
        span::note_peer(&self.span, &peer);
        if let Err(error) = &outcome {
            span::note_failure(&self.span, error);
        }
        let Self { client, table, .. } = &*self;
        let record = CallRecord {
            user: client.identity.user().ok(),
            peer: &peer,
            protocol: &table.name,
            method: &table.methods[self.method].name,
            caller_context: self.extras.as_ref().and_then(|extras| extras.caller_context.as_deref()),
            time_queued: sent.unwrap_or(ended) - self.started,
            time_running: sent.map_or(Duration::ZERO, |sent| ended - sent),
            argument_bytes: self.argument_bytes + streamed_argument_bytes,
            result_bytes,
            error: outcome.as_ref().err(),
        };
        self.span.in_scope(|| record.deliver(&client.pool.settings.hooks.after_call));
    }
}
