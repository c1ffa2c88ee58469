//! Reads from observers, with NameNodes played by handlers.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc::{Address, AlignmentContext, CallOptions, Client, ClientBuilder, Context, Error, Result, Server, StateId};
use prost::Message;
use tokio::time::{Instant, sleep, timeout};

use self::Role::*;

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Files {
    #[rpc(read_only)]
    async fn read(&self, request: ()) -> Result<()>;
    async fn write(&self, takes_seconds: u64) -> Result<()>;
}

/// What a NameNode serves.
#[hrpc::protocol(version = 1, engine = protobuf, name = "Files")]
trait Served {
    async fn read(&self, request: ()) -> Result<()>;
    async fn write(&self, takes_seconds: u64) -> Result<()>;
    async fn msync(&self, request: ()) -> Result<()>;
    #[rpc(name = "getHAServiceState")]
    async fn ha_state(&self, request: ()) -> Result<u32>;
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Active,
    Standby,
    Observer,
    FarBehind,
    /// It holds reads back for ever.
    Stuck,
    /// It leaves reads to the active.
    Deferring,
}

const RETRY_ON_ACTIVE: &str = "org.apache.hadoop.ipc.ObserverRetryOnActiveException";

struct Cluster {
    roles: Mutex<[Role; 3]>,
    /// Zero turns the state context off.
    last_id: AtomicI64,
    /// Each call: the node, the method, and the caller's state id.
    log: Mutex<Vec<String>>,
}

struct Node(usize, Arc<Cluster>);

impl Node {
    fn enter(&self, method: &str) -> Role {
        let (context, Self(node, cluster)) = (Context::current().unwrap(), self);
        let seen = context.state_id().id.map_or(String::new(), |id| format!("@{id}"));
        cluster.log.lock().unwrap().push(format!("{node}.{method}{seen}"));
        self.answer_with_state();
        cluster.roles.lock().unwrap()[*node]
    }

    fn answer_with_state(&self) {
        if let id @ 1.. = self.1.last_id.load(Relaxed) {
            Context::current().unwrap().set_state_id(StateId::new(id));
        }
    }

    fn enter_as_active(&self, method: &str) -> Result<()> {
        match self.enter(method) {
            Role::Active => Ok(()),
            Role::Standby => Err(Error::standby("standby")),
            _ => Err(Error::new(RETRY_ON_ACTIVE, "observer")),
        }
    }
}

#[hrpc::async_trait]
impl Served for Node {
    async fn read(&self, (): ()) -> Result<()> {
        match self.enter("read") {
            Role::Active | Role::Observer => Ok(()),
            Role::Standby => Err(Error::standby("standby")),
            Role::FarBehind => Err(Error::busy("too far behind")),
            Role::Stuck => std::future::pending().await,
            Role::Deferring => Err(Error::new(RETRY_ON_ACTIVE, "no block locations")),
        }
    }

    async fn write(&self, takes_seconds: u64) -> Result<()> {
        self.enter_as_active("write")?;
        self.1.last_id.fetch_add(1, Relaxed);
        sleep(Duration::from_secs(takes_seconds)).await;
        self.answer_with_state();
        Ok(())
    }

    async fn msync(&self, (): ()) -> Result<()> {
        self.enter_as_active("msync")
    }

    async fn ha_state(&self, (): ()) -> Result<u32> {
        Ok(if self.enter("state") == Role::Standby { 2 } else { 3 })
    }
}

struct Rig {
    cluster: Arc<Cluster>,
    servers: Vec<Server>,
    client: Client,
    files: FilesClient,
}

impl Rig {
    async fn new(roles: [Role; 3], client: ClientBuilder) -> Self {
        let cluster = Arc::new(Cluster { roles: Mutex::new(roles), last_id: AtomicI64::new(5), log: Mutex::default() });
        let mut servers = Vec::new();
        for node in 0..3 {
            let builder = Server::builder().serve(ServedServer::new(Node(node, cluster.clone())));
            servers.push(builder.bind(Address::memory()).await.unwrap());
        }
        let client = client.build();
        let files = client.lazy_proxy(Address::failover(servers.iter().map(Server::local_addr)).observer_reads());
        Self { cluster, servers, client, files }
    }

    /// The calls that the servers have got since this was last asked.
    fn log(&self) -> String {
        std::mem::take(&mut *self.cluster.log.lock().unwrap()).join(" ")
    }

    async fn read(&self) -> String {
        self.files.read(()).await.unwrap();
        self.log()
    }

    fn set_roles(&self, roles: [Role; 3]) {
        *self.cluster.roles.lock().unwrap() = roles;
    }
}

#[tokio::test(start_paused = true)]
async fn reads_go_to_an_observer_after_one_msync_and_carry_the_clients_own_writes() {
    let rig = Rig::new([Observer, Active, Standby], Client::builder()).await;
    assert_eq!(rig.read().await, "0.msync 1.msync 2.read@5 0.read@5");
    rig.files.write(0).await.unwrap();
    assert_eq!(rig.read().await, "1.write@5 0.read@6");

    // Another proxy of the client knows the write too, though its list has another order.
    let list = Address::failover([1, 0, 2].map(|node| rig.servers[node].local_addr())).observer_reads();
    rig.client.lazy_proxy::<dyn Files>(list).read(()).await.unwrap();
    assert_eq!(rig.log(), "0.read@6");
}

#[tokio::test(start_paused = true)]
async fn reads_that_start_together_share_the_msync() {
    let rig = Rig::new([Active, Observer, Observer], Client::builder()).await;
    tokio::try_join!(rig.files.read(()), rig.files.read(())).unwrap();
    assert_eq!(rig.log(), "0.msync 1.read@5 1.read@5");
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_answer_was_not_awaited_is_read_too() {
    let rig = Rig::new([Active, Observer, Observer], Client::builder()).await;
    rig.read().await;
    timeout(Duration::from_secs(1), rig.files.write(10)).await.unwrap_err();
    assert_eq!(rig.read().await, "0.write@5 0.msync@5 1.read@6");
}

#[tokio::test(start_paused = true)]
async fn the_auto_msync_period_bounds_how_old_a_read_may_be() {
    let (synced, unsynced) = ("0.msync@5 1.read@9", "1.read@5");
    for (period, pause, expected) in [(0, 0, synced), (10, 9, unsynced), (10, 11, synced), (u64::MAX, 3600, unsynced)] {
        let client = Client::builder().auto_msync_period(Duration::from_secs(period));
        let rig = Rig::new([Active, Observer, Observer], client).await;
        rig.read().await;
        rig.cluster.last_id.store(9, Relaxed);
        sleep(Duration::from_secs(pause)).await;
        assert_eq!(rig.read().await, expected, "{pause} s of {period}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_observer_that_is_behind_or_refuses_passes_the_read_to_the_next_and_then_to_the_active() {
    for (role, seconds) in [(FarBehind, 0), (Standby, 0), (Stuck, 10)] {
        let (rig, start) = (Rig::new([Active, role, Observer], Client::builder()).await, Instant::now());
        assert_eq!(rig.read().await, "0.msync 1.read@5 2.read@5");
        assert_eq!((start.elapsed().as_secs(), &*rig.read().await), (seconds, "2.read@5"));
        rig.servers[2].shutdown().await;
        assert_eq!(rig.read().await, "0.read@5");
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_that_only_the_active_can_answer_goes_straight_there_and_the_observer_stays_in_use() {
    let rig = Rig::new([Active, Deferring, Observer], Client::builder()).await;
    assert_eq!(rig.read().await, "0.msync 1.read@5 0.read@5");
    assert_eq!(rig.read().await, "1.read@5 0.read@5");
}

#[tokio::test(start_paused = true)]
async fn a_standby_gets_no_more_reads_until_it_says_that_it_is_an_observer() {
    let rig = Rig::new([Active, Standby, Observer], Client::builder()).await;
    rig.read().await;
    for (roles, expected) in [([Active, Standby, Observer], "2.read@5"), ([Active, Observer, Observer], "1.read@5")] {
        rig.set_roles(roles);
        sleep(Duration::from_secs(10)).await;
        rig.files.read(()).await.unwrap();
        sleep(Duration::from_millis(1)).await;
        assert!(["1.state 2.read@5", "2.read@5 1.state"].contains(&&*rig.log()));
        assert_eq!(rig.read().await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn with_the_state_context_off_the_active_serves_reads() {
    let rig = Rig::new([Observer, Active, Observer], Client::builder()).await;
    rig.cluster.last_id.store(0, Relaxed);
    assert_eq!(rig.read().await, "0.msync 1.msync 1.read");
}

/// Hadoop's `RouterFederatedStateProto`.
#[derive(Message)]
struct Federated {
    #[prost(btree_map = "string, int64", tag = 1)]
    ids: std::collections::BTreeMap<String, i64>,
}

fn federated<const N: usize>(ids: [(&str, i64); N]) -> StateId {
    let mut state = StateId::default();
    state.federated =
        Some(Federated { ids: ids.map(|(name, id)| (name.to_owned(), id)).into() }.encode_to_vec().into());
    state
}

#[tokio::test]
async fn a_routers_federated_state_travels_both_ways_and_is_merged_by_namespace() {
    let router = Server::builder().serve_raw(|_| async {
        let context = Context::current().unwrap();
        assert_eq!(*context.state_id(), federated([("a", 7), ("b", 2)]));
        context.set_state_id(federated([("a", 6), ("b", 3), ("c", 1)]));
        Ok(bytes::Bytes::new())
    });
    let router = router.bind(Address::memory()).await.unwrap();
    let files: FilesClient = Client::new().lazy_proxy(router.local_addr());
    let seen = AlignmentContext::new(federated([("a", 7), ("b", 2)]));
    CallOptions::new().alignment(&seen).scope(files.read(())).await.unwrap();
    assert_eq!(seen.get(), federated([("a", 7), ("b", 3), ("c", 1)]));
}
