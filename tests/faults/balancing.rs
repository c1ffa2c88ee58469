//! Calls to a set of equivalent servers.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use hrpc::transport::{Connector, Stream};
use hrpc::{Error, Members, async_trait};

use crate::frozen::Troubled;
use crate::lab::LabClient;
use crate::rig::*;

/// Three places for servers, and a proxy that balances over them through the network of `rig`.
fn cluster(rig: &Rig, client: ClientBuilder) -> ([Rig; 3], Arc<dyn Lab>) {
    let nodes = [(); 3].map(|()| rig.another());
    let lab = rig.lab_at(&rig.client(client), Address::balanced(nodes.iter().map(|node| &node.address)));
    (nodes, lab)
}

async fn serve(nodes: &[Rig]) -> Vec<Server> {
    let mut servers = Vec::new();
    for node in nodes {
        servers.push(node.serve(Server::builder()).await);
    }
    servers
}

/// How `count` calls by one caller, 10 ms apart, spread over `nodes`. None may fail or wait.
async fn spread(lab: &Arc<dyn Lab>, nodes: &[Rig; 3], count: usize) -> [usize; 3] {
    static NEXT_ID: AtomicI64 = AtomicI64::new(1000);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    for _ in 0..count {
        let (result, took) = timed(lab.plain(id, 0)).await;
        assert_eq!((result.unwrap(), took), (id, millis(0)));
        sleep(millis(10)).await;
    }
    nodes.each_ref().map(|node| node.journal.runs(id))
}

/// Leaves time for every server that is there to be found, and then gives the spread of 30 calls.
async fn settled(lab: &Arc<dyn Lab>, nodes: &[Rig; 3]) -> [usize; 3] {
    spread(lab, nodes, 200).await;
    spread(lab, nodes, 30).await
}

/// A server whose calls each take `millis` more.
fn delaying(millis: &Arc<AtomicI64>) -> hrpc::ServerBuilder {
    let delay = millis.clone();
    Server::builder().before_call(move |call| {
        let delay = crate::rig::millis(delay.load(Ordering::Relaxed).cast_unsigned());
        async move {
            sleep(delay).await;
            Ok(call)
        }
    })
}

#[apply(every_dialect)]
async fn a_single_caller_loads_all_evenly(rig: Rig) {
    let (nodes, lab) = cluster(&rig, Client::builder());
    let _servers = serve(&nodes).await;
    assert_eq!(settled(&lab, &nodes).await, [10; 3]);
}

#[apply(every_dialect)]
async fn load_follows_calls_in_flight(rig: Rig) {
    let (nodes, lab) = cluster(&rig, Client::builder());
    let _servers = serve(&nodes).await;
    settled(&lab, &nodes).await;
    let _long = start!(lab.plain(1, FOR_EVER));
    settle().await;
    let busy = nodes.iter().position(|node| node.journal.runs(1) == 1).unwrap();
    assert_eq!(spread(&lab, &nodes, 30).await[busy], 0);
}

#[apply(every_dialect)]
async fn a_replica_fifty_times_slower_gets_under_a_tenth_until_it_recovers(rig: Rig) {
    for callers in [1, 4, 64] {
        let (nodes, lab) = cluster(&rig, Client::builder());
        let (fast, slow) = (Arc::new(AtomicI64::new(1)), Arc::new(AtomicI64::new(50)));
        let _servers = tokio::join!(
            nodes[0].serve(delaying(&fast)),
            nodes[1].serve(delaying(&fast)),
            nodes[2].serve(delaying(&slow))
        );
        let percent_to_third = async |id: i64| {
            let each = 960 / callers;
            let caller = |lab: Arc<dyn Lab>| async move {
                for _ in 0..each {
                    lab.plain(id, 0).await.unwrap();
                }
            };
            all((0..callers).map(|_| tokio::spawn(caller(lab.clone())))).await;
            nodes[2].journal.runs(id) * 100 / 960
        };
        let while_slow = percent_to_third(1).await;
        slow.store(1, Ordering::Relaxed);
        let recovered = percent_to_third(2).await;
        assert!(while_slow < 10 && recovered > 25, "{callers} callers: {while_slow}%, then {recovered}%");
    }
}

#[apply(every_dialect)]
async fn a_replica_that_is_down_or_a_standby_costs_no_call_and_is_used_again_on_its_return(rig: Rig) {
    let (nodes, lab) = cluster(&rig, no_retries());
    let _servers = serve(&nodes[1..]).await;
    assert_eq!(settled(&lab, &nodes).await, [0, 15, 15]);
    let server = nodes[0].serve(Server::builder()).await;
    assert_eq!(settled(&lab, &nodes).await, [10; 3]);
    nodes[0].bench.set_standby(true);
    assert_eq!(settled(&lab, &nodes).await[0], 0);
    nodes[0].bench.set_standby(false);
    assert_eq!(settled(&lab, &nodes).await, [10; 3]);
    server.shutdown().await;
    assert_eq!(settled(&lab, &nodes).await, [0, 15, 15]);
}

#[apply(every_dialect)]
async fn a_replica_that_accepts_and_never_reads_gets_no_call(rig: Rig) {
    let nodes = [(); 3].map(|()| rig.another());
    let _servers = serve(&nodes[1..]).await;
    let client = no_retries().dialect(rig.dialect.clone()).connector(Troubled::frozen(&nodes[0].address)).build();
    let lab = rig.lab_at(&client, Address::balanced(nodes.iter().map(|node| &node.address)));
    for _ in 0..3 {
        assert_eq!(settled(&lab, &nodes).await, [0, 15, 15]);
        sleep(seconds(10)).await;
    }
}

/// Only the connections to one server go through the network.
struct Via(Network, Address);

#[async_trait]
impl Connector for Via {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        if *address == self.1 { self.0.connect(address).await } else { Stream::connect(address).await }
    }
}

fn cluster_with_faults_of_the_first(rig: &Rig, client: ClientBuilder) -> ([Rig; 3], Arc<dyn Lab>) {
    let nodes = [(); 3].map(|()| rig.another());
    let client = client.dialect(rig.dialect.clone()).connector(Via(rig.network.clone(), nodes[0].address.clone()));
    let lab = rig.lab_at(&client.build(), Address::balanced(nodes.iter().map(|node| &node.address)));
    (nodes, lab)
}

#[apply(every_dialect)]
async fn no_call_waits_for_a_connection_while_another_is_ready(rig: Rig) {
    let (nodes, lab) = cluster_with_faults_of_the_first(&rig, no_retries());
    let _servers = serve(&nodes).await;
    rig.network.delay_dials(seconds(4));
    assert_eq!(settled(&lab, &nodes).await, [0, 15, 15]);
    sleep(seconds(6)).await;
    assert_eq!(settled(&lab, &nodes).await, [10; 3]);
}

#[apply(every_dialect)]
async fn a_replica_that_freezes_in_use_is_set_aside_within_a_second(rig: Rig) {
    let (nodes, lab) = cluster_with_faults_of_the_first(&rig, no_retries());
    let _servers = serve(&nodes).await;
    settled(&lab, &nodes).await;
    rig.network.partition();
    let _stuck: Vec<_> = (0..3).map(|_| start!(lab.plain(1, 0))).collect();
    sleep(millis(1100)).await;
    // So many that the load alone would send some to the first.
    let (results, took) = timed(all((0..30).map(|_| start!(lab.plain(2, 100))))).await;
    assert!(results.iter().all(Result::is_ok) && took == millis(100), "{took:?}");
    rig.network.heal();
    assert!(settled(&lab, &nodes).await[0] > 5);
}

#[apply(every_dialect)]
async fn busy_moves_a_call_on_and_the_policy_decides_when_all_are(rig: Rig) {
    let (nodes, lab) = cluster(&rig, no_retries());
    let busy = || Server::builder().before_call(|_| async { Err(Error::busy("full up")) });
    let _busy = (nodes[0].serve(busy()).await, nodes[1].serve(busy()).await);
    let server = nodes[2].serve(Server::builder()).await;
    assert_eq!(settled(&lab, &nodes).await, [0, 0, 30]);
    server.shutdown().await;
    settle().await;
    assert_fails(lab.plain(1, 0).await, ErrorKind::Busy, false, "full up");
}

#[apply(every_dialect)]
async fn when_all_are_down_a_call_keeps_trying_and_its_error_names_each(rig: Rig) {
    let (nodes, lab) = cluster(&rig, Client::builder());
    let error = assert_says(lab.plain(1, 0).await, "deadline");
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Connect, false));
    assert!(
        nodes.iter().all(|node| error.to_string().contains(&format!("{}: cannot connect", node.address))),
        "{error}"
    );
    assert!(rig.dials() < 300, "{}", rig.dials());

    let call = start!(lab.plain(2, 0));
    sleep(seconds(30)).await;
    let _server = nodes[1].serve(Server::builder()).await;
    let (result, took) = timed(call).await;
    assert!(result.unwrap().is_ok() && took < seconds(4), "{took:?}");
}

#[apply(every_dialect)]
async fn a_removed_member_finishes_its_calls_and_then_its_connection_closes(rig: Rig) {
    let nodes = [(); 3].map(|()| rig.another());
    let (_servers, members) = (serve(&nodes).await, Members::new([&nodes[0].address]));
    let lab = rig.lab_at(&rig.client(no_retries()), members.address());
    let call = start!(lab.plain(1, 5000));
    settle().await;
    members.set([&nodes[1].address, &nodes[2].address, &nodes[2].address]);
    assert_eq!((settled(&lab, &nodes).await, rig.network.open()), ([0, 15, 15], 3));
    assert_eq!(call.await.unwrap().unwrap(), 1);
    settle().await;
    assert_eq!(rig.network.open(), 2);

    // No call is needed for the change to be seen, and the member that stays keeps its connection.
    let dials = rig.dials();
    members.set([&nodes[2].address]);
    settle().await;
    assert_eq!((rig.network.open(), settled(&lab, &nodes).await, rig.dials()), (1, [0, 0, 30], dials));
}

#[apply(every_dialect)]
async fn with_no_members_a_call_waits_for_one_until_its_deadline(rig: Rig) {
    let (_server, members) = (rig.serve(Server::builder()).await, Members::new([""; 0]));
    let client = rig.client(Client::builder());
    let lab = rig.lab_at(&client, members.address());
    let (result, took) = timed(lab.plain(1, 0)).await;
    assert_fails(result, ErrorKind::Timeout, false, "no members");
    assert_eq!(took, seconds(60));

    let call = start!(lab.plain(2, 0));
    sleep(seconds(30)).await;
    members.set([&rig.address]);
    let (result, took) = timed(call).await;
    assert_eq!((result.unwrap().unwrap(), took), (2, millis(0)));

    members.set([""; 0]);
    let call = start!(lab.plain(3, 0));
    settle().await;
    client.shutdown();
    assert_fails(call.await.unwrap(), ErrorKind::Stopped, false, "stopped");
}

/// Stands in for DNS. The last byte of an IP address is the number of a node.
#[derive(Clone)]
struct Dns {
    nodes: Vec<Address>,
    answer: Arc<Mutex<Option<Vec<u8>>>>,
}

#[async_trait]
impl Connector for Dns {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        let Some(SocketAddr::V4(address)) = address.socket_addr() else { panic!("{address} is no IP address") };
        Stream::connect(&self.nodes[usize::from(address.ip().octets()[3])]).await
    }

    async fn look_up(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        assert_eq!(host, "lab.invalid");
        let found = self.answer.lock().unwrap().clone().ok_or(io::ErrorKind::NotFound)?;
        Ok(found.into_iter().map(|node| ([127, 0, 0, node], port).into()).collect())
    }
}

#[apply(every_dialect)]
async fn a_name_is_looked_up_again_and_a_failed_look_up_keeps_the_last_good_set(rig: Rig) {
    let nodes = [(); 3].map(|()| rig.another());
    let _servers = serve(&nodes).await;
    let dns = Dns { nodes: nodes.iter().map(|node| node.address.clone()).collect(), answer: Arc::default() };
    let address = Address::balanced_dns("lab.invalid:9");
    let lab = rig.lab_at(&no_retries().dialect(rig.dialect.clone()).connector(dns.clone()).build(), &address);
    assert_fails(lab.plain(1, 0).await, ErrorKind::Timeout, false, "cannot look up lab.invalid");
    for (answer, expected) in [
        (Some(vec![0, 1]), [15, 15, 0]),
        (None, [15, 15, 0]),
        (Some(vec![]), [15, 15, 0]),
        (Some(vec![2, 1]), [0, 15, 15]),
    ] {
        *dns.answer.lock().unwrap() = answer;
        sleep(seconds(5)).await;
        assert_eq!(settled(&lab, &nodes).await, expected);
    }
    assert_eq!(format!("{:?}", address.servers()), "[127.0.0.2:9, 127.0.0.1:9]");
}

#[tokio::test(start_paused = true)]
async fn a_repeat_for_a_retry_cache_goes_back_to_the_same_replica() {
    for rig in [Dialect::NATIVE, Dialect::V9].map(Rig::new) {
        let (nodes, lab) = cluster(&rig, Client::builder());
        let _servers = serve(&nodes).await;
        let call = start!(lab.at_most_once(1, 1000));
        settle().await;
        rig.network.cut();
        assert_eq!(call.await.unwrap().unwrap(), 1);
        assert_eq!(nodes.iter().map(|node| node.journal.runs(1)).sum::<usize>(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_gets_calls_only_once_its_on_connect_hook_has_succeeded() {
    let (rig, nodes) = (Rig::new(Dialect::NATIVE), [(); 3].map(|()| Rig::new(Dialect::NATIVE)));
    let (_servers, refused) = (serve(&nodes).await, nodes[0].address.clone());
    let client = no_retries().on_connect(move |new: hrpc::hook::NewConnection<dyn Lab>| {
        let is_refused = *new.address() == refused;
        async move { if is_refused { Err(Error::unauthorized("not there")) } else { Ok(()) } }
    });
    let client = rig.client(client);
    let lab = rig.lab_at(&client, Address::balanced(nodes.iter().map(|node| &node.address)));
    // The hook has a thread, as the protocol has a plain `fn`, so the first call takes an unknown time.
    lab.plain(1, 0).await.unwrap();
    assert_eq!(settled(&lab, &nodes).await, [0, 15, 15]);
    let hopeless = rig.lab_at(&client, Address::balanced([&nodes[0].address]));
    assert_fails(hopeless.plain(1, 0).await, ErrorKind::Unauthorized, false, "not there");
}

#[tokio::test(start_paused = true)]
async fn lists_do_not_nest_with_balanced_addresses() {
    let (pair, client) =
        (|| Address::balanced(["a:1", "b:1"]), Client::builder().connector(Network::default()).build());
    for nested in [
        Address::failover([pair()]),
        Address::balanced([pair()]),
        Address::balanced([Address::failover(["a:1"])]),
        Members::new([pair()]).address(),
    ] {
        let lab: LabClient = client.lazy_proxy(nested);
        assert_fails(lab.plain(1, 0).await, ErrorKind::Config, false, "neither hold a list nor be in one");
    }
    let servers = [Address::from("a:1"), Address::from("b:1")];
    assert_eq!([pair().servers(), Address::failover(&servers).servers()], [servers.clone(), servers.clone()]);
    assert_eq!(servers[0].servers(), servers[..1]);
}

#[tokio::test(start_paused = true)]
async fn on_native_a_rolling_restart_under_load_fails_no_call_and_ends_evenly_spread() {
    let rig = Rig::new(Dialect::NATIVE);
    let (nodes, lab) = cluster(&rig, no_retries());
    rig.network.jitter(1, millis(3));
    let mut servers = serve(&nodes).await;
    let (id, done) = (Arc::new(AtomicI64::new(1)), Arc::new(AtomicBool::new(false)));
    let callers = [(); 16].map(|()| {
        let (lab, id, done) = (lab.clone(), id.clone(), done.clone());
        tokio::spawn(async move {
            while !done.load(Ordering::Relaxed) {
                lab.plain(id.load(Ordering::Relaxed), 20).await.unwrap();
            }
        })
    });
    for (node, server) in nodes.iter().zip(&mut servers) {
        sleep(seconds(2)).await;
        server.shutdown().await;
        sleep(seconds(3)).await;
        *server = node.serve(Server::builder()).await;
    }
    sleep(seconds(2)).await;
    id.store(2, Ordering::Relaxed);
    sleep(seconds(2)).await;
    done.store(true, Ordering::Relaxed);
    all(callers).await;
    let runs = nodes.each_ref().map(|node| node.journal.runs(2));
    assert!(runs.iter().all(|runs_of_one| runs_of_one * 100 / runs.iter().sum::<usize>() >= 30), "{runs:?}");
}
