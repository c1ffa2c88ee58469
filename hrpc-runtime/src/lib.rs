//! The client and the server of `hadoop-rpc`: sockets, tasks and timers. It knows no dialect's bytes.
//!
//! Depend on `hadoop-rpc` instead. Only what it re-exports is stable.

#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod alarm;
pub mod blocking;
pub mod client;
#[cfg(feature = "tokens")]
pub mod delegation;
#[cfg(feature = "hadoop-conf")]
pub mod hadoop_conf;
mod panics;
pub mod raw;
pub mod record;
pub mod reply;
pub mod server;
mod span;
pub mod stream;
pub mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under our locks, so a poisoned one still guards consistent state.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An id that no other client or server process has. The retry cache tells calls apart by it.
fn random_id<const N: usize>() -> [u8; N] {
    let mut id = [0; N];
    // `fastrand` will not do, as it is seeded from the time, which hosts share.
    getrandom::fill(&mut id).expect("the system has random numbers, as every `HashMap` needs");
    id
}
