//! State ids on V9, and HBase 2 with its cells.

use bytes::Bytes;
use hrpc::cells::{Cell, CellKind, Cells, CellsBuilder, Iter};
use hrpc::{
    Address, AlignmentContext, CallOptions, Client, ClientBuilder, Context, Dialect, Error, RawCall, Relocation,
    Result, Server, StateId, WithCells, protocol,
};

use crate::{Everything, MINUTE, cloned, start};

#[protocol(version = 1, engine = protobuf)]
trait Names {
    /// Gives the caller's state id, and sends the next.
    #[rpc(read_only)]
    async fn read(&self, _nothing: ()) -> Result<i64> {
        let context = Context::current().unwrap();
        let seen = context.state_id().id.unwrap();
        context.set_state_id(StateId::new(seen + 1));
        Ok(seen)
    }
}

#[protocol(version = 1, engine = protobuf, name = "RegionService")]
trait Region {
    async fn echo(&self, request: WithCells<String>) -> Result<WithCells<String>> {
        let context = Context::current().unwrap();
        let message = format!("{} {:?} {}", request.message, context.priority(), context.accepts_cells());
        Ok(WithCells::new(message, request.cells))
    }

    /// Each region is somewhere else.
    async fn get(&self, _nothing: ()) -> Result<()> {
        let text = "Region moved to: hostname=there port=7 startCode=1. As of locationSeqNum=2.";
        Err(Error::new("org.apache.hadoop.hbase.exceptions.RegionMovedException", text))
    }
}

impl Names for Everything {}
impl Region for Everything {}

fn two_cells() -> Cells {
    let mut cells: CellsBuilder = Cells::builder();
    cells.push(Cell::new(b"r", b"f", b"q", b"v")).unwrap();
    cells.push(Cell::new(b"s", b"f", b"", b"").with_timestamp(7).with_kind(CellKind::DELETE_FAMILY)).unwrap();
    cells.build()
}

async fn region() -> (Server, RegionClient) {
    let server = start(Server::builder().dialect(Dialect::hbase_2("id")).serve(RegionServer::new(Everything))).await;
    let region = Client::builder().dialect(Dialect::HBASE_2).build().lazy_proxy(server.local_addr());
    (server, region)
}

#[tokio::test]
async fn a_state_id_goes_out_with_a_call_and_comes_back_newer() {
    cloned::<(StateId, AlignmentContext)>();

    let server = start(Server::builder().serve(NamesServer::new(Everything))).await;
    let names = NamesClient::connect(server.local_addr()).await.unwrap();
    let alignment = AlignmentContext::new(StateId::new(7));
    assert_eq!(CallOptions::new().alignment(&alignment).scope(names.read(())).await.unwrap(), 7);
    let StateId { id, federated, .. } = alignment.get();
    assert_eq!((id, federated), (Some(8), None::<Bytes>));
    assert_eq!(AlignmentContext::default().get(), StateId::default());

    // Observers need NameNodes, so other suites have them.
    let _: Address = Address::failover(["a:1", "b:1"]).observer_reads();
    let _: ClientBuilder = Client::builder().auto_msync_period(MINUTE);
    let _: fn(RawCall) -> RawCall = RawCall::read_only;
}

#[test]
fn a_test_makes_up_what_java_callers_send() {
    let context = Context::new().with_state_id(StateId::new(3)).with_priority(200).with_accepts_cells(true);
    assert_eq!((context.state_id().id, context.priority(), context.accepts_cells()), (Some(3), Some(200), true));
}

#[test]
fn cells_are_built_read_and_split() {
    cloned::<(WithCells<String>, Cells, CellsBuilder, Cell<'static>, CellKind, Iter<'static>)>();

    let mut cells = Cells::from_bytes(Bytes::clone(two_cells().as_bytes())).unwrap();
    let mut iter: Iter<'_> = cells.iter();
    let first @ Cell { row, family, qualifier, timestamp, kind, value, .. } = iter.next().unwrap();
    assert_eq!(([row, family, qualifier, value].concat(), timestamp), (b"rfqv".to_vec(), Cell::LATEST));
    assert_eq!((kind, first.tags().next(), iter.len()), (CellKind::PUT, None::<(u8, &[u8])>, 1));

    assert_eq!(cells.split_to(1).unwrap().len(), 1);
    assert!((&cells).into_iter().map(|cell| (cell.timestamp, cell.kind)).eq([(7, CellKind(14))]));
    assert!(WithCells::from(0).cells.is_empty() && Cells::from_bytes(vec![1]).is_err());
    let deletes = [CellKind::DELETE, CellKind::DELETE_FAMILY_VERSION, CellKind::DELETE_COLUMN];
    assert_eq!(deletes.map(|CellKind(code)| code), [8, 10, 12]);
}

#[tokio::test]
async fn cells_and_a_priority_travel_on_hbase_2() {
    let (_server, region) = region().await;
    let echo = CallOptions::new().priority(200).scope(region.echo(WithCells::new("hi".to_owned(), two_cells())));
    assert_eq!(echo.await.unwrap(), WithCells::new("hi Some(200) true".to_owned(), two_cells()));
}

#[tokio::test(start_paused = true)]
async fn relocation_follows_a_region_that_has_moved() {
    let (_server, region) = region().await;
    let locate = |failure: Option<Error>| async move { Ok(failure.and_then(|it| it.moved_to().map(str::to_owned))) };
    let call = async |place: Option<String>| match place {
        Some(place) => Ok(place),
        None => region.get(()).await.map(|()| String::new()),
    };
    assert_eq!(Relocation::new().at_most_once().follow(locate, call).await.unwrap(), "there:7");
}
