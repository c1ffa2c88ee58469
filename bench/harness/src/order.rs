//! What the driver and a contestant say to each other.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::process::Process;
use crate::work::Slow;

/// A server prints this, then its address.
pub const LISTENING: &str = "listening on ";
/// A client prints this, then its [`Sample`] as JSON.
pub const MEASURED: &str = "measured ";

/// A contestant's one argument, as JSON.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The engine or dialect, for a program that has several.
    pub variant: String,
    pub threads: Threads,
    pub role: Role,
}

impl Order {
    pub fn from_arguments() -> Result<Self> {
        let order = std::env::args().nth(1).context("a contestant takes its orders from the driver: use bench/run")?;
        Ok(serde_json::from_str(&order)?)
    }
}

/// Where a process runs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Threads {
    /// A current-thread runtime, with the whole process on the nth of the cores that it may use.
    Pinned(usize),
    /// The runtime of `#[tokio::main]`.
    Default,
    /// A multi-thread runtime with so many workers.
    Workers(usize),
}

#[derive(Serialize, Deserialize)]
pub enum Role {
    Serve,
    Call(Calling),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Calling {
    pub address: SocketAddr,
    pub server: Process,
    pub load: Load,
    /// How long to measure. A quarter as long again is spent warming up.
    pub time: Duration,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Load {
    /// On each connection, each caller makes its next call when its last has returned.
    Saturating { call: Call, connections: usize, callers: usize },
    /// [`Call::Mixed`] on one connection and by the clock, at half the rate that saturates it.
    HalfLoad(Slow),
    /// So many connections make one call each, and stay open.
    Idle(usize),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Call {
    Add,
    /// Of so many bytes.
    Echo(usize),
    List,
    /// Of so many microseconds.
    Slow(Slow, u64),
    /// `Add`, except that one call in a hundred takes 10 ms. Only the others are timed.
    Mixed(Slow),
}

/// The figures of one trial.
pub type Sample = BTreeMap<Metric, f64>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Metric {
    Rate,
    P50,
    P99,
    ClientCpu,
    ServerCpu,
    /// Of both processes.
    CpuPerCall,
    /// Of both processes, for a byte of payload that goes there and back.
    CpuPerByte,
    /// Of a scan, in a second.
    Rows,
    ClientCpuPerRow,
    ClientMemory,
    ServerMemory,
    MemoryPerConnection,
    Seconds,
}

impl Metric {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Rate => "calls/s",
            Self::P50 => "p50 µs",
            Self::P99 => "p99 µs",
            Self::ClientCpu => "client CPU µs/call",
            Self::ServerCpu => "server CPU µs/call",
            Self::CpuPerCall => "CPU µs/call",
            Self::CpuPerByte => "CPU ns/byte",
            Self::Rows => "rows/s",
            Self::ClientCpuPerRow => "client CPU ns/row",
            Self::ClientMemory => "client peak MiB",
            Self::ServerMemory => "server peak MiB",
            Self::MemoryPerConnection => "server KiB/connection",
            Self::Seconds => "seconds",
        }
    }

    pub fn more_is_better(self) -> bool {
        matches!(self, Self::Rate | Self::Rows)
    }
}
