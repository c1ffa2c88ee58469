//! One cell, as HBase's `KeyValue` lays it out.
//!
//! ```text
//! i32 length of the rest, i32 key length, i32 value length
//! key    i16 row length, row, i8 family length, family, qualifier, i64 timestamp, u8 kind
//! value
//! tags   only if there are any: u16 length of all, then for each u16 length, u8 kind, value
//! ```

use std::fmt;

use bytes::{BufMut, BytesMut};

use crate::{Error, ErrorKind, Result};

/// The bytes of a key that are not its row, family or qualifier.
const KEY_OVERHEAD: usize = 2 + 1 + 8 + 1;

/// A value of an HBase table, or a mark that deletes some. It borrows its bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell<'a> {
    /// The row's key.
    pub row: &'a [u8],
    /// The column's family.
    pub family: &'a [u8],
    /// The column's name within its family.
    pub qualifier: &'a [u8],
    /// Its version, by convention in milliseconds since 1970.
    pub timestamp: i64,
    /// Whether it stores or deletes.
    pub kind: CellKind,
    /// The value.
    pub value: &'a [u8],
    /// Whole tags, without the length of all.
    tags: &'a [u8],
}

/// What a [`Cell`] does: HBase's `KeyValue.Type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_structs, reason = "a code of one byte, of which a peer may know more")]
pub struct CellKind(pub u8);

impl CellKind {
    /// Stores its value.
    pub const PUT: Self = Self(4);
    /// Deletes one version of a column.
    pub const DELETE: Self = Self(8);
    /// Deletes one version of each column of a family.
    pub const DELETE_FAMILY_VERSION: Self = Self(10);
    /// Deletes a column's versions up to its timestamp.
    pub const DELETE_COLUMN: Self = Self(12);
    /// Deletes a family's versions up to its timestamp.
    pub const DELETE_FAMILY: Self = Self(14);
}

impl<'a> Cell<'a> {
    /// The timestamp that the server replaces with its own time.
    pub const LATEST: i64 = i64::MAX;

    /// A cell that stores `value` at the server's time.
    pub fn new(row: &'a [u8], family: &'a [u8], qualifier: &'a [u8], value: &'a [u8]) -> Self {
        Self { row, family, qualifier, timestamp: Self::LATEST, kind: CellKind::PUT, value, tags: &[] }
    }

    /// This cell, with another timestamp.
    #[must_use]
    pub fn with_timestamp(self, timestamp: i64) -> Self {
        Self { timestamp, ..self }
    }

    /// This cell, of another kind.
    #[must_use]
    pub fn with_kind(self, kind: CellKind) -> Self {
        Self { kind, ..self }
    }

    /// The kind and the value of each tag. Only a Java caller that names `KeyValueCodecWithTags` sends any.
    pub fn tags(&self) -> impl Iterator<Item = (u8, &'a [u8])> + use<'a> {
        let mut rest = self.tags;
        std::iter::from_fn(move || take_tag(&mut rest))
    }

    /// Takes a cell off the front of `block`, or says what is wrong with it.
    #[inline]
    pub(super) fn read(block: &mut &'a [u8]) -> Result<Self, &'static str> {
        let length = take_u32(block);
        let mut cell = length.and_then(|length| block.split_off(..length)).ok_or("is cut off")?;
        let (key, value) = take_key_and_value(&mut cell).ok_or("is shorter than its key and value")?;
        let tags = check_tags(cell).ok_or("has bytes after its value that are no tags")?;
        Self::from_parts(key, value, tags).ok_or("has a key that is shorter than its parts")
    }

    /// The length of the checked cell that `block` starts with.
    #[inline]
    pub(super) fn encoded_length(mut block: &[u8]) -> usize {
        4 + take_u32(&mut block).expect("the block was checked when it was made")
    }

    pub(super) fn write(&self, block: &mut BytesMut) -> Result<()> {
        let Self { row, family, qualifier, timestamp, kind, value, tags } = *self;
        let key_length = KEY_OVERHEAD + row.len() + family.len() + qualifier.len();
        let length = 8 + key_length + value.len() + if tags.is_empty() { 0 } else { 2 + tags.len() };
        check_length("a cell's row", row.len(), i16::MAX as usize)?;
        check_length("a cell's family", family.len(), i8::MAX as usize)?;
        check_length("a cell", length, i32::MAX as usize)?;
        block.reserve(4 + length);
        for length in [length, key_length, value.len()] {
            block.put_u32(length as u32);
        }
        block.put_u16(row.len() as u16);
        block.put_slice(row);
        block.put_u8(family.len() as u8);
        block.put_slice(family);
        block.put_slice(qualifier);
        block.put_i64(timestamp);
        block.put_u8(kind.0);
        block.put_slice(value);
        if !tags.is_empty() {
            block.put_u16(tags.len() as u16);
            block.put_slice(tags);
        }
        Ok(())
    }

    #[inline]
    fn from_parts(mut key: &'a [u8], value: &'a [u8], tags: &'a [u8]) -> Option<Self> {
        let row = take_u16(&mut key).and_then(|length| key.split_off(..length))?;
        let family = key.split_off_first().and_then(|&length| key.split_off(..usize::from(length)))?;
        let kind = CellKind(*key.split_off_last()?);
        let (qualifier, timestamp) = key.split_last_chunk()?;
        Some(Self { row, family, qualifier, timestamp: i64::from_be_bytes(*timestamp), kind, value, tags })
    }
}

impl fmt::Debug for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [row, family, qualifier, value] =
            [self.row, self.family, self.qualifier, self.value].map(<[u8]>::escape_ascii);
        write!(f, "{row}/{family}:{qualifier}/{}/{}={value}", self.timestamp, self.kind.0)
    }
}

fn check_length(part: &str, length: usize, limit: usize) -> Result<()> {
    if length <= limit {
        return Ok(());
    }
    Err(Error::of(ErrorKind::Limit, format_args!("{part} of {length} bytes is over HBase's limit of {limit}")))
}

#[inline]
fn take_key_and_value<'a>(cell: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (key_length, value_length) = (take_u32(cell)?, take_u32(cell)?);
    Some((cell.split_off(..key_length)?, cell.split_off(..value_length)?))
}

/// The tags that the `rest` of a cell must consist of.
#[inline]
fn check_tags(mut rest: &[u8]) -> Option<&[u8]> {
    if !rest.is_empty() && take_u16(&mut rest)? != rest.len() {
        return None;
    }
    let tags = rest;
    while !rest.is_empty() {
        take_tag(&mut rest)?;
    }
    Some(tags)
}

fn take_tag<'a>(tags: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (kind, value) = take_u16(tags).and_then(|length| tags.split_off(..length))?.split_first()?;
    Some((*kind, value))
}

#[inline]
fn take_u16(bytes: &mut &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?).into())
}

#[inline]
fn take_u32(bytes: &mut &[u8]) -> Option<usize> {
    u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?).try_into().ok()
}
