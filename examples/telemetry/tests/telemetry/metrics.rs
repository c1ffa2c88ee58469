use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use hrpc::engine::EngineKind;
use hrpc::security::{Access, Authenticator, Credentials, DelegationTokens};
use hrpc::transport::Stream;
use hrpc::{Address, Client, Dialect, Error, ErrorKind, RawCall, RetryPolicy, Server, ServerBuilder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use crate::{Desk, DeskClient, desk};

const NAP: &str = r#",protocol="Desk",method="nap""#;
const OTHER: &str = r#",protocol="_OTHER",method="_OTHER""#;

#[hrpc::protocol(version = 1, engine = writable)]
trait JavaDesk {
    async fn knock(&self) -> hrpc::Result<()>;
}

struct Scraper(PrometheusHandle);

impl Scraper {
    fn all(&self) -> BTreeMap<String, f64> {
        let text = self.0.render();
        let samples = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }

    fn admissions(&self) -> [u64; 4] {
        ["authentication_successes", "authentication_failures", "authorization_successes", "authorization_failures"]
            .map(|name| self.get(&format!("{name}_total"), "") as u64)
    }

    fn get(&self, name: &str, labels: &str) -> f64 {
        self.all()[&format!(r#"hrpc_server_{name}{{server="desk"{labels}}}"#)]
    }
}

async fn metered(builder: ServerBuilder) -> (Server, Scraper) {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _installed = metrics::set_default_local_recorder(&recorder);
    (builder.metrics("desk").bind(Address::memory()).await.unwrap(), Scraper(recorder.handle()))
}

#[tokio::test(start_paused = true)]
async fn times_queue_connections_and_bytes_follow_the_calls() {
    let (server, scraper) = metered(desk().handlers(1)).await;
    let desk = DeskClient::connect(server.local_addr()).await.unwrap();
    let gauges = || ["open_connections", "queue_length"].map(|name| scraper.get(name, ""));
    let (first, second, ()) = tokio::join!(desk.nap(3), desk.nap(2), async {
        sleep(Duration::from_secs(1)).await;
        assert_eq!(gauges(), [1.0, 1.0]);
    });
    first.and(second).unwrap();
    desk.fail().await.unwrap_err();
    server.shutdown().await;

    assert_eq!(gauges(), [0.0, 0.0]);
    let names = ["queue_time_seconds_sum", "processing_time_seconds_sum", "processing_time_seconds_count"];
    assert_eq!(names.map(|name| scraper.get(name, NAP).round()), [3.0, 5.0, 2.0]);
    assert_eq!([NAP, &NAP.replace("nap", "fail")].map(|labels| scraper.get("failed_calls_total", labels)), [0.0, 1.0]);
}

#[tokio::test(start_paused = true)]
async fn the_queue_and_each_cause_of_refusal_are_counted() {
    let builder = desk().handlers(1).queue_length(4).answer_busy(true).max_connections(2).max_connections_per_user(1);
    let (server, scraper) = metered(builder).await;
    let proxy = |user: &str| -> DeskClient {
        Client::builder().user(user).retry(RetryPolicy::never()).build().lazy_proxy(server.local_addr())
    };
    let (alice, bob) = (proxy("alice"), proxy("bob"));
    let nap = || {
        let alice = alice.clone();
        tokio::spawn(async move { alice.nap(10).await })
    };
    let settled_queue = async || {
        sleep(Duration::from_millis(1)).await;
        assert_eq!(scraper.get("queue_length", ""), server.stats().queued() as f64);
        server.stats().queued()
    };
    let refused = || {
        let count = |cause| scraper.get("refused_calls_total", &format!(r#",cause="{cause}""#)) as u64;
        ["queue_full", "user_connections", "connections", "deadline", "deadlock", "closing", "output"].map(count)
    };

    let [running, dropped, waiting] = [nap(), nap(), nap()];
    assert_eq!((settled_queue().await, refused()), (2, [0; 7]));
    assert_eq!(alice.nap(0).await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!((settled_queue().await, refused()), (2, [1, 0, 0, 0, 0, 0, 0]));
    dropped.abort();
    assert_eq!((settled_queue().await, refused()), (1, [1, 0, 0, 0, 0, 0, 0]));
    running.await.unwrap().and(waiting.await.unwrap()).unwrap();

    assert_eq!(proxy("alice").nap(0).await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!((settled_queue().await, refused()), (0, [1, 1, 0, 0, 0, 0, 0]));
    bob.nap(0).await.unwrap();
    assert_eq!(proxy("carol").nap(0).await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(refused(), [1, 1, 1, 0, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_expires_in_the_queue_leaves_it_and_is_counted() {
    let (server, scraper) = metered(desk().handlers(1)).await;
    let figures = || [scraper.get("queue_length", ""), scraper.get("refused_calls_total", r#",cause="deadline""#)];
    let (near, mut far) = tokio::io::duplex(1024);
    let mut upstream = Stream::connect(&server.local_addr()).await.unwrap();
    // The relay stops before the deadline, so the client's Cancel does not get there first.
    let relay = tokio::time::timeout(Duration::from_secs(1), tokio::io::copy_bidirectional(&mut far, &mut upstream));
    let _ = tokio::join!(relay, async {
        let client = Client::builder().timeout(Duration::from_secs(2)).build();
        let desk: DeskClient = client.proxy(Address::stream(Stream::new(near))).await.unwrap();
        let _ = tokio::join!(desk.nap(60), desk.nap(0), async {
            sleep(Duration::from_secs(1)).await;
            assert_eq!(figures(), [1.0, 0.0]);
            sleep(Duration::from_secs(5)).await;
            assert_eq!((figures(), server.stats().refused.deadline), ([0.0, 1.0], 1));
        });
    });
}

#[tokio::test(start_paused = true)]
async fn bytes_are_those_on_the_wire() {
    let (server, scraper) = metered(desk()).await;
    let (near, mut far) = tokio::io::duplex(1024);
    let mut upstream = Stream::connect(&server.local_addr()).await.unwrap();
    let (relayed, ()) = tokio::join!(tokio::io::copy_bidirectional(&mut far, &mut upstream), async {
        DeskClient::connect(Address::stream(Stream::new(near))).await.unwrap().nap(1).await.unwrap();
    });
    let counted = ["received_bytes_total", "sent_bytes_total"].map(|name| scraper.get(name, "") as u64);
    assert_eq!(relayed.unwrap(), counted.into());
}

#[tokio::test]
async fn a_peer_cannot_add_a_series() {
    for builder in [desk(), desk().serve_raw(|_| async { Err(Error::other("no route")) })] {
        let (server, scraper) = metered(builder).await;
        let before = Vec::from_iter(scraper.all().into_keys());
        for (protocol, method) in [("Desk", "a"), ("Desk", "b"), ("Made up", "c")] {
            let call = RawCall::new(EngineKind::Protobuf, protocol, 1, method, &[][..]);
            Client::new().as_user(method).call_raw(server.local_addr(), &call).await.unwrap_err();
        }
        assert_eq!(scraper.get("failed_calls_total", OTHER), 3.0);
        assert_eq!(Vec::from_iter(scraper.all().into_keys()), before);
    }
}

#[tokio::test]
async fn the_example_can_be_scraped() {
    let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_prometheus"));
    let mut example = command.arg(address.to_string()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    BufReader::new(example.stdout.as_mut().unwrap()).lines().next_line().await.unwrap().expect("it starts");

    let (mut http, mut page) = (TcpStream::connect(address).await.unwrap(), String::new());
    http.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
    http.read_to_string(&mut page).await.unwrap();
    assert!(page.contains("hrpc_server_open_connections{server=\"math\"} 1\n"), "{page}");
    assert!(page.contains(r#"hrpc_server_processing_time_seconds_bucket{server="math",protocol="Math",method="add""#));
}

#[tokio::test]
async fn authentication_and_authorization_are_counted_apart() {
    let tokens = Arc::new(DelegationTokens::new("DESK"));
    let builder = desk().authenticator(Authenticator::new().tokens(tokens.clone())).before_call(|call| async move {
        if call.method() == "fail" { Err(Error::unauthorized("not you")) } else { Ok(call) }
    });
    let (server, scraper) = metered(builder).await;
    let counts = || scraper.admissions();
    let holder = |tokens: &DelegationTokens| {
        Client::builder().credentials(Credentials::new().token(tokens.issue(&"alice".into(), "").unwrap()))
    };

    let desk: DeskClient = holder(&tokens).build().proxy(server.local_addr()).await.unwrap();
    desk.nap(0).await.unwrap();
    assert_eq!(counts(), [1, 0, 1, 0]);
    desk.fail().await.unwrap_err();
    assert_eq!(counts(), [1, 0, 1, 1]);
    for (client, failures) in [(Client::builder(), 1), (holder(&DelegationTokens::new("DESK")), 4)] {
        client.clone().build().proxy::<dyn Desk>(server.local_addr()).await.unwrap_err();
        assert_eq!(counts(), [1, failures, 1, 1]);
        for dialect in [Dialect::V4, Dialect::V9] {
            let proxy = client.clone().dialect(dialect).build().lazy_proxy::<dyn JavaDesk>(server.local_addr());
            proxy.knock().await.unwrap_err();
        }
        assert_eq!(counts(), [1, failures + 2, 1, 1]);
    }
}

#[tokio::test]
async fn a_caller_that_a_rule_refuses_was_authenticated_and_is_not_admitted() {
    let tokens = Arc::new(DelegationTokens::new("DESK"));
    let builder = desk().authenticator(Authenticator::new().tokens(tokens.clone()));
    let (server, scraper) = metered(builder.access(Access::new().allow("Desk", "alice"))).await;
    let client = |owner: &str| {
        Client::builder().credentials(Credentials::new().token(tokens.issue(&owner.into(), "").unwrap())).build()
    };

    client("alice").proxy::<dyn Desk>(server.local_addr()).await.unwrap();
    assert_eq!(scraper.admissions(), [1, 0, 1, 0]);
    client("bob").proxy::<dyn Desk>(server.local_addr()).await.unwrap_err();
    assert_eq!(scraper.admissions(), [2, 0, 1, 1]);

    let builder = desk().serve_raw(|_| async { Err(Error::other("no route")) });
    let (server, scraper) = metered(builder.access(Access::new().allow("Desk", "*"))).await;
    let call = RawCall::new(EngineKind::Protobuf, "Unlisted", 1, "knock", &[][..]);
    Client::new().call_raw(server.local_addr(), &call).await.unwrap_err();
    assert_eq!(scraper.admissions(), [0, 0, 1, 1]);
    Client::new().as_user(hrpc::User::new("a").via("b")).proxy::<dyn Desk>(server.local_addr()).await.unwrap_err();
    assert_eq!(scraper.admissions(), [0, 0, 1, 2]);
}
