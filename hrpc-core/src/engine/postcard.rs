//! `engine = postcard`: fields and variants by position, with no names or types on the wire.
//!
//! ```text
//! arguments   varint count, then for each:  00        it is `None`
//!                                           01 value  anything else
//! result      one value
//! ```
//!
//! Without the mark, a surplus `0`, `false` or `""` would pass for `None`: all four are the byte 00.

use std::borrow::Cow;

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::guard::{Decoding, Encoding, Fault, Layout, Sink};
use super::serde_value::{self, SerdeFormat};
use super::{Decode, Encode, Engine, EngineKind, Postcard};
use crate::fields::{PutFields, read_varint};
use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Error, Result};

const NONE: u8 = 0;
const SOME: u8 = 1;

impl Engine for Postcard {
    const KIND: EngineKind = EngineKind::Postcard;

    #[inline]
    fn begin_arguments(writer: &mut Writer, count: usize) {
        writer.buffer().put_varint(count as u64);
    }

    #[inline]
    fn argument_count(reader: &mut Reader, _declared: usize) -> Result<usize> {
        Self::read(reader)
    }

    #[inline]
    fn end_arguments(reader: &mut Reader, surplus: usize) -> Result<()> {
        serde_value::end_arguments(reader, surplus, NONE)
    }

    #[inline]
    fn end_result(reader: &mut Reader) -> Result<()> {
        serde_value::end(reader, "the result")
    }
}

impl<T: Serialize + ?Sized> Encode<Postcard> for T {
    #[inline]
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        serde_value::encode::<Postcard, T>(self, writer)
    }

    #[inline]
    fn encode_argument(&self, writer: &mut Writer) -> Result<()> {
        let start = writer.buffer().len();
        writer.write_u8(SOME);
        serde_value::encode::<Postcard, T>(self, writer)?;
        if writer.buffer()[start..] == [SOME, NONE] && serde_value::is_option::<T>() {
            writer.buffer().remove(start);
        }
        Ok(())
    }
}

impl<T: DeserializeOwned + 'static> Decode<Postcard> for T {
    fn type_name() -> Cow<'static, str> {
        serde_value::short_name::<T>()
    }

    #[inline]
    fn decode(reader: &mut Reader) -> Result<T> {
        serde_value::decode::<Postcard, T>(reader)
    }

    #[inline]
    fn decode_argument(reader: &mut Reader) -> Result<T> {
        if reader.is_json() {
            return serde_value::decode::<Postcard, T>(reader);
        }
        match reader.read_u8()? {
            SOME => serde_value::decode::<Postcard, T>(reader),
            NONE => serde_value::none().ok_or_else(|| Error::invalid_data("`None` was sent for a required argument")),
            mark => Err(Error::invalid_data(format_args!(
                "an argument starts with {mark}, not 0 or 1; do both sides declare the same types?"
            ))),
        }
    }

    fn missing() -> Option<T> {
        serde_value::none()
    }
}

impl SerdeFormat for Postcard {
    fn write<T: Serialize + ?Sized>(value: &T, writer: &mut Writer) -> Result<()> {
        let encoding = Encoding::new(writer, Layout::Positional);
        encoding.write(value, &mut postcard::Serializer { output: encoding.sink(writer) })
    }

    fn read<T: DeserializeOwned>(reader: &mut Reader) -> Result<T> {
        let decoding = Decoding::new(reader, Layout::Positional);
        let mut format = postcard::Deserializer::from_bytes(reader.unread());
        let value = decoding.read(&mut format).map_err(Fault::into_error)?;
        let length = reader.unread().len() - format.finalize().map_err(Error::invalid_data)?.len();
        decoding.finish(reader, length)?;
        Ok(value)
    }

    fn byte_string(input: &mut &[u8], optional: bool) -> Option<usize> {
        if optional {
            *input = input.strip_prefix(&[SOME])?;
        }
        read_varint(input).ok()?.try_into().ok()
    }
}

impl Flavor for Sink<'_> {
    type Output = ();

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.put(bytes).ok_or(postcard::Error::SerializeBufferFull)
    }

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
