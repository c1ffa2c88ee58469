//! Any bytes are a value or an error, and a value that is written again reads back the same.

use hrpc::Dialect;
use hrpc::engine::{Json, Msgpack, Postcard, Writable};
use hrpc_core::engine::{Decode, Encode, protobuf};
use hrpc_core::format::{Format, Limits};
use hrpc_core::reader::Reader;
use hrpc_core::writer::Writer;
use prost::Message as _;

use crate::values::{Java, Message, Serde};

/// The first byte of the `writable` target's input chooses among their spellings.
pub const SPELLINGS: [Dialect; 5] = [Dialect::V3, Dialect::V4, Dialect::V9, Dialect::HBASE_0_20, Dialect::HBASE_0_90];

pub fn msgpack(input: &[u8]) {
    read_and_write::<Msgpack, Serde>(&Dialect::NATIVE, input);
}

pub fn postcard(input: &[u8]) {
    read_and_write::<Postcard, Serde>(&Dialect::NATIVE, input);
}

pub fn json(input: &[u8]) {
    read_and_write::<Json, Serde>(&Dialect::NATIVE, input);
}

pub fn writable(input: &[u8]) {
    let [choice, input @ ..] = input else { return };
    read_and_write::<Writable, Java>(&SPELLINGS[usize::from(*choice) % SPELLINGS.len()], input);
}

pub fn protobuf(input: &[u8]) {
    if let Ok(message) = protobuf::read(&mut reader(&Dialect::V9, input), |input| Message::decode(input)) {
        assert_eq!(Message::decode(input), Ok(message), "metering changed what prost reads");
    }
}

pub fn encode<E, T: Encode<E>>(dialect: &Dialect, value: &T) -> hrpc::Result<Vec<u8>> {
    let mut writer = Writer::with_format(format(dialect));
    value.encode(&mut writer)?;
    writer.finish().map(Vec::from)
}

fn read_and_write<E, T: Encode<E> + Decode<E>>(dialect: &Dialect, input: &[u8]) {
    let Ok(value) = T::decode(&mut reader(dialect, input)) else { return };
    // Some values can be read and not written, such as a string that is too long for Java.
    let Ok(written) = encode(dialect, &value) else { return };
    // The budget is on top of the input's size, and what we write may be shorter than what we read.
    let roomy = Format { limits: Limits::default(), ..format(dialect) };
    let again =
        T::decode(&mut Reader::with_format(written.clone().into(), roomy)).expect("what was written can be read");
    assert_eq!(encode(dialect, &again).expect("it was written before"), written);
}

fn reader(dialect: &Dialect, bytes: &[u8]) -> Reader {
    Reader::with_format(bytes.to_vec().into(), format(dialect))
}

fn format(dialect: &Dialect) -> Format {
    // A small budget is reached sooner.
    Format { objects: dialect.rules().objects(), limits: Limits { expansion: 1 << 20, ..Limits::default() } }
}
