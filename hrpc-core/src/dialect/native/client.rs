//! The client's side of Native.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::channel::{Channel, Features, read_stream_frame};
use super::frame::{self, Frame};
use super::handshake::{Hello, Welcome};
use super::{call, failure, read_servers_preamble};
use crate::dialect::{ClientCodec, ClientEvent, Opening, OutgoingCall, Session};
use crate::payload::Payload;
use crate::stream::StreamFrame;
use crate::table::{Method, MethodId, Table};
use crate::user::User;
use crate::wire::{Output, Wire};
use crate::{Error, ErrorKind, Result};

pub(super) struct Client {
    table: Arc<Table>,
    limit: usize,
    checks_version: bool,
    /// Whether the server has agreed to send Serving frames.
    hears_serving: bool,
    phase: Phase,
    channel: Channel,
    codes_by_name: HashMap<String, u64>,
    codes_by_id: FxHashMap<MethodId, u64>,
    /// Reused for each call.
    head: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Preamble,
    Welcome,
    Open,
}

impl Client {
    pub(super) fn open(opening: &Opening, user: Option<&User>, output: &mut Output) -> Result<Self> {
        let table = &opening.table;
        let hello = Hello {
            protocol: &table.name,
            version: table.version,
            engine: table.engine.name(),
            frame_limit: opening.limits.frame,
            user: user.cloned(),
            any_version: !opening.check_version,
            watches_serving: opening.watches_serving,
            features: Features { streams: true, pieces: true },
        };
        frame::write(output, 0, frame::HELLO, 0, &hello.encode(), &Payload::default())?;
        Ok(Self {
            table: table.clone(),
            limit: opening.limits.frame,
            checks_version: opening.check_version,
            hears_serving: false,
            // Authentication has read the server's preamble.
            phase: if opening.login.is_some() { Phase::Welcome } else { Phase::Preamble },
            channel: Channel::default(),
            codes_by_name: HashMap::new(),
            codes_by_id: FxHashMap::default(),
            head: Vec::new(),
        })
    }

    fn welcomed(&mut self, welcome: Welcome<'_>) -> ClientEvent {
        if self.checks_version && welcome.version != self.table.version {
            return ClientEvent::Refused(Error::mismatch(&self.table.name, self.table.version, welcome.version));
        }
        (self.phase, self.hears_serving) = (Phase::Open, welcome.serving.is_some());
        (self.channel.peer_limit, self.channel.features) = (welcome.frame_limit, welcome.features);
        self.codes_by_name = welcome.methods.into_iter().map(str::to_owned).zip(1..).collect();
        ClientEvent::Ready(Session {
            window: welcome.window,
            server_id: welcome.server_id,
            is_serving: welcome.serving != Some(false),
            batch_limit: self.channel.batch_limit(),
        })
    }

    fn failure(&self, payload: Result<Bytes>) -> Result<Error> {
        failure::decode(&payload?, &self.table.name, self.table.version)
    }

    /// A method that the server did not list goes by name, for it to refuse or to take as a raw call.
    fn code(&mut self, method: &Method) -> u64 {
        let look_up = || self.codes_by_name.get(&*method.name).copied().unwrap_or(call::BY_NAME);
        if method.is_raw() { look_up() } else { *self.codes_by_id.entry(method.id).or_insert_with(look_up) }
    }
}

impl ClientCodec for Client {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>> {
        if self.phase == Phase::Preamble {
            if !read_servers_preamble(&mut wire.input)? {
                return Ok(None);
            }
            self.phase = Phase::Welcome;
        }
        let Some(Frame { kind, id, payload }) = self.channel.read(wire, self.limit)? else { return Ok(None) };
        let unreadable = |error: Error| error.with_may_have_run(true);
        Ok(Some(match (self.phase, kind) {
            (Phase::Open, frame::REPLY) => {
                ClientEvent::Reply { id, outcome: payload.map(Into::into).map_err(unreadable) }
            }
            (_, frame::ERROR) if id == 0 => return Err(self.failure(payload)?),
            (Phase::Open, frame::ERROR) => {
                ClientEvent::Reply { id, outcome: Err(self.failure(payload).unwrap_or_else(unreadable)) }
            }
            (Phase::Open, _) if self.channel.is_stream_frame(kind) => {
                ClientEvent::Stream(id, read_stream_frame(kind, payload)?)
            }
            (Phase::Open, frame::SERVING) if self.hears_serving => ClientEvent::Serving(id == 1),
            (Phase::Open, frame::GOING_AWAY) => ClientEvent::GoingAway { last: id },
            (Phase::Welcome, frame::WELCOME) => self.welcomed(Welcome::decode(&payload?)?),
            (_, frame::PONG | frame::FIRST_OPTIONAL..) => ClientEvent::Handled,
            _ => return Err(frame::unexpected(kind)),
        }))
    }

    fn write_call(&mut self, output: &mut Output, id: u64, call: OutgoingCall<'_>) -> Result<()> {
        if call.method.streams.any() && !self.channel.features.streams {
            let (protocol, method) = (&call.table.name, &call.method.name);
            let message =
                format_args!("{protocol}.{method} has a stream, and the server's release of hrpc has no streams");
            return Err(Error::of(ErrorKind::UnknownMethod, message));
        }
        let code = self.code(call.method);
        self.head.clear();
        call::write_head(&mut self.head, code, &call)?;
        self.channel
            .write(output, frame::CALL, id, &self.head, call.arguments)
            .map_err(|error| error.context("the server would refuse the call"))
    }

    fn write_ping(&mut self, output: &mut Output) {
        frame::write_signal(output, frame::PING, 0);
    }

    fn write_probe(&mut self, output: &mut Output) -> bool {
        self.write_ping(output);
        true
    }

    fn write_cancel(&mut self, output: &mut Output, id: u64) {
        output.drop_pieces_of(id);
        frame::write_signal(output, frame::CANCEL, id);
    }

    fn write_stream(&mut self, output: &mut Output, id: u64, frame: StreamFrame) {
        self.channel.write_stream(output, id, frame);
    }

    fn explain_eof(&self) -> Option<&'static str> {
        (self.phase == Phase::Preamble)
            .then_some("it is shutting down, or does not speak Native, as no Java server does")
    }
}
