//! What the serde engines share: byte strings, absent arguments and type names.

use std::any::{Any, type_name};
use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use castaway::cast;
use serde::de::value::Error as NotOptional;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};
use serde::{Serialize, Serializer};

use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Error, Result};

/// A serde format behind the guard.
pub(super) trait SerdeFormat {
    /// Writes `value` as serde describes it.
    fn write<T: Serialize + ?Sized>(value: &T, writer: &mut Writer) -> Result<()>;

    /// Reads a value as serde describes it.
    fn read<T: DeserializeOwned>(reader: &mut Reader) -> Result<T>;

    /// If `input` starts with a byte string (in a `Some`, if `optional`): moves up to its bytes, and gives their count.
    fn byte_string(input: &mut &[u8], optional: bool) -> Option<usize>;
}

/// Writes `value`, in one copy if it is bytes. To serde, `Vec<u8>` is a sequence like any other.
///
/// Bytes inside a value stay sequences: `untagged` and `flatten` cannot read a `Vec<u8>` from a byte string.
#[inline]
pub(super) fn encode<F: SerdeFormat, T: Serialize + ?Sized>(value: &T, writer: &mut Writer) -> Result<()> {
    #[cfg(feature = "json")]
    if writer.is_json() {
        return super::json::write(value, writer);
    }
    if let Ok(bytes) = cast!(value, &[u8]) {
        F::write(&ByteString(bytes), writer)
    } else if let Ok(bytes) = cast!(value, &Vec<u8>) {
        F::write(&ByteString(bytes), writer)
    } else if let Ok(bytes) = cast!(value, &Option<Vec<u8>>) {
        F::write(&bytes.as_deref().map(ByteString), writer)
    } else {
        F::write(value, writer)
    }
}

/// Reads a `T`, in one copy or none if it is bytes.
#[inline]
pub(super) fn decode<F: SerdeFormat, T: DeserializeOwned + 'static>(reader: &mut Reader) -> Result<T> {
    #[cfg(feature = "json")]
    if reader.is_json() {
        return super::json::read(reader);
    }
    let copied = |reader: &mut Reader, length| reader.read_slice(length).map(<[u8]>::to_vec);
    decode_bytes::<F, T, Vec<u8>>(reader, false, copied)
        .or_else(|| decode_bytes::<F, T, Box<[u8]>>(reader, false, |reader, length| Ok(copied(reader, length)?.into())))
        .or_else(|| decode_bytes::<F, T, _>(reader, true, |reader, length| copied(reader, length).map(Some)))
        .or_else(|| {
            decode_bytes::<F, T, Arc<[u8]>>(reader, false, |reader, length| Ok(reader.read_slice(length)?.into()))
        })
        .or_else(|| {
            decode_bytes::<F, T, Cow<'_, [u8]>>(reader, false, |reader, length| Ok(copied(reader, length)?.into()))
        })
        .or_else(|| decode_bytes::<F, T, Bytes>(reader, false, Reader::read_bytes))
        .unwrap_or_else(|| F::read(reader))
        .map_err(|error| unreadable(error, type_name::<T>()))
}

#[cold]
pub(super) fn unreadable(error: Error, type_name: &str) -> Error {
    error.context(format_args!("cannot read `{}`", without_paths(type_name)))
}

/// Reads with `read`, if `T` is `B` and a byte string is next.
#[inline]
fn decode_bytes<F: SerdeFormat, T: 'static, B: 'static>(
    reader: &mut Reader,
    optional: bool,
    read: impl FnOnce(&mut Reader, usize) -> Result<B>,
) -> Option<Result<T>> {
    let mut value = None;
    let slot = <dyn Any>::downcast_mut::<Option<Result<B>>>(&mut value)?;
    let mut rest = reader.unread();
    let length = F::byte_string(&mut rest, optional).filter(|&length| length <= rest.len())?;
    let header = reader.unread().len() - rest.len();
    *slot = Some(
        reader.charge(length).and_then(|()| reader.read_slice(header).map(drop)).and_then(|()| read(reader, length)),
    );
    value
}

struct ByteString<'a>(&'a [u8]);

impl Serialize for ByteString<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// `None`, if `T` is an `Option`.
pub(super) fn none<T: DeserializeOwned>() -> Option<T> {
    T::deserialize(Absent).ok()
}

/// Whether `T` is an `Option` or a reference to one. It may borrow, so it has no `TypeId` to ask.
pub(super) fn is_option<T: ?Sized>() -> bool {
    let option = type_name::<Option<()>>().trim_end_matches("()>");
    type_name::<T>().trim_start_matches('&').starts_with(option)
}

struct Absent;

impl<'de> Deserializer<'de> for Absent {
    type Error = NotOptional;

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, NotOptional> {
        visitor.visit_none()
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, NotOptional> {
        Err(NotOptional::custom(""))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// Reads `surplus` arguments, each of which must be the one byte `none`, up to the end of the input.
#[inline]
pub(super) fn end_arguments(reader: &mut Reader, surplus: usize, none: u8) -> Result<()> {
    for _ in 0..surplus {
        if reader.read_u8()? != none {
            return Err(Error::invalid_data(format_args!(
                "the call has {surplus} more arguments than the method takes, and not all of those are `None`"
            )));
        }
    }
    end(reader, "the arguments")
}

/// Refuses input that is left over after `what`.
#[inline]
pub(super) fn end(reader: &Reader, what: &str) -> Result<()> {
    match reader.unread().len() {
        0 => Ok(()),
        left => Err(Error::invalid_data(format_args!(
            "{left} bytes are left over after {what}; do both sides declare the same types?"
        ))),
    }
}

/// The name of `T` without module paths: `Vec<String>`.
pub(super) fn short_name<T>() -> Cow<'static, str> {
    without_paths(type_name::<T>()).into()
}

fn without_paths(name: &str) -> String {
    let ends_path = |character: char| !character.is_alphanumeric() && !"_:{}".contains(character);
    name.split_inclusive(ends_path).filter_map(|path| path.rsplit("::").next()).collect()
}
