//! From an accepted stream to a socket whose dialect is known.

use std::future::poll_fn;

use hrpc_core::dialect::{Dialect, stranger};
use hrpc_core::{Error, ErrorKind, Result};

use crate::server::scheduler::SMALL;
use crate::server::settings::Settings;
use crate::transport::Socket;

pub(super) enum Spoken<'a> {
    Dialect(&'a Dialect),
    #[cfg(feature = "http")]
    Http,
}

/// Gives `None` for a peer that leaves first, such as a health check.
pub(super) async fn recognise<'a>(socket: &mut Socket, server: &'a super::Acceptor) -> Result<Option<Spoken<'a>>> {
    while poll_fn(|cx| socket.poll_receive(cx, SMALL)).await? {
        let first = socket.wire.input.bytes();
        let mut undecided = first.len() < stranger::TELLING;
        for dialect in &server.dialects {
            match dialect.rules().recognises(first) {
                Some(true) => return Ok(Some(Spoken::Dialect(dialect))),
                Some(false) => {}
                None => undecided = true,
            }
        }
        if !undecided {
            #[cfg(feature = "http")]
            if server.settings.http && stranger::is_http(first) {
                return Ok(Some(Spoken::Http));
            }
            return Err(stranger::refuse_client(&mut socket.wire));
        }
    }
    Ok(None)
}

pub(super) fn too_slow(settings: &Settings) -> Error {
    let limit = settings.handshake_timeout;
    Error::of(ErrorKind::Timeout, format!("the peer did not finish its handshake (`handshake_timeout` is {limit:?})"))
}

/// The TLS handshake, which runs on the connection's own task so that a slow one holds up no other. Gives `None` if the
/// connection is over.
#[cfg(feature = "tls")]
pub(super) async fn secure(
    server: &super::Acceptor,
    tls: &crate::transport::tls::ServerTls,
    stream: crate::transport::Stream,
) -> Option<crate::transport::Stream> {
    let peer = stream.peer().clone();
    let (error, alerted) = tokio::select! {
        biased;
        () = server.stop.raised() => return None,
        secured = tokio::time::timeout(server.settings.handshake_timeout, tls.secure(stream)) => match secured {
            Ok(Ok(stream)) => return Some(stream),
            Ok(Err(failure)) => failure,
            Err(_) => (too_slow(&server.settings), None),
        },
    };
    server.telemetry.note(crate::server::telemetry::Event::Dismissed(&error));
    server.report(&peer, &error);
    super::closing::close(Socket::new(alerted?), Default::default(), Default::default()).await;
    None
}
