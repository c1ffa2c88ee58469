//! Users take turns, and an overloaded server still finishes calls in time.

use std::sync::Arc;
use std::time::Duration;

use hrpc::security::{Authenticator, Credentials, DelegationTokens};
use hrpc::stats::Bound;
use hrpc::{Result, ServerBuilder};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::rig::*;

/// Two callers on each of `labs`, who call a method of 20 ms for as long as the set lives.
fn flood(labs: impl Iterator<Item = Arc<dyn Lab>>, options: CallOptions) -> JoinSet<()> {
    let caller = |lab: Arc<dyn Lab>| {
        options.clone().scope(async move {
            loop {
                if lab.plain(1, 20).await.is_err() {
                    sleep(millis(5)).await;
                }
            }
        })
    };
    labs.flat_map(|lab| [lab.clone(), lab]).map(caller).collect()
}

async fn median_of_calls(lab: &dyn Lab) -> Duration {
    let mut times = Vec::new();
    for _ in 0..21 {
        let (result, took) = timed(lab.plain(2, 20)).await;
        times.push(result.map(|_| took).unwrap());
        sleep(millis(3)).await;
    }
    times.sort();
    times[10]
}

#[apply(every_dialect)]
async fn a_heavy_user_does_not_slow_a_polite_one_and_is_the_one_that_is_refused(rig: Rig) {
    for answer_busy in [false, true] {
        let rig = rig.another();
        let server = rig
            .serve(
                Server::builder()
                    .handlers(8)
                    .queue_length(if answer_busy { 32 } else { 4096 })
                    .answer_busy(answer_busy),
            )
            .await;
        // HBase's old handshake names no user.
        if rig.is(Dialect::HBASE_0_90) {
            return;
        }
        let polite = rig.direct(no_retries().user("polite"));
        let alone = median_of_calls(&*polite).await;
        let _heavy = flood((0..128).map(|_| rig.direct(no_retries().user("heavy"))), CallOptions::new());
        sleep(millis(200)).await;
        let medians = tokio::join!(median_of_calls(&*polite), median_of_calls(&*polite), median_of_calls(&*polite));
        assert!([medians.0, medians.1, medians.2].iter().all(|median| *median <= alone * 2), "{medians:?} {alone:?}");
        let stats = server.stats();
        let heaviest = &stats.users()[0];
        assert_eq!((heaviest.name.as_deref(), heaviest.connections, heaviest.running), (Some("heavy"), 128, 7));
        assert_eq!(stats.refused.queue_full > 0, answer_busy);
    }
}

#[tokio::test(start_paused = true)]
async fn fair_by_gives_turns_to_keys_on_one_connection() {
    let rig = Rig::new(Dialect::NATIVE);
    let by_tenant = |context: &hrpc::Context| context.metadata("tenant").map(str::to_owned);
    for (builder, is_fair) in [(Server::builder(), false), (Server::builder().fair_by(by_tenant), true)] {
        let rig = rig.another();
        let _server = rig.serve(builder.handlers(8)).await;
        let gateway = rig.direct(no_retries());
        let _heavy = flood(std::iter::repeat_n(gateway.clone(), 50), CallOptions::new().metadata("tenant", "heavy"));
        settle().await;
        let median = CallOptions::new().metadata("tenant", "polite").scope(median_of_calls(&*gateway)).await;
        assert_eq!(median <= millis(40), is_fair, "{median:?}");
    }
}

#[apply(every_dialect)]
async fn a_user_past_its_connections_is_told_so_and_others_get_in(rig: Rig) {
    let server = rig.serve(Server::builder().max_connections_per_user(2)).await;
    let opening = rig.record(async |_| ()).await.0;
    let mut held = Vec::new();
    for _ in 0..2 {
        held.push(hrpc::transport::Stream::connect(&rig.address).await.unwrap());
        tokio::io::AsyncWriteExt::write_all(held.last_mut().unwrap(), &opening).await.unwrap();
    }
    settle().await;
    let third = rig.lab(no_retries());
    assert_fails(third.plain(1, 0).await, ErrorKind::Busy, false, "`max_connections_per_user` is 2");
    // Where the handshake names no user, all callers count as one.
    let names_users = server.stats().users().iter().any(|user| user.name.as_deref() == Some("alice"));
    assert_eq!(rig.direct(no_retries().user("bob")).download(2, 0, 1 << 20).await.is_ok(), names_users);
    drop(held);
    settle().await;
    assert_eq!(third.plain(1, 0).await.unwrap(), 1);
}

/// A server that takes both tokens and bare names, and the clients of alice that have each.
async fn serve_two_alices(rig: &Rig, builder: ServerBuilder) -> (Server, ClientBuilder, ClientBuilder) {
    let tokens = Arc::new(DelegationTokens::new("LAB"));
    let credentials = Credentials::new().token(tokens.issue(&"alice".into(), "").unwrap());
    let server = rig.serve(builder.authenticator(Authenticator::new().tokens(tokens).allow_simple(true))).await;
    (server, no_retries().credentials(credentials), no_retries().user("alice"))
}

#[tokio::test(start_paused = true)]
async fn a_claimed_name_does_not_take_the_turns_of_the_user_who_proves_it() {
    let by_name = |context: &hrpc::Context| context.user().map(|user| user.name().to_owned());
    for dialect in [Dialect::NATIVE, Dialect::V4, Dialect::V9] {
        for builder in [Server::builder(), Server::builder().fair_by(by_name)] {
            let rig = Rig::new(dialect.clone());
            let (server, proved, claimed) = serve_two_alices(&rig, builder.handlers(8)).await;
            let proved = rig.direct(proved);
            let alone = median_of_calls(&*proved).await;
            let _heavy = flood((0..64).map(|_| rig.direct(claimed.clone())), CallOptions::new());
            sleep(millis(200)).await;
            assert!(median_of_calls(&*proved).await <= alone * 2, "{dialect}");
            assert!(median_of_calls(&*rig.direct(claimed)).await > alone * 2, "{dialect}");
            let users = Vec::from_iter(server.stats().users().into_iter().map(|user| (user.name, user.is_proved)));
            assert_eq!(users, [false, true].map(|is_proved| (Some("alice".to_owned()), is_proved)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_claimed_name_does_not_take_the_connections_of_the_user_who_proves_it() {
    for dialect in [Dialect::NATIVE, Dialect::V4, Dialect::V9] {
        let rig = Rig::new(dialect);
        let (_server, proved, claimed) = serve_two_alices(&rig, Server::builder().max_connections_per_user(2)).await;
        let mut held = Vec::new();
        for client in [claimed, proved] {
            for lab in [(); 2].map(|()| rig.direct(client.clone())) {
                assert_eq!(lab.user(1).await.unwrap(), "alice");
                held.push(lab);
            }
            assert_fails(
                rig.direct(client).plain(1, 0).await,
                ErrorKind::Busy,
                false,
                "`max_connections_per_user` is 2",
            );
        }
    }
}

/// The share of its capacity that a server finishes in time, in the last 3 s of 5 at `load` times that capacity.
async fn goodput(builder: ServerBuilder, slots: usize, connections: usize, load: usize) -> f64 {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(builder).await;
    let labs: Vec<_> = (0..connections).map(|_| rig.direct(Client::builder().timeout(seconds(1)))).collect();
    let (began, mut calls, mut labs) = (Instant::now(), JoinSet::new(), labs.iter().cycle());
    for _tick in 0..500 {
        for lab in labs.by_ref().take(slots * load / 10) {
            let lab = Arc::clone(lab);
            calls.spawn(async move { lab.plain(1, 100).await.is_ok().then(|| began.elapsed()) });
        }
        sleep(millis(10)).await;
    }
    let in_time = calls.join_all().await.into_iter().flatten().filter(|ended| (2..5).contains(&ended.as_secs()));
    in_time.count() as f64 / (slots * 30) as f64
}

#[tokio::test(start_paused = true)]
async fn an_overloaded_server_finishes_most_of_its_capacity_in_time() {
    for (handlers, slots, connections) in [(40, 20, 1), (20, 20, 300)] {
        for load in [3, 10] {
            let share = goodput(Server::builder().handlers(handlers), slots, connections, load).await;
            assert!(share > 0.85, "{share} with {connections} connections at {load} times");
        }
    }
}

#[apply(every_dialect)]
async fn a_burst_that_can_be_served_in_time_is_served_in_order(rig: Rig) {
    let _server = rig.serve(Server::builder().handlers(1)).await;
    let lab = rig.connect(no_retries().timeout(seconds(1))).await;
    lab.plain(0, 100).await.unwrap();
    let ended = |id| {
        let lab = lab.clone();
        tokio::spawn(async move { lab.plain(id, 100).await.map(|_| Instant::now()) })
    };
    let ends: Result<Vec<_>> = all((1..=9).map(ended)).await.into_iter().collect();
    assert!(ends.unwrap().is_sorted());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_that_wait_for_a_thread_are_in_the_queue_and_do_not_run_once_dropped() {
    // A hook sends a call to wait for its thread later.
    for has_hook in [false, true] {
        let rig = Rig::new(Dialect::NATIVE);
        let builder = Server::builder().handler_threads(1).queue_length(6).answer_busy(true);
        let builder = if has_hook { builder.before_call(|call| async { Ok(call) }) } else { builder };
        let server = rig.serve(builder).await;
        let client = no_retries().build();
        let block = || {
            let call = hrpc::RawCall::new(hrpc::engine::EngineKind::Msgpack, "Lab", 1, "block", vec![0x91, 1]);
            let (client, address) = (client.clone(), rig.address.clone());
            tokio::spawn(async move { client.call_raw(address, &call).await })
        };
        let running = block();
        rig.journal.until_running(1).await;
        let waiting = [(); 3].map(|()| block());
        until(|| server.stats().queued() == 3).await;
        assert_eq!(server.stats().connections[0].queue_waits_for, Some(Bound::Threads));
        assert_fails(block().await.unwrap(), ErrorKind::Busy, false, "`queue_length` is 6");
        waiting.iter().for_each(|call| call.abort());
        until(|| server.stats().queued() == 0).await;
        rig.bench.gate.add_permits(5);
        running.await.unwrap().unwrap();
        timeout(seconds(60), server.shutdown()).await.unwrap();
        assert_eq!(rig.journal.runs(1), 1);
    }
}
