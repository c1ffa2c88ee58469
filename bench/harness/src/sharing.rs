//! Loads that ask more of a server than it has.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

use crate::Contestant;
use crate::load::check_connections;
use crate::order::{Calling, Metric, Sample};
use crate::work::{Slow, overload, polite};

/// Starts `times` the calls that the server can take, by the clock, and counts those that are answered in time.
pub(crate) async fn goodput<C: Contestant>(calling: Calling, connections: usize, times: usize) -> Result<Sample> {
    let sockets = calling.server.sockets()?;
    let open = connect_as::<C>(calling, "caller", overload::DEADLINE, connections).await?;
    check_connections(calling.server, sockets, connections)?;
    let capacity = overload::threads(connections) as f64 / overload::METHOD.as_secs_f64();
    let micros = overload::METHOD.as_micros() as u64;

    // Until the first deadlines have passed, any server does well.
    let start = Instant::now();
    let counted = start + overload::DEADLINE * 2..start + overload::DEADLINE * 2 + calling.time * 3;
    let (mut calls, mut ticks) = (JoinSet::new(), interval(Duration::from_millis(2)));
    let (mut started, mut answered) = (0, 0);
    while Instant::now() < counted.end {
        ticks.tick().await;
        let due = (start.elapsed().as_secs_f64() * capacity * times as f64) as usize;
        for nth in std::mem::replace(&mut started, due)..due {
            let mut connection = open[nth % connections].clone();
            calls.spawn(async move { (connection.slow(Slow::WaitingInPlainFn, micros).await.ok(), Instant::now()) });
        }
        while let Some((reply, ended)) = calls.try_join_next().transpose()? {
            ensure!(reply.is_none_or(|reply| reply == micros), "a call got a wrong reply");
            answered += usize::from(reply.is_some() && counted.contains(&ended));
        }
    }
    let rate = answered as f64 / (counted.end - counted.start).as_secs_f64();
    Ok(Sample::from([
        (Metric::Goodput, 100.0 * rate / capacity),
        (Metric::Rate, rate),
        (Metric::ServerMemory, calling.server.peak_mib()?),
    ]))
}

/// Times the calls of a user with one caller: alone, and then beside a user with many.
pub(crate) async fn polite_user<C: Contestant>(calling: Calling) -> Result<Sample> {
    const DEADLINE: Duration = Duration::from_secs(60);
    let mut user = connect_as::<C>(calling, "polite", DEADLINE, 1).await?.remove(0);
    let alone = median_micros(&mut user, calling.time).await?;

    let sockets = calling.server.sockets()?;
    let heavy = connect_as::<C>(calling, "heavy", DEADLINE, polite::HEAVY_CONNECTIONS).await?;
    check_connections(calling.server, sockets, polite::HEAVY_CONNECTIONS)?;
    let (answered, mut callers) = (Arc::new(AtomicUsize::new(0)), JoinSet::<Result<()>>::new());
    for mut connection in heavy.into_iter().cycle().take(polite::HEAVY_CALLERS) {
        let answered = answered.clone();
        callers.spawn(async move {
            loop {
                wait(&mut connection).await?;
                answered.fetch_add(1, Ordering::Relaxed);
            }
        });
    }
    sleep(calling.time / 2).await;
    let (before, start) = (answered.load(Ordering::Relaxed), Instant::now());
    let beside = median_micros(&mut user, calling.time * 2).await?;
    let rate = (answered.load(Ordering::Relaxed) - before) as f64 / start.elapsed().as_secs_f64();
    // A heavy caller ends only by failing.
    callers.try_join_next().transpose()?.transpose()?;
    Ok(polite::sample(alone, beside, rate))
}

async fn connect_as<C: Contestant>(calling: Calling, user: &str, deadline: Duration, count: usize) -> Result<Vec<C>> {
    let mut connections = Vec::with_capacity(count);
    for _ in 0..count {
        connections.push(C::connect_as(calling.address, user, deadline).await?);
    }
    Ok(connections)
}

async fn median_micros<C: Contestant>(connection: &mut C, time: Duration) -> Result<f64> {
    let (end, mut times) = (Instant::now() + time, Vec::new());
    while times.is_empty() || Instant::now() < end {
        let start = Instant::now();
        wait(connection).await?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e6)
}

async fn wait<C: Contestant>(connection: &mut C) -> Result<()> {
    let micros = polite::METHOD.as_micros() as u64;
    ensure!(connection.slow(Slow::Waiting, micros).await? == micros, "a call got a wrong reply");
    Ok(())
}
