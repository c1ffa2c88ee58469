//! The promises of `docs/failures.md`, on every dialect as far as it can carry them.
//!
//! Most tests run in memory under paused time, where a sleep costs nothing and ends only when all else waits.

#[path = "../support/lab.rs"]
mod lab;
#[path = "../support/network.rs"]
mod network;
#[macro_use]
mod rig;
mod door;

mod bad_calls;
mod balancing;
mod bounds;
mod cancel;
mod connections;
mod deadlines;
mod destructors;
mod failover;
mod frozen;
mod isolation;
mod log;
mod memory;
mod nested;
mod offsets;
mod retries;
mod shutdown;
mod stalls;
mod turns;
