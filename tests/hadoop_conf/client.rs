//! The client that the settings describe.

use std::future::pending;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc::transport::{Connector, Stream};
use hrpc::{Address, ClientBuilder, ErrorKind, HadoopConf, Server};
use tokio::time::Instant;

use crate::cases::{Case, set};
use crate::complaint;

const PAIR: [(&str, &str); 5] = [
    ("dfs.nameservices", " pair ,\n lone"),
    ("dfs.ha.namenodes.pair", "a, b"),
    ("dfs.namenode.rpc-address.pair.a", "a:1"),
    ("dfs.namenode.rpc-address.pair.b", "b:2"),
    ("dfs.namenode.rpc-address.lone", "c:3"),
];

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Text {
    async fn echo(&self, text: String) -> hrpc::Result<String>;
}

/// Never answers an empty text.
struct Echo;

#[hrpc::async_trait]
impl Text for Echo {
    async fn echo(&self, text: String) -> hrpc::Result<String> {
        match &*text {
            "" => pending().await,
            "long" => Ok(text.repeat(1000)),
            _ => Ok(text),
        }
    }
}

/// Leads every dial to `server`, or refuses it, and notes the host that was meant.
#[derive(Clone, Default)]
pub(crate) struct Network {
    server: Option<Address>,
    dials: Arc<Mutex<String>>,
}

impl Network {
    pub(crate) fn to(server: &Server) -> Self {
        Self { server: Some(server.local_addr()), ..Self::default() }
    }
}

#[hrpc::async_trait]
impl Connector for Network {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        self.dials.lock().unwrap().push_str(&address.host_and_port().unwrap().0);
        Stream::connect(self.server.as_ref().ok_or(io::ErrorKind::ConnectionRefused)?).await
    }
}

pub(crate) fn case(settings: &[(&str, &str)]) -> Case {
    Case::new("a client").core(&PAIR.iter().chain(settings).map(|(key, value)| set(key, value)).collect::<String>())
}

pub(crate) fn conf(settings: &[(&str, &str)]) -> HadoopConf {
    let dir = tempfile::tempdir().unwrap();
    case(settings).write(dir.path());
    HadoopConf::from_dir(dir.path()).unwrap()
}

fn proxy((builder, address): (ClientBuilder, Address), network: &Network) -> TextClient {
    builder.connector(network.clone()).build().lazy_proxy(address)
}

async fn serving(name: &str, settings: &[(&str, &str)]) -> (Server, Network, TextClient) {
    let server = Server::builder().serve(TextServer::new(Echo)).bind(Address::memory()).await.unwrap();
    let network = Network::to(&server);
    let proxy = proxy(conf(settings).namenode(name).unwrap(), &network);
    (server, network, proxy)
}

/// The hosts that one call dials while all are down, and for how many seconds.
async fn dials(name: &str, settings: &[(&str, &str)]) -> (String, u64) {
    let (network, start) = (Network::default(), Instant::now());
    let error = proxy(conf(settings).namenode(name).unwrap(), &network).echo("a".into()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Connect);
    (network.dials.lock().unwrap().clone(), start.elapsed().as_secs())
}

#[test]
fn a_name_is_a_nameservice_or_a_server() {
    for (name, address) in [
        ("pair", "[a:1, b:2]"),
        ("HDFS://alice@pair/user/a:b", "[a:1, b:2]"),
        ("hdfs://pair:8020", "[a:1, b:2]"),
        ("lone", "c:3"),
        ("lone:8020", "lone:8020"),
        ("nn:9000", "nn:9000"),
        ("hdfs://nn/", "nn:8020"),
        ("hdfs://[::1]", "[::1]:8020"),
    ] {
        let conf = conf(&[("fs.defaultFS", name)]);
        for found in
            [conf.namenode(name), conf.default_namenode(), conf.namenode("hdfs:///a"), conf.namenode("hdfs:/a")]
        {
            assert_eq!(found.unwrap().1.to_string(), address, "{name}");
        }
    }
    assert_eq!(conf(&[("fs.default.name", "nn")]).default_namenode().unwrap().1.to_string(), "nn:8020");
}

#[test]
fn a_mount_table_is_refused_by_name_and_its_clusters_can_still_be_named() {
    const FALLBACK: &str = "fs.viewfs.mounttable.pair.linkFallback";
    const LINK: (&str, &str) = ("fs.viewfs.mounttable.pair.link./logs", "hdfs://lone/logs");
    for class in ["hdfs.ViewDistributedFileSystem", "fs.viewfs.ViewFileSystemOverloadScheme"] {
        let class = ("fs.hdfs.impl", &*format!("org.apache.hadoop.{class}"));
        for mount in [LINK, (FALLBACK, "hdfs://lone/"), ("fs.viewfs.mounttable.path", "file:///tables")] {
            let settings = [class, mount, ("fs.defaultFS", "hdfs://pair")];
            for name in ["hdfs://pair/logs", "hdfs://pair:8020", "hdfs:///logs"] {
                let complaint = complaint(case(&settings), |conf| conf.namenode(name));
                assert!(complaint.contains(":8: fs.hdfs.impl: ") && complaint.contains(mount.0), "{complaint}");
            }
            assert_eq!(conf(&settings).namenode("pair").unwrap().1.to_string(), "[a:1, b:2]");
        }
        assert!(conf(&[class, (FALLBACK, "hdfs://pair/")]).namenode("hdfs://pair").is_ok());
        assert!(conf(&[class, LINK]).namenode("hdfs://lone").is_ok());
    }
    assert!(conf(&[LINK]).namenode("hdfs://pair/logs").is_ok());
}

#[test]
fn a_name_that_stands_for_all_namenodes_is_looked_up() {
    let mut settings =
        vec![("dfs.namenode.rpc-address.lone", "localhost:3"), ("dfs.client.failover.resolve-needed.lone", "true")];
    let found = conf(&settings).namenode("lone").unwrap().1.to_string();
    assert!(found.starts_with('[') && found.contains("127.0.0.1:3"), "{found}");
    settings.push(("dfs.client.failover.resolver.impl.lone", "com.example.Consul"));
    assert!(complaint(case(&settings), |conf| conf.namenode("lone")).contains("resolver.impl.lone: hrpc finds"));
}

#[test]
fn the_order_is_random_only_where_that_is_set() {
    let is_random = |settings| {
        let conf = conf(settings);
        (0..64).any(|_| conf.namenode("pair").unwrap().1.to_string() == "[b:2, a:1]")
    };
    assert!(!is_random(&[]));
    assert!(is_random(&[("dfs.client.failover.random.order", "true")]));
    assert!(!is_random(&[
        ("dfs.client.failover.random.order", "true"),
        ("dfs.client.failover.random.order.pair", "false")
    ]));
}

#[test]
fn a_missing_or_broken_setting_is_named_with_its_file() {
    for (name, setting, expected) in [
        ("hdfs:///", ("a", "1"), "fs.defaultFS is not set in DIR/core-site.xml"),
        ("hdfs:///", ("fs.defaultFS", "file:///"), "DIR/core-site.xml:8: fs.defaultFS: only hdfs:// has a NameNode"),
        ("hdfs:///", ("fs.defaultFS", "hdfs://${nn}"), "DIR/core-site.xml:8: fs.defaultFS: cannot use the address"),
        ("pear", ("a", "1"), "\"pear\" has no port, and dfs.nameservices does not list it at DIR/core-site.xml:2"),
        ("hdfs://pair", ("dfs.nameservices", "other"), "dfs.nameservices does not list it at DIR/core-site.xml:8"),
        ("pair", ("dfs.ha.namenodes.pair", "c,d"), "dfs.namenode.rpc-address.pair.c is not set in DIR/core-site.xml"),
        ("other", ("dfs.nameservices", "other"), "dfs.ha.namenodes.other names no NameNode"),
        ("pair", ("dfs.namenode.rpc-address.pair.b", "b"), ":8: dfs.namenode.rpc-address.pair.b: cannot use the"),
        ("hdfs://pair:9000", ("a", "1"), "at DIR/core-site.xml:2, and a nameservice has no port 9000"),
        ("pair", ("dfs.namenode.rpc-address.auxiliary-ports.pair.a", "x"), "auxiliary-ports.pair.a: cannot use the"),
        ("hdfs://pair", ("fs.hdfs.impl", "com.example.Shim"), ":8: fs.hdfs.impl: Shim chooses the servers"),
        ("nn:1", ("ipc.client.rpc-timeout.ms", "soon"), ":8: ipc.client.rpc-timeout.ms: \"soon\" is not a time"),
    ] {
        let complaint = complaint(case(&[setting]), |conf| conf.namenode(name));
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_ends_when_hadoops_would() {
    const TIMEOUT: &str = "ipc.client.rpc-timeout.ms";
    for (settings, seconds) in [
        (&[][..], Some(60)),
        (&[(TIMEOUT, "7000")], Some(7)),
        (&[(TIMEOUT, "2m")], Some(120)),
        (&[(TIMEOUT, "0")], None),
        (&[(TIMEOUT, "-1")], None),
        (&[(TIMEOUT, "0"), ("ipc.client.ping", "false"), ("ipc.ping.interval", "9000")], Some(9)),
        (&[(TIMEOUT, "0"), ("ipc.client.ping", "false")], Some(60)),
    ] {
        let ((_server, _, proxy), start) = (serving("c:3", settings).await, Instant::now());
        let outcome = tokio::time::timeout(Duration::from_secs(1000), proxy.echo(String::new())).await.ok();
        let ending = outcome.map(|outcome| (outcome.unwrap_err().kind(), start.elapsed().as_secs()));
        assert_eq!(ending, seconds.map(|seconds| (ErrorKind::Timeout, seconds)), "{settings:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn idle_connections_and_replies_keep_to_their_limits() {
    let settings = [("ipc.client.connection.maxidletime", "2000"), ("ipc.maximum.response.length", "1000")];
    let (_server, network, proxy) = serving("c:3", &settings).await;
    for (pause, dials) in [(0, "c"), (1, "c"), (3, "cc")] {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        proxy.echo("a".into()).await.unwrap();
        assert_eq!(*network.dials.lock().unwrap(), dials);
    }
    assert_eq!(proxy.echo("long".into()).await.unwrap_err().kind(), ErrorKind::Limit);
}

#[tokio::test(start_paused = true)]
async fn one_server_is_dialled_as_often_as_set() {
    let settings = [("ipc.client.connect.max.retries", "3"), ("ipc.client.connect.retry.interval", "4000")];
    let (hosts, seconds) = dials("lone", &settings).await;
    assert!(hosts == "cccc" && (6..18).contains(&seconds), "{hosts} in {seconds} s");
    assert_eq!(dials("lone", &[("ipc.client.connect.max.retries", "0")]).await.0, "c");
}

#[tokio::test(start_paused = true)]
async fn a_pair_is_tried_as_often_and_as_slowly_as_set() {
    let settings = [
        ("ipc.client.connect.max.retries", "50"),
        ("dfs.client.failover.max.attempts", "4"),
        ("dfs.client.failover.sleep.base.millis", "4000"),
        ("dfs.client.failover.sleep.max.millis", "4000"),
    ];
    let (hosts, seconds) = dials("pair", &settings).await;
    assert!(hosts == "ababa" && (6..18).contains(&seconds), "{hosts} in {seconds} s");
    let settings = [("dfs.client.failover.max.attempts", "1"), ("dfs.client.failover.connection.retries", "1")];
    assert_eq!(dials("pair", &settings).await.0, "aabb");
}

#[tokio::test(start_paused = true)]
async fn a_call_with_no_deadline_gives_up_after_hadoops_count_of_failovers() {
    let (hosts, seconds) = dials("pair", &[("ipc.client.rpc-timeout.ms", "0")]).await;
    assert!(hosts.len() == 16 && seconds > 70, "{hosts} in {seconds} s");
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Slow {
    #[rpc(idempotent)]
    async fn wait(&self, seconds: u64) -> hrpc::Result<()> {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        Ok(())
    }
}

impl Slow for Echo {}

/// Host `a` accepts connections and never reads, if it `is_frozen`. Any other leads to `server`.
struct FirstHost {
    is_frozen: bool,
    server: Address,
    held: Mutex<Vec<tokio::io::DuplexStream>>,
}

#[hrpc::async_trait]
impl Connector for FirstHost {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        if !self.is_frozen || address.host_and_port().unwrap().0 != "a" {
            return Stream::connect(&self.server).await;
        }
        let (near, far) = tokio::io::duplex(1 << 16);
        self.held.lock().unwrap().push(far);
        Ok(Stream::new(near))
    }
}

/// How a new client's call of `takes` seconds ends, and after how many.
async fn first_call(name: &str, settings: &[(&str, &str)], is_frozen: bool, takes: u64) -> (Option<ErrorKind>, u64) {
    let server = Server::builder().serve(SlowServer::new(Echo)).bind(Address::memory()).await.unwrap();
    let (builder, address) = conf(settings).namenode(name).unwrap();
    let client =
        builder.connector(FirstHost { is_frozen, server: server.local_addr(), held: Mutex::default() }).build();
    let (slow, start) = (client.proxy::<dyn Slow>(address).await.unwrap(), Instant::now());
    (slow.wait(takes).await.err().map(|error| error.kind()), start.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn a_nameservice_gets_past_a_frozen_first_namenode() {
    let limited = [("ipc.client.rpc-timeout.ms", "2000")];
    assert_eq!(first_call("pair", &limited, true, 0).await, (None, 2));
    assert_eq!(first_call("pair", &[], true, 0).await, (None, 15));
    assert_eq!(first_call("pair", &limited, false, 3).await, (Some(ErrorKind::Timeout), 6));
    assert_eq!(first_call("a:1", &limited, true, 0).await, (Some(ErrorKind::Timeout), 2));
}

#[tokio::test(start_paused = true)]
async fn with_no_timeout_set_a_nameservice_still_answers_a_call_that_takes_a_minute() {
    assert_eq!(first_call("pair", &[], false, 59).await, (None, 15 + 30 + 59));
}

#[test]
fn the_proxy_provider_turns_observer_reads_on() {
    let plain = Address::failover(["a:1", "b:2"]);
    for (provider, expected) in [
        ("ConfiguredFailoverProxyProvider", plain.clone()),
        ("ObserverReadProxyProvider", plain.clone().observer_reads()),
        ("RouterObserverReadConfiguredFailoverProxyProvider", plain.clone().observer_reads()),
    ] {
        let class = format!("org.apache.hadoop.hdfs.server.namenode.ha.{provider}");
        let period = ("dfs.client.failover.observer.auto-msync-period.pair", "-1");
        let conf = conf(&[("dfs.client.failover.proxy.provider.pair", &class), period]);
        assert!(conf.namenode("pair").unwrap().1 == expected, "{provider}");
    }
    assert!(plain != plain.clone().observer_reads());
}
