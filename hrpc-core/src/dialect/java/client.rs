//! The client's side, once the connection header is written.

use std::sync::Arc;

use bytes::BufMut;

use super::{Framing, GET_PROTOCOL_VERSION, Status, exception, frame};
use crate::dialect::{CallIds, ClientCodec, ClientEvent, Opening, OutgoingCall, Session};
use crate::engine::{Encode, Engine, Writable};
use crate::format::Limits;
use crate::payload::Payload;
use crate::reader::Reader;
use crate::table::Table;
use crate::wire::{Input, Output, Wire};
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result, class};

/// Calls count from 1.
const VERSION_CHECK_ID: u64 = 0;

pub(in crate::dialect) struct Client<F> {
    framing: F,
    table: Arc<Table>,
    limits: Limits,
    stage: Stage,
    /// Whether the server has answered a call, and so has accepted the header.
    answered: bool,
    /// Reused for the id and the method of each call.
    head: Writer,
}

enum Stage {
    /// The version has been asked for.
    Checking,
    /// There is nothing to wait for, and the runtime has not been told yet.
    Unchecked,
    Ready,
}

impl<F: Framing> Client<F> {
    /// A client that is ready at once.
    pub(in crate::dialect) fn unchecked(framing: F, opening: &Opening) -> Self {
        let (table, limits) = (opening.table.clone(), opening.limits);
        let head = Writer::with_format(framing.format(limits));
        Self { framing, table, limits, stage: Stage::Unchecked, answered: false, head }
    }

    /// A client that first checks the version, if `opening` asks for that.
    pub(in crate::dialect) fn start(framing: F, opening: &Opening, output: &mut Output) -> Result<Self> {
        let mut client = Self::unchecked(framing, opening);
        if opening.check_version {
            client.ask_for_version(output)?;
            client.stage = Stage::Checking;
        }
        Ok(client)
    }

    fn ask_for_version(&mut self, output: &mut Output) -> Result<()> {
        let mut arguments = Writer::with_format(self.head.format().clone());
        Writable::begin_arguments(&mut arguments, 2);
        Encode::<Writable>::encode_argument(&*self.table.name, &mut arguments)?;
        Encode::<Writable>::encode_argument(&self.table.version, &mut arguments)?;
        self.write(output, VERSION_CHECK_ID, GET_PROTOCOL_VERSION, &arguments.into_payload()?)
    }

    fn write(&mut self, output: &mut Output, id: u64, method: &str, arguments: &Payload) -> Result<()> {
        self.head.buffer().clear();
        self.head.write_i32(id as i32);
        self.framing.write_method(&mut self.head, method)?;
        frame::write_frame(output, self.head.buffer(), arguments, self.limits.frame)
    }

    fn read_reply(&mut self, input: &mut Input) -> Result<Option<ClientEvent>> {
        let Some((id, status, start)) = self.peek_reply(input)? else { return Ok(None) };
        let event = if status == Status::Success && id == VERSION_CHECK_ID {
            let Some(_) = self.take_version(input, start)? else { return Ok(None) };
            ClientEvent::Handled
        } else if status == Status::Success {
            input.discard(start);
            ClientEvent::UnframedReply { id }
        } else {
            let Some(error) = exception::read(input, start, self.limits.frame)? else { return Ok(None) };
            match status {
                // Java refuses only a header, so anything later says nothing of the calls that wait.
                Status::Fatal if self.answered => return Err(error.with_may_have_run(true)),
                Status::Fatal => refusal(error),
                _ if id == VERSION_CHECK_ID => ClientEvent::Handled,
                _ => ClientEvent::Reply { id, outcome: Err(error) },
            }
        };
        self.answered = true;
        Ok(Some(event))
    }

    fn read_version(&mut self, input: &mut Input) -> Result<Option<ClientEvent>> {
        let Some((id, status, start)) = self.peek_reply(input)? else { return Ok(None) };
        if status != Status::Fatal && id != VERSION_CHECK_ID {
            return Err(Error::dialect(format_args!("the server answered call {id}, which was never made")));
        }
        if status != Status::Success {
            return Ok(exception::read(input, start, Limits::HANDSHAKE_FRAME)?.map(refusal));
        }
        let Some(version) = self.take_version(input, start)? else { return Ok(None) };
        if version != self.table.version {
            return Ok(Some(ClientEvent::Refused(Error::mismatch(&self.table.name, self.table.version, version))));
        }
        self.answered = true;
        Ok(Some(self.ready()))
    }

    /// Takes a reply whose value, from `start` on, is a version.
    fn take_version(&self, input: &mut Input, start: usize) -> Result<Option<i64>> {
        let format = self.framing.format(Limits { frame: Limits::HANDSHAKE_FRAME, ..self.limits });
        let mut reader = Reader::with_format(input.snapshot().slice(start..), format);
        let version = match (reader.read_object::<i64>(), reader.wanted()) {
            (Ok(version), _) => version,
            (Err(_), Some(wanted)) => {
                input.peek(start + wanted);
                return Ok(None);
            }
            (Err(error), None) => {
                return Err(Error::dialect(format_args!(
                    "the answer to {GET_PROTOCOL_VERSION} is no version: {error}"
                )));
            }
        };
        input.discard(start + reader.consumed());
        Ok(Some(version))
    }

    /// The id and the status of the next reply, and where the rest of it starts.
    fn peek_reply(&self, input: &mut Input) -> Result<Option<(u64, Status, usize)>> {
        let Some((status, start)) = self.framing.peek_status(input)? else { return Ok(None) };
        Ok(frame::peek_i32(input, 0).map(|id| (id.cast_unsigned().into(), status, start)))
    }

    fn ready(&mut self) -> ClientEvent {
        self.stage = Stage::Ready;
        ClientEvent::Ready(Session::default())
    }
}

impl<F: Framing> ClientCodec for Client<F> {
    fn read(&mut self, wire: &mut Wire) -> Result<Option<ClientEvent>> {
        match &self.stage {
            Stage::Checking => self.read_version(&mut wire.input),
            Stage::Unchecked => Ok(Some(self.ready())),
            Stage::Ready => self.read_reply(&mut wire.input),
        }
    }

    /// Ids wrap before they turn negative, where Java keeps its special ones, and leave out that of the version check.
    fn wire_id(&self, sequence: u64, _: &CallIds) -> u64 {
        (sequence - 1) % i32::MAX as u64 + 1
    }

    fn write_call(&mut self, output: &mut Output, id: u64, call: OutgoingCall<'_>) -> Result<()> {
        self.framing.check_method(call.method)?;
        self.write(output, id, &call.method.name, call.arguments)
    }

    fn write_ping(&mut self, output: &mut Output) {
        output.tail().put_i32(frame::PING);
    }

    fn write_probe(&mut self, output: &mut Output) -> bool {
        self.ask_for_version(output).is_ok()
    }

    fn explain_eof(&self) -> Option<&'static str> {
        Some(match (&self.stage, self.answered) {
            (Stage::Checking, _) => "a Java server hangs up on a dialect, a protocol or a user that it does not know",
            (_, false) => {
                "a Java server hangs up on a dialect, a protocol or a user that it does not know, and on a call that \
                 it cannot read"
            }
            (_, true) => "a Java server hangs up on a call that it cannot read, such as one with a class that it lacks",
        })
    }
}

fn refusal(error: Error) -> ClientEvent {
    let kind = match error.class() {
        // This is how Hadoop 2 and 3 say that they do not speak the dialect.
        class::VERSION_MISMATCH => ErrorKind::Dialect,
        class::ACCESS_CONTROL => ErrorKind::Unauthorized,
        _ => error.kind(),
    };
    ClientEvent::Refused(error.with_kind(kind).with_may_have_run(false))
}
