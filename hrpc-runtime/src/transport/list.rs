//! Addresses that stand for several servers. The client's `Picker` chooses among them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::address::Place;
use super::members::Source;
use super::{Address, Members};

pub(crate) const NESTED: &str = "a balanced address can neither hold a list nor be in one";

/// Servers of which one is active.
#[derive(Clone)]
pub(crate) struct Failover {
    /// Never empty, and never lists themselves.
    pub(crate) servers: Arc<[Address]>,
    pub(crate) has_observers: bool,
    pub(crate) history: Arc<History>,
}

/// What pickers have learnt about a failover list. It is kept here so that all users of the address share it.
#[derive(Default)]
pub(crate) struct History {
    /// How many times calls have moved to the next server.
    pub(crate) switches: AtomicUsize,
    /// How many calls the active servers have answered.
    pub(crate) answers: AtomicU64,
}

impl Address {
    /// Servers of which one is active. Calls go to the first, and on to the next when one fails or is on
    /// standby. The address and its clones remember which was last found active.
    pub fn failover(servers: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let given: Vec<Self> = servers.into_iter().map(Into::into).collect();
        if given.is_empty() {
            return invalid(&given, "a failover list needs at least one server");
        }
        if given.iter().any(|server| server.members().is_some()) {
            return invalid(&given, NESTED);
        }
        let servers = given.iter().flat_map(Self::servers).collect();
        Self::at(Place::Failover(Failover { servers, has_observers: false, history: Arc::default() }))
    }

    /// Sends the `#[rpc(read_only)]` calls of a failover list to its observer NameNodes, and all others to the active
    /// one. A client still reads its own writes.
    ///
    /// It needs the state ids of V9. On another dialect, or with NameNodes that send none, the active serves all calls.
    #[must_use]
    pub fn observer_reads(self) -> Self {
        match self.place() {
            Place::Failover(list) => Self::at(Place::Failover(Failover { has_observers: true, ..list.clone() })),
            Place::Balanced(_) => invalid(&self.servers(), "observer reads need a failover list"),
            Place::Invalid { .. } => self,
            _ => Self::failover([self]).observer_reads(),
        }
    }

    /// Equivalent servers. Each call goes to one that is ready and has few calls in flight.
    ///
    /// For a set that changes, see [`balanced_dns`](Self::balanced_dns) and [`Members`].
    pub fn balanced(servers: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let servers: Vec<Self> = servers.into_iter().map(Into::into).collect();
        if let Some(unusable) = servers.iter().find(|server| matches!(server.place(), Place::Invalid { .. })) {
            return unusable.clone();
        }
        if servers.is_empty() {
            return invalid(&servers, "a balanced address needs at least one server");
        }
        if servers.iter().any(Self::is_list) {
            return invalid(&servers, NESTED);
        }
        Members::from_source(Source::Fixed(servers)).address()
    }

    /// Balances over every IP address of `name`, which is `host:port`.
    ///
    /// While calls are made, the name is looked up again every five seconds. A look-up that fails leaves the last
    /// good set. TLS and Kerberos check each server against the name.
    pub fn balanced_dns(name: impl Into<Self>) -> Self {
        let name = name.into();
        match name.place() {
            Place::Host { .. } => Members::from_source(Source::Dns(name)).address(),
            _ => Self::balanced([name]),
        }
    }

    /// The servers of a list as they are now, or else the address itself.
    ///
    /// Until a call has looked a [`balanced_dns`](Self::balanced_dns) name up, its one server is the name.
    pub fn servers(&self) -> Vec<Self> {
        match self.place() {
            Place::Failover(list) => list.servers.to_vec(),
            Place::Balanced(members) => match (members.servers(), members.dns_address()) {
                (none, Some(name)) if none.is_empty() => vec![name.clone()],
                (servers, _) => servers,
            },
            _ => vec![self.clone()],
        }
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.place(), Place::Failover(_) | Place::Balanced(_))
    }

    pub(crate) fn failover_list(&self) -> Option<&Failover> {
        if let Place::Failover(list) = self.place() { Some(list) } else { None }
    }

    pub(crate) fn members(&self) -> Option<&Members> {
        if let Place::Balanced(members) = self.place() { Some(members) } else { None }
    }
}

fn invalid(servers: &[Address], why: &'static str) -> Address {
    Address::at(Place::Invalid { text: format!("{servers:?}"), why })
}

impl PartialEq for Failover {
    fn eq(&self, other: &Self) -> bool {
        self.servers == other.servers && self.has_observers == other.has_observers
    }
}

impl Eq for Failover {}

impl Hash for Failover {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.servers.hash(state);
    }
}
