//! The client's side of a connection.

use super::header::{self, Body, Codec, ConnectionHeader, NO_CALL, RequestHeader, ResponseHeader};
use crate::dialect::frame::{self, Frame};
use crate::dialect::{CallIds, ClientCodec, ClientEvent, Opening, OutgoingCall, Session};
use crate::fields::PutFields;
use crate::user::User;
use crate::wire::{Input, Output, Wire};
use crate::{Error, ErrorKind, Result};

/// The call id of a probe, which is above those of all calls.
const PROBE: u32 = 1 << 31;

pub(super) struct Client {
    state: State,
    codec: Option<Codec>,
    limit: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The header is written. The server answers it only to refuse it, so calls need not wait.
    Opened,
    /// The server has said nothing yet, so it may turn out to be anything.
    Unanswered,
    Answered,
}

impl Client {
    pub(super) fn open(opening: &Opening, user: Option<&User>, output: &mut Output) -> Self {
        // Once a codec is named, the server may answer any call with a cell block.
        let codec = opening.table.has_cells().then_some(Codec::KeyValue);
        let header = ConnectionHeader {
            user: user.cloned(),
            service: &opening.table.name,
            codec: codec.map_or("", Codec::class),
            compressor: "",
        };
        frame::write_small(output, |buffer| header.write(buffer));
        Self { state: State::Opened, codec, limit: opening.limits.frame }
    }

    #[inline]
    fn read_reply(&mut self, input: &mut Input) -> Result<Option<ClientEvent>> {
        let Some(frame) = Frame::read(input, self.limit)? else { return Ok(None) };
        let (header, rest) = frame.split()?;
        let ResponseHeader { call_id, exception, cells } = ResponseHeader::read(header)?;
        let is_first = std::mem::replace(&mut self.state, State::Answered) == State::Unanswered;
        let body = match (call_id, exception) {
            (NO_CALL, Some(exception)) if is_first => {
                return Ok(Some(ClientEvent::Refused(exception.to_refusal().with_may_have_run(false))));
            }
            // Calls may be running. Were they told "busy" or "standby", they would be sent again.
            (NO_CALL, Some(exception)) => {
                let message = format!("the server closed the connection: {}", exception.to_error());
                return Err(Error::of(ErrorKind::Disconnected, message));
            }
            (PROBE, _) => return Ok(Some(ClientEvent::Handled)),
            (_, Some(exception)) => Err(exception.to_error()),
            (_, None) => {
                let body = rest.and_then(|rest| Body::measure(rest, cells, self.codec));
                body.map_err(|error| error.with_may_have_run(true))
            }
        };
        Ok(Some(ClientEvent::Reply { id: call_id.into(), outcome: body.map(|body| body.take(frame).into()) }))
    }
}

impl ClientCodec for Client {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>> {
        match self.state {
            State::Opened => {
                self.state = State::Unanswered;
                Ok(Some(ClientEvent::Ready(Session::default())))
            }
            State::Unanswered => {
                self.read_reply(&mut wire.input).map_err(|error| error.context("the server does not speak HBase 2"))
            }
            State::Answered => self.read_reply(&mut wire.input),
        }
    }

    /// Ids wrap before they turn negative, where Java keeps its special one.
    fn wire_id(&self, sequence: u64, _: &CallIds) -> u64 {
        sequence & i32::MAX as u64
    }

    fn write_call(&mut self, output: &mut Output, id: u64, call: OutgoingCall<'_>) -> Result<()> {
        let cells = call.arguments.cells();
        Codec::check(self.codec, cells)?;
        let header = RequestHeader {
            call_id: id as u32,
            method: call.method.name.as_bytes(),
            cells: cells.len(),
            priority: call.extras.and_then(|extras| extras.priority),
            timeout: call.timeout,
        };
        header::write_frame(output, self.limit, call.arguments, |buffer| header.write(buffer))
    }

    /// There is none: Java would take Hadoop's for a frame of 4 GiB, and hangs up on an empty one.
    fn write_ping(&mut self, _: &mut Output) {}

    /// A header that names no method, which Java's reader refuses without waiting for a handler.
    fn write_probe(&mut self, output: &mut Output) -> bool {
        frame::write_small(output, |buffer| {
            frame::put_message(buffer, |buffer| buffer.put_number_field(1, PROBE.into()))
        });
        true
    }

    fn explain_eof(&self) -> Option<&'static str> {
        Some(match self.state {
            State::Opened | State::Unanswered => {
                "HBase 2 hangs up like this on a service that it lacks (name it without its package; only a master has \
                 MasterService), on a user who is not the token's, and if it demands TLS; Hadoop and older HBase do so \
                 on this dialect"
            }
            State::Answered => {
                "HBase hangs up like this when it stops, and after a call over hbase.ipc.max.request.size"
            }
        })
    }
}
