//! RPC version 9 in both roles: both engines against Hadoop 3.5.0, and Writables against 2.10.2.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use hrpc::{Address, CallOptions, Client, Context, Dialect, Error, ErrorKind, Result, RetryPolicy, Server, User};
use hrpc_interop::{Peer, Run, free_port};
use tokio::io::{AsyncReadExt, copy, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::values::{Echo, ValuesServer, check_all};

const HADOOP: Peer = Peer::new("hadoop-3.5.0", &["values", "rpc9"]);
const BENCHMARK: &str = "org.apache.hadoop.ipc.RPCCallBenchmark";
const TEST_SERVICE: &str = "org.apache.hadoop.ipc.TestRpcBase$TestRpcService";

#[derive(Clone, PartialEq, prost::Message)]
struct Words {
    #[prost(string, required, tag = 1)]
    text: String,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Texts {
    #[prost(string, repeated, tag = 1)]
    texts: Vec<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Numbers {
    #[prost(int32, repeated, packed = "false", tag = 1)]
    numbers: Vec<i32>,
}

/// Stands in for `demo.Point`, and cannot be written: a string in this encoding has a limit.
#[derive(Debug, hrpc::Writable)]
#[writable(class = "demo.Point")]
struct Unwritable(#[writable(java_utf)] String);

fn words(text: &str) -> Words {
    Words { text: text.into() }
}

#[hrpc::protocol(version = 1, engine = protobuf, name = "org.apache.hadoop.ipc.TestRpcBase$TestRpcService")]
trait TestService {
    async fn echo(&self, request: Words) -> Result<Words> {
        Ok(request)
    }

    async fn echo2(&self, request: Texts) -> Result<Texts> {
        Ok(request)
    }

    async fn add2(&self, request: Numbers) -> Result<i32> {
        Ok(request.numbers.iter().sum())
    }

    async fn error(&self, _request: ()) -> Result<()> {
        panic!("on purpose")
    }

    /// Long enough for the client to ping meanwhile.
    async fn sleep(&self, milliseconds: u32) -> Result<()> {
        tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
        Ok(())
    }

    async fn error2(&self, _request: ()) -> Result<()> {
        Err(Error::new("java.net.URISyntaxException", "no scheme"))
    }

    async fn not_in_java(&self, request: ()) -> Result<()> {
        Ok(request)
    }
}

#[hrpc::protocol(version = 2, engine = protobuf, name = "org.apache.hadoop.ipc.TestRpcBase$TestRpcService")]
trait NewerService {
    async fn ping(&self, request: ()) -> Result<()>;
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait UnknownService {
    async fn ping(&self, request: ()) -> Result<()>;
}

#[hrpc::protocol(version = 1, engine = writable, name = "demo.Probe")]
trait Probe {
    #[rpc(idempotent)]
    async fn describe_call(&self) -> Result<String>;
    #[rpc(idempotent)]
    async fn second_time(&self) -> Result<i32>;
    #[rpc(at_most_once)]
    async fn increment(&self) -> Result<i32>;

    async fn standby(&self) -> Result<()> {
        Err(Error::standby("not active"))
    }

    async fn unwritable(&self) -> Result<Unwritable> {
        Ok(Unwritable("x".repeat(1 << 16)))
    }
}

#[hrpc::protocol(version = 2, engine = writable, name = "demo.Probe")]
trait NewerProbe {
    async fn increment(&self) -> Result<i32>;
}

#[hrpc::protocol(version = 1, engine = writable, name = "demo.Probe")]
trait WiderProbe {
    async fn decrement(&self) -> Result<i32>;
    async fn take(&self, value: NotInJava) -> Result<()>;
}

#[hrpc::protocol(version = 1, engine = writable)]
trait UnknownProbe {
    async fn increment(&self) -> Result<i32>;
}

#[derive(hrpc::Writable)]
#[writable(class = "demo.NotInJava")]
struct NotInJava;

struct Defaults;

impl TestService for Defaults {}

#[derive(Default)]
struct Counter(AtomicI32);

#[hrpc::async_trait]
impl Probe for Counter {
    async fn describe_call(&self) -> Result<String> {
        let context = Context::current().unwrap();
        let (user, label) = (context.user().unwrap().name(), context.caller_context().unwrap());
        Ok(format!("{user} {label} {} {}", context.client_id().unwrap().len(), context.retry_count()))
    }

    async fn second_time(&self) -> Result<i32> {
        match Context::current().unwrap().retry_count() {
            0 => Err(Error::busy("not yet")),
            count => Ok(count as i32),
        }
    }

    async fn increment(&self) -> Result<i32> {
        Ok(self.0.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

/// A relay to `server` that closes its first connection in place of passing a reply on.
async fn losing_first_reply(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        for is_first in [true, false] {
            let mut client = listener.accept().await.unwrap().0;
            let mut server = TcpStream::connect(&server).await.unwrap();
            if is_first {
                let (mut replies, mut calls) = server.split();
                tokio::select! {
                    _ = copy(&mut client, &mut calls) => {}
                    _ = replies.read_u8() => {}
                }
            } else {
                let _ = copy_bidirectional(&mut client, &mut server).await;
            }
        }
    });
    address
}

#[tokio::test(flavor = "multi_thread")]
async fn a_java_client_calls_our_server() {
    let builder = Server::builder()
        .serve(TestServiceServer::new(Defaults))
        .serve(ValuesServer::new(Echo::default()))
        .serve(ProbeServer::new(Counter::default()));
    let server = builder.max_frame_size(8 << 20).bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr().to_string();
    let relay = losing_first_reply(address.clone()).await;

    let printed =
        HADOOP.java().env("HADOOP_USER_NAME", "alice").args(["demo.Rpc9Client", &address, &relay]).run().success();
    let ipc = "org.apache.hadoop.ipc";
    let expected = format!(
        "echo: héllo
empty: true
large: 3145728
repeated: [a, , b]
numbers: -5
pings: true
error: ERROR_APPLICATION java.net.URISyntaxException saying no scheme
panic: ERROR_APPLICATION java.lang.RuntimeException saying the handler panicked: on purpose
unknown method: ERROR_NO_SUCH_METHOD {ipc}.RpcNoSuchMethodException saying protocol {TEST_SERVICE} has no method getAuthUser
unknown protocol: ERROR_NO_SUCH_PROTOCOL {ipc}.RpcNoSuchProtocolException saying unknown protocol demo.Unknown
newer: ERROR_RPC_VERSION_MISMATCH {ipc}.RPC$VersionMismatch saying Protocol {TEST_SERVICE} version mismatch. (client = 2, server = 1)
oversized: ERROR_RPC_SERVER java.io.IOException saying a frame of 9437279 bytes is over the frame size limit of 8388608; raise `max_frame_size`
still open: yes
values: ok
standby: ERROR_APPLICATION {ipc}.StandbyException saying not active
unwritable: ERROR_SERIALIZING_RESPONSE java.io.IOException saying the result cannot be sent: a string of 65536 bytes is over writeUTF's limit of 65535
unknown Writable method: ERROR_NO_SUCH_METHOD {ipc}.RpcNoSuchMethodException saying protocol demo.Values has no method lastEchoed
unknown Writable protocol: ERROR_NO_SUCH_PROTOCOL {ipc}.RpcNoSuchProtocolException saying unknown protocol demo.Unknown
newer Writable: ERROR_RPC_VERSION_MISMATCH {ipc}.RPC$VersionMismatch saying Protocol demo.Probe version mismatch. (client = 2, server = 1)
version: 1
same signature: null
other signature: 7
supported: true
unsupported: false
call: alice job:42 16 0
retriable: 1
lost reply: 1
next: 2
"
    );
    assert_eq!(printed, expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn our_client_calls_a_java_server() {
    let mut java = HADOOP.java().arg("demo.Rpc9Server").start();
    let address = &*java.wait_for("listening on ");
    let client = Client::builder().dialect(Dialect::V9).user("alice").ping_interval(Duration::from_millis(50)).build();

    let service = client.proxy::<dyn TestService>(address).await.unwrap();
    for text in ["héllo", "", &"x".repeat(3 << 20)] {
        assert!(service.echo(words(text)).await.unwrap() == words(text));
    }
    let texts = Texts { texts: vec!["a".into(), String::new()] };
    assert_eq!(service.echo2(texts.clone()).await.unwrap(), texts);
    assert_eq!(service.add2(Numbers { numbers: vec![-7, 2] }).await.unwrap(), -5);
    service.sleep(300).await.unwrap();
    let error = service.error2(()).await.unwrap_err();
    let remote = error.remote().unwrap();
    assert_eq!((remote.class(), remote.message()), ("java.net.URISyntaxException", "testException: "));
    let error = service.echo(words(&"x".repeat(9 << 20))).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Disconnected, "{error}");

    let once = Client::builder().dialect(Dialect::V9).retry(RetryPolicy::never()).build();
    let (probe, impostor) = (once.lazy_proxy::<dyn Probe>(address), once.as_user(User::new("bob").via("alice")));
    for (error, class) in [
        (service.error(()).await.unwrap_err(), "org.apache.hadoop.ipc.RpcServerException"),
        (probe.unwritable().await.unwrap_err(), "java.io.IOException"),
    ] {
        assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Remote, true), "{error}");
        assert_eq!(error.remote().unwrap().class(), class);
    }

    let refusals = [
        (probe.standby().await.err(), ErrorKind::Standby),
        (probe.second_time().await.err(), ErrorKind::Busy),
        (impostor.lazy_proxy::<dyn Probe>(address).increment().await.err(), ErrorKind::Unauthorized),
        (once.lazy_proxy::<dyn WiderProbe>(address).take(NotInJava).await.err(), ErrorKind::InvalidData),
        (service.not_in_java(()).await.err(), ErrorKind::UnknownMethod),
        (client.lazy_proxy::<dyn WiderProbe>(address).decrement().await.err(), ErrorKind::UnknownMethod),
        (client.lazy_proxy::<dyn UnknownService>(address).ping(()).await.err(), ErrorKind::UnknownProtocol),
        (client.lazy_proxy::<dyn UnknownProbe>(address).increment().await.err(), ErrorKind::UnknownProtocol),
    ];
    for (error, kind) in refusals {
        assert_eq!(error.as_ref().map(Error::kind), Some(kind), "{error:?}");
    }
    for (error, protocol) in [
        (client.lazy_proxy::<dyn NewerService>(address).ping(()).await.unwrap_err(), TEST_SERVICE),
        (client.lazy_proxy::<dyn NewerProbe>(address).increment().await.unwrap_err(), "demo.Probe"),
    ] {
        let versions = error.version_mismatch().unwrap_or_else(|| panic!("{error:?}"));
        assert_eq!((&*versions.protocol, versions.client, versions.server), (protocol, 2, 1));
    }

    check_all(&client, address).await;

    let probe = client.lazy_proxy::<dyn Probe>(address);
    let described = CallOptions::new().caller_context("job:42").scope(probe.describe_call()).await;
    assert_eq!(described.unwrap(), "alice job:42 16 0");
    assert_eq!(probe.second_time().await.unwrap(), 1);
    let lossy = client.lazy_proxy::<dyn Probe>(Address::from(losing_first_reply(address.into()).await));
    assert_eq!((lossy.increment().await.unwrap(), probe.increment().await.unwrap()), (1, 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn writables_travel_both_ways_with_hadoop_2() {
    let server = Server::builder().serve(ValuesServer::new(Echo::default())).bind("127.0.0.1:0").await.unwrap();
    let hadoop2 = Peer::new("hadoop-2.10.2", &["values", "values-hadoop2"]);
    let mut java = hadoop2.java().args(["demo.ValuesPeer", &server.local_addr().to_string()]).start();
    // It listens only once its own checks of our server have passed.
    let address = java.wait_for("listening on ");
    check_all(&Client::builder().dialect(Dialect::V9).build(), &address).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn hadoops_benchmark_client_runs_against_our_server() {
    let server = Server::builder().serve(TestServiceServer::new(Defaults)).bind("127.0.0.1:0").await.unwrap();
    let port = server.local_addr().socket_addr().unwrap().port().to_string();
    let options = ["-e", "protobuf", "-h", "127.0.0.1", "-p", &port, "-c", "2", "-t", "2"];
    let printed = HADOOP.java().arg(BENCHMARK).args(options).run().success();
    let total = printed.lines().find_map(|line| line.strip_prefix("Total calls per second: "));
    assert!(total.unwrap_or_else(|| panic!("{printed}")).parse::<f64>().unwrap() > 0.0, "{printed}");
}

#[tokio::test(flavor = "multi_thread")]
async fn our_client_runs_against_hadoops_benchmark_server() {
    let port = free_port().to_string();
    let _java = HADOOP.java().args([BENCHMARK, "-e", "protobuf", "-h", "127.0.0.1", "-p", &port, "-s", "4"]).start();
    let (address, limit) = (format!("127.0.0.1:{port}"), Some(Duration::from_secs(180)));
    let service = Client::new().wait_for_proxy::<dyn TestService>(address, limit).await.unwrap();
    let mut callers = tokio::task::JoinSet::new();
    for caller in 0..16 {
        let service = service.clone();
        callers.spawn(async move {
            for call in 0..100 {
                let request = words(&format!("{caller} {call:1024}"));
                assert_eq!(service.echo(request.clone()).await.unwrap(), request);
            }
        });
    }
    callers.join_all().await;
}
