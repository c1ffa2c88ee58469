//! Dialects: how a connection frames calls. One client and one server speak them all through this seam.

mod authenticating;
#[expect(clippy::exhaustive_structs, reason = "internal")]
mod call;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
mod client;
mod frame;
mod hbase;
pub(crate) mod hbase2;
#[expect(clippy::exhaustive_enums, reason = "internal")]
pub mod inquiry;
mod java;
mod native;
mod secured;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
mod server;
mod state;
pub mod stranger;
mod v3;
mod v4;
mod v9;

use std::fmt;
use std::sync::Arc;

pub use call::{CallIds, Extras, ReplyExtras, Response, Window};
pub use client::{ClientCodec, ClientEvent, Opening, OutgoingCall, Session};
pub use hbase::HBaseRelease;
pub use secured::ClientSasl;
pub use server::{Accepting, CallHeader, Caller, IncomingCall, RawTarget, ServerCodec, ServerEvent, Target};
pub use state::StateId;

use crate::Result;
use crate::engine::EngineKind;
use crate::format::Objects;
use crate::table::{Method, Table};
use crate::wire::Wire;

/// How a connection frames its calls.
///
/// A client picks one, or leaves that to the protocol's engine. A server tells them apart by their
/// first bytes, and serves all on one port.
#[derive(Clone)]
pub struct Dialect(Kind);

#[derive(Clone)]
enum Kind {
    BuiltIn(&'static dyn Rules),
    Custom(Arc<dyn Rules>),
}

/// What is particular to one dialect.
pub trait Rules: Send + Sync {
    /// Its name, for messages and metrics.
    fn name(&self) -> &'static str;

    /// Whether it can carry the values of `engine`.
    fn carries(&self, engine: EngineKind) -> bool;

    /// How the `writable` engine spells values on it.
    fn objects(&self) -> Objects {
        Objects::default()
    }

    /// Whether replies have a length. If not, the client must decode each to find its end.
    fn frames_replies(&self) -> bool;

    /// Its SASL. If it has none, a client with credentials must not use it unless it may do without them.
    fn sasl(&self) -> Option<ClientSasl> {
        None
    }

    /// Where a repeat of an `at_most_once` call is answered from a retry cache.
    fn retry_cache(&self) -> CacheScope {
        CacheScope::Nowhere
    }

    /// Whether a server answers pings, so that silence after one means that it is gone.
    fn answers_pings(&self) -> bool {
        false
    }

    /// Whether calls and replies carry a [`StateId`], which reads from observers need.
    fn carries_state_id(&self) -> bool {
        false
    }

    /// Whether a reply bears its call's [`CallIds::call`]. Each client counts those from zero, so calls under
    /// different client ids must not share a connection.
    fn replies_by_call_id(&self) -> bool {
        false
    }

    /// Calls to one address by one user share a connection if their keys are equal. With no `method`,
    /// it is the connection that making a proxy opens.
    fn connection_key(&self, table: &Table, _method: Option<&Method>) -> String {
        format!("{} {} {}", table.engine, table.version, table.name)
    }

    /// Starts a conversation that must reach [`ClientEvent::Ready`], on a connection of its own, before
    /// the real one is opened.
    fn preflight(&self, _opening: &Opening, _wire: &mut Wire) -> Result<Option<Box<dyn ClientCodec>>> {
        Ok(None)
    }

    /// Starts the client's side of a connection, by writing its first bytes.
    fn open(&self, opening: &Opening, wire: &mut Wire) -> Result<Box<dyn ClientCodec>>;

    /// Whether a connection that starts with `first` is of this dialect; `None` if it takes more to tell.
    fn recognises(&self, first: &[u8]) -> Option<bool>;

    /// Starts the server's side of a connection that it recognised. The first bytes are still in the input.
    fn accept(&self, accepting: Accepting) -> Box<dyn ServerCodec>;
}

/// Where a repeat of an `at_most_once` call is answered from a retry cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "internal")]
pub enum CacheScope {
    /// The dialect carries no ids for it.
    Nowhere,
    /// By the server process that got the first attempt: see [`Session::server_id`].
    SameServer,
    /// By any server at the address.
    Anywhere,
}

#[doc(hidden)]
impl Dialect {
    pub const fn built_in(rules: &'static dyn Rules) -> Self {
        Self(Kind::BuiltIn(rules))
    }

    pub fn custom(rules: impl Rules + 'static) -> Self {
        Self(Kind::Custom(Arc::new(rules)))
    }

    /// What a server speaks without being told, in the order it tries them. The first that carries an
    /// engine is that engine's default.
    pub fn standard() -> Vec<Self> {
        vec![Self::NATIVE, Self::V4, Self::V3, Self::V9, Self::HBASE_2]
    }

    #[inline]
    pub fn rules(&self) -> &dyn Rules {
        match &self.0 {
            Kind::BuiltIn(rules) => *rules,
            Kind::Custom(rules) => &**rules,
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rules().name())
    }
}

impl fmt::Debug for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether `first` starts with `prefix`; `None` if it is too short to tell.
pub fn starts_with(first: &[u8], prefix: &[u8]) -> Option<bool> {
    if first.len() < prefix.len() && prefix.starts_with(first) { None } else { Some(first.starts_with(prefix)) }
}
