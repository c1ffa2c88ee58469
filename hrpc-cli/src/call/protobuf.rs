//! JSON to and from protobuf messages, by descriptor sets.

use hrpc::engine::EngineKind;
use hrpc::writable::{Reader, Writer};
use hrpc::{Error, Result};
use hrpc_core::engine::protobuf;
use prost::Message;
use prost_reflect::{Cardinality, DynamicMessage, Kind, MessageDescriptor, MethodDescriptor, ReflectMessage};
use serde_json::Value;

use super::Codec;
use crate::failure::{usage, usage_listing};

pub(super) struct Messages {
    request: DynamicMessage,
    response: MessageDescriptor,
}

impl Messages {
    pub(super) fn new(method: &MethodDescriptor, words: &[String]) -> Result<Self> {
        let text = match words {
            [] => "{}",
            [text] => text,
            _ => return Err(usage(format_args!("a protobuf method takes one message, not {}", words.len()))),
        };
        let mut json = serde_json::Deserializer::from_str(text);
        let request = DynamicMessage::deserialize(method.input(), &mut json).and_then(|it| json.end().map(|()| it));
        let request = request.map_err(|error| {
            let unknown = serde_json::from_str(text).ok().and_then(|json| unknown_field(&method.input(), &json));
            unknown.unwrap_or_else(|| usage(format_args!("not a {}: {error}", method.input().full_name())))
        })?;
        // Java would hang up on it.
        let is_missing = |field: &_| !request.has_field(field);
        let descriptor = request.descriptor();
        let required = descriptor.fields().filter(|field| field.cardinality() == Cardinality::Required);
        let missing = Vec::from_iter(required.filter(is_missing).map(|field| field.json_name().to_owned()));
        if !missing.is_empty() {
            return Err(usage(format_args!("a {} requires {}", descriptor.full_name(), missing.join(", "))));
        }
        Ok(Self { request, response: method.output() })
    }
}

impl Codec for Messages {
    const ENGINE: EngineKind = EngineKind::Protobuf;
    type Output = Value;

    fn write_arguments(&self, writer: &mut Writer) -> Result<()> {
        protobuf::write(writer, self.request.encoded_len(), |buffer| self.request.encode_raw(buffer))
    }

    fn read_result(&self, reader: &mut Reader) -> Result<Value> {
        let response = protobuf::read(reader, |input| DynamicMessage::decode(self.response.clone(), input))?;
        serde_json::to_value(response).map_err(Error::invalid_data)
    }
}

/// The first key in `json` that is no field of its message. The parser's own error does not say of which message.
fn unknown_field(message: &MessageDescriptor, json: &Value) -> Option<Error> {
    // Protobuf's own types have JSON forms of their own.
    let object = json.as_object().filter(|_| message.package_name() != "google.protobuf")?;
    object.iter().filter(|(key, _)| !key.starts_with('[')).find_map(|(key, value)| {
        let Some(field) = message.get_field_by_json_name(key).or_else(|| message.get_field_by_name(key)) else {
            let fields = Vec::from_iter(message.fields());
            let names = fields.iter().map(|field| field.json_name());
            return Some(usage_listing(format_args!("a {} has no field {key}; it has", message.full_name()), names));
        };
        let (kind, values) = match (field.kind(), value) {
            (Kind::Message(entry), Value::Object(map)) if field.is_map() => {
                (entry.map_entry_value_field().kind(), Vec::from_iter(map.values()))
            }
            (kind, Value::Array(items)) => (kind, Vec::from_iter(items)),
            (kind, value) => (kind, vec![value]),
        };
        values.into_iter().find_map(|value| unknown_field(kind.as_message()?, value))
    })
}
