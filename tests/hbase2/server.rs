//! Our server, against recordings of Java's client and against scripted ones.

use hrpc::ErrorKind::*;
use hrpc::security::{Access, Authenticator, Credentials, DelegationTokens, Token};
use hrpc::{CallOptions, Client, Result, Server};
use prost::Message;

use crate::peer::{
    Block, CODEC, ConnectionHeader, Exception, NO_CALL, PREAMBLE, Peer, Request, Response, assert_fails, frame, framed,
    split,
};
use crate::protocol::{MOVED, Plain, PlainClient, Test, TestClient, alice, cells, serve, text};
use crate::vectors::Recording;

async fn open(server: &Server, codec: Option<&str>) -> Peer {
    let header = ConnectionHeader { service: "TestProtobufRpcProto".into(), codec: codec.map(Into::into) };
    Peer::dial(server, &[PREAMBLE, &framed(&header.encode_to_vec())].concat()).await
}

fn echo(call_id: u32, words: &str, block: &[u8]) -> Vec<u8> {
    let block_length = Some(Block { length: block.len() as u32 });
    let header =
        Request { call_id, method: "echo".into(), has_message: true, block: block_length, ..Request::default() };
    frame(&header, &[&text(words).encode_length_delimited_to_vec(), block].concat())
}

#[track_caller]
fn assert_is(exception: &Exception, name: &str, words: &str) {
    assert_eq!(exception.class, Exception::of(name).class, "{exception:?}");
    assert!(exception.text.contains(words), "{exception:?}");
}

#[tokio::test]
async fn it_answers_java_as_java_does() {
    let server = serve(Server::builder().dialect(hrpc::Dialect::hbase_2("1f3d6476-9186-4630-9c0b-b752b253c515"))).await;
    for name in ["echo", "cells-tags", "registry"] {
        let mut peer = Peer::dial(&server, &[]).await;
        for message in Recording::load(&format!("hbase2/{name}")).messages {
            match message.from_client {
                true => peer.send(&message.bytes).await,
                false => assert_eq!(peer.frame().await, message.bytes, "in {name}"),
            }
        }
    }
}

#[tokio::test]
async fn without_a_cluster_or_security_it_says_so_in_javas_words() {
    let server = serve(Server::builder()).await;
    let mut peer = Peer::dial(&server, b"Regist").await;
    let refusal = peer.exception(NO_CALL).await;
    peer.assert_closes().await;
    assert_is(&refusal, "ipc.FatalConnectionException", "");
    assert!(refusal.text.starts_with("Expected HEADER="));

    // The connection goes on, here with a client that offers Kerberos.
    let (mut peer, java) = (Peer::dial(&server, b"Securi").await, Recording::load("hbase2/switch-to-simple"));
    assert_is(&peer.exception(NO_CALL).await, "ipc.SecurityNotEnabledException", "");
    peer.send(&java.client()[..2].concat()).await;
    assert_eq!(peer.bytes(8).await, java.server()[0]);
    peer.send(&java.client()[2..].concat()).await;
    let expected = text("alice@EXAMPLE.COM Some(0) true").encode_length_delimited_to_vec();
    assert_eq!(split::<Response>(&peer.frame().await).1, expected);
}

#[tokio::test]
async fn what_it_cannot_speak_is_refused_by_name() {
    let server = serve(Server::builder()).await;
    let gzip = Recording::load("hbase2/cells-gzip").client()[..2].concat();
    for (mut peer, class, words) in [
        (Peer::dial(&server, &gzip).await, "UnsupportedCompressionCodecException", "compress.GzipCodec"),
        (open(&server, Some("com.example.Codec")).await, "UnsupportedCellCodecException", "com.example.Codec"),
        (Peer::dial(&server, b"HBas\x01\x50").await, "WrongVersionException", "clientVersion=1"),
        (Peer::dial(&server, b"HBas\x00\x07").await, "BadAuthException", "0x07"),
        (Peer::dial(&server, b"HBas\x00\x50\x00\x10\x00\x00").await, "FatalConnectionException", "limit of 65536"),
    ] {
        assert_is(&peer.exception(NO_CALL).await, &format!("ipc.{class}"), words);
        peer.assert_closes().await;
    }
}

#[tokio::test]
async fn each_failure_has_a_class_that_java_treats_rightly_and_fails_alone() {
    let server = serve(Server::builder().max_frame_size(5000)).await;
    let mut peer = open(&server, Some(CODEC)).await;
    let tagged = Recording::load("hbase2/cells-tags");
    let unknown = frame(&Request { method: "Echo".into(), ..Request::default() }, &[0]);
    for (call, class, words, do_not_retry) in [
        (unknown, "DoNotRetryIOException", "has no method Echo", true),
        (echo(0, "", &cells(1).as_bytes()[1..]), "DoNotRetryIOException", "cell 0 of a cell block", true),
        (echo(0, "", cells(200).as_bytes()), "exceptions.RequestTooBigException", "limit of 5000", true),
        (echo(0, "grow", &[]), "DoNotRetryIOException", "the result cannot be sent", true),
        (tagged.client()[2].to_vec(), "DoNotRetryIOException", "a cell has tags", true),
        (echo(0, "forbidden", &[]), "security.AccessDeniedException", "not you", true),
        (echo(0, "busy", &[]), "CallQueueTooBigException", "later", false),
        (echo(0, "standby", &[]), "ipc.ServerNotRunningYetException", "not here", false),
    ] {
        peer.send(&call).await;
        let exception = peer.exception(0).await;
        assert_is(&exception, class, words);
        assert_eq!((exception.do_not_retry, exception.is_overloaded), (do_not_retry, words == "later"), "{class}");
    }
    peer.send(&echo(1, "moved", &[])).await;
    let Exception { class, host, port, .. } = peer.exception(1).await;
    assert_eq!((&*class, host.as_deref(), port), (MOVED, Some("there"), Some(7)));
}

#[tokio::test]
async fn a_block_without_a_codec_fails_its_call() {
    let server = serve(Server::builder()).await;
    let mut peer = open(&server, None).await;
    peer.send(&echo(u32::MAX / 2, "", cells(1).as_bytes())).await;
    assert_is(&peer.exception(u32::MAX / 2).await, "DoNotRetryIOException", "named no codec");
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Relay {
    async fn relay(&self, request: ()) -> Result<()>;
}

#[hrpc::async_trait]
impl Relay for TestClient {
    async fn relay(&self, (): ()) -> Result<()> {
        self.echo(text("moved").into()).await.map(drop)
    }
}

#[tokio::test]
async fn our_client_reads_our_servers_errors() {
    let (server, client) = (serve(Server::builder()).await, alice().build());
    let plain: PlainClient = client.lazy_proxy(server.local_addr());
    assert_fails(plain.missing(()).await, UnknownMethod, false, "has no method missing");
    assert_fails(plain.echo(&text("busy")).await, Busy, false, "later");
    assert_fails(plain.echo(&text("standby")).await, Standby, false, "not here");
    assert_fails(plain.echo(&text("other")).await, Remote, true, "it broke");
    let absent: RelayClient = client.lazy_proxy(server.local_addr());
    assert_fails(absent.relay(()).await, UnknownProtocol, false, "unknown protocol Relay");
}

#[tokio::test]
async fn the_move_that_a_nested_call_met_does_not_pass_for_the_outer_ones() {
    let (inner, client) = (serve(Server::builder()).await, alice().build());
    let relay = RelayServer::new(client.lazy_proxy::<dyn Test>(inner.local_addr()));
    let outer = Server::builder().serve(relay).bind("127.0.0.1:0").await.unwrap();
    let error = client.lazy_proxy::<dyn Relay>(outer.local_addr()).relay(()).await.unwrap_err();
    assert_eq!((error.may_have_run(), error.moved_to()), (true, None), "{error}");
}

#[tokio::test]
async fn a_handler_reads_the_user_and_the_priority_on_a_port_that_serves_v9_too() {
    let server = serve(Server::builder()).await;
    let test: TestClient = alice().build().lazy_proxy(server.local_addr());
    assert_eq!(CallOptions::new().priority(200).scope(test.addr(())).await.unwrap().text, "alice Some(200) true");
    assert_eq!(test.addr(()).await.unwrap().text, "alice None true");
    let v9: TestClient = Client::builder().user("bob").build().lazy_proxy(server.local_addr());
    assert_eq!(CallOptions::new().priority(200).scope(v9.addr(())).await.unwrap().text, "bob None false");
}

#[tokio::test]
async fn a_secure_server_admits_hbase_callers_only_as_simple_ones() {
    let secure = || Authenticator::new().tokens(DelegationTokens::new("KIND"));
    let token = || Credentials::new().token(Token::new("KIND", "id", "password"));
    let ask = async |server: &Server, client: hrpc::ClientBuilder| {
        client.build().lazy_proxy::<dyn Test>(server.local_addr()).addr(()).await
    };
    let strict = serve(Server::builder().authenticator(secure())).await;
    for client in [alice(), alice().credentials(token().allow_simple(true))] {
        assert_fails(ask(&strict, client).await, Unauthorized, false, "authenticates no HBase caller");
    }
    assert_is(&Peer::dial(&strict, b"Securi").await.exception(NO_CALL).await, "ipc.BadAuthException", "requires");

    let lenient = serve(Server::builder().authenticator(secure().allow_simple(true))).await;
    for client in [alice(), alice().credentials(token().allow_simple(true))] {
        assert_eq!(ask(&lenient, client).await.unwrap().text, "alice None true");
    }
    assert_fails(ask(&lenient, alice().credentials(token())).await, Unauthorized, false, "does not allow simple");
}

#[tokio::test]
async fn access_rules_hold() {
    let server = serve(Server::builder().access(Access::new().block("TestProtobufRpcProto", "alice"))).await;
    let test: TestClient = alice().build().lazy_proxy(server.local_addr());
    assert_fails(test.ping(()).await, Unauthorized, false, "alice");
}
