//! The V9 dialect and the `protobuf` engine.

mod budget;
mod client;
mod failover;
#[path = "../support/framed.rs"]
mod framed;
mod hostile;
mod ids;
mod listing;
mod observers;
mod peer;
mod protocols;
mod raw;
mod recorded;
mod server;
#[path = "../support/vectors.rs"]
mod vectors;
