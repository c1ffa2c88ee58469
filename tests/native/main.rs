//! Native's bytes, as released. The conversations in `tests/vectors/native` were encoded from `docs/native.md`
//! and not by hrpc. Later releases add to them, and never change one.

mod frames;
mod golden;
mod health;
mod protocols;
mod unknown;
#[path = "../support/vectors.rs"]
mod vectors;
