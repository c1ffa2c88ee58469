//! A protocol with streams of every shape, whose server keeps count of what became of them.

// Each test binary includes this file and uses a part of it.
#![allow(dead_code)]

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use hrpc::{Context, Error, Result, Streaming, async_trait, protocol};
use tokio::time::sleep;

#[protocol(version = 1)]
pub(crate) trait Pipes {
    /// The numbers below `end`, with `millis` before each.
    async fn count(&self, end: u64, millis: u64) -> Result<Streaming<u64>>;
    async fn chunks(&self, count: usize, bytes: usize) -> Result<Streaming<Bytes>>;
    /// Reads to the end, with `millis` after each number, and keeps what it got under `id`.
    #[rpc(idempotent)]
    async fn keep(&self, id: u64, millis: u64, numbers: Streaming<u64>) -> Result<usize>;
    async fn weigh(&self, chunks: Streaming<Bytes>) -> Result<usize>;
    async fn echo(&self, numbers: Streaming<u64>) -> Result<Streaming<u64>>;
    /// Answers at once, and then does as `keep`.
    async fn keep_later(&self, id: u64, numbers: Streaming<u64>) -> Result<()>;
    /// Reads one chunk and no more, for ever.
    async fn choke(&self, chunks: Streaming<Bytes>) -> Result<()>;
    /// The caller's name, as its result stream sees it, and then a panic.
    async fn greet_and_panic(&self) -> Result<Streaming<String>>;
    async fn mirror(&self, blob: Bytes) -> Result<Bytes>;
}

#[derive(Default)]
pub(crate) struct Plumber(pub(crate) Arc<Counts>);

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) produced: AtomicUsize,
    pub(crate) producers: AtomicUsize,
    /// So many more calls of `keep` are refused as busy.
    pub(crate) refusals: AtomicUsize,
    kept: Mutex<HashMap<u64, Vec<Read>>>,
}

/// What a reader got, and how its stream ended.
#[derive(Clone, Debug)]
pub(crate) struct Read {
    pub(crate) numbers: Vec<u64>,
    pub(crate) end: Result<()>,
}

/// Counts a producer for as long as it lives.
pub(crate) struct Alive(Arc<Counts>);

impl Counts {
    /// One for each run of the call.
    pub(crate) fn kept(&self, id: u64) -> Vec<Read> {
        self.kept.lock().unwrap().get(&id).cloned().unwrap_or_default()
    }

    pub(crate) fn count(self: &Arc<Self>, end: u64, millis: u64) -> Streaming<u64> {
        self.producers.fetch_add(1, Relaxed);
        let alive = Alive(self.clone());
        Streaming::produce(move |out| async move {
            for number in 0..end {
                pause(millis).await;
                alive.note_item();
                out.send(number).await?;
            }
            Ok(())
        })
    }

    async fn keep(&self, id: u64, millis: u64, numbers: Streaming<u64>) -> Result<usize> {
        let read = Read::all(numbers, millis).await;
        self.kept.lock().unwrap().entry(id).or_default().push(read.clone());
        read.end.map(|()| read.numbers.len())
    }
}

impl Alive {
    fn note_item(&self) {
        self.0.produced.fetch_add(1, Relaxed);
    }
}

impl Drop for Alive {
    fn drop(&mut self) {
        self.0.producers.fetch_sub(1, Relaxed);
    }
}

impl Read {
    pub(crate) async fn all(mut stream: Streaming<u64>, millis: u64) -> Self {
        let mut read = Self { numbers: Vec::new(), end: Ok(()) };
        while let Some(next) = stream.next().await {
            assert!(read.end.is_ok(), "a stream went on after its error");
            read.end = next.map(|number| read.numbers.push(number));
            pause(millis).await;
        }
        read
    }

    /// Checks it against a stream of the numbers below `end`, and says whether it was whole.
    #[track_caller]
    pub(crate) fn assert_is_prefix(&self, end: u64) -> bool {
        let got = self.numbers.len() as u64;
        assert!(got <= end && self.numbers.iter().copied().eq(0..got), "{self:?} is no prefix");
        assert!(self.end.is_err() || got == end, "{self:?} passes for all {end}");
        self.end.is_ok()
    }
}

async fn pause(millis: u64) {
    if millis > 0 {
        sleep(Duration::from_millis(millis)).await;
    }
}

#[async_trait]
impl Pipes for Plumber {
    async fn count(&self, end: u64, millis: u64) -> Result<Streaming<u64>> {
        Ok(self.0.count(end, millis))
    }

    async fn chunks(&self, count: usize, bytes: usize) -> Result<Streaming<Bytes>> {
        let (counts, chunk) = (self.0.clone(), Bytes::from(vec![7; bytes]));
        Ok(Streaming::iter(
            std::iter::repeat_n(chunk, count).inspect(move |_| _ = counts.produced.fetch_add(1, Relaxed)),
        ))
    }

    async fn keep(&self, id: u64, millis: u64, numbers: Streaming<u64>) -> Result<usize> {
        if self.0.refusals.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return Err(Error::busy("not now"));
        }
        self.0.keep(id, millis, numbers).await
    }

    async fn weigh(&self, mut chunks: Streaming<Bytes>) -> Result<usize> {
        let mut bytes = 0;
        while let Some(chunk) = chunks.next().await {
            bytes += chunk?.len();
        }
        Ok(bytes)
    }

    async fn echo(&self, numbers: Streaming<u64>) -> Result<Streaming<u64>> {
        Ok(numbers)
    }

    async fn keep_later(&self, id: u64, numbers: Streaming<u64>) -> Result<()> {
        let counts = self.0.clone();
        tokio::spawn(async move { counts.keep(id, 0, numbers).await });
        Ok(())
    }

    async fn choke(&self, mut chunks: Streaming<Bytes>) -> Result<()> {
        chunks.next().await;
        sleep(Duration::from_secs(3000)).await;
        Ok(())
    }

    async fn greet_and_panic(&self) -> Result<Streaming<String>> {
        Ok(Streaming::produce(|out| async move {
            let context = Context::current().unwrap();
            out.send(format!("{} {:?}", context.user().unwrap().name(), context.value::<u8>())).await?;
            sleep(Duration::from_millis(1)).await;
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new("on purpose"))
        }))
    }

    async fn mirror(&self, blob: Bytes) -> Result<Bytes> {
        Ok(blob)
    }
}
