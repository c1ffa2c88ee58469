//! HBase's cell blocks: runs of cells that travel behind a protobuf message, and not inside it.

mod cell;

use std::fmt;

use bytes::{Bytes, BytesMut};
pub use cell::{Cell, CellKind};

use crate::{Error, Result};

/// A protobuf message and its cell block, as the request or the result of a method.
///
/// Only [`Dialect::HBASE_2`](crate::dialect::Dialect::HBASE_2) carries cells. The message says how to divide them,
/// such as by `cells_per_result` in a `ScanResponse`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WithCells<M> {
    /// The message.
    pub message: M,
    /// Its cells, of which there may be none.
    pub cells: Cells,
}

impl<M> WithCells<M> {
    /// `message`, followed by `cells`.
    pub fn new(message: M, cells: Cells) -> Self {
        Self { message, cells }
    }
}

/// A message with no cells.
impl<M> From<M> for WithCells<M> {
    fn from(message: M) -> Self {
        Self::new(message, Cells::default())
    }
}

/// A block of cells in the encoding of HBase's `KeyValueCodec`, each of which has been checked.
///
/// Clones and parts share the bytes. A block that was received shares the buffer of its frame, so copy out a small part
/// that you keep for long.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Cells {
    block: Bytes,
    count: usize,
}

impl Cells {
    /// Starts an empty block.
    pub fn builder() -> CellsBuilder {
        CellsBuilder::default()
    }

    /// Checks that `block` consists of whole cells. It is not copied.
    pub fn from_bytes(block: impl Into<Bytes>) -> Result<Self> {
        let block = block.into();
        let (mut rest, mut count) = (&block[..], 0);
        while !rest.is_empty() {
            Cell::read(&mut rest)
                .map_err(|flaw| Error::invalid_data(format_args!("cell {count} of a cell block {flaw}")))?;
            count += 1;
        }
        Ok(Self { block, count })
    }

    /// The encoded block. Its [`slice_ref`](Bytes::slice_ref) turns a part of a [`Cell`] into `Bytes` without a copy.
    pub fn as_bytes(&self) -> &Bytes {
        &self.block
    }

    /// How many cells it holds.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Its cells, in order.
    pub fn iter(&self) -> Iter<'_> {
        Iter { rest: &self.block, count: self.count }
    }

    /// Removes the first `count` cells and gives them as a block, without a copy. Fails if there are fewer.
    pub fn split_to(&mut self, count: usize) -> Result<Self> {
        if count > self.count {
            return Err(Error::invalid_data(format_args!(
                "{count} cells are wanted, and the block has {}",
                self.count
            )));
        }
        let length = (0..count).fold(0, |start, _| start + Cell::encoded_length(&self.block[start..]));
        self.count -= count;
        Ok(Self { block: self.block.split_to(length), count })
    }
}

impl<'a> IntoIterator for &'a Cells {
    type Item = Cell<'a>;
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl fmt::Debug for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

/// The cells of a block: see [`Cells::iter`].
#[derive(Clone, Debug)]
pub struct Iter<'a> {
    rest: &'a [u8],
    count: usize,
}

impl<'a> Iterator for Iter<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        self.count = self.count.checked_sub(1)?;
        Some(Cell::read(&mut self.rest).expect("the block was checked when it was made"))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count, Some(self.count))
    }
}

impl ExactSizeIterator for Iter<'_> {}

/// Encodes cells into a block.
#[derive(Clone, Debug, Default)]
pub struct CellsBuilder {
    block: BytesMut,
    count: usize,
}

impl CellsBuilder {
    /// Appends `cell`. Fails, and appends nothing, if a part of it is longer than HBase allows: a row has at most
    /// 32,767 bytes, a family 127 and the whole cell 2 GiB.
    pub fn push(&mut self, cell: Cell<'_>) -> Result<()> {
        cell.write(&mut self.block)?;
        self.count += 1;
        Ok(())
    }

    /// The block.
    pub fn build(self) -> Cells {
        Cells { block: self.block.freeze(), count: self.count }
    }
}

/// Whether a cell of `block` has tags, which only `KeyValueCodecWithTags` can carry.
pub(crate) fn has_tags(mut block: &[u8]) -> bool {
    std::iter::from_fn(|| Cell::read(&mut block).ok()).any(|cell| cell.tags().next().is_some())
}
