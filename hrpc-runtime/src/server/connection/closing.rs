//! Closes a connection without losing what was written to it.

use std::future::poll_fn;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::transport::Socket;

/// How long a peer gets to hang up, or to take its last replies, if little is on its way to it.
pub(super) const LINGER: Duration = Duration::from_secs(2);

/// Waits for the peer to close first. Input that comes after our close would reset the connection, and the peer would
/// lose the replies that are still on their way.
///
/// A silent peer gets the time that their `delivery` may take. One that goes on sending gets up to `limit`.
pub(super) async fn close(mut socket: Socket, delivery: Duration, limit: Duration) {
    let silence = LINGER.max(delivery + LINGER / 2);
    let politely = async move {
        let half_close = async {
            poll_fn(|cx| socket.poll_send(cx)).await.ok()?;
            let mut stream = socket.into_stream();
            stream.shutdown().await.ok().map(|()| stream)
        };
        let mut stream = timeout(silence, half_close).await.ok()??;
        let mut ignored = vec![0; 2 << 10];
        while timeout(silence, stream.read(&mut ignored)).await.ok()?.ok()? > 0 {}
        Some(())
    };
    // However it goes, the connection is gone.
    let _ = timeout(limit.max(LINGER), politely).await;
}
