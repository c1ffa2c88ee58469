//! The streams of a client's connection.

use std::task::{Context, Poll, Waker};

use hrpc_core::dialect::Response;
use hrpc_core::stream::{Credit, StreamFrame, StreamSlot};
use hrpc_core::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::connection::{Connection, Request};
use super::link::Link;
use crate::alarm::{after, earlier};
use crate::stream::{Limits, Streams};

/// On a dialect with streams, a call's id on the wire is its sequence number.
pub(super) struct ClientStreams {
    table: Streams,
    /// The argument streams that the server has not begun to read. Until it does, their calls can be repeated.
    untouched: FxHashMap<u64, (StreamSlot, Limits)>,
    /// The deadline of each result stream that is yet to open.
    expected: FxHashMap<u64, Option<Instant>>,
    writers: JoinSet<()>,
    ended: (mpsc::UnboundedSender<Written>, mpsc::UnboundedReceiver<Written>),
}

/// The end of an argument stream.
type Written = (u64, Limits, Result<()>);

impl ClientStreams {
    pub(super) fn new(batch_limit: usize) -> Box<Self> {
        let (untouched, expected, writers) = Default::default();
        Box::new(Self {
            table: Streams::new(batch_limit),
            untouched,
            expected,
            writers,
            ended: mpsc::unbounded_channel(),
        })
    }

    /// How many streams keep the connection in use.
    pub(super) fn open(&self) -> usize {
        self.table.open() + self.untouched.len()
    }

    pub(super) fn note_sent(&mut self, id: u64, request: &Request, limits: Limits) {
        self.untouched.extend(request.arguments.stream().map(|slot| (id, (slot.clone(), limits))));
        if request.method.is_some_and(|method| request.table.methods[method].streams.result) {
            self.expected.insert(id, limits.deadline);
        }
    }

    /// Gives a response the stream that opens with it. A call that has succeeded may go on with its argument stream.
    pub(super) fn note_reply(&mut self, id: u64, outcome: &mut Result<Response>) {
        match (self.expected.remove(&id), outcome) {
            (Some(deadline), Ok(response)) => {
                response.payload.set_stream(self.table.reader(id, Credit::FIRST, deadline, None))
            }
            (None, Ok(_)) => {}
            (_, Err(error)) => self.abort(id, error),
        }
    }

    /// For a call that has failed, or was given up.
    pub(super) fn abort(&mut self, id: u64, cause: &Error) {
        self.table.abort(id, cause);
        self.drop_untouched(id);
    }

    pub(super) fn receive(&mut self, connection: &Connection, id: u64, frame: StreamFrame) -> Result<()> {
        match frame {
            StreamFrame::Stop => self.drop_untouched(id),
            StreamFrame::Credit(credit) => {
                if let Some((slot, limits)) = self.untouched.remove(&id) {
                    let (writer, ended) = (self.table.writer(id, credit), self.ended.0.clone());
                    let writing = slot.take().map(|items| writer.run(items, limits));
                    // From here on the stream's own limits hold.
                    connection.with_calls(|calls| calls.set_deadline(id, limits.deadline));
                    self.writers
                        .extend(writing.map(|writing| async move { drop(ended.send((id, limits, writing.await))) }));
                    return Ok(());
                }
            }
            _ => {}
        }
        self.table.receive(id, frame)
    }

    /// Starts the wait for the result of each call whose argument stream has ended.
    pub(super) fn poll_writers(&mut self, cx: &mut Context<'_>, connection: &Connection, now: Instant) {
        while self.writers.try_join_next().is_some() {}
        while let Poll::Ready(Some((id, limits, end))) = self.ended.1.poll_recv(cx) {
            let timeout = end.err().filter(|error| error.kind() == ErrorKind::Timeout);
            // A server that reads nothing would not see the stream's error, and so would never answer.
            let deadline =
                if timeout.is_some() { Some(now) } else { earlier(limits.deadline, after(now, limits.credit_timeout)) };
            timeout.into_iter().for_each(|timeout| self.table.fail_reader(id, timeout));
            connection.with_calls(|calls| calls.set_deadline(id, deadline));
        }
    }

    pub(super) fn write(&self, task: &Waker, link: &mut Link) {
        for (id, frame) in self.table.take_frames(task) {
            link.codec.write_stream(&mut link.socket.wire.output, id, frame);
        }
    }

    pub(super) fn note_unsent(&self, link: &Link) {
        self.table.note_unsent(link.socket.wire.backlog());
    }

    pub(super) fn close(&self, cause: &Error) {
        self.table.close(cause);
    }

    /// The stream is the user's, and may panic when it is dropped.
    fn drop_untouched(&mut self, id: u64) {
        let _reported_by_the_panic_hook = crate::panics::catch(|| drop(self.untouched.remove(&id)));
    }
}
