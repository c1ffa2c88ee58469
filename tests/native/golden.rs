//! Each conversation, in both roles.

use std::time::Duration;

use hrpc::transport::Stream;
use hrpc::{Address, CallOptions, Client, ErrorKind};

use crate::frames::{self, GOING_AWAY, frame, next_frame, play};
use crate::protocols::*;
use crate::vectors::Recording;

/// Our server must answer the file's client as the file's server did, and `calls` must send what that client sent.
async fn speak(name: &str, calls: impl AsyncFnOnce(&Client, Address)) {
    let messages = Recording::load(&format!("native/{name}")).messages;
    let server = serve().await;
    play(&mut Stream::connect(&server.local_addr()).await.unwrap(), &messages, true).await;

    let (client, mut far) = frames::client();
    tokio::join!(play(&mut far, &messages, false), calls(&client, Address::memory()));
}

#[tokio::test(start_paused = true)]
async fn the_example_of_the_specification() {
    speak("add", async |client, address| {
        assert_eq!(client.proxy::<dyn Math>(address).await.unwrap().add(1, 2).await.unwrap(), 3);
    })
    .await;

    let example = include_str!("../../docs/native.md").rsplit("```").nth(1).unwrap();
    let printed: String = example.lines().skip(1).flat_map(|line| line[1..70].split(' ')).collect();
    let recorded = Recording::load("native/add").messages.into_iter().map(|message| hex::encode(message.bytes));
    assert_eq!(printed, recorded.collect::<String>());
}

#[tokio::test(start_paused = true)]
async fn values_options_and_errors_under_msgpack() {
    speak("msgpack", async |client, address| {
        let golden: ExtendedClient = client.proxy(address).await.unwrap();
        assert_eq!(Golden::add(&golden, 1, -300).await.unwrap(), -299);
        assert_eq!(golden.store(item(), &[1, 2], None).await.unwrap(), Some(vec![2, 1]));
        let options = CallOptions::new().metadata("trace", "t1").caller_context("job");
        assert_eq!(options.scope(golden.whoami()).await.unwrap(), "ann t1 job");
        assert!(matches!(golden.withdraw(9).await, Err(BankError::Short { missing: 9 })));
        for retry in 0..2 {
            assert_eq!(CallOptions::new().call_ids([7; 16], 77, retry).scope(golden.bump()).await.unwrap(), 1);
        }
        let error = golden.absent().await.unwrap_err();
        assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::UnknownMethod, false));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn values_and_errors_under_postcard() {
    speak("postcard", async |client, address| {
        let packed: PackedClient = client.proxy(address).await.unwrap();
        assert_eq!(packed.store(item(), &[1, 2], None).await.unwrap(), Some(vec![2, 1]));
        assert!(matches!(packed.withdraw(300).await, Err(BankError::Short { missing: 300 })));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_version_that_is_not_served() {
    speak("mismatch", async |client, address| {
        let error = client.proxy::<dyn Second>(address).await.unwrap_err();
        let mismatch = error.version_mismatch().unwrap();
        assert_eq!((mismatch.client, mismatch.server), (2, 1));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_ping_and_a_cancel() {
    speak("cancel", async |client, address| {
        let golden: GoldenClient = client.proxy(address).await.unwrap();
        let call = CallOptions::new().timeout(Duration::from_secs(15)).scope(golden.wait());
        tokio::time::timeout(Duration::from_secs(12), call).await.unwrap_err();
        assert_eq!(Golden::add(&golden, 1, 2).await.unwrap(), 3);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn new_fields_and_optional_frames_are_passed_over() {
    speak("newer", async |client, address| {
        let golden: GoldenClient = client.proxy(address).await.unwrap();
        assert_eq!(Golden::add(&golden, 1, 2).await.unwrap(), 3);
        assert!(matches!(golden.withdraw(9).await, Err(BankError::Short { missing: 9 })));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn streams_each_way() {
    speak("streams", async |client, address| {
        let flow: FlowClient = client.proxy(address).await.unwrap();
        assert_eq!(flow.sum(hrpc::Streaming::iter([1, 300])).await.unwrap(), 301);
        let mut numbers = flow.count(2, true).await.unwrap();
        assert_eq!((numbers.next().await.unwrap().unwrap(), numbers.next().await.unwrap().unwrap()), (0, 1));
        assert_eq!(numbers.next().await.unwrap().unwrap_err().remote().unwrap().class(), "demo.Dry");
        assert_eq!(flow.count(1, false).await.unwrap().next().await.unwrap().unwrap(), 0);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_call_in_pieces() {
    let server = serve().await;
    play(&mut Stream::connect(&server.local_addr()).await.unwrap(), &Recording::load("native/pieces").messages, true)
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_server_stops_serving_and_starts_again() {
    let (server, messages) = (serve().await, Recording::load("native/serving").messages);
    let mut stream = Stream::connect(&server.local_addr()).await.unwrap();
    for (is_serving, part) in [(true, 0..4), (false, 4..7), (true, 7..8)] {
        server.set_serving(is_serving);
        play(&mut stream, &messages[part], true).await;
    }
}

#[tokio::test(start_paused = true)]
async fn going_away_names_the_last_call_accepted() {
    let server = serve().await;
    let mut stream = Stream::connect(&server.local_addr()).await.unwrap();
    play(&mut stream, &Recording::load("native/msgpack").messages, true).await;
    tokio::join!(server.shutdown(), async move {
        assert_eq!(next_frame(&mut stream, false).await, Some(frame(GOING_AWAY, 7, &[])));
    });
}
