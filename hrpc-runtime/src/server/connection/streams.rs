//! The calls of a connection that have streams. Each keeps its handler's slot until the last of them has ended.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use hrpc_core::dialect::{CallHeader, Response};
use hrpc_core::stream::{Credit, Items, StreamFrame};
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::Connection;
use super::calls::Call;
use crate::server::handler::Request;
use crate::server::scheduler::Lease;
use crate::server::telemetry::Trace;
use crate::stream::{Limits, Memory, Streams, observe};

/// What a call's streams share. The call is over when the last of them drops it.
pub(super) struct StreamingCall {
    lease: Lease,
    trace: Option<Arc<Trace>>,
    deadline: Option<Instant>,
}

impl Memory for StreamingCall {
    fn charge(&self, bytes: usize) {
        self.lease.charge(bytes);
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.lease.has_room(bytes)
    }
}

impl StreamingCall {
    /// Counts the stream's bytes and its error in the call's record.
    fn traced(&self, items: Items, is_result: bool) -> Items {
        let Some(trace) = self.trace.clone() else { return items };
        observe(items, move |item| item.into_iter().for_each(|item| trace.note_item(item, is_result)))
    }
}

impl Connection {
    /// For a call that has been submitted. If its method takes a stream, gives `request` that stream.
    pub(super) fn begin_streams(&mut self, call: &Call, request: &mut Request) -> Arc<StreamingCall> {
        let (id, serial) = (call.header.id, call.serial);
        let takes_stream =
            self.server.handler.any_method(&request.header.target, |method| method.streams.parameter.is_some());
        let (trace, deadline) = (request.header.trace.clone(), request.context.deadline());
        trace.iter().for_each(|trace| trace.note_streams());
        let call = Arc::new(StreamingCall { lease: self.account.lease(serial), trace, deadline });
        let streams = self.streams.get_or_insert_with(|| Streams::new(self.codec.batch_limit().unwrap_or(0)));
        if takes_stream {
            let items = streams.reader(id, Credit::default(), deadline, Some(call.clone()));
            // The table keeps the call for as long as this lives, and `observe` drops it as soon as it has ended.
            request.payload.set_stream(call.traced(observe(items, |_| {}), false));
        }
        call
    }

    /// Goes on with the streams of a call whose reply has been written.
    pub(super) fn continue_streams(&mut self, id: u64, call: Arc<StreamingCall>, outcome: &Result<Response>) {
        let Some(streams) = &self.streams else { return };
        let items = match outcome {
            Ok(response) => response.payload.stream().map(|slot| slot.take()),
            Err(error) => return streams.abort(id, &error.clone().context("the stream's call has failed")),
        };
        let Some(items) = items else { return };
        let writer = streams.writer(id, Credit::FIRST);
        // Only a caller that sends the ids of an earlier call finds the stream taken. Dropping the writer ends it.
        let Some(items) = items else { return };
        let limits = Limits { deadline: call.deadline, credit_timeout: Duration::MAX };
        let writing = writer.run(call.traced(items, true), limits);
        self.calls.spawn_writer(async move {
            if let (Err(error), Some(trace)) = (writing.await, &call.trace) {
                trace.note_item(&Err(error), true);
            }
        });
    }

    /// A peer that breaks a stream's rules is told why before it is closed.
    pub(super) fn receive_stream_frame(&mut self, id: u64, frame: StreamFrame) -> Result<()> {
        let received = self.streams.as_ref().map_or(Ok(()), |streams| streams.receive(id, frame));
        received.inspect_err(|error| {
            self.codec.write_error(&mut self.socket.wire.output, &CallHeader { id: 0, ids: None }, error);
        })
    }

    pub(super) fn close_streams(&self) {
        if let Some(streams) = &self.streams {
            streams.close(&Error::of(ErrorKind::Disconnected, "the caller has left before the stream ended"));
        }
    }

    pub(super) fn cancel_streams(&self, id: u64) {
        if let Some(streams) = &self.streams {
            streams.abort(id, &Error::of(ErrorKind::Timeout, "the call was cancelled"));
        }
    }

    pub(super) fn write_stream_frames(&mut self, task: &Waker) {
        for (id, frame) in self.streams.iter().flat_map(|streams| streams.take_frames(task)) {
            self.codec.write_stream(&mut self.socket.wire.output, id, frame);
        }
    }

    pub(super) fn open_streams(&self) -> usize {
        self.streams.as_ref().map_or(0, |streams| streams.open())
    }
}
