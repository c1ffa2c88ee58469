use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use hrpc::transport::Stream;
use hrpc::{Address, CallOptions, Client, ErrorKind};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep};

use crate::{Desk, DeskClient, SECOND, assert_says, desk};

fn pair() -> (Address, Address) {
    let (near, far) = tokio::io::duplex(1024);
    (Address::stream(Stream::new(near)), Address::stream(Stream::new(far)))
}

#[tokio::test]
async fn the_side_that_dialled_can_be_the_server() {
    let hub = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let dialled = TcpStream::connect(hub.local_addr().unwrap()).await.unwrap();
    let server = desk().bind(Address::stream(dialled.try_into().unwrap())).await.unwrap();

    let accepted = hub.accept().await.unwrap().0;
    let proxy = DeskClient::connect(Address::stream(accepted.try_into().unwrap())).await.unwrap();
    assert_eq!(proxy.peer().await.unwrap(), hub.local_addr().unwrap().to_string());
    drop(proxy);
    server.wait().await;
}

#[cfg(unix)]
#[tokio::test]
async fn two_pipes_carry_calls() {
    use tokio::net::unix::pipe::pipe;
    let ((to_server, from_client), (to_client, from_server)) = (pipe().unwrap(), pipe().unwrap());
    let end = |reader, writer| Address::stream(Stream::new(tokio::io::join(reader, writer)));
    let server = desk().bind(end(from_client, to_client)).await.unwrap();
    let proxy = DeskClient::connect(end(from_server, to_server)).await.unwrap();
    let text = "x".repeat(1 << 20);
    assert!(proxy.echo(text.clone()).await.unwrap() == text);
    drop(proxy);
    server.wait().await;
}

#[tokio::test(start_paused = true)]
async fn neither_side_closes_a_stream_for_being_idle() {
    let (near, far) = pair();
    let _server = desk().bind(far).await.unwrap();
    let proxy = DeskClient::connect(near).await.unwrap();
    sleep(SECOND * 86_400).await;
    assert_eq!(proxy.echo("hi".into()).await.unwrap(), "hi");
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_has_closed_fails_calls_at_once() {
    let (near, far) = pair();
    let server = desk().bind(&far).await.unwrap();
    let proxy = DeskClient::connect(&near).await.unwrap();
    server.shutdown().await;

    let start = Instant::now();
    let error = proxy.echo("hi".into()).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Disconnected, false));
    assert_says(&Client::new().wait_for_proxy::<dyn Desk>(near, None).await.unwrap_err(), "carries one connection");
    assert_says(&desk().bind(far).await.unwrap_err(), "carries one connection");
    assert_eq!(start, Instant::now());
}

/// Holds its thread up before each read, as a busy system may.
struct Preempted<R>(R);

impl<R: AsyncRead + Unpin> AsyncRead for Preempted<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        std::thread::sleep(SECOND / 20);
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

#[tokio::test]
async fn a_calls_time_is_counted_from_the_read_that_brought_it() {
    let (near, far) = tokio::io::duplex(1024);
    let (input, output) = tokio::io::split(far);
    let (deadlines, seen) = std::sync::mpsc::channel();
    let builder = desk().around_call(move |call, next| {
        deadlines.send(call.context().deadline().unwrap()).unwrap();
        next.run(call)
    });
    let _server = builder.bind(Address::stream(Stream::new(tokio::io::join(Preempted(input), output)))).await.unwrap();
    let proxy = DeskClient::connect(Address::stream(Stream::new(near))).await.unwrap();
    let deadline = Instant::now() + SECOND * 50;
    CallOptions::new().deadline(deadline).scope(proxy.nap(0)).await.unwrap();
    assert!(seen.recv().unwrap() >= deadline + SECOND / 20);
}

#[test]
fn plain_fns_work_over_a_stream_that_was_connected_by_block_on() {
    let (near, far) = pair();
    let _server = hrpc::block_on(desk().bind(far)).unwrap();
    assert_eq!(hrpc::block_on(DeskClient::connect(near)).unwrap().badge_on_thread().unwrap(), None);
}
