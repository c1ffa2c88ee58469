//! The HBase 2 dialect, against recordings of Java and against scripted peers.

#[path = "../support/framed.rs"]
mod framed;
#[path = "../support/vectors.rs"]
mod vectors;

mod cells;
mod client;
mod peer;
mod preflight;
mod protocol;
mod relocation;
mod server;
