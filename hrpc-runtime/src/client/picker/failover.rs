//! Picks the active server of a failover list.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hrpc_core::{Error, ErrorKind};
use tokio::time::Instant;

use super::{Origin, Wanted, is_out};
use crate::client::lane::Dialer;
use crate::transport::{Address, Failover, History};

/// The list's history as it stood when an attempt went to the active server.
#[derive(Clone)]
pub(in crate::client) struct Turn {
    history: Arc<History>,
    switches: usize,
    answers: u64,
}

pub(super) fn active(list: &Failover) -> &Address {
    &list.servers[list.history.switches.load(Relaxed) % list.servers.len()]
}

pub(super) fn choose<'a>(
    list: &'a Failover,
    dialer: &Dialer<'_>,
    wanted: Wanted<'_>,
    now: Instant,
) -> (&'a Address, Origin) {
    let turn = Turn::now(&list.history);
    let nth = |place: usize| &list.servers[turn.switches.wrapping_add(place) % list.servers.len()];
    let (active, mut others) = (nth(0), (1..list.servers.len()).map(nth));
    if let Some(observers) = wanted.observers
        && let Some(observer) = others.clone().find(|server| observers.takes_reads(server, dialer, now))
    {
        return (observer, Origin::Observer(observers.clone()));
    }
    // A server that was too slow for this call stays the active one if it answers others.
    if wanted.tried.contains(active)
        && let Some(other) = others.find(|server| !wanted.tried.contains(server))
    {
        return (other, Origin::Nobody);
    }
    (active, Origin::Active(turn))
}

impl Turn {
    fn now(history: &Arc<History>) -> Self {
        let (switches, answers) = (history.switches.load(Relaxed), history.answers.load(Relaxed));
        Self { history: history.clone(), switches, answers }
    }

    pub(super) fn report(&self, failure: Option<&Error>) {
        match failure.map(Error::kind) {
            Some(kind) if is_out(kind) => self.switch(),
            Some(ErrorKind::Timeout) => self.switch_if_silent(),
            _ => drop(self.history.answers.fetch_add(1, Relaxed)),
        }
    }

    /// Moves later calls on, unless the server has answered any call since this attempt began.
    pub(in crate::client) fn switch_if_silent(&self) {
        if self.history.answers.load(Relaxed) == self.answers {
            self.switch();
        }
    }

    /// Calls that fail together cause one switch, as only the first finds the count unchanged.
    fn switch(&self) {
        let _ = self.history.switches.compare_exchange(self.switches, self.switches.wrapping_add(1), Relaxed, Relaxed);
    }
}
