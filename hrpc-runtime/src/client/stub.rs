//! What a proxy does with a call, whatever its types: Hadoop's `RPC.Invoker`.

use std::any::Any;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hrpc_core::dialect::{Dialect, Opening, Response};
use hrpc_core::format::Format;
use hrpc_core::payload::Payload;
use hrpc_core::reader::Reader;
use hrpc_core::security::Login;
use hrpc_core::security::mechanism::ServerName;
use hrpc_core::table::{MethodId, Table};
use hrpc_core::writer::Writer;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::runtime;
use tokio::time::Instant;

use super::attempts::Attempts;
use super::calls::Outcome;
use super::connection::{Connection, Request};
use super::pool::Key;
use super::unframed::Decoder;
use super::welcome::{self, OnConnect};
use super::{CallOptions, Client, trace};
use crate::alarm::is_due;
use crate::blocking::current_runtime;
use crate::lock;
use crate::transport::Address;

pub(super) struct Stub {
    pub client: Client,
    pub address: Address,
    pub table: Arc<Table>,
    pub dialect: Dialect,
    format: Format,
    goes_apart_by_client_id: bool,
    /// The first is the one that making the proxy opens.
    lanes: Vec<Lane>,
    lane_of_method: Vec<usize>,
    /// For an `on_connect` hook: the only connection that it uses.
    only: Option<Arc<Connection>>,
}

/// The methods that share a connection, and the one that they last used.
struct Lane {
    key: String,
    on_connect: Vec<Arc<OnConnect>>,
    last_used: Mutex<Option<(Owner, Arc<Connection>)>>,
}

/// The runtime that made a connection, and the client id of its calls.
type Owner = (runtime::Id, [u8; 16]);

/// A call whose arguments are encoded.
#[derive(Default)]
pub(super) struct Encoded {
    method: Option<usize>,
    arguments: Payload,
    decoder: Option<Decoder>,
}

pub(super) enum Reply {
    Encoded(Response),
    Decoded(Box<dyn Any + Send>),
}

impl Stub {
    pub(super) fn new(client: Client, address: Address, table: Table) -> Self {
        let settings = &client.pool.settings;
        let default = || Dialect::standard().into_iter().find(|dialect| dialect.rules().carries(table.engine));
        let dialect = settings.dialect.clone().or_else(default).expect("a standard dialect carries each engine");
        let mut lanes = Vec::<Lane>::new();
        let mut lane_of = |method| {
            let key = dialect.rules().connection_key(&table, method);
            lanes.iter().position(|lane| lane.key == key).unwrap_or_else(|| {
                lanes.push(Lane {
                    on_connect: welcome::hooks_for(&client, &dialect, &key),
                    key,
                    last_used: Mutex::new(None),
                });
                lanes.len() - 1
            })
        };
        lane_of(None);
        let lane_of_method = table.methods.iter().map(|method| lane_of(Some(method))).collect();
        let format = settings.format(&dialect);
        let goes_apart_by_client_id = dialect.rules().replies_by_call_id();
        Self {
            client,
            address,
            table: Arc::new(table),
            dialect,
            format,
            goes_apart_by_client_id,
            lanes,
            lane_of_method,
            only: None,
        }
    }

    pub(super) fn over(client: Client, connection: Arc<Connection>, table: Table) -> Self {
        let address = connection.address.clone();
        Self { only: Some(connection), ..Self::new(client, address, table) }
    }

    /// Whether a connection that is lost can be replaced.
    pub(super) fn can_redial(&self) -> bool {
        self.only.is_none() && !self.address.is_stream()
    }

    pub(super) fn encode(
        &self,
        method: MethodId,
        encode: &dyn Fn(&mut Writer) -> Result<()>,
        decoder: &dyn Fn() -> Decoder,
    ) -> Result<Encoded> {
        self.check_dialect()?;
        let method = self.table.position(method).ok_or_else(|| {
            Error::of(ErrorKind::UnknownMethod, format_args!("protocol {} has no such method", self.table.name))
        })?;
        let mut writer = Writer::with_format(self.format.clone());
        let arguments = encode(&mut writer).and_then(|()| writer.into_payload()).map_err(|error| {
            let name = &self.table.methods[method].name;
            error.context(format_args!("cannot send {}.{name}", self.table.name)).with_may_have_run(false)
        })?;
        Ok(Encoded { method: Some(method), arguments, decoder: (!self.dialect.rules().frames_replies()).then(decoder) })
    }

    pub(super) fn reader(&self, response: Response) -> Reader {
        Reader::of_payload(response.payload, self.format.clone())
    }

    /// Waits for a connection whose handshake, and so whose version check, is over.
    pub(super) async fn connect(&self) -> Result<()> {
        self.call(self.check_dialect().map(|()| Encoded::default())).await.map(drop)
    }

    pub(super) async fn call_raw(&self, arguments: Bytes) -> Result<Bytes> {
        let encoded =
            self.check_dialect().and_then(|()| self.format.limits.check_frame(arguments.len())).and_then(|()| {
                if !self.dialect.rules().frames_replies() {
                    let message = format_args!("a raw call needs replies with a length, which {} lacks", self.dialect);
                    return Err(Error::of(ErrorKind::Config, message));
                }
                Ok(Encoded { method: Some(0), arguments: arguments.into(), decoder: None })
            });
        match self.call(encoded).await? {
            Reply::Encoded(response) => Ok(response.payload.into_bytes()),
            Reply::Decoded(_) => unreachable!("the call has no decoder"),
        }
    }

    pub(super) async fn call(&self, encoded: Result<Encoded>) -> Result<Reply> {
        let Encoded { method, arguments, decoder } = encoded.map_err(Error::out_of_call)?;
        let started = Instant::now();
        let options = CallOptions::resolve(&self.client.pool, started);
        let (table, deadline) = (self.table.clone(), options.deadline);
        let mut request = Request {
            table,
            method,
            arguments,
            ids: options.ids,
            extras: options.extras,
            decoder,
            only_server: None,
            progress: None,
        };
        if let Some(method) = method
            && trace::is_wanted(&self.client.pool.settings.hooks)
        {
            let method = &self.table.methods[method].name;
            return Box::pin(trace::follow(self, method, &mut request, started, deadline)).await;
        }
        self.attempt(&mut request, started, deadline).await
    }

    /// Makes attempts until one succeeds, or no more may be made.
    pub(super) async fn attempt(
        &self,
        request: &mut Request,
        started: Instant,
        deadline: Option<Instant>,
    ) -> Result<Reply> {
        if is_due(deadline, started) {
            return Err(Error::of(ErrorKind::Timeout, "the deadline passed before the call was made").out_of_call());
        }
        let lane = &self.lanes[request.method.map_or(0, |method| self.lane_of_method[method])];
        let mut attempts = None::<Box<Attempts<'_>>>;
        loop {
            let (server, turn) =
                attempts.as_ref().and_then(|attempts| attempts.pinned()).unwrap_or(self.address.active());
            let mut connection = self.connection(server, lane, request);
            if !lane.on_connect.is_empty()
                && self.only.is_none()
                && let Ok(new) = &connection
                && !new.welcomed.initialized()
            {
                connection =
                    Box::pin(welcome::wait(&self.client, &lane.on_connect, new, deadline)).await.and(connection);
            }
            let (failure, session) = match connection {
                Err(error) => (Some(error), None),
                Ok(connection) => match connection.call(request, deadline).await {
                    Outcome::Encoded(response) => return Ok(Reply::Encoded(response)),
                    Outcome::Decoded(value) => return Ok(Reply::Decoded(value)),
                    Outcome::Failed(error) => (Some(error), connection.session.get().copied()),
                    Outcome::TurnedAway => (None, None),
                },
            };
            // Boxed, so that the calls that never fail do not pay for the room.
            let attempts = attempts.get_or_insert_with(|| Box::new(Attempts::new(self, started, deadline)));
            Box::pin(attempts.prepare_next(request, (server, turn), failure, session)).await?;
        }
    }

    fn connection(&self, server: &Address, lane: &Lane, request: &Request) -> Result<Arc<Connection>> {
        if let Some(connection) = &self.only {
            return Ok(connection.clone());
        }
        let runtime = current_runtime();
        let client_id = if self.goes_apart_by_client_id { request.ids.client } else { self.client.pool.client_id };
        if let Some((owner, connection)) = &*lock(&lane.last_used)
            && *owner == (runtime.id(), client_id)
            && connection.is_open()
            && connection.address == *server
        {
            return Ok(connection.clone());
        }
        let Client { pool, identity } = &self.client;
        let dialect = self.dialect.rules().name();
        let key = Key {
            address: server.clone(),
            identity: identity.clone(),
            client_id,
            runtime: runtime.id(),
            dialect,
            lane: lane.key.clone(),
        };
        let opening = Opening {
            table: self.table.clone(),
            method: request.method,
            user: identity.user.clone(),
            login: identity.credentials.clone().map(|credentials| Login {
                credentials,
                server: ServerName { host: server.host_and_port().unwrap_or_default().0, address: None },
                user_is_chosen: identity.is_chosen,
            }),
            check_version: pool.settings.check_version,
            limits: pool.settings.limits,
            client_id,
        };
        let connection = pool.connection(key, &runtime, &self.dialect, opening)?;
        *lock(&lane.last_used) = Some(((runtime.id(), client_id), connection.clone()));
        Ok(connection)
    }

    fn check_dialect(&self) -> Result<()> {
        let Table { name, engine, .. } = &*self.table;
        if self.dialect.rules().carries(*engine) {
            return Ok(());
        }
        let message = format_args!("the {} dialect cannot carry {name}, whose engine is {engine}", self.dialect);
        Err(Error::of(ErrorKind::Config, message))
    }
}
