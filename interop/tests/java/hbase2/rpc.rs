//! HBase's bare RPC layer, in both roles.

use std::fs;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use hrpc::ErrorKind::*;
use hrpc::cells::{Cell, CellKind, Cells};
use hrpc::security::{Authenticator, DelegationTokens};
use hrpc::tls::ClientTls;
use hrpc::{CallOptions, Client, Result, RetryPolicy, Server, User, WithCells};
use hrpc_interop::hbase2::{Program, java};
use hrpc_interop::scratch;
use prost::Message;
use tokio::task::JoinSet;

use super::assert_fails;
use super::protocol::{Pause, Plain, PlainClient, Test, TestClient, alice, cells, serve, text};

#[tokio::test(flavor = "multi_thread")]
async fn each_side_calls_the_other() {
    let mut java = Program::start(java(), &["demo.RpcPeer"]);
    we_call_java(&mut java).await;
    java_is_overloaded(&mut java).await;
    we_call_java_over_tls(&mut java).await;
    java_calls_us(&mut java).await;
    javas_table_client_reads_a_row_from_us(&mut java).await;
}

async fn we_call_java(java: &mut Program) {
    let address = java.ask("serve hbase.ipc.max.request.size=5000000");
    let client = alice().build();
    let (test, plain): (TestClient, PlainClient) = (client.lazy_proxy(&address), client.lazy_proxy(&address));
    test.ping(()).await.unwrap();
    assert_eq!(plain.echo(&text("né")).await.unwrap(), text("né"));
    for count in [1, 100_000] {
        let echoed = test.echo(WithCells::new(text("cells"), cells(count))).await.unwrap();
        assert_eq!(echoed.message, text("cells, r0 f:q v0 at 1000 Put"));
        assert!(echoed.cells == cells(count));
    }
    for (kind, name) in [
        (CellKind::DELETE, "Delete"),
        (CellKind::DELETE_FAMILY_VERSION, "DeleteFamilyVersion"),
        (CellKind::DELETE_COLUMN, "DeleteColumn"),
        (CellKind::DELETE_FAMILY, "DeleteFamily"),
    ] {
        let mut block = Cells::builder();
        block.push(Cell::new(b"r", b"f", b"", b"").with_kind(kind)).unwrap();
        let echoed = test.echo(WithCells::new(text(""), block.build())).await.unwrap();
        assert_eq!(echoed.message.text, format!(", r f:  at {} {name}", i64::MAX));
    }

    let options = CallOptions::new().priority(200).timeout(Duration::from_secs(1000));
    let bob: TestClient = client.as_user(User::new("bob").via("alice")).lazy_proxy(&address);
    let seen = options.scope(bob.addr(())).await.unwrap().text;
    let millis: u32 = seen.strip_prefix("bob/alice 200 ").unwrap_or_else(|| panic!("{seen}")).parse().unwrap();
    assert!((800_000..=1_000_000).contains(&millis), "{seen}");

    assert_fails(test.error(()).await, Remote, true, "DoNotRetryIOException: as requested");
    assert_fails(plain.missing(()).await, UnknownMethod, false, "missing");
    assert_fails(plain.pause_without_its_field(()).await, InvalidData, false, "required fields: ms");
    let v9: TestClient = Client::builder().retry(RetryPolicy::never()).build().lazy_proxy(&address);
    assert_fails(v9.ping(()).await, Dialect, false, "Dialect::HBASE_2");

    // Java closes with the call unread, and the reset may overtake its reply.
    let small: TestClient = client.lazy_proxy(java.ask("serve hbase.ipc.max.request.size=500"));
    assert_fails(small.echo(WithCells::new(text(""), cells(20))).await, Limit, false, "hbase.ipc.max.request.size");
}

async fn java_is_overloaded(java: &mut Program) {
    let test: TestClient = alice().build().lazy_proxy(java.ask("serve hbase.ipc.server.max.callqueue.length=2"));
    let mut calls = JoinSet::new();
    for test in vec![test.clone(); 4] {
        calls.spawn(async move { test.pause(Pause { millis: 0 }).await });
    }
    // No call that was taken ends before it is released.
    assert_fails(calls.join_next().await.unwrap().unwrap(), Busy, false, "Call queue is full");
    (0..3).for_each(|_| drop(java.ask("release")));
    let outcomes = calls.join_all().await;
    assert!(outcomes.iter().any(Result::is_ok));
    assert!(outcomes.iter().all(|outcome| outcome.as_ref().err().is_none_or(|error| error.kind() == Busy)));
}

async fn we_call_java_over_tls(java: &mut Program) {
    let (folder, pki) = (scratch(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/access/pki"));
    // Java reads only PKCS#8 keys, so the server has alice's certificate too.
    let store = folder.path().join("server.pem");
    fs::write(&store, ["alice.key", "alice.pem"].map(|name| fs::read(pki.join(name)).unwrap()).concat()).unwrap();
    let address = java.ask(&format!(
        "serve hbase.server.netty.tls.enabled=true hbase.server.netty.tls.supportplaintext=false \
         hbase.server.netty.tls.verify.client.hostname=false hbase.rpc.tls.keystore.location={} \
         hbase.rpc.tls.truststore.location={} hbase.rpc.tls.keystore.password= hbase.rpc.tls.truststore.password=",
        store.display(),
        pki.join("root.pem").display(),
    ));
    let tls = ClientTls::new(pki.join("root.pem")).unwrap().certificate(pki.join("alice.pem"), pki.join("alice.key"));
    let test: TestClient =
        alice().tls(tls.unwrap().server_name("alice.example.com").unwrap()).build().lazy_proxy(&address);
    assert!(test.echo(WithCells::new(text(""), cells(10_000))).await.unwrap().cells == cells(10_000));

    let clear = alice().build().lazy_proxy::<dyn Test>(&address).ping(()).await.unwrap_err();
    assert!(clear.to_string().contains("TLS"), "{clear}");
}

async fn java_calls_us(java: &mut Program) {
    let server = serve(Server::builder().max_frame_size(5000)).await;
    let mut call = |server: &Server, words: &str| java.ask(&format!("call {} {words}", server.local_addr()));
    let with_tags = "hbase.client.rpc.codec=org.apache.hadoop.hbase.codec.KeyValueCodecWithTags";
    let no_codec = "hbase.client.rpc.codec= hbase.client.default.rpc.codec=";
    let gzip = "hbase.client.rpc.compressor=org.apache.hadoop.io.compress.GzipCodec";
    for (words, outcome) in [
        ("ping - 0", ""),
        ("addr - 0", "alice Some(7) true"),
        ("echo né 0", "né"),
        ("echo cells 2", "cells, r0 f:q v0 at 1000, r1 f:q v1 at 1000"),
        (&format!("echo cells 1 {with_tags}"), "cells, r0 f:q v0 at 1000 tagged"),
        ("echo offer 0", "offer, r0 f:q v0 at 1000"),
        (&format!("echo offer 0 {no_codec}"), "offer"),
    ] {
        assert_eq!(call(&server, words), outcome, "{words}");
    }
    for (words, treatment, reason) in [
        ("error - 0", "final DoNotRetryIOException", "as requested"),
        ("echo other 0", "retried IOException", "it broke"),
        ("echo busy 0", "overloaded CallQueueTooBigException", "later"),
        ("echo standby 0", "retried ServerNotRunningYetException", "not here"),
        ("echo moved 0", "moved to there:7", ""),
        ("echo forbidden 0", "final AccessDeniedException", "not you"),
        ("echo grow 0", "final DoNotRetryIOException", "limit of 5000"),
        ("echo cells 200", "final RequestTooBigException", "limit of 5000"),
        ("addr - 1", "final DoNotRetryIOException", "WithCells"),
        (&format!("echo produce 0 {no_codec}"), "final DoNotRetryIOException", "named no codec"),
        (&format!("echo cells 1 {gzip}"), "final UnsupportedCompressionCodecException", "GzipCodec"),
    ] {
        let outcome = call(&server, words);
        assert!(outcome.starts_with(treatment) && outcome.contains(reason), "{words}: {outcome}");
    }

    let empty = Server::builder().bind("127.0.0.1:0").await.unwrap();
    assert!(call(&empty, "ping - 0").starts_with("final UnknownProtocolException"));
    let authenticator = Authenticator::new().tokens(DelegationTokens::new("KIND"));
    let refusal = call(&serve(Server::builder().authenticator(authenticator)).await, "ping - 0");
    assert!(refusal.starts_with("final BadAuthException") && refusal.contains("requires authentication"), "{refusal}");
}

/// Any message, as the fields 1 to 3 that it has.
#[derive(Clone, Message)]
struct Fields {
    #[prost(bytes = "bytes", optional, tag = 1)]
    first: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = 2)]
    second: Option<Bytes>,
}

#[derive(Message)]
struct ServerName {
    #[prost(string, required, tag = 1)]
    host: String,
    #[prost(uint32, tag = 2)]
    port: u32,
}

#[derive(Message)]
struct RegionInfo {
    #[prost(uint64, required, tag = 1)]
    id: u64,
    #[prost(message, required, tag = 2)]
    table: Fields,
}

#[derive(Message)]
struct ScanResponse {
    #[prost(uint32, repeated, packed = "false", tag = 1)]
    cells_per_result: Vec<u32>,
    #[prost(bool, required, tag = 3)]
    more: bool,
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait ClientMetaService {
    #[rpc(name = "GetClusterId")]
    async fn cluster_id(&self, request: ()) -> Result<Fields>;
    #[rpc(name = "GetMetaRegionLocations")]
    async fn meta_locations(&self, request: ()) -> Result<Fields>;
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait ClientService {
    #[rpc(name = "Scan")]
    async fn scan(&self, request: ()) -> Result<WithCells<ScanResponse>>;
    #[rpc(name = "Get")]
    async fn get(&self, request: ()) -> Result<WithCells<Fields>>;
}

/// A whole cluster on one port, with one row in the table `t`.
struct OneRow(u16);

fn fields(first: impl Into<Bytes>, second: Option<Vec<u8>>) -> Fields {
    Fields { first: Some(first.into()), second: second.map(Bytes::from) }
}

fn region_info(namespace: &'static str, table: &str) -> Vec<u8> {
    RegionInfo { id: 1, table: fields(namespace, Some(table.into())) }.encode_to_vec()
}

#[hrpc::async_trait]
impl ClientMetaService for OneRow {
    async fn cluster_id(&self, (): ()) -> Result<Fields> {
        Ok(fields("cluster", None))
    }

    async fn meta_locations(&self, (): ()) -> Result<Fields> {
        let server = ServerName { host: "127.0.0.1".into(), port: self.0.into() }.encode_to_vec();
        // Field 3, the sequence number, is required.
        let location = [fields(region_info("hbase", "meta"), Some(server)).encode_to_vec(), vec![0x18, 0]].concat();
        Ok(fields(location, None))
    }
}

#[hrpc::async_trait]
impl ClientService for OneRow {
    async fn scan(&self, (): ()) -> Result<WithCells<ScanResponse>> {
        let (info, server) = ([b"PBUF", &region_info("default", "t")[..]].concat(), format!("127.0.0.1:{}", self.0));
        let mut cells = Cells::builder();
        for (column, value) in [("regioninfo", &info[..]), ("server", server.as_bytes()), ("serverstartcode", &[0; 8])]
        {
            cells.push(Cell::new(b"t,,1", b"info", column.as_bytes(), value).with_timestamp(1))?;
        }
        Ok(WithCells::new(ScanResponse { cells_per_result: vec![3], more: false }, cells.build()))
    }

    async fn get(&self, (): ()) -> Result<WithCells<Fields>> {
        let one_cell_follows = &b"\x10\x01"[..];
        Ok(WithCells::new(fields(one_cell_follows, None), cells(1)))
    }
}

async fn javas_table_client_reads_a_row_from_us(java: &mut Program) {
    for dialect in [hrpc::Dialect::HBASE_2, hrpc::Dialect::hbase_2("cluster")] {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let builder = Server::builder().dialect(dialect).serve(ClientMetaServiceServer::new(OneRow(port)));
        let _server = builder.serve(ClientServiceServer::new(OneRow(port))).listen(listener).unwrap();
        assert_eq!(java.ask(&format!("get 127.0.0.1:{port} t r0")), "r0 f:q v0");
    }
}
