//! Moves items over streams, checks every one, and measures.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};

use crate::load::check_connections;
use crate::order::{Calling, Flow, Items, Metric, Sample};
use crate::process::Process;
use crate::work::{self, CHUNK, Record};

/// An RPC library that has streams. A value is one connection.
pub trait Streamer: Sized + Send + 'static {
    /// The library's own type for a [`Record`].
    type Record: Send;

    /// Starts a server on [`ANY_PORT`](crate::ANY_PORT), which runs until the process ends.
    fn serve() -> impl Future<Output = Result<SocketAddr>>;

    fn connect(server: SocketAddr) -> impl Future<Output = Result<Self>>;

    /// Asks for [`work::records`], over and over.
    fn records(&mut self) -> impl Future<Output = Result<Incoming<Self::Record>>> + Send;

    /// Whether a record that arrived is the expected one.
    fn matches(record: &Self::Record, expected: &Record) -> bool;

    /// Asks for [`work::chunks`].
    fn download(&mut self) -> impl Future<Output = Result<Incoming<Bytes>>> + Send;

    /// Has the server pass `chunks` to [`count_chunks`].
    fn upload(
        &mut self,
        chunks: impl Iterator<Item = Bytes> + Send + 'static,
    ) -> impl Future<Output = Result<u64>> + Send;

    /// Asks for a stream that gives the first of [`work::records`], and then stays open and quiet.
    fn watch(&mut self) -> impl Future<Output = Result<Incoming<Self::Record>>> + Send;
}

pub type Incoming<T> = futures::stream::BoxStream<'static, Result<T>>;

pub fn incoming<T, E>(items: impl Stream<Item = Result<T, E>> + Send + 'static) -> Incoming<T>
where
    E: std::error::Error + Send + Sync + 'static,
{
    items.err_into().boxed()
}

/// Reads an upload, and gives how many of its chunks were those of [`work::chunks`].
pub async fn count_chunks<E>(chunks: impl Stream<Item = Result<Bytes, E>>) -> Result<u64, E> {
    let (mut chunks, mut right) = (pin!(chunks), 0);
    for expected in work::chunks() {
        let Some(chunk) = chunks.try_next().await? else { break };
        right += u64::from(chunk == expected);
    }
    Ok(right)
}

pub(crate) async fn measure<S: Streamer>(calling: Calling<Flow>) -> Result<Sample> {
    let (server, sockets) = (calling.server, calling.server.sockets()?);
    let connection = S::connect(calling.address).await?;
    let progress = Arc::new(Progress::default());
    let (items, first, last) = match calling.load {
        Flow::Quiet(streams) => return quiet(connection, calling, sockets, streams).await,
        Flow::Timed(items) => {
            let moving = tokio::spawn(transfer(connection, items, u64::MAX, progress.clone()));
            // On a thread, so that a stream that keeps the runtime busy cannot delay the readings.
            let readings = tokio::task::spawn_blocking(move || {
                let readings = [calling.time / 4, calling.time].map(|time| {
                    thread::sleep(time);
                    progress.read(server)
                });
                progress.is_over.store(true, Relaxed);
                readings
            });
            let [first, last] = readings.await?;
            moving.await??;
            (items, first?, last?)
        }
        Flow::Counted(items, count) => {
            let first = progress.read(server)?;
            tokio::spawn(transfer(connection, items, count, progress.clone())).await??;
            (items, first, progress.read(server)?)
        }
    };
    let count = (last.items - first.items) as f64;
    let rate = count / (last.time - first.time).as_secs_f64();
    let per_item = |cpu: Duration| cpu.as_secs_f64() * 1e6 / count;
    Ok(Sample::from([
        match items {
            Items::Records => (Metric::ItemRate, rate),
            Items::Download | Items::Upload => (Metric::Throughput, rate * CHUNK as f64 / f64::from(1 << 20)),
        },
        // JSON has no infinity, which is the cost of an item if none moved.
        (Metric::CpuPerItem, per_item(last.cpu - first.cpu).min(f64::MAX)),
        (Metric::ClientMemory, Process::this().peak_mib()?),
        (Metric::ServerMemory, server.peak_mib()?),
    ]))
}

/// How far a transfer has come.
#[derive(Default)]
struct Progress {
    items: AtomicU64,
    is_over: AtomicBool,
}

struct Reading {
    items: u64,
    time: Instant,
    /// Of both processes.
    cpu: Duration,
}

impl Progress {
    /// Counts an item unless the transfer is over. Only one task calls it, so it needs no atomic addition.
    fn advance(&self, limit: u64) -> bool {
        let items = self.items.load(Relaxed);
        let goes_on = items < limit && !self.is_over.load(Relaxed);
        self.items.store(items + u64::from(goes_on), Relaxed);
        goes_on
    }

    fn read(&self, server: Process) -> Result<Reading> {
        let cpu = Process::this().cpu()? + server.cpu()?;
        Ok(Reading { items: self.items.load(Relaxed), time: Instant::now(), cpu })
    }
}

async fn transfer<S: Streamer>(mut connection: S, items: Items, limit: u64, progress: Arc<Progress>) -> Result<()> {
    match items {
        Items::Records => {
            let (mut arriving, expected) = (connection.records().await?, work::records());
            let mut expected = expected.iter().cycle();
            while progress.advance(limit) {
                let record = next(&mut arriving).await?;
                ensure!(expected.next().is_some_and(|expected| S::matches(&record, expected)), "a record is wrong");
            }
        }
        Items::Download => {
            let (mut arriving, mut expected) = (connection.download().await?, work::chunks());
            while progress.advance(limit) {
                ensure!(Some(next(&mut arriving).await?) == expected.next(), "a chunk is wrong");
            }
        }
        Items::Upload => {
            let sending = progress.clone();
            let right = connection.upload(work::chunks().take_while(move |_| sending.advance(limit))).await?;
            let sent = progress.items.load(Relaxed);
            ensure!(right == sent, "{right} of {sent} chunks arrived as they were sent");
        }
    }
    Ok(())
}

async fn quiet<S: Streamer>(mut connection: S, calling: Calling<Flow>, sockets: usize, count: usize) -> Result<Sample> {
    let first = work::records().remove(0);
    let mut open = async || {
        let mut stream = connection.watch().await?;
        ensure!(S::matches(&next(&mut stream).await?, &first), "a record is wrong");
        Ok(stream)
    };
    let mut streams = vec![open().await?];
    let before = calling.server.resident_kib()?;
    for _ in 0..count {
        streams.push(open().await?);
    }
    tokio::time::sleep(calling.time).await;
    let each = (calling.server.resident_kib()? - before) / count as f64;
    check_connections(calling.server, sockets, 1)?;
    let is_quiet = |stream: &mut Incoming<_>| tokio::task::unconstrained(stream.next()).now_or_never().is_none();
    ensure!(streams.iter_mut().all(is_quiet), "a stream did not stay open and quiet");
    Ok([(Metric::MemoryPerStream, each), (Metric::ServerMemory, calling.server.peak_mib()?)].into())
}

async fn next<T>(stream: &mut Incoming<T>) -> Result<T> {
    stream.next().await.context("a stream ended early")?
}
