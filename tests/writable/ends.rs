//! The two ends of a connection, driven without a socket. Input reaches them one byte at a time.

use std::sync::Arc;

use bytes::Bytes;
use hrpc::security::Authenticator;
use hrpc::{Dialect, Result, User};
use hrpc_core::catalog::Catalog;
use hrpc_core::dialect::{
    Accepting, CallIds, ClientCodec, ClientEvent, IncomingCall, Opening, OutgoingCall, ServerCodec, ServerEvent, Window,
};
use hrpc_core::engine::EngineKind;
use hrpc_core::format::Limits;
use hrpc_core::table::{Repeat, Table};
use hrpc_core::wire::Wire;

pub(crate) const IDS: CallIds = CallIds { client: [0; 16], call: 0, retry: 0, age: None };

/// A protocol that has `methods`. A codec knows them by name alone.
pub(crate) fn table(name: &str, version: i64, methods: &str) -> Arc<Table> {
    let engine = EngineKind::Writable;
    let method = |method: &str| Table::raw(name.into(), version, engine, method.into(), Repeat::Never).methods;
    let methods = methods.split_whitespace().flat_map(method).collect();
    Arc::new(Table::new(name.to_owned().into(), version, engine, methods, Vec::new()))
}

pub(crate) fn opening(table: &Arc<Table>, user: User) -> Opening {
    let (table, limits) = (table.clone(), Limits::default());
    Opening {
        table,
        method: None,
        user,
        login: None,
        check_version: true,
        watches_serving: false,
        limits,
        client_id: [0; 16],
    }
}

pub(crate) struct ClientEnd {
    pub(crate) codec: Box<dyn ClientCodec>,
    pub(crate) wire: Wire,
    table: Arc<Table>,
}

impl ClientEnd {
    pub(crate) fn open(dialect: &Dialect, opening: &Opening) -> Self {
        let mut wire = Wire::default();
        Self { codec: dialect.rules().open(opening, &mut wire).unwrap(), wire, table: opening.table.clone() }
    }

    /// The connection on which `dialect` checks the version.
    pub(crate) fn checking(dialect: &Dialect, opening: &Opening) -> Self {
        let mut wire = Wire::default();
        match dialect.rules().preflight(opening, &mut wire).unwrap() {
            Some(codec) => Self { codec, wire, table: opening.table.clone() },
            None => Self::open(dialect, opening),
        }
    }

    pub(crate) fn call(&mut self, id: u64, method: &str, arguments: &Bytes) -> Result<()> {
        let table = &*self.table;
        let method = table.methods.iter().find(|known| known.name == method).unwrap();
        let call = OutgoingCall {
            table,
            method,
            arguments: &arguments.clone().into(),
            timeout: None,
            ids: &IDS,
            extras: None,
        };
        self.codec.write_call(&mut self.wire.output, id, call)
    }

    /// The first event. What it has not needed of `bytes` is left in the input.
    pub(crate) fn receive(&mut self, bytes: &[u8]) -> Result<Option<ClientEvent>> {
        feed(&mut self.wire, bytes, |wire| self.codec.read(wire))
    }

    pub(crate) fn sent(&mut self) -> Vec<u8> {
        self.wire.output.take_all()
    }
}

pub(crate) struct ServerEnd {
    pub(crate) codec: Box<dyn ServerCodec>,
    pub(crate) wire: Wire,
    pub(crate) catalog: Arc<Catalog>,
}

impl ServerEnd {
    pub(crate) fn accept(dialect: &Dialect, table: &Arc<Table>, limits: Limits) -> Self {
        let catalog = Arc::new(Catalog::new(std::slice::from_ref(table), false).unwrap());
        let accepting = Accepting {
            catalog: catalog.clone(),
            limits,
            window: Window::UNLIMITED,
            server_id: 0,
            authenticator: Authenticator::simple(),
        };
        Self { codec: dialect.rules().accept(accepting), wire: Wire::default(), catalog }
    }

    /// Takes in a preamble and a header, and gives the user that they name.
    #[track_caller]
    pub(crate) fn greeted(&mut self, bytes: &[u8]) -> Option<User> {
        // A server has seen the magic and the version before it picks a dialect.
        self.wire.input.push(&bytes[..5]);
        match self.receive(&bytes[5..]) {
            Ok(Some(ServerEvent::Opened(caller))) => caller.user,
            other => panic!("expected the end of the handshake, got {other:?}"),
        }
    }

    #[track_caller]
    pub(crate) fn called(&mut self, bytes: &[u8]) -> IncomingCall {
        match self.receive(bytes) {
            Ok(Some(ServerEvent::Call(call))) => call,
            other => panic!("expected a call, got {other:?}"),
        }
    }

    pub(crate) fn receive(&mut self, bytes: &[u8]) -> Result<Option<ServerEvent>> {
        feed(&mut self.wire, bytes, |wire| self.codec.read(wire))
    }

    pub(crate) fn sent(&mut self) -> Vec<u8> {
        self.wire.output.take_all()
    }
}

fn feed<E>(
    wire: &mut Wire,
    mut bytes: &[u8],
    mut read: impl FnMut(&mut Wire) -> Result<Option<E>>,
) -> Result<Option<E>> {
    loop {
        let event = read(wire)?;
        if event.is_some() || bytes.is_empty() {
            wire.input.push(bytes);
            return Ok(event);
        }
        wire.input.push(&bytes[..1]);
        bytes = &bytes[1..];
    }
}
