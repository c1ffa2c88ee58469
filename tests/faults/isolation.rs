//! No call, peer or user holds up another. Each of these runs under paused time, and on threads with real sockets.

use std::sync::Arc;
use std::time::Duration;

use hrpc::transport::Stream;
use hrpc::{Result, ServerBuilder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::rig::*;

const MIB: usize = 1 << 20;

/// Calls with small and large values, both ways, from a client of another user and from one of the same.
///
/// On threads it is enough that they end while the other peers are still in the way, which they are for good.
async fn assert_others_are_served(rig: &Rig, within: Duration) {
    for lab in [rig.bystander(), rig.direct(no_retries().user("alice"))] {
        let calls = async {
            assert_eq!(lab.download(-2, 0, 10).await.unwrap(), Blob::of(10));
            assert_eq!(lab.download(-2, 0, 3 << 20).await.unwrap().0.len(), 3 * MIB);
            assert_eq!(lab.upload(-2, 0, Blob::of(20 * MIB)).await.unwrap(), -2);
        };
        let ((), took) = timed(calls).await;
        assert!(!rig.is_paused() || took <= within, "{took:?}");
    }
}

/// On threads, a peer that is in the way must not be got rid of by a timer.
fn server(rig: &Rig) -> ServerBuilder {
    if rig.is_paused() { Server::builder() } else { Server::builder().stall_timeout(Duration::MAX) }
}

async fn send(rig: &Rig, bytes: &[u8]) -> Stream {
    let mut stream = Stream::connect(&rig.address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream
}

#[apply(every_dialect_and_runtime)]
async fn slow_downloads_hold_up_no_reply_of_their_method(mut rig: Rig) {
    let (opening, call) = rig.record_refused(async |lab| drop(lab.download(1, 0, 24 << 20).await)).await;
    let _server = rig.start(server(&rig)).await;
    let mut slow = Vec::new();
    for _ in 0..2 {
        let mut stream = send(&rig, &[&opening[..], &call].concat()).await;
        stream.read_exact(&mut vec![0; MIB]).await.unwrap();
        slow.push(stream);
    }
    assert_others_are_served(&rig, Duration::ZERO).await;
    for mut stream in slow {
        stream.read_exact(&mut vec![0; 23 * MIB]).await.unwrap();
    }
}

#[apply(every_dialect)]
async fn slow_downloads_that_fill_the_memory_are_closed_for_a_client_that_waits(rig: Rig) {
    let (opening, call) = rig.record(async |lab| drop(lab.download(1, 0, 3 << 20).await)).await;
    let _server = rig.serve(Server::builder().output_budget(MIB)).await;
    for _ in 0..12 {
        let mut stream = send(&rig, &[&opening[..], &call].concat()).await;
        tokio::spawn(async move {
            while stream.read_exact(&mut [0; 10_000]).await.is_ok() {
                sleep(millis(100)).await;
            }
        });
    }
    settle().await;
    assert_others_are_served(&rig, seconds(3)).await;
}

#[apply(every_dialect_and_runtime)]
async fn a_started_handler_runs_on_while_its_peer_does_not_read(mut rig: Rig) {
    let _server = rig.start(server(&rig).output_budget(MIB)).await;
    let stalled = rig.connect(no_retries()).await;
    rig.network.stall(Side::Server);
    let _holder = start!(stalled.locked(1));
    rig.journal.until_running(1).await;
    let _waiter = start!(stalled.locked(1));
    rig.journal.until_running(2).await;
    let _backlog = start!(stalled.download(2, 0, 20 << 20));
    rig.journal.until(|journal| journal.entry(2).finished == 1).await;
    rig.bench.gate.add_permits(3);
    let (result, took) = timed(rig.bystander().locked(3)).await;
    assert_eq!((result.unwrap(), rig.journal.entry(1).finished), (3, 2));
    assert!(!rig.is_paused() || took.is_zero());
}

#[apply(every_dialect_and_runtime)]
async fn half_sent_large_calls_hold_up_no_other(mut rig: Rig) {
    let (opening, call) = rig.record(async |lab| drop(lab.upload(1, 0, Blob::of(20 * MIB)).await)).await;
    let _server = rig.start(server(&rig)).await;
    let mut stalled = Vec::new();
    for _ in 0..5 {
        stalled.push(send(&rig, &[&opening[..], &call[..10 * MIB]].concat()).await);
    }
    assert_others_are_served(&rig, Duration::ZERO).await;
}

#[apply(every_dialect)]
async fn half_sent_calls_past_the_budget_cost_others_one_wait_however_many_they_are(rig: Rig) {
    let (opening, call) = rig.record(async |lab| drop(lab.upload(1, 0, Blob::of(MIB)).await)).await;
    let _server = rig.serve(Server::builder().input_budget(2 * MIB)).await;
    for _ in 0..40 {
        let (mut stream, half) = (send(&rig, &opening).await, call[..MIB / 2].to_vec());
        tokio::spawn(async move { (stream.write_all(&half).await, stream.read_to_end(&mut Vec::new()).await) });
    }
    settle().await;
    let (result, took) = timed(rig.bystander().upload(2, 0, Blob::of(MIB))).await;
    assert!(result.unwrap() == 2 && took < seconds(4), "{took:?}");
}

#[apply(every_dialect_and_runtime)]
async fn large_calls_run_side_by_side(mut rig: Rig) {
    let _server = rig.start(server(&rig)).await;
    let labs = [(); 4].map(|()| rig.direct(no_retries()));
    let _calls = labs.each_ref().map(|lab| start!(lab.upload(1, FOR_EVER, Blob::of(17 * MIB))));
    rig.journal.until_running(4).await;
    assert_others_are_served(&rig, Duration::ZERO).await;
}

#[apply(every_dialect_and_runtime)]
async fn a_waiting_call_of_any_size_holds_up_none_of_any_size_on_its_connection(mut rig: Rig) {
    let _server = rig.start(server(&rig).input_budget(4 * MIB)).await;
    for (waiting, next) in [(MIB, 0), (0, MIB), (10 * MIB, 100_000), (100_000, 10 * MIB)] {
        let (lab, running) = (rig.direct(no_retries()), rig.journal.running());
        let _waiting = start!(lab.hold(1, Blob::of(waiting)));
        rig.journal.until_running(running + 1).await;
        let (result, took) = timed(async { (lab.upload(2, 0, Blob::of(next)).await, lab.plain(3, 0).await) }).await;
        assert_eq!((result.0.unwrap(), result.1.unwrap()), (2, 3));
        assert!(!rig.is_paused() || took.is_zero());
        rig.bench.gate.add_permits(1);
        rig.journal.until_running(0).await;
    }
}

#[apply(every_dialect_on_threads)]
async fn two_connections_leave_threads_for_a_newcomer(mut rig: Rig) {
    let server = rig.start(Server::builder()).await;
    let hogs = [(); 2].map(|()| rig.direct(no_retries().user("alice")));
    let calls: Vec<_> = (0..200).map(|call| on_thread(&hogs[call % 2], |lab| lab.block(1))).collect();
    rig.journal.until_running(124).await;
    until(|| server.stats().queued() == 76).await;
    for lab in [rig.direct(no_retries().user("alice")), rig.bystander()] {
        assert_eq!(on_thread(&lab, |lab| lab.produce(2, 1 << 20)).await.unwrap().unwrap().0.len(), MIB);
    }
    rig.bench.gate.add_permits(200);
    assert!(all(calls).await.iter().all(Result::is_ok));
}

#[apply(every_dialect)]
async fn a_proxy_whose_calls_time_out_gets_no_more_handlers_by_reconnecting(rig: Rig) {
    let _server = rig.serve(Server::builder().handlers(2400).queue_length(0)).await;
    let lab = rig.lab(no_retries().timeout(millis(100)));
    for _ in 0..8 {
        all((0..1200).map(|_| start!(lab.plain(1, FOR_EVER)))).await;
    }
    assert!(rig.dials() > 4 && rig.journal.running() < 1300, "{} {}", rig.dials(), rig.journal.running());
    assert_others_are_served(&rig, Duration::ZERO).await;
}

#[apply(every_dialect_and_runtime)]
async fn clients_that_leave_long_calls_behind_do_not_stop_the_accepting(mut rig: Rig) {
    let (opening, call) = rig.record_refused(async |lab| drop(lab.plain(1, 600_000).await)).await;
    let server = rig.start(Server::builder().max_connections(100)).await;
    for batch in 1..=2 {
        let mut peers = Vec::new();
        for _ in 0..90 {
            peers.push(send(&rig, &[&opening[..], &call].concat()).await);
        }
        rig.journal.until_running(batch * 90).await;
        drop(peers);
        until(|| server.stats().open_connections() == 0).await;
    }
    assert_others_are_served(&rig, Duration::ZERO).await;
}

#[tokio::test(start_paused = true)]
async fn a_connection_full_of_abandoned_calls_is_replaced_although_one_is_alive() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder().handlers(200).queue_length(0)).await;
    let lab = rig.connect(Client::builder()).await;
    let alive = start!(lab.plain(1, 30_000));
    settle().await;
    hrpc::parallel(seconds(1), (0..99).map(|_| lab.plain(2, FOR_EVER))).await;
    let (result, took) = timed(lab.plain(3, 0)).await;
    assert_eq!((result.unwrap(), took, alive.await.unwrap().unwrap()), (3, Duration::ZERO, 1));
}

#[apply(every_dialect_on_threads)]
async fn a_method_that_was_quick_and_then_blocks_holds_up_no_other_call(mut rig: Rig) {
    let _server = rig.start(Server::builder()).await;
    let lab = rig.direct(no_retries());
    for round in 0..3 {
        for _ in 0..200 {
            lab.block_if(false).await.unwrap();
        }
        let blocked = start!(lab.block_if(true));
        rig.journal.until_running(1).await;
        assert_eq!(lab.download(round, 0, 1 << 20).await.unwrap().0.len(), MIB);
        rig.bench.gate.add_permits(1);
        blocked.await.unwrap().unwrap();
    }
}

/// The same on a server whose one worker runs every call on its connection's task first.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_call_that_blocks_the_only_worker_in_place_holds_up_no_other() {
    let rig = Rig::new(Dialect::NATIVE);
    let server = rig.serve(Server::builder()).await;
    let lab = rig.direct(no_retries());
    let blocked = start!(lab.block_if(true));
    rig.journal.until_running(1).await;
    assert_eq!((lab.plain(1, 0).await.unwrap(), lab.plain(2, 1).await.unwrap()), (1, 2));
    rig.bench.gate.add_permits(1);
    blocked.await.unwrap().unwrap();
    assert_eq!(lab.plain(3, 0).await.unwrap(), 3);
    server.shutdown().await;
}

/// Its decoding takes until the test lets it go on.
#[derive(serde::Serialize)]
struct Tedious(String);

static DECODING: std::sync::Barrier = std::sync::Barrier::new(2);

impl<'de> serde::Deserialize<'de> for Tedious {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        DECODING.wait();
        DECODING.wait();
        String::deserialize(deserializer).map(Self)
    }
}

#[hrpc::protocol(version = 1)]
trait Clerk {
    async fn file(&self, form: Option<Tedious>) -> Result<usize>;
}

#[hrpc::async_trait]
impl Clerk for () {
    async fn file(&self, form: Option<Tedious>) -> Result<usize> {
        Ok(form.map_or(0, |form| form.0.len()))
    }
}

#[tokio::test]
async fn large_arguments_are_decoded_apart_from_the_connection_even_on_a_runtime_of_one_thread() {
    let server = Server::builder().serve(ClerkServer::new(())).bind(Address::memory()).await.unwrap();
    let clerk = ClerkClient::connect(server.local_addr()).await.unwrap();
    let large = start!(clerk.file(Some(Tedious("x".repeat(4 * MIB)))));
    tokio::task::spawn_blocking(|| DECODING.wait()).await.unwrap();
    assert_eq!(clerk.file(None).await.unwrap(), 0);
    DECODING.wait();
    assert_eq!(large.await.unwrap().unwrap(), 4 * MIB);
}

#[apply(every_dialect_on_threads)]
async fn plain_fn_replies_are_not_made_for_peers_that_do_not_read_and_all_reach_one_that_does(mut rig: Rig) {
    let server = rig.start(server(&rig).output_budget(4 * MIB).handler_threads(8)).await;
    let stalled = rig.lab(no_retries());
    // Callers without a runtime have a connection of their own, which must be open to be stalled.
    on_thread(&stalled, |lab| lab.produce(0, 1)).await.unwrap().unwrap();
    rig.network.stall(Side::Server);
    let calls: Vec<_> = (0..64).map(|_| on_thread(&stalled, |lab| lab.produce(1, 1 << 20))).collect();
    let is_held = |stats: hrpc::stats::ServerStats| {
        // Calls that came late are not in the queue, but unread.
        let mut waits = stats.connections.iter().flat_map(|peer| [peer.queue_waits_for, peer.reads_wait_for]);
        waits.any(|bound| bound == Some(hrpc::stats::Bound::Output)) && stats.running().count() == 0
    };
    until(|| is_held(server.stats())).await;
    let prompt = rig.bystander();
    let replies = all((0..100).map(|_| on_thread(&prompt, |lab| lab.produce(2, 1 << 20)))).await;
    assert!(replies.into_iter().all(|reply| reply.unwrap().0.len() == MIB));
    // The system's buffers have taken some.
    assert!(rig.journal.runs(1) < 32, "{}", rig.journal.runs(1));
    rig.network.heal();
    assert!(all(calls).await.iter().all(Result::is_ok));
}

#[apply(every_dialect)]
async fn a_client_that_reads_promptly_gets_every_reply_of_a_burst_far_past_the_budget(rig: Rig) {
    let _server = rig.serve(Server::builder().output_budget(MIB)).await;
    let labs = [(); 3].map(|()| rig.direct(no_retries()));
    let calls = (0..300).map(|call| &labs[call % 3]).map(|lab| start!(lab.download(1, 10, 100_000)));
    assert!(all(calls).await.into_iter().all(|reply| reply.unwrap().0.len() == 100_000));
}

#[tokio::test(start_paused = true)]
async fn a_client_within_its_window_has_its_cancels_read_beside_a_busy_one() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder().handlers(1024).queue_length(128)).await;
    let (busy, lab) = (rig.bystander(), rig.lab(no_retries()));
    let _busy: Vec<_> = (0..512).map(|_| start!(busy.plain(1, FOR_EVER))).collect();
    settle().await;
    let calls: Vec<_> = (0..570).map(|_| start!(lab.cancellable(2, FOR_EVER))).collect();
    settle().await;
    assert_eq!(rig.journal.entry(2).running, 342);
    calls.iter().for_each(|call| call.abort());
    settle().await;
    assert_eq!(rig.journal.entry(2).running, 0);
}

#[tokio::test(start_paused = true)]
async fn a_call_for_which_there_is_no_memory_is_refused_sooner_than_a_cancel_goes_unread() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder().input_budget(MIB)).await;
    let others = [(); 2].map(|()| rig.bystander());
    let _held = others.each_ref().map(|lab| start!(lab.hold(1, Blob::of(800_000))));
    let lab = rig.lab(no_retries());
    let running = start!(lab.cancellable(2, FOR_EVER));
    settle().await;
    let large = start!(lab.upload(3, 0, Blob::of(250_000)));
    settle().await;
    running.abort();
    assert_fails(large.await.unwrap(), ErrorKind::Busy, false, "`input_budget`");
    settle().await;
    assert_eq!(rig.journal.entry(2).running, 0);
}

#[apply(every_dialect_and_runtime)]
async fn a_connection_that_is_held_back_sees_its_peer_leave(mut rig: Rig) {
    let calls = async |lab: Arc<dyn Lab>| drop(all((0..2000).map(|_| start!(lab.cancellable(1, 600_000)))).await);
    let (opening, calls) = rig.record_refused(calls).await;
    let server = rig.start(Server::builder().handlers(2).queue_length(2)).await;
    let mut stream = send(&rig, &opening).await;
    let peer = tokio::spawn(async move { (stream.write_all(&calls).await, stream.read_to_end(&mut Vec::new()).await) });
    until(|| server.stats().connections.iter().any(|connection| connection.reads_wait_for.is_some())).await;
    peer.abort();
    let ((), took) = timed(until(|| server.stats().connections.is_empty())).await;
    assert!(rig.journal.running() == 0 && (!rig.is_paused() || took < seconds(4)), "{took:?}");
}

#[apply(every_dialect)]
async fn a_spent_expansion_budget_holds_up_no_call_that_hardly_expands(rig: Rig) {
    let _server = rig.serve(Server::builder().expansion_budget(100_000)).await;
    let labs = [(); 3].map(|()| rig.lab(no_retries()));
    let wide = |children| Tree(vec![Tree::default(); children]);
    let _calls = labs.each_ref().map(|lab| start!(lab.count_children(wide(4000), FOR_EVER)));
    settle().await;
    assert!(rig.journal.running() < 3);
    // A protobuf message is charged ten times what a `Tree` takes.
    let few = if rig.is(Dialect::HBASE_2) { 30 } else { 300 };
    let (result, took) = timed(async {
        (labs[0].upload(1, 0, Blob::of(300)).await, rig.bystander().count_children(wide(few), 0).await)
    })
    .await;
    assert_eq!((result.0.unwrap(), result.1.unwrap(), took), (1, few as i64, Duration::ZERO));
}

#[apply(every_dialect)]
async fn budgets_of_nothing_still_serve_every_call(rig: Rig) {
    let _server =
        rig.serve(Server::builder().input_budget(0).expansion_budget(0).output_budget(0).queue_length(0)).await;
    let labs = [(); 3].map(|()| rig.lab(no_retries()));
    let calls = (0..12).map(|call| labs[call % 3].clone()).map(|lab| {
        tokio::spawn(async move {
            lab.upload(1, 5, Blob::of(100_000)).await?;
            lab.count_children(Tree(vec![Tree::default(); 3000]), 5).await?;
            lab.download(1, 5, 100_000).await
        })
    });
    all(calls).await.into_iter().for_each(|result| assert_eq!(result.unwrap().0.len(), 100_000));
}
