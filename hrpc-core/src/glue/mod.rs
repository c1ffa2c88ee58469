//! What the expansions of our macros call, so that they hold no logic of their own.

mod arguments;
mod describe;
mod message;
mod returned;
mod thrown;

pub use arguments::{Arguments, Bind, Copied, Lend, Offered, Value, bind_nothing};
pub use bytes::Bytes;
pub use describe::{Declaration, describe};
pub use message::{Celled, Codec, Message, Plain, ReturnedMessage};
pub use returned::{Call, Calling, Returned};
pub use thrown::{Caught, Field, IoField, Thrown, from_io_field, io_class, to_io_field, variant_of};

pub use crate::class::IO as IO_EXCEPTION;
