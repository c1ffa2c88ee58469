//! What servers send and do, the same for all of them.

use std::time::Duration;

use bytes::Bytes;
use nix::time::ClockId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: i64,
    pub name: String,
    pub score: f64,
    pub active: bool,
}

/// The reply to `list`. A server builds it once, in its own types, and clones it for each call.
pub fn records() -> Vec<Record> {
    let record = |n: i32| Record {
        id: i64::from(n) * 7919,
        name: format!("customer-{n:05}"),
        score: f64::from(n) / 3.0,
        active: n % 2 == 0,
    };
    (1..=1000).map(record).collect()
}

/// How a handler takes its time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Slow {
    /// An `async fn` that sleeps.
    Waiting,
    /// A plain `fn` that sleeps.
    WaitingInPlainFn,
    /// A plain `fn` that computes.
    ComputingInPlainFn,
    /// An `async fn` that computes.
    ComputingInAsyncFn,
}

/// Uses `micros` of this thread's CPU time. By the wall clock, time spent preempted would count as work.
pub fn compute(micros: u64) {
    let used = || Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock"));
    let end = used() + Duration::from_micros(micros);
    while used() < end {
        (0..1000u32).for_each(|step| _ = std::hint::black_box(step));
    }
}

/// The size of each of [`chunks`].
pub const CHUNK: usize = 64 << 10;

/// Never ends. Neighbours differ, so that a chunk that is lost or out of order is noticed.
pub fn chunks() -> impl Iterator<Item = Bytes> + Send + 'static {
    let chunk = |nth: usize| (nth..nth + CHUNK).map(|byte| (byte % 251) as u8).collect::<Bytes>();
    [0, 1, 2].map(chunk).into_iter().cycle()
}

/// The row `goodput`.
pub mod overload {
    use std::time::Duration;

    pub const METHOD: Duration = Duration::from_millis(100);
    pub const DEADLINE: Duration = Duration::from_secs(1);

    /// hrpc's default `handler_threads`, of which a lone connection gets half.
    pub fn threads(connections: usize) -> usize {
        if connections == 1 { 64 } else { 128 }
    }
}

/// The rows `polite` and `polite-java`.
pub mod polite {
    use std::time::Duration;

    use crate::order::{Metric, Sample};

    pub const HANDLERS: usize = 8;
    pub const METHOD: Duration = Duration::from_millis(20);
    pub const HEAVY_CONNECTIONS: usize = 128;
    pub const HEAVY_CALLERS: usize = 256;

    /// From the polite user's two medians in microseconds, and the heavy user's calls in a second.
    pub fn sample(alone: f64, beside: f64, rate: f64) -> Sample {
        [(Metric::Slowdown, beside / alone), (Metric::P50Alone, alone), (Metric::P50, beside), (Metric::Rate, rate)]
            .into()
    }
}
