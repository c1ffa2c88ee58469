//! Knows which handlers wait for a call to their own server, so that the Scheduler can tell a deadlock from a long wait.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::transport::Address;

/// A handler's connection, and its call's serial number there.
pub(super) type HandlerId = (u64, u64);

#[derive(Debug)]
pub(super) struct SelfCalls {
    address: Address,
    port: Option<u16>,
    /// How many each handler has in flight.
    in_flight: Mutex<HashMap<HandlerId, usize>>,
}

/// A handler's call to its own server, which is counted until this is dropped.
pub(crate) struct SelfCall {
    calls: Arc<SelfCalls>,
    handler: HandlerId,
}

impl SelfCalls {
    pub(super) fn new(address: Address) -> Arc<Self> {
        Arc::new(Self { port: port(&address), address, in_flight: Mutex::default() })
    }

    pub(super) fn handlers(&self) -> usize {
        lock(&self.in_flight).len()
    }

    /// A host has many names, so any server on the same port is taken for this one.
    pub(super) fn begin(self: &Arc<Self>, handler: HandlerId, called: &Address) -> Option<SelfCall> {
        let is_own = |server: &Address| *server == self.address || (self.port.is_some() && port(server) == self.port);
        let is_called = if called.is_list() { called.servers().iter().any(is_own) } else { is_own(called) };
        is_called.then(|| {
            *lock(&self.in_flight).entry(handler).or_default() += 1;
            SelfCall { calls: self.clone(), handler }
        })
    }
}

impl Drop for SelfCall {
    fn drop(&mut self) {
        let mut in_flight = lock(&self.calls.in_flight);
        if let Some(count @ 2..) = in_flight.remove(&self.handler) {
            in_flight.insert(self.handler, count - 1);
        }
    }
}

fn port(address: &Address) -> Option<u16> {
    address.host_and_port().map(|(_, port)| port)
}
