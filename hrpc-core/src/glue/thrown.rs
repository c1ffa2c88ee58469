//! A derived exception on its way: a class and a message, and under the Rust engines its fields too.
//!
//! The fields are the [detail](Error::detail) of the error. Each piece of it is a big-endian `i32` length and
//! that many bytes:
//!
//! ```text
//! variant name | field name | field value | field name | field value | …
//! ```
//!
//! A field without a name has its position, in decimal. A value is written as the engine writes a result;
//! an `io::Error` is the pair of its class and its message.

use std::fmt::Display;
use std::io;
use std::marker::PhantomData;

use bytes::Bytes;

use crate::engine::{Decode, Encode, Engine, Msgpack, Postcard, Protobuf, Writable};
use crate::reader::Reader;
use crate::writable::Count;
use crate::writer::Writer;
use crate::{Error, Result, class};

/// The type of a field in an exception that engine `E` carries. The defaults are for engines that drop fields.
#[diagnostic::on_unimplemented(
    message = "the engine `{E}` cannot carry `{Self}` in an exception",
    label = "a variant of this error holds `{Self}`",
    note = "mark the variant `#[exception(opaque)]`, and the caller gets its text in the fallback variant",
    note = "or, if the type is your own, add `#[derive(serde::Serialize, serde::Deserialize)]` to it"
)]
#[doc(hidden)]
pub trait Field<E>: Sized {
    /// Its bytes as `writer` has them written, if the engine carries fields.
    fn write(&self, _writer: Writer) -> Result<Option<Bytes>> {
        Ok(None)
    }

    /// The field that `sent` holds, or what stands for it if the server's enum lacks it.
    fn read(_sent: Option<Bytes>) -> Result<Self> {
        Err(not_sent())
    }
}

impl<T> Field<Writable> for T {}

impl<T> Field<Protobuf> for T {}

macro_rules! carry_fields {
    ($($engine:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Encode<$engine> + Decode<$engine>> Field<$engine> for T {
            fn write(&self, mut writer: Writer) -> Result<Option<Bytes>> {
                self.encode(&mut writer)?;
                writer.finish().map(Some)
            }

            fn read(sent: Option<Bytes>) -> Result<Self> {
                let Some(sent) = sent else { return T::missing().ok_or_else(not_sent) };
                let mut reader = Reader::new(sent);
                let value = T::decode(&mut reader)?;
                <$engine>::end_result(&mut reader).map(|()| value)
            }
        }
    )*};
}

carry_fields!(Msgpack, Postcard);
#[cfg(feature = "json")]
carry_fields!(crate::engine::Json);

/// What stands for a field of type `io::Error`, which serde does not know: its class and its message.
pub type IoField = (String, String);

/// The stand-in for `error`.
pub fn to_io_field(error: &io::Error) -> IoField {
    (io_class(error).to_owned(), error.to_string())
}

/// The error that a stand-in was made from, as far as its kind has a class.
pub fn from_io_field((class, message): IoField) -> io::Error {
    io::Error::new(class::io_kind_of(&class), message)
}

/// The Java class for `error`.
pub fn io_class(error: &io::Error) -> &'static str {
    class::of_io_kind(error.kind())
}

/// On the server: a variant that is being turned into an [`Error`].
pub struct Thrown<E> {
    pieces: Result<Vec<Bytes>>,
    /// The same in JSON, with the feature of that name.
    json_pieces: Option<Result<Vec<Bytes>>>,
    engine: PhantomData<E>,
}

impl<E: Engine> Thrown<E> {
    /// Starts on `variant`.
    pub fn new(variant: &'static str) -> Self {
        let start = || Ok(vec![variant.into()]);
        Self { pieces: start(), json_pieces: cfg!(feature = "json").then(start), engine: PhantomData }
    }

    /// Adds a field.
    pub fn field(mut self, name: &'static str, value: &impl Field<E>) -> Self {
        add_field(&mut self.pieces, name, value.write(Writer::new()));
        if let Some(pieces) = &mut self.json_pieces {
            add_field(pieces, name, value.write(Writer::new().in_json()));
        }
        self
    }

    /// The error to send. If a field cannot be written, its message says why they are all missing.
    pub fn finish(self, class: &str, message: &dyn Display) -> Error {
        if !E::KIND.is_serde() {
            return Error::new(class, message.to_string());
        }
        let json_detail = self.json_pieces.and_then(|pieces| join(&pieces.ok()?).ok());
        match self.pieces.and_then(|pieces| join(&pieces)) {
            Ok(detail) => Error::new(class, message.to_string()).with_detail(detail).with_json_detail(json_detail),
            Err(cause) => Error::new(class, format!("{message} (its fields cannot be sent: {cause})")),
        }
    }
}

/// On the client: an exception that a variant may be rebuilt from.
pub struct Caught<'a, E> {
    error: &'a Error,
    /// The variant's name, and the detail that follows it.
    variant: Option<(Bytes, Bytes)>,
    engine: PhantomData<E>,
}

impl<E> Caught<'_, E> {
    /// The variant that `recognise` makes of `error`, or else the error for the fallback to hold.
    pub fn rebuild<X>(error: Error, recognise: impl FnOnce(&Caught<'_, E>) -> Result<Option<X>>) -> Result<X> {
        if error.remote().is_none() {
            return Err(error);
        }
        let variant = error.detail().map(|detail| {
            let mut reader = Reader::new(detail.clone());
            read_piece(&mut reader).map(|name| (name, reader.into_unread()))
        });
        match variant.transpose().and_then(|variant| recognise(&Caught { error: &error, variant, engine: PhantomData }))
        {
            Ok(recognised) => recognised.ok_or(error),
            Err(cause) => Err(error.context(format_args!("the exception's fields cannot be read ({cause})"))),
        }
    }

    /// Whether the server sent the variant `name` with its fields.
    pub fn is_variant(&self, name: &str) -> bool {
        self.variant.as_ref().is_some_and(|(variant, _)| variant == name)
    }

    /// Whether it is an exception of `class`.
    pub fn is_class(&self, class: &str) -> bool {
        self.error.class() == class
    }

    /// The exception's message.
    pub fn message(&self) -> String {
        self.error.message().into_owned()
    }

    /// The field `name`. Fields that nobody asks for are passed over.
    pub fn field<T: Field<E>>(&self, name: &str) -> Result<T> {
        let fields = self.variant.as_ref().map(|(_, fields)| fields.clone()).unwrap_or_default();
        find(fields, name).and_then(T::read).map_err(|cause| in_field(cause, name))
    }
}

/// The variant that the detail of `error` names, and the name and the bytes of each of its fields.
pub fn variant_of(error: &Error) -> Option<(String, Vec<(String, Bytes)>)> {
    let mut reader = Reader::new(error.detail()?.clone());
    let name = |reader: &mut Reader| String::from_utf8(read_piece(reader).ok()?.into()).ok();
    let (variant, mut fields) = (name(&mut reader)?, Vec::new());
    while !reader.unread().is_empty() {
        fields.push((name(&mut reader)?, read_piece(&mut reader).ok()?));
    }
    Some((variant, fields))
}

fn add_field(pieces: &mut Result<Vec<Bytes>>, name: &'static str, written: Result<Option<Bytes>>) {
    match (&mut *pieces, written) {
        (Ok(pieces), Ok(Some(value))) => pieces.extend([name.into(), value]),
        (Ok(_), Err(cause)) => *pieces = Err(in_field(cause, name)),
        _ => {}
    }
}

fn join(pieces: &[Bytes]) -> Result<Bytes> {
    let mut writer = Writer::new();
    for piece in pieces {
        writer.write_counted_bytes(Count::I32, piece)?;
    }
    writer.finish()
}

fn find(fields: Bytes, wanted: &str) -> Result<Option<Bytes>> {
    let mut reader = Reader::new(fields);
    while !reader.unread().is_empty() {
        let (name, value) = (read_piece(&mut reader)?, read_piece(&mut reader)?);
        if name == wanted {
            return Ok(Some(value));
        }
    }
    Ok(None)
}

fn read_piece(reader: &mut Reader) -> Result<Bytes> {
    reader.read_counted_bytes(Count::I32)
}

fn in_field(cause: Error, name: &str) -> Error {
    cause.context(format_args!("field `{name}`"))
}

fn not_sent() -> Error {
    Error::invalid_data("it was not sent")
}
