//! Carries messages through the user's own prost.
//!
//! Our crates cannot name `prost::Message`, and the orphan rule keeps the user's from implementing our traits
//! for all its types. So an expansion declares a [`Codec`], and uses these twins of `Value` and `Returned`.

use std::any::type_name;

use super::Arguments;
use super::returned::{Call, Calling, write_returned};
use crate::Result;
use crate::cells::{Cells, WithCells};
use crate::engine::Protobuf;
use crate::exception::Exception;
use crate::payload::Payload;
use crate::reader::Reader;
use crate::table::{Name, WITH_CELLS};
use crate::writer::Writer;

/// Writes and reads messages of type `M`.
pub trait Codec<M> {
    /// Writes `message`.
    fn write(message: &M, writer: &mut Writer) -> Result<()>;

    /// Reads the rest of `reader`.
    fn read(reader: &mut Reader) -> Result<M>;
}

/// The shape of a message alone.
#[non_exhaustive]
pub enum Plain {}

/// The shape of a [`WithCells`]. Without shapes the two impls of [`Message`] would overlap, since a codec might know
/// `WithCells` itself. An expansion leaves the shape to inference.
#[non_exhaustive]
pub enum Celled {}

/// As [`Value`](super::Value), for a message that codec `C` knows.
#[diagnostic::on_unimplemented(
    message = "the engine `Protobuf` cannot carry `{Self}`",
    label = "not a protobuf message",
    note = "use a type from prost-build, or add `#[derive(prost::Message)]`; `()` is the empty message"
)]
#[doc(hidden)]
pub trait Message<C, Owned, Shape = Plain> {
    /// Its name in a method table.
    fn type_name() -> Name {
        type_name::<Owned>().into()
    }

    /// Writes it as the only argument.
    fn write(&self, _name: &str, writer: &mut Writer) -> Result<()> {
        self.write_result(writer)
    }

    /// Reads it as the only argument, `name`.
    fn read(name: &str, arguments: &mut Arguments<'_, Protobuf>) -> Result<Owned> {
        arguments.next(name, Self::read_result, || None)
    }

    /// Writes it as a result.
    fn write_result(&self, writer: &mut Writer) -> Result<()>;

    /// Reads it as a result.
    fn read_result(reader: &mut Reader) -> Result<Owned>;
}

#[diagnostic::do_not_recommend]
impl<C: Codec<M>, M> Message<C, M> for M {
    fn write_result(&self, writer: &mut Writer) -> Result<()> {
        C::write(self, writer)
    }

    fn read_result(reader: &mut Reader) -> Result<M> {
        C::read(reader)
    }
}

#[diagnostic::do_not_recommend]
impl<C: Codec<M>, M> Message<C, Self, Celled> for WithCells<M> {
    fn type_name() -> Name {
        format!("{WITH_CELLS}{}>", type_name::<M>()).into()
    }

    fn write_result(&self, writer: &mut Writer) -> Result<()> {
        writer.set_cells(self.cells.as_bytes().clone());
        C::write(&self.message, writer)
    }

    fn read_result(reader: &mut Reader) -> Result<Self> {
        let cells = Cells::from_bytes(reader.take_cells())?;
        Ok(Self::new(C::read(reader)?, cells))
    }
}

/// As [`Returned`](super::Returned), for a message that codec `C` knows.
#[diagnostic::on_unimplemented(
    message = "a remote call can fail, so the method must return a `Result`",
    label = "write `hrpc::Result<{Self}>`"
)]
#[doc(hidden)]
pub trait ReturnedMessage<C, Shape = Plain>: Sized + 'static {
    /// The message's name in a method table.
    fn type_name() -> Name;

    /// On the server: the encoded message, or the error to send.
    fn write(self, writer: Writer) -> Result<Payload>;

    /// On the client: what an `async fn` returns.
    fn call<'a>(call: impl Call<'a>) -> Calling<'a, Self>;

    /// On the client: what a plain `fn` returns.
    fn call_blocking<'a>(call: impl Call<'a>) -> Self;
}

impl<C, S, M: Message<C, M, S> + Send + 'static, X: Exception<Protobuf>> ReturnedMessage<C, S> for Result<M, X> {
    fn type_name() -> Name {
        M::type_name()
    }

    fn write(self, writer: Writer) -> Result<Payload> {
        write_returned(self, writer, M::write_result)
    }

    fn call<'a>(call: impl Call<'a>) -> Calling<'a, Self> {
        call.start(M::read_result, X::from_error)
    }

    fn call_blocking<'a>(call: impl Call<'a>) -> Self {
        call.wait(M::read_result).map_err(X::from_error)
    }
}
