//! What a server is doing at one moment.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use hrpc_core::printable::Printable;
use hrpc_core::user::User;

use super::Refusal;
use crate::transport::Peer;

/// How many users a report names.
const HEAVIEST: usize = 3;

/// What a server was doing when [`stats`](crate::server::Server::stats) was called. It displays as a report for a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerStats {
    /// Oldest first. A connection that has closed is listed until its handlers end.
    pub connections: Vec<ConnectionStats>,
    /// The calls that it has refused since it started.
    pub refused: Refusals,
}

/// How many calls a server has refused, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusals {
    /// The queue was full, under [`answer_busy`](crate::server::ServerBuilder::answer_busy).
    pub queue_full: u64,
    /// The deadline passed while the call waited.
    pub deadline: u64,
    /// Waiting longer could have been a deadlock.
    pub deadlock: u64,
    /// The connection was past [`max_connections`](crate::server::ServerBuilder::max_connections).
    pub connections: u64,
    /// It was past [`max_connections_per_user`](crate::server::ServerBuilder::max_connections_per_user).
    pub user_connections: u64,
    /// The connection was closing.
    pub closing: u64,
    /// The call had run, and there was no memory for its reply.
    pub output: u64,
}

/// What one user has on a server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UserStats {
    /// The effective user's name, if the callers gave one.
    pub name: Option<String>,
    /// Whether they proved it.
    pub is_proved: bool,
    /// How many of its connections are open.
    pub connections: usize,
    /// How many of its calls wait to start.
    pub queued: usize,
    /// How many are running.
    pub running: usize,
}

/// One connection of a server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConnectionStats {
    /// The other end.
    pub peer: Peer,
    /// Who calls on it, once the client has said so.
    pub user: Option<User>,
    /// Whether the client proved to be that user.
    pub is_proved: bool,
    /// The time since it was accepted.
    pub age: Duration,
    /// Whether it is still open.
    pub is_open: bool,
    /// How many of its calls wait to start.
    pub queued: usize,
    /// The bound that those wait for.
    pub queue_waits_for: Option<Bound>,
    /// The bound that keeps the server from reading it.
    pub reads_wait_for: Option<Bound>,
    /// Its calls that have left the queue and have not ended, oldest first.
    pub running: Vec<CallStats>,
}

/// A call in flight.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallStats {
    /// The protocol's name on the wire. For a raw call it is the peer's own text, or `_OTHER` until it first waits.
    pub protocol: String,
    /// The method's name on the wire. For a raw call it is the peer's own text, or `_OTHER` until it first waits.
    pub method: String,
    /// Who called.
    pub user: Option<User>,
    /// The time since it arrived.
    pub age: Duration,
    /// Whether its method has streams. Such a call is in flight until the last of them ends.
    pub has_streams: bool,
}

/// A bound that keeps a connection from going on. It displays as the name of its setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bound {
    /// [`handlers`](crate::server::ServerBuilder::handlers)
    Handlers,
    /// [`queue_length`](crate::server::ServerBuilder::queue_length)
    Queue,
    /// [`input_budget`](crate::server::ServerBuilder::input_budget)
    Input,
    /// [`expansion_budget`](crate::server::ServerBuilder::expansion_budget)
    Expansion,
    /// [`output_budget`](crate::server::ServerBuilder::output_budget)
    Output,
    /// [`handler_threads`](crate::server::ServerBuilder::handler_threads)
    Threads,
}

impl ServerStats {
    /// How many connections are open.
    pub fn open_connections(&self) -> usize {
        self.connections.iter().filter(|connection| connection.is_open).count()
    }

    /// How many calls wait to start.
    pub fn queued(&self) -> usize {
        self.connections.iter().map(|connection| connection.queued).sum()
    }

    /// The calls in flight on all connections.
    pub fn running(&self) -> impl Iterator<Item = &CallStats> {
        self.connections.iter().flat_map(|connection| &connection.running)
    }

    /// Each user that is connected or has calls, the one with most calls first.
    pub fn users(&self) -> Vec<UserStats> {
        let mut users = BTreeMap::new();
        for ConnectionStats { user, is_proved, is_open, queued, running, .. } in &self.connections {
            let name = user.as_ref().map(User::name);
            let user = users.entry((name, is_proved)).or_insert_with(|| UserStats {
                name: name.map(str::to_owned),
                is_proved: *is_proved,
                connections: 0,
                queued: 0,
                running: 0,
            });
            user.connections += usize::from(*is_open);
            user.queued += queued;
            user.running += running.len();
        }
        let mut users = Vec::from_iter(users.into_values());
        users.sort_by_key(|user| Reverse(user.queued + user.running));
        users
    }
}

impl Refusals {
    /// Each count, under its name in the metrics.
    pub(super) fn by_cause(&self) -> [(&'static str, u64); 7] {
        let mut copy = *self;
        copy.counts().map(|(cause, count)| (cause, *count))
    }

    /// Gives the place of the cause in [`by_cause`](Self::by_cause), unless it is not counted.
    pub(super) fn count(&mut self, refusal: Refusal) -> Option<usize> {
        let cause = match refusal {
            Refusal::Cancelled | Refusal::Disconnected => return None,
            Refusal::QueueFull => 0,
            Refusal::Deadline => 1,
            Refusal::Deadlock(_) => 2,
            Refusal::Connections(_) => 3,
            Refusal::UserConnections(_) => 4,
            Refusal::Closing => 5,
            Refusal::Output => 6,
        };
        *self.counts()[cause].1 += 1;
        Some(cause)
    }

    fn counts(&mut self) -> [(&'static str, &mut u64); 7] {
        [
            ("queue_full", &mut self.queue_full),
            ("deadline", &mut self.deadline),
            ("deadlock", &mut self.deadlock),
            ("connections", &mut self.connections),
            ("user_connections", &mut self.user_connections),
            ("closing", &mut self.closing),
            ("output", &mut self.output),
        ]
    }
}

impl fmt::Display for ServerStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, queued, running) = (self.open_connections(), self.queued(), self.running().count());
        write!(f, "connections: {open}, queued: {queued}, running: {running}")?;
        for (cause, count) in self.refused.by_cause().into_iter().filter(|(_, count)| *count > 0) {
            write!(f, ", refused ({cause}): {count}")?;
        }
        // Who has most matters only when somebody waits.
        for UserStats { name, queued, running, .. } in self.users().iter().take(if queued > 0 { HEAVIEST } else { 0 }) {
            write!(f, "\nuser {}: {queued} queued, {running} running", Printable(name.as_deref().unwrap_or("(none)")))?;
        }
        self.connections.iter().try_for_each(|connection| write!(f, "\n{connection}"))
    }
}

impl fmt::Display for ConnectionStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.peer)?;
        if let Some(user) = &self.user {
            write!(f, " as {}", Printable(user.name()))?;
        }
        write!(f, ", {} {:.1?} ago", if self.is_open { "opened" } else { "closed, opened" }, self.age)?;
        if let Some(bound) = self.queue_waits_for {
            write!(f, ", {} queued for `{bound}`", self.queued)?;
        }
        if let Some(bound) = self.reads_wait_for {
            write!(f, ", not read because of `{bound}`")?;
        }
        self.running.iter().try_for_each(|CallStats { protocol, method, age, has_streams, .. }| {
            write!(
                f,
                "\n  {}.{} {}for {age:.1?}",
                Printable(protocol),
                Printable(method),
                if *has_streams { "streaming " } else { "" }
            )
        })
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Handlers => "handlers",
            Self::Threads => "handler_threads",
            Self::Queue => "queue_length",
            Self::Input => "input_budget",
            Self::Expansion => "expansion_budget",
            Self::Output => "output_budget",
        })
    }
}
