//! JSON to and from the `postcard` engine.
//!
//! Its values do not describe themselves. The listing's type names do, as far as they are the standard library's.

use hrpc::engine::{EngineKind, Postcard};
use hrpc::writable::{Reader, Writer};
use hrpc::{Error, ErrorKind, Result};
use hrpc_core::engine::{Decode, Encode, Engine};
use serde_json::Value;

use super::streams::ItemCodec;
use super::{Codec, json, words};
use crate::failure::usage;
use crate::list::Protocol;

/// A type's name is the server's text, and each level of nesting takes at least two bytes of it.
const LONGEST_NAME: usize = 256;

pub(super) struct Values {
    arguments: Vec<(Type, Value)>,
    /// That of an argument stream's items.
    item: Option<Type>,
    /// That of the result, or of its items.
    result: Type,
}

enum Type {
    Scalar(fn(&Value, &mut Writer) -> Result<()>, fn(&mut Reader) -> Result<Value>),
    Option(Box<Type>),
    Sequence(Box<Type>),
    Tuple(Vec<Type>),
    Map(Box<Type>, Box<Type>),
}

impl Values {
    pub(super) fn new(protocol: &Protocol, name: &str, words: &[String]) -> Result<Self> {
        let method = protocol.methods.iter().find(|method| method.name == name).ok_or_else(|| {
            Error::of(ErrorKind::UnknownMethod, format_args!("protocol {} has no method {name}", protocol.name))
        })?;
        if words.len() > method.parameters.len() {
            return Err(usage(format_args!("too many arguments for {method}")));
        }
        let type_named = |name: &str| {
            (name.len() <= LONGEST_NAME).then(|| Type::named(name)).flatten().ok_or_else(|| {
                usage(format_args!("postcard sends fields by position, so only a program that has `{name}` can use it; try --engine json"))
            })
        };
        let arguments = method.parameters.iter().zip(words).enumerate().map(|(index, (parameter, word))| {
            // `None` stands in a stream's place.
            let name = if method.stream_parameter == Some(index) { "Option<u8>" } else { &parameter.r#type };
            Ok((type_named(name)?, json::parse(word).map_err(words::at(index))?))
        });
        let item_of = |stream: &str| {
            type_named(stream.strip_prefix("Streaming<").and_then(|rest| rest.strip_suffix('>')).unwrap_or(stream))
        };
        let stream = method.stream_parameter.and_then(|position| method.parameters.get(position));
        Ok(Self {
            arguments: arguments.collect::<Result<_>>()?,
            item: stream.map(|stream| item_of(&stream.r#type)).transpose()?,
            result: if method.stream_result { item_of(&method.result)? } else { type_named(&method.result)? },
        })
    }
}

impl Codec for Values {
    const ENGINE: EngineKind = EngineKind::Postcard;
    type Output = Value;

    fn write_arguments(&self, writer: &mut Writer) -> Result<()> {
        Postcard::begin_arguments(writer, self.arguments.len());
        self.arguments.iter().enumerate().try_for_each(|(index, (declared, value))| {
            let is_present = !(value.is_null() && matches!(declared, Type::Option(_)));
            writer.write_bool(is_present);
            if is_present { declared.write(value, writer).map_err(words::at(index)) } else { Ok(()) }
        })
    }

    fn read_result(&self, reader: &mut Reader) -> Result<Value> {
        let value = self.result.read(reader)?;
        Postcard::end_result(reader).map(|()| value)
    }
}

impl ItemCodec for Values {
    fn write_item(&self, line: &str, writer: &mut Writer) -> Result<()> {
        self.item.as_ref().ok_or_else(|| usage("the method takes no stream"))?.write(&json::parse(line)?, writer)
    }
}

macro_rules! scalar {
    ($type:ty) => {
        scalar!($type, json::to::<$type>, |value| serde_json::json!(value))
    };
    ($type:ty, $from_json:expr, $to_json:expr) => {
        Type::Scalar(|value, writer| write(&$from_json(value)?, writer), |reader| read::<$type>(reader).map($to_json))
    };
}

impl Type {
    fn named(name: &str) -> Option<Self> {
        let name = name.trim();
        if let Some(inner) = name.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).filter(|it| !it.is_empty())
        {
            return split(inner).map(Self::named).collect::<Option<_>>().map(Self::Tuple);
        }
        let Some((outer, inner)) = name.strip_suffix('>').and_then(|rest| rest.split_once('<')) else {
            return Self::scalar(name);
        };
        let mut parameters = split(inner).map(|name| Self::named(name).map(Box::new));
        Some(match (outer, inner) {
            ("Vec", "u8") => return Self::scalar("Bytes"),
            ("Box" | "Arc", _) => *parameters.next()??,
            ("Option", _) => Self::Option(parameters.next()??),
            ("Vec" | "VecDeque" | "BTreeSet" | "HashSet", _) => Self::Sequence(parameters.next()??),
            ("BTreeMap" | "HashMap", _) => Self::Map(parameters.next()??, parameters.next()??),
            _ => return None,
        })
    }

    fn scalar(name: &str) -> Option<Self> {
        Some(match name {
            "()" => scalar!(()),
            "bool" => scalar!(bool),
            "char" => scalar!(char),
            "u8" => scalar!(u8),
            "u16" => scalar!(u16),
            "u32" => scalar!(u32),
            "u64" | "usize" => scalar!(u64),
            "i8" => scalar!(i8),
            "i16" => scalar!(i16),
            "i32" => scalar!(i32),
            "i64" | "isize" => scalar!(i64),
            "f32" => scalar!(f32, json::to_f32, json::from_f32),
            "f64" => scalar!(f64, json::to_f64, json::from_f64),
            "String" | "str" | "PathBuf" => scalar!(String),
            "Bytes" | "[u8]" => scalar!(Vec<u8>, json::to_bytes, |bytes| json::from_bytes(&bytes)),
            _ => return None,
        })
    }

    fn write(&self, value: &Value, writer: &mut Writer) -> Result<()> {
        match self {
            Self::Scalar(write, _) => write(value, writer),
            Self::Option(inner) => {
                writer.write_bool(!value.is_null());
                if value.is_null() { Ok(()) } else { inner.write(value, writer) }
            }
            Self::Sequence(inner) => {
                let elements = json::to_array(value)?;
                write(&elements.len(), writer)?;
                elements.iter().try_for_each(|element| inner.write(element, writer))
            }
            Self::Tuple(types) => match json::to_array(value)? {
                elements if elements.len() == types.len() => {
                    types.iter().zip(elements).try_for_each(|(inner, element)| inner.write(element, writer))
                }
                _ => Err(json::unexpected(value, format_args!("an array of {}", types.len()))),
            },
            Self::Map(keys, values) => {
                let entries = json::to_entries(value)?;
                write(&entries.len(), writer)?;
                entries
                    .iter()
                    .try_for_each(|(key, value)| keys.write(key, writer).and_then(|()| values.write(value, writer)))
            }
        }
    }

    fn read(&self, reader: &mut Reader) -> Result<Value> {
        match self {
            Self::Scalar(_, read) => read(reader),
            Self::Option(inner) => {
                if read(reader)? {
                    inner.read(reader)
                } else {
                    Ok(Value::Null)
                }
            }
            Self::Sequence(inner) => {
                let length = read(reader)?;
                reader.read_elements(length, |reader| inner.read(reader)).map(Value::Array)
            }
            Self::Tuple(types) => {
                reader.charge(types.len() * size_of::<Value>())?;
                types.iter().map(|inner| inner.read(reader)).collect()
            }
            Self::Map(keys, values) => {
                let length = read(reader)?;
                let entry = |reader: &mut Reader| Ok((keys.read(reader)?, values.read(reader)?));
                reader.read_elements(length, entry).map(json::from_entries)
            }
        }
    }
}

/// Splits a list of types at the commas that are not inside one.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split_terminator(move |character| {
        depth += i32::from(matches!(character, '<' | '(')) - i32::from(matches!(character, '>' | ')'));
        character == ',' && depth == 0
    })
}

fn write(value: &impl Encode<Postcard>, writer: &mut Writer) -> Result<()> {
    value.encode(writer)
}

fn read<T: Decode<Postcard>>(reader: &mut Reader) -> Result<T> {
    T::decode(reader)
}
