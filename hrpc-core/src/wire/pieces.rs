//! Large frames that leave a piece at a time, so that small ones can pass them.

use std::collections::VecDeque;

use super::Output;

/// How much of a large frame is put ahead of whatever is written next.
pub(super) const PIECE: usize = 256 << 10;

/// Writes the header of a piece of `length` bytes, which is part of a frame of call `id`.
pub(super) type PieceHeader = fn(&mut Output, id: u64, length: usize);

/// The frames that wait to be cut up. They leave one after the other.
#[derive(Debug)]
pub(super) struct Pieces {
    header: PieceHeader,
    frames: VecDeque<Frame>,
    pub bytes: usize,
}

#[derive(Debug)]
struct Frame {
    id: u64,
    size: usize,
    rest: Output,
}

impl Pieces {
    pub(super) fn new(header: PieceHeader) -> Self {
        Self { header, frames: VecDeque::new(), bytes: 0 }
    }

    pub(super) fn push(&mut self, id: u64, frame: Output) {
        self.bytes += frame.len();
        self.frames.push_back(Frame { id, size: frame.len(), rest: frame });
    }

    pub(super) fn has(&self, id: u64) -> bool {
        self.frames.iter().any(|frame| frame.id == id)
    }

    /// Drops the frames of call `id`. Of one that has begun to leave, the peer must be told.
    pub(super) fn remove(&mut self, id: u64) {
        self.frames.retain(|frame| frame.id != id);
        self.bytes = self.frames.iter().map(|frame| frame.rest.len()).sum();
    }

    /// The whole size of the frame that is leaving, and how much of it has left.
    pub(super) fn first(&self) -> (usize, usize) {
        self.frames.front().map_or((0, 0), |frame| (frame.size, frame.size - frame.rest.len()))
    }

    /// Moves the next piece to `output`.
    pub(super) fn cut(&mut self, output: &mut Output) {
        let Some(Frame { id, rest, .. }) = self.frames.front_mut() else { return };
        let length = rest.len().min(PIECE);
        (self.header)(output, *id, length);
        rest.move_to(output, length);
        self.bytes -= length;
        if rest.is_empty() {
            self.frames.pop_front();
        }
    }
}
