//! Each stream has its own flow control, and a large message holds up no small one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use hrpc::{Address, Client, ErrorKind, RetryPolicy, Server, Streaming};
use tokio::time::{Instant, sleep};

use crate::network::{Fault, Side};
use crate::pipes::{Counts, Pipes, PipesClient, PipesServer, Plumber, Read};
use crate::{Setup, assert_fails, seconds, settle};

const MIB: usize = 1 << 20;

#[tokio::test(start_paused = true)]
async fn an_unread_stream_stops_its_producer_and_nothing_else() {
    let Setup { counts, pipes, server: _server, .. } = Setup::new().await;
    let (numbers, chunks) = (pipes.count(100_000, 0).await.unwrap(), pipes.chunks(1000, MIB).await.unwrap());
    sleep(seconds(600)).await;
    // The first credit and the number that waits in `send`, and one chunk.
    assert_eq!(counts.produced.load(Relaxed), 64 + 1 + 1);
    let began = Instant::now();
    assert_eq!(pipes.mirror(vec![0; 5 * MIB].into()).await.unwrap().len(), 5 * MIB);
    assert!(Read::all(numbers, 0).await.assert_is_prefix(100_000));
    assert_eq!(began.elapsed(), Duration::ZERO);
    drop(chunks);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_peer_that_opens_all_the_streams_it_may_and_reads_none_leaves_room_for_a_bystander() {
    let server =
        Server::builder().handlers(64).serve(PipesServer::new(Plumber::default())).bind("127.0.0.1:0").await.unwrap();
    let (hog, mut unread) = (PipesClient::connect(server.local_addr()).await.unwrap(), Vec::new());
    for _ in 0..32 {
        unread.push(hog.chunks(1000, 100_000).await.unwrap());
    }
    let waiting = tokio::spawn(async move { hog.count(1, 0).await });
    let bystander = PipesClient::connect(server.local_addr()).await.unwrap();
    assert_eq!(bystander.weigh(bystander.chunks(5, 3 * MIB).await.unwrap()).await.unwrap(), 15 * MIB);
    assert!(!waiting.is_finished());
    assert_eq!(server.stats().connections[0].running.iter().filter(|call| call.has_streams).count(), 32);
    unread.pop();
    assert!(Read::all(waiting.await.unwrap().unwrap(), 0).await.assert_is_prefix(1));
}

#[tokio::test(start_paused = true)]
async fn dropping_a_reader_drops_its_producer_on_either_side() {
    let Setup { counts, pipes, server, .. } = Setup::new().await;
    let own = Arc::<Counts>::default();
    let mut echoed = pipes.echo(own.count(100, 1000)).await.unwrap();
    let counted = pipes.count(100, 1000).await.unwrap();
    assert_eq!(echoed.next().await.unwrap().unwrap(), 0);
    assert_eq!(
        (own.producers.load(Relaxed), counts.producers.load(Relaxed), server.stats().running().count()),
        (1, 1, 2)
    );
    drop((echoed, counted));
    settle().await;
    assert_eq!(
        (own.producers.load(Relaxed), counts.producers.load(Relaxed), server.stats().running().count()),
        (0, 0, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_lone_item_leaves_at_once() {
    let setup = Setup::new().await;
    let (mut numbers, began) = (setup.pipes.count(3, 1000).await.unwrap(), Instant::now());
    for number in 0..3 {
        assert_eq!((numbers.next().await.unwrap().unwrap(), began.elapsed()), (number, seconds(number + 1)));
    }
}

#[tokio::test(start_paused = true)]
async fn items_that_are_ready_together_share_their_frames() {
    let setup = Setup::new().await;
    assert!(Read::all(setup.pipes.count(10_000, 0).await.unwrap(), 0).await.assert_is_prefix(10_000));
    // An item has up to four bytes with its length, and a frame thirteen of its own.
    assert!(setup.network.total(Side::Server) < 42_000, "{}", setup.network.total(Side::Server));
}

#[tokio::test(start_paused = true)]
async fn a_window_grows_while_its_reader_keeps_up_as_far_as_the_input_budget_lets_it() {
    for (budget, least, most) in [(96 * MIB, 2 * MIB, 17 * MIB), (2 * MIB, 100_000, 600_000)] {
        #[hrpc::protocol(version = 1)]
        trait Tiring {
            async fn read_and_stop(&self, mut chunks: Streaming<Bytes>) -> hrpc::Result<()> {
                for _ in 0..500 {
                    chunks.next().await;
                }
                std::future::pending().await
            }
        }
        impl Tiring for () {}
        let server =
            Server::builder().input_budget(budget).serve(TiringServer::new(())).bind(Address::memory()).await.unwrap();
        let (tiring, producer) = (TiringClient::connect(server.local_addr()).await.unwrap(), Plumber::default());
        let chunks = producer.chunks(100_000, 10_000).await.unwrap();
        tokio::time::timeout(seconds(1), tiring.read_and_stop(chunks)).await.unwrap_err();
        let ahead = (producer.0.produced.load(Relaxed) - 500) * 10_000;
        assert!((least..most).contains(&ahead), "{ahead} under a budget of {budget}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_small_call_passes_a_large_message_in_either_direction() {
    for side in [Side::Client, Side::Server] {
        let Setup { pipes, network, server: _server, .. } = Setup::new().await;
        network.strike_after(side, MIB, Fault::Stall);
        let blob = Bytes::from_iter((0..40 * MIB).map(|index| (index / 1001) as u8));
        let (large, sent) = (pipes.clone(), blob.clone());
        let large = tokio::spawn(async move { large.mirror(sent).await });
        settle().await;
        let (small, ()) = tokio::join!(pipes.mirror("hi".into()), async {
            settle().await;
            network.heal();
            network.strike_after(side, MIB, Fault::Stall);
        });
        assert!(small.unwrap() == "hi" && !large.is_finished() && network.total(side) < 3 * MIB);
        network.heal();
        assert!(large.await.unwrap().unwrap() == blob);
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_call_that_is_dropped_halfway_is_not_sent_on_and_the_next_one_arrives_whole() {
    let Setup { pipes, network, server, .. } = Setup::new().await;
    network.strike_after(Side::Client, MIB, Fault::Stall);
    tokio::time::timeout(seconds(1), pipes.mirror(vec![1; 20 * MIB].into())).await.unwrap_err();
    settle().await;
    network.heal();
    assert!(pipes.mirror(vec![2; 3 * MIB].into()).await.unwrap() == vec![2; 3 * MIB]);
    assert!(network.total(Side::Client) < 5 * MIB && network.dials().len() == 1);
    server.shutdown().await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_arriving_in_pieces_is_served_by_a_server_that_shuts_down() {
    let Setup { pipes, network, server, .. } =
        Setup::with(Server::builder(), Client::builder().retry(RetryPolicy::never())).await;
    network.strike_after(Side::Client, MIB, Fault::Stall);
    let (reply, ()) = tokio::join!(pipes.mirror(vec![1; 5 * MIB].into()), async {
        settle().await;
        drop(server);
        sleep(seconds(5)).await;
        network.heal();
    });
    assert_eq!(reply.unwrap().len(), 5 * MIB);
}

#[tokio::test(start_paused = true)]
async fn an_item_past_the_frame_limit_ends_its_own_stream_with_the_cause() {
    let Setup { pipes, network, server: _server, .. } =
        Setup::with(Server::builder(), Client::builder().max_frame_size(50_000)).await;
    let other = pipes.count(3, 1000).await.unwrap();
    let mut chunks = pipes.chunks(2, 60_000).await.unwrap();
    assert_fails(chunks.next().await.unwrap(), ErrorKind::Limit, "would refuse an item");
    assert!(chunks.next().await.is_none());
    assert_fails(
        pipes.weigh(Streaming::iter([Bytes::from(vec![0; 60_000])])).await,
        ErrorKind::Remote,
        "cannot be sent",
    );
    assert!(Read::all(other, 0).await.assert_is_prefix(3) && network.dials().len() == 1);
}
