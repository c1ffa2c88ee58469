//! Makes the calls, checks every reply, and measures.

use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hdrhistogram::Histogram;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::order::{Call, Calling, Load, Metric, Sample};
use crate::process::Process;
use crate::work::{self, Record, Slow};
use crate::{Contestant, sharing};

/// How often a paced load releases the calls that are due.
const TICK: Duration = Duration::from_micros(250);

static RECORDS: LazyLock<Vec<Record>> = LazyLock::new(work::records);

pub(crate) async fn measure<C: Contestant>(calling: Calling) -> Result<Sample> {
    match calling.load {
        Load::Saturating { call, connections, callers } => saturated::<C>(calling, call, connections, callers).await,
        Load::HalfLoad(how) => half_loaded::<C>(calling, how).await,
        Load::Idle(connections) => idle::<C>(calling, connections).await,
        Load::Overload { connections, times } => sharing::goodput::<C>(calling, connections, times).await,
        Load::PoliteUser => sharing::polite_user::<C>(calling).await,
    }
}

async fn saturated<C: Contestant>(calling: Calling, call: Call, connections: usize, each: usize) -> Result<Sample> {
    let sockets = calling.server.sockets()?;
    let callers = Caller::many(&connect::<C>(calling, connections).await?, each, call);
    saturate(&callers, calling.time / 4).await?;
    let mut sample = metered(calling.server, saturate(&callers, calling.time)).await?;
    check_connections(calling.server, sockets, connections)?;
    if let Call::Echo(size) = call {
        sample.insert(Metric::CpuPerByte, sample[&Metric::CpuPerCall] * 1000.0 / size as f64);
    }
    Ok(sample)
}

async fn half_loaded<C: Contestant>(calling: Calling, how: Slow) -> Result<Sample> {
    let callers = Caller::many(&connect::<C>(calling, 1).await?, 128, Call::Mixed(how));
    saturate(&callers, calling.time / 4).await?;
    let full = metered(calling.server, saturate(&callers, calling.time)).await?[&Metric::Rate];
    metered(calling.server, pace(callers[0].clone(), full / 2.0, calling.time * 2)).await
}

async fn idle<C: Contestant>(calling: Calling, connections: usize) -> Result<Sample> {
    let _first = connect::<C>(calling, 1).await?;
    let (sockets, before) = (calling.server.sockets()?, calling.server.resident_kib()?);
    let _idle = connect::<C>(calling, connections).await?;
    tokio::time::sleep(calling.time).await;
    check_connections(calling.server, sockets, connections)?;
    let each = (calling.server.resident_kib()? - before) / connections as f64;
    Ok([(Metric::MemoryPerConnection, each), (Metric::ServerMemory, calling.server.peak_mib()?)].into())
}

async fn connect<C: Contestant>(calling: Calling, count: usize) -> Result<Vec<C>> {
    let mut connections = Vec::with_capacity(count);
    for index in 0..count {
        let mut connection = C::connect(calling.address).await.with_context(|| format!("connection {index}"))?;
        // Some libraries dial at the first call.
        ensure!(connection.add(1.0, 2.0).await? == 3.0, "the first sum is wrong");
        connections.push(connection);
    }
    Ok(connections)
}

/// A library that pools or shares connections on its own would be running another workload.
pub(crate) fn check_connections(server: Process, sockets_before: usize, expected: usize) -> Result<()> {
    let open = server.sockets()?.saturating_sub(sockets_before);
    ensure!(open == expected, "the server has {open} connections, not {expected}");
    Ok(())
}

#[derive(Clone)]
struct Caller<C> {
    connection: C,
    call: Call,
    /// Differs between callers, so that a reply that reaches the wrong one is noticed.
    id: usize,
    payload: Bytes,
}

impl<C: Contestant> Caller<C> {
    fn many(connections: &[C], each: usize, call: Call) -> Vec<Self> {
        let size = if let Call::Echo(size) = call { size } else { 0 };
        // Text, since Hadoop's echo takes a string.
        let payload = |id| format!("{id:07} ").bytes().cycle().take(size).collect();
        let caller =
            |(id, connection): (usize, &C)| Self { connection: connection.clone(), call, id, payload: payload(id) };
        connections.iter().cycle().take(connections.len() * each).enumerate().map(caller).collect()
    }

    /// Makes its nth call, and says whether that is one to time.
    async fn call(&mut self, nth: usize) -> Result<bool> {
        let connection = &mut self.connection;
        let (right, timed) = match self.call {
            Call::Mixed(how) if (self.id + nth) % 100 == 99 => (connection.slow(how, 10_000).await? == 10_000, false),
            Call::Add | Call::Mixed(_) => {
                let (a, b) = (nth as f64, self.id as f64 / 65536.0);
                (connection.add(a, b).await? == a + b, true)
            }
            Call::Echo(_) => (connection.echo(self.payload.clone()).await? == self.payload, true),
            Call::List => {
                let records = connection.list().await?;
                let mut pairs = records.iter().zip(&*RECORDS);
                (records.len() == RECORDS.len() && pairs.all(|(record, expected)| C::matches(record, expected)), true)
            }
            Call::Slow(how, micros) => (connection.slow(how, micros).await? == micros, true),
        };
        ensure!(right, "call {nth} of caller {} got a wrong reply", self.id);
        Ok(timed)
    }
}

/// The calls that were made, and the nanoseconds of those that were timed.
struct Tally {
    calls: usize,
    latencies: Histogram<u64>,
}

impl Tally {
    fn new() -> Self {
        Self { calls: 0, latencies: Histogram::new(3).expect("3 digits are within its range") }
    }

    fn add(&mut self, latencies: impl IntoIterator<Item = Option<Duration>>) {
        for latency in latencies {
            self.calls += 1;
            if let Some(latency) = latency {
                self.latencies += latency.as_nanos() as u64;
            }
        }
    }
}

/// Runs each caller as a task for `time`, and waits for the calls that are then under way.
async fn saturate<C: Contestant>(callers: &[Caller<C>], time: Duration) -> Result<Tally> {
    // Callers report in batches: a lock for each call would slow the fastest contestants most.
    const BATCH: usize = 64;
    let tally = Arc::new(Mutex::new(Tally::new()));
    let end = Instant::now() + time;
    let mut tasks = JoinSet::new();
    for mut caller in callers.iter().cloned() {
        let tally = tally.clone();
        tasks.spawn(async move {
            let (mut batch, mut last) = (Vec::new(), Instant::now());
            for nth in 0.. {
                let timed = caller.call(nth).await?;
                let start = std::mem::replace(&mut last, Instant::now());
                batch.push(timed.then(|| last - start));
                if batch.len() == BATCH || last >= end {
                    tally.lock().expect("adding does not panic").add(batch.drain(..));
                }
                if last >= end {
                    break;
                }
            }
            anyhow::Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok(std::mem::replace(&mut *tally.lock().expect("adding does not panic"), Tally::new()))
}

/// Starts `rate` calls a second, whatever became of the earlier ones, and times each from when it was due.
async fn pace<C: Contestant>(caller: Caller<C>, rate: f64, time: Duration) -> Result<Tally> {
    let (outcomes, mut arriving) = mpsc::unbounded_channel();
    let runtime = Handle::current();
    // On a thread, as tokio's timers are up to a millisecond late, which is half of what is allowed.
    thread::spawn(move || {
        let (start, mut started) = (Instant::now(), 0);
        for offset in (1..).map(|tick| TICK * tick).take_while(|&offset| offset <= time) {
            let (due, total) = (start + offset, (offset.as_secs_f64() * rate).ceil() as usize);
            thread::sleep(due.saturating_duration_since(Instant::now()));
            for nth in std::mem::replace(&mut started, total)..total {
                let (mut caller, outcomes) = (caller.clone(), outcomes.clone());
                runtime.spawn(async move {
                    outcomes.send(caller.call(nth).await.map(|timed| timed.then(|| due.elapsed())))
                });
            }
        }
    });
    let mut tally = Tally::new();
    while let Some(outcome) = arriving.recv().await {
        tally.add([outcome?]);
    }
    Ok(tally)
}

async fn metered(server: Process, load: impl Future<Output = Result<Tally>>) -> Result<Sample> {
    let client = Process::this();
    let (client_before, server_before, start) = (client.cpu()?, server.cpu()?, Instant::now());
    let Tally { calls, latencies } = load.await?;
    let rate = calls as f64 / start.elapsed().as_secs_f64();
    let per_call = |cpu: Duration| cpu.as_secs_f64() * 1e6 / calls as f64;
    let (client_cpu, server_cpu) = (per_call(client.cpu()? - client_before), per_call(server.cpu()? - server_before));
    let micros = |quantile| latencies.value_at_quantile(quantile) as f64 / 1000.0;
    Ok(Sample::from([
        (Metric::Rate, rate),
        (Metric::P50, micros(0.5)),
        (Metric::P99, micros(0.99)),
        (Metric::ClientCpu, client_cpu),
        (Metric::ServerCpu, server_cpu),
        (Metric::CpuPerCall, client_cpu + server_cpu),
        (Metric::ClientMemory, client.peak_mib()?),
        (Metric::ServerMemory, server.peak_mib()?),
    ]))
}
