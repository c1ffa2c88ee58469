//! The calling side.
//!
//! A call goes from [`Proxy`] to `Stub`, which makes its attempts. For each, the `Picker` chooses a server, and the
//! call enters the table of that server's `Connection`. The connection's own task (`Dial`, then `Conversation`) writes
//! it and brings the reply back.

mod alignment;
mod around;
mod attempts;
pub(crate) mod builder;
mod calls;
mod connection;
mod conversation;
mod dial;
mod dial_backoff;
mod hooks;
pub(crate) mod identity;
mod keep_alive;
mod lane;
mod link;
mod nameservice;
mod options;
mod parallel;
mod picker;
mod pool;
mod probe;
mod proxy;
mod relocation;
mod retry;
mod streams;
mod stub;
mod trace;
mod unframed;
mod welcome;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use alignment::AlignmentContext;
pub use around::{ClientCall, ClientNext};
pub use builder::ClientBuilder;
use bytes::Bytes;
pub use hooks::OutgoingCall;
use hrpc_core::protocol::Protocol;
use hrpc_core::security::Credentials;
use hrpc_core::table::Table;
use hrpc_core::user::User;
use hrpc_core::{ErrorKind, Result};
use identity::Identity;
pub use options::CallOptions;
pub use parallel::parallel;
use pool::Pool;
use proxy::proxy_of;
pub use proxy::{Proxy, call_dynamic, prepare};
pub use relocation::Relocation;
pub use retry::{FailedAttempt, RetryPolicy};
use stub::Stub;
use tokio::time::Instant;
pub use welcome::NewConnection;

use crate::alarm::{after, earlier, is_due, sleep_until};
use crate::raw::RawCall;
use crate::transport::Address;

/// Owns connections and their settings, and makes proxies that share them.
///
/// Clones are cheap, and share everything. The connections close when the last clone and the last
/// proxy are dropped.
#[derive(Clone)]
pub struct Client {
    pool: Arc<Pool>,
    identity: Identity,
}

impl Client {
    /// A client with the default settings.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts from the default settings.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// Connects to the server of protocol `P` at `address`, and checks its version.
    pub async fn proxy<P: Protocol + ?Sized>(&self, address: impl Into<Address>) -> Result<Proxy<P>> {
        let stub = self.stub(address.into(), P::describe());
        stub.connect().await?;
        Ok(proxy_of(stub))
    }

    /// As [`proxy`](Self::proxy), but waits for a server that is not up yet, for at most `limit` if there
    /// is one. An error that waiting cannot mend, such as a version mismatch, ends it at once.
    pub async fn wait_for_proxy<P: Protocol + ?Sized>(
        &self,
        address: impl Into<Address>,
        limit: Option<Duration>,
    ) -> Result<Proxy<P>> {
        const PAUSE: Duration = Duration::from_millis(250);
        let stub = self.stub(address.into(), P::describe());
        let deadline = limit.and_then(|limit| after(Instant::now(), limit));
        let options = deadline.map_or_else(CallOptions::new, |deadline| CallOptions::new().deadline(deadline));
        let mut previous = None;
        loop {
            let Err(error) = options.clone().scope(stub.connect()).await else { return Ok(proxy_of(stub)) };
            let next_try = Instant::now() + PAUSE;
            let may_pass =
                retry::is_transient(&error) || matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Standby);
            let end = earlier(deadline, CallOptions::current_deadline());
            if !may_pass || !stub.can_redial() || is_due(end, next_try) {
                // A try that the limit cut short says less about the server than the one before it.
                let was_cut_short = error.kind() == ErrorKind::Timeout && is_due(end, Instant::now());
                return Err(previous.filter(|_| was_cut_short).unwrap_or(error));
            }
            previous = Some(error);
            sleep_until(Some(next_try)).await?;
        }
    }

    /// A proxy that connects, and checks the version, at its first call.
    pub fn lazy_proxy<P: Protocol + ?Sized>(&self, address: impl Into<Address>) -> Proxy<P> {
        proxy_of(self.stub(address.into(), P::describe()))
    }

    /// A client that calls as `user`, and shares this one's settings and pool of connections.
    #[must_use]
    pub fn as_user(&self, user: impl Into<User>) -> Self {
        let identity = Identity::new(Some(user.into()), self.identity.credentials.clone());
        Self { pool: self.pool.clone(), identity }
    }

    /// A client that authenticates with `credentials`, and shares this one's settings and pool of connections.
    #[must_use]
    pub fn with_credentials(&self, credentials: Credentials) -> Self {
        let mut identity = self.identity.clone();
        identity.credentials = Some(credentials);
        Self { pool: self.pool.clone(), identity }
    }

    /// Calls a method by name with arguments that are already encoded, and gives the encoded result.
    ///
    /// It needs a dialect whose replies have a length: Native or V9.
    pub async fn call_raw(&self, address: impl Into<Address>, call: &RawCall) -> Result<Bytes> {
        self.stub(address.into(), call.table()).call_raw(call.arguments().clone()).await
    }

    /// Closes the connections of this client and its clones. Calls that wait, and all later ones, fail
    /// with [`ErrorKind::Stopped`].
    pub fn shutdown(&self) {
        self.pool.stop();
    }

    fn stub(&self, address: Address, table: Table) -> Stub {
        Stub::new(self.clone(), address, table)
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("user", &self.identity.user().map_or("", User::name)).finish_non_exhaustive()
    }
}
