//! The dialect of HBase 2.
//!
//! ```text
//! client:  "HBas" 00 authentication method
//!          the SASL exchange, unless that is simple; it is framed as on V4
//!          frame( connection header )                             not answered
//!          frame( D(RequestHeader) D(request) [cell block] )      any number
//! server:  frame( D(ResponseHeader) [D(result) [cell block]] )    in any order; the header alone after an error
//! ```
//!
//! `frame` and `D` are those of V9. A connection serves one service, and has no version and no ping. A client
//! may first ask the server about itself: see [`preflight`].

mod client;
pub(crate) mod exception;
mod header;
mod preamble;
mod preflight;
mod server;

use super::v4::sasl::Sasl;
use super::{Accepting, ClientCodec, ClientSasl, Dialect, Opening, Rules, ServerCodec, secured};
use crate::Result;
use crate::engine::EngineKind;
use crate::table::{Method, Table};
use crate::wire::Wire;

pub(super) use exception::{ACCESS_DENIED, is_foreign_preamble};

const SASL: ClientSasl = ClientSasl { preamble: preamble::write, framing: &Sasl::Client };

impl Dialect {
    /// HBase 2's. It carries the `protobuf` engine and [cells](crate::cells::WithCells). A protocol's name is its
    /// service's, without the package.
    pub const HBASE_2: Self = Self::built_in(&HBase2 { cluster_id: None });

    /// [`HBASE_2`](Self::HBASE_2) for a server that belongs to a cluster, and gives its id to the clients that ask.
    pub fn hbase_2(cluster_id: impl Into<String>) -> Self {
        Self::custom(HBase2 { cluster_id: Some(cluster_id.into()) })
    }
}

struct HBase2 {
    cluster_id: Option<String>,
}

impl Rules for HBase2 {
    fn name(&self) -> &'static str {
        "HBase 2"
    }

    fn carries(&self, engine: EngineKind) -> bool {
        engine == EngineKind::Protobuf
    }

    fn frames_replies(&self) -> bool {
        true
    }

    fn sasl(&self) -> Option<ClientSasl> {
        Some(SASL)
    }

    /// The connection header names the service, and a codec if the protocol has use for one.
    fn connection_key(&self, table: &Table, _method: Option<&Method>) -> String {
        format!("{} {}", table.has_cells(), table.name)
    }

    fn preflight(&self, opening: &Opening, wire: &mut Wire) -> Result<Option<Box<dyn ClientCodec>>> {
        let preflight = opening.login.as_ref().and_then(|login| preflight::Preflight::start(login, &mut wire.output));
        Ok(preflight.map(|codec| Box::new(codec) as _))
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
        Box::new(server::Server::new(accepting, self.cluster_id.clone()))
    }
}
