//! The servers of a balanced address.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use hrpc_core::{Error, ErrorKind};
use tokio::sync::{Notify, SetOnce};

use super::Address;
use super::address::Place;
use crate::lock;

/// A set of equivalent servers that the program changes while proxies call them.
///
/// Clones share the set.
///
/// ```
/// # #[hrpc::protocol(version = 1)]
/// # trait Store {}
/// let members = hrpc::Members::new(["a.internal:9000", "b.internal:9000"]);
/// let store: StoreClient = hrpc::Client::new().lazy_proxy(members.address());
/// members.set(["a.internal:9000", "c.internal:9000"]);
/// ```
#[derive(Clone)]
pub struct Members(Arc<MemberSet>);

struct MemberSet {
    source: Source,
    state: Mutex<State>,
    /// Counts the changes, so that a picker can tell without a lock that its copy is current.
    version: AtomicU64,
    /// Wakes the calls that wait for a member to be ready.
    changed: Notify,
}

/// Who says what the members are.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Source {
    Fixed(Vec<Address>),
    Program,
    /// A host's name and a port.
    Dns(Address),
}

#[derive(Default)]
struct State {
    members: Vec<Arc<Member>>,
    failed_look_up: Option<Error>,
}

/// One server, from when it joins the set until it leaves.
pub(crate) struct Member {
    pub(crate) address: Address,
    pub(crate) removed: SetOnce<()>,
}

impl Members {
    /// A set that starts as `servers`, which may be empty.
    pub fn new(servers: impl IntoIterator<Item = impl Into<Address>>) -> Self {
        let members = Self::from_source(Source::Program);
        members.set(servers);
        members
    }

    /// Replaces the set. Servers that stay keep their connections. One that is removed finishes the calls that were
    /// sent to it, and then its connection closes.
    ///
    /// While the set is empty, calls wait for a member until their deadlines.
    #[expect(clippy::mutable_key_type, reason = "what changes inside an address is no part of its hash")]
    pub fn set(&self, servers: impl IntoIterator<Item = impl Into<Address>>) {
        let mut servers: Vec<Address> = servers.into_iter().map(Into::into).collect();
        let mut seen = HashSet::new();
        servers.retain(|server| seen.insert(server.clone()));

        let mut state = lock(&self.0.state);
        let mut old: HashMap<_, _> = state.members.drain(..).map(|member| (member.address.clone(), member)).collect();
        let member = |address| old.remove(&address).unwrap_or_else(|| Arc::new(Member::new(address)));
        *state = State { members: servers.into_iter().map(member).collect(), failed_look_up: None };
        self.0.version.fetch_add(1, Ordering::Release);
        drop(state);
        for member in old.into_values() {
            let _ = member.removed.set(());
        }
        self.0.changed.notify_waiters();
    }

    /// The [balanced](Address::balanced) address whose servers are whatever the set holds at the time of a call.
    pub fn address(&self) -> Address {
        Address::at(Place::Balanced(self.clone()))
    }

    pub(super) fn from_source(source: Source) -> Self {
        let (state, version, changed) = Default::default();
        let members = Self(Arc::new(MemberSet { source, state, version, changed }));
        if let Source::Fixed(servers) = &members.0.source {
            members.set(servers);
        }
        members
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.0.version.load(Ordering::Acquire)
    }

    pub(crate) fn current(&self) -> Vec<Arc<Member>> {
        lock(&self.0.state).members.clone()
    }

    pub(crate) fn changed(&self) -> &Notify {
        &self.0.changed
    }

    /// The host and the port to look up, if the members come from DNS.
    #[inline]
    pub(crate) fn dns_name(&self) -> Option<(&str, u16)> {
        match self.dns_address()?.place() {
            Place::Host { name, port } => Some((name, *port)),
            _ => None,
        }
    }

    pub(super) fn dns_address(&self) -> Option<&Address> {
        if let Source::Dns(address) = &self.0.source { Some(address) } else { None }
    }

    /// Takes the result of a look-up. One that failed, or found nothing, leaves the last good set.
    pub(crate) fn looked_up(&self, found: io::Result<Vec<SocketAddr>>) {
        let Some((name, _)) = self.dns_name() else { return };
        let why = match found {
            Ok(found) if !found.is_empty() => {
                let needs_tls = self.dns_address().is_some_and(Address::needs_tls);
                let resolved =
                    |address| Address::secured_at(Place::Resolved { name: name.to_owned(), address }, needs_tls);
                return self.set(found.into_iter().map(resolved));
            }
            Ok(_) => "it has no address".to_owned(),
            Err(error) => error.to_string(),
        };
        let error = Error::of(ErrorKind::Connect, format_args!("cannot look up {name}: {why}"));
        lock(&self.0.state).failed_look_up = Some(error);
    }

    pub(crate) fn failed_look_up(&self) -> Option<Error> {
        lock(&self.0.state).failed_look_up.clone()
    }

    pub(super) fn servers(&self) -> Vec<Address> {
        lock(&self.0.state).members.iter().map(|member| member.address.clone()).collect()
    }
}

impl Member {
    fn new(address: Address) -> Self {
        Self { address, removed: SetOnce::new() }
    }
}

impl fmt::Debug for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dns_name() {
            Some((name, port)) => write!(f, "{name}:{port}"),
            None => f.debug_set().entries(self.servers()).finish(),
        }
    }
}

/// Sets that can change are equal only to their own clones.
impl PartialEq for Members {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || matches!(self.0.source, Source::Fixed(_)) && self.0.source == other.0.source
    }
}

impl Eq for Members {}

impl Hash for Members {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0.source {
            Source::Fixed(servers) => servers.hash(state),
            _ => Arc::as_ptr(&self.0).hash(state),
        }
    }
}
