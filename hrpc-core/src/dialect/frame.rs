//! The frames of V9 and HBase 2: an `i32` length, a delimited header, and whatever the header announces.

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::fields::{Fields, PutFields, read_delimited, read_varint};
use crate::format::check_frame;
use crate::payload::Payload;
use crate::wire::{Input, Output};
use crate::{Error, Result};

/// The most that a length can say.
pub(super) const LONGEST: usize = i32::MAX as usize;
/// How much of an oversized frame is read. The ids come first in a header, and take under 50 bytes.
const GLIMPSE: usize = 256;

/// A frame without its length.
pub(super) struct Frame {
    bytes: Bytes,
    /// If it is over the limit, `bytes` is only its start, and the rest is dropped as it arrives.
    oversized: Option<Error>,
}

impl Frame {
    /// Takes the next frame, or as much of an oversized one as tells which call must fail.
    #[inline]
    pub(super) fn read(input: &mut Input, limit: usize) -> Result<Option<Self>> {
        let Some(length) = input.peek_fixed().map(i32::from_be_bytes) else { return Ok(None) };
        let length = usize::try_from(length)
            .map_err(|_| Error::dialect(format_args!("a frame has the negative length {length}")))?;
        let oversized = check_frame(length, limit).err();
        let kept = if oversized.is_some() { length.min(GLIMPSE) } else { length };
        if input.peek(4 + kept).is_none() {
            return Ok(None);
        }
        input.discard(4);
        let frame = input.take(kept).map(|bytes| Self { bytes, oversized });
        input.discard(length - kept);
        Ok(frame)
    }

    /// Its header, and what follows that or else why it was dropped.
    #[inline]
    pub(super) fn split(&self) -> Result<(Fields<'_>, Result<&[u8]>)> {
        let mut rest = &self.bytes[..];
        let Some(error) = &self.oversized else { return Ok((Fields(read_delimited(&mut rest)?), Ok(rest))) };
        let length = usize::try_from(read_varint(&mut rest)?).unwrap_or(usize::MAX);
        Ok((whole_fields(&rest[..length.min(rest.len())]), Err(error.clone())))
    }

    /// The limit that it is over, if any.
    pub(super) fn oversized(&self) -> Option<&Error> {
        self.oversized.as_ref()
    }

    /// Its last `count` bytes.
    #[inline]
    pub(super) fn into_last(mut self, count: usize) -> Bytes {
        self.bytes.advance(self.bytes.len() - count);
        self.bytes
    }
}

/// Writes a frame of what `head` writes and then `body`, or nothing if that fails or is over `limit`.
#[inline]
pub(super) fn write(
    output: &mut Output,
    limit: usize,
    body: &Payload,
    head: impl FnOnce(&mut BytesMut) -> Result<()>,
) -> Result<()> {
    let buffer = output.tail();
    let start = buffer.len();
    buffer.put_u32(0);
    let written = head(buffer);
    let length = buffer.len() - start - 4 + body.len();
    if let Err(error) = written.and_then(|()| check_frame(length, limit.min(LONGEST))) {
        buffer.truncate(start);
        return Err(error);
    }
    buffer[start..start + 4].copy_from_slice(&(length as u32).to_be_bytes());
    output.append_payload(body);
    Ok(())
}

/// Writes a frame that is far below any limit.
pub(super) fn write_small(output: &mut Output, content: impl FnOnce(&mut BytesMut)) {
    let written = write(output, LONGEST, &Payload::default(), |buffer| {
        content(buffer);
        Ok(())
    });
    debug_assert!(written.is_ok());
}

/// Writes a varint length and then what `fields` writes. Only a message of over 127 bytes is moved.
#[inline]
pub(super) fn put_message(buffer: &mut BytesMut, fields: impl FnOnce(&mut BytesMut)) {
    let start = buffer.len();
    buffer.put_u8(0);
    fields(buffer);
    let end = buffer.len();
    buffer.put_varint((end - start - 1) as u64);
    let width = buffer.len() - end;
    let mut length = [0; 10];
    length[..width].copy_from_slice(&buffer[end..]);
    if width > 1 {
        buffer.copy_within(start + 1..end, start + width);
    }
    buffer[start..start + width].copy_from_slice(&length[..width]);
    buffer.truncate(end + width - 1);
}

/// Writes field `number` as a message.
#[inline]
pub(super) fn put_message_field(buffer: &mut BytesMut, number: u64, fields: impl FnOnce(&mut BytesMut)) {
    buffer.put_varint(number << 3 | 2);
    put_message(buffer, fields);
}

/// The message that `bytes` must consist of, without its length.
#[inline]
pub(super) fn sole_message(mut bytes: &[u8]) -> Result<&[u8]> {
    let message = read_delimited(&mut bytes).map_err(|_| Error::invalid_data("the message is missing or cut off"))?;
    match bytes.len() {
        0 => Ok(message),
        spare => Err(Error::invalid_data(format_args!("{spare} bytes follow the message"))),
    }
}

/// The fields at the start of a message that was cut off.
fn whole_fields(start: &[u8]) -> Fields<'_> {
    let (mut fields, mut whole) = (Fields(start), 0);
    while let Ok(Some(_)) = fields.next_field() {
        whole = start.len() - fields.0.len();
    }
    Fields(&start[..whole])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_gets_its_length_whatever_the_width_of_that() {
        for length in [0, 1, 127, 128, 16383, 16384] {
            let message: Vec<u8> = (0..length).map(|index| index as u8).collect();
            let (mut written, mut expected) = (BytesMut::from("ab"), b"ab".to_vec());
            put_message(&mut written, |buffer| buffer.put_slice(&message));
            expected.put_delimited(&message);
            assert_eq!(written, expected);
        }
    }
}
