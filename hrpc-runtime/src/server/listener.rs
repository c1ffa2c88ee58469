//! The Listener: accepts connections, and sees them all to their end.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::connection::Acceptor;
use super::telemetry::Telemetry;
use crate::transport::{Listener, Stream};

/// How many connections past the limit are being told so. Further ones wait in the backlog.
const TURNED_AWAY: usize = 64;
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn run(server: Arc<Acceptor>, listener: Box<dyn Listener>) {
    tokio::select! {
        biased;
        () = serve(&server, listener) => {}
        () = server.scheduler.run(|| server.self_calls.handlers()) => {}
    }
}

async fn serve(server: &Arc<Acceptor>, listener: Box<dyn Listener>) {
    let mut connections = JoinSet::new();
    tokio::select! {
        biased;
        () = server.stop.raised() => {}
        () = accept_all(server, listener, &mut connections) => {}
    }
    let all_ended = async {
        while connections.join_next().await.is_some() {}
        let mut detached = server.handler.detached.take();
        while detached.join_next().await.is_some() {}
    };
    if timeout(server.settings.shutdown_timeout, all_ended).await.is_err() {
        server.telemetry.warn(format_args!("`shutdown_timeout` is over: dropping {} connections", connections.len()));
        connections.shutdown().await;
        server.handler.detached.take().shutdown().await;
    }
}

/// The bounds count open sockets. A connection's task outlasts its socket while its handlers run.
async fn accept_all(server: &Arc<Acceptor>, mut listener: Box<dyn Listener>, connections: &mut JoinSet<()>) {
    let limit = server.settings.max_connections.min(Semaphore::MAX_PERMITS - TURNED_AWAY);
    let (served, sockets) = (Arc::new(Semaphore::new(limit)), Arc::new(Semaphore::new(limit + TURNED_AWAY)));
    let is_single = listener.local_addr().is_ok_and(|address| address.is_stream());
    loop {
        let mut next = std::pin::pin!(async {
            let socket_permit = sockets.clone().acquire_owned().await.expect("the semaphore is never closed");
            (accept(&server.telemetry, &mut *listener).await, socket_permit)
        });
        let (stream, socket_permit) = loop {
            tokio::select! {
                biased;
                Some(_) = connections.join_next() => {}
                accepted = &mut next => break accepted,
            }
        };
        connections.spawn(server.clone().serve(stream, served.clone().try_acquire_owned().ok(), socket_permit));
        if is_single {
            return drop(connections.join_next().await);
        }
    }
}

/// Outlasts any error: most pass, such as a reset or a lack of descriptors.
async fn accept(telemetry: &Telemetry, listener: &mut dyn Listener) -> Stream {
    let mut pause = FIRST_PAUSE;
    loop {
        match listener.accept().await {
            Ok(stream) => return stream,
            Err(error) => telemetry.warn(format_args!("cannot accept a connection: {error}")),
        }
        sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}
