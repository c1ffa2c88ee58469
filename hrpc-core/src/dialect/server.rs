//! The server's side of the seam.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::{CallIds, Extras, Response, Window};
use crate::catalog::{Catalog, Routes};
use crate::engine::EngineKind;
use crate::format::Limits;
use crate::payload::Payload;
use crate::security::mechanism::Blocking;
use crate::security::{Authentication, Authenticator};
use crate::stream::StreamFrame;
use crate::user::User;
use crate::wire::{Output, Wire};
use crate::{Error, Result};

/// The server's side of one connection.
pub trait ServerCodec: Send {
    /// Decodes the next event; `None` if that takes more input. It answers by itself what needs no
    /// handler: the handshake, `getProtocolVersion`, pings.
    ///
    /// After an error, what it has written is sent and the connection is closed.
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>>;

    /// Turns away the caller of the [`ServerEvent::Opened`] that was just read. Reading on tells it why, and fails.
    fn refuse(&mut self, refusal: Error);

    /// Sets the size past which a call is skipped as it arrives, and given with an error as its target.
    fn set_frame_limit(&mut self, bytes: usize);

    /// Writes a result. If it refuses, having written nothing, the caller is sent that error instead.
    fn write_reply(&mut self, output: &mut Output, header: &CallHeader, response: &Response) -> Result<()>;

    /// Writes the failure of one call, from [`Error::class`], [`Error::message`] and what else it can carry.
    fn write_error(&mut self, output: &mut Output, header: &CallHeader, error: &Error);

    /// The longest batch of items that the client takes, if it takes streams.
    fn batch_limit(&self) -> Option<usize> {
        None
    }

    /// Writes a frame of a stream of call `id`. Only a dialect that has a `batch_limit` is asked to.
    fn write_stream(&mut self, _output: &mut Output, _id: u64, _frame: StreamFrame) {}

    /// Whether it has accepted a call that has not all arrived.
    fn awaits_calls(&self) -> bool {
        false
    }

    /// Says whether the server is serving, if the client has asked to know. It may be called before the handshake.
    fn write_serving(&mut self, _output: &mut Output, _is_serving: bool) {}

    /// Says that no further call is accepted, if the dialect can. It then gives no more [`ServerEvent::Call`].
    fn write_going_away(&mut self, _output: &mut Output) {}

    /// Shows that the server lives although it has not got to the client's pings, if the dialect can.
    fn write_heartbeat(&mut self, _output: &mut Output) {}
}

/// What the server brings to a connection.
#[derive(Clone, Debug)]
pub struct Accepting {
    /// What it serves.
    pub catalog: Arc<Catalog>,
    /// Its limits.
    pub limits: Limits,
    /// The window to state, if the dialect can.
    pub window: Window,
    /// See [`Session::server_id`](super::Session::server_id).
    pub server_id: u64,
    /// Whom it admits. A codec must have its consent before it answers anything.
    pub authenticator: Authenticator,
}

/// What a client said.
#[derive(Debug)]
pub enum ServerEvent {
    /// The caller is known, and has been told nothing yet. Unless it is [refused](ServerCodec::refuse), calls follow.
    Opened(Box<Caller>),
    /// A call, which must get exactly one reply.
    Call(IncomingCall),
    /// Nobody waits for the call with this [`CallHeader::id`] any more.
    Cancel(u64),
    /// A frame of a stream of the call with this id.
    Stream(u64, StreamFrame),
    /// A step of the handshake, to be run off the async threads before the next read.
    Blocking(Blocking),
    /// Something that the codec dealt with itself.
    Handled,
}

/// Who is on the other end.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The user, if the client named one or proved to be one.
    pub user: Option<User>,
    /// How far that can be believed.
    pub authentication: Authentication,
    /// The one protocol that can be called on the connection, if the dialect confines it so.
    pub protocol: Option<String>,
    /// Whether the client was told the window, and sends pings that need an answer.
    pub windowed: bool,
    /// Whether its values are JSON, whatever the engine of the protocol that it calls.
    pub is_json: bool,
}

/// A call whose arguments are not decoded yet.
#[derive(Debug)]
pub struct IncomingCall {
    /// What its reply must repeat.
    pub header: CallHeader,
    /// What it is for, or the error to answer it with.
    pub target: Result<Target>,
    /// As the engine encoded them.
    pub arguments: Payload,
    /// How long the caller will wait.
    pub timeout: Option<Duration>,
    /// What the caller attached.
    pub extras: Option<Arc<Extras>>,
}

/// What names a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallHeader {
    /// Its id on this connection.
    pub id: u64,
    /// Its ids beyond this connection, if it has any.
    pub ids: Option<CallIds>,
}

/// What a call is for.
#[derive(Debug)]
pub enum Target {
    /// One of these methods.
    Methods(Routes),
    /// Something that the server has no method for: see [`Catalog::takes_raw`].
    Raw(Box<RawTarget>),
}

/// A method as the caller named it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawTarget {
    /// The protocol's name.
    pub protocol: String,
    /// The protocol's version.
    pub version: i64,
    /// The method's name.
    pub method: String,
    /// How the arguments are encoded.
    pub engine: EngineKind,
}

impl IncomingCall {
    /// A call that carries nothing but its id and arguments.
    pub fn new(id: u64, target: Result<Target>, arguments: Bytes) -> Self {
        Self { header: CallHeader { id, ids: None }, target, arguments: arguments.into(), timeout: None, extras: None }
    }
}
