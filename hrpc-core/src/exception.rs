//! The error types that a remote method can return.

use std::io;

use crate::engine::Msgpack;
use crate::{Error, ErrorKind, class};

/// An error type that a remote method can return.
///
/// [`Error`] and [`std::io::Error`] are such types, and `anyhow::Error` with the `anyhow` feature.
/// Derive it for an enum of your own. `E` is the protocol's engine.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of a remote method",
    label = "not an `hrpc::Exception`",
    note = "use `hrpc::Error` or `std::io::Error`, or add `#[derive(hrpc::Exception)]` to your own enum",
    note = "another crate's error can travel as a value: `hrpc::Result<Result<T, E>>`"
)]
pub trait Exception<E = Msgpack>: Sized + Send + 'static {
    /// On the server: what to send for the error that a handler returned.
    fn into_error(self) -> Error;

    /// On the client: what to return for a failed call, whether the handler failed or the way to it.
    fn from_error(error: Error) -> Self;
}

impl<E> Exception<E> for Error {
    fn into_error(self) -> Error {
        self
    }

    fn from_error(error: Error) -> Self {
        error
    }
}

impl<E> Exception<E> for io::Error {
    fn into_error(self) -> Error {
        self.into()
    }

    fn from_error(error: Error) -> Self {
        error.into()
    }
}

#[cfg(feature = "anyhow")]
impl<E> Exception<E> for anyhow::Error {
    fn into_error(self) -> Error {
        let bare = self.chain().count() == 1;
        match (self.downcast_ref::<Error>(), self.downcast_ref::<io::Error>()) {
            (Some(error), _) if bare => error.clone(),
            (_, Some(error)) => Error::new(class::of_io_kind(error.kind()), format!("{self:#}")),
            _ => Error::other(format_args!("{self:#}")),
        }
    }

    fn from_error(error: Error) -> Self {
        error.into()
    }
}

/// The kind chooses the Java class: `NotFound` becomes `java.io.FileNotFoundException`, and so on.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(class::of_io_kind(error.kind()), error.to_string()))
    }
}

/// Nothing implements it. It exists so that the compiler can say what to do with another crate's error. For `?` the
/// compiler shows no note of ours, so the name has to be the advice.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not convert into `hrpc::Error`",
    note = "write `.map_err(hrpc::Error::other)?` to send its text to the caller",
    note = "or return an enum of your own that derives `hrpc::Exception`, and mark its variant `#[exception(opaque)]`"
)]
#[doc(hidden)]
pub trait UseMapErrWithErrorOther {
    fn into_error(self) -> Error;
}

#[doc(hidden)]
impl<T: UseMapErrWithErrorOther> From<T> for Error {
    fn from(error: T) -> Self {
        error.into_error()
    }
}

/// The Java class chooses the kind. [`io::Error::downcast`] gives the [`Error`] back.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let cause = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<io::Error>());
        let kind = match error.kind() {
            ErrorKind::Remote => class::io_kind_of(error.class()),
            ErrorKind::Timeout => io::ErrorKind::TimedOut,
            ErrorKind::Connect => cause.map_or(io::ErrorKind::NotConnected, io::Error::kind),
            ErrorKind::Disconnected => io::ErrorKind::ConnectionAborted,
            ErrorKind::Stopped => io::ErrorKind::NotConnected,
            ErrorKind::InvalidData | ErrorKind::Limit | ErrorKind::Dialect => io::ErrorKind::InvalidData,
            ErrorKind::UnknownProtocol | ErrorKind::UnknownMethod | ErrorKind::VersionMismatch => {
                io::ErrorKind::Unsupported
            }
            ErrorKind::Busy | ErrorKind::Standby => io::ErrorKind::ResourceBusy,
            ErrorKind::Unauthorized => io::ErrorKind::PermissionDenied,
            ErrorKind::Config => io::ErrorKind::InvalidInput,
            ErrorKind::RetriesExhausted => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn io_kinds_travel_as_java_classes() {
        let sent = Error::from(io::Error::new(io::ErrorKind::NotFound, "no /a"));
        assert_eq!((sent.class(), &*sent.message()), ("java.io.FileNotFoundException", "no /a"));
        assert_eq!(io::Error::from(sent).kind(), io::ErrorKind::NotFound);
    }

    #[test]
    fn an_error_survives_a_trip_through_io_error() {
        let back = Error::from(io::Error::from(Error::standby("not now")));
        assert_eq!(back.kind(), ErrorKind::Standby);
    }
}
