//! Moves bytes between a stream and a dialect's buffers, for both client and server.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use hrpc_core::wire::Wire;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::io::{AsyncReadExt, AsyncWrite};

use super::{Peer, Stream};

/// Reads start at this size, and double while they come back full.
const SMALLEST_READ: usize = 2 << 10;
/// How much of an announced frame is allocated on the peer's word alone.
const FIRST_ALLOCATION: usize = 2 << 20;
const SLICES_PER_WRITE: usize = 32;

pub(crate) struct Socket {
    stream: Stream,
    pub(crate) wire: Wire,
    /// All the bytes that were ever received.
    pub(crate) received: u64,
    /// All the bytes that were ever sent.
    pub(crate) sent: u64,
    read_size: usize,
    unflushed: bool,
}

impl Socket {
    /// The most that is read at once, outside a larger frame.
    pub(crate) const LARGEST_READ: usize = 64 << 10;

    pub(crate) fn new(stream: Stream) -> Self {
        Self { stream, wire: Wire::default(), received: 0, sent: 0, read_size: SMALLEST_READ, unflushed: false }
    }

    /// Reads once, at most `limit` bytes, which is not zero. Gives `false` at the end of the stream.
    pub(crate) fn poll_receive(&mut self, cx: &mut Context<'_>, limit: usize) -> Poll<Result<bool>> {
        let (buffered, missing) = self.wire.progress();
        let buffer = self.wire.receive_buffer(0);
        let enough = if missing > 0 { missing.min(SMALLEST_READ) } else { SMALLEST_READ };
        let room = if buffer.capacity() - buffer.len() >= enough.min(limit) {
            0
        } else {
            // Growing by a factor keeps the copying linear, and memory in step with what has arrived.
            missing.min(FIRST_ALLOCATION.max(buffered * 3)).max(self.read_size).min(limit)
        };
        let mut buffer = self.wire.receive_buffer(room).limit(limit);
        let Poll::Ready(count) = pin!(self.stream.read_buf(&mut buffer)).poll(cx) else {
            self.wire.release();
            return Poll::Pending;
        };
        let count = match count {
            // So TLS reports a peer that just hung up. Every dialect notices a message that is cut short.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => 0,
            count => count.map_err(lost)?,
        };
        self.received += count as u64;
        self.read_size = (count * 2).max(self.read_size / 2).clamp(SMALLEST_READ, Self::LARGEST_READ);
        self.wire.received()?;
        Poll::Ready(Ok(count > 0))
    }

    /// Sends all that waits, as many frames in each write as there are. After each piece of a large frame it
    /// lets its task run again, which may have small frames to put ahead of the next.
    pub(crate) fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.wire.cut_piece();
        while self.wire.ready() > 0 {
            let mut slices = [IoSlice::new(&[]); SLICES_PER_WRITE];
            let stream = Pin::new(&mut self.stream);
            let written = match self.wire.sendable(&mut slices)? {
                1 => stream.poll_write(cx, &slices[0]),
                filled => stream.poll_write_vectored(cx, &slices[..filled]),
            };
            let count = ready!(written).map_err(lost)?;
            if count == 0 {
                return Poll::Ready(Err(lost(io::ErrorKind::WriteZero.into())));
            }
            self.wire.sent(count);
            self.sent += count as u64;
            self.unflushed = true;
        }
        if self.unflushed {
            ready!(Pin::new(&mut self.stream).poll_flush(cx)).map_err(lost)?;
            self.unflushed = false;
        }
        if self.wire.has_pieces() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Ok(()))
    }

    /// Fails if the stream knows, without being read, that its peer is gone. It writes nothing.
    pub(crate) fn check_peer(&mut self, cx: &mut Context<'_>) -> Result<()> {
        match Pin::new(&mut self.stream).poll_write(cx, &[]) {
            Poll::Ready(Err(error)) => Err(lost(error)),
            _ => Ok(()),
        }
    }

    /// Whether anything is not sent, or not flushed.
    pub(crate) fn is_sending(&self) -> bool {
        self.unflushed || self.wire.unsent() > 0
    }

    pub(crate) fn peer(&self) -> &Peer {
        self.stream.peer()
    }

    pub(crate) fn into_stream(self) -> Stream {
        self.stream
    }
}

fn lost(error: io::Error) -> Error {
    #[cfg(feature = "tls")]
    if let Some(explained) = super::tls::explain(&error) {
        return explained;
    }
    // A transport may fail with an error of ours, whose kind says more.
    error.downcast().unwrap_or_else(|error| Error::of(ErrorKind::Disconnected, &error).with_source(error))
}
