//! Engines and wire formats of `hadoop-rpc`: bytes in, values out. No sockets, tasks or clocks.
//!
//! Depend on `hadoop-rpc` instead. Only what it re-exports is stable.

// The lints cannot tell what the facade exports, so what it does not is marked "internal".
#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

#[expect(clippy::exhaustive_structs, reason = "internal")]
pub mod catalog;
pub mod cells;
pub mod class;
pub mod dialect;
pub mod engine;
pub mod error;
pub mod exception;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
pub mod fields;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
pub mod format;
#[expect(clippy::exhaustive_structs, reason = "internal")]
pub mod glue;
pub mod health;
pub mod listing;
pub mod payload;
#[expect(clippy::exhaustive_structs, reason = "internal")]
pub mod printable;
pub mod protocol;
pub mod reader;
pub mod security;
mod spare;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
pub mod stream;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
pub mod table;
pub mod user;
pub mod wire;
pub mod writable;
pub mod writer;

pub use error::{Error, ErrorKind, Result};
