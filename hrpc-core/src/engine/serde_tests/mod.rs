//! One suite over both serde engines.

#[cfg(feature = "json")]
mod json;
mod limits;
mod paths;
mod properties;
mod values;

use std::fmt::Debug;

use super::{Decode, Encode, Engine};
use crate::format::{Format, Limits};
use crate::reader::Reader;
use crate::writer::Writer;
use crate::{ErrorKind, Result};

/// Runs the body once for each engine, which it knows as `E`.
macro_rules! for_both {
    ($($body:tt)*) => {{
        { type E = $crate::engine::Msgpack; $($body)* }
        { type E = $crate::engine::Postcard; $($body)* }
    }};
}
use for_both;

fn write_under<E, T: Encode<E> + ?Sized>(value: &T, limits: Limits) -> Result<Vec<u8>> {
    let mut writer = Writer::with_format(Format { limits, ..Format::default() });
    value.encode(&mut writer)?;
    Ok(std::mem::take(writer.buffer()))
}

fn write<E, T: Encode<E> + ?Sized>(value: &T) -> Vec<u8> {
    write_under(value, Limits::default()).unwrap()
}

fn read_under<E: Engine, T: Decode<E>>(bytes: &[u8], limits: Limits) -> Result<T> {
    let mut reader = Reader::with_format(bytes.to_vec().into(), Format { limits, ..Format::default() });
    let value = T::decode(&mut reader)?;
    E::end_result(&mut reader).map(|()| value)
}

fn read<E: Engine, T: Decode<E>>(bytes: &[u8]) -> Result<T> {
    read_under(bytes, Limits::default())
}

fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.err().expect("it was accepted");
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}

#[track_caller]
fn assert_survives<E: Engine, T: Encode<E> + Decode<E> + PartialEq + Debug>(value: T) {
    assert_eq!(read::<E, T>(&write(&value)).unwrap(), value);
}
