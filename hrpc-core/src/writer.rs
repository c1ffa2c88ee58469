//! The buffer that all values are encoded into.

use std::fmt;

use bytes::Bytes;

use crate::format::{Format, too_deep};
use crate::payload::Payload;
use crate::stream::{Items, StreamSlot};
use crate::{Result, spare};

/// Writes a value for a peer: Java's `DataOutput`. Numbers are big-endian.
#[derive(Default)]
pub struct Writer {
    buffer: Vec<u8>,
    depth: usize,
    format: Format,
    /// Boxed, since each running call holds a writer and few have cells.
    cells: Option<Box<Bytes>>,
    stream: Option<StreamSlot>,
    is_json: bool,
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
        spare::reserve(&mut self.buffer, bytes.len());
        self.buffer.extend_from_slice(bytes);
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
        self.format.limits.check_frame(self.buffer.len())?;
        Ok(spare::freeze(self.buffer))
    }
}

#[doc(hidden)]
impl Writer {
    #[inline]
    pub fn with_format(format: Format) -> Self {
        Self { buffer: Vec::with_capacity(64), depth: 0, format, cells: None, stream: None, is_json: false }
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
        let stream = self.stream.take();
        let Some(cells) = self.cells.take() else { return Ok(Payload::from(self.finish()?).with_slot(stream)) };
        self.format.limits.check_frame(self.buffer.len() + cells.len())?;
        Ok(Payload::from(self.finish()?).with_cells(*cells))
    }

    /// Sets the stream of its [payload](Self::into_payload).
    pub fn set_stream(&mut self, items: Items) {
        self.stream = Some(StreamSlot::new(items));
    }

    /// Sets the cell block of its [payload](Self::into_payload).
    pub fn set_cells(&mut self, cells: Bytes) {
        self.cells = Some(Box::new(cells));
    }

    pub fn format(&self) -> &Format {
        &self.format
    }

    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("written", &self.buffer.len()).finish_non_exhaustive()
    }
}
