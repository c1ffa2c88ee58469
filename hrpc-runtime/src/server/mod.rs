//! The serving side: a Listener, a Connection for each client, one Scheduler, and the Handler.
//!
//! Imports run one way: `connection`, `handler`, `scheduler`, `telemetry`, `context`.

mod access;
mod builder;
mod connection;
mod context;
mod departures;
mod handler;
mod listener;
mod scheduler;
mod self_calls;
mod settings;
mod start;
mod state_id;
mod stop;
mod telemetry;

use std::fmt;
use std::sync::{Arc, Weak};

use hrpc_core::Result;
use tokio::sync::watch;

pub use access::Access;
pub use builder::ServerBuilder;
pub use context::Context;
pub use handler::{IncomingCall, ServerCall, ServerNext, Service};
pub use telemetry::{Bound, CallStats, ConnectionStats, Refusals, ServerStats, UserStats};

use crate::transport::Address;
use access::Policy;
use connection::Acceptor;
use handler::Health;

/// A running server. Dropping it starts [`shutdown`](Self::shutdown).
#[must_use = "dropping a server shuts it down"]
pub struct Server {
    address: Address,
    /// Weak, so that the services are dropped at shutdown.
    acceptor: Weak<Acceptor>,
    authenticates: bool,
    health: Arc<Health>,
    /// Closed when the Listener ends.
    ended: watch::Receiver<()>,
}

impl Server {
    /// Starts with the default settings, and nothing to serve.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    /// Where it listens, with the port that the system chose if it was bound to port 0.
    pub fn local_addr(&self) -> Address {
        self.address.clone()
    }

    /// Its connections, their queues and their calls in flight, and the bounds that hold any of them back.
    ///
    /// It waits for no connection or handler, and its cost grows with their number.
    pub fn stats(&self) -> ServerStats {
        let none = || ServerStats { connections: Vec::new(), refused: Refusals::default() };
        self.acceptor.upgrade().map_or_else(none, |server| server.telemetry.stats(server.scheduler.loads()))
    }

    /// Replaces the rules of [`ServerBuilder::access`]. Open connections are held against the new ones from their next
    /// call, and calls that have arrived go on.
    ///
    /// # Errors
    ///
    /// [`Config`](hrpc_core::ErrorKind::Config) for rules that `bind` would refuse. The old ones then stay.
    pub fn set_access(&self, access: Access) -> Result<()> {
        if let Some(server) = self.acceptor.upgrade() {
            let (catalog, timeout) = (&server.handler.catalog, server.settings.handshake_timeout);
            server.gate.set_policy(Policy::new(access, catalog, self.authenticates, timeout)?);
        }
        Ok(())
    }

    /// Sets what the server answers to `hrpc.Health`. It starts as serving, and is not once its shutdown has begun.
    ///
    /// A server that is not serving still runs every call that it gets, but its balanced Native clients avoid it.
    pub fn set_serving(&self, serving: bool) {
        self.health.set_serving(serving);
    }

    /// Stops accepting, lets the calls it has taken finish, and delivers their replies.
    ///
    /// What is not done by [`shutdown_timeout`](ServerBuilder::shutdown_timeout) is dropped. A plain `fn`
    /// cannot be stopped, and runs on to its end.
    pub async fn shutdown(&self) {
        self.health.stop.raise();
        self.wait().await;
    }

    /// Waits until the server has shut down, which is for ever unless another task calls
    /// [`shutdown`](Self::shutdown), or it serves one [`stream`](Address::stream).
    pub async fn wait(&self) {
        let _closed = self.ended.clone().changed().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.health.stop.raise();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
