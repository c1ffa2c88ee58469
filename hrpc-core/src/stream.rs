//! Streams as dialects and payloads see them: items that are encoded, and the frames that carry them.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, Bytes};
use futures_util::Stream;

use crate::fields::{PutFields, read_delimited};
use crate::payload::Payload;
use crate::{Error, Result};

/// Encoded items. It gives nothing after an error.
pub type Items = Pin<Box<dyn Stream<Item = Result<Payload>> + Send>>;

/// The stream that goes with a payload. Clones share it, and only one can take it.
#[derive(Clone)]
pub struct StreamSlot(Arc<Mutex<Option<Items>>>);

/// One frame of a stream. A call has at most one stream in each direction, so its id names them.
#[derive(Debug)]
pub enum StreamFrame {
    /// From the writer.
    Items(Batch),
    /// From the writer: the stream is whole, or was ended by this error.
    End(Option<Error>),
    /// Items that were dropped as they arrived, for this reason. Their writer does not know that yet.
    Skipped(Error),
    /// From the reader: so much more may be sent.
    Credit(Credit),
    /// From the reader: it wants no more.
    Stop,
}

/// What a writer may send. It may begin an item while both are above zero, so an item can be of any size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Credit {
    /// How many items.
    pub items: u64,
    /// How many bytes, as a [`Batch`] counts them.
    pub bytes: u64,
}

/// One or more items, each after its length.
#[derive(Debug)]
pub struct Batch {
    /// The items with their lengths.
    pub payload: Payload,
    /// How many there are.
    pub count: u64,
    /// Where the last one begins, which its writer needed credit for.
    pub last_offset: u64,
}

/// Gathers items into a [`Batch`].
#[derive(Default)]
pub struct BatchWriter {
    buffer: Vec<u8>,
    /// A large item is not copied, and ends the batch.
    large: Option<Payload>,
    count: u64,
    last_offset: u64,
}

impl StreamSlot {
    /// A slot that holds `items`.
    pub fn new(items: Items) -> Self {
        Self(Arc::new(Mutex::new(Some(items))))
    }

    /// The stream, unless it has been taken.
    pub fn take(&self) -> Option<Items> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Whether it has, after which its call cannot be made again.
    pub fn is_taken(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_none()
    }

    /// Replaces the stream by what `wrap` makes of it, unless it has been taken.
    pub fn wrap(&self, wrap: impl FnOnce(Items) -> Items) {
        let wrapped = self.take().map(wrap);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = wrapped;
    }
}

impl fmt::Debug for StreamSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamSlot").finish_non_exhaustive()
    }
}

impl Credit {
    /// What a result stream has from its start. An argument stream has none until its handler reads it.
    pub const FIRST: Self = Self { items: 64, bytes: 64 << 10 };
}

impl Batch {
    /// Checks the payload of a frame.
    pub fn parse(bytes: Bytes) -> Result<Self> {
        let (mut rest, mut count, mut last_offset) = (&bytes[..], 0, 0);
        while !rest.is_empty() || count == 0 {
            (count, last_offset) = (count + 1, (bytes.len() - rest.len()) as u64);
            read_delimited(&mut rest).map_err(|_| Error::dialect("an item of a stream is cut off"))?;
        }
        Ok(Self { payload: bytes.into(), count, last_offset })
    }

    /// Takes the first item off what is left of a batch.
    #[inline]
    pub fn next_item(rest: &mut Bytes) -> Option<Bytes> {
        let mut after = &rest[..];
        let length = (!after.is_empty()).then(|| read_delimited(&mut after).ok())??.len();
        rest.advance(rest.len() - after.len() - length);
        Some(rest.split_to(length))
    }
}

impl BatchWriter {
    /// The most that an item's length takes.
    pub const OVERHEAD: usize = 5;
    /// An item of this size is not copied.
    pub const LARGE: usize = 8 << 10;
    const FULL: usize = 32 << 10;

    /// Adds `item`, and gives how many bytes that took.
    #[inline]
    pub fn push(&mut self, item: Payload) -> usize {
        let before = self.buffer.len();
        let length = item.len();
        (self.count, self.last_offset) = (self.count + 1, before as u64);
        self.buffer.put_varint(length as u64);
        let taken = self.buffer.len() - before + length;
        if length < Self::LARGE {
            item.for_each_piece(|piece| self.buffer.extend_from_slice(piece));
        } else {
            self.large = Some(item);
        }
        taken
    }

    /// Whether it must be [taken](Self::take) before an item of `bytes` is added, where a batch may have `limit`.
    #[inline]
    pub fn is_full_for(&self, bytes: usize, limit: usize) -> bool {
        self.large.is_some() || self.buffer.len() + bytes + Self::OVERHEAD > Self::FULL.min(limit)
    }

    /// What it has gathered, if anything.
    pub fn take(&mut self) -> Option<Batch> {
        let Self { buffer, large, count, last_offset } = std::mem::take(self);
        if buffer.len() > Self::FULL / 2 {
            // The next batch is likely to be as full, and growing to that size would copy it twice over.
            self.buffer.reserve_exact(Self::FULL);
        }
        (count > 0).then(|| {
            let mut payload = Payload::from(Bytes::from(buffer));
            large.iter().flat_map(Payload::pieces).for_each(|piece| payload.push(piece.clone()));
            Batch { payload, count, last_offset }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_gives_its_items_back_and_one_that_is_cut_off_is_refused() {
        let items = [Bytes::new(), Bytes::from_static(b"ab"), Bytes::from(vec![7; 10_000])];
        let mut writer = BatchWriter::default();
        assert_eq!(items.clone().map(|item| writer.push(item.into())), [1, 3, 10_002]);
        let mut bytes = writer.take().unwrap().payload.into_bytes();
        let Batch { count, last_offset, .. } = Batch::parse(bytes.clone()).unwrap();
        assert_eq!((count, last_offset), (3, 4));
        assert!(Batch::parse(bytes.slice(..100)).is_err() && Batch::parse(Bytes::new()).is_err());
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| Batch::next_item(&mut bytes))), items);
    }
}
