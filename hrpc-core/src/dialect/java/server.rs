//! The server's side.

use std::ops::ControlFlow::{Break, Continue};

use bytes::{BufMut, Bytes, BytesMut};

use super::{Framing, GET_PROTOCOL_VERSION, Status, exception, frame};
use crate::dialect::authenticating::{Asked, Authenticating};
use crate::dialect::{
    Accepting, CallHeader, Caller, IncomingCall, RawTarget, Response, ServerCodec, ServerEvent, Target,
};
use crate::engine::{Decode, Engine, EngineKind, Writable};
use crate::payload::Payload;
use crate::reader::Reader;
use crate::security::Verified;
use crate::user::User;
use crate::wire::{Output, Wire};
use crate::writer::Writer;
use crate::{Error, Result};

/// Reads what a client sends before its first call.
pub(in crate::dialect) trait Greeting: Send + 'static {
    /// Reads how the client asks to be authenticated, before anything is [`read`](Self::read). By default it leaves
    /// the preamble in the input.
    fn read_start(_wire: &mut Wire) -> Result<Option<Asked>> {
        Ok(Some(Asked::Simple))
    }

    /// `None` if it takes more input. The client is told of an error.
    fn read(&mut self, wire: &mut Wire) -> Result<Option<Header>>;
}

/// What a client says of its connection.
pub(in crate::dialect) struct Header {
    /// `None` if the dialect names none, so that a call may be for any service.
    pub(in crate::dialect) protocol: Option<String>,
    pub(in crate::dialect) user: Option<User>,
}

pub(in crate::dialect) struct Server<F, G> {
    framing: F,
    accepting: Accepting,
    greeting: G,
    authenticating: Authenticating,
    verified: Option<Verified>,
    /// `None` until the greeting is over.
    scope: Option<Scope>,
    refusal: Option<Error>,
}

/// What the calls of a connection are for.
struct Scope {
    /// Empty if the dialect names none.
    protocol: String,
    /// An unknown protocol fails each call, which tells the client more than Java's hanging up does.
    entry: Option<Result<usize>>,
}

impl<F: Framing, G: Greeting> Server<F, G> {
    pub(in crate::dialect) fn new(framing: F, greeting: G, accepting: Accepting) -> Self {
        let authenticating = Authenticating::Start;
        Self { framing, accepting, greeting, authenticating, verified: None, scope: None, refusal: None }
    }

    fn greet(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        if let Some(refusal) = &self.refusal {
            return if F::HAS_FATAL { Err(refusal.clone()) } else { self.refuse_first_call(wire, refusal) };
        }
        let verified = match &self.verified {
            Some(verified) => verified,
            None => match self.authenticating.advance(wire, &self.accepting, G::read_start)? {
                Break(event) => return Ok(event),
                Continue(verified) => self.verified.insert(verified),
            },
        };
        let Some(Header { protocol, user }) = self.greeting.read(wire)? else { return Ok(None) };
        let caller = Caller { protocol: protocol.clone(), ..verified.identify(user)? };
        let entry = protocol.as_ref().map(|protocol| self.accepting.catalog.newest(EngineKind::Writable, protocol));
        self.scope = Some(Scope { protocol: protocol.unwrap_or_default(), entry });
        Ok(Some(ServerEvent::Opened(Box::new(caller))))
    }

    /// The only way to tell a client that knows no fatal reply.
    fn refuse_first_call(&self, wire: &mut Wire, refusal: &Error) -> Result<Option<ServerEvent>> {
        let Some(id) = frame::peek_length(&mut wire.input)?.and_then(|_| frame::peek_i32(&mut wire.input, 4)) else {
            return Ok(None);
        };
        exception::write(self.begin_reply(&mut wire.output, id, Status::Error), refusal.class(), &refusal.message());
        Err(refusal.clone())
    }

    fn read_call(&self, wire: &mut Wire, Scope { protocol, entry }: &Scope) -> Result<Option<ServerEvent>> {
        let Accepting { catalog, limits, .. } = &self.accepting;
        let Some(length) = frame::peek_length(&mut wire.input)? else { return Ok(None) };
        if length < 4 {
            return Err(Error::dialect(format_args!("a call of {length} bytes has no room for its id")));
        }
        let Some(id) = frame::peek_i32(&mut wire.input, 4) else { return Ok(None) };
        let id = u64::from(id.cast_unsigned());
        let call = |target, arguments| Ok(Some(ServerEvent::Call(IncomingCall::new(id, target, arguments))));
        if let Err(error) = limits.check_frame(length) {
            wire.input.discard(4 + length);
            return call(Err(error), Bytes::new());
        }
        let Some(mut body) = frame::take(&mut wire.input, length) else { return Ok(None) };
        let mut reader = self.reader(body.split_off(4));
        let method = match self.framing.read_method(&mut reader) {
            Ok(method) => method,
            Err(error) => return call(Err(error.context("the method's name")), Bytes::new()),
        };
        let arguments = reader.into_unread();

        let routes = if method == GET_PROTOCOL_VERSION
            && let Ok(asked) = self.protocol_asked_about(&arguments)
        {
            match self.version_of(&asked) {
                Ok(version) => {
                    self.write_success(&mut wire.output, id, &version.into());
                    return Ok(Some(ServerEvent::Handled));
                }
                Err(error) => Err(error),
            }
        } else if let Some(entry) = entry {
            entry.clone().and_then(|entry| catalog.routes(entry, &method))
        } else {
            catalog.routes_anywhere(EngineKind::Writable, &method)
        };
        if routes.is_err() && catalog.takes_raw {
            // These calls carry no version.
            let raw = RawTarget { protocol: protocol.to_owned(), version: 0, method, engine: EngineKind::Writable };
            return call(Ok(Target::Raw(Box::new(raw))), arguments);
        }
        call(routes.map(Target::Methods), arguments)
    }

    fn protocol_asked_about(&self, arguments: &Bytes) -> Result<String> {
        let mut reader = self.reader(arguments.clone());
        Writable::argument_count(&mut reader, 2)?;
        let protocol = <String as Decode<Writable>>::decode_argument(&mut reader)?;
        // The client compares the versions, so its own is of no use here.
        <i64 as Decode<Writable>>::decode_argument(&mut reader)?;
        Ok(protocol)
    }

    fn version_of(&self, protocol: &str) -> Result<Bytes> {
        let catalog = &self.accepting.catalog;
        let entry = catalog.newest(EngineKind::Writable, protocol)?;
        let mut writer = Writer::with_format(self.framing.format(self.accepting.limits));
        writer.write_object(&catalog.entries()[entry].table.version)?;
        writer.finish()
    }

    fn reader(&self, bytes: Bytes) -> Reader {
        Reader::with_format(bytes, self.framing.format(self.accepting.limits))
    }

    fn write_success(&self, output: &mut Output, id: u64, result: &Payload) {
        self.begin_reply(output, id as i32, Status::Success);
        output.append_payload(result);
    }

    fn begin_reply<'a>(&self, output: &'a mut Output, id: i32, status: Status) -> &'a mut BytesMut {
        let tail = output.tail();
        tail.put_i32(id);
        self.framing.write_status(tail, status);
        tail
    }
}

impl<F: Framing, G: Greeting> ServerCodec for Server<F, G> {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        if let Some(scope) = &self.scope {
            return self.read_call(wire, scope);
        }
        self.greet(wire).inspect_err(|error| {
            // A client that waits for a SASL reply expects no call id in it.
            if self.verified.is_none() && matches!(self.authenticating, Authenticating::Sasl(_)) {
                wire.output.tail().put_i32(Status::Error as i32);
            } else if F::HAS_FATAL {
                self.begin_reply(&mut wire.output, -1, Status::Fatal);
            } else {
                return;
            }
            exception::write(wire.output.tail(), error.class(), &error.message());
        })
    }

    fn refuse(&mut self, refusal: Error) {
        (self.scope, self.refusal) = (None, Some(refusal));
    }

    fn set_frame_limit(&mut self, bytes: usize) {
        self.accepting.limits.frame = bytes;
    }

    fn write_reply(&mut self, output: &mut Output, header: &CallHeader, response: &Response) -> Result<()> {
        self.write_success(output, header.id, &response.payload);
        Ok(())
    }

    fn write_error(&mut self, output: &mut Output, header: &CallHeader, error: &Error) {
        let buffer = self.begin_reply(output, header.id as i32, Status::Error);
        exception::write_thrown(buffer, error, self.accepting.limits.frame);
    }
}
