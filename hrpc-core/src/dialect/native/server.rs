//! The server's side of Native.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use bytes::{Buf, Bytes};
use smallvec::smallvec;

use super::call::{self, Head};
use super::channel::{Channel, read_stream_frame};
use super::frame::{self, Frame};
use super::handshake::{Hello, Welcome};
use super::sasl::Sasl;
use super::{PREAMBLE, engine_named};
use crate::catalog::Route;
use crate::dialect::authenticating::{Asked, Authenticating};
use crate::dialect::{
    Accepting, CallHeader, Caller, IncomingCall, RawTarget, Response, ServerCodec, ServerEvent, Target,
};
use crate::engine::EngineKind;
use crate::payload::Payload;
use crate::security::Verified;
use crate::stream::StreamFrame;
use crate::wire::{Output, Wire};
use crate::{Error, ErrorKind, Result};

/// With this much waiting to be sent, a pong would prove nothing that those bytes will not.
const PONG_BACKLOG: usize = 64 << 10;

/// More than a window holds of calls that are long enough to be cut up.
const MOST_ANNOUNCED: usize = 1 << 14;

pub(super) struct Server {
    accepting: Accepting,
    phase: Phase,
    channel: Channel,
    /// The calls that were accepted, and whose frames are yet to come in pieces.
    announced: BTreeSet<u64>,
    last_call: u64,
    going_away: bool,
    /// Whether the client speaks JSON to a protocol of another engine.
    errors_in_json: bool,
    is_serving: bool,
    /// Whether the client has asked for Serving frames.
    tells_serving: bool,
}

enum Phase {
    Preamble,
    Authenticating(Authenticating),
    Hello(Verified),
    /// Holds the Hello, which is not answered before the server has had its say on the caller.
    Named(Bytes),
    Refused(Error),
    Open(Served),
}

/// The protocol that the client named.
struct Served {
    /// `None` if the server lacks it, and takes its calls raw.
    entry: Option<usize>,
    named: RawTarget,
}

impl Server {
    pub(super) fn new(accepting: Accepting) -> Self {
        Self {
            accepting,
            phase: Phase::Preamble,
            channel: Channel::default(),
            announced: BTreeSet::new(),
            last_call: 0,
            going_away: false,
            errors_in_json: false,
            is_serving: true,
            tells_serving: false,
        }
    }

    fn next_event(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        let limit = match &mut self.phase {
            Phase::Preamble => return self.read_preamble(wire),
            Phase::Authenticating(stage) => match stage.advance(wire, &self.accepting, peek_first_frame)? {
                Break(event) => return Ok(event),
                Continue(verified) => {
                    self.phase = Phase::Hello(verified);
                    return Ok(Some(ServerEvent::Handled));
                }
            },
            Phase::Hello(_) => 0,
            Phase::Named(hello) => {
                let hello = hello.clone();
                self.welcome(Hello::decode(&hello)?, &mut wire.output)?;
                if self.going_away {
                    self.write_going_away(&mut wire.output);
                }
                return Ok(Some(ServerEvent::Handled));
            }
            Phase::Refused(refusal) => return Err(refusal.clone()),
            Phase::Open(_) => self.accepting.limits.frame,
        };
        let Some(Frame { kind, id, payload }) = self.channel.read(wire, limit)? else { return Ok(None) };
        Ok(Some(match (&self.phase, kind) {
            (Phase::Open(_), frame::ANNOUNCE) if self.channel.features.pieces => {
                if self.announced.len() == MOST_ANNOUNCED {
                    return Err(Error::dialect(format_args!("announced calls are over the limit of {MOST_ANNOUNCED}")));
                }
                if self.accept(id)? {
                    self.announced.insert(id);
                }
                ServerEvent::Handled
            }
            (Phase::Open(_), frame::CALL) => {
                let is_accepted = self.announced.remove(&id) || self.accept(id)?;
                let (true, Phase::Open(served)) = (is_accepted, &self.phase) else {
                    return Ok(Some(ServerEvent::Handled));
                };
                return Ok(Some(ServerEvent::Call(self.read_call(served, id, payload))));
            }
            (Phase::Open(_), frame::CANCEL) => {
                self.channel.abandon(wire, id);
                if !self.announced.remove(&id) {
                    return Ok(Some(ServerEvent::Cancel(id)));
                }
                let cancelled = Error::of(ErrorKind::Timeout, "the call was cancelled before it had arrived");
                ServerEvent::Call(IncomingCall::new(id, Err(cancelled), Bytes::new()))
            }
            (Phase::Open(_), _) if self.channel.is_stream_frame(kind) => {
                ServerEvent::Stream(id, read_stream_frame(kind, payload)?)
            }
            (Phase::Open(_), frame::PING) => {
                self.write_heartbeat(&mut wire.output);
                ServerEvent::Handled
            }
            (Phase::Hello(verified), frame::HELLO) => {
                let payload = payload?;
                let hello = Hello::decode(&payload)?;
                let (caller, protocol) = (verified.identify(hello.user)?, Some(hello.protocol.to_owned()));
                let is_json = hello.engine == EngineKind::Json.name();
                self.phase = Phase::Named(payload);
                ServerEvent::Opened(Box::new(Caller { protocol, windowed: true, is_json, ..caller }))
            }
            (_, frame::FIRST_OPTIONAL..) => ServerEvent::Handled,
            _ => return Err(frame::unexpected(kind)),
        }))
    }

    /// Says whether the call is taken.
    #[inline]
    fn accept(&mut self, id: u64) -> Result<bool> {
        if self.going_away {
            return Ok(false);
        }
        if id <= self.last_call {
            return Err(Error::dialect(format_args!("call id {id} does not come after {}", self.last_call)));
        }
        self.last_call = id;
        Ok(true)
    }

    fn read_preamble(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        let Some(preamble) = wire.input.take(PREAMBLE.len()) else { return Ok(None) };
        wire.output.tail().extend_from_slice(PREAMBLE);
        self.phase = Phase::Authenticating(Authenticating::Start);
        if preamble != PREAMBLE[..] {
            return Err(Error::dialect("the preamble does not end in an empty line"));
        }
        Ok(Some(ServerEvent::Handled))
    }

    fn welcome(&mut self, hello: Hello<'_>, output: &mut Output) -> Result<()> {
        let Accepting { catalog, limits, window, server_id, .. } = &self.accepting;
        self.channel.peer_limit = hello.frame_limit;
        let engine = engine_named(hello.engine)
            .ok_or_else(|| Error::of(ErrorKind::UnknownProtocol, format_args!("unknown engine {}", hello.engine)))?;
        let mut found = catalog.exact(engine, hello.protocol, hello.version);
        if hello.any_version {
            found = found.or_else(|_| catalog.newest(engine, hello.protocol));
        }
        let entry = if catalog.takes_raw { found.ok() } else { Some(found?) };
        let table = entry.map(|entry| &catalog.entries()[entry].table);
        let welcome = Welcome {
            version: table.map_or(hello.version, |table| table.version),
            frame_limit: limits.frame,
            window: *window,
            server_id: *server_id,
            methods: table.iter().flat_map(|table| &table.methods).map(|method| &*method.name).collect(),
            features: hello.features,
            serving: hello.watches_serving.then_some(self.is_serving),
        };
        self.tells_serving = hello.watches_serving;
        self.channel.features = hello.features;
        self.errors_in_json = table.is_some_and(|table| table.engine != engine);
        frame::write(output, hello.frame_limit, frame::WELCOME, 0, &welcome.encode(), &Payload::default())?;
        let named =
            RawTarget { protocol: hello.protocol.into(), version: hello.version, method: String::new(), engine };
        self.phase = Phase::Open(Served { entry, named });
        Ok(())
    }

    #[inline(always)]
    fn read_call(&self, served: &Served, id: u64, payload: Result<Bytes>) -> IncomingCall {
        let unreadable = |error| IncomingCall::new(id, Err(error), Bytes::new());
        let mut payload = match payload {
            Ok(payload) => payload,
            Err(error) => return unreadable(error),
        };
        let mut rest = &payload[..];
        let head = match call::read_head(&mut rest) {
            Ok(head) => head,
            Err(error) => return unreadable(error),
        };
        let target = self.target(served, &head).and_then(|target| self.check_streams(target, head.streams));
        let Head { timeout, ids, extras, .. } = head;
        payload.advance(payload.len() - rest.len());
        let header = CallHeader { id, ids };
        IncomingCall { header, target, arguments: payload.into(), timeout, extras }
    }

    /// Refuses a call whose caller declares other streams than its method has.
    #[inline]
    fn check_streams(&self, target: Target, sent: u64) -> Result<Target> {
        let own = match &target {
            Target::Methods(routes) => call::stream_flags(self.accepting.catalog.method(routes[0]).streams),
            Target::Raw(_) => 0,
        };
        if own == sent && (own == 0 || self.channel.features.streams) {
            return Ok(target);
        }
        let has =
            |flags| ["no stream", "an argument stream", "a result stream", "streams both ways"][flags as usize & 3];
        let sent = if self.channel.features.streams { sent } else { 0 };
        Err(Error::invalid_data(format_args!(
            "the method has {} on the server, and {} for its caller",
            has(own),
            has(sent)
        )))
    }

    #[inline]
    fn target(&self, served: &Served, head: &Head<'_>) -> Result<Target> {
        let catalog = &self.accepting.catalog;
        if head.code != call::BY_NAME {
            let route = served.entry.zip(usize::try_from(head.code - 1).ok());
            return match route.filter(|&(entry, method)| method < catalog.entries()[entry].table.methods.len()) {
                Some((entry, method)) => Ok(Target::Methods(smallvec![Route { entry, method }])),
                None => Err(Error::of(ErrorKind::UnknownMethod, format_args!("no method has code {}", head.code))),
            };
        }
        match served.entry.map(|entry| catalog.routes(entry, head.name)) {
            Some(Ok(routes)) => Ok(Target::Methods(routes)),
            Some(Err(error)) if !catalog.takes_raw => Err(error),
            _ => Ok(Target::Raw(Box::new(RawTarget { method: head.name.to_owned(), ..served.named.clone() }))),
        }
    }
}

impl ServerCodec for Server {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        let event = self.next_event(wire);
        if let Err(error) = &event {
            self.channel.write_failure(&mut wire.output, frame::ERROR, 0, error);
        }
        event
    }

    fn refuse(&mut self, refusal: Error) {
        self.phase = Phase::Refused(refusal);
    }

    fn set_frame_limit(&mut self, bytes: usize) {
        self.accepting.limits.frame = bytes;
    }

    fn write_reply(&mut self, output: &mut Output, header: &CallHeader, response: &Response) -> Result<()> {
        self.channel
            .write(output, frame::REPLY, header.id, &[], &response.payload)
            .map_err(|error| error.context("the client would refuse the reply"))
    }

    fn write_error(&mut self, output: &mut Output, header: &CallHeader, error: &Error) {
        let in_json = self.errors_in_json.then(|| error.clone().in_json());
        self.channel.write_failure(output, frame::ERROR, header.id, in_json.as_ref().unwrap_or(error));
    }

    fn batch_limit(&self) -> Option<usize> {
        self.channel.batch_limit()
    }

    fn write_stream(&mut self, output: &mut Output, id: u64, frame: StreamFrame) {
        let frame = match frame {
            StreamFrame::End(error) if self.errors_in_json => StreamFrame::End(error.map(Error::in_json)),
            frame => frame,
        };
        self.channel.write_stream(output, id, frame);
    }

    fn awaits_calls(&self) -> bool {
        !self.announced.is_empty()
    }

    fn write_serving(&mut self, output: &mut Output, is_serving: bool) {
        if std::mem::replace(&mut self.is_serving, is_serving) != is_serving && self.tells_serving {
            frame::write_signal(output, frame::SERVING, is_serving.into());
        }
    }

    fn write_going_away(&mut self, output: &mut Output) {
        self.going_away = true;
        // A client that is still shaking hands expects no such frame, and is told after its Welcome.
        if matches!(self.phase, Phase::Open(_)) {
            frame::write_signal(output, frame::GOING_AWAY, self.last_call);
        }
    }

    fn write_heartbeat(&mut self, output: &mut Output) {
        if matches!(self.phase, Phase::Open(_)) && output.len() < PONG_BACKLOG {
            frame::write_signal(output, frame::PONG, 0);
        }
    }
}

/// The kind of the first frame says whether the client authenticates.
fn peek_first_frame(wire: &mut Wire) -> Result<Option<Asked>> {
    let asked = |kind| if kind == frame::SASL { Asked::Sasl(None, &Sasl::Server) } else { Asked::Simple };
    Ok(frame::peek_kind(&mut wire.input).map(asked))
}
