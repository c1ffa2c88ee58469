//! A server's settings.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use hrpc_core::dialect::Dialect;
use hrpc_core::format::Limits;
use hrpc_core::protocol::{Job, Protocol};
use hrpc_core::security::Authenticator;
use hrpc_core::table::Table;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::watch;

use super::hooks::Hooks;
use super::service::Served;
use super::shared::Shared;
use super::{Access, Server, Service, listener};
use crate::raw::RawCall;
use crate::transport::{self, Address, Binding, Listener};

/// Makes a [`Server`]. For any of its durations, [`Duration::MAX`] means never.
///
/// Each bound is for the whole server. One connection gets at most half of it, and less as others use it.
#[derive(Clone, Default)]
#[must_use]
pub struct ServerBuilder {
    pub(super) settings: Settings,
    pub(super) tables: Vec<Arc<Table>>,
    pub(super) services: Vec<Served>,
    pub(super) raw: Option<RawService>,
    pub(super) dialects: Vec<Dialect>,
    pub(super) hooks: Hooks,
    pub(super) authenticator: Option<Authenticator>,
    pub(super) access: Option<Access>,
}

pub(super) type RawService = Arc<dyn Fn(RawCall) -> Job + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub limits: Limits,
    pub handlers: usize,
    pub handler_threads: usize,
    pub queue_length: usize,
    pub answer_busy: bool,
    pub listing: bool,
    pub binding: Binding,
    #[cfg(feature = "tls")]
    pub tls: Option<transport::tls::ServerTls>,
    pub max_connections: usize,
    pub input_budget: usize,
    pub expansion_budget: usize,
    pub output_budget: usize,
    pub retry_cache_size: usize,
    pub retry_cache_lifetime: Duration,
    pub handshake_timeout: Duration,
    pub stall_timeout: Duration,
    pub idle_timeout: Duration,
    pub shutdown_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            handlers: 32_768,
            handler_threads: 128,
            queue_length: 4096,
            answer_busy: false,
            listing: true,
            binding: Binding { backlog: 4096, mode: None },
            #[cfg(feature = "tls")]
            tls: None,
            max_connections: 16_384,
            input_budget: 32 << 20,
            expansion_budget: 64 << 20,
            output_budget: 32 << 20,
            retry_cache_size: 32 << 20,
            retry_cache_lifetime: Duration::from_secs(600),
            handshake_timeout: Duration::from_secs(10),
            stall_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(300),
            shutdown_timeout: Duration::from_secs(30),
        }
    }
}

impl ServerBuilder {
    /// Serves a protocol. Call it again for more protocols, or for more versions of one.
    pub fn serve<P: Protocol + ?Sized>(mut self, service: Service<P>) -> Self {
        self.tables.push(Arc::new(P::describe()));
        self.services.push(service.into_served());
        self
    }

    /// Gives `handler` the calls that no served protocol has a method for, still encoded. It returns the
    /// encoded result. An error that it got from another server is passed on as it came.
    pub fn serve_raw<F, R>(mut self, handler: F) -> Self
    where
        F: Fn(RawCall) -> R + Send + Sync + 'static,
        R: Future<Output = Result<Bytes>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        self.raw = Some(Arc::new(move |call| {
            let handler = handler.clone();
            Job::Async(Box::pin(async move { handler(call).await.map(Into::into).map_err(Error::forwarded) }))
        }));
        self
    }

    /// Also speaks `dialect`. Native, V3, V4 and V9 are always spoken. An HBase dialect must be named, and
    /// only one, as nothing that its clients send tells the releases apart.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.dialects.push(dialect);
        self
    }

    /// Whether it also serves the protocol `hrpc.Listing`, from which `hrpc list` learns the others and their
    /// signatures. On by default. Authentication and hooks apply to it as to any other.
    pub fn listing(mut self, serve: bool) -> Self {
        self.settings.listing = serve;
        self
    }

    /// Requires callers to authenticate. By default each is believed to be the user that it names.
    ///
    /// V3 and HBase have no authentication, so their clients are then refused.
    pub fn authenticator(mut self, authenticator: Authenticator) -> Self {
        self.authenticator = Some(authenticator);
        self
    }

    /// Sets who may call which protocol, and who may act as whom. By default every caller may call everything.
    pub fn access(mut self, access: Access) -> Self {
        self.access = Some(access);
        self
    }

    /// How many calls may be running. Default: 32,768, as a call that waits costs no thread. Hadoop: 1, and 10
    /// in a NameNode.
    pub fn handlers(mut self, count: usize) -> Self {
        self.settings.handlers = count;
        self
    }

    /// How many calls of plain `fn` methods may be running, each on a thread. Default: 128.
    pub fn handler_threads(mut self, count: usize) -> Self {
        self.settings.handler_threads = count;
        self
    }

    /// How many calls may wait for a handler. Default: 4,096. Hadoop: 100 for each handler.
    pub fn queue_length(mut self, calls: usize) -> Self {
        self.settings.queue_length = calls;
        self
    }

    /// Whether a call that finds the queue full is refused as [`ErrorKind::Busy`], on which clients back off
    /// and retry. By default, as in Hadoop, the server stops reading from that connection instead.
    pub fn answer_busy(mut self, answer: bool) -> Self {
        self.settings.answer_busy = answer;
        self
    }

    /// How many connections the system keeps waiting to be accepted. Default: 4,096. Hadoop: 128,
    /// and 256 in 3.5.
    pub fn backlog(mut self, connections: u32) -> Self {
        self.settings.binding.backlog = connections;
        self
    }

    /// The permissions of a Unix socket's file, such as `0o660`. Connecting takes write permission. By default
    /// they follow the umask.
    pub fn socket_mode(mut self, mode: u32) -> Self {
        self.settings.binding.mode = Some(mode);
        self
    }

    /// How many connections are served. A further one has its first call refused as [`ErrorKind::Busy`],
    /// and is closed. Default: 16,384. Hadoop: no limit.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.settings.max_connections = count;
        self
    }

    /// How many bytes of calls may be arriving, queued or running. One call at a time may exceed it, so any
    /// frame of legal size gets through. Default: 32 MiB.
    pub fn input_budget(mut self, bytes: usize) -> Self {
        self.settings.input_budget = bytes;
        self
    }

    /// How much more memory than their bytes the arguments of all running calls may take, before further
    /// calls wait. Default: 64 MiB.
    pub fn expansion_budget(mut self, bytes: usize) -> Self {
        self.settings.expansion_budget = bytes;
        self
    }

    /// How many bytes of replies may wait to be sent, before calls wait for them. Default: 32 MiB.
    pub fn output_budget(mut self, bytes: usize) -> Self {
        self.settings.output_budget = bytes;
        self
    }

    /// The largest call or reply. Default: 128 MiB.
    pub fn max_frame_size(mut self, bytes: usize) -> Self {
        self.settings.limits.frame = bytes;
        self
    }

    /// How deeply values may be nested. Default: 128.
    pub fn max_nesting(mut self, levels: usize) -> Self {
        self.settings.limits.nesting = levels;
        self
    }

    /// How much more memory than its bytes one call may take when it is decoded. Default: 64 MiB.
    pub fn max_expansion(mut self, bytes: usize) -> Self {
        self.settings.limits.expansion = bytes;
        self
    }

    /// How many bytes of `at_most_once` results are kept, and for how long. Default: 32 MiB for ten minutes.
    /// A NameNode sizes its table at 0.03% of the heap, and keeps entries for ten minutes.
    pub fn retry_cache(mut self, bytes: usize, lifetime: Duration) -> Self {
        self.settings.retry_cache_size = bytes;
        self.settings.retry_cache_lifetime = lifetime;
        self
    }

    /// How long a new connection may take over its handshake. Default: 10 s.
    pub fn handshake_timeout(mut self, timeout: Duration) -> Self {
        self.settings.handshake_timeout = timeout;
        self
    }

    /// How long a peer may take over each 16 KiB of a frame that it sends, or of replies that wait for it,
    /// before it is closed. Default: 30 s. Hadoop: 15 minutes for replies, and no limit for frames.
    ///
    /// A peer that holds a byte budget for which others wait gets a tenth of this for each 256 KiB.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.settings.stall_timeout = timeout;
        self
    }

    /// How long a connection with no calls is kept. Default: 5 minutes. Hadoop: 20 s, once there are over
    /// 4,000 connections.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout;
        self
    }

    /// How long [`Server::shutdown`] waits for calls and their replies. Default: 30 s.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }

    /// Listens on `address`, and serves in the background on the current runtime.
    pub async fn bind(mut self, address: impl Into<Address>) -> Result<Server> {
        let address = address.into();
        if address.is_stream() {
            self.settings.idle_timeout = Duration::MAX;
        }
        let shared = Shared::new(self)?;
        let bound = transport::bind(&address, shared.settings.binding).await;
        bound.and_then(|listener| start(shared, listener)).map_err(|error| cannot_listen(&address, error))
    }

    /// Serves the connections of `listener` in the background, on the current runtime.
    pub fn listen(self, listener: impl Listener) -> Result<Server> {
        start(Shared::new(self)?, Box::new(listener)).map_err(|error| cannot_listen(&"the listener", error))
    }
}

fn start(shared: Shared, listener: Box<dyn Listener>) -> io::Result<Server> {
    let (alive, ended) = watch::channel(());
    let shared = Arc::new(shared);
    let server =
        Server { address: listener.local_addr()?, shared: Arc::downgrade(&shared), stop: shared.stop.clone(), ended };
    crate::blocking::current_runtime().spawn(async move {
        listener::run(shared, listener).await;
        drop(alive);
    });
    Ok(server)
}

fn cannot_listen(place: &dyn fmt::Display, error: io::Error) -> Error {
    let explain = |error| Error::of(ErrorKind::Config, format!("cannot listen on {place}: {error}")).with_source(error);
    error.downcast().unwrap_or_else(explain)
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
