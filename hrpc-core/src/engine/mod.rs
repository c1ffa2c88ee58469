//! Engines: how the values of a method become bytes.

mod guard;
#[cfg(feature = "json")]
pub(crate) mod json;
mod msgpack;
mod postcard;
pub mod protobuf;
#[cfg(test)]
mod serde_tests;
mod serde_value;

use std::borrow::Cow;
use std::fmt;

use crate::Result;
use crate::reader::Reader;
use crate::writer::Writer;

/// `engine = msgpack`, the default: any serde type, with fields by name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Msgpack {}

/// `engine = postcard`: serde types, with fields by position.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Postcard {}

/// `engine = json`: any serde type, as `serde_json` writes it.
#[cfg(feature = "json")]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Json {}

/// `engine = writable`: Java's primitives, strings, arrays and Writables.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Writable {}

/// `engine = protobuf`: one prost message in, one out.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Protobuf {}

/// An engine as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EngineKind {
    /// See [`Msgpack`].
    Msgpack,
    /// See [`Postcard`].
    Postcard,
    /// See [`Writable`].
    Writable,
    /// See [`Protobuf`].
    Protobuf,
    /// `engine = json`, which takes the feature of that name.
    Json,
}

/// How an engine lays out an argument list and a result, around the values themselves.
#[doc(hidden)]
pub trait Engine: Send + Sync + 'static {
    /// This engine as a value.
    const KIND: EngineKind;

    /// Writes what comes before `count` arguments.
    fn begin_arguments(writer: &mut Writer, count: usize);

    /// Reads how many arguments follow, for a method that declares `declared`.
    fn argument_count(reader: &mut Reader, declared: usize) -> Result<usize>;

    /// Reads what follows the declared arguments, which includes `surplus` others.
    fn end_arguments(reader: &mut Reader, surplus: usize) -> Result<()>;

    /// Checks what follows a result.
    fn end_result(reader: &mut Reader) -> Result<()>;
}

/// A value that engine `E` can write.
#[doc(hidden)]
pub trait Encode<E> {
    /// Writes it as a result.
    fn encode(&self, writer: &mut Writer) -> Result<()>;

    /// Writes it as an argument.
    fn encode_argument(&self, writer: &mut Writer) -> Result<()> {
        self.encode(writer)
    }
}

/// A value that engine `E` can read.
#[doc(hidden)]
pub trait Decode<E>: Sized {
    /// Its name in a method table: the declared Java class, or the Rust type.
    fn type_name() -> Cow<'static, str>;

    /// Reads it as a result.
    fn decode(reader: &mut Reader) -> Result<Self>;

    /// Reads it as an argument. An error of kind `UnknownMethod` lets the next overload try.
    fn decode_argument(reader: &mut Reader) -> Result<Self> {
        Self::decode(reader)
    }

    /// What stands for a trailing argument that the caller did not send, if anything does.
    fn missing() -> Option<Self> {
        None
    }
}

impl EngineKind {
    /// Its name in `#[protocol(engine = …)]`, and on Native.
    pub fn name(self) -> &'static str {
        match self {
            Self::Msgpack => "msgpack",
            Self::Postcard => "postcard",
            Self::Writable => "writable",
            Self::Protobuf => "protobuf",
            Self::Json => "json",
        }
    }

    /// Whether its values are serde's, as those of Native are.
    #[doc(hidden)]
    pub fn is_serde(self) -> bool {
        matches!(self, Self::Msgpack | Self::Postcard | Self::Json)
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
