//! The bytes of one connection, between a dialect and a socket.

mod input;
mod output;
mod pieces;
mod wrapping;

use std::io::IoSlice;

use bytes::BytesMut;
pub use input::Input;
pub use output::Output;

use self::pieces::PIECE;
use self::wrapping::Wrapping;
use crate::Result;
use crate::format::Limits;
use crate::security::Protection;
use crate::security::mechanism::Established;
use crate::security::message::Framing;

/// Both directions of a connection. A dialect uses the fields; a socket uses only the methods.
#[derive(Debug, Default)]
pub struct Wire {
    /// What has arrived and is not decoded yet.
    pub input: Input,
    /// What is encoded and not sent yet.
    pub output: Output,
    wrapping: Option<Box<Wrapping>>,
    /// A frame that is arriving in pieces.
    joined: Option<Box<Input>>,
}

impl Wire {
    /// How many received bytes it holds.
    #[inline]
    pub fn buffered(&self) -> usize {
        self.undecoded() + self.joined.as_ref().map_or(0, |joined| joined.len())
    }

    /// Those of them that are not pieces of a large frame, and how many more of that kind the dialect needs.
    #[inline]
    pub fn progress(&self) -> (usize, usize) {
        (self.undecoded(), self.wanted_undecoded().saturating_sub(self.undecoded()))
    }

    /// Where a dialect joins the pieces of a frame.
    pub fn joined(&mut self) -> &mut Input {
        self.joined.get_or_insert_default()
    }

    /// Whether a part of such a frame has arrived, even of one that is being dropped.
    #[inline]
    pub fn is_joining(&self) -> bool {
        self.joined.as_ref().is_some_and(|joined| !joined.is_empty() || joined.is_discarding())
    }

    /// Forgets that frame.
    pub fn drop_joined(&mut self) {
        self.joined = None;
    }

    /// Whether a part of a message has arrived, even of one that is being dropped.
    #[inline]
    pub fn is_in_message(&self) -> bool {
        self.buffered() > 0 || self.input.is_discarding() || self.is_joining()
    }

    /// How many received bytes it must hold before the dialect can go on, as far as is known.
    #[inline]
    pub fn wanted(&self) -> usize {
        self.wanted_undecoded() + self.joined.as_ref().map_or(0, |joined| joined.wanted().max(joined.len()))
    }

    #[inline]
    fn undecoded(&self) -> usize {
        self.input.len() + self.wrapping.as_ref().map_or(0, |wrapping| wrapping.incoming.len())
    }

    #[inline]
    fn wanted_undecoded(&self) -> usize {
        let token = self.wrapping.as_ref().map_or(0, |wrapping| self.input.len() + wrapping.incoming.wanted());
        self.input.wanted().max(token)
    }

    /// Where to append the next read, with space for at least `room` bytes.
    pub fn receive_buffer(&mut self, room: usize) -> &mut BytesMut {
        self.wrapping.as_mut().map_or(&mut self.input, |wrapping| &mut wrapping.incoming).space(room)
    }

    /// Takes in what was appended to [`receive_buffer`](Self::receive_buffer).
    pub fn received(&mut self) -> Result<()> {
        self.input.drop_discarded();
        self.wrapping.as_mut().map_or(Ok(()), |wrapping| wrapping.unwrap_into(&mut self.input))
    }

    /// How many bytes wait to be sent.
    #[inline]
    pub fn unsent(&self) -> usize {
        self.ready() + self.output.pieces.as_ref().map_or(0, |pieces| pieces.bytes)
    }

    /// The same without the large frame that is leaving, since other frames need not wait for that.
    pub fn backlog(&self) -> usize {
        let (size, left) = self.output.pieces.as_ref().map_or((0, 0), |pieces| pieces.first());
        self.ahead() + self.unsent() - self.ready() - (size - left)
    }

    /// How many bytes a frame that is written now waits behind, apart from one piece.
    #[inline]
    pub fn ahead(&self) -> usize {
        self.ready().saturating_sub(if self.has_pieces() { PIECE + PIECE / 4 } else { 0 })
    }

    /// Whether a frame is leaving in pieces.
    #[inline]
    pub fn has_pieces(&self) -> bool {
        self.output.pieces.is_some()
    }

    /// The whole size of that frame.
    pub fn leaving_in_pieces(&self) -> usize {
        self.output.pieces.as_ref().map_or(0, |pieces| pieces.first().0)
    }

    /// Makes its next piece ready to send, if little else is.
    #[inline]
    pub fn cut_piece(&mut self) {
        if self.has_pieces() && self.ready() < PIECE / 4 {
            self.output.cut_piece();
        }
    }

    /// How many bytes are ready to send.
    #[inline]
    pub fn ready(&self) -> usize {
        self.output.len() + self.wrapping.as_ref().map_or(0, |wrapping| wrapping.outgoing.len())
    }

    /// Points `slices` at the next bytes to send, and returns how many slices it filled.
    pub fn sendable<'a>(&'a mut self, slices: &mut [IoSlice<'a>]) -> Result<usize> {
        let Some(wrapping) = &mut self.wrapping else { return Ok(self.output.slices(slices)) };
        wrapping.wrap_from(&mut self.output)?;
        Ok(wrapping.outgoing.slices(slices))
    }

    /// Forgets the first `count` bytes of [`sendable`](Self::sendable).
    pub fn sent(&mut self, count: usize) {
        self.wrapping.as_mut().map_or(&mut self.output, |wrapping| &mut wrapping.outgoing).advance(count);
    }

    /// For when the peer takes no more. Frees what it can, and says how much memory the rest of the output
    /// keeps beyond [`unsent`](Self::unsent).
    pub fn compact(&mut self) -> usize {
        let left = self.output.pieces.as_ref().map_or(0, |pieces| pieces.first().1);
        left + self.output.compact() + self.wrapping.as_mut().map_or(0, |wrapping| wrapping.outgoing.compact())
    }

    /// Frees the buffers that hold nothing, and trims those of the input.
    pub fn release(&mut self) {
        self.input.release();
        self.output.release();
        if let Some(wrapping) = &mut self.wrapping {
            wrapping.incoming.release();
            wrapping.outgoing.release();
        }
    }

    /// Keeps the agreed level from here on: for what is written next, and for all that is not decoded yet.
    pub(crate) fn protect(
        &mut self,
        agreed: Established,
        framing: &'static dyn Framing,
        limits: Limits,
        allows_plain: bool,
    ) -> Result<()> {
        if agreed.protection == Protection::Authentication {
            return Ok(());
        }
        let mut wrapping = Wrapping::new(agreed, framing, limits, allows_plain);
        wrapping.incoming = std::mem::take(&mut self.input);
        wrapping.outgoing = std::mem::take(&mut self.output);
        self.wrapping = Some(Box::new(wrapping));
        self.received()
    }
}
