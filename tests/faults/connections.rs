//! How a client opens, watches and closes its connections.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc::transport::{Connector, Stream};
use hrpc::{Result, async_trait, protocol};

use crate::lab::{CellLabClient, JavaLabClient, LabClient, Pack, Packed};
use crate::rig::*;

#[protocol(version = 2, name = "Lab")]
trait NewLab {
    async fn plain(&self, id: i64, _millis: i64) -> Result<i64> {
        Ok(-id)
    }
}

#[protocol(version = 2, name = "Lab", engine = writable)]
trait NewJavaLab {
    async fn plain(&self, id: i64, _millis: i64) -> Result<i64> {
        Ok(-id)
    }
}

#[protocol(version = 2, name = "Lab", engine = protobuf)]
trait NewCellLab {
    async fn plain(&self, request: Packed) -> Result<Packed> {
        Ok((-i64::unpacked(request)).packed())
    }
}

#[async_trait]
impl NewCellLab for () {}

#[async_trait]
impl NewLab for () {}

#[async_trait]
impl NewJavaLab for () {}

async fn serve_version_2(rig: &Rig) -> Server {
    let builder = Server::builder().serve(NewLabServer::new(())).serve(NewJavaLabServer::new(()));
    builder.serve(NewCellLabServer::new(())).dialect(Dialect::HBASE_0_90).bind(&rig.address).await.unwrap()
}

async fn wait_for_proxy(rig: &Rig, limit: Option<Duration>) -> Result<()> {
    let client = rig.client(Client::builder());
    if rig.is(Dialect::NATIVE) {
        client.wait_for_proxy(&rig.address, limit).await.map(drop::<LabClient>)
    } else if rig.is(Dialect::HBASE_2) {
        client.wait_for_proxy(&rig.address, limit).await.map(drop::<CellLabClient>)
    } else {
        client.wait_for_proxy(&rig.address, limit).await.map(drop::<JavaLabClient>)
    }
}

#[apply(every_dialect)]
async fn a_lazy_proxy_dials_at_its_first_call_and_a_failure_does_not_stick(rig: Rig) {
    let lab = rig.lab(no_retries());
    settle().await;
    assert_eq!(rig.dials(), 0);
    assert_fails(lab.plain(1, 0).await, ErrorKind::Connect, false, "cannot connect to memory#");
    let _server = rig.serve(Server::builder()).await;
    assert_eq!(lab.plain(1, 0).await.unwrap(), 1);
}

/// Stands in for DNS, with one name.
struct Names(Arc<Mutex<Option<Address>>>);

#[async_trait]
impl Connector for Names {
    async fn connect(&self, name: &Address) -> io::Result<Stream> {
        assert_eq!(name.to_string(), "lab.invalid:8020");
        let found = self.0.lock().unwrap().clone().ok_or(io::ErrorKind::NotFound)?;
        Stream::connect(&found).await
    }
}

#[apply(every_dialect)]
async fn a_proxy_follows_its_name_to_another_server(rig: Rig) {
    let answer = Arc::new(Mutex::new(None));
    let client = no_retries().dialect(rig.dialect.clone()).connector(Names(answer.clone())).build();
    let lab = rig.lab_at(&client, "lab.invalid:8020");
    assert_fails(lab.plain(1, 0).await, ErrorKind::Connect, false, "not found");
    for place in [rig.another(), rig.another()] {
        let server = place.serve(Server::builder()).await;
        *answer.lock().unwrap() = Some(place.address.clone());
        assert_eq!((lab.plain(1, 0).await.unwrap(), place.journal.runs(1)), (1, 1));
        server.shutdown().await;
    }
}

#[apply(every_dialect)]
async fn calls_share_one_dial_and_its_retries(rig: Rig) {
    let lab = rig.lab(no_retries().connect_retries(3, seconds(2)));
    let (results, took) = timed(all((0..10).map(|id| start!(lab.plain(id, 0))))).await;
    results.into_iter().for_each(|result| assert_fails(result, ErrorKind::Connect, false, "refused"));
    assert_eq!((rig.dials(), took), (4, seconds(6)));
}

#[apply(every_dialect)]
async fn a_dial_stops_retrying_when_no_call_waits_for_it(rig: Rig) {
    let lab = rig.lab(no_retries().connect_retries(u32::MAX, seconds(2)).timeout(seconds(3)));
    assert_fails(lab.plain(1, 0).await, ErrorKind::Timeout, false, "connecting");
    sleep(seconds(600)).await;
    assert_eq!(rig.dials(), 2);
}

#[apply(every_dialect)]
async fn a_dial_that_hangs_ends_at_the_connect_timeout(rig: Rig) {
    rig.network.delay_dials(seconds(3600));
    let (result, took) = timed(rig.lab(no_retries()).plain(1, 0)).await;
    assert_fails(result, ErrorKind::Connect, false, "connect timeout of 10s");
    assert_eq!(took, seconds(10));
}

#[apply(every_dialect)]
async fn a_proxy_outlives_its_server_and_checks_the_version_again(rig: Rig) {
    let server = rig.serve(Server::builder()).await;
    let lab = rig.connect(no_retries()).await;
    server.shutdown().await;
    let server = serve_version_2(&rig).await;
    match rig.is(Dialect::HBASE_2) {
        // Its calls have no version, and go to the newest.
        true => assert_eq!(lab.plain(1, 0).await.unwrap(), -1),
        false => assert_fails(lab.plain(1, 0).await, ErrorKind::VersionMismatch, false, "client = 1, server = 2"),
    }
    server.shutdown().await;
    let _server = rig.serve(Server::builder()).await;
    assert_eq!(lab.plain(1, 0).await.unwrap(), 1);
}

#[apply(every_dialect)]
async fn the_version_check_can_be_skipped_except_on_v9(rig: Rig) {
    let _server = serve_version_2(&rig).await;
    let result = rig.lab(Client::builder().check_version(false)).plain(1, 0).await;
    let expected = if rig.is(Dialect::V9) { Err(ErrorKind::VersionMismatch) } else { Ok(-1) };
    assert_eq!(result.map_err(|error| error.kind()), expected);
}

#[apply(every_dialect)]
async fn wait_for_proxy_waits_for_a_server_or_until_its_limit(rig: Rig) {
    let (result, took) = timed(wait_for_proxy(&rig, Some(seconds(30)))).await;
    assert_fails(result, ErrorKind::Connect, false, "refused");
    assert!((seconds(29)..=seconds(30)).contains(&took), "{took:?}");
    let (result, _server) = tokio::join!(wait_for_proxy(&rig, None), async {
        sleep(seconds(200)).await;
        rig.serve(Server::builder()).await
    });
    result.unwrap();
}

#[tokio::test(start_paused = true)]
async fn wait_for_proxy_does_not_wait_out_a_version_mismatch() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = serve_version_2(&rig).await;
    let (result, took) = timed(wait_for_proxy(&rig, Some(seconds(30)))).await;
    assert_fails(result, ErrorKind::VersionMismatch, false, "server = 2");
    assert_eq!(took, Duration::ZERO);
}

#[apply(every_dialect)]
async fn proxies_share_a_connection_unless_their_users_differ(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let alice = rig.client(Client::builder());
    let mut seen = Vec::new();
    for client in [&alice, &alice.as_user("bob"), &alice.as_user("alice")] {
        seen.push(rig.lab_at(client, &rig.address).user(1).await.unwrap());
    }
    settle().await;
    assert_eq!(rig.network.open(), 2);
    // HBase's header names nobody.
    assert_eq!(seen, if rig.is(Dialect::HBASE_0_90) { [""; 3] } else { ["alice", "bob", "alice"] });
}

#[apply(every_dialect)]
async fn pings_go_out_only_while_a_call_waits_and_keep_it_alive(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(no_retries().timeout(Duration::MAX)).await;
    let sent_during = async |time| {
        let before = rig.network.total(Side::Client);
        sleep(time).await;
        rig.network.total(Side::Client) - before
    };
    assert_eq!(sent_during(seconds(50)).await, 0);
    let call = start!(lab.plain(1, 1_000_000));
    settle().await;
    assert_eq!(sent_during(seconds(9)).await, 0);
    let ping = sent_during(seconds(2)).await;
    assert_eq!(ping == 0, rig.is(Dialect::HBASE_2));
    assert_eq!(sent_during(seconds(100)).await, 10 * ping);
    assert_eq!(call.await.unwrap().unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn unanswered_pings_show_that_a_server_is_dead() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(Client::builder()).await;
    rig.network.partition();
    let (result, took) = timed(lab.plain(1, 0)).await;
    assert_fails(result, ErrorKind::Disconnected, true, "ping timeout of 20s");
    assert_eq!(took, seconds(30));
    assert_eq!(lab.plain(2, 0).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_dead_server_is_noticed_by_calls_that_each_give_up_before_a_ping_is_due() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(Client::builder().timeout(seconds(1))).await;
    rig.network.partition();
    let start = Instant::now();
    while lab.plain(1, 0).await.is_err() {
        assert!(start.elapsed() < seconds(35), "the proxy is stuck on a dead connection");
        sleep(millis(500)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_slow_to_read_a_call_is_not_taken_for_dead() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder().stall_timeout(Duration::MAX)).await;
    let lab = rig.connect(no_retries()).await;
    rig.network.strike_after(Side::Client, 100, Fault::Stall);
    let call = start!(lab.upload(1, 0, Blob::of(1 << 20)));
    sleep(seconds(50)).await;
    rig.network.heal();
    assert_eq!(call.await.unwrap().unwrap(), 1);
}

#[apply(every_dialect)]
async fn either_side_closes_an_idle_connection_and_the_next_call_reopens_it_unseen(rig: Rig) {
    for (by_client, by_server, expected) in [(60, 300, 60), (3600, 300, 300)] {
        let server = rig.serve(Server::builder().idle_timeout(seconds(by_server))).await;
        let lab = rig.lab(no_retries().idle_timeout(seconds(by_client)).timeout(Duration::MAX));
        assert_eq!(lab.plain(1, 400_000).await.unwrap(), 1);
        sleep(seconds(expected - 1)).await;
        assert_eq!(rig.network.open(), 1);
        sleep(seconds(2)).await;
        assert_eq!(rig.network.open(), 0);
        assert_eq!(lab.plain(2, 0).await.unwrap(), 2);
        server.shutdown().await;
    }
}

#[apply(every_dialect)]
async fn a_stopped_client_fails_calls_wherever_they_are(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let client = rig.client(Client::builder().retry(RetryPolicy::fixed(1, seconds(20))));
    let (lab, absent) = (rig.lab_at(&client, &rig.address), rig.lab_at(&client, Address::memory()));
    let (sent, pausing) = (start!(lab.idempotent(1, FOR_EVER)), start!(absent.plain(2, 0)));
    settle().await;
    client.shutdown();
    let (results, took) = timed(all([sent, pausing, start!(lab.plain(3, 0))])).await;
    for (result, may_have_run) in results.into_iter().zip([true, false, false]) {
        assert_fails(result, ErrorKind::Stopped, may_have_run, "client is stopped");
    }
    sleep(seconds(3)).await;
    assert_eq!((took, rig.network.open()), (Duration::ZERO, 0));
}

#[apply(every_dialect)]
async fn dropping_the_last_proxy_closes_the_connection(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(Client::builder()).await;
    settle().await;
    assert_eq!(rig.network.open(), 1);
    drop(lab);
    settle().await;
    assert_eq!(rig.network.open(), 0);
}

#[apply(every_dialect)]
fn a_proxy_outlives_the_runtime_that_opened_its_connection(rig: Rig) {
    let server = hrpc::block_on(rig.bench.serve(Server::builder(), "127.0.0.1:0"));
    let lab = rig.lab_at(&no_retries().dialect(rig.dialect.clone()).build(), server.local_addr());
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let resting = runtime();
    assert_eq!(resting.block_on(lab.plain(1, 0)).unwrap(), 1);
    assert_eq!(runtime().block_on(lab.plain(2, 0)).unwrap(), 2);
    assert_eq!(runtime().block_on(lab.plain(3, 0)).unwrap(), 3);
}
