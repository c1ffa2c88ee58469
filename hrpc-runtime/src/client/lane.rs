//! The methods of a proxy that share connections, and how a call gets one of those.

use std::sync::{Arc, Mutex};

use hrpc_core::Result;
use hrpc_core::dialect::{Dialect, Opening};
use hrpc_core::security::Login;
use hrpc_core::security::mechanism::ServerName;
use tokio::runtime::{self, Handle};

use super::Client;
use super::connection::{Connection, Request};
use super::picker::{Picker, Replica};
use super::pool::{Key, Pool, Purpose};
use super::stub::Stub;
use super::welcome::{self, OnConnect};
use crate::blocking::try_current_runtime;
use crate::lock;
use crate::transport::Address;

pub(super) struct Lane {
    pub purpose: Purpose,
    pub picker: Picker,
    pub on_connect: Vec<Arc<OnConnect>>,
    /// Saves most calls the pool's lock. A balancer remembers its own connections.
    last_used: Mutex<Option<(Owner, Arc<Connection>)>>,
}

/// The runtime that made a connection, and the client id of its calls.
pub(super) type Owner = (runtime::Id, [u8; 16]);

/// Finds or opens connections for one attempt.
pub(super) struct Dialer<'a> {
    pub stub: &'a Stub,
    pub runtime: Handle,
    pub owner: Owner,
    lane: &'a Lane,
    method: Option<usize>,
}

impl Lane {
    /// The lane of the methods whose connection key in `dialect` is `key`.
    pub(super) fn new(client: &Client, address: &Address, dialect: &Dialect, key: String) -> Self {
        let on_connect = welcome::hooks_for(client, dialect, &key);
        let purpose = Purpose { identity: client.identity.clone(), dialect: dialect.rules().name(), key };
        let picker = match (address.failover_list(), address.members()) {
            (Some(list), _) => Picker::Failover(list.clone()),
            (_, Some(members)) => Picker::Balanced(client.pool.balancer(members, &purpose)),
            _ => Picker::One(address.clone()),
        };
        Self { purpose, picker, on_connect, last_used: Mutex::new(None) }
    }
}

impl<'a> Dialer<'a> {
    #[inline]
    pub(super) fn new(stub: &'a Stub, lane: &'a Lane, request: &Request) -> Result<Self> {
        let runtime = try_current_runtime()?;
        let client_id = if stub.goes_apart_by_client_id { request.ids.client } else { stub.client.pool.client_id };
        Ok(Self { stub, owner: (runtime.id(), client_id), runtime, lane, method: request.method })
    }

    pub(super) fn pool(&self) -> &Pool {
        &self.stub.client.pool
    }

    /// The open connection to `server`, which may have only just begun to dial.
    #[inline]
    pub(super) fn connect(&self, server: &Address) -> Result<Arc<Connection>> {
        if let Some(connection) = &self.stub.only {
            return Ok(connection.clone());
        }
        if let Some((owner, connection)) = &*lock(&self.lane.last_used)
            && *owner == self.owner
            && connection.is_open()
            && connection.address == *server
        {
            return Ok(connection.clone());
        }
        self.connect_anew(server)
    }

    #[cold]
    fn connect_anew(&self, server: &Address) -> Result<Arc<Connection>> {
        let connection = self.pooled(server, None)?;
        *lock(&self.lane.last_used) = Some((self.owner, connection.clone()));
        Ok(connection)
    }

    /// As [`connect`](Self::connect), for a connection that must become ready with no call waiting on it.
    pub(super) fn connect_replica(&self, replica: &Arc<Replica>) -> Result<Arc<Connection>> {
        let connection = self.pooled(&replica.member.address, Some(replica.clone()))?;
        if !self.lane.on_connect.is_empty() {
            welcome::start(&self.stub.client, &self.lane.on_connect, &connection, &self.runtime);
        }
        Ok(connection)
    }

    /// Whether a call would go out at once on an open `connection`, to a server that is answering.
    #[inline]
    pub(super) fn is_ready(&self, connection: &Connection) -> bool {
        connection.is_responsive() && !self.needs_hooks(connection)
    }

    /// Whether calls must wait for `on_connect` hooks on `connection`.
    #[inline]
    pub(super) fn needs_hooks(&self, connection: &Connection) -> bool {
        !self.lane.on_connect.is_empty() && self.stub.only.is_none() && !connection.welcomed.initialized()
    }

    fn pooled(&self, server: &Address, replica: Option<Arc<Replica>>) -> Result<Arc<Connection>> {
        let Client { pool, identity } = &self.stub.client;
        let opening = Opening {
            table: self.stub.table.clone(),
            method: self.method,
            user: identity.user()?.clone(),
            login: identity.credentials.clone().map(|credentials| Login {
                credentials,
                server: ServerName { host: server.server_name().unwrap_or_default(), ..ServerName::default() },
                user_is_chosen: identity.is_chosen,
            }),
            check_version: pool.settings.check_version,
            watches_serving: replica.is_some(),
            limits: pool.settings.limits,
            client_id: self.owner.1,
        };
        let key = Key { address: server.clone(), purpose: self.lane.purpose.clone(), owner: self.owner, replica };
        pool.connection(key, &self.runtime, &self.stub.dialect, opening)
    }
}
