//! What a proxy does with a call, whatever its types: Hadoop's `RPC.Invoker`.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use hrpc_core::dialect::{Dialect, Response};
use hrpc_core::engine::EngineKind;
use hrpc_core::format::Format;
use hrpc_core::payload::Payload;
use hrpc_core::reader::Reader;
use hrpc_core::table::{MethodId, Table};
use hrpc_core::writer::Writer;
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::attempts::{Attempts, Failure};
use super::calls::Outcome;
use super::connection::{Connection, Request};
use super::lane::{Dialer, Lane};
use super::nameservice::Nameservice;
use super::picker::Observers;
use super::unframed::Decoder;
use super::{CallOptions, Client, trace, welcome};
use crate::alarm::is_due;
use crate::server::Context;
use crate::stream::holding;
use crate::transport::Address;

pub(super) struct Stub {
    pub client: Client,
    pub address: Address,
    pub table: Arc<Table>,
    pub dialect: Dialect,
    pub goes_apart_by_client_id: bool,
    /// For an `on_connect` hook: the only connection that it uses.
    pub only: Option<Arc<Connection>>,
    format: Format,
    /// The first is the one that making the proxy opens.
    lanes: Vec<Lane>,
    lane_of_method: Vec<usize>,
    /// Set if reads go to observers.
    nameservice: Option<Arc<Nameservice>>,
}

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
            lanes.iter().position(|lane| lane.purpose.key == key).unwrap_or_else(|| {
                lanes.push(Lane::new(&client, &address, &dialect, key));
                lanes.len() - 1
            })
        };
        lane_of(None);
        let lane_of_method = table.methods.iter().map(|method| lane_of(Some(method))).collect();
        let format = settings.format(&dialect);
        let goes_apart_by_client_id = dialect.rules().replies_by_call_id();
        let can_observe = dialect.rules().carries_state_id() && table.engine == EngineKind::Protobuf;
        let observed = address.failover_list().filter(|list| list.has_observers && can_observe);
        Self {
            nameservice: observed.map(|list| client.pool.nameservice(list)),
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

    /// The server that the next call goes to, if that is known beforehand.
    pub(super) fn expected_server(&self) -> Option<&Address> {
        self.lanes[0].picker.expected()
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

    #[inline]
    pub(super) fn reader(&self, response: Response) -> Reader {
        self.keep_open_for(&response.payload);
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
        let (extras, alignment, deadline) = (options.extras, options.alignment, options.deadline);
        let has_streams = method.is_some_and(|method| self.table.methods[method].streams.any());
        let stream_limits = has_streams.then(|| Box::new(options.stream_limits));
        self.keep_open_for(&arguments);
        let mut request = Arc::new(Request {
            arguments,
            extras,
            decoder,
            alignment,
            stream_limits,
            ..Request::new(&self.table, method, options.ids)
        });
        if let Some(method) = method
            && trace::is_wanted(&self.client.pool.settings.hooks)
        {
            return Box::pin(trace::follow(self, method, &mut request, started, deadline)).await;
        }
        if request.alignment.is_some() || self.nameservice.is_some() || Context::is_current() {
            return Box::pin(self.run(&mut request, started, deadline)).await;
        }
        self.attempt(&mut request, None, started, deadline).await
    }

    /// Takes a call to its end, with the state ids that go with it, and with care if a handler makes it.
    pub(super) async fn run(
        &self,
        request: &mut Arc<Request>,
        started: Instant,
        deadline: Option<Instant>,
    ) -> Result<Reply> {
        let self_call = Context::self_call(&self.address);
        if self_call.is_some() {
            Arc::make_mut(request).is_self_call = true;
        }
        let alignment = request.alignment.clone();
        if let Some(alignment) = &alignment {
            alignment.attach_to(Arc::make_mut(request));
        }
        let reply = match &self.nameservice {
            Some(nameservice) => Box::pin(nameservice.call(self, request, started, deadline)).await?,
            None => self.attempt(request, None, started, deadline).await?,
        };
        if let Some(alignment) = &alignment {
            alignment.learn_from(&reply);
        }
        Ok(reply)
    }

    /// Makes attempts until one succeeds, or no more may be made. They go to `observers` first, if there are any.
    pub(super) async fn attempt(
        &self,
        request: &mut Arc<Request>,
        observers: Option<&Arc<Observers>>,
        started: Instant,
        deadline: Option<Instant>,
    ) -> Result<Reply> {
        if is_due(deadline, started) {
            return Err(Error::of(ErrorKind::Timeout, "the deadline passed before the call was made").out_of_call());
        }
        let lane = &self.lanes[request.method.map_or(0, |method| self.lane_of_method[method])];
        let (mut attempts, mut now) = (Attempts::new(self, &lane.picker, observers, started, deadline), started);
        if request.earlier_run.is_some() {
            attempts.continue_after_earlier_run(Arc::make_mut(request));
        }
        loop {
            match self.attempt_once(lane, request, &attempts, now).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => Box::pin(attempts.prepare_next(Arc::make_mut(request), *failure)).await?,
            }
            now = Instant::now();
        }
    }

    async fn attempt_once(
        &self,
        lane: &Lane,
        request: &Arc<Request>,
        attempts: &Attempts<'_>,
        mut now: Instant,
    ) -> Result<Reply, Box<Failure>> {
        let unsent = |error| Box::new(Failure { error: Some(error), ..Failure::default() });
        let dialer = Dialer::new(self, lane, request).map_err(unsent)?;
        let pick = match lane.picker.pick(&dialer, attempts.wanted(), now).map_err(unsent)? {
            Some(pick) => pick,
            None => {
                let ready = Box::pin(lane.picker.wait(&dialer, attempts.wanted().tried, attempts.deadline)).await;
                now = Instant::now();
                ready.map_err(unsent)?
            }
        };
        let (connection, is_observer) = (&pick.connection, pick.is_observer());
        let deadline = attempts.attempt_deadline(request, is_observer, now);
        if let Some(progress) = &request.progress {
            progress.note_attempt(connection);
        }
        let mut welcomed = Ok(());
        if dialer.needs_hooks(connection) {
            welcome::start(&self.client, &lane.on_connect, connection, &dialer.runtime);
            welcomed = Box::pin(welcome::wait(connection, deadline)).await;
        }
        let outcome = match welcomed {
            Ok(()) => connection.call(request, deadline).await,
            Err(error) => Outcome::Failed(error),
        };
        let error = match outcome {
            Outcome::Encoded(response) => return Ok(pick.answered(Reply::Encoded(response), request)),
            Outcome::Decoded(value) => return Ok(pick.answered(Reply::Decoded(value), request)),
            Outcome::Failed(error) => Some(error),
            Outcome::TurnedAway => attempts.too_often_turned_away(&connection.address),
        };
        let (server, session) = (Some(connection.address.clone()), connection.session.get().copied());
        pick.failed(error.as_ref());
        Err(Box::new(Failure { error, server, session, is_observer, was_limited: deadline != attempts.deadline }))
    }

    /// A stream may outlive its proxy, and dropping the last handle on a client closes its connections.
    #[inline]
    fn keep_open_for(&self, payload: &Payload) {
        if let Some(slot) = payload.stream() {
            slot.wrap(|items| holding(items, self.client.clone()));
        }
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
