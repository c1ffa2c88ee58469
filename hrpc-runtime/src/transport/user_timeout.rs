//! Finds a dead TCP peer while data is unacknowledged, when Linux sends no keep-alive probes.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Stream;

/// As long as keep-alive takes on a quiet connection.
const LIMIT: Duration = Duration::from_secs(60);

/// A stream whose `TCP_USER_TIMEOUT` is set, except while a write waits for room.
///
/// The option also ends a connection whose peer is alive but reads nothing, as a server with a full queue does.
struct UserTimeout {
    stream: Stream,
    is_set: bool,
}

impl Stream {
    /// Makes a TCP connection fail once its peer has acknowledged nothing for a minute.
    pub(crate) fn with_user_timeout(self) -> Self {
        if self.tcp().is_none() {
            return self;
        }
        let peer = self.peer().clone();
        Self::new(UserTimeout { stream: self, is_set: false }).with_peer(peer)
    }
}

impl UserTimeout {
    fn after_write<T>(&mut self, written: Poll<T>) -> Poll<T> {
        if self.is_set != written.is_ready()
            && let Some(socket) = self.stream.tcp()
        {
            self.is_set = written.is_ready();
            // Where the system refuses the option, the connection is as good as it was without.
            let _ = SockRef::from(socket).set_tcp_user_timeout(self.is_set.then_some(LIMIT));
        }
        written
    }
}

impl AsyncRead for UserTimeout {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for UserTimeout {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.after_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.after_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
