//! A result stream as lines of JSON.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::StreamExt;
use hrpc_core::payload::Payload;
use hrpc_core::stream::Items;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::reply::{Failure, Unsent};
use super::session::{Session, Stage};
use crate::alarm::{Alarm, is_due};
use crate::server::scheduler::Lease;
use crate::server::telemetry::Trace;

/// Items that are ready together go into one chunk, until it has this many bytes.
const FULL_CHUNK: usize = 16 << 10;

/// What a call with a result stream keeps until that ends.
pub(super) struct StreamingCall {
    pub _lease: Lease,
    pub trace: Option<Arc<Trace>>,
    pub deadline: Option<Instant>,
}

/// hyper asks for lines only while the peer reads them, and drops this when the peer leaves.
pub(super) struct Lines {
    session: Arc<Session>,
    /// `None` once the last line is made.
    open: Option<(Items, StreamingCall)>,
    alarm: Alarm,
}

impl Lines {
    pub(super) fn new(session: Arc<Session>, items: Items, call: StreamingCall) -> Self {
        Self { session, open: Some((items, call)), alarm: Alarm::default() }
    }

    pub(super) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let mut chunk = Vec::new();
        while chunk.len() < FULL_CHUNK && self.open.is_some() {
            match self.poll_item(cx) {
                Poll::Pending if chunk.is_empty() => return Poll::Pending,
                Poll::Pending => break,
                Poll::Ready(Some(Ok(item))) => {
                    chunk.extend([&br#"{"item":"#[..], &item.into_bytes(), b"}\n"].into_iter().flatten())
                }
                Poll::Ready(end) => {
                    self.open = None;
                    let error = end.and_then(Result::err).map(|error| Failure::from(error.with_may_have_run(true)));
                    let end =
                        error.map_or_else(|| "true".into(), |error| format!(r#"false,"error":{}"#, error.to_json()));
                    chunk.extend(format!("{{\"end\":{end}}}\n").bytes());
                }
            }
        }
        Poll::Ready((!chunk.is_empty()).then(|| Unsent::charge(&self.session, chunk.into(), 0)))
    }

    fn poll_item(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Payload>>> {
        let Some((items, StreamingCall { trace, deadline, .. })) = &mut self.open else { return Poll::Ready(None) };
        let poll = match deadline.is_some() && is_due(*deadline, Instant::now()) {
            true => Poll::Ready(Some(Err(Error::of(ErrorKind::Timeout, "the call's deadline passed")))),
            false => items.poll_next_unpin(cx),
        };
        match &poll {
            Poll::Pending => self.alarm.wake_by(cx, *deadline),
            Poll::Ready(item) => item.iter().zip(&*trace).for_each(|(item, trace)| trace.note_item(item, true)),
        }
        poll
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        if let Some((_, StreamingCall { trace: Some(trace), .. })) = &self.open {
            let left = Error::of(ErrorKind::Disconnected, "the caller has left before the stream ended");
            trace.note_item(&Err(left.with_may_have_run(true)), true);
        }
        self.session.set_stage(Stage::Idle);
    }
}
