//! A client's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use hrpc_core::dialect::Dialect;
use hrpc_core::format::{Format, Limits};
use hrpc_core::security::Credentials;
use hrpc_core::user::User;

use super::hooks::Hooks;
use super::identity::Identity;
use super::pool::Pool;
use super::{Client, RetryPolicy};
#[cfg(feature = "tls")]
use crate::transport::tls::ClientTls;
use crate::transport::{Connector, Direct};

/// Makes a [`Client`]. For any of its durations, [`Duration::MAX`] means never.
#[derive(Clone, Default)]
#[must_use]
pub struct ClientBuilder {
    pub(super) settings: Settings,
    user: Option<User>,
    credentials: Option<Credentials>,
    has_connector: bool,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub dialect: Option<Dialect>,
    pub connector: Arc<dyn Connector>,
    #[cfg(feature = "tls")]
    pub tls: Option<ClientTls>,
    pub check_version: bool,
    pub limits: Limits,
    pub timeout: Duration,
    pub attempt_timeout: AttemptTimeout,
    pub inherit_deadline: bool,
    pub forward_metadata: Vec<String>,
    pub auto_msync_period: Duration,
    pub connect_timeout: Duration,
    pub connect_retries: u32,
    pub connect_retry_interval: Duration,
    pub ping_interval: Duration,
    pub ping_timeout: Duration,
    pub idle_timeout: Duration,
    pub retry: RetryPolicy,
    pub retry_burst: u32,
    pub retries_per_second: u32,
    pub max_failovers: u32,
    pub hooks: Hooks,
    pub first_failover_pause: Duration,
    pub longest_failover_pause: Duration,
}

#[derive(Clone, Copy)]
pub(super) enum AttemptTimeout {
    Fixed(Duration),
    /// Only for calls that may be repeated. It doubles each time it runs out, so a call that is merely slow succeeds.
    Doubling(Duration),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dialect: None,
            connector: Arc::new(Direct { has_tls: false }),
            #[cfg(feature = "tls")]
            tls: None,
            check_version: true,
            limits: Limits::for_replies(),
            timeout: Duration::from_secs(60),
            attempt_timeout: AttemptTimeout::Fixed(Duration::MAX),
            inherit_deadline: false,
            forward_metadata: Vec::new(),
            auto_msync_period: Duration::MAX,
            connect_timeout: Duration::from_secs(10),
            connect_retries: 0,
            connect_retry_interval: Duration::ZERO,
            ping_interval: Duration::from_secs(10),
            ping_timeout: Duration::from_secs(20),
            idle_timeout: Duration::from_secs(60),
            retry: RetryPolicy::default(),
            retry_burst: 1000,
            retries_per_second: 500,
            max_failovers: u32::MAX,
            hooks: Hooks::default(),
            first_failover_pause: Duration::from_millis(25),
            longest_failover_pause: Duration::from_secs(2),
        }
    }
}

impl Settings {
    pub(super) fn format(&self, dialect: &Dialect) -> Format {
        Format { objects: dialect.rules().objects(), limits: self.limits }
    }
}

impl ClientBuilder {
    /// The dialect to speak. By default it follows the protocol's engine: Native for `msgpack` and
    /// `postcard`, V4 for `writable`, V9 for `protobuf`.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.settings.dialect = Some(dialect);
        self
    }

    /// Who calls. By default whom the [`credentials`](Self::credentials) prove; without them,
    /// `HADOOP_USER_NAME` if it is set, and otherwise the process's user.
    pub fn user(mut self, user: impl Into<User>) -> Self {
        self.user = Some(user.into());
        self
    }

    /// What to authenticate with. By default nothing: the client names its user, and a server that requires
    /// authentication refuses it.
    pub fn credentials(mut self, credentials: Credentials) -> Self {
        self.credentials = Some(credentials);
        self
    }

    /// How connections are opened. By default with [`Stream::connect`](crate::transport::Stream::connect).
    pub fn connector(mut self, connector: impl Connector) -> Self {
        (self.settings.connector, self.has_connector) = (Arc::new(connector), true);
        self
    }

    /// Speaks TLS on every connection, in any dialect and over any [`connector`](Self::connector).
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: ClientTls) -> Self {
        self.settings.tls = Some(tls);
        if !self.has_connector {
            self.settings.connector = Arc::new(Direct { has_tls: true });
        }
        self
    }

    /// Whether each new connection first checks the server's version. On by default; a V9 server checks
    /// it regardless.
    pub fn check_version(mut self, check: bool) -> Self {
        self.settings.check_version = check;
        self
    }

    /// How long a call may take, with all its attempts. Default 60 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Whether a call that a handler makes also ends by the [deadline](crate::server::Context::deadline) of the call
    /// that it is handling. Off by default.
    pub fn inherit_deadline(mut self, inherit: bool) -> Self {
        self.settings.inherit_deadline = inherit;
        self
    }

    /// A call that a handler makes carries what its own caller sent under these `keys`, unless
    /// [`CallOptions`](super::CallOptions::metadata) sets them. None by default.
    pub fn forward_metadata(mut self, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.forward_metadata.extend(keys.into_iter().map(Into::into));
        self
    }

    /// How long one attempt may take. A call that may be repeated then moves on to the next server, or is retried,
    /// within its one deadline. Any other call fails, if it was sent. No limit by default.
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.settings.attempt_timeout = AttemptTimeout::Fixed(timeout);
        self
    }

    /// Gets calls past a frozen server where nobody has said how long a call may take.
    #[cfg_attr(not(feature = "hadoop-conf"), allow(dead_code))]
    pub(crate) fn doubling_attempt_timeout(mut self, first: Duration) -> Self {
        self.settings.attempt_timeout = AttemptTimeout::Doubling(first);
        self
    }

    /// With [observer reads](crate::transport::Address::observer_reads), how old the changes of other clients may be
    /// that a read misses. Zero asks the active before each read. By default it is asked only before the first.
    pub fn auto_msync_period(mut self, period: Duration) -> Self {
        self.settings.auto_msync_period = period;
        self
    }

    /// How long it may take to look a name up, connect and shake hands. Default 10 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.settings.connect_timeout = timeout;
        self
    }

    /// Dials `retries` more times, `interval` apart, before a connection counts as failed. None by default,
    /// as the [retry policy](Self::retry) repeats a call that could not connect.
    pub fn connect_retries(mut self, retries: u32, interval: Duration) -> Self {
        self.settings.connect_retries = retries;
        self.settings.connect_retry_interval = interval;
        self
    }

    /// How long the server may be silent while calls wait, before it is pinged. Default 10 s.
    pub fn ping_interval(mut self, interval: Duration) -> Self {
        self.settings.ping_interval = interval.max(Duration::from_millis(1));
        self
    }

    /// How long a Native server may stay silent after a ping, before it counts as dead. Default 20 s.
    pub fn ping_timeout(mut self, timeout: Duration) -> Self {
        self.settings.ping_timeout = timeout;
        self
    }

    /// How long a connection stays open with no call waiting. The next call opens another. Default 60 s.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = timeout;
        self
    }

    /// Which failed calls are sent again, and when. Default [`RetryPolicy::default`].
    pub fn retry(mut self, policy: RetryPolicy) -> Self {
        self.settings.retry = policy;
        self
    }

    /// Paces the repeats of calls that reached a server, and dials after a failure: `burst` at once, and then `per_second`. A repeat
    /// whose turn would come after its deadline is not made. Default 1,000 and 500.
    pub fn retry_budget(mut self, burst: u32, per_second: u32) -> Self {
        self.settings.retry_burst = burst;
        self.settings.retries_per_second = per_second;
        self
    }

    /// How often one call may move on from a server of a list that is down, frozen or a standby. By
    /// default, until its deadline.
    pub fn max_failovers(mut self, failovers: u32) -> Self {
        self.settings.max_failovers = failovers;
        self
    }

    /// Once a call has tried every server of a list, it pauses before each further one: for `first`,
    /// doubling up to `longest`, with jitter. Default 25 ms and 2 s.
    pub fn failover_pause(mut self, first: Duration, longest: Duration) -> Self {
        self.settings.first_failover_pause = first;
        self.settings.longest_failover_pause = longest;
        self
    }

    /// The largest call or reply, in bytes. Default 128 MiB.
    pub fn max_frame_size(mut self, bytes: usize) -> Self {
        self.settings.limits.frame = bytes;
        self
    }

    /// How deep values may nest. Default 128; much more may need larger thread stacks.
    pub fn max_nesting(mut self, depth: usize) -> Self {
        self.settings.limits.nesting = depth;
        self
    }

    /// How many bytes more than its encoding a decoded reply may take.
    ///
    /// The default grows with the reply, to take a cluster's long listings: 64 MiB, and 32 times the reply's length.
    pub fn max_expansion(mut self, bytes: usize) -> Self {
        (self.settings.limits.expansion, self.settings.limits.growth) = (bytes, 0);
        self
    }

    /// Replaces the 64 MiB of the default [`max_expansion`](Self::max_expansion), which still grows with the reply.
    #[doc(hidden)]
    pub fn base_expansion(mut self, bytes: usize) -> Self {
        self.settings.limits.expansion = bytes;
        self
    }

    /// Makes the client. It needs no runtime, and connects to nothing yet.
    pub fn build(self) -> Client {
        let Self { settings, user, credentials, .. } = self;
        Client { pool: Arc::new(Pool::new(settings)), identity: Identity::new(user, credentials) }
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("user", &self.user).finish_non_exhaustive()
    }
}
