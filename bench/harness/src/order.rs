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
    Serve {
        /// A bound on running calls, in place of the default. Only hrpc is given one.
        handlers: Option<usize>,
    },
    Call(Calling),
    ServeStreams,
    Stream(Calling<Flow>),
}

impl Role {
    pub fn has_streams(&self) -> bool {
        matches!(self, Self::ServeStreams | Self::Stream(_))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Calling<L = Load> {
    pub address: SocketAddr,
    pub server: Process,
    pub load: L,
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
    /// Calls of a plain `fn` with a deadline, by the clock, at so many `times` what the server can take.
    Overload { connections: usize, times: usize },
    /// One caller beside another user's many.
    PoliteUser,
}

/// What happens on the streams of one connection.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Flow {
    /// One stream, for the trial's time.
    Timed(Items),
    /// One stream of so many items.
    Counted(Items, u64),
    /// So many streams give one item each, and stay open.
    Quiet(usize),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Items {
    /// From the server.
    Records,
    /// Chunks from the server.
    Download,
    /// Chunks to the server.
    Upload,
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
    /// The calls that are answered in time, over those that the server could run.
    Goodput,
    P50Alone,
    /// [`P50`](Self::P50) over [`P50Alone`](Self::P50Alone).
    Slowdown,
    /// Of a stream, in a second.
    ItemRate,
    Throughput,
    /// Of both processes.
    CpuPerItem,
    MemoryPerStream,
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
            Self::Goodput => "% of capacity",
            Self::P50Alone => "p50 µs alone",
            Self::Slowdown => "p50 over p50 alone",
            Self::ItemRate => "items/s",
            Self::Throughput => "MiB/s",
            Self::CpuPerItem => "CPU µs/item",
            Self::MemoryPerStream => "server KiB/stream",
        }
    }

    pub fn more_is_better(self) -> bool {
        matches!(self, Self::Rate | Self::Rows | Self::Goodput | Self::ItemRate | Self::Throughput)
    }
}
