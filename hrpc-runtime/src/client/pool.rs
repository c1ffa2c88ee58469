//! The connections of one client.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use hrpc_core::dialect::{CallIds, Dialect, Opening};
use hrpc_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::SetOnce;

use super::builder::Settings;
use super::connection::Connection;
use super::dial::Dial;
use super::dial_backoff::DialBackoff;
use super::identity::Identity;
use super::lane::Owner;
use super::nameservice::Nameservice;
use super::picker::{Balancer, Replica};
use super::retry::RetryBudget;
use crate::lock;
use crate::transport::{Address, Failover, Members};

/// What a client's clones and proxies share. Dropping it closes the connections.
pub(super) struct Pool {
    pub settings: Arc<Settings>,
    pub budget: Arc<RetryBudget>,
    dial_backoff: Arc<DialBackoff>,
    pub stopped: SetOnce<()>,
    pub client_id: [u8; 16],
    next_call: AtomicU64,
    /// Under each key, the last is the one for new calls. The others are retired, and finishing theirs.
    connections: Mutex<HashMap<Key, Vec<Arc<Connection>>>>,
    /// These two are kept here so that all proxies, and raw calls, learn together.
    balancers: Mutex<HashMap<(Members, Purpose), Arc<Balancer>>>,
    /// By the set of their servers, whose order may be random.
    nameservices: Mutex<HashMap<BTreeSet<String>, Arc<Nameservice>>>,
}

/// Calls share a connection if all this is equal: Hadoop's `ConnectionId`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub address: Address,
    pub purpose: Purpose,
    /// A socket works only while the runtime that made it runs, and some dialects keep client ids apart.
    pub owner: Owner,
    /// Set if a balancer uses the connection.
    pub replica: Option<Arc<Replica>>,
}

/// Whose calls a connection carries, and which.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Purpose {
    pub identity: Identity,
    pub dialect: &'static str,
    /// What the dialect gives as the methods' connection key.
    pub key: String,
}

/// Takes a connection out of the pool when its task ends, however it does.
struct Membership {
    pool: std::sync::Weak<Pool>,
    key: Key,
    connection: Arc<Connection>,
}

impl Pool {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            budget: Arc::new(RetryBudget::new(settings.retry_burst, settings.retries_per_second)),
            dial_backoff: Arc::default(),
            settings: Arc::new(settings),
            stopped: SetOnce::new(),
            client_id: crate::random_id(),
            next_call: AtomicU64::new(0),
            connections: Mutex::default(),
            balancers: Mutex::default(),
            nameservices: Mutex::default(),
        }
    }

    pub(super) fn next_ids(&self) -> CallIds {
        CallIds { client: self.client_id, call: self.next_call.fetch_add(1, Ordering::Relaxed), retry: 0, age: None }
    }

    /// The open connection for `key`, which may have only just begun to dial.
    pub(super) fn connection(
        self: &Arc<Self>,
        key: Key,
        runtime: &Handle,
        dialect: &Dialect,
        opening: Opening,
    ) -> Result<Arc<Connection>> {
        let mut connections = lock(&self.connections);
        if self.stopped.initialized() {
            return Err(stopped());
        }
        let known = connections.entry(key.clone()).or_default();
        if let Some(connection) = known.last().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        let connection = Arc::new(Connection::new(key.address.clone(), key.replica.clone()));
        known.push(connection.clone());
        drop(connections);

        let membership = Membership { pool: Arc::downgrade(self), key, connection: connection.clone() };
        let dial = Dial {
            connection: connection.clone(),
            settings: self.settings.clone(),
            budget: self.budget.clone(),
            backoff: self.dial_backoff.clone(),
            dialect: dialect.clone(),
            opening,
        };
        runtime.spawn(async move {
            dial.run().await;
            drop(membership);
        });
        Ok(connection)
    }

    pub(super) fn balancer(&self, members: &Members, purpose: &Purpose) -> Arc<Balancer> {
        let mut balancers = lock(&self.balancers);
        let key = (members.clone(), purpose.clone());
        if balancers.len() == balancers.capacity() && !balancers.contains_key(&key) {
            balancers.retain(|_, balancer| Arc::strong_count(balancer) > 1 || balancer.is_connected());
        }
        balancers.entry(key).or_insert_with(|| Arc::new(Balancer::new(members.clone()))).clone()
    }

    pub(super) fn nameservice(&self, list: &Failover) -> Arc<Nameservice> {
        lock(&self.nameservices).entry(list.servers.iter().map(Address::to_string).collect()).or_default().clone()
    }

    pub(super) fn stop(&self) {
        let _ = self.stopped.set(());
        let connections: Vec<_> = lock(&self.connections).drain().flat_map(|(_, connections)| connections).collect();
        for connection in connections {
            connection.close(&stopped(), false);
        }
    }
}

pub(super) fn stopped() -> Error {
    Error::of(ErrorKind::Stopped, "client is stopped")
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let mut connections = lock(&pool.connections);
        let Some(known) = connections.get_mut(&self.key) else { return };
        known.retain(|connection| !Arc::ptr_eq(connection, &self.connection));
        if known.is_empty() {
            connections.remove(&self.key);
        }
    }
}
