//! Callers in other languages: JSON on Native, and HTTP on the same port.

mod around;
mod calls;
mod doors;
mod isolation;
mod lifetime;
mod native;
mod peer;
mod programs;
mod service;
mod streams;

use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);
const MIB: usize = 1 << 20;
