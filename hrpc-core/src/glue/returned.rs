//! The way of a method's `Result`: split by the server into a value or an error, and joined by the proxy.

use std::pin::Pin;

use super::Value;
use crate::engine::Engine;
use crate::exception::Exception;
use crate::payload::Payload;
use crate::reader::Reader;
use crate::table::Name;
use crate::writer::Writer;
use crate::{Error, Result};

/// A call that a proxy is ready to make, once it is told how to read the reply.
pub trait Call<'a> {
    /// Encodes the arguments at once, and makes the call when the future is polled.
    fn start<T: Send + 'static, X: 'a>(
        self,
        read: fn(&mut Reader) -> Result<T>,
        convert: fn(Error) -> X,
    ) -> Calling<'a, Result<T, X>>;

    /// Makes the call, and blocks until it ends.
    fn wait<T: Send + 'static>(self, read: fn(&mut Reader) -> Result<T>) -> Result<T>;
}

/// What a proxy's `async fn` returns.
pub type Calling<'a, R> = Pin<Box<dyn Future<Output = R> + Send + 'a>>;

/// What a remote method can return under engine `E`.
///
/// An expansion asks nothing else of the type, not even `Send`, so that a wrong one causes one error.
#[diagnostic::on_unimplemented(
    message = "a remote call can fail, so the method must return a `Result`",
    label = "write `hrpc::Result<{Self}>`"
)]
#[doc(hidden)]
pub trait Returned<E>: Sized + 'static {
    /// Whether the value is a stream.
    const IS_STREAM: bool;

    /// The value's name in a method table.
    fn type_name() -> Name;

    /// On the server: the encoded value, or the error to send.
    fn write(self, writer: Writer) -> Result<Payload>;

    /// On the client: what an `async fn` returns.
    fn call<'a>(call: impl Call<'a>) -> Calling<'a, Self>;

    /// On the client: what a plain `fn` returns.
    fn call_blocking<'a>(call: impl Call<'a>) -> Self;
}

impl<E: Engine, T: Value<E, T> + Send + 'static, X: Exception<E>> Returned<E> for Result<T, X> {
    const IS_STREAM: bool = T::IS_STREAM;

    fn type_name() -> Name {
        T::type_name()
    }

    fn write(self, mut writer: Writer) -> Result<Payload> {
        self.iter().for_each(|value| writer.offer(value));
        write_returned(self, writer, T::write_result)
    }

    fn call<'a>(call: impl Call<'a>) -> Calling<'a, Self> {
        call.start(read_returned::<E, T>, X::from_error)
    }

    fn call_blocking<'a>(call: impl Call<'a>) -> Self {
        call.wait(read_returned::<E, T>).map_err(X::from_error)
    }
}

/// The value as `write` encodes it, or the error to send.
#[inline]
pub(super) fn write_returned<E, T, X: Exception<E>>(
    returned: Result<T, X>,
    mut writer: Writer,
    write: impl FnOnce(&T, &mut Writer) -> Result<()>,
) -> Result<Payload> {
    let value = returned.map_err(|error| error.into_error().thrown())?;
    write(&value, &mut writer).and_then(|()| writer.into_payload()).map_err(unsendable)
}

fn read_returned<E: Engine, T: Value<E, T>>(reader: &mut Reader) -> Result<T> {
    let value = T::read_result(reader)?;
    E::end_result(reader)?;
    Ok(value)
}

#[cold]
fn unsendable(error: Error) -> Error {
    error.context("the result cannot be sent").with_may_have_run(true)
}
