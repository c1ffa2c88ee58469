//! How a server is set up.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use hrpc_core::dialect::Dialect;
use hrpc_core::protocol::{Job, Protocol};
use hrpc_core::security::Authenticator;
use hrpc_core::table::Table;
use hrpc_core::{Error, ErrorKind, Result};

use super::handler::{Hooks, Services};
use super::settings::Settings;
use super::start::Checked;
use super::telemetry::Observers;
use super::{Access, Context, IncomingCall, Server, ServerCall, ServerNext, Service};
use crate::raw::RawCall;
use crate::record::CallRecord;
use crate::reply::Reply;
use crate::transport::{self, Address, Listener};

/// Makes a [`Server`]. For any of its durations, [`Duration::MAX`] means never.
///
/// Each bound is for the whole server. One connection gets at most half of it, and less as others use it. The
/// manual's page on limits says who waits at each.
#[derive(Clone, Default)]
#[must_use]
pub struct ServerBuilder {
    pub(super) settings: Settings,
    pub(super) tables: Vec<Arc<Table>>,
    pub(super) services: Services,
    pub(super) dialects: Vec<Dialect>,
    pub(super) hooks: Hooks,
    pub(super) observers: Observers,
    pub(super) authenticator: Option<Authenticator>,
    pub(super) access: Option<Access>,
}

impl ServerBuilder {
    /// Serves a protocol: `service` is a [`Service`], such as `MathServer::new(value)`. Call it again
    /// for more protocols, or for more versions of one.
    pub fn serve<P: Protocol + ?Sized>(mut self, service: Service<P>) -> Self {
        self.tables.push(Arc::new(P::describe()));
        self.services.served.push(service.into_served());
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
        self.services.raw = Some(Arc::new(move |call| {
            let handler = handler.clone();
            Job::Async(Box::pin(async move { handler(call).await.map(Into::into).map_err(Error::forwarded) }))
        }));
        self
    }

    /// Also speaks `dialect`. Native, V3, V4, V9 and HBase 2 are always spoken; naming the last can give it a
    /// [cluster id](Dialect::hbase_2). An early HBase must be named, and only one, as nothing that its clients send
    /// tells the releases apart.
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

    /// Whether it also takes calls in JSON for its `msgpack` and `postcard` protocols. Their values then have the shape
    /// that `serde_json` gives them. Off by default.
    #[cfg(feature = "json")]
    pub fn json(mut self, take: bool) -> Self {
        self.settings.json = take;
        self
    }

    /// Whether it also serves HTTP/1.1 on its port, as `POST /PROTOCOL/METHOD`. This implies [`json`](Self::json). Off
    /// by default.
    #[cfg(feature = "http")]
    pub fn http(mut self, serve: bool) -> Self {
        self.settings.http = serve;
        self
    }

    /// Adds a name, without a port, by which HTTP callers may address the server. Without TLS it otherwise answers only
    /// to IP addresses and `localhost`, so that no web page can reach it under a name of the page's own.
    #[cfg(feature = "http")]
    pub fn http_host(mut self, name: impl Into<String>) -> Self {
        self.settings.http_hosts.push(name.into());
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

    /// Speaks TLS on every connection, in all dialects and over any listener, and refuses clients that do not.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: transport::tls::ServerTls) -> Self {
        self.settings.tls = Some(tls);
        self
    }

    /// Wraps each call that the access rules admit, before its arguments are decoded. `hook` passes it on with
    /// [`next.run(call)`](ServerNext::run) and may replace its error, or refuses it. The first added is the outermost.
    ///
    /// Whatever it returns, the caller is told truly whether the method [may have run](Error::may_have_run). Once it
    /// may have, an error that would invite a repeat, such as [`Error::busy`], is sent as [`Error::other`].
    pub fn around_call<F>(mut self, hook: impl Fn(ServerCall, ServerNext) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        self.hooks.around_call.push(Arc::new(move |call, next| Box::pin(hook(call, next))));
        self
    }

    /// Runs `hook` before each method. It gives the call back, perhaps with a value [attached](IncomingCall::attach),
    /// or refuses it with an error for the caller, such as [`Error::unauthorized`](hrpc_core::Error::unauthorized).
    ///
    /// Hooks run in the order they were added, as part of the call: one that waits holds up no other call.
    pub fn before_call<F>(mut self, hook: impl Fn(IncomingCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<IncomingCall>> + Send + 'static,
    {
        self.hooks.before_call.push(Arc::new(move |call| Box::pin(hook(call))));
        self
    }

    /// Gives `hook` a record of each call, whatever became of it, before its reply is sent. It must not block.
    pub fn after_call(mut self, hook: impl Fn(&CallRecord<'_>) + Send + Sync + 'static) -> Self {
        self.observers.after_call.push(Arc::new(hook));
        self
    }

    /// Continues a caller's trace. `enter` makes current the parent that it finds in the call's metadata, and gives
    /// a guard, which is dropped when the call's span has been made.
    pub fn span_parent<G: 'static>(mut self, enter: impl Fn(&Context) -> G + Send + Sync + 'static) -> Self {
        self.observers.span_parent = Some(Arc::new(move |context| Box::new(enter(context))));
        self
    }

    /// Reports Hadoop's metrics, labelled `server="name"`, to the recorder of the `metrics` crate that is installed
    /// when the server binds.
    #[cfg(feature = "metrics")]
    pub fn metrics(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.observers.register_metrics =
            Some(Arc::new(move |catalog| super::telemetry::metrics::register(&name, catalog)));
        self
    }

    /// Says whose calls take turns when they must wait: those for which `key` gives equal values count as one user's.
    /// By default the key is the caller's name. Callers that proved who they are never share a key with others.
    ///
    /// `key` runs before any hook, and must not block. A caller that can choose its key can take as many turns as it
    /// has keys.
    pub fn fair_by<K: Hash>(mut self, key: impl Fn(&Context) -> K + Send + Sync + 'static) -> Self {
        self.hooks.fair_by = Some(Arc::new(move |context, hasher| hasher.hash_one(key(context))));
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

    /// How many calls may wait to start. Default: 4,096. Hadoop: 100 for each handler.
    pub fn queue_length(mut self, calls: usize) -> Self {
        self.settings.queue_length = calls;
        self
    }

    /// Whether a full queue refuses a call of the user who has most in it as [`ErrorKind::Busy`], on which clients
    /// back off and retry. By default, as in Hadoop, the server stops reading from that user's connection instead.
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

    /// How many connections one user may have. A further one is turned away as under
    /// [`max_connections`](Self::max_connections). A name that was not proved is counted apart from the same name when
    /// it was. Default: no limit.
    pub fn max_connections_per_user(mut self, count: usize) -> Self {
        self.settings.max_connections_per_user = Some(count);
        self
    }

    /// How many bytes of calls may be arriving, queued or running. The largest call is not counted, so any frame of
    /// legal size gets through. Default: 96 MiB.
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

    /// How many bytes of replies may wait to be sent, before the calls of their connections wait for them. A connection
    /// with none may still have one made, up to four times this in all. Default: 32 MiB.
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
    /// A peer that holds memory for which others wait must be faster: it gets a tenth of this for each 256 KiB that it
    /// sends, and a thirtieth for each 4 MiB, or third, of its unread replies.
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
        #[cfg(feature = "tls")]
        let has_tls = self.settings.tls.is_some();
        #[cfg(not(feature = "tls"))]
        let has_tls = false;
        if address.needs_tls() && !has_tls {
            let message = format!("cannot listen on {address}: its scheme promises TLS, but the server has no `tls`");
            return Err(Error::of(ErrorKind::Config, message));
        }
        let checked = Checked::new(self)?;
        let bound = transport::bind(&address, checked.builder.settings.binding).await;
        bound.and_then(|listener| checked.start(listener)).map_err(|error| cannot_listen(&address, error))
    }

    /// Serves the connections of `listener` in the background, on the current runtime.
    pub fn listen(self, listener: impl Listener) -> Result<Server> {
        Checked::new(self)?.start(Box::new(listener)).map_err(|error| cannot_listen(&"the listener", error))
    }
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
