//! The writing end of a stream, which pulls items from their producer as far as its credit goes.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::StreamExt;
use hrpc_core::format::check_frame;
use hrpc_core::stream::{Batch, BatchWriter, Credit, Items, StreamFrame};
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::StreamTable;
use super::table::BACKLOG;
use crate::alarm::{Alarm, after, earlier, is_due};
use crate::panics;

/// What the table keeps of a stream that is being written. It is removed when the reader wants no more.
pub(super) struct Sending {
    credit: Balance,
    pub writer: Option<Waker>,
}

/// An item that was begun with credit may take the bytes below zero.
#[derive(Clone, Copy)]
struct Balance {
    items: u64,
    bytes: i64,
}

/// Dropping it before the stream has ended tells the reader so.
pub(crate) struct Outbound {
    table: Arc<StreamTable>,
    id: u64,
}

/// How long a writer goes on.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub deadline: Option<Instant>,
    /// For each wait for credit.
    pub credit_timeout: Duration,
}

/// What a writer may do now.
enum Turn {
    /// Take items, up to this credit and this many bytes.
    Write(Balance, usize),
    WaitForCredit,
    WaitForConnection,
    Stop,
}

impl Sending {
    pub(super) fn new(credit: Credit) -> Self {
        let mut sending = Self { credit: Balance { items: 0, bytes: 0 }, writer: None };
        sending.add(credit);
        sending
    }

    /// Gives the writer to wake, if it had none.
    pub(super) fn add(&mut self, Credit { items, bytes }: Credit) -> Option<Waker> {
        let had_credit = self.credit.is_left();
        self.credit.items = self.credit.items.saturating_add(items);
        self.credit.bytes = self.credit.bytes.saturating_add_unsigned(bytes);
        self.writer.take_if(|_| !had_credit)
    }
}

impl Balance {
    fn is_left(self) -> bool {
        self.items > 0 && self.bytes > 0
    }
}

impl Outbound {
    pub(super) fn new(table: Arc<StreamTable>, id: u64) -> Self {
        Self { table, id }
    }

    /// Sends `items` until they end or the reader stops them. Gives the error that the reader was sent, if any.
    pub(crate) fn run(self, items: Items, limits: Limits) -> impl Future<Output = Result<()>> + Send {
        let (mut items, mut alarm, mut credit_due, mut is_producing) = (Some(items), Alarm::default(), None, false);
        poll_fn(move |cx| {
            let source = items.as_mut().expect("it is polled only until it ends");
            let end = match self.turn(cx.waker(), is_producing) {
                Turn::Stop => Poll::Ready(Ok(())),
                _ if limits.deadline.is_some() && is_due(limits.deadline, Instant::now()) => {
                    Poll::Ready(Err(Error::of(ErrorKind::Timeout, "the deadline passed before the stream ended")))
                }
                Turn::Write(credit, room) => {
                    credit_due = None;
                    self.write(cx, source, credit, room, &mut is_producing)
                }
                Turn::WaitForConnection => {
                    credit_due = None;
                    Poll::Pending
                }
                Turn::WaitForCredit => {
                    let (now, limit) = (Instant::now(), limits.credit_timeout);
                    credit_due = credit_due.or(after(now, limit));
                    let message = format_args!("the stream's reader has taken nothing for the `timeout` of {limit:?}");
                    if is_due(credit_due, now) {
                        Poll::Ready(Err(Error::of(ErrorKind::Timeout, message)))
                    } else {
                        Poll::Pending
                    }
                }
            };
            let Poll::Ready(end) = end else {
                alarm.wake_by(cx, earlier(limits.deadline, credit_due));
                return Poll::Pending;
            };
            // The producer goes first, so that its reader finds all of its effects done.
            let end = end.and(panics::catch(|| drop(items.take())).map_err(panicked));
            self.end(end.clone().err());
            Poll::Ready(end)
        })
    }

    /// A producer that is in the middle of an item is polled whatever the backlog, as it may hold locks and timers.
    fn turn(&self, waker: &Waker, is_producing: bool) -> Turn {
        self.table.with(|state| {
            let Some(sending) = state.sending.get_mut(&self.id) else { return Turn::Stop };
            sending.writer = Some(waker.clone());
            if !sending.credit.is_left() {
                return Turn::WaitForCredit;
            }
            if state.backlog >= BACKLOG && !is_producing {
                state.paused.push_back(waker.clone());
                return Turn::WaitForConnection;
            }
            Turn::Write(sending.credit, BACKLOG.saturating_sub(state.backlog))
        })
    }

    /// Writes the items that are ready, together. Is ready at the end of the stream.
    fn write(
        &self,
        cx: &mut Context<'_>,
        source: &mut Items,
        mut credit: Balance,
        room: usize,
        is_producing: &mut bool,
    ) -> Poll<Result<()>> {
        let (limit, mut batch, mut batches, mut written) =
            (self.table.batch_limit, BatchWriter::default(), Vec::new(), 0);
        let pull = || loop {
            let next = source.poll_next_unpin(cx);
            *is_producing = next.is_pending();
            let Some(item) = std::task::ready!(next).transpose()? else { return Poll::Ready(Ok(())) };
            check_frame(item.len() + BatchWriter::OVERHEAD, limit)
                .map_err(|error| error.context("the peer would refuse an item"))?;
            if batch.is_full_for(item.len(), limit) {
                batches.extend(batch.take());
            }
            let bytes = batch.push(item);
            (credit.items, credit.bytes, written) = (credit.items - 1, credit.bytes - bytes as i64, written + bytes);
            if !credit.is_left() || written >= room {
                // The next turn finds out what to wait for, after the connection has had its own.
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
        };
        let end = panics::catch(pull).unwrap_or_else(|message| Poll::Ready(Err(panicked(message))));
        batches.extend(batch.take());
        self.send(batches);
        end
    }

    fn send(&self, batches: Vec<Batch>) {
        if batches.is_empty() {
            return;
        }
        self.table.with(|state| {
            for batch in batches {
                let Some(Sending { credit, .. }) = state.sending.get_mut(&self.id) else { return };
                (credit.items, credit.bytes) = (credit.items - batch.count, credit.bytes - batch.payload.len() as i64);
                state.backlog += batch.payload.len();
                state.write(self.id, StreamFrame::Items(batch));
            }
        });
    }

    fn end(&self, error: Option<Error>) {
        self.table.with(|state| {
            if state.sending.remove(&self.id).is_some() {
                state.write(self.id, StreamFrame::End(error.map(|error| error.with_may_have_run(true))));
            }
        });
    }
}

impl Drop for Outbound {
    fn drop(&mut self) {
        self.end(Some(Error::of(ErrorKind::Disconnected, "the stream's writer was stopped")));
    }
}

fn panicked(message: String) -> Error {
    Error::new("java.lang.RuntimeException", format!("the stream's producer panicked: {message}")).thrown()
}
