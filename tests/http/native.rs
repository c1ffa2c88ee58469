//! JSON on Native.

use std::net::IpAddr;

use hrpc::transport::Stream;
use hrpc::{ErrorKind, Result, Server, protocol};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::service::*;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "type")]
enum Event {
    Joined { address: IpAddr, extra: Value },
}

#[protocol(version = 1, engine = json)]
trait Log {
    async fn echo(&self, event: Event, wide: i128) -> Result<(Event, i128)> {
        Ok((event, wide))
    }
}

impl Log for Clerk {}

/// What a caller that speaks JSON takes `Desk` for.
#[protocol(version = 2, name = "Desk", engine = json)]
trait TextDesk {
    async fn add(&self, a: f64, b: f64) -> Result<Value>;
    async fn refuse(&self) -> Result<(), Refusal>;
}

#[tokio::test]
async fn a_json_protocol_needs_no_setting() {
    let server = in_memory(Server::builder().serve(LogServer::new(Clerk::default()))).await;
    let event = Event::Joined { address: [10, 0, 0, 1].into(), extra: json!({"a": [0.1, null]}) };
    let log = LogClient::connect(server.local_addr()).await.unwrap();
    assert_eq!(log.echo(event.clone(), i128::MIN).await.unwrap(), (event, i128::MIN));
}

#[tokio::test]
async fn other_protocols_take_json_only_when_told_to() {
    let closed = in_memory(desk().http(false)).await;
    assert_eq!(TextDeskClient::connect(closed.local_addr()).await.unwrap_err().kind(), ErrorKind::UnknownProtocol);

    let server = in_memory(desk().http(false).json(true)).await;
    let desk = TextDeskClient::connect(server.local_addr()).await.unwrap();
    assert_eq!(desk.add(1.0, 2.0).await.unwrap(), json!(3.0));
    assert!(matches!(desk.refuse().await, Err(Refusal::Short { missing: u128::MAX, owner: IpAddr::V4(_) })));
    let error = desk.add(f64::NAN, 2.0).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::InvalidData, false));
}

/// Calls `Desk.count` with the same ids each time, in frames written from `docs/native.md`.
async fn count_again(server: &Server, engine: &str, no_arguments: &[u8]) -> Vec<u8> {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let frame = |kind: u8, id: u64, payload: &[u8]| {
        [&(9 + payload.len() as u32).to_be_bytes()[..], &[kind], &id.to_be_bytes(), payload].concat()
    };
    let hello = [field(1, b"Desk"), vec![2 << 3, 2], field(3, engine.as_bytes()), vec![4 << 3, 0xff, 0x7f]].concat();
    let options = [field(1, b"count"), vec![4 << 3, 1], field(7, &[7; 16])].concat();
    let call = [&[0, 0, options.len() as u8], &options[..], no_arguments].concat();

    let mut stream = Stream::connect(&server.local_addr()).await.unwrap();
    stream.write_all(b"hrpcN\r\n\r\n").await.unwrap();
    stream.read_exact(&mut [0; 9]).await.unwrap();
    let mut answer = Vec::new();
    for sent in [frame(1, 0, &hello), frame(3, 1, &call)] {
        stream.write_all(&sent).await.unwrap();
        answer = vec![0; stream.read_u32().await.unwrap() as usize];
        stream.read_exact(&mut answer).await.unwrap();
    }
    answer.split_off(9)
}

#[tokio::test]
async fn the_retry_cache_answers_only_in_the_engine_that_was_asked_for() {
    let server = in_memory(desk()).await;
    for _ in 0..2 {
        // In MessagePack 49 is the byte that JSON reads as 1.
        assert_eq!(count_again(&server, "msgpack", &[0x90]).await, [49]);
        assert_eq!(count_again(&server, "json", b"[]").await, b"50");
    }
}
