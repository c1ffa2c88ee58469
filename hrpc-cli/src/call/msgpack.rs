//! JSON to and from the `msgpack` engine, whose values describe themselves.

use std::fmt;

use hrpc::Result;
use hrpc::engine::{EngineKind, Msgpack};
use hrpc::writable::{Reader, Writer};
use hrpc_core::engine::{Decode, Encode, Engine};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::Value;

use super::streams::ItemCodec;
use super::{Codec, json, words};

pub(super) struct Values(Vec<Json>);

/// A JSON value, with the `$` forms standing for what they spell.
struct Json(Value);

impl Values {
    pub(super) fn new(words: &[String]) -> Result<Self> {
        let parse = |(index, word): (_, &String)| json::parse(word).map(Json).map_err(words::at(index));
        words.iter().enumerate().map(parse).collect::<Result<_>>().map(Self)
    }
}

impl Codec for Values {
    const ENGINE: EngineKind = EngineKind::Msgpack;
    type Output = Value;

    fn write_arguments(&self, writer: &mut Writer) -> Result<()> {
        Msgpack::begin_arguments(writer, self.0.len());
        let write = |(index, value)| Encode::<Msgpack>::encode_argument(value, writer).map_err(words::at(index));
        self.0.iter().enumerate().try_for_each(write)
    }

    fn read_result(&self, reader: &mut Reader) -> Result<Value> {
        let Json(value) = Decode::<Msgpack>::decode(reader)?;
        Msgpack::end_result(reader).map(|()| value)
    }
}

impl ItemCodec for Values {
    fn write_item(&self, line: &str, writer: &mut Writer) -> Result<()> {
        Encode::<Msgpack>::encode(&Json(json::parse(line)?), writer)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            value if json::is_bytes(value) => {
                serializer.serialize_bytes(&json::to_bytes(value).map_err(S::Error::custom)?)
            }
            value if json::is_float(value) => serializer.serialize_f64(json::to_f64(value).map_err(S::Error::custom)?),
            Value::Array(elements) => serializer.collect_seq(elements.iter().cloned().map(Self)),
            value @ Value::Object(_) => {
                let entries = json::to_entries(value).map_err(S::Error::custom)?;
                serializer.collect_map(entries.into_iter().map(|(key, value)| (Self(key), Self(value))))
            }
            value => value.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ToJson).map(Self)
    }
}

struct ToJson;

macro_rules! visit {
    ($($name:ident($type:ty) => $convert:expr;)*) => {$(
        fn $name<E>(self, value: $type) -> Result<Value, E> {
            Ok($convert(value))
        }
    )*};
}

impl<'de> Visitor<'de> for ToJson {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that is no MessagePack extension")
    }

    visit! {
        visit_bool(bool) => Value::from;
        visit_i64(i64) => Value::from;
        visit_u64(u64) => Value::from;
        visit_str(&str) => Value::from;
        visit_f32(f32) => json::from_f32;
        visit_f64(f64) => json::from_f64;
        visit_bytes(&[u8]) => json::from_bytes;
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut elements = Vec::new();
        while let Some(Json(element)) = sequence.next_element()? {
            elements.push(element);
        }
        Ok(Value::Array(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((Json(key), Json(value))) = map.next_entry()? {
            entries.push((key, value));
        }
        Ok(json::from_entries(entries))
    }
}
