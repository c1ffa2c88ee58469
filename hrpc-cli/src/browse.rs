//! `hrpc list` with descriptors in place of a server.

use std::fmt;

use hrpc::{Error, Result};
use hrpc_core::printable::Printable;
use prost_reflect::{
    Cardinality, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, MethodDescriptor, SerializeOptions,
    ServiceDescriptor, Value,
};
use serde::Serialize;

use crate::descriptors::{self, facts_of};
use crate::facts::{self, Marks};
use crate::failure::usage_listing;
use crate::list::Parameter;
use crate::options::Source;

/// A request is shown with messages this far within each other, and with this many fields in all.
const DEEPEST_SAMPLE: usize = 16;
const MOST_SAMPLE_FIELDS: usize = 5000;

pub(crate) enum Shown {
    Protocols(Listing),
    Request(serde_json::Value),
}

/// Has the keys of a server's listing, and more.
#[derive(Serialize)]
pub(crate) struct Listing {
    protocols: Vec<Protocol>,
}

#[derive(Serialize)]
struct Protocol {
    name: String,
    version: i64,
    engine: &'static str,
    service: String,
    dialect: Option<String>,
    server_principal_keys: Vec<String>,
    client_principal_key: Option<String>,
    token_kind: Option<String>,
    methods: Vec<Method>,
}

#[derive(Serialize)]
struct Method {
    name: String,
    parameters: [Parameter; 1],
    result: String,
    repeat: &'static str,
    read_only: bool,
}

/// `word` names a protocol, or a protocol and a method.
pub(crate) fn run(source: &Source, word: Option<&str>) -> Result<Shown> {
    let parts = word.and_then(|word| word.rsplit_once('.'));
    let pool = source.read(&Vec::from_iter(word.into_iter().chain(parts.map(|(protocol, _)| protocol))))?;
    let listing =
        |services: Vec<_>| Shown::Protocols(Listing { protocols: services.iter().map(Protocol::of).collect() });
    let Some(word) = word else { return Ok(listing(pool.services().collect())) };
    match (descriptors::called(pool.services(), word), parts) {
        (services, _) if !services.is_empty() => Ok(listing(services)),
        (_, Some((protocol, method))) if !descriptors::called(pool.services(), protocol).is_empty() => {
            let request = descriptors::find(&pool, None, protocol, method)?.method.input();
            let request = Sampler { within: Vec::new(), fields_left: MOST_SAMPLE_FIELDS }.message(request);
            let options = SerializeOptions::new().skip_default_fields(false);
            let json = request.serialize_with_options(serde_json::value::Serializer, &options);
            Ok(Shown::Request(json.map_err(Error::invalid_data)?))
        }
        _ => {
            let names = Vec::from_iter(pool.services().map(|service| Protocol::of(&service).name));
            let names = names.iter().map(String::as_str);
            Err(usage_listing(format_args!("the descriptors have no protocol {word}; they have"), names))
        }
    }
}

impl Protocol {
    fn of(service: &ServiceDescriptor) -> Self {
        let facts = facts_of(service);
        Self {
            name: facts.name.unwrap_or_else(|| service.name().to_owned()),
            version: facts.version.unwrap_or(1),
            engine: "protobuf",
            service: service.full_name().to_owned(),
            dialect: facts.dialect,
            server_principal_keys: facts.server_principal_keys,
            client_principal_key: facts.client_principal_key,
            token_kind: facts.token_kind,
            methods: service.methods().map(Method::of).collect(),
        }
    }
}

impl Method {
    fn of(method: MethodDescriptor) -> Self {
        let marks: Marks = facts::read(&method.options()).unwrap_or_default();
        Self {
            name: method.name().to_owned(),
            parameters: [Parameter { name: "request".to_owned(), r#type: method.input().name().to_owned() }],
            result: method.output().name().to_owned(),
            repeat: match marks {
                Marks { at_most_once: true, .. } => "at_most_once",
                Marks { idempotent: true, .. } | Marks { read_only: true, .. } => "idempotent",
                _ => "never",
            },
            read_only: marks.read_only && !marks.active_only && !marks.at_most_once,
        }
    }
}

/// Makes a message in which every field is set, so that the user sees its name and its shape.
struct Sampler {
    within: Vec<MessageDescriptor>,
    fields_left: usize,
}

impl Sampler {
    fn message(&mut self, descriptor: MessageDescriptor) -> DynamicMessage {
        let mut message = DynamicMessage::new(descriptor.clone());
        // Protobuf's own types have JSON forms of their own, which show no fields.
        if descriptor.package_name() == "google.protobuf" {
            return message;
        }
        self.within.push(descriptor.clone());
        for field in descriptor.fields() {
            let is_first = field.containing_oneof().is_none_or(|oneof| oneof.fields().next().as_ref() == Some(&field));
            // A request without its required fields would not be taken.
            if is_first && (self.fields_left > 0 || field.cardinality() == Cardinality::Required) {
                self.field(&field).into_iter().for_each(|value| message.set_field(&field, value));
            }
        }
        self.within.pop();
        message
    }

    fn field(&mut self, field: &FieldDescriptor) -> Option<Value> {
        self.fields_left = self.fields_left.saturating_sub(1);
        let value = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let key = Value::default_value_for_field(&entry.map_entry_key_field()).into_map_key()?;
                return Some(Value::Map([(key, self.field(&entry.map_entry_value_field())?)].into()));
            }
            // These two have no JSON while they are empty.
            Kind::Message(kind) if matches!(kind.full_name(), "google.protobuf.Any" | "google.protobuf.Value") => {
                return None;
            }
            Kind::Message(kind) if self.within.contains(&kind) || self.within.len() == DEEPEST_SAMPLE => return None,
            Kind::Message(kind) if self.fields_left == 0 => Value::Message(DynamicMessage::new(kind)),
            Kind::Message(kind) => Value::Message(self.message(kind)),
            kind if field.is_list() => kind.default_value(),
            _ => Value::default_value_for_field(field),
        };
        Some(if field.is_list() { Value::List(vec![value]) } else { value })
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Protocol { name, version, service, methods, .. } in &self.protocols {
            writeln!(f, "{} (version {version}, service {})", Printable(name), Printable(service))?;
            for Method { name, parameters: [request], result, repeat, read_only } in methods {
                write!(f, "  {}({}) -> {}", Printable(name), Printable(&request.r#type), Printable(result))?;
                match (*repeat, read_only) {
                    ("never", _) => writeln!(f)?,
                    (_, true) => writeln!(f, "  [read_only]")?,
                    (repeat, _) => writeln!(f, "  [{repeat}]")?,
                }
            }
        }
        Ok(())
    }
}
