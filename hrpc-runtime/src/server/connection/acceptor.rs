//! Serves one accepted stream, from its first byte to its close.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hrpc_core::dialect::{Accepting, Dialect};
use hrpc_core::{Error, ErrorKind};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout};

use super::admission::{Admission, Gate};
use super::closing::close;
use super::handshake::Spoken;
use super::watchdog::Watchdog;
use super::{Connection, driver, handshake};
use crate::server::handler::{Handler, Health};
use crate::server::scheduler::Scheduler;
use crate::server::self_calls::SelfCalls;
use crate::server::settings::Settings;
use crate::server::stop::Stop;
use crate::server::telemetry::{Refusal, Telemetry};
use crate::transport::{Peer, Socket, Stream};

/// What every connection of a server is given.
pub(in crate::server) struct Acceptor {
    pub settings: Settings,
    pub dialects: Vec<Dialect>,
    pub accepting: Accepting,
    pub gate: Arc<Gate>,
    pub handler: Arc<Handler>,
    pub scheduler: Arc<Scheduler>,
    pub telemetry: Arc<Telemetry>,
    pub self_calls: Arc<SelfCalls>,
    pub stop: Arc<Stop>,
    pub health: Arc<Health>,
    /// `None` on a runtime of one thread.
    pub watchdog: Option<Arc<Watchdog>>,
    /// With one worker, a task for a call could only run after the connection's.
    pub has_other_workers: bool,
}

impl Acceptor {
    /// Without a `permit`, the connection is past the limit and is only told so. `socket_permit` is kept until the
    /// socket is closed, and the future runs on until the last handler has ended.
    pub(in crate::server) async fn serve(
        self: Arc<Self>,
        stream: Stream,
        permit: Option<OwnedSemaphorePermit>,
        socket_permit: OwnedSemaphorePermit,
    ) {
        let accepted = Instant::now();
        #[cfg(feature = "tls")]
        let stream = match &self.settings.tls {
            // Boxed, or every connection's task would have room for a handshake.
            Some(tls) => match Box::pin(handshake::secure(&self, tls, stream)).await {
                Some(stream) => stream,
                None => return,
            },
            None => stream,
        };
        let peer = stream.peer().clone();
        let registration = self.telemetry.register(peer.clone(), accepted);
        let mut socket = Socket::new(stream);
        let mut stop = pin!(self.stop.raised());
        let time_left = self.settings.handshake_timeout.saturating_sub(accepted.elapsed());
        let recognised = tokio::select! {
            biased;
            () = &mut stop => Ok(None),
            recognised = timeout(time_left, handshake::recognise(&mut socket, &self)) => {
                recognised.unwrap_or_else(|_| Err(handshake::too_slow(&self.settings)))
            }
        };
        let dialect = match recognised {
            Ok(Some(Spoken::Dialect(dialect))) => dialect,
            #[cfg(feature = "http")]
            Ok(Some(Spoken::Http)) => {
                return Box::pin(super::http::serve(
                    self.clone(),
                    socket,
                    registration,
                    accepted,
                    permit,
                    socket_permit,
                ))
                .await;
            }
            Ok(None) => return,
            Err(error) => {
                self.report(&peer, &error);
                return Box::pin(close(socket, Duration::ZERO, Duration::ZERO)).await;
            }
        };
        let admission = Admission::new(permit.ok_or(Refusal::Connections(self.settings.max_connections)));
        // `stop` has this task's waker by now, so each turn needs only to look at the flag.
        let connection = Connection::new(self.clone(), socket, dialect, admission, registration, accepted);
        let ending = {
            let (connection, ended) = driver::drive(connection).await;
            let _reported = ended.as_ref().inspect_err(|error| self.report(&peer, error));
            Box::pin(connection.close(ended.is_ok(), socket_permit))
        };
        ending.await;
    }

    pub(super) fn report(&self, peer: &Peer, error: &Error) {
        if error.kind() == ErrorKind::Disconnected {
            tracing::debug!(target: "hrpc::server", "lost the connection from {peer}: {error}");
        } else {
            self.telemetry.warn(format_args!("closing the connection from {peer}: {error}"));
        }
    }
}
