//! Health, the Serving frame and `retry_after`, in bytes written from `docs/native.md`.

use std::time::Duration;

use hrpc::transport::Stream;
use hrpc::{Address, Error, Server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::frames::{frame, next_frame};
use crate::vectors::Recording;

/// Gives the stream and the Welcome.
async fn open(server: &Server, protocol: &str, more_fields: &[u8]) -> (Stream, Vec<u8>) {
    let mut stream = Stream::connect(&server.local_addr()).await.unwrap();
    let name = [&[0x0a, protocol.len() as u8], protocol.as_bytes()].concat();
    let hello = [&name, &b"\x10\x01\x1a\x07msgpack\x20\xff\x7f"[..], more_fields].concat();
    stream.write_all(&Recording::load("native/add").messages[0].bytes[..9]).await.unwrap();
    stream.write_all(&frame(1, 0, &hello)).await.unwrap();
    stream.read_exact(&mut [0; 9]).await.unwrap();
    let welcome = next_frame(&mut stream, false).await.unwrap();
    (stream, welcome)
}

/// Calls the first method, with no timeout, options or arguments.
async fn call(stream: &mut Stream) -> Vec<u8> {
    stream.write_all(&frame(3, 1, b"\x01\x00\x00\x90")).await.unwrap();
    next_frame(stream, false).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_a_client_that_asked_is_told_whether_the_server_is_serving() {
    let server = Server::builder().bind(Address::memory()).await.unwrap();
    let (mut released, welcome) = open(&server, "hrpc.Health", b"").await;
    assert!(welcome.ends_with(b"serving"));
    let (mut asking, welcome) = open(&server, "hrpc.Health", b"\x50\x01").await;
    assert!(welcome.ends_with(b"\x50\x01"));

    server.set_serving(false);
    assert_eq!(next_frame(&mut asking, false).await.unwrap(), frame(20, 0, b""));
    assert_eq!(call(&mut released).await, frame(4, 1, b"\xc2"));
    assert!(open(&server, "hrpc.Health", b"\x50\x01").await.1.ends_with(b"\x50\x02"));
    server.set_serving(true);
    assert_eq!(next_frame(&mut asking, false).await.unwrap(), frame(20, 1, b""));
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_in_microseconds_and_the_class_stays() {
    let busy = |_, _| async { Err(Error::busy("x").with_retry_after(Duration::from_millis(1))) };
    let server = Server::builder().around_call(busy).bind(Address::memory()).await.unwrap();
    let error = b"\x08\x08\x12\x28org.apache.hadoop.ipc.RetriableException\x1a\x01x\x20\x01\x38\xe8\x07";
    assert_eq!(call(&mut open(&server, "hrpc.Listing", b"").await.0).await, frame(5, 1, error));
}
