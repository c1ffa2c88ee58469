//! A connection that speaks HTTP/1.1. hyper reads and writes it, and its calls go to the same Scheduler and Handler as
//! any other. `docs/http.md` says what a caller sees.

mod body;
mod call;
mod io;
mod lines;
mod reply;
mod request;
mod session;
mod timers;

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;

use hrpc_core::{Error, ErrorKind, Result};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use crate::server::connection::{Acceptor, closing};
use crate::server::telemetry::Registration;
use crate::transport::Socket;
use io::Metered;
use session::Session;
use timers::{Due, Timers};

/// The most bytes of a request's line and headers. It is Native's limit on metadata.
const LARGEST_HEAD: usize = 16 << 10;
/// What hyper may hold of a connection's input, which no budget is charged for.
const LARGEST_BUFFER: usize = 2 * LARGEST_HEAD;

/// Serves `socket`, whose first bytes are in its input. The permits are as for [`Acceptor::serve`].
pub(super) async fn serve(
    server: Arc<Acceptor>,
    socket: Socket,
    mut registration: Registration,
    accepted: Instant,
    permit: Option<OwnedSemaphorePermit>,
    socket_permit: OwnedSemaphorePermit,
) {
    let session = Session::new(server.clone(), socket.peer().clone(), registration.id, permit.is_some());
    let io = Metered::new(socket);
    let traffic = io.traffic.clone();
    let answer = |request| {
        let session = session.clone();
        Box::pin(async move { Ok::<_, Infallible>(session.answer(request).await) })
    };
    let mut connection = Builder::new()
        .header_read_timeout(None)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(LARGEST_BUFFER)
        // Otherwise hyper may copy a reply, and the charge for it would end before it is sent.
        .writev(true)
        .serve_connection(TokioIo::new(io), service_fn(answer));

    let (mut timers, mut stop, mut is_closing) = (Timers::new(accepted), pin!(server.stop.raised()), false);
    let ended = poll_fn(|cx| {
        let polled = Pin::new(&mut connection).poll(cx);
        registration.note_traffic(traffic.received(), traffic.sent());
        session.end_turn(cx, &registration);
        if let Poll::Ready(ended) = polled {
            return Poll::Ready(ended.or_else(|error| explain(&server, &session, &error)));
        }
        let due = timers.watch(cx, &session, &traffic)?;
        if !is_closing && (due == Due::Close || stop.as_mut().poll(cx).is_ready()) {
            session.departures.all.raise();
            is_closing = true;
            Pin::new(&mut connection).graceful_shutdown();
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await;

    // This drops the request in progress and the unsent replies, which must come before the account closes.
    let stream = connection.into_parts().io.into_inner().into_stream();
    let mut abandoned = session.close();
    registration.note_closed();
    let closing = async {
        match ended {
            Ok(()) => closing::close(Socket::new(stream), timers.delivery(), server.settings.stall_timeout).await,
            Err(error) => {
                drop(stream);
                server.report(&session.peer, &error);
            }
        }
        drop((permit, socket_permit));
    };
    tokio::join!(closing, async { while abandoned.join_next().await.is_some() {} });
}

/// Is `Ok` if hyper has answered a request that it could not parse, so that the answer should get to the peer.
fn explain(server: &Acceptor, session: &Session, error: &hyper::Error) -> Result<()> {
    if !error.is_parse() {
        return Err(Error::of(ErrorKind::Disconnected, error));
    }
    let limits = format!("a request's head may have {LARGEST_HEAD} bytes and 100 headers");
    let refusal = if error.is_parse_too_large() { Error::of(ErrorKind::Limit, limits) } else { Error::dialect(error) };
    server.report(&session.peer, &refusal);
    Ok(())
}
