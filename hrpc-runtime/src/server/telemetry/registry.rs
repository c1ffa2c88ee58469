//! The connections of a server, for [`stats`](crate::server::Server::stats).
//!
//! Nothing has to be asked of a connection, so one that is stuck still shows.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc_core::catalog::Route;
use hrpc_core::user::User;
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::stats::{Bound, CallStats, ConnectionStats, ServerStats};
use super::{Event, Subject, Telemetry};
use crate::lock;
use crate::transport::Peer;

#[derive(Default)]
pub(super) struct ConnectionRegistry {
    entries: Mutex<BTreeMap<u64, Arc<Entry>>>,
    last_id: AtomicU64,
}

struct Entry {
    accepted: Instant,
    caller: Mutex<Caller>,
    inline: InlineCall,
}

#[derive(Clone)]
struct Caller {
    peer: Peer,
    user: Option<User>,
    is_proved: bool,
    is_open: bool,
}

/// The call that runs on the connection's own task, unknown to the Scheduler.
#[derive(Default)]
struct InlineCall {
    /// `NONE`, `RAW` or a route: one word, so that nobody reads half of one.
    method: AtomicU64,
    /// Nanoseconds after the connection was accepted.
    received: AtomicU64,
}

/// What the Scheduler knows of one connection.
#[derive(Default)]
pub(in crate::server) struct Load {
    pub queued: usize,
    pub queue_waits_for: Option<Bound>,
    pub reads_wait_for: Option<Bound>,
    /// Each call's serial number, its subject, when it was received, and whether it has streams.
    pub running: Vec<(u64, Subject, Instant, bool)>,
}

/// A connection is listed until this is dropped.
pub(in crate::server) struct Registration {
    telemetry: Arc<Telemetry>,
    pub id: u64,
    entry: Arc<Entry>,
    /// The bytes received and sent that the metrics have been told of.
    counted: (u64, u64),
}

impl Telemetry {
    pub(in crate::server) fn register(self: &Arc<Self>, peer: Peer, accepted: Instant) -> Registration {
        let caller = Mutex::new(Caller { peer, user: None, is_proved: false, is_open: true });
        let entry = Arc::new(Entry { accepted, caller, inline: InlineCall::default() });
        let id = self.connections.last_id.fetch_add(1, Relaxed);
        lock(&self.connections.entries).insert(id, entry.clone());
        self.note(Event::Accepted);
        Registration { telemetry: self.clone(), id, entry, counted: (0, 0) }
    }

    pub(in crate::server) fn stats(&self, mut loads: FxHashMap<u64, Load>) -> ServerStats {
        let entries = lock(&self.connections.entries).clone();
        let connections = entries.iter().map(|(id, entry)| self.stats_of(entry, loads.remove(id).unwrap_or_default()));
        ServerStats { connections: connections.collect(), refused: *lock(&self.refused) }
    }

    fn stats_of(&self, entry: &Entry, load: Load) -> ConnectionStats {
        let Caller { peer, user, is_proved, is_open } = lock(&entry.caller).clone();
        let Load { queued, queue_waits_for, reads_wait_for, mut running } = load;
        running.extend(
            entry.inline.get().map(|(subject, received)| (u64::MAX, subject, entry.accepted + received, false)),
        );
        running.sort_by_key(|(serial, ..)| *serial);
        let calls = running.iter().map(|&(_, ref subject, received, has_streams)| {
            let (protocol, method) = subject.names(&self.catalog);
            CallStats {
                protocol: protocol.into(),
                method: method.into(),
                user: user.clone(),
                age: received.elapsed(),
                has_streams,
            }
        });
        let (running, age) = (calls.collect(), entry.accepted.elapsed());
        ConnectionStats { peer, user, is_proved, age, is_open, queued, queue_waits_for, reads_wait_for, running }
    }
}

impl Registration {
    pub(in crate::server) fn set_user(&self, user: Option<User>, is_proved: bool) {
        let mut caller = lock(&self.entry.caller);
        (caller.user, caller.is_proved) = (user, is_proved);
    }

    /// Takes all the bytes that the connection has ever moved.
    pub(in crate::server) fn note_traffic(&mut self, received: u64, sent: u64) {
        let before = std::mem::replace(&mut self.counted, (received, sent));
        self.telemetry.note(Event::Traffic { received: received - before.0, sent: sent - before.1 });
    }

    #[inline]
    pub(in crate::server) fn begin_inline(&self, route: Option<Route>, received: Instant) {
        let InlineCall { method, received: since } = &self.entry.inline;
        since.store((received - self.entry.accepted).as_nanos() as u64, Relaxed);
        let word = route.map_or(InlineCall::RAW, |route| ((route.entry as u64 + 1) << 32) | route.method as u64);
        method.store(word, Release);
    }

    #[inline]
    pub(in crate::server) fn end_inline(&self) {
        self.entry.inline.method.store(InlineCall::NONE, Relaxed);
    }

    pub(in crate::server) fn note_closed(&self) {
        if std::mem::take(&mut lock(&self.entry.caller).is_open) {
            self.telemetry.note(Event::Closed);
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.note_closed();
        lock(&self.telemetry.connections.entries).remove(&self.id);
    }
}

impl InlineCall {
    const NONE: u64 = 0;
    const RAW: u64 = 1;

    fn get(&self) -> Option<(Subject, Duration)> {
        let subject = match self.method.load(Acquire) {
            Self::NONE => return None,
            Self::RAW => Subject::Unknown,
            word => Subject::Method(Route { entry: (word >> 32) as usize - 1, method: word as u32 as usize }),
        };
        Some((subject, Duration::from_nanos(self.received.load(Relaxed))))
    }
}
