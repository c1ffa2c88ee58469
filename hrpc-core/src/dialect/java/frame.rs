//! What a client sends after its preamble: frames with an i32 length, and pings between them.

use bytes::{BufMut, Bytes};

use crate::format::{Limits, check_frame};
use crate::payload::Payload;
use crate::reader::Reader;
use crate::wire::{Input, Output};
use crate::writer::Writer;
use crate::{Error, Result};

/// Stands where a length would.
pub(super) const PING: i32 = -1;

/// The number at `offset`, if it has arrived.
pub(super) fn peek_i32(input: &mut Input, offset: usize) -> Option<i32> {
    input.peek(offset + 4)?.last_chunk().copied().map(i32::from_be_bytes)
}

/// Passes over pings, and gives the length of the next frame. That length stays in the input.
pub(super) fn peek_length(input: &mut Input) -> Result<Option<usize>> {
    while let Some(length) = peek_i32(input, 0) {
        if length != PING {
            let negative = |_| Error::dialect(format_args!("a frame has the negative length {length}"));
            return usize::try_from(length).map(Some).map_err(negative);
        }
        input.discard(4);
    }
    Ok(None)
}

/// Takes the frame whose `length` was peeked, if it has all arrived.
pub(super) fn take(input: &mut Input, length: usize) -> Option<Bytes> {
    Some(input.take(4 + length)?.split_off(4))
}

/// Takes a frame of the handshake, if it has all arrived, and decodes it with `read`.
pub(in crate::dialect) fn read_header<T>(
    input: &mut Input,
    read: impl FnOnce(&mut Reader) -> Result<T>,
) -> Result<Option<T>> {
    let Some(length) = peek_length(input)? else { return Ok(None) };
    check_frame(length, Limits::HANDSHAKE_FRAME).map_err(|error| error.context("in the handshake"))?;
    let header = take(input, length).map(|frame| read(&mut Reader::new(frame))).transpose();
    header.map_err(|error| Error::dialect(format_args!("the connection header cannot be read: {error}")))
}

/// Writes a frame of the handshake.
pub(in crate::dialect) fn write_header(output: &mut Output, header: Writer) -> Result<()> {
    write_frame(output, &[], &header.finish()?.into(), Limits::HANDSHAKE_FRAME)
        .map_err(|error| error.context("in the handshake"))
}

/// Writes `head` and `body` as one frame, unless they are over `limit`.
pub(super) fn write_frame(output: &mut Output, head: &[u8], body: &Payload, limit: usize) -> Result<()> {
    let length = head.len() + body.len();
    check_frame(length, limit.min(i32::MAX as usize))?;
    let tail = output.tail();
    tail.put_i32(length as i32);
    tail.put_slice(head);
    output.append_payload(body);
    Ok(())
}
