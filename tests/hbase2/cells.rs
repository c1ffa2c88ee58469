//! Cell blocks, and `WithCells` between our own client and server.

use hrpc::cells::{Cell, CellKind, Cells};
use hrpc::engine::EngineKind;
use hrpc::{Client, ErrorKind, RawCall, Result, Server, WithCells};
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::peer::{Request, assert_fails, split};
use crate::protocol::{Echo, Plain, PlainClient, Test, TestClient, Text, alice, cells, serve, text};
use crate::vectors::Recording;

/// The block at the end of a recorded call.
fn recorded_block(name: &str, message: usize) -> Vec<u8> {
    let recording = Recording::load(name);
    let (header, rest) = split::<Request>(recording.client()[message]);
    rest[rest.len() - header.block.unwrap().length as usize..].to_vec()
}

#[test]
fn the_builder_writes_what_java_does() {
    assert_eq!(cells(2).as_bytes()[..], recorded_block("hbase2/echo", 4));
}

#[test]
fn javas_cells_are_read_and_keep_their_tags_through_a_builder() {
    let tagged = Cells::from_bytes(recorded_block("hbase2/cells-tags", 2)).unwrap();
    let cell = tagged.iter().nth(1).unwrap();
    assert_eq!([cell.row, cell.family, cell.qualifier, cell.value], [&b"r1"[..], b"f", b"q", b"v1"]);
    assert_eq!((cell.timestamp, cell.kind, Vec::from_iter(cell.tags())), (1000, CellKind::PUT, vec![(65, &b"t"[..])]));

    let mut copy = Cells::builder();
    tagged.iter().for_each(|cell| copy.push(cell).unwrap());
    assert_eq!(copy.build(), tagged);
}

#[test]
fn a_block_is_divided_without_a_copy() {
    let whole = cells(3);
    let mut rest = whole.clone();
    let first = rest.split_to(2).unwrap();
    assert_eq!((&first, rest.len(), rest.iter().next().unwrap().row), (&cells(2), 1, &b"r2"[..]));
    assert_eq!(first.as_bytes().as_ptr(), whole.as_bytes().as_ptr());
    assert_fails(rest.split_to(2), ErrorKind::InvalidData, false, "2 cells are wanted, and the block has 1");
}

#[test]
fn a_part_that_hbase_has_no_room_for_is_refused() {
    let (long, mut builder) = (vec![0; 32_768], Cells::builder());
    assert_fails(builder.push(Cell::new(&long, b"f", b"", b"")), ErrorKind::Limit, false, "limit of 32767");
    assert_fails(builder.push(Cell::new(b"r", &long[..128], b"", b"")), ErrorKind::Limit, false, "limit of 127");
    let longest = Cell::new(&long[1..], &long[..127], &long, b"").with_kind(CellKind::DELETE_COLUMN);
    builder.push(longest).unwrap();
    assert_eq!(Vec::from_iter(&builder.build()), [longest]);
}

#[test]
fn a_damaged_block_is_refused_or_read_exactly() {
    let whole = recorded_block("hbase2/cells-tags", 2);
    for end in (1..whole.len()).filter(|&end| end != whole.len() / 2) {
        assert_fails(Cells::from_bytes(whole[..end].to_vec()), ErrorKind::InvalidData, false, "is cut off");
    }
    let mut runner = TestRunner::new_with_rng(Config::default(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&vec((0..whole.len(), any::<u8>()), 1..3), |changes| {
        let mut block = whole.clone();
        changes.into_iter().for_each(|(at, byte)| block[at] = byte);
        let Ok(cells) = Cells::from_bytes(block) else { return Ok(()) };
        let mut copy = Cells::builder();
        cells.iter().for_each(|cell| copy.push(cell).unwrap());
        assert!(copy.build().iter().eq(&cells));
        Ok(())
    });
    outcome.unwrap();
}

#[tokio::test]
async fn cells_travel_both_ways_and_a_large_block_is_not_copied_to_be_sent() {
    let server = serve(Server::builder()).await;
    let test: TestClient = alice().build().proxy(server.local_addr()).await.unwrap();
    let mut large = Cells::builder();
    large.push(Cell::new(b"r", b"f", b"q", &vec![7; 8 << 20])).unwrap();
    let large = large.build();
    for cells in [cells(0), cells(1), cells(1000), large.clone()] {
        let request = WithCells::new(text("hello"), cells);
        assert_eq!(test.echo(request.clone()).await.unwrap(), request);
    }
    let request = WithCells::new(text("hello"), large);
    let encoding = allocation_counter::measure(|| drop(test.echo(request)));
    assert!(encoding.bytes_total < 64 << 10, "{encoding:?}");
}

#[tokio::test]
async fn cells_go_only_to_a_caller_that_named_a_codec() {
    let (server, client) = (serve(Server::builder()).await, alice().build());
    let (test, plain): (TestClient, PlainClient) =
        (client.lazy_proxy(server.local_addr()), client.lazy_proxy(server.local_addr()));
    assert_eq!(test.echo(text("offer").into()).await.unwrap().cells, cells(1));
    assert_eq!(plain.echo(&text("offer")).await.unwrap(), text("offer"));
    assert_fails(plain.echo(&text("produce")).await, ErrorKind::Remote, true, "the caller named no codec");
}

#[hrpc::protocol(version = 1, engine = protobuf, name = "TestProtobufRpcProto")]
trait Mistaken<M> {
    #[rpc(name = "echo")]
    async fn expect_no_cells(&self, request: &WithCells<M>) -> Result<M>;
    #[rpc(name = "addr")]
    fn send_cells(&self, request: WithCells<()>) -> Result<Text>;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_message_that_is_sent_cells_fails_alone() {
    let server = serve(Server::builder()).await;
    let test: MistakenClient<Text> = alice().build().lazy_proxy(server.local_addr());
    let remedy = "declare it as `WithCells`";
    assert_fails(test.expect_no_cells(&text("produce").into()).await, ErrorKind::InvalidData, true, remedy);
    assert_fails(test.send_cells(WithCells::new((), cells(1))), ErrorKind::InvalidData, false, remedy);
    assert_eq!(test.expect_no_cells(&text("none").into()).await.unwrap(), text("none"));
}

#[tokio::test]
async fn another_dialect_refuses_cells_and_carries_the_message_alone() {
    let server = serve(Server::builder()).await;
    let test: TestClient = Client::new().proxy(server.local_addr()).await.unwrap();
    assert_eq!(test.echo(text("offer").into()).await.unwrap(), Echo::from(text("offer")));
    let refusal = "the V9 dialect cannot carry cells";
    assert_fails(test.echo(WithCells::new(text(""), cells(1))).await, ErrorKind::InvalidData, false, refusal);
    assert_fails(test.echo(text("produce").into()).await, ErrorKind::Remote, true, refusal);
}

#[tokio::test]
async fn a_raw_call_has_no_cells() {
    let echo = |call: RawCall| async move { Ok(call.arguments().clone()) };
    let server = Server::builder().serve_raw(echo).bind("127.0.0.1:0").await.unwrap();
    let (client, call) = (alice().build(), RawCall::new(EngineKind::Protobuf, "Any", 1, "Get", "\x08\x01"));
    assert_eq!(client.call_raw(server.local_addr(), &call).await.unwrap(), "\x08\x01");
    let test: TestClient = client.lazy_proxy(server.local_addr());
    let refused = test.echo(WithCells::new(text(""), cells(1))).await;
    assert_fails(refused, ErrorKind::InvalidData, false, "a raw call cannot carry cells");
}
