//! The headers of a connection, a call and a reply, and the message and cells that follow the last two.

use std::time::Duration;

use bytes::{Bytes, BytesMut};

use super::exception::Exception;
use crate::dialect::frame::{self, Frame, put_message, put_message_field};
use crate::fields::{Field, Fields, PutFields, read_delimited};
use crate::payload::Payload;
use crate::user::User;
use crate::wire::Output;
use crate::{Error, Result};

/// The call id of a reply to a preamble, or about the whole connection: Java's -1.
pub(super) const NO_CALL: u32 = u32::MAX;

const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
const CODEC_WITH_TAGS: &str = "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags";
/// The release that our client claims to be. A server sends no cell block for a `Get` to a client that names none.
const RELEASE: &str = "2.6.0";

/// How the cells of a connection are encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    KeyValue,
    KeyValueWithTags,
}

impl Codec {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::KeyValue => CODEC,
            Self::KeyValueWithTags => CODEC_WITH_TAGS,
        }
    }

    pub(super) fn named(class: &str) -> Option<Self> {
        [Self::KeyValue, Self::KeyValueWithTags].into_iter().find(|codec| codec.class() == class)
    }

    /// Refuses cells that a peer would misread under `codec`.
    pub(super) fn check(codec: Option<Self>, cells: &[u8]) -> Result<()> {
        let flaw = match codec {
            _ if cells.is_empty() => return Ok(()),
            None => "there are cells to send, and the caller named no codec for them",
            Some(Self::KeyValue) if crate::cells::has_tags(cells) => {
                "a cell has tags, which KeyValueCodec cannot carry"
            }
            Some(_) => return Ok(()),
        };
        Err(Error::invalid_data(flaw))
    }
}

/// ```text
/// 1 user { 1 name  2 real name }   2 service   3 codec   4 compressor   5 version { 1 to 6 texts }   6 cipher
/// ```
#[derive(Default)]
pub(super) struct ConnectionHeader<'a> {
    pub(super) user: Option<User>,
    pub(super) service: &'a str,
    /// The classes are empty if there is none.
    pub(super) codec: &'a str,
    pub(super) compressor: &'a str,
}

impl<'a> ConnectionHeader<'a> {
    pub(super) fn write(&self, buffer: &mut BytesMut) {
        if let Some(user) = &self.user {
            put_message_field(buffer, 1, |buffer| {
                buffer.put_bytes_field(1, user.name());
                user.real_name().into_iter().for_each(|name| buffer.put_bytes_field(2, name));
            });
        }
        buffer.put_bytes_field(2, self.service);
        if !self.codec.is_empty() {
            buffer.put_bytes_field(3, self.codec);
        }
        put_message_field(buffer, 5, |buffer| {
            buffer.put_bytes_field(1, RELEASE);
            // Java requires these five, on where and how its client was built.
            (2..=6).for_each(|number| buffer.put_bytes_field(number, ""));
        });
    }

    pub(super) fn read(mut fields: Fields<'a>) -> Result<Self> {
        let mut header = Self::default();
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => header.user = read_user(field.fields()?)?,
                2 => header.service = field.text()?,
                3 => header.codec = field.text()?,
                4 => header.compressor = field.text()?,
                _ => {}
            }
        }
        Ok(header)
    }
}

fn read_user(mut fields: Fields<'_>) -> Result<Option<User>> {
    let (mut name, mut real_name) = (None, None);
    while let Some((number, field)) = fields.next_field()? {
        match number {
            1 => name = Some(field.text()?),
            2 => real_name = Some(field.text()?),
            _ => {}
        }
    }
    Ok(name.map(|name| real_name.into_iter().fold(User::new(name), User::via)))
}

/// ```text
/// 1 call id   3 method   4 true   5 cell block { 1 length }   6 priority   7 timeout in milliseconds
/// ```
#[derive(Default)]
pub(super) struct RequestHeader<'a> {
    pub(super) call_id: u32,
    pub(super) method: &'a [u8],
    pub(super) cells: usize,
    pub(super) priority: Option<u32>,
    pub(super) timeout: Option<Duration>,
}

impl<'a> RequestHeader<'a> {
    #[inline]
    pub(super) fn write(&self, buffer: &mut BytesMut) {
        put_message(buffer, |buffer| {
            buffer.put_number_field(1, self.call_id.into());
            buffer.put_bytes_field(3, self.method);
            buffer.put_number_field(4, 1);
            put_block_length(buffer, 5, self.cells);
            if let Some(priority) = self.priority {
                buffer.put_number_field(6, priority.into());
            }
            // Rounded up, so that the server never gives up first. Java reads an `int`, and takes zero for no limit.
            let millis = self.timeout.and_then(|left| i32::try_from(left.as_nanos().div_ceil(1_000_000)).ok());
            if let Some(millis) = millis {
                buffer.put_number_field(7, millis.max(1).cast_unsigned().into());
            }
        });
    }

    #[inline]
    pub(super) fn read(mut fields: Fields<'a>) -> Result<Self> {
        let mut header = Self::default();
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => header.call_id = field.number()? as u32,
                3 => header.method = field.bytes()?,
                5 => header.cells = read_block_length(field.fields()?)?,
                6 => header.priority = Some(field.number()? as u32),
                7 => {
                    let millis = u64::try_from(field.number()? as i32).ok().filter(|&millis| millis > 0);
                    header.timeout = millis.map(Duration::from_millis);
                }
                _ => {}
            }
        }
        Ok(header)
    }
}

/// ```text
/// 1 call id   2 exception   3 cell block { 1 length }
/// ```
pub(super) struct ResponseHeader<'a> {
    pub(super) call_id: u32,
    pub(super) exception: Option<Exception<'a>>,
    pub(super) cells: usize,
}

impl<'a> ResponseHeader<'a> {
    #[inline]
    pub(super) fn write(&self, buffer: &mut BytesMut) {
        put_message(buffer, |buffer| {
            buffer.put_number_field(1, self.call_id.into());
            if let Some(exception) = &self.exception {
                put_message_field(buffer, 2, |buffer| exception.write(buffer));
            }
            put_block_length(buffer, 3, self.cells);
        });
    }

    #[inline]
    pub(super) fn read(mut fields: Fields<'a>) -> Result<Self> {
        let mut header = Self { call_id: 0, exception: None, cells: 0 };
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => header.call_id = field.number()? as u32,
                2 => header.exception = Some(Exception::read(field.fields()?)?),
                3 => header.cells = read_block_length(field.fields()?)?,
                _ => {}
            }
        }
        Ok(header)
    }
}

#[inline]
fn put_block_length(buffer: &mut BytesMut, number: u64, length: usize) {
    if length > 0 {
        put_message_field(buffer, number, |buffer| buffer.put_number_field(1, length as u64));
    }
}

fn read_block_length(fields: Fields<'_>) -> Result<usize> {
    Ok(fields.find(1)?.map_or(Ok(0), Field::number)?.try_into().unwrap_or(usize::MAX))
}

/// Writes a frame of `header`, a message and its cells, or nothing if that is over `limit`.
#[inline]
pub(super) fn write_frame(
    output: &mut Output,
    limit: usize,
    payload: &Payload,
    header: impl FnOnce(&mut BytesMut),
) -> Result<()> {
    frame::write(output, limit, payload, |buffer| {
        header(buffer);
        buffer.put_varint((payload.len() - payload.cells().len()) as u64);
        Ok(())
    })
}

/// Where a message and its cells lie: at the end of their frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Body {
    message: usize,
    cells: usize,
}

impl Body {
    /// Checks that `rest`, which follows a header, is a message and the block of `cells` bytes that it announced.
    #[inline]
    pub(super) fn measure(mut rest: &[u8], cells: usize, codec: Option<Codec>) -> Result<Self> {
        let message =
            read_delimited(&mut rest).map_err(|_| Error::invalid_data("the message is missing or cut off"))?;
        if rest.len() != cells {
            let message = format_args!("{} bytes follow the message, and {cells} of cells were announced", rest.len());
            return Err(Error::invalid_data(message));
        }
        if cells > 0 && codec.is_none() {
            return Err(Error::invalid_data("cells were sent on a connection that named no codec for them"));
        }
        Ok(Self { message: message.len(), cells })
    }

    #[inline]
    pub(super) fn take(self, frame: Frame) -> Payload {
        let mut message: Bytes = frame.into_last(self.message + self.cells);
        let cells = message.split_off(self.message);
        Payload::from(message).with_cells(cells)
    }
}
