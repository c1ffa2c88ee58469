//! Calls that are named by strings, and whose values stay encoded.

use bytes::Bytes;
use hrpc_core::dialect::RawTarget;
use hrpc_core::engine::EngineKind;
use hrpc_core::table::{Repeat, Table};

/// A call that needs no trait, for routers and tools.
///
/// A client sends one with [`call_raw`](crate::client::Client::call_raw), and a server takes them with
/// [`serve_raw`](crate::server::ServerBuilder::serve_raw).
#[derive(Clone, Debug)]
pub struct RawCall {
    target: RawTarget,
    arguments: Bytes,
    repeat: Repeat,
}

impl RawCall {
    /// A call of `method` with `arguments` as `engine` writes them: under `protobuf`, the bare message.
    pub fn new(
        engine: EngineKind,
        protocol: impl Into<String>,
        version: i64,
        method: impl Into<String>,
        arguments: impl Into<Bytes>,
    ) -> Self {
        Self::received(
            RawTarget { protocol: protocol.into(), version, method: method.into(), engine },
            arguments.into(),
        )
    }

    /// Lets the client send it again when its fate is unknown, as `#[rpc(idempotent)]` does.
    #[must_use]
    pub fn idempotent(self) -> Self {
        Self { repeat: Repeat::Idempotent, ..self }
    }

    /// Lets the client send it again, and to an observer, as `#[rpc(read_only)]` does.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { repeat: Repeat::ReadOnly, ..self }
    }

    /// Lets the client send it again for a retry cache to answer, as `#[rpc(at_most_once)]` does.
    #[must_use]
    pub fn at_most_once(self) -> Self {
        Self { repeat: Repeat::AtMostOnce, ..self }
    }

    /// How its values are encoded.
    pub fn engine(&self) -> EngineKind {
        self.target.engine
    }

    /// The protocol's name. On a server this is the peer's own text.
    pub fn protocol(&self) -> &str {
        &self.target.protocol
    }

    /// The protocol's version.
    pub fn version(&self) -> i64 {
        self.target.version
    }

    /// The method's name. On a server this is the peer's own text.
    pub fn method(&self) -> &str {
        &self.target.method
    }

    /// The encoded arguments.
    pub fn arguments(&self) -> &Bytes {
        &self.arguments
    }

    pub(crate) fn received(target: RawTarget, arguments: Bytes) -> Self {
        Self { target, arguments, repeat: Repeat::Never }
    }

    pub(crate) fn table(&self) -> Table {
        let RawTarget { protocol, version, method, engine } = self.target.clone();
        Table::raw(protocol, version, engine, method, self.repeat)
    }
}
