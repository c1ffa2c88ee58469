//! The real client and server on a network that a seed delays, stalls and cuts, with servers that restart.
//!
//! `HRPC_SEEDS=0..10000` chooses the seeds. Each runs on one dialect, under paused time.

#[path = "../support/lab.rs"]
mod lab;
#[path = "../support/network.rs"]
mod network;
#[path = "../support/pipes.rs"]
mod pipes;

mod bystander;
mod callers;
mod streams;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::time::Duration;

use hrpc::Dialect;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use callers::Caller;
use lab::{DIALECTS, is};
use world::{Servers, World};

fn seeds() -> Range<u64> {
    let chosen = std::env::var("HRPC_SEEDS").unwrap_or_else(|_| "0..300".into());
    let (first, end) = chosen.split_once("..").expect("HRPC_SEEDS is a range, such as 0..10000");
    first.parse().unwrap()..end.parse().unwrap()
}

fn dialect(seed: u64) -> Dialect {
    DIALECTS[seed as usize % DIALECTS.len()].clone()
}

const HAD_QUEUE: &str = "(a server had a queue)";

/// Gives how each call ended, and [`HAD_QUEUE`] if that was seen.
async fn simulate(seed: u64, servers: Servers) -> Vec<String> {
    // This is also where the client gets its jitter.
    fastrand::seed(seed);
    let dialect = &dialect(seed);
    let mut world = World::new(servers).await;
    let callers = [(); 3].map(|()| Caller::new(&world, dialect));
    let bystander = (servers != Servers::Unreliable).then(|| tokio::spawn(bystander::calls(&world, dialect)));
    let (mut calls, mut had_queue) = (JoinSet::new(), false);
    for id in 0..100 {
        calls.spawn(callers[fastrand::usize(..callers.len())].call(id));
        if fastrand::u8(..8) == 0 {
            world.misbehave().await;
        }
        if fastrand::bool() {
            sleep(Duration::from_millis(fastrand::u64(..200))).await;
            had_queue |= world.has_queued_calls();
        }
    }
    let calls = calls.join_all().await;
    if let Some(bystander) = bystander {
        bystander.await.unwrap();
    }

    // What was held back arrives now, and may yet run.
    world.recover().await;
    for caller in &callers {
        caller.assert_is_served().await;
    }
    drop(callers);
    let journal = world.end().await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0, "tasks are left behind");
    calls.iter().map(|call| call.judge(dialect, &journal)).chain(had_queue.then(|| HAD_QUEUE.into())).collect()
}

fn run(seed: u64, servers: Servers) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime
        .block_on(async { timeout(Duration::from_secs(3600), simulate(seed, servers)).await.expect("something hangs") })
}

/// How often each ending came about.
fn endings(seeds: impl Iterator<Item = u64>, servers: impl Fn(u64) -> Servers) -> BTreeMap<String, usize> {
    let mut endings = BTreeMap::<String, usize>::new();
    for seed in seeds {
        let servers = servers(seed);
        let ended = catch_unwind(|| run(seed, servers))
            .unwrap_or_else(|_| panic!("repeat with HRPC_SEEDS={seed}..{}", seed + 1));
        ended.into_iter().for_each(|ending| *endings.entry(ending).or_default() += 1);
    }
    println!("{endings:#?}");
    endings
}

#[test]
fn a_bystanders_calls_stay_prompt_whatever_happens_to_the_other_clients() {
    // HBase's old handshake names no user, so its bystander has no claim to the reserve of a full server.
    let handlers = |seed| if is(&dialect(seed), Dialect::HBASE_0_90) { 1000 } else { 8 };
    // Its large values make a seed slow, so it takes a fifth of them.
    let some = seeds().take(seeds().count().div_ceil(5));
    let endings = endings(some, |seed| Servers::Steady { handlers: handlers(seed) });
    assert!(seeds().count() < 300 || endings.contains_key(HAD_QUEUE), "no server was ever full: the load is too mild");
}

#[test]
fn every_call_ends_once_by_its_deadline_and_tells_the_truth_about_having_run() {
    let endings = endings(seeds(), |_| Servers::Unreliable);
    if seeds().count() >= 300 {
        for ending in ["answered", "answered after running twice", "dropped", "Disconnected, ran", "Timeout, not run"] {
            assert!(endings.contains_key(ending), "no call ended as {ending:?}: the faults are too mild");
        }
    }
}
