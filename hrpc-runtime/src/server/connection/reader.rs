//! How far the Scheduler allows a connection to be read.

use std::task::Waker;

use hrpc_core::wire::Wire;

use crate::server::scheduler::{Account, Hold, SMALL, UserKey, Want};
use crate::transport::Socket;

/// Room for a frame grows by up to this much at a time, or by half if that is more.
const STEP: usize = 2 << 20;
/// A step is at most this many times what has arrived, so that announcing a frame holds little.
const STEP_FACTOR: usize = 32;
/// More than the socket buffers on both ends hold by default, behind which a peer's close may lie.
const READ_AHEAD: usize = 12 << 20;

#[derive(Default)]
pub(super) struct ReadQuota {
    /// What the Scheduler has charged for undecoded bytes.
    charged: usize,
    /// It has asked for room, and may have been given some since.
    is_waiting: bool,
}

/// How much room to ask for, when `buffered` bytes of a larger message have arrived.
pub(super) fn next_step(buffered: usize) -> usize {
    buffered + (buffered / 2).max(STEP.min(buffered * STEP_FACTOR))
}

impl ReadQuota {
    /// How many bytes may be read now, for a frame that is not whole.
    #[inline]
    pub(super) fn room(&mut self, waker: &Waker, account: &Account, user: UserKey, wire: &Wire) -> Result<usize, Hold> {
        let buffered = wire.buffered();
        let whole = wire.wanted().max(buffered + 1);
        if !self.is_waiting && account.scheduler.is_relaxed() && (buffered < SMALL || whole <= Socket::LARGEST_READ) {
            return Ok(Socket::LARGEST_READ);
        }
        if buffered < SMALL {
            return Ok(SMALL - buffered);
        }
        if self.charged <= buffered {
            let bytes = whole.min(next_step(buffered));
            let room = account.poll_read(Want::Room { user, bytes, whole }, waker);
            self.is_waiting = room.is_err();
            self.charged = room?;
        }
        // The start of the next frame may come with the end of this one.
        Ok(self.charged - buffered + if self.charged >= whole { SMALL } else { 0 })
    }

    /// How many bytes may be read although no frame may be decoded.
    pub(super) fn room_ahead(&mut self, account: &Account, wire: &mut Wire) -> usize {
        let buffered = wire.buffered();
        let bytes = buffered + Socket::LARGEST_READ.max(buffered / 2);
        if self.charged <= buffered && bytes <= READ_AHEAD && account.try_read_ahead(bytes) {
            self.charged = bytes;
            wire.receive_buffer(bytes - buffered);
        }
        self.charged.saturating_sub(buffered)
    }

    /// Gives back the room of a frame that has been decoded.
    #[inline]
    pub(super) fn note_decoded(&mut self, account: &Account, wire: &Wire) {
        if self.charged > 0 {
            self.charge(account, Some(wire.buffered()).filter(|&buffered| buffered > SMALL).unwrap_or(0));
        }
    }

    /// Charges for what was read without asking, and stays undecoded.
    pub(super) fn note_idle(&mut self, account: &Account, wire: &Wire) {
        if !self.is_waiting && wire.buffered() > self.charged.max(2 * SMALL) {
            self.charge(account, wire.buffered().max(wire.wanted().min(Socket::LARGEST_READ)));
        }
    }

    /// Gives up its room, and its wait for more.
    pub(super) fn reset(&mut self, account: &Account) {
        *self = Self::default();
        account.stop_reading();
    }

    /// Whether others could be waiting for what its buffer holds.
    pub(super) fn holds_much(&self) -> bool {
        self.charged > SMALL
    }

    fn charge(&mut self, account: &Account, bytes: usize) {
        self.charged = bytes;
        account.settle_arriving(bytes);
    }
}
