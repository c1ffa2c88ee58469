//! Tries the Scheduler's events in every short order and in many long ones, and checks its rules after each.

use std::collections::{BTreeMap, BTreeSet};
use std::task::{Poll, Waker};
use std::time::Duration;

use tokio::time::Instant;

use super::state::{Call, Stage, State};
use super::{Bounds, CallKey, ConnectionId, Memory, Need, UserKey, Want};
use crate::server::telemetry::{Refusal, Subject};

const KIB: usize = 1 << 10;

#[derive(Clone, Copy, Debug)]
enum Event {
    Submit(ConnectionId, Kind),
    /// The call's task runs.
    Poll(CallKey),
    Withdraw(CallKey),
    AskForThread(CallKey),
    Finish(CallKey),
    /// The peer reads all of its replies.
    Drain(ConnectionId),
    /// A part of a large frame arrives.
    Receive(ConnectionId),
    Close(ConnectionId),
    Pass(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Small,
    OnThread,
    /// It takes much of each budget, and has a deadline.
    Large,
}

/// The state, and what its connections and calls have been told.
struct World {
    state: State,
    open: BTreeSet<ConnectionId>,
    calls: BTreeMap<CallKey, Kind>,
    started: BTreeSet<CallKey>,
    withdrawn: BTreeSet<CallKey>,
    last_serial: u64,
    history: Vec<Event>,
}

/// Connections 0 and 1 are one user's.
fn user_of(connection: ConnectionId) -> UserKey {
    connection.saturating_sub(1)
}

fn bounds(handlers: usize, answer_busy: bool) -> Bounds {
    let (input, expansion, output) = (64 * KIB, 64 * KIB, 16 * KIB);
    Bounds { handlers, threads: handlers / 2 + 1, queue: handlers * 2, answer_busy, input, expansion, output, frame: 0 }
}

impl World {
    fn new(bounds: Bounds, connections: u64) -> Self {
        let mut state = State::new(bounds, Instant::now());
        (0..connections).for_each(|connection| state.open(connection));
        let (calls, started, withdrawn, history) = Default::default();
        Self { state, open: (0..connections).collect(), calls, started, withdrawn, last_serial: 0, history }
    }

    fn possible(&self, kinds: &[Kind]) -> Vec<Event> {
        let mut events = vec![Event::Pass(Duration::from_millis(450))];
        for &connection in &self.open {
            events.extend(kinds.iter().map(|&kind| Event::Submit(connection, kind)));
            events.extend((self.state.accounts[&connection].unsent > 0).then_some(Event::Drain(connection)));
            events.extend(kinds.contains(&Kind::Large).then_some(Event::Receive(connection)));
            events.push(Event::Close(connection));
        }
        for &key in self.calls.keys() {
            let Call { stage, need, .. } = self.state.calls[&key];
            match stage {
                Stage::Granted => events.extend([Event::Poll(key); 2].into_iter().chain([Event::Withdraw(key)])),
                Stage::Waiting { .. } | Stage::Parked(_) => events.push(Event::Withdraw(key)),
                Stage::Running if !need.thread => events.extend([Event::Finish(key), Event::AskForThread(key)]),
                Stage::Running | Stage::Refused(_) => events.push(Event::Finish(key)),
            }
        }
        events.dedup_by(|one, other| kinds.len() < 3 && matches!((one, other), (Event::Poll(_), Event::Poll(_))));
        events
    }

    fn apply(&mut self, event: Event) {
        self.history.push(event);
        let state = &mut self.state;
        match event {
            Event::Submit(connection, kind) => {
                self.last_serial += 1;
                let (key, is_large) = (CallKey { connection, serial: self.last_serial }, kind == Kind::Large);
                let after = |millis| is_large.then(|| state.now + Duration::from_millis(millis));
                let (user, thread, received) = (user_of(connection), kind == Kind::OnThread, state.now);
                let input = usize::from(is_large) * 20 * KIB;
                let need = Need { user, thread, input, received, deadline: after(1000), late_at: after(800) };
                state.submit(key, need, Subject::Unknown);
                self.calls.insert(key, kind);
            }
            Event::Poll(key) => {
                // A call that has come back for a thread is decoded already.
                let is_large = self.calls[&key] == Kind::Large && !state.calls[&key].need.thread;
                let memory = Memory { expansion: usize::from(is_large) * 40 * KIB, has_large_reply: is_large };
                if state.poll_start(key, memory, Waker::noop()) == Poll::Ready(Ok(())) {
                    assert!(!self.withdrawn.contains(&key), "a withdrawn call has started: {:?}", self.history);
                    assert!(state.calls[&key].need.deadline.is_none_or(|deadline| deadline > state.now));
                    self.started.insert(key);
                }
            }
            Event::Withdraw(key) => {
                state.withdraw(key);
                self.withdrawn.insert(key);
            }
            Event::AskForThread(key) => {
                state.set_thread(key, true);
                self.started.remove(&key);
            }
            Event::Finish(key) => {
                let reply = usize::from(self.calls.remove(&key) == Some(Kind::Large)) * 30 * KIB;
                state.finish(key, if self.started.remove(&key) { reply } else { 0 });
            }
            Event::Drain(connection) => state.change_unsent(connection, state.accounts[&connection].unsent, 0),
            Event::Receive(connection) => match state.accounts[&connection].reading.arriving + 20 * KIB {
                bytes if bytes > 60 * KIB => state.settle_arriving(connection, 0),
                bytes => {
                    let want = Want::Room { user: user_of(connection), bytes, whole: 60 * KIB };
                    let _held_or_not = state.poll_read(connection, want, Waker::noop());
                }
            },
            Event::Close(connection) => {
                let own = self.calls.keys().filter(|key| key.connection == connection);
                self.withdrawn.extend(own.clone().filter(|key| !self.started.contains(key)));
                state.close(connection, own.map(|key| key.serial));
                self.open.remove(&connection);
            }
            Event::Pass(time) => {
                state.now += time;
                state.tick(0);
            }
        }
        self.check();
    }

    fn check(&mut self) {
        let (state, history) = (&mut self.state, &self.history);
        let count = |chosen: &dyn Fn(&CallKey, &Call) -> bool| {
            state.calls.iter().filter(|(key, call)| chosen(key, call)).count()
        };
        let holds = |call: &Call| matches!(call.stage, Stage::Granted | Stage::Running);
        let is_queued = |call: &Call| matches!(call.stage, Stage::Waiting { .. } | Stage::Parked(_));
        let used = [count(&|_, call| holds(call)), count(&|_, call| holds(call) && call.need.thread)];
        assert_eq!(state.slots.each_ref().map(|slots| slots.used), used, "{history:?}");
        assert!(state.slots.iter().all(|slots| slots.used <= slots.size), "{history:?}");
        assert_eq!(state.queued, count(&|_, call| is_queued(call)), "{history:?}");
        assert!(!state.bounds.answer_busy || state.queued <= state.bounds.queue + state.bounds.handlers, "{history:?}");
        let in_queues = state.queues.iter().flatten().flat_map(|queue| queue.calls()).count();
        assert_eq!(in_queues, count(&|_, call| matches!(call.stage, Stage::Waiting { .. })), "{history:?}");
        for (connection, account) in &state.accounts {
            assert_eq!(account.slots[0], count(&|key, call| key.connection == *connection && holds(call)));
            assert!(account.slots[0] <= state.bounds.handlers.div_ceil(2), "{history:?}");
            assert_eq!(account.queued, count(&|key, call| key.connection == *connection && is_queued(call)));
        }
        for (user, held) in &state.users {
            assert_eq!(held.slots[0], count(&|_, call| call.need.user == *user && holds(call)), "{history:?}");
        }
        let arriving = state.accounts.values().map(|account| account.reading.arriving);
        assert_eq!(state.input.total(), state.calls.values().map(|call| call.input).chain(arriving).sum::<usize>());
        assert_eq!(state.expansion.total(), state.calls.values().map(|call| call.expansion).sum::<usize>());
        assert!(self.started.iter().all(|key| state.calls[key].stage == Stage::Running), "{history:?}");
        let is_wrongly_refused =
            |call: &Call| call.stage == Stage::Refused(Refusal::QueueFull) && !state.bounds.answer_busy;
        assert_eq!(count(&|_, call| is_wrongly_refused(call)), 0, "{history:?}");

        let queued = state.queued;
        state.dispatch();
        assert_eq!(state.queued, queued, "a call waited although it could have started: {history:?}");
    }

    /// With peers that read and handlers that end, every call ends, and nothing is left behind.
    fn wind_down(mut self) {
        for _round in 0.. {
            let helps = |event: &Event| matches!(event, Event::Poll(_) | Event::Finish(_) | Event::Drain(_));
            match self.possible(&[]).into_iter().find(helps) {
                Some(event) => self.apply(event),
                None if self.calls.is_empty() => break,
                None => {
                    self.apply(Event::Pass(Duration::from_millis(20)));
                    assert!(self.possible(&[]).iter().any(helps), "calls are stuck: {:?}", self.history);
                }
            }
        }
        self.open.clone().into_iter().for_each(|connection| self.apply(Event::Close(connection)));
        let State { calls, accounts, users, waits, input, expansion, output, .. } = &self.state;
        assert!(calls.is_empty() && accounts.is_empty() && users.is_empty() && waits.readers.is_empty());
        assert_eq!([input.total(), expansion.total(), output.total()], [0; 3], "{:?}", self.history);
    }
}

#[test]
fn every_order_of_a_few_events_keeps_the_rules() {
    fn explore(path: &mut Vec<usize>) -> usize {
        const KINDS: &[Kind] = &[Kind::Small, Kind::OnThread];
        let mut world = World::new(bounds(1, false), 2);
        path.iter().for_each(|&choice| world.apply(world.possible(KINDS)[choice]));
        let choices = if path.len() < 5 { world.possible(KINDS).len() } else { 0 };
        world.wind_down();
        let mut below = |choice| {
            path.push(choice);
            (explore(path), path.pop()).0
        };
        1 + (0..choices).map(&mut below).sum::<usize>()
    }
    assert!(explore(&mut Vec::new()) > 10_000);
}

#[test]
fn long_orders_keep_the_rules() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(bounds(random.usize(1..12), random.bool()), 4);
        for _ in 0..120 {
            let event = random.choice(world.possible(&[Kind::Small, Kind::OnThread, Kind::Large])).unwrap();
            if !matches!(event, Event::Close(_)) || random.u8(..10) == 0 {
                world.apply(event);
            }
        }
        world.wind_down();
    }
}

/// The connections of the calls in the order they start, when one handler serves `submitted`.
fn order_of(submitted: &[ConnectionId]) -> Vec<CallKey> {
    let mut world = World::new(Bounds { queue: 100, ..bounds(1, false) }, 4);
    submitted.iter().for_each(|&connection| world.apply(Event::Submit(connection, Kind::Small)));
    let next = || {
        let key = *world.state.calls.iter().find(|(_, call)| call.stage == Stage::Granted)?.0;
        [Event::Poll(key), Event::Finish(key)].into_iter().for_each(|event| world.apply(event));
        Some(key)
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn users_take_turns_and_so_do_the_connections_of_one() {
    let order = order_of(&[3, 0, 0, 0, 1, 1, 2, 2, 2]);
    assert_eq!(order.iter().map(|key| key.connection).collect::<Vec<_>>(), [3, 0, 2, 1, 2, 0, 2, 1, 0]);
    assert!(order.iter().filter(|key| key.connection == 0).is_sorted());
}
