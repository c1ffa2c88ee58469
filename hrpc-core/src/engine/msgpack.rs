//! `engine = msgpack`: MessagePack, with structs as maps and variants by name.
//!
//! ```text
//! arguments   one array, with an element per argument
//! result      one value
//! ```

use std::borrow::Cow;
use std::fmt;

use rmp::Marker;
use rmp::decode::{read_array_len, read_bin_len, read_ext_meta, read_map_len, read_str_len};
use rmp_serde::decode::{Error as DecodeError, ReadRefReader};
use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserializer, Serialize};

use super::guard::{Decoding, Encoding, Layout};
use super::serde_value::{self, SerdeFormat};
use super::{Decode, Encode, Engine, EngineKind, Msgpack};
use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Error, Result};

impl Engine for Msgpack {
    const KIND: EngineKind = EngineKind::Msgpack;

    #[inline]
    fn begin_arguments(writer: &mut Writer, count: usize) {
        rmp::encode::write_array_len(writer.buffer(), count as u32).expect("a Vec takes every write");
    }

    #[inline]
    fn argument_count(reader: &mut Reader, _declared: usize) -> Result<usize> {
        let mut rest = reader.unread();
        let count = read_array_len(&mut rest).map_err(|_| Error::invalid_data("the arguments are not an array"))?;
        reader.read_slice(reader.unread().len() - rest.len())?;
        Ok(count as usize)
    }

    #[inline]
    fn end_arguments(reader: &mut Reader, surplus: usize) -> Result<()> {
        serde_value::end_arguments(reader, surplus, Marker::Null.to_u8())
    }

    #[inline]
    fn end_result(reader: &mut Reader) -> Result<()> {
        serde_value::end(reader, "the result")
    }
}

impl<T: Serialize + ?Sized> Encode<Msgpack> for T {
    #[inline]
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        serde_value::encode::<Msgpack, T>(self, writer)
    }
}

impl<T: DeserializeOwned + 'static> Decode<Msgpack> for T {
    fn type_name() -> Cow<'static, str> {
        serde_value::short_name::<T>()
    }

    #[inline]
    fn decode(reader: &mut Reader) -> Result<T> {
        serde_value::decode::<Msgpack, T>(reader)
    }

    fn missing() -> Option<T> {
        serde_value::none()
    }
}

impl SerdeFormat for Msgpack {
    fn write<T: Serialize + ?Sized>(value: &T, writer: &mut Writer) -> Result<()> {
        let encoding = Encoding::new(writer, Layout::Described);
        encoding.write(value, &mut rmp_serde::Serializer::new(encoding.sink(writer)).with_struct_map())
    }

    fn read<T: DeserializeOwned>(reader: &mut Reader) -> Result<T> {
        let decoding = Decoding::new(reader, Layout::Described);
        let input = reader.unread();
        let mut format = deserializer(input);
        let value = decoding.read(&mut format).map_err(|fault| decoding.explain(fault, &mut deserializer(input)))?;
        // rmp-serde does not say where it stopped. Only a long value that others follow has to be measured.
        let length = match input.first().and_then(|&marker| scalar_length(marker)) {
            Some(length) => length as usize,
            None if matches!(format.deserialize_option(NextMarker), Err(DecodeError::InvalidMarkerRead(_))) => {
                input.len()
            }
            None => first_value_length(input).ok_or_else(|| Error::invalid_data("a value is cut off"))?,
        };
        decoding.finish(reader, length)?;
        Ok(value)
    }

    fn byte_string(input: &mut &[u8], _optional: bool) -> Option<usize> {
        read_bin_len(input).ok().map(|length| length as usize)
    }
}

/// The guard limits nesting.
#[inline]
fn deserializer(input: &[u8]) -> rmp_serde::Deserializer<ReadRefReader<'_, [u8]>> {
    let mut format = rmp_serde::Deserializer::from_read_ref(input);
    format.set_max_depth(usize::MAX);
    format
}

/// Reads the first byte of a value, and no more.
struct NextMarker;

impl<'de> Visitor<'de> for NextMarker {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, _: D) -> Result<(), D::Error> {
        Ok(())
    }
}

/// The length of a value that begins with `marker`, if that alone decides it.
#[inline]
fn scalar_length(marker: u8) -> Option<u32> {
    match Marker::from_u8(marker) {
        Marker::Null | Marker::True | Marker::False | Marker::FixPos(_) | Marker::FixNeg(_) => Some(1),
        Marker::U8 | Marker::I8 => Some(2),
        Marker::U16 | Marker::I16 => Some(3),
        Marker::U32 | Marker::I32 | Marker::F32 => Some(5),
        Marker::U64 | Marker::I64 | Marker::F64 => Some(9),
        _ => None,
    }
}

fn first_value_length(input: &[u8]) -> Option<usize> {
    let mut rest = input;
    let mut values: u64 = 1;
    while values > 0 {
        let first = *rest.first()?;
        let (skip, inner) = match Marker::from_u8(first) {
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => (read_str_len(&mut rest).ok()?, 0),
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => (read_bin_len(&mut rest).ok()?, 0),
            Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => (0, read_array_len(&mut rest).ok()?.into()),
            Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => (0, 2 * u64::from(read_map_len(&mut rest).ok()?)),
            _ => (scalar_length(first).or_else(|| Some(read_ext_meta(&mut rest).ok()?.size))?, 0),
        };
        rest = rest.get(skip as usize..)?;
        values = (values - 1).checked_add(inner)?;
    }
    Some(input.len() - rest.len())
}
