//! The hooks that a new connection runs before any other call goes out on it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hrpc_core::dialect::Dialect;
use hrpc_core::protocol::Protocol;
use hrpc_core::table::Table;
use hrpc_core::user::User;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::proxy::proxy_of;
use super::stub::Stub;
use super::{CallOptions, Client, ClientBuilder, Proxy};
use crate::alarm::sleep_until;
use crate::transport::Address;

/// A connection that has carried no call yet, as an [`on_connect`](ClientBuilder::on_connect) hook sees it.
pub struct NewConnection<P: ?Sized> {
    proxy: Proxy<P>,
    user: User,
    address: Address,
}

pub(super) struct OnConnect {
    describe: fn() -> Table,
    start: Box<dyn Fn(Stub) -> Hook + Send + Sync>,
}

type Hook = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

impl ClientBuilder {
    /// Runs `hook` on each new connection that carries protocol `P`, while all other calls for it wait. So a login
    /// survives a reconnect.
    ///
    /// If the hook fails, or takes longer than the [`connect_timeout`](Self::connect_timeout), the connection is
    /// closed, and the calls that waited fail with the cause, without having run.
    pub fn on_connect<P, F>(mut self, hook: impl Fn(NewConnection<P>) -> F + Send + Sync + 'static) -> Self
    where
        P: Protocol + ?Sized,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let hook = Arc::new(hook);
        let start = move |stub: Stub| -> Hook {
            let (hook, user, address) = (hook.clone(), stub.client.identity.user().cloned(), stub.address.clone());
            Box::pin(async move { hook(NewConnection { proxy: proxy_of(stub), user: user?, address }).await })
        };
        self.settings.hooks.on_connect.push(Arc::new(OnConnect { describe: P::describe, start: Box::new(start) }));
        self
    }
}

impl<P: ?Sized> NewConnection<P> {
    /// A proxy that calls over this connection and no other. Any other proxy's calls would wait for the hook.
    pub fn proxy(&self) -> &Proxy<P> {
        &self.proxy
    }

    /// Whose calls it will carry.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The server, which is never a list.
    pub fn address(&self) -> &Address {
        &self.address
    }
}

impl<P: ?Sized> fmt::Debug for NewConnection<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewConnection").field("proxy", &self.proxy).field("user", &self.user).finish()
    }
}

/// The hooks for the connections whose key in `dialect` is `key`.
pub(super) fn hooks_for(client: &Client, dialect: &Dialect, key: &str) -> Vec<Arc<OnConnect>> {
    let applies = |hook: &&Arc<OnConnect>| {
        let (table, rules) = ((hook.describe)(), dialect.rules());
        let mut methods = table.methods.iter().map(Some).chain([None]);
        rules.carries(table.engine) && methods.any(|method| rules.connection_key(&table, method) == key)
    };
    client.pool.settings.hooks.on_connect.iter().filter(applies).cloned().collect()
}

/// Starts `hooks` on `connection`, unless that has been done.
pub(super) fn start(client: &Client, hooks: &[Arc<OnConnect>], connection: &Arc<Connection>, runtime: &Handle) {
    connection.welcoming.call_once(|| {
        // On a task of their own, as this caller may give up while others wait.
        let (client, hooks, connection) = (client.clone(), hooks.to_vec(), connection.clone());
        runtime.spawn(async move {
            tokio::select! {
                _closed = connection.welcomed.wait() => {}
                ran = run_all(client, hooks, connection.clone()) => match ran {
                    Ok(()) => connection.set_welcomed(),
                    Err(error) => connection.fail(&error, true),
                },
            }
        });
    });
}

/// Waits until the hooks have run on `connection`, or it has closed.
pub(super) async fn wait(connection: &Connection, deadline: Option<Instant>) -> Result<()> {
    tokio::select! {
        biased;
        _ = connection.welcomed.wait() => return Ok(()),
        slept = sleep_until(deadline) => slept?,
    }
    let message =
        format_args!("the deadline passed while connecting to {} and running `on_connect`", connection.address);
    Err(Error::of(ErrorKind::Timeout, message))
}

// Boxed, as the hooks' calls lead back to `wait`.
fn run_all(client: Client, hooks: Vec<Arc<OnConnect>>, connection: Arc<Connection>) -> Hook {
    Box::pin(async move {
        for hook in hooks {
            let stub = Stub::over(client.clone(), connection.clone(), (hook.describe)());
            // The handshake has a time limit of its own.
            CallOptions::new().timeout(Duration::MAX).scope(stub.connect()).await?;
            // Its error must not pass for an exception of the calls that wait, so only the kind is kept.
            run(&hook, stub).await.map_err(|error| {
                let message = format_args!("the `on_connect` hook failed for {}: {error}", connection.address);
                Error::of(error.kind(), message).with_source(error.clone())
            })?;
        }
        Ok(())
    })
}

async fn run(hook: &OnConnect, stub: Stub) -> Result<()> {
    let (limit, may_block) = (stub.client.pool.settings.connect_timeout, stub.table.methods.iter().any(|m| m.blocking));
    let (hook, mut task) = ((hook.start)(stub), JoinSet::new());
    if may_block {
        // A plain `fn` must not block the thread that its connection needs.
        task.spawn_blocking(move || Handle::current().block_on(timeout(limit, hook)));
    } else {
        task.spawn(timeout(limit, hook));
    }
    match timeout(limit, task.join_next()).await {
        Ok(Some(Ok(Ok(ran)))) => ran,
        Ok(Some(Err(panicked))) => Err(Error::of(ErrorKind::Config, panicked)),
        _ => Err(Error::of(ErrorKind::Connect, format_args!("it outlasted the connect timeout of {limit:?}"))),
    }
}
