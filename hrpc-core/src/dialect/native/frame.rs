//! Frames, the same in both directions:
//!
//! ```text
//! u32 length of the rest | u8 kind | u64 call id | payload
//! ```

use bytes::{Buf, Bytes};

use crate::format::{Limits, check_frame};
use crate::payload::Payload;
use crate::wire::{Input, Output};
use crate::{Error, Result};

pub(super) const HELLO: u8 = 1;
pub(super) const WELCOME: u8 = 2;
pub(super) const CALL: u8 = 3;
pub(super) const REPLY: u8 = 4;
pub(super) const ERROR: u8 = 5;
pub(super) const CANCEL: u8 = 6;
pub(super) const PING: u8 = 7;
pub(super) const PONG: u8 = 8;
pub(super) const GOING_AWAY: u8 = 9;
pub(super) const SASL: u8 = 10;
pub(super) const ITEMS: u8 = 11;
pub(super) const END: u8 = 12;
pub(super) const CREDIT: u8 = 13;
pub(super) const STOP: u8 = 14;
pub(super) const PIECE: u8 = 15;
pub(super) const ANNOUNCE: u8 = 16;
pub(super) const SERVING: u8 = 20;
/// A kind from this one up may be passed over by a peer that does not know it.
pub(super) const FIRST_OPTIONAL: u8 = 0x80;

const LONGEST_PIECE: usize = (256 << 10) + COUNTED_HEADER;
/// The kind and the id, which the length counts.
const COUNTED_HEADER: usize = 9;
const HEADER: usize = 4 + COUNTED_HEADER;

pub(super) struct Frame {
    pub kind: u8,
    pub id: u64,
    /// An error if it is over the limit, and so was dropped.
    pub payload: Result<Bytes>,
}

/// The kind of the next frame, which stays in the input.
pub(super) fn peek_kind(input: &mut Input) -> Option<u8> {
    input.peek_fixed::<5>().map(|[.., kind]| kind)
}

#[inline(always)]
pub(super) fn read(input: &mut Input, limit: usize) -> Result<Option<Frame>> {
    let Some(header) = input.peek_fixed::<HEADER>() else { return Ok(None) };
    let mut header = &header[..];
    let (length, kind, id) = (header.get_u32() as usize, header.get_u8(), header.get_u64());
    if length < COUNTED_HEADER {
        return Err(Error::dialect(format_args!("a frame of {length} bytes is shorter than its header")));
    }
    if let Err(error) = check_frame(length, limit_for(kind, limit)) {
        input.discard(length.saturating_add(4));
        return Ok(Some(Frame { kind, id, payload: Err(error) }));
    }
    Ok(input.take(4 + length).map(|mut payload| {
        payload.advance(HEADER);
        Frame { kind, id, payload: Ok(payload) }
    }))
}

/// Writes a frame whose payload is `head` and then `body`, unless it is over the peer's `limit`.
#[inline]
pub(super) fn write(output: &mut Output, limit: usize, kind: u8, id: u64, head: &[u8], body: &Payload) -> Result<()> {
    let length = COUNTED_HEADER + head.len() + body.len();
    check_frame(length, limit_for(kind, limit).min(u32::MAX as usize))?;
    write_unchecked(output, kind, id, head, body);
    Ok(())
}

#[inline]
pub(super) fn write_unchecked(output: &mut Output, kind: u8, id: u64, head: &[u8], body: &Payload) {
    write_header(output, COUNTED_HEADER + head.len() + body.len(), kind, id);
    output.tail().extend_from_slice(head);
    output.append_payload(body);
}

/// Writes a frame that has no payload.
pub(super) fn write_signal(output: &mut Output, kind: u8, id: u64) {
    write_header(output, COUNTED_HEADER, kind, id);
}

pub(super) fn write_piece_header(output: &mut Output, id: u64, length: usize) {
    write_header(output, COUNTED_HEADER + length, PIECE, id);
}

/// How long a payload may be, under the frame limit `limit`.
pub(super) fn longest_payload(limit: usize) -> usize {
    limit.min(u32::MAX as usize).saturating_sub(COUNTED_HEADER)
}

pub(super) fn unexpected(kind: u8) -> Error {
    Error::dialect(format_args!("a frame of kind {kind} is unknown or out of turn"))
}

#[inline]
fn write_header(output: &mut Output, length: usize, kind: u8, id: u64) {
    let mut header = [kind; HEADER];
    header[..4].copy_from_slice(&(length as u32).to_be_bytes());
    header[5..].copy_from_slice(&id.to_be_bytes());
    output.tail().extend_from_slice(&header);
}

/// However low a limit is set, there is room to shake hands and to say that it was exceeded.
fn limit_for(kind: u8, limit: usize) -> usize {
    match kind {
        CALL | REPLY | ITEMS => limit,
        PIECE => LONGEST_PIECE,
        _ => limit.max(Limits::HANDSHAKE_FRAME),
    }
}
