//! The reading end of a stream, which gives its writer credit.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_util::Stream;
use hrpc_core::payload::Payload;
use hrpc_core::stream::{Batch, Credit, StreamFrame};
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::StreamTable;
use super::table::State;
use crate::alarm::{Alarm, is_due};

/// The window is a multiple of [`Credit::FIRST`]. At 16 MiB it fills a link of 50 ms at over 100 MiB/s.
const WIDEST: u64 = 256;
/// An item is quick to take and costs no memory of its own, so that side of the window grows by this much more.
const ITEMS_FACTOR: u64 = 4;
/// A reader that takes half of its window in this time, and has had to wait for it, is held back by the window.
const KEEPING_UP: Duration = Duration::from_millis(500);
/// One that takes this long has more window than it needs.
const LAGGING: Duration = Duration::from_secs(5);
/// A shorter batch is copied, so that it cannot keep a whole read buffer alive.
const SHARE_FROM: usize = 16 << 10;

/// Where a server charges a stream's memory.
pub(crate) trait Memory: Send + Sync {
    /// Sets the charge, whether or not there is room.
    fn charge(&self, bytes: usize);

    /// Whether there is room for the charge to grow to `bytes`.
    fn has_room(&self, bytes: usize) -> bool;
}

/// What the table keeps of a stream that is being read.
pub(super) struct Receiving {
    batches: VecDeque<(Bytes, u64)>,
    buffered: usize,
    /// `Some(None)` if it has ended whole.
    end: Option<Option<Error>>,
    reader: Option<Waker>,
    /// What the writer may still send. Its last item may have taken the bytes below zero.
    items_left: u64,
    bytes_left: i64,
    /// Zero until the first credit is given.
    width: u64,
    /// What the reader has taken since the last credit, which was given at `credited`.
    taken: Credit,
    credited: Instant,
    has_waited: bool,
    memory: Option<Arc<dyn Memory>>,
    charged: usize,
}

pub(super) struct Inbound {
    table: Arc<StreamTable>,
    id: u64,
    /// What is left of the batch that is being read.
    batch: Bytes,
    deadline: Option<Instant>,
    alarm: Alarm,
}

fn window(width: u64) -> Credit {
    Credit { items: Credit::FIRST.items * width * width.min(ITEMS_FACTOR), bytes: Credit::FIRST.bytes * width }
}

impl Receiving {
    pub(super) fn new(credit: Credit, memory: Option<Arc<dyn Memory>>) -> Self {
        Self {
            batches: VecDeque::new(),
            buffered: 0,
            end: None,
            reader: None,
            items_left: credit.items,
            bytes_left: credit.bytes as i64,
            width: u64::from(credit.items > 0),
            taken: Credit::default(),
            credited: Instant::now(),
            has_waited: false,
            memory,
            charged: 0,
        }
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.end.is_none()
    }

    /// Gives the reader to wake.
    pub(super) fn push(&mut self, Batch { payload, count, last_offset }: Batch) -> Result<Option<Waker>> {
        if !self.is_awaited() {
            return Ok(None);
        }
        if count > self.items_left || last_offset as i64 >= self.bytes_left {
            return Err(Error::dialect("the peer has sent items of a stream for which it had no credit"));
        }
        let bytes = if payload.len() < SHARE_FROM { payload.detached() } else { payload }.into_bytes();
        self.items_left -= count;
        self.bytes_left -= bytes.len() as i64;
        self.buffered += bytes.len();
        self.batches.push_back((bytes, count));
        self.charge();
        Ok(self.reader.take())
    }

    pub(super) fn end(&mut self, error: Option<Error>) -> Option<Waker> {
        self.end = Some(error);
        self.reader.take()
    }

    fn pop(&mut self) -> Option<Bytes> {
        let (batch, count) = self.batches.pop_front()?;
        self.buffered -= batch.len();
        self.taken = Credit { items: self.taken.items + count, bytes: self.taken.bytes + batch.len() as u64 };
        Some(batch)
    }

    /// The credit to give now, which is none until a quarter of the window has been read.
    fn credit(&mut self) -> Option<Credit> {
        let (before, Credit { items, bytes }) = (window(self.width), self.taken);
        if !self.is_awaited() || (items * 4 < before.items && bytes * 4 < before.bytes) {
            return None;
        }
        let (now, wider) = (Instant::now(), (self.width * 4).clamp(1, WIDEST));
        let has_room = || self.memory.as_ref().is_none_or(|memory| memory.has_room(window(wider).bytes as usize));
        if self.width == 0 || (self.has_waited && now - self.credited < KEEPING_UP && wider > self.width && has_room())
        {
            self.width = wider;
        } else if now - self.credited > LAGGING {
            // Credit cannot be taken back, so the window narrows by no more than was just read.
            let narrower = window(self.width - self.width / 4);
            if before.items - narrower.items <= items && before.bytes - narrower.bytes <= bytes {
                self.width -= self.width / 4;
            }
        }
        let after = window(self.width);
        let credit = Credit { items: items + after.items - before.items, bytes: bytes + after.bytes - before.bytes };
        self.items_left += credit.items;
        self.bytes_left += credit.bytes as i64;
        (self.taken, self.credited, self.has_waited) = (Credit::default(), now, false);
        Some(credit)
    }

    /// The first window is charged only as it fills, so that a quiet stream costs nothing.
    fn charge(&mut self) {
        let bytes = self.buffered.max(if self.width > 1 { window(self.width).bytes as usize } else { 0 });
        if let Some(memory) = self.memory.as_ref().filter(|_| bytes != self.charged) {
            memory.charge(bytes);
            self.charged = bytes;
        }
    }
}

impl Inbound {
    pub(super) fn new(table: Arc<StreamTable>, id: u64, deadline: Option<Instant>) -> Self {
        Self { table, id, batch: Bytes::new(), deadline, alarm: Alarm::default() }
    }

    fn poll_batch(&self, state: &mut State, waker: &Waker) -> Poll<Option<Result<Bytes>>> {
        if self.deadline.is_some() && is_due(self.deadline, Instant::now()) {
            state.fail_receiving(self.id, Error::of(ErrorKind::Timeout, "the deadline passed before the stream ended"));
        }
        let Some(receiving) = state.receiving.get_mut(&self.id) else { return Poll::Ready(None) };
        let batch = receiving.pop();
        let poll = match (batch, &receiving.end) {
            (Some(batch), _) => Poll::Ready(Some(Ok(batch))),
            (None, Some(end)) => Poll::Ready(end.clone().map(Err)),
            (None, None) => {
                (receiving.reader, receiving.has_waited) = (Some(waker.clone()), true);
                receiving.batches.shrink_to(4);
                Poll::Pending
            }
        };
        let credit = receiving.credit();
        receiving.charge();
        credit.into_iter().for_each(|credit| state.write(self.id, StreamFrame::Credit(credit)));
        poll
    }
}

impl Stream for Inbound {
    type Item = Result<Payload>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            if let Some(item) = Batch::next_item(&mut this.batch) {
                return Poll::Ready(Some(Ok(item.into())));
            }
            // An empty handle would keep the last batch's buffer.
            this.batch = Bytes::new();
            match this.table.with(|state| this.poll_batch(state, cx.waker())) {
                Poll::Ready(Some(Ok(batch))) => this.batch = batch,
                Poll::Pending => {
                    this.alarm.wake_by(cx, this.deadline);
                    return Poll::Pending;
                }
                end => return end.map_ok(Payload::from),
            }
        }
    }
}

impl Drop for Inbound {
    fn drop(&mut self) {
        let removed = self.table.with(|state| {
            state.fail_receiving(self.id, Error::of(ErrorKind::Stopped, "the stream was dropped"));
            state.receiving.remove(&self.id)
        });
        // Its memory is a part of its call, which may end here and run hooks.
        if let Some(Receiving { memory: Some(memory), charged: 1.., .. }) = &removed {
            memory.charge(0);
        }
    }
}
