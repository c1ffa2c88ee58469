//! The client's side of a connection.

use std::sync::Arc;

use super::context::ConnectionContext;
use super::discovery::META_INFO;
use super::failure::{FATAL_UNAUTHORIZED, FATAL_VERSION_MISMATCH, Failure};
use super::fingerprint::Fingerprints;
use super::frame::{self, Frame, sole_message};
use super::header::{self, CONTEXT, PING, RequestHeader, ResponseHeader, SASL};
use super::invocation::Invocation;
use super::{preamble, refuse_cells};
use crate::dialect::{
    CallIds, ClientCodec, ClientEvent, Opening, OutgoingCall, ReplyExtras, Response, Session, hbase2,
};
use crate::engine::EngineKind;
use crate::fields::PutFields;
use crate::format::Limits;
use crate::user::User;
use crate::wire::{Input, Output, Wire};
use crate::{Error, ErrorKind, Result};

/// The ids of a probe. Its reply bears them both, so it cannot be taken for that of a call.
const PROBE_CALL: i32 = i32::MAX;
const PROBE_CLIENT: &[u8; 16] = b"hrpc-probe-calls";

pub(super) struct Client {
    state: State,
    /// That of every call on the connection.
    engine: EngineKind,
    client_id: [u8; 16],
    limits: Limits,
    fingerprints: Fingerprints,
}

enum State {
    /// The context is written. The server answers it only to refuse it, so calls need not wait.
    Opened,
    /// The server has said nothing yet, so it may turn out to be anything.
    Unanswered,
    Answered,
    /// The server has failed one call and hung up. This is what the others fail with.
    Closed(Error),
}

impl Client {
    pub(super) fn open(opening: &Opening, user: Option<&User>, output: &mut Output) -> Self {
        let Opening { table, limits, client_id, .. } = opening;
        let context = ConnectionContext { user: user.cloned(), protocol: &table.name };
        frame::write_small(output, |buffer| {
            RequestHeader::control(CONTEXT, client_id).write(buffer);
            context.write(buffer);
        });
        let fingerprints = Fingerprints::default();
        Self { state: State::Opened, engine: table.engine, client_id: *client_id, limits: *limits, fingerprints }
    }

    fn read_first_reply(&mut self, input: &mut Input) -> Result<Option<ClientEvent>> {
        match input.peek_fixed() {
            Some(preamble::OLD_REFUSAL) => Ok(preamble::read_old_refusal(input)?.map(ClientEvent::Refused)),
            _ if hbase2::is_foreign_preamble(input.bytes()) => Ok(Some(ClientEvent::Refused(Error::dialect(
                "the server is HBase 2, so call it on `Dialect::HBASE_2`",
            )))),
            _ => self.read_reply(input).map_err(|error| error.context("the server does not speak Hadoop RPC 9")),
        }
    }

    #[inline]
    fn read_reply(&mut self, input: &mut Input) -> Result<Option<ClientEvent>> {
        let Some(frame) = Frame::read(input, self.limits.frame)? else { return Ok(None) };
        let (header, body) = frame.split()?;
        let ResponseHeader { call_id, failure, client_id, state, .. } = ResponseHeader::read(header)?;
        let is_first = matches!(std::mem::replace(&mut self.state, State::Answered), State::Unanswered);
        // The status comes first: a fatal one may name no call.
        if let Some(failure) = failure.filter(|failure| failure.fatal) {
            return self.hung_up(call_id, failure, is_first).map(Some);
        }
        if call_id == PROBE_CALL && client_id == PROBE_CLIENT {
            return Ok(Some(ClientEvent::Handled));
        }
        let Ok(id) = u64::try_from(call_id) else {
            return Err(Error::dialect(format_args!("a reply has the reserved call id {call_id}")));
        };
        let length = match (body, failure) {
            (Err(oversized), _) => Err(oversized.with_may_have_run(true)),
            (_, Some(failure)) => Err(failure.to_error()),
            (Ok(body), None) if self.engine == EngineKind::Writable => Ok(body.len()),
            (Ok(body), None) => sole_message(body).map(<[u8]>::len).map_err(|error| error.with_may_have_run(true)),
        };
        let extras = state.to_owned().map(|state| Arc::new(ReplyExtras { state }));
        let outcome = length.map(|length| Response { extras, payload: frame.into_last(length).into() });
        Ok(Some(ClientEvent::Reply { id, outcome }))
    }

    fn hung_up(&mut self, call_id: i32, failure: Failure<'_>, is_first: bool) -> Result<ClientEvent> {
        let error = failure.to_error();
        let in_handshake =
            matches!(call_id, CONTEXT | SASL) || matches!(failure.code, FATAL_VERSION_MISMATCH | FATAL_UNAUTHORIZED);
        if is_first && call_id < 0 && in_handshake {
            return Ok(ClientEvent::Refused(error.with_may_have_run(false)));
        }
        // Other calls may be running. Were they told "busy" or "standby" as well, they would be sent again.
        let closed = Error::of(ErrorKind::Disconnected, format_args!("the server closed the connection: {error}"));
        let Some(id) = u64::try_from(call_id).ok().filter(|_| call_id != PROBE_CALL) else { return Err(closed) };
        self.state = State::Closed(closed);
        Ok(ClientEvent::Reply { id, outcome: Err(error) })
    }
}

impl ClientCodec for Client {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>> {
        match &self.state {
            State::Opened => {
                self.state = State::Unanswered;
                Ok(Some(ClientEvent::Ready(Session::default())))
            }
            State::Unanswered => self.read_first_reply(&mut wire.input),
            State::Answered => self.read_reply(&mut wire.input),
            State::Closed(error) => Err(error.clone()),
        }
    }

    fn wire_id(&self, _sequence: u64, ids: &CallIds) -> u64 {
        ids.call & i32::MAX as u64
    }

    fn write_call(&mut self, output: &mut Output, id: u64, call: OutgoingCall<'_>) -> Result<()> {
        refuse_cells(call.arguments)?;
        let mut header = RequestHeader::new(self.engine, id as i32, &call.ids.client);
        header.retry_count = i32::try_from(call.ids.retry).unwrap_or(i32::MAX);
        header.caller_context = call.extras.and_then(|extras| extras.caller_context.as_deref()).map(str::as_bytes);
        header.state = header::State::of(call.extras.map(|extras| &extras.state));
        frame::write(output, self.limits.frame, call.arguments, |buffer| {
            header.write(buffer);
            // As in Java, only the Writable engine names an inherited method by the protocol that declares it.
            if self.engine == EngineKind::Writable {
                let declaring = call.table.declaring(call.method);
                let fingerprint = self.fingerprints.of(declaring, call.method);
                return Invocation::of(declaring, call.method).write_writable(buffer, fingerprint);
            }
            Invocation::of(call.table, call.method).write_protobuf(buffer, call.arguments.len());
            Ok(())
        })
    }

    fn write_ping(&mut self, output: &mut Output) {
        frame::write_small(output, |buffer| RequestHeader::control(PING, &self.client_id).write(buffer));
    }

    fn write_probe(&mut self, output: &mut Output) -> bool {
        // Java fails `getProtocolVersions`, and a question about a class that it lacks, and logs a stack trace.
        let mut request = Vec::new();
        request.put_bytes_field(1, META_INFO);
        request.put_bytes_field(2, "RPC_PROTOCOL_BUFFER");
        let invocation = Invocation { protocol: META_INFO.into(), version: 1, method: "getProtocolSignature".into() };
        frame::write_small(output, |buffer| {
            RequestHeader::new(EngineKind::Protobuf, PROBE_CALL, PROBE_CLIENT).write(buffer);
            invocation.write_protobuf(buffer, request.len());
            buffer.extend_from_slice(&request);
        });
        true
    }

    fn explain_eof(&self) -> Option<&'static str> {
        Some(match self.state {
            State::Opened | State::Unanswered => {
                "Hadoop 0.20, Hadoop 1 and old HBase hang up like this on dialect V9, as later Hadoop does on a call \
                 over its ipc.maximum.data.length"
            }
            _ => "Hadoop hangs up like this when it stops, and on a call over its ipc.maximum.data.length",
        })
    }
}
