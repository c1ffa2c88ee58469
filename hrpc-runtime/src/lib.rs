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

/// An id that no other client or server process has.
fn random_id() -> u128 {
    use std::hash::{BuildHasher, RandomState};
    // `RandomState` is keyed by the system's generator. `fastrand` is seeded from the time, which hosts share.
    let half = || u128::from(RandomState::new().hash_one(()));
    half() << 64 | half()
}
