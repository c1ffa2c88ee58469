//! What both sides do alike once they have shaken hands: the frames of streams, and large frames in pieces.

use bytes::Bytes;

use super::failure;
use super::frame::{self, Frame};
use crate::fields::{PutFields, read_varint};
use crate::payload::Payload;
use crate::stream::{Batch, Credit, StreamFrame};
use crate::wire::{Output, Wire};
use crate::{Error, Result};

/// A longer frame travels in pieces. Joining them costs a copy, which shorter ones are not worth.
const LONGEST_WHOLE: usize = 2 << 20;

/// What Hello offered and Welcome accepted.
#[derive(Clone, Copy, Default)]
pub(super) struct Features {
    pub streams: bool,
    pub pieces: bool,
}

#[derive(Default)]
pub(super) struct Channel {
    pub features: Features,
    /// The longest frame that the peer takes.
    pub peer_limit: usize,
    /// The call whose frame is arriving in pieces.
    joining: Option<u64>,
}

impl Channel {
    /// The next frame, which may have come in pieces.
    #[inline(always)]
    pub(super) fn read(&mut self, wire: &mut Wire, limit: usize) -> Result<Option<Frame>> {
        loop {
            if self.joining.is_some()
                && let Some(frame) = self.read_joined(wire, limit)?
            {
                return Ok(Some(frame));
            }
            match frame::read(&mut wire.input, limit)? {
                Some(Frame { kind: frame::PIECE, id, payload }) if self.features.pieces => {
                    if wire.is_joining() && self.joining != Some(id) {
                        return Err(Error::dialect(format_args!("a piece of call {id} has come inside another frame")));
                    }
                    self.joining = Some(id);
                    wire.joined().push(&payload?);
                }
                frame => return Ok(frame),
            }
        }
    }

    /// Drops what has come of the frame of call `id`, as its sender has given it up.
    pub(super) fn abandon(&mut self, wire: &mut Wire, id: u64) {
        if self.joining.take_if(|joining| *joining == id).is_some() {
            wire.drop_joined();
        }
    }

    /// Whether a frame with so many bytes after its header travels in pieces.
    #[inline]
    pub(super) fn is_cut_up(&self, bytes: usize) -> bool {
        self.features.pieces && bytes > LONGEST_WHOLE
    }

    /// Writes a frame whose payload is `head` and then `body`, unless it is over the peer's limit.
    #[inline]
    pub(super) fn write(&self, output: &mut Output, kind: u8, id: u64, head: &[u8], body: &Payload) -> Result<()> {
        // A stream's frames must pass neither each other nor the reply that opens it.
        let is_behind_pieces = matches!(kind, frame::ITEMS | frame::END) && output.has_pieces_of(id);
        if !is_behind_pieces && !self.is_cut_up(head.len() + body.len()) {
            return frame::write(output, self.peer_limit, kind, id, head, body);
        }
        let mut whole = Output::default();
        frame::write(&mut whole, self.peer_limit, kind, id, head, body)?;
        if kind == frame::CALL {
            frame::write_signal(output, frame::ANNOUNCE, id);
        }
        output.append_in_pieces(id, whole, frame::write_piece_header);
        Ok(())
    }

    /// Writes an Error, or the End of a stream that has failed.
    pub(super) fn write_failure(&self, output: &mut Output, kind: u8, id: u64, error: &Error) {
        let payload = Bytes::from(failure::encode(error)).into();
        if let Err(too_large) = self.write(output, kind, id, &[], &payload) {
            // This one is short, and so always fits.
            let too_large =
                too_large.context("the peer would refuse the error").with_may_have_run(error.may_have_run());
            self.write_failure(output, kind, id, &too_large);
        }
    }

    pub(super) fn write_stream(&self, output: &mut Output, id: u64, frame: StreamFrame) {
        let written = match frame {
            StreamFrame::Items(batch) => self.write(output, frame::ITEMS, id, &[], &batch.payload),
            StreamFrame::End(None) => self.write(output, frame::END, id, &[], &Payload::default()),
            StreamFrame::End(Some(error)) | StreamFrame::Skipped(error) => {
                return self.write_failure(output, frame::END, id, &error);
            }
            StreamFrame::Stop => return frame::write_signal(output, frame::STOP, id),
            StreamFrame::Credit(Credit { items, bytes }) => {
                let mut credit = Vec::new();
                credit.put_varint(items);
                credit.put_varint(bytes);
                self.write(output, frame::CREDIT, id, &credit, &Payload::default())
            }
        };
        // The stream's writer has checked each item against the limit. Were one lost, the stream must not end whole.
        if let Err(error) = written {
            self.write_failure(output, frame::END, id, &error);
        }
    }

    /// The longest batch of items that the peer takes, if it takes streams.
    pub(super) fn batch_limit(&self) -> Option<usize> {
        self.features.streams.then(|| frame::longest_payload(self.peer_limit))
    }

    pub(super) fn is_stream_frame(&self, kind: u8) -> bool {
        self.features.streams && matches!(kind, frame::ITEMS | frame::END | frame::CREDIT | frame::STOP)
    }

    fn read_joined(&mut self, wire: &mut Wire, limit: usize) -> Result<Option<Frame>> {
        let frame = frame::read(wire.joined(), limit)?;
        let may_be_cut_up =
            |kind| matches!(kind, frame::CALL | frame::REPLY | frame::ERROR | frame::ITEMS | frame::END);
        if frame.as_ref().is_some_and(|frame| Some(frame.id) != self.joining || !may_be_cut_up(frame.kind)) {
            return Err(Error::dialect("pieces hold a frame of another call, or of a kind that is always whole"));
        }
        if !wire.is_joining() {
            wire.drop_joined();
            self.joining = None;
        }
        Ok(frame)
    }
}

/// Reads a frame that [is a stream's](Channel::is_stream_frame). One that was too long ends its stream.
pub(super) fn read_stream_frame(kind: u8, payload: Result<Bytes>) -> Result<StreamFrame> {
    Ok(match (kind, payload) {
        (frame::STOP, _) => StreamFrame::Stop,
        (frame::CREDIT, payload) => {
            let mut rest = &payload?[..];
            StreamFrame::Credit(Credit { items: read_varint(&mut rest)?, bytes: read_varint(&mut rest)? })
        }
        (_, Err(too_long)) => StreamFrame::Skipped(too_long.context("an item cannot be received")),
        (frame::ITEMS, Ok(batch)) => StreamFrame::Items(Batch::parse(batch)?),
        (_, Ok(end)) if end.is_empty() => StreamFrame::End(None),
        (_, Ok(error)) => {
            StreamFrame::End(Some(failure::decode(&error, "", 0).unwrap_or_else(|unreadable| unreadable)))
        }
    })
}
