//! Version 9, the dialect of Hadoop 2 and 3.
//!
//! ```text
//! client:  "hrpc" 09 service-class auth-protocol
//!          the SASL exchange, if that asks for one
//!          frame( D(RequestHeader, id -3) D(context) )
//!          frame( D(RequestHeader) invocation )          any number
//! server:  frame( D(ResponseHeader) result )             in any order; no result after an error
//! ```
//!
//! `frame(x)` is an `i32` length and then `x`. `D(m)` is a varint length and then the protobuf message `m`.

mod client;
mod context;
mod discovery;
mod failure;
mod fingerprint;
mod header;
mod invocation;
mod preamble;
mod sasl;
mod server;

use super::{Accepting, CacheScope, ClientCodec, ClientSasl, Dialect, Opening, Rules, ServerCodec, frame, secured};
use crate::engine::EngineKind;
use crate::format::Objects;
use crate::payload::Payload;
use crate::table::{Method, Table};
use crate::wire::Wire;
use crate::{Error, Result};

const VERSION: u8 = 9;
const SASL: ClientSasl = ClientSasl { preamble: preamble::write, framing: &sasl::Sasl::Client };

struct V9;

impl Dialect {
    /// Hadoop 2 and 3. It carries the `protobuf` engine, for which it is the default, and `writable`.
    pub const V9: Self = Self::built_in(&V9);
}

impl Rules for V9 {
    fn name(&self) -> &'static str {
        "V9"
    }

    fn carries(&self, engine: EngineKind) -> bool {
        matches!(engine, EngineKind::Protobuf | EngineKind::Writable)
    }

    fn objects(&self) -> Objects {
        Objects::V9
    }

    fn frames_replies(&self) -> bool {
        true
    }

    fn sasl(&self) -> Option<ClientSasl> {
        Some(SASL)
    }

    fn retry_cache(&self) -> CacheScope {
        CacheScope::Anywhere
    }

    fn carries_state_id(&self) -> bool {
        true
    }

    fn replies_by_call_id(&self) -> bool {
        true
    }

    /// All protobuf protocols share a connection. A Writable one has its own, because the connection's
    /// protocol decides who gets an inherited method, and a server without that engine hangs up on it.
    fn connection_key(&self, table: &Table, _method: Option<&Method>) -> String {
        if table.engine == EngineKind::Protobuf { String::new() } else { format!("writable {}", table.name) }
    }

    fn open(&self, opening: &Opening, wire: &mut Wire) -> Result<Box<dyn ClientCodec>> {
        secured::open(opening, wire, SASL, |opening, user, output| {
            Ok(Box::new(client::Client::open(opening, user, output)))
        })
    }

    fn recognises(&self, first: &[u8]) -> Option<bool> {
        preamble::recognises(first)
    }

    fn accept(&self, accepting: Accepting) -> Box<dyn ServerCodec> {
        Box::new(server::Server::new(accepting))
    }
}

/// Cells would pass for a part of the message.
#[inline]
fn refuse_cells(payload: &Payload) -> Result<()> {
    if payload.cells().is_empty() { Ok(()) } else { Err(Error::invalid_data("the V9 dialect cannot carry cells")) }
}
