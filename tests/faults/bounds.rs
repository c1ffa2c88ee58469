//! At a bound, the server holds back the peer that causes it and serves the others.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hrpc::async_trait;
use hrpc::transport::{Listener, Stream};

use crate::door::Door;
use crate::rig::*;

async fn assert_others_are_served(rig: &Rig) {
    let (result, took) = timed(rig.bystander().upload(-2, 0, Blob::of(1000))).await;
    assert_eq!((result.unwrap(), took), (-2, Duration::ZERO));
    let (result, took) = timed(rig.bystander().download(-2, 0, 3 << 20)).await;
    assert_eq!((result.unwrap().0.len(), took), (3 << 20, Duration::ZERO));
}

async fn assert_all_succeed<T>(calls: Vec<tokio::task::JoinHandle<hrpc::Result<T>>>) {
    for result in all(calls).await {
        result.unwrap();
    }
}

#[apply(every_dialect)]
async fn a_call_that_waits_holds_up_no_other(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(Client::builder()).await;
    let _waiting: Vec<_> = (0..500).map(|_| start!(lab.plain(1, FOR_EVER))).collect();
    settle().await;
    assert_eq!(timed(lab.plain(2, 0)).await.1, Duration::ZERO);
    assert_eq!(rig.journal.running(), 500);
}

#[apply(every_dialect)]
fn a_plain_fn_holds_up_no_other_and_a_connection_gets_half_of_the_threads(rig: Rig) {
    let _server = hrpc::block_on(rig.serve(Server::builder().handler_threads(4)));
    let (lab, other) = (rig.bystander(), rig.bystander());
    std::thread::scope(|scope| {
        for lab in [&lab; 6] {
            scope.spawn(|| lab.block(1).unwrap());
        }
        let runs = hrpc::block_on(async {
            let others_get_in = async {
                rig.journal.until_running(2).await;
                lab.plain(2, 0).await.unwrap();
                scope.spawn(|| other.block(3).unwrap());
                rig.journal.until_running(3).await;
            };
            let _ = tokio::time::timeout(seconds(60), others_get_in).await;
            [1, 2, 3].map(|id| rig.journal.runs(id))
        });
        rig.bench.gate.add_permits(7);
        assert_eq!(runs, [2, 1, 1]);
    });
}

#[apply(every_dialect)]
async fn a_connection_gets_half_of_the_handlers_and_all_together_no_more_than_there_are(rig: Rig) {
    let _server = rig.serve(Server::builder().handlers(8)).await;
    let flood = |lab: Arc<dyn Lab>| (0..20).map(move |_| start!(lab.plain(1, 1000)));
    let mut calls: Vec<_> = flood(rig.lab(no_retries())).collect();
    settle().await;
    assert_eq!(rig.journal.running(), 4);
    assert_others_are_served(&rig).await;
    calls.extend((0..10).flat_map(|_| flood(rig.lab(no_retries()))));
    settle().await;
    // One is kept for other users.
    assert_eq!(rig.journal.running(), 7);
    // Old HBase names no user, so there the bystander is the same user as the flood.
    if !rig.is(Dialect::HBASE_0_90) {
        assert_others_are_served(&rig).await;
    }
    assert_all_succeed(calls).await;
}

#[apply(every_dialect)]
async fn a_full_queue_stops_the_reading_of_its_connection(rig: Rig) {
    let _server = rig.serve(Server::builder().handlers(2).queue_length(10)).await;
    let lab = rig.lab(no_retries().timeout(Duration::MAX));
    let calls: Vec<_> = (0..200).map(|_| start!(lab.upload(1, 1000, Blob::of(10_000)))).collect();
    settle().await;
    assert!(rig.network.total(Side::Client) < 300_000, "{}", rig.network.total(Side::Client));
    assert_others_are_served(&rig).await;
    assert_all_succeed(calls).await;
}

#[apply(every_dialect)]
async fn a_full_queue_can_answer_busy_on_which_clients_back_off(rig: Rig) {
    let _server = rig.serve(Server::builder().handlers(2).queue_length(10).answer_busy(true)).await;
    let lab = rig.lab(no_retries());
    let results = all((0..20).map(|_| start!(lab.plain(1, 10)))).await;
    let (served, refused): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert_eq!((served.len(), rig.journal.runs(1)), (6, 6));
    refused.into_iter().for_each(|result| assert_fails(result, ErrorKind::Busy, false, "`queue_length` is 10"));
    let lab = rig.lab(Client::builder());
    assert_all_succeed((0..20).map(|_| start!(lab.plain(2, 10))).collect()).await;
    assert_eq!(rig.journal.runs(2), 20);
}

#[apply(every_dialect)]
async fn a_connection_past_the_limit_is_told_so_and_gets_in_when_others_leave(rig: Rig) {
    let _server = rig.serve(Server::builder().max_connections(2)).await;
    let seated = (Stream::connect(&rig.address).await.unwrap(), Stream::connect(&rig.address).await.unwrap());
    let third = rig.lab(no_retries());
    assert_fails(third.plain(1, 0).await, ErrorKind::Busy, false, "`max_connections` is 2");
    drop(seated);
    settle().await;
    assert_eq!(third.plain(1, 0).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_connections_waits_in_the_backlog() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder().max_connections(2).backlog(10)).await;
    let mut streams = Vec::new();
    while streams.len() < 1000
        && let Ok(stream) = tokio::time::timeout(seconds(1), Stream::connect(&rig.address)).await
    {
        streams.push(stream.unwrap());
    }
    // 64 at a time are being told that there is no room.
    assert_eq!(streams.len(), 2 + 64 + 10);
}

#[apply(every_dialect)]
async fn a_connection_gets_half_of_the_input_budget(rig: Rig) {
    let _server = rig.serve(Server::builder().input_budget(1 << 20)).await;
    let lab = rig.lab(no_retries());
    let calls: Vec<_> = (0..40).map(|_| start!(lab.upload(1, 1000, Blob::of(100 << 10)))).collect();
    settle().await;
    assert!((2..=5).contains(&rig.journal.running()), "{}", rig.journal.running());
    assert_others_are_served(&rig).await;
    assert_all_succeed(calls).await;
}

#[apply(every_dialect)]
async fn half_received_frames_that_are_each_over_the_budget_all_finish(rig: Rig) {
    let _server = rig.serve(Server::builder().input_budget(100 << 10)).await;
    rig.network.jitter(1, millis(20));
    let labs = [(); 8].map(|()| rig.lab(no_retries()));
    assert_all_succeed(labs.iter().map(|lab| start!(lab.upload(1, 10, Blob::of(300 << 10)))).collect()).await;
}

#[apply(every_dialect)]
async fn calls_that_decode_into_much_wait_for_the_expansion_budget(rig: Rig) {
    let _server = rig.serve(Server::builder().expansion_budget(100_000)).await;
    let lab = rig.lab(no_retries());
    let wide = || Tree(vec![Tree::default(); 1000]);
    let calls: Vec<_> = (0..20).map(|_| start!(lab.count_children(wide(), 1000))).collect();
    settle().await;
    assert!((1..=4).contains(&rig.journal.running()), "{}", rig.journal.running());
    assert_others_are_served(&rig).await;
    assert_all_succeed(calls).await;
}

#[apply(every_dialect)]
async fn a_peer_that_does_not_read_gets_no_more_replies_made(rig: Rig) {
    let _server = rig.serve(Server::builder().output_budget(1 << 20)).await;
    // Calls that have started before the first reply is made run on.
    for (id, takes, made) in [(1, 0, 40..70), (2, 10, 500..501)] {
        let lab = rig.connect(no_retries()).await;
        rig.network.stall(Side::Server);
        let calls: Vec<_> = (0..500).map(|_| start!(lab.download(id, takes, 10 << 10))).collect();
        sleep(seconds(1)).await;
        assert!(made.contains(&rig.journal.entry(id).finished), "{:?}", rig.journal.entry(id));
        assert_others_are_served(&rig).await;
        rig.network.heal();
        assert_all_succeed(calls).await;
    }
}

/// Fails until a given time, as a process that is out of descriptors does.
struct Flaky {
    until: Instant,
    failures: Arc<AtomicUsize>,
    door: Door,
}

#[async_trait]
impl Listener for Flaky {
    async fn accept(&mut self) -> io::Result<Stream> {
        if Instant::now() < self.until {
            assert!(self.failures.fetch_add(1, Ordering::Relaxed) < 1000, "the server spins");
            return Err(io::Error::other("too many open files"));
        }
        self.door.accept().await
    }

    fn local_addr(&self) -> io::Result<Address> {
        self.door.local_addr()
    }
}

#[apply(every_dialect)]
async fn a_failed_accept_neither_stops_the_server_nor_makes_it_spin(rig: Rig) {
    let ((way_in, door), failures) = (Door::new(), Arc::<AtomicUsize>::default());
    let listener = Flaky { until: Instant::now() + seconds(5), failures: failures.clone(), door };
    let server = rig.bench.add_to(Server::builder()).listen(listener).unwrap();
    let client = no_retries().dialect(rig.dialect.clone()).connector(way_in).build();
    let (result, took) = timed(rig.lab_at(&client, server.local_addr()).plain(1, 0)).await;
    assert_eq!(result.unwrap(), 1);
    assert!(took < seconds(6) && (5..30).contains(&failures.load(Ordering::Relaxed)), "{took:?}, {failures:?}");
}
