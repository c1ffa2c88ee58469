//! Stands between a serde format and a value, at every level, and holds both to the [`Limits`].
//!
//! The value sees [`Fault`] as its error type, and the format sees its own. An error that must pass
//! through the format waits in a [`Relay`], since formats keep no kind and postcard no message.

mod de;
mod path;
mod ser;

use std::cell::Cell;
use std::fmt::{self, Display};
use std::io::Write;

pub(super) use de::Decoding;
pub(super) use ser::{Encoding, Sink};

use self::path::Step;
use crate::Error;
use crate::format::{Limits, too_deep};

/// What the guard must know of a format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// Fields have names and values have types, but `Some(x)` is written as `x`.
    Described,
    /// Only the reader's type says what the bytes mean.
    Positional,
    /// Text that describes itself, in which types take their human-readable form.
    Json,
}

/// An [`Error`] that serde can make.
#[derive(Debug)]
pub(super) struct Fault(Box<Located>);

#[derive(Debug)]
struct Located {
    error: Error,
    /// The way to the fault, innermost step first.
    path: Vec<Step>,
}

type Checked<T> = Result<T, Fault>;

impl Fault {
    #[cold]
    fn of(error: Error) -> Self {
        Self(Box::new(Located { error, path: Vec::new() }))
    }

    #[cold]
    fn within(mut self, step: Step) -> Self {
        self.0.path.push(step);
        self
    }

    #[cold]
    fn in_element(self, position: usize) -> Self {
        self.within(Step::element(position))
    }

    #[cold]
    fn in_entry(self, position: usize) -> Self {
        self.within(Step::entry(position))
    }

    #[cold]
    fn in_named(self, name: &str) -> Self {
        self.within(Step::named(name))
    }

    #[cold]
    pub(super) fn into_error(self) -> Error {
        let Located { error, path } = *self.0;
        path.iter().fold(error, |error, step| error.within(&step.label))
    }

    /// Serde quotes a misplaced string whole, however long the peer made it.
    #[cold]
    fn invalid(message: impl Display) -> Self {
        let mut text = std::io::Cursor::new([0; 512]);
        let cut = if write!(text, "{message}").is_err() { "…" } else { "" };
        let text = String::from_utf8_lossy(&text.get_ref()[..text.position() as usize]);
        Self::of(Error::invalid_data(format_args!("{text}{cut}")))
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.error.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl serde::de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::invalid(message)
    }
}

impl serde::ser::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self::invalid(message)
    }
}

/// Holds a fault while the format unwinds with an error of its own type.
#[derive(Default)]
struct Relay(Cell<Option<Fault>>);

impl Relay {
    #[cold]
    fn hold<E>(&self, fault: Fault, stand_in: fn(&'static str) -> E) -> E {
        self.0.set(Some(fault));
        stand_in("")
    }

    #[cold]
    fn resume(&self, error: impl Display) -> Fault {
        self.0.take().unwrap_or_else(|| Fault::invalid(error))
    }
}

/// How far down a value is. Both directions count alike, so that what can be sent can be read.
#[derive(Clone, Copy, Default)]
struct Depth {
    levels: u32,
    in_wrapper: bool,
}

impl Depth {
    /// Inside a collection, a struct or a variant.
    #[inline]
    fn nested(self, limits: &Limits) -> Checked<Self> {
        if self.levels as usize >= limits.nesting {
            return Err(Fault::of(too_deep(limits.nesting)));
        }
        Ok(Self { levels: self.levels + 1, in_wrapper: false })
    }

    /// Inside `Some` or a newtype. One is free, as nobody thinks of it as a level; a chain can recurse, so it counts.
    #[inline]
    fn wrapped(self, limits: &Limits) -> Checked<Self> {
        let levels = if self.in_wrapper { self.nested(limits)?.levels } else { self.levels };
        Ok(Self { levels, in_wrapper: true })
    }
}
