//! Bytes that wait to be sent.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};

use super::pieces::{PieceHeader, Pieces};
use crate::payload::Payload;

/// A body below this size is copied next to its header, which is cheaper than a slice of its own.
const SHARE_FROM: usize = 8 << 10;
/// The tail is sealed at this size, so that a backlog is freed piece by piece as it is sent.
const SEAL_AT: usize = 64 << 10;
/// Up to this much is moved out of its buffers when the peer stops reading.
const MOVE_UP_TO: usize = 8 << 10;

/// Frames in order, gathered so that many leave in one write.
#[derive(Debug, Default)]
pub struct Output {
    sealed: VecDeque<Bytes>,
    sealed_bytes: usize,
    tail: BytesMut,
    /// How much of the first piece is sent. That is freed only with the rest of it.
    spent: usize,
    /// Large frames, which [`len`](Self::len) does not count until they are cut up.
    pub(super) pieces: Option<Box<Pieces>>,
}

impl Output {
    /// How many bytes it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.sealed_bytes + self.tail.len()
    }

    /// Whether it holds none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The buffer to append headers and other small things to.
    #[inline]
    pub fn tail(&mut self) -> &mut BytesMut {
        if self.tail.len() >= SEAL_AT {
            self.seal();
        }
        &mut self.tail
    }

    /// Appends a body, without copying it if it is large.
    #[inline]
    pub fn append(&mut self, body: &Bytes) {
        if body.len() < SHARE_FROM {
            return self.tail.extend_from_slice(body);
        }
        self.seal();
        self.sealed_bytes += body.len();
        self.sealed.push_back(body.clone());
    }

    /// Appends each piece of `payload`.
    #[inline]
    pub fn append_payload(&mut self, payload: &Payload) {
        payload.for_each_piece(|piece| self.append(piece));
    }

    /// Appends `frame`, of call `id`, so that it leaves in pieces and later frames can pass it.
    pub fn append_in_pieces(&mut self, id: u64, frame: Self, header: PieceHeader) {
        self.pieces.get_or_insert_with(|| Box::new(Pieces::new(header))).push(id, frame);
    }

    /// Whether a frame of call `id` waits to leave in pieces.
    #[inline]
    pub fn has_pieces_of(&self, id: u64) -> bool {
        self.pieces.as_ref().is_some_and(|pieces| pieces.has(id))
    }

    /// Gives up such frames.
    pub fn drop_pieces_of(&mut self, id: u64) {
        self.pieces.iter_mut().for_each(|pieces| pieces.remove(id));
        self.pieces.take_if(|pieces| pieces.bytes == 0);
    }

    pub(super) fn cut_piece(&mut self) {
        if let Some(mut pieces) = self.pieces.take() {
            pieces.cut(self);
            self.pieces = Some(pieces).filter(|pieces| pieces.bytes > 0);
        }
    }

    /// Moves its first `count` bytes to the end of `other`.
    pub(super) fn move_to(&mut self, other: &mut Self, mut count: usize) {
        self.seal();
        while let Some(first) = self.sealed.front().filter(|_| count > 0) {
            let part = first.slice(..count.min(first.len()));
            other.append(&part);
            self.advance(part.len());
            count -= part.len();
        }
    }

    /// Removes everything, as one piece.
    pub fn take_all(&mut self) -> Vec<u8> {
        self.seal();
        (self.sealed_bytes, self.spent) = (0, 0);
        Vec::from(std::mem::take(&mut self.sealed)).concat()
    }

    /// Removes up to `most` bytes, as one piece.
    pub(super) fn take(&mut self, most: usize) -> Vec<u8> {
        let count = most.min(self.len());
        let mut taken = Vec::with_capacity(count);
        while taken.len() < count {
            let piece = self.sealed.front().map_or(&self.tail[..], |piece| piece);
            let step = piece.len().min(count - taken.len());
            taken.extend_from_slice(&piece[..step]);
            self.advance(step);
        }
        taken
    }

    pub(super) fn slices<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let pieces = self.sealed.iter().map(|piece| &piece[..]).chain([&self.tail[..]]);
        let filled = slices.iter_mut().zip(pieces.filter(|piece| !piece.is_empty()));
        filled.map(|(slice, piece)| *slice = IoSlice::new(piece)).count()
    }

    pub(super) fn advance(&mut self, mut count: usize) {
        while let Some(piece) = self.sealed.front_mut() {
            let step = count.min(piece.len());
            piece.advance(step);
            self.sealed_bytes -= step;
            count -= step;
            if !piece.is_empty() {
                self.spent += step;
                return;
            }
            self.sealed.pop_front();
            self.spent = 0;
        }
        if count == self.tail.len() {
            self.tail.clear();
            self.spent = 0;
        } else {
            self.tail.advance(count);
            self.spent += count;
        }
    }

    /// Moves a small rest to a buffer of its own size, and says how much memory it takes beyond its bytes.
    pub(super) fn compact(&mut self) -> usize {
        let slack = self.spent + self.tail.capacity() - self.tail.len();
        if slack == 0 || self.len() > MOVE_UP_TO {
            return slack;
        }
        *self = Self { tail: self.take_all()[..].into(), pieces: self.pieces.take(), ..Self::default() };
        0
    }

    pub(super) fn release(&mut self) {
        if self.is_empty() && self.pieces.is_none() {
            *self = Self::default();
        }
    }

    fn seal(&mut self) {
        if !self.tail.is_empty() {
            self.sealed_bytes += self.tail.len();
            self.sealed.push_back(self.tail.split().freeze());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copied_and_shared_bodies_leave_in_order() {
        let large = Bytes::from(vec![7; SHARE_FROM]);
        let mut output = Output::default();
        output.tail().extend_from_slice(b"ab");
        output.append(&large);
        output.append(&Bytes::from_static(b"cd"));
        assert_eq!(output.slices(&mut [IoSlice::new(&[]); 8]), 3);
        output.advance(3);
        assert_eq!(output.len(), SHARE_FROM + 1);
        assert_eq!(output.take_all(), [&large[1..], b"cd"].concat());
    }
}
