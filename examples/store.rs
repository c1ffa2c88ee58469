//! Streams in every direction: a watch, an upload, a download, and a worker that dials in and is given jobs.
//!
//! `cargo run --example store`

use std::collections::HashMap;
use std::sync::Mutex;

use bytes::Bytes;
use hrpc::{Error, Result, Server, Streaming, async_trait, protocol};
use serde::{Deserialize, Serialize};
use tokio::sync::{broadcast, mpsc};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Change {
    Stored { name: String, bytes: usize },
    Checked { name: String, sum: u64 },
}

#[protocol(version = 1)]
trait Store {
    /// Every change from now on.
    async fn watch(&self) -> Result<Streaming<Change>>;
    async fn upload(&self, name: &str, chunks: Streaming<Bytes>) -> Result<usize>;
    async fn download(&self, name: &str) -> Result<Streaming<Bytes>>;
    /// For a worker: gives it the names of new files, and takes a sum for each.
    async fn work(&self, sums: Streaming<u64>) -> Result<Streaming<String>>;
}

struct Memory {
    files: Mutex<HashMap<String, Vec<Bytes>>>,
    changes: broadcast::Sender<Change>,
}

#[async_trait]
impl Store for Memory {
    async fn watch(&self) -> Result<Streaming<Change>> {
        let mut changes = self.changes.subscribe();
        Ok(Streaming::produce(|out| async move {
            // A watcher that falls too far behind gets an error, and never misses a change silently.
            loop {
                out.send(changes.recv().await.map_err(Error::other)?).await?;
            }
        }))
    }

    async fn upload(&self, name: &str, mut chunks: Streaming<Bytes>) -> Result<usize> {
        let mut file = Vec::new();
        // An upload that is cut short ends in an error, so half a file is never stored.
        while let Some(chunk) = chunks.next().await {
            file.push(chunk?);
        }
        let bytes = file.iter().map(Bytes::len).sum();
        self.files.lock().unwrap().insert(name.into(), file);
        let _unwatched = self.changes.send(Change::Stored { name: name.into(), bytes });
        Ok(bytes)
    }

    async fn download(&self, name: &str) -> Result<Streaming<Bytes>> {
        let file = self.files.lock().unwrap().get(name).cloned();
        file.map(Streaming::iter).ok_or_else(|| Error::other(format!("there is no file {name}")))
    }

    async fn work(&self, mut sums: Streaming<u64>) -> Result<Streaming<String>> {
        let (mut watch, changes) = (self.watch().await?, self.changes.clone());
        Ok(Streaming::produce(|jobs| async move {
            while let Some(change) = watch.next().await {
                let Change::Stored { name, .. } = change? else { continue };
                jobs.send(name.clone()).await?;
                let Some(sum) = sums.next().await else { break };
                let _unwatched = changes.send(Change::Checked { name, sum: sum? });
            }
            Ok(())
        }))
    }
}

/// Dials in, and gives the future that does the work.
async fn worker(store: StoreClient) -> Result<impl Future<Output = Result<()>>> {
    let (sums, mut finished) = mpsc::channel(1);
    let finished = Streaming::produce(|out| async move {
        while let Some(sum) = finished.recv().await {
            out.send(sum).await?;
        }
        Ok(())
    });
    let mut jobs = store.work(finished).await?;
    Ok(async move {
        while let Some(name) = jobs.next().await {
            let (mut chunks, mut sum) = (store.download(&name?).await?, 0);
            while let Some(chunk) = chunks.next().await {
                sum += chunk?.iter().copied().map(u64::from).sum::<u64>();
            }
            sums.send(sum).await.map_err(Error::other)?;
        }
        Ok(())
    })
}

/// Gives the changes that a watcher saw.
async fn run() -> Result<Vec<Change>> {
    let memory = Memory { files: Mutex::default(), changes: broadcast::Sender::new(1024) };
    let server = Server::builder().serve(StoreServer::new(memory)).bind("127.0.0.1:0").await?;
    let working = tokio::spawn(worker(StoreClient::connect(server.local_addr()).await?).await?);

    let store = StoreClient::connect(server.local_addr()).await?;
    let mut watch = store.watch().await?;
    let chunks = (0..100).map(|index| Bytes::from(vec![index; 64 << 10]));
    store.upload("report", Streaming::iter(chunks)).await?;
    let mut seen = Vec::new();
    while let Some(change) = watch.next().await {
        seen.push(change?);
        if matches!(seen.last(), Some(Change::Checked { .. })) {
            break;
        }
    }

    // Dropping a reader drops its producer, so the server has nothing left to wait for.
    working.abort();
    drop(watch);
    server.shutdown().await;
    Ok(seen)
}

#[tokio::main]
async fn main() -> Result<()> {
    run().await?.iter().for_each(|change| println!("{change:?}"));
    Ok(())
}

#[tokio::test]
async fn the_watcher_sees_the_upload_and_the_workers_sum() {
    let seen = run().await.unwrap();
    assert!(
        matches!(seen[..], [Change::Stored { bytes: 6_553_600, .. }, Change::Checked { sum: 324_403_200, .. }]),
        "{seen:?}"
    );
}
