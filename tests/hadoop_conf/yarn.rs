//! `yarn-site.xml`. The interop suite compares the addresses with Java's, and has the tickets.

use std::io;
use std::sync::{Arc, Mutex};

use hrpc::transport::{Connector, Stream};
use hrpc::{Address, Context, ErrorKind, HadoopConf, Result, YarnService};
use tokio::time::Instant;

use crate::cases::{Case, set};
use crate::complaint;

const HA: [(&str, &str); 4] = [
    ("yarn.resourcemanager.ha.enabled", "true"),
    ("yarn.resourcemanager.ha.rm-ids", "one, two"),
    ("yarn.resourcemanager.hostname.one", "a"),
    ("yarn.resourcemanager.hostname.two", "b"),
];

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Mirror {
    async fn caller(&self, _nothing: ()) -> Result<String> {
        Ok(Context::current().unwrap().user().unwrap().name().to_owned())
    }
}

/// Refuses every dial, and notes its host.
#[derive(Clone, Default)]
struct Down(Arc<Mutex<String>>);

impl Mirror for Down {}

#[hrpc::async_trait]
impl Connector for Down {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        self.0.lock().unwrap().push_str(&address.host_and_port().unwrap().0);
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

fn case(settings: &[(&str, &str)]) -> Case {
    Case::new("YARN").file("yarn-site.xml", &String::from_iter(settings.iter().map(|(key, value)| set(key, value))))
}

fn read(case: Case) -> HadoopConf {
    let dir = tempfile::tempdir().unwrap();
    case.write(dir.path());
    HadoopConf::from_dir(dir.path()).unwrap()
}

/// The hosts that one call dials while all are down, and for how many seconds.
async fn dials(service: YarnService, settings: &[(&str, &str)]) -> (String, u64) {
    let (network, start) = (Down::default(), Instant::now());
    let (builder, address) = read(case(settings)).resource_manager(service).unwrap();
    let error = builder.connector(network.clone()).build().lazy_proxy::<dyn Mirror>(address).caller(()).await;
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Connect);
    (network.0.lock().unwrap().clone(), start.elapsed().as_secs())
}

#[test]
fn each_service_has_its_key_and_its_default_port() {
    use YarnService::*;
    let addresses = |settings: &[(&str, &str)]| {
        let conf = read(case(settings));
        [Client, Scheduler, Admin, Tracker].map(|service| conf.resource_manager(service).unwrap().1.to_string())
    };
    assert_eq!(addresses(&[]), ["localhost:8032", "localhost:8030", "localhost:8033", "localhost:8031"]);
    let lone = [
        ("host", "rm"),
        ("yarn.resourcemanager.hostname", "${host}"),
        ("yarn.resourcemanager.address", "other:1"),
        ("yarn.resourcemanager.admin.address", "bare"),
    ];
    assert_eq!(addresses(&lone), ["other:1", "rm:8030", "bare:8033", "rm:8031"]);
    let pair = [&HA[..], &lone, &[("yarn.resourcemanager.scheduler.address.two", "c:2")]].concat();
    assert_eq!(addresses(&pair), ["[a:8032, b:8032]", "[a:8030, c:2]", "[a:8033, b:8033]", "[a:8031, b:8031]"]);
}

#[test]
fn a_broken_setting_is_named() {
    for (settings, expected) in [
        (&HA[..1], "yarn.resourcemanager.ha.rm-ids is not set in DIR/yarn-site.xml"),
        (&HA[..3], "names two, which has no address: yarn.resourcemanager.hostname.two is not set"),
        (&[("yarn.resourcemanager.address", "rm:port")], "yarn.resourcemanager.address: cannot use the address"),
        (&[("yarn.resourcemanager.connect.max-wait.ms", "-2")], "yarn.resourcemanager.connect.max-wait.ms: "),
    ] {
        let complaint = complaint(case(settings), |conf| conf.resource_manager(YarnService::Client));
        assert!(complaint.contains(expected), "{complaint}");
    }
}

#[test]
fn the_file_changes_nothing_for_a_client_of_hdfs() {
    let core = set("fs.defaultFS", "hdfs://nn:1");
    let conf =
        read(case(&[("fs.defaultFS", "hdfs://other:2"), ("ipc.client.ping", "perhaps"), ("yarn.a", "1")]).core(&core));
    assert_eq!(conf.default_namenode().unwrap().1.to_string(), "nn:1");
    assert_eq!(conf.get("yarn.a").unwrap().unwrap(), "1");
    assert!(conf.resource_manager(YarnService::Client).unwrap_err().to_string().contains("ipc.client.ping"));

    let later = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&later, format!("<configuration>{}</configuration>", set("ipc.client.ping", "true"))).unwrap();
    assert!(conf.with_file(&later).unwrap().resource_manager(YarnService::Client).is_ok());

    let conf = read(Case::new("cut short").core(&core).bytes("yarn-site.xml", "<configuration>"));
    assert!(conf.default_namenode().is_ok());
    assert!(conf.resource_manager(YarnService::Client).unwrap_err().to_string().contains("yarn-site.xml"));
}

#[tokio::test(start_paused = true)]
async fn a_call_waits_as_long_as_yarn_says() {
    let lone = ("yarn.resourcemanager.hostname", "a");
    let (hosts, seconds) = dials(YarnService::Client, &[lone]).await;
    assert!((20..=31).contains(&hosts.len()) && (600..=960).contains(&seconds), "{hosts} {seconds}");
    let (hosts, seconds) = dials(YarnService::Client, &HA).await;
    assert!(hosts.starts_with("abab") && (600..=960).contains(&seconds), "{hosts} {seconds}");

    let short = [
        lone,
        ("yarn.resourcemanager.connect.max-wait.ms", "30000"),
        ("yarn.resourcemanager.connect.retry-interval.ms", "10000"),
        ("yarn.nodemanager.resourcemanager.connect.max-wait.ms", "0"),
    ];
    assert_eq!(dials(YarnService::Client, &short).await.0, "aaaa");
    assert_eq!(dials(YarnService::Tracker, &short).await, ("a".into(), 0));
    assert_eq!(dials(YarnService::Client, &[&HA[..], &short].concat()).await.0, "abab");

    let counted = [
        ("yarn.resourcemanager.connect.max-wait.ms", "-1"),
        ("yarn.client.failover-max-attempts", "4"),
        ("yarn.client.failover-sleep-base-ms", "1000000"),
        ("yarn.client.failover-sleep-max-ms", "1000000"),
    ];
    let (hosts, seconds) = dials(YarnService::Client, &[&HA[..], &counted].concat()).await;
    assert!(hosts == "ababa" && seconds >= 1500, "{hosts} {seconds}");
}

#[cfg(feature = "tokens")]
#[tokio::test]
async fn each_service_is_shown_its_own_token() {
    use hrpc::security::{Authenticator, DelegationTokens, Protection, Token, Tokens};

    let manager = Arc::new(DelegationTokens::new("ANY"));
    let issue = |kind, owner: &str, service: &str| {
        let token = manager.issue(&owner.into(), "yarn").unwrap();
        Token::new(kind, token.identifier(), token.password()).with_service(service)
    };
    let authenticator = Authenticator::new().tokens(manager.clone()).protection([Protection::Authentication]);
    let server = hrpc::Server::builder().authenticator(authenticator).serve(MirrorServer::new(Down::default()));
    let server = server.bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr().to_string();
    let tokens = Tokens::from_iter([
        issue("RM_DELEGATION_TOKEN", "alice", &format!("127.0.0.1:1,{address}")),
        issue("RM_DELEGATION_TOKEN", "bob", "127.0.0.1:2"),
        issue("YARN_AM_RM_TOKEN", "attempt", ""),
    ]);
    let keys = ["address", "scheduler.address", "admin.address"].map(|key| format!("yarn.resourcemanager.{key}"));
    let conf = read(case(&keys.each_ref().map(|key| (&**key, &*address)))).with_tokens(tokens);
    let caller = async |service| {
        let (builder, address) = conf.resource_manager(service).unwrap();
        builder.build().lazy_proxy::<dyn Mirror>(address).caller(()).await
    };
    assert_eq!(caller(YarnService::Client).await.unwrap(), "alice");
    assert_eq!(caller(YarnService::Scheduler).await.unwrap(), "attempt");
    assert_eq!(caller(YarnService::Admin).await.unwrap_err().kind(), ErrorKind::Unauthorized);
}
