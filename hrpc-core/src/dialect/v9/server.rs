//! The server's side of a connection.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::context::ConnectionContext;
use super::discovery;
use super::failure::{self, FATAL_DESERIALIZING_REQUEST, FATAL_INVALID_RPC_HEADER, FATAL_UNAUTHORIZED};
use super::frame::{self, Frame, sole_message};
use super::header::{self, CONTEXT, NO_CALL, PING, RequestHeader, ResponseHeader, SASL};
use super::invocation::Invocation;
use super::preamble;
use crate::catalog::{Route, Routes};
use crate::dialect::authenticating::Authenticating;
use crate::dialect::{
    Accepting, CallHeader, CallIds, Extras, IncomingCall, RawTarget, Response, ServerCodec, ServerEvent, Target,
};
use crate::engine::EngineKind;
use crate::fields::PutFields;
use crate::format::Limits;
use crate::security::Verified;
use crate::wire::{Output, Wire};
use crate::{Error, Result};

/// Marks the [`CallHeader::id`] of a Writable call, whose result goes out without a length of its own.
const WRITABLE: u64 = 1 << 32;

pub(super) struct Server {
    awaited: Awaited,
    accepting: Accepting,
    /// The Writable protocol that the context named, in the catalog.
    own_entry: Option<usize>,
    /// Those of the last call that had any. A client sends the same again and again.
    extras: Option<Arc<Extras>>,
}

enum Awaited {
    Authentication(Authenticating),
    Context(Verified),
    Calls,
    Refusal(Error),
}

/// Why the connection ends, with the code to say so.
type Fatal = (u64, Error);

impl Server {
    pub(super) fn new(accepting: Accepting) -> Self {
        Self { awaited: Awaited::Authentication(Authenticating::Start), accepting, own_entry: None, extras: None }
    }

    /// Acts on a frame that is no call, or is one out of turn.
    fn control(&mut self, call_id: i32, body: Result<&[u8]>) -> Result<ServerEvent, Fatal> {
        let unreadable = |error| (FATAL_DESERIALIZING_REQUEST, error);
        let body = body.map_err(unreadable)?;
        let refusal = match (call_id, &self.awaited) {
            (PING, _) => return Ok(ServerEvent::Handled),
            (CONTEXT, Awaited::Context(verified)) => {
                let context = sole_message(body).and_then(ConnectionContext::read).map_err(unreadable)?;
                let caller = verified.identify(context.user).map_err(|error| (FATAL_UNAUTHORIZED, error))?;
                self.own_entry = self.accepting.catalog.newest(EngineKind::Writable, context.protocol).ok();
                self.awaited = Awaited::Calls;
                return Ok(ServerEvent::Opened(Box::new(caller)));
            }
            (SASL, _) => "a SASL message came out of turn".into(),
            (CONTEXT, _) => "the connection context came twice".into(),
            (0.., _) => "a call came before the connection context".into(),
            _ => format!("a frame has the unknown reserved call id {call_id}"),
        };
        Err((FATAL_INVALID_RPC_HEADER, Error::dialect(refusal)))
    }

    /// What a call is for, and how many bytes at the end of `body` are its arguments. `None` if it is
    /// one of those that every server answers, and has been answered.
    #[inline]
    fn target(
        &mut self,
        output: &mut Output,
        header: &CallHeader,
        engine: EngineKind,
        body: &[u8],
    ) -> Result<Option<(Target, usize)>> {
        let (invocation, arguments) = Invocation::read(engine, body)?;
        let length = arguments.len();
        let unknown = match self.routes(engine, &invocation) {
            Ok(routes) => return Ok(Some((Target::Methods(routes), length))),
            Err(unknown) => unknown,
        };
        let catalog = &self.accepting.catalog;
        if let Some(result) = discovery::answer(catalog, self.own_entry, engine, &invocation, arguments)? {
            return self.write_reply(output, header, &result.into()).map(|()| None);
        }
        if !catalog.takes_raw {
            return Err(unknown);
        }
        let Invocation { protocol, version, method } = invocation;
        let target = RawTarget { protocol: protocol.into_owned(), version, method: method.into_owned(), engine };
        Ok(Some((Target::Raw(Box::new(target)), length)))
    }

    #[inline]
    fn routes(&self, engine: EngineKind, invocation: &Invocation<'_>) -> Result<Routes> {
        let catalog = &self.accepting.catalog;
        let named = catalog.exact(engine, &invocation.protocol, invocation.version)?;
        let routes = catalog.routes(named, &invocation.method)?;
        // Several services may extend the protocol that declares a method. The connection says which is meant.
        let Some(own) = self.own_entry.filter(|&own| own != named && engine == EngineKind::Writable) else {
            return Ok(routes);
        };
        let inherited = routes.iter().map(|&route| {
            let method = catalog.entries()[own].table.position(catalog.method(route).id)?;
            Some(Route { entry: own, method })
        });
        Ok(inherited.collect::<Option<_>>().unwrap_or(routes))
    }

    fn extras(&mut self, header: &RequestHeader<'_>) -> Result<Option<Arc<Extras>>> {
        let (context, state) = (header.caller_context, header.state.to_owned());
        if context.is_none() && state.is_none() {
            return Ok(None);
        }
        let state = state.unwrap_or_default();
        let is_same =
            |last: &Extras| last.caller_context.as_deref().map(str::as_bytes) == context && last.state == state;
        if !self.extras.as_deref().is_some_and(is_same) {
            let not_text = |_| Error::invalid_data("the caller context is not UTF-8");
            let caller_context = context.map(str::from_utf8).transpose().map_err(not_text)?.map(str::to_owned);
            self.extras = Some(Arc::new(Extras { caller_context, state, ..Extras::default() }));
        }
        Ok(self.extras.clone())
    }
}

impl ServerCodec for Server {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ServerEvent>> {
        let is_open = match &mut self.awaited {
            Awaited::Authentication(stage) => match stage.advance(wire, &self.accepting, preamble::read) {
                Ok(Break(event)) => return Ok(event),
                Ok(Continue(verified)) => {
                    self.awaited = Awaited::Context(verified);
                    false
                }
                Err(error) => return Err(refuse_authentication(&mut wire.output, stage, error)),
            },
            Awaited::Context(_) => false,
            Awaited::Calls => true,
            Awaited::Refusal(why) => return Err(fatal(&mut wire.output, CONTEXT, (FATAL_UNAUTHORIZED, why.clone()))),
        };
        let Wire { input, output, .. } = wire;
        let unreadable = |output: &mut Output, error| fatal(output, NO_CALL, (FATAL_DESERIALIZING_REQUEST, error));
        let limit = if is_open { self.accepting.limits.frame } else { Limits::HANDSHAKE_FRAME };
        let Some(frame) = Frame::read(input, limit).map_err(|error| unreadable(output, error))? else {
            return Ok(None);
        };
        let parts = frame.split().and_then(|(header, body)| Ok((RequestHeader::read(header)?, body)));
        let (request, body) = parts.map_err(|error| unreadable(output, frame.oversized().cloned().unwrap_or(error)))?;
        let call_id = request.call_id;
        if call_id < 0 || !is_open {
            return self.control(call_id, body).map(Some).map_err(|why| fatal(output, call_id, why));
        }

        let engine = request.engine().map_err(|error| fatal(output, call_id, (FATAL_INVALID_RPC_HEADER, error)))?;
        let header = call_header(&request, engine);
        let (target, extras, length) = match self.extras(&request) {
            Ok(extras) => match body.and_then(|body| self.target(output, &header, engine, body)) {
                Ok(Some((target, length))) => (Ok(target), extras, length),
                Ok(None) => return Ok(Some(ServerEvent::Handled)),
                Err(error) => (Err(error), extras, 0),
            },
            Err(error) => (Err(error), None, 0),
        };
        let arguments = frame.into_last(length).into();
        Ok(Some(ServerEvent::Call(IncomingCall { header, target, arguments, timeout: None, extras })))
    }

    fn refuse(&mut self, refusal: Error) {
        self.awaited = Awaited::Refusal(refusal);
    }

    fn set_frame_limit(&mut self, bytes: usize) {
        self.accepting.limits.frame = bytes;
    }

    fn write_reply(&mut self, output: &mut Output, header: &CallHeader, response: &Response) -> Result<()> {
        let result = &response.payload;
        super::refuse_cells(result).map_err(|error| error.with_may_have_run(true))?;
        let written = frame::write(output, self.accepting.limits.frame, result, |buffer| {
            let state = header::State::of(response.extras.as_ref().map(|extras| &extras.state));
            ResponseHeader { state, ..response_header(header) }.write(buffer);
            if header.id & WRITABLE == 0 {
                buffer.put_varint(result.len() as u64);
            }
            Ok(())
        });
        written.map_err(|error| error.with_may_have_run(true))
    }

    fn write_error(&mut self, output: &mut Output, header: &CallHeader, error: &Error) {
        failure::write_error(output, response_header(header), error);
    }
}

#[inline]
fn call_header(request: &RequestHeader<'_>, engine: EngineKind) -> CallHeader {
    let call = request.call_id.unsigned_abs().into();
    let retry = request.retry_count.max(0).cast_unsigned();
    CallHeader {
        id: if engine == EngineKind::Writable { call | WRITABLE } else { call },
        ids: request.client_id.try_into().ok().map(|client| CallIds { client, call, retry, age: None }),
    }
}

#[inline]
fn response_header(header: &CallHeader) -> ResponseHeader<'_> {
    let bare = ResponseHeader::control(header.id as i32);
    let Some(ids) = &header.ids else { return bare };
    ResponseHeader { client_id: &ids.client, retry_count: ids.retry.cast_signed(), ..bare }
}

fn refuse_authentication(output: &mut Output, stage: &Authenticating, error: Error) -> Error {
    match stage {
        // A bad preamble has been answered already, in the layout of the client's own version.
        Authenticating::Start => error,
        Authenticating::Simple => fatal(output, NO_CALL, (FATAL_UNAUTHORIZED, error)),
        Authenticating::Sasl(_) => fatal(output, SASL, (FATAL_UNAUTHORIZED, error)),
    }
}

fn fatal(output: &mut Output, call_id: i32, (code, error): Fatal) -> Error {
    failure::write_fatal(output, ResponseHeader::control(call_id), code, error)
}
