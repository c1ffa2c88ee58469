//! Our client, against a scripted server.

use std::time::Duration;

use hrpc::ErrorKind::*;
use hrpc::{CallOptions, Client, Result, RetryPolicy, WithCells};
use prost::Message;

use crate::peer::{Block, CODEC, Exception, Listener, NO_CALL, Request, Response, assert_fails, frame, split};
use crate::protocol::{Echo, Plain, PlainClient, Test, TestClient, alice, cells, text};
use crate::vectors::Recording;

/// The outcome of a call that is answered with `reply`.
async fn answered(reply: &[u8]) -> Result<Echo> {
    let listener = Listener::new().await;
    let test: TestClient = alice().build().lazy_proxy(listener.address());
    let server = async {
        let (mut peer, _) = listener.open().await;
        peer.answer_with(reply).await;
        peer
    };
    tokio::join!(test.echo(text("hello").into()), server).0
}

async fn answered_as_in(name: &str, reply: usize) -> Result<Echo> {
    answered(Recording::load(&format!("hbase2/{name}")).server()[reply]).await
}

#[tokio::test]
async fn a_call_with_cells_is_what_java_sends_and_its_reply_is_read() {
    let (listener, java) = (Listener::new().await, Recording::load("hbase2/echo"));
    let test: TestClient = alice().build().lazy_proxy(listener.address());
    let request = WithCells::new(text("cells"), cells(2));
    let server = async {
        let (mut peer, header) = listener.open().await;
        assert_eq!((&*header.service, header.codec.as_deref()), ("TestProtobufRpcProto", Some(CODEC)));
        let call = peer.answer_with(java.server()[2]).await;
        let ((ours, our_body), (javas, javas_body)) = (split::<Request>(&call), split::<Request>(java.client()[4]));
        assert_eq!(
            (ours.method, ours.has_message, ours.block, our_body),
            (javas.method, true, javas.block, javas_body)
        );
    };
    assert_eq!(tokio::join!(test.echo(request.clone()), server).0.unwrap(), request);
}

#[tokio::test]
async fn a_protocol_without_cells_names_no_codec_and_takes_no_block() {
    let (listener, java) = (Listener::new().await, Recording::load("hbase2/echo"));
    let plain: PlainClient = alice().build().lazy_proxy(listener.address());
    let server = async {
        let (mut peer, header) = listener.open().await;
        assert_eq!(header.codec, None);
        peer.answer_with(java.server()[2]).await;
    };
    let request = text("cells");
    assert_fails(tokio::join!(plain.echo(&request), server).0, InvalidData, true, "named no codec");
}

#[tokio::test]
async fn a_call_bears_its_priority_and_the_time_that_is_left() {
    let listener = Listener::new().await;
    let test: TestClient = alice().timeout(Duration::MAX).build().lazy_proxy(listener.address());
    let calls = async {
        test.ping(()).await.unwrap();
        let inner = CallOptions::new().timeout(Duration::from_secs(1000)).scope(test.ping(()));
        CallOptions::new().priority(200).scope(inner).await.unwrap();
        // Java would read this many milliseconds as a negative number.
        CallOptions::new().timeout(Duration::from_millis(1 << 31) * 3 / 2).scope(test.ping(())).await.unwrap();
    };
    let server = async {
        let (mut peer, _) = listener.open().await;
        let mut headers = Vec::new();
        for _ in 0..3 {
            let request: Request = split(&peer.answer_with(&frame(&Response::default(), &[0])).await).0;
            headers.push((request.priority, request.timeout));
        }
        headers
    };
    let headers = tokio::join!(calls, server).1;
    assert!(matches!(headers[..], [(None, None), (Some(200), Some(900_000..=1_000_000)), (None, None)]), "{headers:?}");
}

#[tokio::test]
async fn a_silent_server_is_sent_no_ping() {
    let listener = Listener::new().await;
    let test: TestClient = alice().ping_interval(Duration::from_millis(1)).build().lazy_proxy(listener.address());
    let calls = async {
        let waiting = test.error(());
        let later = async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            test.ping(()).await
        };
        tokio::select! { biased; _ = waiting => panic!("it is never answered"), pinged = later => pinged }
    };
    let server = async {
        let (mut peer, _) = listener.open().await;
        assert_eq!(peer.request().await.method, "error");
        assert_eq!(split::<Request>(&peer.answer_with(&frame(&Response::default(), &[0])).await).0.method, "ping");
        peer
    };
    tokio::join!(calls, server).0.unwrap();
}

#[tokio::test]
async fn javas_errors_have_their_kinds() {
    assert_fails(answered_as_in("error-application", 0).await, Remote, true, "DoNotRetryIOException: as requested");
    assert_fails(answered_as_in("error-no-such-method", 0).await, UnknownMethod, false, "missing");
    assert_fails(answered_as_in("error-no-such-method", 1).await, InvalidData, false, "required fields");
    assert_fails(answered_as_in("error-overloaded", 0).await, Busy, false, "Call queue is full");
    assert_fails(answered_as_in("fatal-too-big", 0).await, Limit, false, "hbase.ipc.max.request.size");
    assert_fails(answered_as_in("fatal-simple-refused", 0).await, Unauthorized, false, "Authentication is required");
    assert_fails(answered_as_in("fatal-version", 0).await, Dialect, false, "WrongVersionException");

    let moved = answered_as_in("error-region-moved", 0).await.unwrap_err();
    assert_eq!((moved.kind(), moved.may_have_run(), moved.moved_to()), (Remote, false, Some("127.0.0.1:35259")));
    assert!(moved.remote().unwrap().stack_trace().unwrap().contains("\n\tat "));
}

#[tokio::test]
async fn an_exception_is_judged_by_its_class_and_its_flag_of_overload() {
    for (class, kind, may_have_run) in [
        ("CallDroppedException", Busy, false),
        ("RegionTooBusyException", Busy, false),
        ("quotas.RpcThrottlingException", Busy, false),
        ("PleaseHoldException", Busy, false),
        ("ipc.ServerNotRunningYetException", Standby, false),
        ("NotServingRegionException", Remote, false),
        ("exceptions.RegionOpeningException", Remote, false),
        ("security.AccessDeniedException", Unauthorized, true),
        ("regionserver.RegionServerAbortedException", Remote, true),
    ] {
        assert_fails(answered(&Exception::of(class).for_call(0)).await, kind, may_have_run, class);
    }
    let flagged = Exception { is_overloaded: true, ..Exception::of("LaterException") };
    assert_fails(answered(&flagged.for_call(0)).await, Busy, false, "LaterException");
}

#[tokio::test]
async fn a_move_names_only_a_host_and_a_port() {
    for (host, port, expected) in [
        ("rs-1.example.com", 16020, Some("rs-1.example.com:16020")),
        ("::1", 1, Some("[::1]:1")),
        ("unix:/tmp/x", 1, None),
        ("", 1, None),
        ("host", -1, None),
    ] {
        let moved = Exception::of("exceptions.RegionMovedException");
        let moved = Exception { host: Some(host.into()), port: Some(port), ..moved };
        assert_eq!(answered(&moved.for_call(0)).await.unwrap_err().moved_to(), expected);
    }
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_fails_its_call_alone() {
    let listener = Listener::new().await;
    let test: TestClient = alice().max_frame_size(1000).build().lazy_proxy(listener.address());
    let message = text("x").encode_length_delimited_to_vec();
    let with_block = |announced, block: &[u8]| {
        let header = Response { block: Some(Block { length: announced }), ..Response::default() };
        frame(&header, &[&message, block].concat())
    };
    let replies = [
        (frame(&Response::default(), &[]), InvalidData, "the message is missing"),
        (with_block(31, cells(1).as_bytes()), InvalidData, "30 bytes follow the message, and 31"),
        (with_block(29, &cells(1).as_bytes()[..29]), InvalidData, "cell 0 of a cell block is cut off"),
        (with_block(2000, &[0; 2000]), Limit, "limit of 1000"),
    ];
    let calls = async {
        for (_, kind, words) in &replies {
            assert_fails(test.echo(text("").into()).await, *kind, true, words);
        }
        assert_eq!(test.echo(text("").into()).await.unwrap().cells, cells(1));
    };
    let server = async {
        let (mut peer, _) = listener.open().await;
        for (reply, ..) in &replies {
            peer.answer_with(reply).await;
        }
        peer.answer_with(&with_block(30, cells(1).as_bytes())).await;
    };
    tokio::join!(calls, server);
}

#[tokio::test]
async fn a_silent_close_is_explained_and_a_late_refusal_proves_nothing() {
    let listener = Listener::new().await;
    let test: TestClient = alice().build().lazy_proxy(listener.address());
    let calls = async {
        assert_fails(test.ping(()).await, Disconnected, true, "a service that it lacks");
        test.ping(()).await.unwrap();
        assert_fails(test.ping(()).await, Disconnected, true, "CallQueueTooBigException");
    };
    let server = async {
        listener.open().await.0.request().await;
        let (mut peer, _) = listener.open().await;
        peer.answer_with(&frame(&Response::default(), &[0])).await;
        peer.answer_with(&Exception::of("CallQueueTooBigException").for_call(NO_CALL)).await;
    };
    tokio::join!(calls, server);
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Counter {
    #[rpc(at_most_once)]
    async fn increment(&self, request: ()) -> Result<()>;
}

#[tokio::test]
async fn an_increment_is_repeated_after_overload_and_never_after_a_lost_reply() {
    let listener = Listener::new().await;
    let counter: CounterClient = alice().retry(RetryPolicy::default()).build().lazy_proxy(listener.address());
    let server = async {
        let (mut peer, _) = listener.open().await;
        peer.answer_with(Recording::load("hbase2/error-overloaded").server()[0]).await;
        peer.request().await;
    };
    assert_fails(tokio::join!(counter.increment(()), server).0, Disconnected, true, "hung up");
}

#[tokio::test]
async fn a_client_of_v9_is_told_which_dialect_to_choose() {
    let listener = Listener::new().await;
    let test: TestClient = Client::builder().retry(RetryPolicy::never()).build().lazy_proxy(listener.address());
    let text = "Expected HEADER=HBas but received HEADER=hrpc".into();
    let server = async {
        let mut peer = listener.accept().await;
        peer.bytes(6).await;
        peer.send(&Exception { text, ..Exception::of("ipc.FatalConnectionException") }.for_call(NO_CALL)).await;
        peer
    };
    assert_fails(tokio::join!(test.ping(()), server).0, Dialect, false, "Dialect::HBASE_2");
}
