//! What travels with a call besides its arguments and its result. Each dialect carries what it can.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::StateId;
use crate::payload::Payload;

/// What a call keeps through reconnects and failover, so that a retry cache can know it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallIds {
    /// Random, one for each client.
    pub client: [u8; 16],
    /// Counts that client's calls.
    pub call: u64,
    /// How many attempts came before this one.
    pub retry: u32,
    /// On a repeat whose earlier attempt may have run: how long ago the first was made.
    pub age: Option<Duration>,
}

/// What a caller attached.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// Keys and values, on Native.
    pub metadata: Vec<(String, String)>,
    /// Hadoop's label for audit logs, on Native and V9.
    pub caller_context: Option<String>,
    /// The newest state that the caller has seen, on V9.
    pub state: StateId,
    /// Which of the server's queues it asks for, on HBase 2.
    pub priority: Option<u32>,
    /// Whether the caller named a codec for cell blocks, on HBase 2.
    pub accepts_cells: bool,
}

impl Extras {
    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        let entries = self.metadata.iter().map(|(key, value)| size_of::<(String, String)>() + key.len() + value.len());
        entries.sum::<usize>()
            + self.caller_context.as_ref().map_or(0, String::len)
            + self.state.federated.as_ref().map_or(0, Bytes::len)
    }
}

/// What a call that succeeded gives.
#[derive(Clone, Debug, Default)]
pub struct Response {
    /// What the server attached.
    pub extras: Option<Arc<ReplyExtras>>,
    /// The result, as the engine encoded it.
    pub payload: Payload,
}

/// What a server attached to a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReplyExtras {
    /// How far the server's state has got, on V9.
    pub state: StateId,
}

impl From<Payload> for Response {
    #[inline]
    fn from(payload: Payload) -> Self {
        Self { extras: None, payload }
    }
}

impl From<Bytes> for Response {
    #[inline]
    fn from(result: Bytes) -> Self {
        Payload::from(result).into()
    }
}

/// How much a client may have unanswered on one connection, if it wants to be sure of being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Calls.
    pub calls: usize,
    /// The bytes of their arguments. One call may always be sent, whatever its size.
    pub bytes: usize,
}

impl Window {
    /// For dialects that state none.
    pub const UNLIMITED: Self = Self { calls: usize::MAX, bytes: usize::MAX };
}
