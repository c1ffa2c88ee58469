//! Three servers, the network in front of them, and what goes wrong with either.

use std::sync::Arc;
use std::time::Duration;

use fastrand::{bool, choice, u64, usize};
use hrpc::{Address, Members, Server};
use tokio::time::sleep;

use crate::lab::{Bench, Journal};
use crate::network::{Fault, Network, Side};

/// What the servers do while the network misbehaves.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Servers {
    /// They stop, crash and stand by, and some are too small to keep a reserve.
    Unreliable,
    /// They stay up with so many handlers, so a bystander can be promised prompt answers.
    Steady { handlers: usize },
}

pub(crate) struct World {
    pub(crate) servers: Servers,
    pub(crate) networks: [Network; 2],
    pub(crate) nodes: [Node; 3],
    /// Some of the nodes, and at times none.
    pub(crate) members: Members,
    journal: Arc<Journal>,
}

pub(crate) struct Node {
    pub(crate) address: Address,
    bench: Arc<Bench>,
    server: Option<Server>,
}

impl World {
    pub(crate) async fn new(servers: Servers) -> Self {
        let journal = Arc::<Journal>::default();
        let networks = [(); 2].map(|()| Network::default());
        for network in &networks {
            network.jitter(u64(..), any_millis([0, 5, 100]));
        }
        let node = |()| Node { address: Address::memory(), bench: Bench::new(journal.clone()), server: None };
        let nodes = [(); 3].map(node);
        let members = Members::new(nodes.iter().map(|node| &node.address));
        let mut world = Self { servers, networks, nodes, members, journal };
        for node in &mut world.nodes {
            node.start(servers).await;
        }
        world
    }

    pub(crate) async fn misbehave(&mut self) {
        if usize(..3) == 0 {
            self.members.set(self.nodes.iter().map(|node| &node.address).filter(|_| usize(..3) > 0));
        }
        let (network, node) = (&self.networks[usize(..2)], &mut self.nodes[usize(..3)]);
        let side = if bool() { Side::Client } else { Side::Server };
        match usize(..if self.servers == Servers::Unreliable { 14 } else { 9 }) {
            0 => network.cut(),
            1 | 2 => network.strike_after(side, usize(..300), Fault::Cut),
            3 => network.strike_after(side, usize(..300), Fault::Stall),
            4 => network.stall(side),
            5 => network.partition(),
            6 => network.delay_dials(any_millis([0, 0, 300, 5000])),
            7 | 8 => network.heal(),
            9 => node.bench.set_standby(bool()),
            10 => node.server = None,
            11 => node.start(self.servers).await,
            _ => {
                node.server = None;
                // A crash: its last words do not get out.
                if bool() {
                    self.networks.iter().for_each(Network::cut);
                }
                node.start(self.servers).await;
            }
        }
    }

    pub(crate) fn has_queued_calls(&self) -> bool {
        self.nodes.iter().flat_map(|node| &node.server).any(|server| server.stats().queued() > 0)
    }

    pub(crate) async fn recover(&mut self) {
        for network in &self.networks {
            network.heal();
            network.delay_dials(Duration::ZERO);
            network.jitter(0, Duration::ZERO);
        }
        for node in &mut self.nodes {
            node.bench.set_standby(false);
            node.start(self.servers).await;
        }
        self.members.set(self.nodes.iter().map(|node| &node.address));
        sleep(Duration::from_secs(120)).await;
    }

    pub(crate) async fn end(self) -> Arc<Journal> {
        drop(self.nodes);
        sleep(Duration::from_secs(60)).await;
        self.journal
    }
}

impl Node {
    /// Starts a server if there is none, with bounds that are often reached.
    async fn start(&mut self, servers: Servers) {
        if self.server.is_some() {
            return;
        }
        // The last one frees the address when it next runs.
        sleep(Duration::from_millis(1)).await;
        let builder = Server::builder()
            .handlers(any([2, 8, 1000]))
            .queue_length(any([0, 4, 1000]))
            .answer_busy(bool())
            .max_connections(any([4, 1000]))
            .input_budget(any([20_000, 1 << 20]))
            .output_budget(any([10_000, 1 << 20]))
            .retry_cache(any([4096, 1 << 20]), Duration::from_secs(600))
            .idle_timeout(any_millis([300, 60_000]))
            .stall_timeout(any_millis([2000, 30_000]))
            .shutdown_timeout(any_millis([0, 500, 30_000]));
        let builder = match servers {
            Servers::Unreliable => builder,
            Servers::Steady { handlers } => builder
                .handlers(handlers)
                .max_connections(1000)
                .input_budget(1 << 20)
                .output_budget(1 << 20)
                .idle_timeout(Duration::MAX),
        };
        self.server = Some(self.bench.serve(builder, &self.address).await);
    }
}

pub(crate) fn any<T, const N: usize>(options: [T; N]) -> T {
    choice(options).unwrap()
}

pub(crate) fn any_millis<const N: usize>(options: [u64; N]) -> Duration {
    Duration::from_millis(any(options))
}
