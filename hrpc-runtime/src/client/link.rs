//! A socket and the codec that speaks on it.

use std::io;
use std::task::{Context, Poll, ready};

use hrpc_core::dialect::{ClientCodec, ClientEvent, stranger};
use hrpc_core::wire::Wire;
use hrpc_core::{Error, ErrorKind, Result};

use crate::transport::{Socket, Stream};

pub(super) struct Link {
    pub socket: Socket,
    pub codec: Box<dyn ClientCodec>,
    send_failure: Option<Error>,
}

impl Link {
    pub(super) fn new(stream: Stream, wire: Wire, codec: Box<dyn ClientCodec>) -> Self {
        let mut socket = Socket::new(stream);
        socket.wire = wire;
        Self { socket, codec, send_failure: None }
    }

    pub(super) fn next_event(&mut self) -> Result<Option<ClientEvent>> {
        if (1..stranger::TELLING as u64).contains(&self.socket.received) {
            return Ok(None);
        }
        self.codec.read(&mut self.socket.wire)
    }

    /// Reads once. The end of the stream is an error, and so is a failure to send once all is read.
    pub(super) fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let is_first = self.socket.received < stranger::TELLING as u64;
        let received = match (self.socket.poll_receive(cx, usize::MAX), &self.send_failure) {
            (Poll::Pending, Some(error)) if tokio::task::coop::has_budget_remaining() => Err(error.clone()),
            (received, _) => ready!(received),
        };
        let ending = match received {
            Ok(true) => {
                let first = self.socket.wire.input.bytes().first_chunk().filter(|_| is_first);
                return Poll::Ready(first.and_then(stranger::explain_server).map_or(Ok(()), Err));
            }
            Ok(false) => Error::of(ErrorKind::Disconnected, "the server hung up"),
            Err(error) => error,
        };
        // A server that stopped answering did not hang up.
        let cause = std::error::Error::source(&ending).and_then(|cause| cause.downcast_ref::<io::Error>());
        let timed_out = cause.is_some_and(|cause| cause.kind() == io::ErrorKind::TimedOut);
        Poll::Ready(Err(match self.codec.explain_eof() {
            Some(hint) if ending.kind() == ErrorKind::Disconnected && !timed_out => {
                Error::of(ErrorKind::Disconnected, format_args!("{ending}: {hint}"))
            }
            _ => ending,
        }))
    }

    /// Sends what it can, and says whether that was all.
    ///
    /// A failure waits for the input to be read: a server that hangs up has often said why.
    pub(super) fn send(&mut self, cx: &mut Context<'_>) -> bool {
        if self.send_failure.is_some() {
            return false;
        }
        match self.socket.poll_send(cx) {
            Poll::Ready(Ok(())) => return true,
            Poll::Ready(Err(error)) => {
                self.send_failure = Some(error);
                cx.waker().wake_by_ref();
            }
            Poll::Pending => {}
        }
        false
    }
}
