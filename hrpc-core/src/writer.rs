//! The buffer that all values are encoded into.

use std::any::Any;
use std::fmt;

use bytes::Bytes;

use crate::format::{Format, too_deep};
use crate::payload::Payload;
use crate::stream::{Items, StreamSlot};
use crate::{Result, spare};

/// A shorter `Bytes` is copied, which is cheaper than a piece of its own.
const SHARE_FROM: usize = 32 << 10;

/// Writes a value for a peer: Java's `DataOutput`. Numbers are big-endian.
#[derive(Default)]
pub struct Writer {
    buffer: Vec<u8>,
    depth: usize,
    format: Format,
    /// Boxed, since each running call holds a writer and few have any.
    attachments: Option<Box<Attachments>>,
    /// The size of the message that it answers.
    request_bytes: u32,
    is_json: bool,
}

/// The parts of a payload that are not in the buffer.
#[derive(Default)]
struct Attachments {
    cells: Bytes,
    stream: Option<StreamSlot>,
    /// A value that is about to be written, and need not be copied.
    offered: Option<Bytes>,
    /// The values that were not copied, each with the length that the buffer had then.
    shared: Vec<(usize, Bytes)>,
}

macro_rules! numbers {
    ($($name:ident: $type:ty, $java:literal;)*) => {$(
        #[doc = concat!("Writes as Java's `", $java, "`.")]
        #[inline]
        pub fn $name(&mut self, value: $type) {
            self.write_bytes(&value.to_be_bytes());
        }
    )*};
}

impl Writer {
    /// An empty writer with the default limits, for a value that is stored or nested in another.
    pub fn new() -> Self {
        Self::default()
    }

    numbers! {
        write_u8: u8, "writeByte";
        write_i8: i8, "writeByte";
        write_u16: u16, "writeChar";
        write_i16: i16, "writeShort";
        write_i32: i32, "writeInt";
        write_i64: i64, "writeLong";
    }

    /// Writes as Java's `writeFloat`, which knows only one NaN.
    pub fn write_f32(&mut self, value: f32) {
        self.write_i32(if value.is_nan() { 0x7fc0_0000 } else { value.to_bits().cast_signed() });
    }

    /// Writes as Java's `writeDouble`, which knows only one NaN.
    pub fn write_f64(&mut self, value: f64) {
        self.write_i64(if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits().cast_signed() });
    }

    /// Writes as Java's `writeBoolean`.
    pub fn write_bool(&mut self, value: bool) {
        self.write_u8(value.into());
    }

    /// Writes `bytes` as they are, with no length.
    #[inline]
    pub fn write_bytes(&mut self, bytes: &[u8]) {
        if bytes.len() <= self.spare_capacity() {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.write_past_capacity(bytes, usize::MAX);
        }
    }

    /// Runs `write` one level deeper. A type that contains itself must recurse through this.
    pub fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= self.format.limits.nesting {
            return Err(too_deep(self.format.limits.nesting));
        }
        self.depth += 1;
        let value = write(self);
        self.depth -= 1;
        value
    }

    /// Everything that was written, unless it is over the frame size limit.
    #[inline]
    pub fn finish(self) -> Result<Bytes> {
        self.into_payload().map(Payload::into_bytes)
    }
}

#[doc(hidden)]
impl Writer {
    #[inline]
    pub fn with_format(format: Format) -> Self {
        Self { buffer: Vec::with_capacity(64), depth: 0, format, attachments: None, request_bytes: 0, is_json: false }
    }

    /// For the answer to a message of `bytes`.
    #[inline]
    pub fn answering(self, bytes: usize) -> Self {
        Self { request_bytes: bytes.try_into().unwrap_or(u32::MAX), ..self }
    }

    /// Has every serde engine write JSON to it.
    pub fn in_json(self) -> Self {
        Self { is_json: true, ..self }
    }

    #[inline]
    pub fn is_json(&self) -> bool {
        cfg!(feature = "json") && self.is_json
    }

    /// As [`finish`](Self::finish), for a call or its result.
    #[inline]
    pub fn into_payload(mut self) -> Result<Payload> {
        self.take_payload()
    }

    /// As [`into_payload`](Self::into_payload), and leaves it empty.
    #[inline(always)]
    pub fn take_payload(&mut self) -> Result<Payload> {
        self.format.limits.check_frame(self.len())?;
        let written = spare::freeze(std::mem::take(&mut self.buffer));
        Ok(match self.attachments.take() {
            None => written.into(),
            Some(attachments) => attachments.around(written),
        })
    }

    /// How many bytes its payload has so far.
    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len() + self.attachments.as_ref().map_or(0, |attachments| attachments.len())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Says that `value` is written next. If it is a large `Bytes`, the payload then shares its buffer.
    ///
    /// A slice of the request would keep all of that alive, outside the server's bounds, so a small one is copied.
    #[inline]
    pub fn offer<T: Any>(&mut self, value: &T) {
        if let Some(bytes) = <dyn Any>::downcast_ref::<Bytes>(value)
            && bytes.len() >= SHARE_FROM.max(self.request_bytes as usize / 2)
        {
            self.attachments.get_or_insert_default().offered = Some(bytes.clone());
        }
    }

    /// Sets the stream of its [payload](Self::into_payload).
    pub fn set_stream(&mut self, items: Items) {
        self.attachments.get_or_insert_default().stream = Some(StreamSlot::new(items));
    }

    /// Sets the cell block of its [payload](Self::into_payload).
    pub fn set_cells(&mut self, cells: Bytes) {
        self.attachments.get_or_insert_default().cells = cells;
    }

    #[inline]
    pub fn format(&self) -> &Format {
        &self.format
    }

    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }
}

impl Writer {
    #[inline]
    pub(crate) fn spare_capacity(&self) -> usize {
        self.buffer.capacity() - self.buffer.len()
    }

    /// Writes `bytes` that the buffer has no room for. It grows past `limit` only as far as they need.
    #[cold]
    pub(crate) fn write_past_capacity(&mut self, bytes: &[u8], limit: usize) {
        if let Some(Attachments { offered, shared, .. }) = self.attachments.as_deref_mut()
            && let Some(value) = offered.take_if(|offered| std::ptr::eq(&offered[..], bytes))
        {
            return shared.push((self.buffer.len(), value));
        }
        spare::reserve(&mut self.buffer, bytes.len(), limit);
        self.buffer.extend_from_slice(bytes);
    }
}

impl Attachments {
    fn len(&self) -> usize {
        self.cells.len() + self.shared.iter().map(|(_, value)| value.len()).sum::<usize>()
    }

    /// The payload of these and the buffer, which holds `written`.
    #[cold]
    fn around(self, mut written: Bytes) -> Payload {
        let (mut payload, mut cut) = (Payload::default(), 0);
        for (place, value) in self.shared {
            payload.push(written.split_to(place - std::mem::replace(&mut cut, place)));
            payload.push(value);
        }
        payload.push(written);
        payload.with_cells(self.cells).with_slot(self.stream)
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("written", &self.len()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces_of(mut writer: Writer, values: &[&Bytes]) -> Vec<Bytes> {
        for value in values {
            writer.offer(*value);
            writer.write_u8(1);
            writer.write_bytes(value);
        }
        writer.into_payload().unwrap().pieces().cloned().collect()
    }

    #[test]
    fn large_values_are_shared_in_their_places() {
        let (large, small) = (Bytes::from(vec![7; SHARE_FROM]), Bytes::from_static(b"ab"));
        let pieces = pieces_of(Writer::new(), &[&large, &small, &large]);
        assert_eq!(pieces, [&b"\x01"[..], &large, b"\x01ab\x01", &large]);
        assert_eq!((pieces[1].as_ptr(), pieces[3].as_ptr()), (large.as_ptr(), large.as_ptr()));
    }

    #[test]
    fn a_small_part_of_a_request_is_copied() {
        let request = Bytes::from(vec![7; SHARE_FROM * 4]);
        let answer = |length| pieces_of(Writer::new().answering(request.len()), &[&request.slice(..length)]).len();
        assert_eq!((answer(SHARE_FROM), answer(SHARE_FROM * 2)), (1, 2));
    }
}
