//! Result streams, as lines of JSON.

use std::sync::{Arc, mpsc};

use hrpc::{Context, ErrorKind, Result, Server, ServerBuilder, Streaming, async_trait, protocol};
use serde_json::{Value, json};
use tokio::io::AsyncBufReadExt;
use tokio::time::{Instant, sleep};

use crate::SECOND;
use crate::peer::*;
use crate::programs::{curl, url};
use crate::service::*;

#[protocol(version = 1, engine = postcard)]
trait Feed {
    /// Counts to `last` with a pause after each number, and then perhaps fails.
    async fn count(&self, last: u32, pause: u32, fails: Option<bool>) -> Result<Streaming<u32, Refusal>>;
    async fn sum(&self, numbers: Streaming<u32>) -> Result<u32>;
}

/// What a caller that speaks JSON takes it for.
#[protocol(version = 1, name = "Feed", engine = json)]
trait TextFeed {
    async fn count(&self, last: u32, pause: u32, fails: bool) -> Result<Streaming<Value, Refusal>>;
    async fn sum(&self, numbers: Streaming<Value>) -> Result<Value>;
}

#[async_trait]
impl Feed for Clerk {
    async fn count(&self, last: u32, pause: u32, fails: Option<bool>) -> Result<Streaming<u32, Refusal>> {
        let naps = self.naps.clone();
        Ok(Streaming::produce(move |out| async move {
            let ending = Ending(naps);
            assert!(Context::current().is_some());
            for number in 1..=last {
                out.send(number).await?;
                ending.0.send_modify(|naps| naps.started = number);
                if pause > 0 {
                    sleep(pause * SECOND).await;
                }
            }
            fails.filter(|&fails| fails).map_or(Ok(()), |_| Err(Refusal::Short { missing: 7, owner: [1; 4].into() }))
        }))
    }

    async fn sum(&self, mut numbers: Streaming<u32>) -> Result<u32> {
        let mut sum = 0;
        while let Some(number) = numbers.next().await {
            sum += number?;
        }
        Ok(sum)
    }
}

fn feed(clerk: &Arc<Clerk>) -> ServerBuilder {
    desk_of(clerk).serve(FeedServer::new(clerk.clone()))
}

async fn count(server: &Server, headers: &str, arguments: &str) -> Peer {
    let mut peer = Peer::sending(server, &request("/Feed/count", headers, arguments)).await;
    assert!(peer.reply().await.head.contains("content-type: application/x-ndjson"));
    peer
}

/// Passes over the lines that frame the chunks.
async fn line(peer: &mut Peer) -> Value {
    loop {
        let mut line = String::new();
        assert!(peer.0.read_line(&mut line).await.unwrap() > 0);
        if line.starts_with('{') {
            return serde_json::from_str(&line).unwrap();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn items_come_when_they_are_made_and_a_quiet_stream_is_not_idle() {
    let (server, began) = (in_memory(feed(&Arc::default())).await, Instant::now());
    let mut peer = count(&server, "", "[2, 1000]").await;
    for (expected, seconds) in [(json!({"item": 1}), 0), (json!({"item": 2}), 1000), (json!({"end": true}), 2000)] {
        assert_eq!((line(&mut peer).await, began.elapsed().as_secs()), (expected, seconds));
    }
    peer.closed().await;
    assert_eq!(began.elapsed().as_secs(), 2300);
}

#[tokio::test(start_paused = true)]
async fn the_last_line_says_why_a_stream_is_not_whole() {
    let server = in_memory(feed(&Arc::default())).await;
    let end = line(&mut count(&server, "", "[0, 0, true]").await).await;
    assert_eq!((&end["end"], &end["error"]["fields"]), (&json!(false), &json!({"missing": 7, "owner": "1.1.1.1"})));

    let mut late = count(&server, "Connect-Timeout-Ms: 500\r\n", "[2, 1]").await;
    assert_eq!(line(&mut late).await["item"], 1);
    let error = line(&mut late).await["error"].take();
    assert_eq!((&error["code"], &error["may_have_run"]), (&json!("deadline_exceeded"), &json!(true)));
}

#[tokio::test(start_paused = true)]
async fn a_stream_holds_its_handler_until_its_caller_leaves() {
    let (clerk, (sender, records)) = (Arc::<Clerk>::default(), mpsc::channel());
    let recording = feed(&clerk).after_call(move |record| sender.send(record.error().map(|it| it.kind())).unwrap());
    let server = in_memory(recording.handlers(1)).await;
    let mut peer = count(&server, "", "[2, 1000]").await;
    line(&mut peer).await;
    let mut waiting = Peer::sending(&server, &request("/Desk/add", "", "[1, 2]")).await;
    sleep(SECOND).await;
    assert!(records.try_recv().is_err());
    drop(peer);
    waiting.reply().await.ok();
    assert_eq!(clerk.naps.borrow().ended, 1);
    assert_eq!(Vec::from_iter(records.try_iter()), [Some(ErrorKind::Disconnected), None]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_is_not_read_stops_its_producer_and_no_other_call() {
    let clerk = Arc::<Clerk>::default();
    let server = in_memory(feed(&clerk)).await;
    let _unread = count(&server, "", "[4000000000, 0]").await;
    sleep(SECOND).await;
    post(&server, "/Desk/add", "[1, 2]").await.ok();
    let made = clerk.until(|naps| naps.ended == 1).await.started;
    assert!((1..100_000).contains(&made), "{made}");
}

#[tokio::test]
async fn an_argument_stream_is_refused_by_name_and_native_carries_both_kinds_in_json() {
    let server = in_memory(feed(&Arc::default())).await;
    post(&server, "/Feed/sum", "[[1]]").await.fails(501, "unimplemented", "`numbers` is a stream");

    let feed = TextFeedClient::connect(server.local_addr()).await.unwrap();
    assert_eq!(feed.sum(Streaming::iter([json!(20), json!(29)])).await.unwrap(), 49);
    let mut numbers = feed.count(1, 0, true).await.unwrap();
    assert_eq!(numbers.next().await.unwrap().unwrap(), 1);
    assert!(matches!(numbers.next().await, Some(Err(Refusal::Short { missing: 7, .. }))));
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_reads_a_stream() {
    let server = on_loopback(feed(&Arc::default())).await;
    let lines = curl(&url(&server, "/Feed/count"), &["-N", "-d", "[2, 0]"]).await;
    assert_eq!(lines, "{\"item\":1}\n{\"item\":2}\n{\"end\":true}\n");
}
