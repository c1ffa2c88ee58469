//! The server's side of a connection.

use std::sync::Arc;

use bytes::{BufMut, Bytes};

use super::exception::{self, ACCESS_DENIED, BAD_AUTH, FATAL, SECURITY_OFF, UNSUPPORTED_CODEC, UNSUPPORTED_COMPRESSOR};
use super::header::{self, Body, Codec, ConnectionHeader, NO_CALL, RequestHeader, ResponseHeader};
use super::preamble::{self, Preamble, REGISTRY};
use crate::dialect::frame::Frame;
use crate::dialect::java::{self, Status};
use crate::dialect::v4::sasl::Sasl;
use crate::dialect::{
    Accepting, CallHeader, Caller, Extras, IncomingCall, RawTarget, Response, ServerCodec, ServerEvent, Target,
};
use crate::engine::EngineKind;
use crate::fields::{Fields, PutFields};
use crate::format::Limits;
use crate::security::message::{Framing, Message, read_counted};
use crate::security::{AuthMethod, Verified};
use crate::wire::{Output, Wire};
use crate::{Error, ErrorKind, Result, class};

pub(super) struct Server {
    accepting: Accepting,
    cluster_id: Option<String>,
    awaited: Awaited,
}

enum Awaited {
    Preamble,
    /// The first token of a client that offers to authenticate.
    Token,
    Header(Verified),
    Calls(Service),
    Refusal(Error),
    /// The client has asked for the cluster's id, which is all that such a connection is for.
    End,
}

/// What the connection header settled.
struct Service {
    name: String,
    /// An unknown service fails each call, which tells the client more than Java's hanging up does.
    entry: Result<usize>,
    codec: Option<Codec>,
    /// Those of the last call. Nearly all calls have the same.
    extras: Arc<Extras>,
}

impl Server {
    pub(super) fn new(accepting: Accepting, cluster_id: Option<String>) -> Self {
        Self { accepting, cluster_id, awaited: Awaited::Preamble }
    }

    fn read_preamble(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        let Some(preamble) = preamble::read(&mut wire.input)? else { return Ok(None) };
        self.awaited = match preamble {
            Preamble::Calls(AuthMethod::Simple) => Awaited::Header(self.admit()?),
            Preamble::Calls(_) => Awaited::Token,
            Preamble::Security => {
                self.admit()?;
                let off = Error::new(SECURITY_OFF, "security is not enabled").with_may_have_run(false);
                exception::write(&mut wire.output, NO_CALL, &off);
                Awaited::Preamble
            }
            Preamble::Registry => {
                self.write_cluster_id(&mut wire.output)?;
                Awaited::End
            }
        };
        Ok(Some(ServerEvent::Handled))
    }

    fn write_cluster_id(&self, output: &mut Output) -> Result<()> {
        let Some(id) = &self.cluster_id else {
            // Java's client takes this refusal for a server that has no id to give, and goes on without one.
            exception::write(output, NO_CALL, &exception::foreign_preamble(&REGISTRY[..4]));
            return Ok(());
        };
        let mut answer = Vec::new();
        answer.put_bytes_field(1, id);
        write_result(output, Limits::HANDSHAKE_FRAME, NO_CALL, &Bytes::from(answer).into())
    }

    /// Has the client go on without authentication, or tells it in SASL's way that it may not.
    fn read_token(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        let verified = match Sasl::Server.read(&mut wire.input).transpose() {
            None => return Ok(None),
            Some(token) => token.and_then(|_| self.admit()),
        };
        self.awaited = Awaited::Header(verified.inspect_err(|refusal| {
            wire.output.tail().put_i32(Status::Error as i32);
            java::exception::write(wire.output.tail(), ACCESS_DENIED, &refusal.message());
        })?);
        Sasl::Server.write(&mut wire.output, &Message::SwitchToSimple);
        Ok(Some(ServerEvent::Handled))
    }

    /// No caller of this dialect is authenticated, whatever it offers.
    fn admit(&self) -> Result<Verified> {
        self.accepting.authenticator.admit_simple().map_err(|_| {
            let message = "this server requires authentication, and authenticates no HBase caller";
            Error::new(class::ACCESS_CONTROL, message).with_kind(ErrorKind::Unauthorized)
        })
    }

    fn read_header(&mut self, wire: &mut Wire, verified: &Verified) -> Result<Option<ServerEvent>> {
        let Some(frame) = read_counted(&mut wire.input, 0, Limits::HANDSHAKE_FRAME)? else { return Ok(None) };
        let ConnectionHeader { user, service, codec: codec_class, compressor } =
            ConnectionHeader::read(Fields(&frame))?;
        let unsupported = |class, message| exception::renamed(&Error::dialect(message), class);
        let codec = Codec::named(codec_class);
        if codec.is_none() && !codec_class.is_empty() {
            return Err(unsupported(UNSUPPORTED_CODEC, format!("the codec {codec_class} is not supported")));
        }
        if !compressor.is_empty() {
            let message = format!("the compressor {compressor} is not supported; unset hbase.client.rpc.compressor");
            return Err(unsupported(UNSUPPORTED_COMPRESSOR, message));
        }
        let caller = Caller { protocol: Some(service.to_owned()), ..verified.identify(user)? };
        let entry = self.accepting.catalog.newest(EngineKind::Protobuf, service);
        let extras = Arc::new(Extras { accepts_cells: codec.is_some(), ..Extras::default() });
        self.awaited = Awaited::Calls(Service { name: service.to_owned(), entry, codec, extras });
        Ok(Some(ServerEvent::Opened(Box::new(caller))))
    }
}

impl Service {
    #[inline]
    fn read_call(&mut self, wire: &mut Wire, accepting: &Accepting) -> Result<Option<ServerEvent>> {
        let Some(frame) = Frame::read(&mut wire.input, accepting.limits.frame)? else { return Ok(None) };
        let (header, rest) = frame.split()?;
        let request = RequestHeader::read(header)?;
        let RequestHeader { call_id, priority, timeout, .. } = request;
        if request.method.is_empty() {
            // Our client probes like this, and must not wait behind calls for the answer.
            exception::write(&mut wire.output, call_id, &Error::invalid_data("the call names no method"));
            return Ok(Some(ServerEvent::Handled));
        }
        let body = rest.and_then(|rest| Body::measure(rest, request.cells, self.codec));
        let (target, body) = match body {
            Ok(body) => (self.target(&request, accepting), body),
            Err(error) => (Err(error), Body::default()),
        };
        if self.extras.priority != priority {
            Arc::make_mut(&mut self.extras).priority = priority;
        }
        let (header, extras) = (CallHeader { id: call_id.into(), ids: None }, Some(self.extras.clone()));
        Ok(Some(ServerEvent::Call(IncomingCall { header, target, arguments: body.take(frame), timeout, extras })))
    }

    #[inline]
    fn target(&self, request: &RequestHeader<'_>, Accepting { catalog, .. }: &Accepting) -> Result<Target> {
        let method = String::from_utf8_lossy(request.method);
        match self.entry.clone().and_then(|entry| catalog.routes(entry, &method)) {
            Err(_) if catalog.takes_raw && request.cells > 0 => {
                Err(Error::invalid_data("a raw call cannot carry cells"))
            }
            Err(_) if catalog.takes_raw => {
                // These calls carry no version.
                let (protocol, method) = (self.name.clone(), method.into_owned());
                Ok(Target::Raw(Box::new(RawTarget { protocol, version: 0, method, engine: EngineKind::Protobuf })))
            }
            routes => routes.map(Target::Methods),
        }
    }
}

impl ServerCodec for Server {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        let event = match &mut self.awaited {
            Awaited::Calls(service) => service.read_call(wire, &self.accepting),
            Awaited::Preamble => self.read_preamble(wire),
            Awaited::Token => return self.read_token(wire),
            Awaited::Header(verified) => {
                let verified = verified.clone();
                self.read_header(wire, &verified)
            }
            Awaited::Refusal(refusal) => Err(refusal.clone()),
            Awaited::End => return Err(Error::of(ErrorKind::Disconnected, "it was only for the cluster's id")),
        };
        event.inspect_err(|error| write_fatal(&mut wire.output, error))
    }

    fn refuse(&mut self, refusal: Error) {
        self.awaited = Awaited::Refusal(refusal);
    }

    fn set_frame_limit(&mut self, bytes: usize) {
        self.accepting.limits.frame = bytes;
    }

    fn write_reply(&mut self, output: &mut Output, header: &CallHeader, response: &Response) -> Result<()> {
        let codec = if let Awaited::Calls(service) = &self.awaited { service.codec } else { None };
        Codec::check(codec, response.payload.cells())
            .and_then(|()| write_result(output, self.accepting.limits.frame, header.id as u32, response))
            .map_err(|error| error.context("the result cannot be sent").with_may_have_run(true))
    }

    fn write_error(&mut self, output: &mut Output, header: &CallHeader, error: &Error) {
        exception::write(output, header.id as u32, error);
    }
}

#[inline]
fn write_result(output: &mut Output, limit: usize, call_id: u32, Response { payload, .. }: &Response) -> Result<()> {
    let header = ResponseHeader { call_id, exception: None, cells: payload.cells().len() };
    header::write_frame(output, limit, payload, |buffer| header.write(buffer))
}

/// Says why the connection ends. Java's client fails its calls only on a `FatalConnectionException` or a subclass, and
/// then does not repeat them. Any other class it only logs, and repeats the calls when the connection closes.
fn write_fatal(output: &mut Output, error: &Error) {
    let class = match error.kind() {
        ErrorKind::Busy | ErrorKind::Standby => return exception::write(output, NO_CALL, error),
        ErrorKind::Dialect if error.remote().is_some() => error.class(),
        ErrorKind::Unauthorized => BAD_AUTH,
        _ => FATAL,
    };
    exception::write(output, NO_CALL, &exception::renamed(error, class));
}
