//! Picks one of several equivalent servers.
//!
//! A call goes only to a replica whose connection is ready, which means that the server has answered on it. Picking
//! dials the others as it passes them, and does not wait. So a balancer has no task, and costs nothing while unused.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::{Error, ErrorKind, Result};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::replica::{Load, Replica};
use super::{Origin, Pick};
use crate::alarm::{earlier, is_due, sleep_until};
use crate::client::connection::Connection;
use crate::client::lane::{Dialer, Owner};
use crate::client::pool::stopped;
use crate::client::retry::is_transient;
use crate::lock;
use crate::transport::{Address, Members, NESTED};

const LOOK_UP_INTERVAL: Duration = Duration::from_secs(5);
/// While the name has given no address yet.
const FIRST_LOOK_UP_INTERVAL: Duration = Duration::from_secs(1);
/// An idle replica that is passed over for being slow still gets one turn in this many, to show if it has recovered.
const SAMPLE_EVERY: u8 = 8;
/// How long a call waits for a new connection, before it goes back to a replica that has refused calls.
const CONNECT_GRACE: Duration = Duration::from_millis(250);

pub(in crate::client) struct Balancer {
    members: Members,
    /// This takes the place of the lock under which a proxy for one server finds its connection.
    state: Mutex<State>,
}

struct State {
    /// The version of the members that `slots` stands for.
    version: Option<u64>,
    slots: Vec<Slot>,
    /// The slot whose turn is next.
    turn: usize,
    random: fastrand::Rng,
    /// The last look-up, and when it began.
    look_up: Option<(Instant, JoinHandle<()>)>,
}

struct Slot {
    replica: Arc<Replica>,
    load: Load,
    connection: Option<(Owner, Arc<Connection>)>,
    /// How many turns in a row it has lost while idle.
    passed_over: u8,
}

/// What a call does when no replica is fit for it.
enum Next {
    Use(Pick),
    /// Look again at a change, or at this time.
    Wait(Option<Instant>),
}

impl Balancer {
    pub(in crate::client) fn new(members: Members) -> Self {
        // Clients that make one call each must not all start with the same replica.
        let mut random = fastrand::Rng::new();
        let state = State { version: None, slots: Vec::new(), turn: random.usize(..1 << 16), random, look_up: None };
        Self { members, state: Mutex::new(state) }
    }

    /// The better of two replicas: the one whose turn it is, and a random other. Ties go to the first, which makes the
    /// load even for a single caller too.
    pub(super) fn pick(&self, dialer: &Dialer<'_>, tried: &[Address], now: Instant) -> Result<Option<Pick>> {
        let state = &mut *lock(&self.state);
        self.refresh(state, dialer, now)?;
        let count = state.slots.len();
        let is_fit = |slot: &mut Slot| Ok(slot.is_candidate(tried, now) && slot.connect(dialer)? && slot.is_serving());
        let Some(first) = state.find(state.turn, None, is_fit)? else { return Ok(None) };
        state.turn = first + 1;
        let offset = (count > 1).then(|| state.random.usize(1..count));
        let second = offset.map_or(Ok(None), |offset| state.find(first + offset, Some(first), is_fit))?;
        let better = second.filter(|&second| state.slots[second].load.is_better_than(&state.slots[first].load));
        let slot = &mut state.slots[first];
        slot.passed_over += u8::from(slot.load.is_idle());
        let chosen = better.filter(|_| slot.passed_over < SAMPLE_EVERY).unwrap_or(first);
        state.slots[chosen].passed_over = 0;
        Ok(state.pick(chosen, now))
    }

    pub(super) async fn wait(&self, dialer: &Dialer<'_>, tried: &[Address], deadline: Option<Instant>) -> Result<Pick> {
        let (since, mut is_first_look) = (Instant::now(), true);
        loop {
            let (changed, now) = (self.members.changed().notified(), Instant::now());
            if is_due(deadline, now) {
                return Err(self.timeout());
            }
            if let Some(pick) = self.pick(dialer, tried, now)? {
                return Ok(pick);
            }
            let until = match self.second_best(dialer, since, now, std::mem::take(&mut is_first_look))? {
                Next::Use(pick) => return Ok(pick),
                Next::Wait(until) => earlier(until, deadline),
            };
            tokio::select! {
                biased;
                _ = dialer.pool().stopped.wait() => return Err(stopped()),
                () = changed => {}
                slept = sleep_until(until) => slept?,
            }
        }
    }

    pub(super) fn has_untried(&self, tried: &[Address]) -> bool {
        let now = Instant::now();
        lock(&self.state).slots.iter().any(|slot| slot.is_candidate(tried, now) && slot.is_serving())
    }

    pub(super) fn set_aside(&self) -> Vec<(Address, Error)> {
        let failure = |slot: &Slot| Some((slot.replica.member.address.clone(), slot.replica.failure()?.error));
        lock(&self.state).slots.iter().filter_map(failure).collect()
    }

    /// Whether any connection of its replicas is open.
    pub(in crate::client) fn is_connected(&self) -> bool {
        lock(&self.state).slots.iter().any(|slot| slot.connection.as_ref().is_some_and(|(_, open)| open.is_open()))
    }

    /// For a call that has found no fit replica, and has waited `since` then. Fails if all replicas have.
    fn second_best(&self, dialer: &Dialer<'_>, since: Instant, now: Instant, is_first_look: bool) -> Result<Next> {
        let state = &mut *lock(&self.state);
        let is_connecting = |slot: &Slot| slot.open(dialer).is_some_and(|open| !dialer.is_ready(open));
        let is_ready = |slot: &mut Slot| Ok(slot.open(dialer).is_some_and(|open| dialer.is_ready(open)));
        let serving = state.find(state.turn, None, |slot| Ok(slot.is_serving() && is_ready(slot)?))?;
        if let Some(ready) = serving.or(state.find(state.turn, None, is_ready)?) {
            let is_promising = |slot: &Slot| is_connecting(slot) && slot.replica.failure().is_none();
            if now < since + CONNECT_GRACE && state.slots.iter().any(is_promising) {
                return Ok(Next::Wait(Some(since + CONNECT_GRACE)));
            }
            state.turn = ready + 1;
            return Ok(state.pick(ready, now).map_or(Next::Wait(Some(now)), Next::Use));
        }
        // No call fails on old news alone: at first even the replicas that are set aside are dialled.
        for slot in state.slots.iter_mut().filter(|slot| is_first_look || !slot.replica.is_aside(now)) {
            slot.connect(dialer)?;
        }
        let failures: Vec<_> = state.slots.iter().filter_map(|slot| slot.replica.failure()).collect();
        let all_failed = failures.len() == state.slots.len()
            && (failures.iter().all(|failure| failure.at > since)
                || state.slots.iter().all(|slot| slot.open(dialer).is_none()));
        // An error that may pass is preferred, as the call then goes on trying.
        match failures.iter().max_by_key(|failure| is_transient(&failure.error)) {
            Some(failure) if all_failed => Err(failure.error.clone()),
            _ => {
                let pauses = failures.iter().map(|failure| failure.aside_until).filter(|&until| until > now);
                Ok(Next::Wait(earlier(pauses.min(), self.members.dns_name().map(|_| now + FIRST_LOOK_UP_INTERVAL))))
            }
        }
    }

    /// Brings the slots in line with the members, and starts a look-up if one is due.
    #[inline]
    fn refresh(&self, state: &mut State, dialer: &Dialer<'_>, now: Instant) -> Result<()> {
        let version = self.members.version();
        if state.version != Some(version) {
            state.slots = self.slots_for_members(std::mem::take(&mut state.slots))?;
            state.version = Some(version);
        }
        if let Some((name, port)) = self.members.dns_name() {
            let interval = if state.slots.is_empty() { FIRST_LOOK_UP_INTERVAL } else { LOOK_UP_INTERVAL };
            if state.look_up.as_ref().is_none_or(|(began, task)| *began + interval <= now && task.is_finished()) {
                state.look_up = Some((now, self.look_up(name.to_owned(), port, dialer)));
            }
        }
        Ok(())
    }

    #[cold]
    fn slots_for_members(&self, old: Vec<Slot>) -> Result<Vec<Slot>> {
        let mut old: HashMap<_, _> = old.into_iter().map(|slot| (Arc::as_ptr(&slot.replica.member), slot)).collect();
        let slots = self.members.current().into_iter().map(|member| {
            if member.address.is_list() {
                let message = format_args!("cannot use the member \"{}\": {NESTED}", member.address);
                return Err(Error::of(ErrorKind::Config, message));
            }
            Ok(old.remove(&Arc::as_ptr(&member)).unwrap_or_else(|| {
                let replica = Arc::new(Replica::new(member, self.members.clone()));
                Slot { load: Load::new(replica.clone()), replica, connection: None, passed_over: 0 }
            }))
        });
        slots.collect()
    }

    #[cold]
    fn look_up(&self, name: String, port: u16, dialer: &Dialer<'_>) -> JoinHandle<()> {
        let (members, settings) = (self.members.clone(), dialer.pool().settings.clone());
        dialer.runtime.spawn(async move {
            let found = timeout(settings.connect_timeout, settings.connector.look_up(&name, port)).await;
            members.looked_up(found.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())));
        })
    }

    fn timeout(&self) -> Error {
        let members = &self.members;
        let message = match (members.current().is_empty(), members.failed_look_up()) {
            (false, _) => format!("while waiting for a server of {members:?} to be ready"),
            (true, None) => "while the balanced address had no members".to_owned(),
            (true, Some(failure)) => format!("while the balanced address had no members: {failure}"),
        };
        Error::of(ErrorKind::Timeout, format_args!("the deadline passed {message}"))
    }
}

impl State {
    #[inline]
    fn pick(&mut self, index: usize, now: Instant) -> Option<Pick> {
        let Slot { connection, load, .. } = &self.slots[index];
        let (_, connection) = connection.as_ref()?;
        Some(Pick { connection: connection.clone(), origin: Origin::Replica(load.start(now, self.random.u64(..))) })
    }

    /// The first slot from `start` on, going round, that `is_wanted`.
    #[inline(always)]
    fn find(
        &mut self,
        start: usize,
        except: Option<usize>,
        is_wanted: impl Fn(&mut Slot) -> Result<bool>,
    ) -> Result<Option<usize>> {
        let count = self.slots.len();
        for index in (start..start + count).map(|index| index % count) {
            if Some(index) != except && is_wanted(&mut self.slots[index])? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

impl Slot {
    #[inline]
    fn is_candidate(&self, tried: &[Address], now: Instant) -> bool {
        !self.replica.is_aside(now) && !tried.contains(&self.replica.member.address)
    }

    #[inline]
    fn open(&self, dialer: &Dialer<'_>) -> Option<&Arc<Connection>> {
        let (owner, connection) = self.connection.as_ref()?;
        (*owner == dialer.owner && connection.is_open()).then_some(connection)
    }

    /// A server is taken to be serving until it says otherwise on an open connection.
    #[inline]
    fn is_serving(&self) -> bool {
        self.connection.as_ref().is_none_or(|(_, connection)| connection.is_serving() || !connection.is_open())
    }

    /// Starts a connection if there is none, and says whether it is ready.
    #[inline]
    fn connect(&mut self, dialer: &Dialer<'_>) -> Result<bool> {
        match self.open(dialer) {
            Some(open) => Ok(dialer.is_ready(open)),
            None => self.dial(dialer),
        }
    }

    #[cold]
    fn dial(&mut self, dialer: &Dialer<'_>) -> Result<bool> {
        self.connection = Some((dialer.owner, dialer.connect_replica(&self.replica)?));
        Ok(self.open(dialer).is_some_and(|open| dialer.is_ready(open)))
    }
}
