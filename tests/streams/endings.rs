//! A stream that ends with `None` is whole. Whatever else ends it gives one error.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hrpc::hook::{CallRecord, IncomingCall};
use hrpc::{Address, CallOptions, Client, ErrorKind, Result, Server, Streaming};
use tokio::time::{Instant, sleep};

use crate::network::{Fault, Side};
use crate::pipes::{Counts, Pipes, PipesClient, PipesServer, Plumber, Read};
use crate::{Setup, assert_fails, seconds, settle};

#[tokio::test(start_paused = true)]
async fn a_cut_or_a_stall_at_any_byte_leaves_a_prefix_and_an_error() {
    const END: u64 = 80;
    async fn converse(setup: &Setup) -> [bool; 2] {
        let kept = setup.pipes.keep(1, 0, Streaming::iter(0..END)).await;
        let echoed = match setup.pipes.echo(Streaming::iter(0..END)).await {
            Ok(numbers) => Read::all(numbers, 0).await.assert_is_prefix(END),
            Err(_) => false,
        };
        // The server's readers have been told by now, one way or another.
        setup.network.cut();
        sleep(seconds(5)).await;
        let is_kept = setup.counts.kept(1).iter().filter(|read| read.assert_is_prefix(END)).count() == 1;
        assert!((is_kept || kept.is_err()) && setup.server.stats().connections.is_empty());
        [kept.is_ok(), echoed]
    }
    for side in [Side::Client, Side::Server] {
        let clean = Setup::new().await;
        let opening = clean.network.total(side);
        assert_eq!(converse(&clean).await, [true; 2]);
        for fault in [Fault::Cut, Fault::Stall] {
            let mut failures = 0;
            for offset in 0..clean.network.total(side) - opening {
                let setup = Setup::new().await;
                setup.network.strike_after(side, offset, fault);
                failures += usize::from(converse(&setup).await != [true; 2]);
            }
            assert!(failures > 100, "{failures}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_outlasts_every_default_timeout_and_a_dead_peer_ends_it() {
    let Setup { pipes, network, server: _server, .. } = Setup::new().await;
    let own = Arc::<Counts>::default();
    let (mut numbers, kept) =
        (pipes.count(3, 1_000_000).await.unwrap(), pipes.keep(1, 0, own.count(1, 1_000_000)).await);
    assert_eq!((numbers.next().await.unwrap().unwrap(), kept.unwrap()), (0, 1));
    network.partition();
    assert_fails(numbers.next().await.unwrap(), ErrorKind::Disconnected, "ping");
}

#[tokio::test(start_paused = true)]
async fn a_limit_of_the_callers_own_covers_its_streams_to_the_end() {
    let Setup { pipes, counts, server, .. } = Setup::new().await;
    let limit = || CallOptions::new().timeout(seconds(100));
    let began = Instant::now();
    let read = Read::all(limit().scope(pipes.count(1000, 30_000)).await.unwrap(), 0).await;
    assert_eq!((read.numbers.len(), began.elapsed()), (3, seconds(100)));
    assert_fails(read.end, ErrorKind::Timeout, "deadline");
    assert_fails(limit().scope(pipes.keep(1, 0, counts.count(1000, 30_000))).await, ErrorKind::Timeout, "deadline");
    settle().await;
    assert!(!counts.kept(1)[0].assert_is_prefix(1000));
    assert_eq!((counts.producers.load(Relaxed), server.stats().running().count()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn the_default_timeout_bounds_a_wait_for_credit_and_the_wait_for_the_result() {
    let setup = Setup::new().await;
    for chunks in [1, 1000] {
        let began = Instant::now();
        let chunks = Streaming::iter(std::iter::repeat_n(Bytes::from(vec![0; 10_000]), chunks));
        assert_fails(setup.pipes.choke(chunks).await, ErrorKind::Timeout, "deadline");
        assert_eq!(began.elapsed().as_secs(), 60);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_is_repeated_only_while_its_argument_stream_is_untouched() {
    let Setup { pipes, counts, network, server: _server } = Setup::new().await;
    counts.refusals.store(2, Relaxed);
    assert_eq!(pipes.keep(1, 0, Streaming::iter(0..500)).await.unwrap(), 500);
    let (touched, ()) = tokio::join!(pipes.keep(2, 1000, Streaming::iter(0..500)), async {
        sleep(seconds(3)).await;
        network.cut();
    });
    assert!(touched.unwrap_err().may_have_run() && network.dials().len() == 1);
}

#[tokio::test(start_paused = true)]
async fn a_result_stream_has_its_handlers_context_and_its_panic_ends_it_alone() {
    let attach = |call: IncomingCall| async { Ok(call.attach(7u8)) };
    let Setup { pipes, server: _server, .. } =
        Setup::with(Server::builder().before_call(attach), Client::builder()).await;
    let mut greetings = pipes.greet_and_panic().await.unwrap();
    assert_eq!(greetings.next().await.unwrap().unwrap(), "ann Some(7)");
    assert_fails(greetings.next().await.unwrap(), ErrorKind::Remote, "panicked: on purpose");
    let panics = Streaming::iter((0..5).inspect(|_| std::panic::resume_unwind(Box::new("mine"))));
    assert_fails(pipes.keep(1, 0, panics).await, ErrorKind::Remote, "panicked: mine");
}

#[tokio::test(start_paused = true)]
async fn shutdown_lets_streams_finish_and_ends_the_rest_with_an_error() {
    let Setup { pipes, server, .. } = Setup::new().await;
    let (short, long) = (pipes.count(10, 1000).await.unwrap(), pipes.count(100, 1000).await.unwrap());
    let (short, long, ()) = tokio::join!(Read::all(short, 0), Read::all(long, 0), server.shutdown());
    assert!(short.assert_is_prefix(10) && !long.assert_is_prefix(100) && long.numbers.len() >= 29);
}

#[tokio::test(start_paused = true)]
async fn an_item_that_cannot_be_read_ends_its_stream_and_stops_its_producer() {
    #[hrpc::protocol(version = 1, name = "Pipes")]
    trait Narrow {
        async fn count(&self, end: u64, millis: u64) -> Result<Streaming<u8>>;
        async fn chunks(&self, count: usize, bytes: usize) -> Result<Bytes>;
        async fn mirror(&self, blob: Streaming<Bytes>) -> Result<Bytes>;
    }
    let Setup { server, counts, .. } = Setup::new().await;
    let narrow = NarrowClient::connect(server.local_addr()).await.unwrap();
    let mut numbers = narrow.count(1_000_000, 0).await.unwrap();
    for number in 0..=255 {
        assert_eq!(numbers.next().await.unwrap().unwrap(), number);
    }
    assert_fails(numbers.next().await.unwrap(), ErrorKind::InvalidData, "cannot read an item");
    settle().await;
    assert_eq!(counts.producers.load(Relaxed), 0);
    assert_fails(narrow.chunks(1, 1).await, ErrorKind::InvalidData, "a result stream on the server, and no stream");
    assert_fails(narrow.mirror(Streaming::iter([])).await, ErrorKind::InvalidData, "no stream on the server");
}

#[tokio::test(start_paused = true)]
async fn a_calls_record_comes_when_its_last_stream_ends_on_both_sides() {
    let records = Arc::new(Mutex::new(Vec::new()));
    let note = || {
        let records = records.clone();
        move |record: &CallRecord<'_>| {
            let sizes = (record.argument_bytes(), record.result_bytes());
            records.lock().unwrap().push((
                record.time_running().as_secs(),
                sizes,
                record.error().map(hrpc::Error::kind),
            ));
        }
    };
    let Setup { pipes, counts, server: _server, .. } =
        Setup::with(Server::builder().after_call(note()), Client::builder().after_call(note())).await;
    let echoed = pipes.echo(counts.count(10, 1000)).await.unwrap();
    assert!(records.lock().unwrap().is_empty());
    Read::all(echoed, 0).await;
    settle().await;
    assert_eq!(std::mem::take(&mut *records.lock().unwrap()), [(10, (12, 11), None); 2]);
    let mut greetings = pipes.greet_and_panic().await.unwrap();
    while greetings.next().await.is_some() {}
    settle().await;
    assert!(records.lock().unwrap().iter().map(|record| record.2).eq([Some(ErrorKind::Remote); 2]));
}

#[tokio::test(start_paused = true)]
async fn open_streams_count_as_load_and_finish_on_a_member_that_is_removed() {
    let mut servers = Vec::new();
    for _ in 0..2 {
        servers
            .push(Server::builder().serve(PipesServer::new(Plumber::default())).bind(Address::memory()).await.unwrap());
    }
    let members = hrpc::Members::new(servers.iter().map(Server::local_addr));
    let (pipes, mut streams) = (PipesClient::connect(members.address()).await.unwrap(), Vec::new());
    settle().await;
    for _ in 0..20 {
        streams.push(pipes.count(3, 1000).await.unwrap());
    }
    assert!(servers.iter().all(|server| (8..=12).contains(&server.stats().running().count())));
    members.set([servers[0].local_addr()]);
    for stream in streams {
        assert!(Read::all(stream, 0).await.assert_is_prefix(3));
    }
    sleep(seconds(3)).await;
    assert!(servers[1].stats().connections.is_empty());
}
