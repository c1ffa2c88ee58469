//! One connection's bytes, over any transport.

use std::any::Any;
use std::fmt;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Peer;

/// An open connection, as a [`Connector`](super::Connector) or a [`Listener`](super::Listener) gives it.
pub struct Stream {
    io: Pin<Box<dyn Io>>,
    peer: Peer,
}

trait Io: Any + AsyncRead + AsyncWrite + Send {}

impl<T: Any + AsyncRead + AsyncWrite + Send> Io for T {}

impl Stream {
    /// A connection over `io`, whose peer is not known.
    pub fn new(io: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        Self { io: Box::pin(io), peer: Peer::default() }
    }

    /// Says who is on the other end, for [`Context::peer`](crate::server::Context::peer).
    #[must_use]
    pub fn with_peer(self, peer: impl Into<Peer>) -> Self {
        Self { peer: peer.into(), ..self }
    }

    /// Who is on the other end.
    pub fn peer(&self) -> &Peer {
        &self.peer
    }

    /// The socket, if the stream is plain TCP.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub(super) fn tcp(&self) -> Option<&tokio::net::TcpStream> {
        (&*self.io as &dyn Any).downcast_ref()
    }

    /// Only Linux has the option.
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    pub(crate) fn with_user_timeout(self) -> Self {
        self
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("peer", &self.peer).finish_non_exhaustive()
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_shutdown(cx)
    }
}
