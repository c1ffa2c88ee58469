//! The client's side of the seam.

use std::sync::Arc;
use std::time::Duration;

use super::{CallIds, Extras, Response, Window};
use crate::format::Limits;
use crate::payload::Payload;
use crate::security::Login;
use crate::security::mechanism::Blocking;
use crate::stream::StreamFrame;
use crate::table::{Method, Table};
use crate::user::User;
use crate::wire::{Output, Wire};
use crate::{Error, Result};

/// The client's side of one connection.
pub trait ClientCodec: Send {
    /// Decodes the next event; `None` if that takes more input. It may write, to carry a handshake on.
    ///
    /// It is first called before any input. An error ends the connection.
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>>;

    /// The id that the reply to a call will bear. `sequence` counts the calls of this connection from 1.
    fn wire_id(&self, sequence: u64, _ids: &CallIds) -> u64 {
        sequence
    }

    /// Writes a call. An error fails that call alone, and nothing of it may have been written.
    fn write_call(&mut self, output: &mut Output, id: u64, call: OutgoingCall<'_>) -> Result<()>;

    /// Writes a ping.
    fn write_ping(&mut self, output: &mut Output);

    /// Writes something that a working server answers without running a user's method, and says whether the dialect
    /// has such a thing. The answer is read as [`ClientEvent::Handled`].
    fn write_probe(&mut self, _output: &mut Output) -> bool {
        false
    }

    /// Tells the server that nobody waits for call `id` any more, if the dialect can.
    fn write_cancel(&mut self, _output: &mut Output, _id: u64) {}

    /// Notes in `opening` what a [preflight](super::Rules::preflight) has learned, once that is ready.
    fn conclude_preflight(&mut self, _opening: &mut Opening) {}

    /// Writes a frame of a stream of call `id`. Only a dialect whose session has a `batch_limit` is asked to.
    fn write_stream(&mut self, _output: &mut Output, _id: u64, _frame: StreamFrame) {}

    /// What it usually means when a server of this dialect hangs up at this point without a word.
    fn explain_eof(&self) -> Option<&'static str> {
        None
    }
}

/// What a connection is opened for.
#[derive(Clone, Debug)]
pub struct Opening {
    /// The protocol of the proxy that first needed it.
    pub table: Arc<Table>,
    /// Which of its methods did; `None` if it was the making of the proxy.
    pub method: Option<usize>,
    /// Who calls.
    pub user: User,
    /// What to authenticate with, if anything.
    pub login: Option<Login>,
    /// Whether to compare versions before any call goes out.
    pub check_version: bool,
    /// Whether to ask the server to say when it is not serving.
    pub watches_serving: bool,
    /// The client's limits.
    pub limits: Limits,
    /// See [`CallIds::client`].
    pub client_id: [u8; 16],
}

/// What a server said.
#[derive(Debug)]
pub enum ClientEvent {
    /// The handshake is over, the version check included. Calls are written only after this.
    Ready(Session),
    /// The outcome of call `id`. An error says itself whether the call may have run.
    Reply {
        /// See [`ClientCodec::wire_id`].
        id: u64,
        /// Its result.
        outcome: Result<Response>,
    },
    /// The input now starts with the result of call `id`, which only its decoder can find the end of.
    UnframedReply {
        /// See [`ClientCodec::wire_id`].
        id: u64,
    },
    /// A frame of a stream of the call with this id.
    Stream(u64, StreamFrame),
    /// The server has stopped serving, or serves again.
    Serving(bool),
    /// The server takes no call after `last`, and answers those up to it.
    GoingAway {
        /// The sequence number of the last call that it accepted.
        last: u64,
    },
    /// The server refused the connection, and so certainly ran none of the calls that wait.
    Refused(Error),
    /// A step of the handshake, to be run off the async threads before the next read.
    Blocking(Blocking),
    /// Something that needs no action, such as the answer to a ping.
    Handled,
}

/// What the handshake settled.
#[derive(Clone, Copy, Debug)]
pub struct Session {
    /// How much may be unanswered.
    pub window: Window,
    /// Differs for each server process; zero if the dialect has no such thing.
    pub server_id: u64,
    /// The longest batch of items that the server takes, if it takes streams.
    pub batch_limit: Option<usize>,
    /// False if the server has said in the handshake that it is not serving.
    pub is_serving: bool,
}

/// A call to be written.
#[derive(Clone, Copy, Debug)]
pub struct OutgoingCall<'a> {
    /// The proxy's protocol.
    pub table: &'a Table,
    /// One of its methods.
    pub method: &'a Method,
    /// As the engine encoded them.
    pub arguments: &'a Payload,
    /// The time left until its deadline.
    pub timeout: Option<Duration>,
    /// Its ids.
    pub ids: &'a CallIds,
    /// What the caller attached.
    pub extras: Option<&'a Extras>,
}

impl Default for Session {
    /// The session of every Java dialect.
    fn default() -> Self {
        Self { window: Window::UNLIMITED, server_id: 0, batch_limit: None, is_serving: true }
    }
}
