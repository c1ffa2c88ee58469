//! The headers that start every frame.

use bytes::{Bytes, BytesMut};

use super::VERSION;
use super::failure::Failure;
use super::frame::{put_message, put_message_field};
use crate::dialect::StateId;
use crate::engine::EngineKind;
use crate::fields::{Field, Fields, PutFields};
use crate::{Error, Result};

/// The id of a refusal that came before any header was read.
pub(super) const NO_CALL: i32 = -1;
pub(super) const CONTEXT: i32 = -3;
pub(super) const PING: i32 = -4;
pub(super) const SASL: i32 = -33;

const RPC_WRITABLE: u64 = 1;
const RPC_PROTOCOL_BUFFER: u64 = 2;
const RPC_FINAL_PACKET: u64 = 0;

const SUCCESS: u64 = 0;
const ERROR: u64 = 1;
const FATAL: u64 = 2;

/// `RpcRequestHeaderProto`.
///
/// ```text
/// 1 rpcKind   2 rpcOp   3 callId: sint32   4 clientId   5 retryCount: sint32   7 callerContext { 1 context }
/// 8 stateId: int64   9 routerFederatedState
/// ```
pub(super) struct RequestHeader<'a> {
    kind: Option<u64>,
    operation: Option<u64>,
    pub(super) call_id: i32,
    pub(super) client_id: &'a [u8],
    /// -1 if the frame is no call, and from some clients always.
    pub(super) retry_count: i32,
    pub(super) caller_context: Option<&'a [u8]>,
    pub(super) state: State<'a>,
}

/// `RpcResponseHeaderProto`.
///
/// ```text
/// 1 callId: uint32   2 status   3 serverIpcVersionNum   4 exceptionClassName   5 errorMsg   6 errorDetail
/// 7 clientId   8 retryCount: sint32   9 stateId: int64   10 routerFederatedState
/// ```
#[derive(Clone, Copy)]
pub(super) struct ResponseHeader<'a> {
    pub(super) call_id: i32,
    pub(super) failure: Option<Failure<'a>>,
    pub(super) client_id: &'a [u8],
    pub(super) retry_count: i32,
    pub(super) state: State<'a>,
}

/// The two fields of a [`StateId`], which both headers have side by side.
#[derive(Clone, Copy, Default)]
pub(super) struct State<'a> {
    id: Option<i64>,
    federated: Option<&'a [u8]>,
}

impl<'a> RequestHeader<'a> {
    /// The header of a frame that is no call.
    pub(super) fn control(call_id: i32, client_id: &'a [u8]) -> Self {
        Self::new(EngineKind::Protobuf, call_id, client_id)
    }

    #[inline]
    pub(super) fn new(engine: EngineKind, call_id: i32, client_id: &'a [u8]) -> Self {
        let kind = Some(if engine == EngineKind::Writable { RPC_WRITABLE } else { RPC_PROTOCOL_BUFFER });
        Self {
            kind,
            operation: Some(RPC_FINAL_PACKET),
            call_id,
            client_id,
            retry_count: -1,
            caller_context: None,
            state: State::default(),
        }
    }

    #[inline]
    pub(super) fn read(mut fields: Fields<'a>) -> Result<Self> {
        let mut header = Self { kind: None, operation: None, ..Self::control(NO_CALL, &[]) };
        let mut call_id = None;
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => header.kind = Some(field.number()?),
                2 => header.operation = Some(field.number()?),
                3 => call_id = Some(read_sint32(field)?),
                4 => header.client_id = field.bytes()?,
                5 => header.retry_count = read_sint32(field)?,
                7 => header.caller_context = find(field.fields()?, 1)?.map(Field::bytes).transpose()?,
                8 => header.state.id = Some(field.number()?.cast_signed()),
                9 => header.state.federated = Some(field.bytes()?),
                _ => {}
            }
        }
        header.call_id = required(call_id, "callId")?;
        Ok(header)
    }

    #[inline]
    pub(super) fn write(&self, buffer: &mut BytesMut) {
        put_message(buffer, |buffer| {
            buffer.put_number_field(1, self.kind.unwrap_or_default());
            buffer.put_number_field(2, self.operation.unwrap_or_default());
            buffer.put_number_field(3, zigzag(self.call_id));
            buffer.put_bytes_field(4, self.client_id);
            buffer.put_number_field(5, zigzag(self.retry_count));
            if let Some(context) = self.caller_context {
                put_message_field(buffer, 7, |buffer| buffer.put_bytes_field(1, context));
            }
            self.state.write(buffer, 8);
        });
    }

    /// The engine of a call, unless its kind or operation is one that Hadoop never implemented.
    #[inline]
    pub(super) fn engine(&self) -> Result<EngineKind> {
        match (required(self.operation, "rpcOp")?, required(self.kind, "rpcKind")?) {
            (RPC_FINAL_PACKET, RPC_PROTOCOL_BUFFER) => Ok(EngineKind::Protobuf),
            (RPC_FINAL_PACKET, RPC_WRITABLE) => Ok(EngineKind::Writable),
            (RPC_FINAL_PACKET, kind) => Err(Error::dialect(format_args!("a call has the unknown rpcKind {kind}"))),
            (operation, _) => Err(Error::dialect(format_args!("a call has the unsupported rpcOp {operation}"))),
        }
    }
}

impl<'a> ResponseHeader<'a> {
    /// The header of a frame that answers no call.
    pub(super) fn control(call_id: i32) -> Self {
        Self { call_id, failure: None, client_id: &[], retry_count: -1, state: State::default() }
    }

    #[inline]
    pub(super) fn read(mut fields: Fields<'a>) -> Result<Self> {
        let mut header = Self::control(NO_CALL);
        let (mut call_id, mut status, mut failure) = (None, None, Failure::default());
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => call_id = Some(field.number()? as i32),
                2 => status = Some(field.number()?),
                4 => failure.class = field.bytes()?,
                5 => failure.text = field.bytes()?,
                6 => failure.code = field.number()?,
                7 => header.client_id = field.bytes()?,
                8 => header.retry_count = read_sint32(field)?,
                9 => header.state.id = Some(field.number()?.cast_signed()),
                10 => header.state.federated = Some(field.bytes()?),
                _ => {}
            }
        }
        header.call_id = required(call_id, "callId")?;
        header.failure = match required(status, "status")? {
            SUCCESS => None,
            status @ (ERROR | FATAL) => Some(Failure { fatal: status == FATAL, ..failure }),
            other => return Err(Error::dialect(format_args!("a reply has the unknown status {other}"))),
        };
        Ok(header)
    }

    #[inline]
    pub(super) fn write(&self, buffer: &mut BytesMut) {
        put_message(buffer, |buffer| {
            let status = self.failure.as_ref().map_or(SUCCESS, |failure| if failure.fatal { FATAL } else { ERROR });
            buffer.put_number_field(1, self.call_id.cast_unsigned().into());
            buffer.put_number_field(2, status);
            buffer.put_number_field(3, VERSION.into());
            if let Some(failure) = &self.failure {
                buffer.put_bytes_field(4, failure.class);
                buffer.put_bytes_field(5, failure.text);
                buffer.put_number_field(6, failure.code);
            }
            buffer.put_bytes_field(7, self.client_id);
            buffer.put_number_field(8, zigzag(self.retry_count));
            self.state.write(buffer, 9);
        });
    }
}

impl<'a> State<'a> {
    #[inline]
    pub(super) fn of(state: Option<&'a StateId>) -> Self {
        state.map_or_else(Self::default, |state| Self { id: state.id, federated: state.federated.as_deref() })
    }

    /// `None` if neither field is there, which saves most calls an allocation.
    #[inline]
    pub(super) fn to_owned(self) -> Option<StateId> {
        // A copy, since a slice would keep the whole frame alive.
        let state = StateId { id: self.id, federated: self.federated.map(Bytes::copy_from_slice) };
        (state.id.is_some() || state.federated.is_some()).then_some(state)
    }

    #[inline]
    fn write(self, buffer: &mut BytesMut, first_field: u64) {
        if let Some(id) = self.id {
            buffer.put_number_field(first_field, id.cast_unsigned());
        }
        if let Some(federated) = self.federated {
            buffer.put_bytes_field(first_field + 1, federated);
        }
    }
}

/// Field `wanted` of a message. As in protobuf, the last of several wins.
pub(super) fn find(mut fields: Fields<'_>, wanted: u64) -> Result<Option<Field<'_>>> {
    let mut found = None;
    while let Some((number, field)) = fields.next_field()? {
        if number == wanted {
            found = Some(field);
        }
    }
    Ok(found)
}

#[inline]
pub(super) fn required<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| Error::dialect(format_args!("the required field {name} is missing")))
}

#[inline]
fn read_sint32(field: Field<'_>) -> Result<i32> {
    let zigzag = field.number()? as u32;
    Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

#[inline]
fn zigzag(number: i32) -> u64 {
    (number << 1 ^ number >> 31).cast_unsigned().into()
}
