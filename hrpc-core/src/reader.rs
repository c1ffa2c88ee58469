//! The checked reader that all values are decoded through.

use std::fmt;
use std::ops::Range;

use bytes::{Bytes, BytesMut};

use crate::format::{Format, too_deep, too_expansive};
use crate::payload::Payload;
use crate::stream::{Items, StreamSlot};
use crate::writer::Writer;
use crate::{Error, Result};

/// A byte string below this size is copied out, so that it cannot pin a whole read buffer.
const SHARE_FROM: usize = 16 << 10;

/// Reads a value from a peer's bytes: Java's `DataInput`, with limits.
///
/// Numbers are big-endian. Pass every error on with `?`: a reply that has no length may be read
/// again from its start when more of it has arrived.
pub struct Reader {
    bytes: Bytes,
    position: usize,
    /// How much was read before the start of `bytes`.
    passed: usize,
    refill: Option<Refill>,
    wanted: Option<usize>,
    depth: usize,
    charged: usize,
    format: Format,
    /// The cell block that came with the value, until it is taken.
    cells: Bytes,
    /// The same for a stream.
    stream: Option<StreamSlot>,
    is_json: bool,
}

/// Waits for more input. `None` is its end.
type Refill = Box<dyn FnMut() -> Option<Bytes> + Send>;

macro_rules! numbers {
    ($($name:ident: $type:ty, $java:literal;)*) => {$(
        #[doc = concat!("Reads as Java's `", $java, "`.")]
        #[inline]
        pub fn $name(&mut self) -> Result<$type> {
            self.read_fixed().map(<$type>::from_be_bytes)
        }
    )*};
}

impl Reader {
    /// A reader of `bytes` with the default limits, for a value that was stored or nested in another.
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        Self::with_format(bytes.into(), Format::default())
    }

    numbers! {
        read_u8: u8, "readUnsignedByte";
        read_i8: i8, "readByte";
        read_u16: u16, "readChar";
        read_i16: i16, "readShort";
        read_i32: i32, "readInt";
        read_i64: i64, "readLong";
        read_f32: f32, "readFloat";
        read_f64: f64, "readDouble";
    }

    /// Reads as Java's `readBoolean`: any byte but zero is true.
    pub fn read_bool(&mut self) -> Result<bool> {
        Ok(self.read_u8()? != 0)
    }

    /// Reads exactly `N` bytes.
    #[inline]
    pub fn read_fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.read_slice(N)?);
        Ok(array)
    }

    /// Reads exactly `length` bytes. Nothing is allocated for bytes that have not arrived.
    pub fn read_bytes(&mut self, length: usize) -> Result<Bytes> {
        if length < SHARE_FROM {
            return self.read_slice(length).map(Bytes::copy_from_slice);
        }
        self.read_slice(length)?;
        Ok(self.bytes.slice(self.position - length..self.position))
    }

    /// Runs `read` one level deeper. A type that contains itself must recurse through this.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= self.format.limits.nesting {
            return Err(too_deep(self.format.limits.nesting));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }
}

#[doc(hidden)]
impl Reader {
    #[inline]
    pub fn with_format(bytes: Bytes, format: Format) -> Self {
        let cells = Bytes::new();
        Self {
            bytes,
            position: 0,
            passed: 0,
            refill: None,
            wanted: None,
            depth: 0,
            charged: 0,
            format,
            cells,
            stream: None,
            is_json: false,
        }
    }

    /// A reader of a call's arguments or result.
    #[inline(always)]
    pub fn of_payload(mut payload: Payload, format: Format) -> Self {
        let cells = payload.take_cells();
        Self { cells, stream: payload.stream().cloned(), ..Self::with_format(payload.into_bytes(), format) }
    }

    pub fn take_stream(&mut self) -> Option<Items> {
        self.stream.take()?.take()
    }

    #[inline]
    pub fn take_cells(&mut self) -> Bytes {
        std::mem::take(&mut self.cells)
    }

    /// Has `read` read all of `bytes`, which the reader does not keep. It saves making a reader for each of many values.
    #[inline]
    pub fn read_from<T>(&mut self, bytes: Bytes, read: impl FnOnce(&mut Self) -> T) -> T {
        let idle = std::mem::replace(&mut self.bytes, bytes);
        (self.position, self.depth, self.charged) = (0, 0, 0);
        let value = read(self);
        (self.bytes, self.position) = (idle, 0);
        value
    }

    /// Pulls further input from `refill` whenever it runs out.
    pub fn refilled_by(mut self, refill: impl FnMut() -> Option<Bytes> + Send + 'static) -> Self {
        self.refill = Some(Box::new(refill));
        self
    }

    #[inline]
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// A writer for the reply to what this reads.
    #[inline]
    pub fn writer(&self) -> Writer {
        let writer = Writer::with_format(self.format.clone()).answering(self.bytes.len());
        if self.is_json { writer.in_json() } else { writer }
    }

    /// Has every serde engine read JSON from it.
    pub fn in_json(self) -> Self {
        Self { is_json: true, ..self }
    }

    #[inline]
    pub fn is_json(&self) -> bool {
        cfg!(feature = "json") && self.is_json
    }

    /// Lets `read` see only `part` of what is unread, under the budget of the whole. The position stays.
    pub fn read_part<T>(&mut self, part: Range<usize>, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let part = self.bytes.slice(self.position..).slice(part);
        let before = (self.position, self.passed);
        (self.position, self.passed) = (0, self.passed + self.bytes.len() - part.len());
        let whole = std::mem::replace(&mut self.bytes, part);
        let value = read(self);
        (self.bytes, (self.position, self.passed)) = (whole, before);
        value
    }

    #[inline]
    pub fn read_slice(&mut self, length: usize) -> Result<&[u8]> {
        if self.bytes.len() - self.position < length {
            self.fill(length)?;
        }
        let start = self.position;
        self.position += length;
        Ok(&self.bytes[start..self.position])
    }

    /// What has arrived and is not read yet: in a frame, all the rest of it.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.position..]
    }

    pub fn into_unread(self) -> Bytes {
        self.bytes.slice(self.position..)
    }

    pub fn consumed(&self) -> usize {
        self.passed + self.position
    }

    /// If the input ran out: the least that it would have had to hold, counted from its start.
    pub fn wanted(&self) -> Option<usize> {
        self.wanted
    }

    /// How much more decoded values may take.
    #[inline]
    pub fn budget(&self) -> usize {
        let received = self.passed + self.bytes.len();
        self.expansion_limit().saturating_add(received).saturating_sub(self.charged)
    }

    /// How much more than their bytes decoded values may take in all.
    #[inline]
    pub fn expansion_limit(&self) -> usize {
        self.format.limits.expansion_of(self.passed + self.bytes.len())
    }

    /// Accounts for memory that a decoded value is about to take, such as one element of a collection.
    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.budget() {
            return Err(too_expansive(self.expansion_limit()));
        }
        self.charged += bytes;
        Ok(())
    }

    /// As [`charge`](Self::charge), for bytes that are known to be within the budget.
    #[inline]
    pub(crate) fn charge_checked(&mut self, bytes: usize) {
        self.charged += bytes;
    }

    #[inline]
    pub fn charged(&self) -> usize {
        self.charged
    }

    #[cold]
    fn fill(&mut self, length: usize) -> Result<()> {
        let wanted = self.consumed().saturating_add(length);
        self.format.limits.check_frame(wanted)?;
        if let Some(refill) = &mut self.refill {
            let mut joined = BytesMut::from(&self.bytes[self.position..]);
            while joined.len() < length
                && let Some(more) = refill()
            {
                joined.extend_from_slice(&more);
            }
            self.passed += std::mem::take(&mut self.position);
            self.bytes = joined.freeze();
        }
        let missing = length.saturating_sub(self.unread().len());
        if missing == 0 {
            return Ok(());
        }
        self.wanted = Some(wanted);
        Err(Error::invalid_data(format_args!("the input ends {missing} bytes early")))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("consumed", &self.consumed()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::format::Limits;

    fn limited(bytes: &'static [u8], limits: Limits) -> Reader {
        Reader::with_format(Bytes::from_static(bytes), Format { limits, ..Format::default() })
    }

    #[test]
    fn short_input_is_told_from_malformed_input() {
        let mut reader = Reader::new(vec![0, 1, 2]);
        assert_eq!(reader.read_i16().unwrap(), 1);
        assert_eq!(reader.wanted(), None);
        assert_eq!(reader.read_i32().unwrap_err().to_string(), "the input ends 3 bytes early");
        assert_eq!(reader.wanted(), Some(6));
    }

    #[test]
    fn a_refill_joins_a_value_that_is_split() {
        let mut pieces = [&b"\x02"[..], b"\x03\x04\x05"].into_iter().map(Bytes::from_static);
        let mut reader = Reader::new(vec![9, 1]).refilled_by(move || pieces.next());
        assert_eq!((reader.read_u8().unwrap(), reader.read_i32().unwrap()), (9, 0x0102_0304));
        assert_eq!((reader.consumed(), reader.unread()), (5, &[5][..]));
    }

    #[test]
    fn an_absurd_length_is_refused_without_waiting_for_it() {
        let mut reader = Reader::new(vec![0]).refilled_by(|| panic!("waited for more"));
        assert_eq!(reader.read_bytes(usize::MAX).unwrap_err().kind(), ErrorKind::Limit);
    }

    #[test]
    fn nesting_and_expansion_stop_at_their_limits() {
        let mut reader = limited(b"abc", Limits { nesting: 1, expansion: 10, ..Limits::default() });
        assert!(reader.nested(|_| Ok(())).is_ok());
        assert_eq!(reader.nested(|inner| inner.nested(|_| Ok(()))).unwrap_err().kind(), ErrorKind::Limit);
        assert!(reader.charge(13).is_ok());
        assert_eq!(reader.charge(1).unwrap_err().kind(), ErrorKind::Limit);
    }
}
