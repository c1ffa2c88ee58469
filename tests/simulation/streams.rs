//! What a stream's reader got is always a prefix of what was sent, and `None` means all of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::{bool, u64, usize};
use hrpc::{Address, CallOptions, Client, Server};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::network::{Fault, Network, Side};
use crate::pipes::{Counts, Pipes, PipesClient, PipesServer, Plumber, Read};
use crate::world::{any, any_millis};

async fn serve(counts: &Arc<Counts>, address: &Address) -> Server {
    let builder = Server::builder().handlers(any([4, 1000])).queue_length(any([0, 1000])).answer_busy(bool());
    let builder = builder.output_budget(any([1000, 1 << 20])).shutdown_timeout(any_millis([0, 500, 30_000]));
    builder.serve(PipesServer::new(Plumber(counts.clone()))).bind(address).await.unwrap()
}

/// Says whether the stream was whole, unless the call failed or was dropped.
async fn call(pipes: PipesClient, counts: Arc<Counts>, id: u64, end: u64) -> Option<bool> {
    let (writing, reading) = if end > 10 { (0, 0) } else { (any([0, 20]), any([0, 20])) };
    let options = if bool() { CallOptions::new() } else { CallOptions::new().timeout(any_millis([100, 5000])) };
    let numbers = match usize(..3) {
        0 => options.scope(pipes.count(end, writing)).await,
        1 => options.scope(pipes.echo(counts.count(end, writing))).await,
        _ => {
            let kept = options.scope(pipes.keep(id, reading, counts.count(end, writing))).await.ok()?;
            assert_eq!(kept as u64, end);
            return Some(true);
        }
    };
    Some(Read::all(numbers.ok()?, reading).await.assert_is_prefix(end))
}

async fn simulate(seed: u64) -> Vec<Option<bool>> {
    fastrand::seed(seed);
    let (counts, network, address) = (Arc::<Counts>::default(), Network::default(), Address::memory());
    network.jitter(seed, any_millis([0, 5, 100]));
    let mut server = serve(&counts, &address).await;
    let client =
        Client::builder().connector(network.clone()).attempt_timeout(any([Duration::from_millis(700), Duration::MAX]));
    let (pipes, mut calls, mut ends) = (client.build().lazy_proxy::<dyn Pipes>(&address), JoinSet::new(), Vec::new());
    for id in 0..20 {
        ends.push(any([0, 1, 10, 300]));
        let patience = any_millis([30, 999_000, 999_000, 999_000]);
        calls.spawn(timeout(patience, call(pipes.clone(), counts.clone(), id, ends[id as usize])));
        let side = any([Side::Client, Side::Server]);
        match usize(..30) {
            0 => network.cut(),
            1..=3 => network.strike_after(side, usize(..500), any([Fault::Cut, Fault::Stall])),
            4 | 5 => network.heal(),
            6 => {
                drop(server);
                sleep(Duration::from_millis(1)).await;
                server = serve(&counts, &address).await;
            }
            _ => sleep(Duration::from_millis(u64(..100))).await,
        }
    }
    let endings = calls.join_all().await.into_iter().map(|ending| ending.ok().flatten()).collect();
    network.heal();
    drop((pipes, server));
    sleep(Duration::from_secs(120)).await;
    for (id, end) in (0..).zip(ends) {
        counts.kept(id).iter().for_each(|read| _ = read.assert_is_prefix(end));
    }
    assert_eq!(counts.producers.load(Relaxed), 0, "producers are left behind");
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0, "tasks are left behind");
    endings
}

#[test]
fn a_reader_gets_a_prefix_and_none_means_all_of_it() {
    let mut endings = Vec::new();
    // Each has many more frames than a seed of calls.
    for seed in crate::seeds().step_by(4) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let run = || {
            runtime
                .block_on(async { timeout(Duration::from_secs(900), simulate(seed)).await.expect("something hangs") })
        };
        let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        endings.extend(ended.unwrap_or_else(|_| panic!("repeat with HRPC_SEEDS={seed}..{}", seed + 1)));
    }
    if crate::seeds().count() >= 300 {
        assert!(
            [None, Some(false), Some(true)].iter().all(|ending| endings.contains(ending)),
            "the faults are too mild"
        );
    }
}
