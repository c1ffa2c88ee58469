//! The way of an argument: written by a proxy, read by a dispatcher, and lent to the method.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

#[cfg(feature = "json")]
use crate::engine::json::ArgumentList;
use crate::engine::{Decode, Encode, Engine};
use crate::protocol::Job;
use crate::reader::Reader;
use crate::table::Name;
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result};

/// Reads the arguments of one method of protocol `P`, and binds them to a service.
pub type Bind<P> = fn(Arc<P>, &mut Reader) -> Result<Job>;

/// The [`Bind`] for an id that names no method.
pub fn bind_nothing<P: ?Sized>(_: Arc<P>, _: &mut Reader) -> Result<Job> {
    Err(Error::of(ErrorKind::UnknownMethod, "the protocol has no such method"))
}

/// A type that engine `E` writes, and reads back as `Owned`.
///
/// One trait covers both directions, so that a type that lacks them causes one error.
#[diagnostic::on_unimplemented(
    message = "the engine `{E}` cannot carry `{Self}`",
    label = "cannot be an argument or a result",
    note = "for `msgpack` and `postcard`, add `#[derive(serde::Serialize, serde::Deserialize)]` to the type",
    note = "for `writable`, use one of Java's types (integers are signed), or add `#[derive(hrpc::Writable)]`",
    note = "under every engine, it must be `Send`",
    note = "for a stream or a channel, use `hrpc::Streaming` as a whole argument or result, under a serde engine"
)]
#[doc(hidden)]
pub trait Value<E, Owned> {
    /// Whether it is a stream.
    const IS_STREAM: bool = false;

    /// Its name in a method table.
    fn type_name() -> Name;

    /// Writes it as the argument `name`.
    fn write(&self, name: &str, writer: &mut Writer) -> Result<()>;

    /// Reads it as the argument `name`.
    fn read(name: &str, arguments: &mut Arguments<'_, E>) -> Result<Owned>;

    /// Writes it as a result.
    fn write_result(&self, writer: &mut Writer) -> Result<()>;

    /// Reads it as a result.
    fn read_result(reader: &mut Reader) -> Result<Owned>;
}

#[diagnostic::do_not_recommend]
impl<E, T: Encode<E> + ?Sized, Owned: Decode<E> + Send> Value<E, Owned> for T {
    fn type_name() -> Name {
        Owned::type_name()
    }

    fn write(&self, name: &str, writer: &mut Writer) -> Result<()> {
        self.encode_argument(writer).map_err(|error| in_argument(error, name))
    }

    fn read(name: &str, arguments: &mut Arguments<'_, E>) -> Result<Owned> {
        arguments.next(name, Owned::decode_argument, Owned::missing)
    }

    fn write_result(&self, writer: &mut Writer) -> Result<()> {
        self.encode(writer)
    }

    fn read_result(reader: &mut Reader) -> Result<Owned> {
        Owned::decode(reader)
    }
}

/// The arguments of a call, as engine `E` lays them out.
pub struct Arguments<'a, E> {
    reader: &'a mut Reader,
    unread: usize,
    /// If the call is in JSON, which takes the place of the engine's layout.
    #[cfg(feature = "json")]
    json: Option<ArgumentList>,
    engine: PhantomData<E>,
}

impl<'a, E: Engine> Arguments<'a, E> {
    /// Starts on the arguments of a method that declares `declared`.
    #[inline]
    pub fn begin(reader: &'a mut Reader, declared: usize) -> Result<Self> {
        #[cfg(feature = "json")]
        if E::KIND == crate::engine::EngineKind::Json || reader.is_json() {
            let json = Some(ArgumentList::find(reader.unread(), declared)?);
            return Ok(Self { unread: 0, reader, json, engine: PhantomData });
        }
        Ok(Self {
            unread: E::argument_count(reader, declared)?,
            reader,
            #[cfg(feature = "json")]
            json: None,
            engine: PhantomData,
        })
    }

    /// Checks what follows the declared arguments, and gives a writer for the result.
    #[inline]
    pub fn end(self) -> Result<Writer> {
        #[cfg(feature = "json")]
        if let Some(json) = &self.json {
            return json.end(self.reader.unread()).map(|()| self.reader.writer());
        }
        E::end_arguments(self.reader, self.unread)?;
        Ok(self.reader.writer())
    }
}

impl<E> Arguments<'_, E> {
    /// Reads the argument `name`, or takes what stands for it if the caller sent no more.
    #[inline]
    pub fn next<T>(
        &mut self,
        name: &str,
        decode: fn(&mut Reader) -> Result<T>,
        missing: fn() -> Option<T>,
    ) -> Result<T> {
        #[cfg(feature = "json")]
        if let Some(json) = &mut self.json {
            return match json.take(name) {
                Some(part) => self.reader.read_part(part, decode).map_err(|error| in_argument(error, name)),
                None => missing().ok_or_else(|| json.explain_missing(not_sent(name))),
            };
        }
        if self.unread == 0 {
            return missing().ok_or_else(|| not_sent(name));
        }
        self.unread -= 1;
        decode(self.reader).map_err(|error| in_argument(error, name))
    }
}

#[cold]
fn in_argument(error: Error, name: &str) -> Error {
    error.with_root(name).context(format_args!("argument `{name}`"))
}

#[cold]
fn not_sent(name: &str) -> Error {
    Error::of(ErrorKind::UnknownMethod, format_args!("argument `{name}` was not sent"))
}

/// An argument that a proxy is about to write. It may borrow, so only method resolution can tell whether it is `Bytes`.
pub struct Offered<'a, T: ?Sized>(pub &'a T);

/// What an [`Offered`] of any other type resolves to.
pub struct Copied;

impl Offered<'_, Bytes> {
    /// See [`Writer::offer`].
    #[inline]
    pub fn offer_to(&self, writer: &mut Writer) {
        writer.offer(self.0);
    }
}

impl<T: ?Sized> Deref for Offered<'_, T> {
    type Target = Copied;

    fn deref(&self) -> &Copied {
        &Copied
    }
}

impl Copied {
    /// Does nothing.
    #[inline]
    pub fn offer_to(&self, _: &mut Writer) {}
}

/// A type that a parameter can borrow. Unlike [`ToOwned`], it does not need `Clone`.
#[diagnostic::on_unimplemented(message = "a parameter cannot borrow `{Self}`", note = "take an owned type")]
#[doc(hidden)]
pub trait Lend {
    /// What the server decodes in its place.
    type Owned: Borrow<Self>;

    /// For `&T`.
    fn lend(owned: &Self::Owned) -> &Self {
        owned.borrow()
    }

    /// For `Option<&T>`.
    fn lend_option(owned: &Option<Self::Owned>) -> Option<&Self> {
        owned.as_ref().map(Self::lend)
    }

    /// For `&[&T]`.
    fn lend_each(owned: &[Self::Owned]) -> Vec<&Self> {
        owned.iter().map(Self::lend).collect()
    }
}

impl<T> Lend for T {
    type Owned = T;
}

impl<T> Lend for [T] {
    type Owned = Vec<T>;
}

impl Lend for str {
    type Owned = String;
}

impl Lend for Path {
    type Owned = PathBuf;
}
