//! `around_call` on a client, and what a handler's own calls inherit.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc::hook::{ClientCall, ClientNext, Reply};
use hrpc::{Address, CallOptions, Client, Context, Dialect, Error, ErrorKind, Result, Server, Streaming};
use tokio::time::{Instant, sleep, timeout};

use crate::around::{Jobs, JobsClient, jobs};
use crate::{Desk, DeskClient, JavaDesk, JavaDeskClient, SECOND, assert_says, desk, in_memory};

async fn twice(call: ClientCall, next: ClientNext) -> Result<Reply> {
    let _first = timeout(SECOND * 5, next.run(call.clone())).await;
    next.run(call).await
}

#[tokio::test]
async fn a_refused_call_is_run_again_with_a_fresh_token_and_has_one_record() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let ids = seen.clone();
    let builder = Server::builder().around_call(move |call, next| {
        ids.lock().unwrap().push((call.context().call_id().unwrap(), call.context().retry_count()));
        let is_fresh = call.context().metadata("token") == Some("fresh");
        async move { if is_fresh { next.run(call).await } else { Err(Error::unauthorized("stale")) } }
    });
    let (server, _, _) = jobs(builder).await;
    let (records, recorded) = std::sync::mpsc::channel();
    let client = Client::builder()
        .before_call(|call| call.set_metadata("token", "stale"))
        .after_call(move |record| records.send(record.error().is_none()).unwrap())
        .around_call(|mut call, next| async move {
            assert_eq!((call.protocol(), call.method(), call.metadata("token")), ("Jobs", "work", Some("stale")));
            assert!(!next.run(call.clone()).await.unwrap_err().may_have_run());
            call.set_metadata("token", "fresh");
            next.run(call).await
        });
    let jobs: JobsClient = client.build().proxy(server.local_addr()).await.unwrap();
    assert_eq!(jobs.work(0).await.unwrap(), 1);
    let seen = seen.lock().unwrap();
    assert_eq!(*seen, [(seen[0].0, 0), (seen[0].0, 1)]);
    assert!(recorded.try_iter().eq([true]));
}

#[tokio::test(start_paused = true)]
async fn a_second_run_does_not_run_an_at_most_once_method_again_on_any_replica() {
    let ((one, _, first), (two, _, second)) = (jobs(Server::builder()).await, jobs(Server::builder()).await);
    let address = Address::balanced([one.local_addr(), two.local_addr()]);
    let jobs: JobsClient = Client::builder().around_call(twice).build().proxy(address).await.unwrap();
    // The first run of the longer ones is dropped.
    for seconds in [0, 0, 0, 8, 8, 8] {
        jobs.work(seconds).await.unwrap();
    }
    sleep(SECOND * 60).await;
    assert_eq!(first.0.load(SeqCst) + second.0.load(SeqCst), 6);
}

#[tokio::test]
async fn a_call_is_run_twice_on_every_java_dialect() {
    let (_server, address) = in_memory(desk().dialect(Dialect::HBASE_0_90)).await;
    for dialect in [Dialect::V3, Dialect::V4, Dialect::V9, Dialect::HBASE_0_90] {
        let desk: JavaDeskClient = Client::builder().dialect(dialect).around_call(twice).build().lazy_proxy(&address);
        assert_eq!(desk.repeat(vec![1], 2).await.unwrap(), [1, 1]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_sets_the_deadline_and_is_bounded_by_it() {
    let (_server, address) = in_memory(desk()).await;
    let client = Client::builder().timeout(SECOND * 10).around_call(|mut call, next| async move {
        match call.method() {
            "nap" => call.set_deadline(Instant::now() + SECOND * 20),
            "echo" => std::future::pending().await,
            _ => return next.run(call).await.and(Err(Error::unauthorized("afterwards"))),
        }
        next.run(call).await
    });
    let desk: DeskClient = client.build().proxy(address).await.unwrap();
    desk.nap(15).await.unwrap();

    let start = Instant::now();
    assert_eq!(desk.nap(25).await.unwrap_err().kind(), ErrorKind::Timeout);
    CallOptions::new().deadline(Instant::now() + SECOND).scope(desk.nap(15)).await.unwrap_err();
    let stuck = desk.echo(String::new()).await.unwrap_err();
    assert_eq!((stuck.kind(), stuck.may_have_run(), start.elapsed().as_secs()), (ErrorKind::Timeout, false, 31));
    assert!(desk.peer().await.unwrap_err().may_have_run());
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_waited_for_unless_the_deadline_comes_first() {
    let start = Instant::now();
    let builder = desk().around_call(move |call, next| async move {
        let busy = Error::busy("later").with_retry_after(SECOND * 7);
        if start.elapsed() < SECOND { Err(busy) } else { next.run(call).await }
    });
    let (_server, address) = in_memory(builder).await;
    let desk = DeskClient::connect(address).await.unwrap();
    let error = CallOptions::new().timeout(SECOND * 5).scope(desk.nap(0)).await.unwrap_err();
    assert_eq!((error.kind(), error.retry_after(), start.elapsed().as_secs()), (ErrorKind::Busy, Some(SECOND * 7), 0));
    desk.nap(0).await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 7);
}

#[hrpc::protocol(version = 1)]
trait Relay {
    /// The milliseconds that the last server has, and its metadata.
    async fn ask(&self, hangs: bool) -> Result<(u64, String)>;
}

struct Hop(Option<RelayClient>);

#[hrpc::async_trait]
impl Relay for Hop {
    async fn ask(&self, hangs: bool) -> Result<(u64, String)> {
        if let Some(next) = &self.0 {
            return CallOptions::new().metadata("own", "inner").scope(next.ask(hangs)).await;
        }
        let context = Context::current().unwrap();
        if hangs {
            context.closing().await;
            return Err(Error::other("gave up"));
        }
        let left = context.deadline().unwrap() - Instant::now();
        Ok((left.as_millis() as u64, format!("{:?}", Vec::from_iter(context.all_metadata()))))
    }
}

async fn relay(client: Client) -> ([Server; 2], RelayClient) {
    let (last, address) = in_memory(Server::builder().serve(RelayServer::new(Hop(None)))).await;
    let hop = Hop(Some(client.proxy(address).await.unwrap()));
    let (first, address) = in_memory(Server::builder().serve(RelayServer::new(hop))).await;
    ([first, last], RelayClient::connect(address).await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_handlers_calls_inherit_only_what_their_client_asks_for() {
    let options = CallOptions::new().timeout(Duration::from_millis(300));
    let options = options.metadata("id", "7").metadata("token", "t").metadata("own", "outer");
    let (_servers, plain) = relay(Client::new()).await;
    assert_eq!(options.clone().scope(plain.ask(false)).await.unwrap(), (60_000, r#"[("own", "inner")]"#.into()));
    let client = Client::builder().inherit_deadline(true).forward_metadata(["id", "own", "absent"]).build();
    let (_servers, passing) = relay(client).await;
    assert_eq!(options.scope(passing.ask(false)).await.unwrap(), (300, r#"[("own", "inner"), ("id", "7")]"#.into()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_inherited_deadline_always_reaches_the_outer_caller_as_a_timeout() {
    let (_servers, relay) = relay(Client::builder().inherit_deadline(true).build()).await;
    for _ in 0..10 {
        let calls = (0..20).map(|_| {
            let relay = relay.clone();
            tokio::spawn(async move { CallOptions::new().timeout(SECOND / 50).scope(relay.ask(true)).await })
        });
        for call in Vec::from_iter(calls) {
            let error = call.await.unwrap().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
            assert_says(&error, "deadline");
        }
    }
}

#[hrpc::protocol(version = 1)]
trait Feed {
    async fn count(&self, fails: bool) -> Result<Streaming<u32>>;
    async fn sum(&self, numbers: Streaming<u32>) -> Result<u32>;
}

struct Counter;

#[hrpc::async_trait]
impl Feed for Counter {
    async fn count(&self, fails: bool) -> Result<Streaming<u32>> {
        Ok(Streaming::produce(move |out| async move {
            out.send(1).await?;
            sleep(SECOND * 10).await;
            if fails { Err(Error::other("secret")) } else { out.send(2).await }
        }))
    }

    async fn sum(&self, mut numbers: Streaming<u32>) -> Result<u32> {
        let mut sum = 0;
        while let Some(number) = numbers.next().await {
            sum += number?;
        }
        Ok(sum)
    }
}

async fn read_all(mut stream: Streaming<u32>) -> Vec<String> {
    let mut items = Vec::new();
    while let Some(item) = stream.next().await {
        items.push(item.map_or_else(|error| format!("{error} {}", error.may_have_run()), |item| item.to_string()));
    }
    items
}

#[tokio::test(start_paused = true)]
async fn a_servers_hook_redacts_the_error_that_ends_a_result_stream_and_can_end_one() {
    let builder = Server::builder().serve(FeedServer::new(Counter)).around_call(|call, next| async move {
        let limit = if call.context().metadata("hurry").is_some() { SECOND } else { Duration::MAX };
        let outcome = timeout(limit, next.run(call)).await.map_err(|_| Error::busy("too slow"))?;
        outcome.map_err(|_| Error::other("internal error"))
    });
    let (_server, address) = in_memory(builder).await;
    let feed: FeedClient = Client::builder().around_call(|call, next| next.run(call)).build().lazy_proxy(address);
    assert_eq!(read_all(feed.count(false).await.unwrap()).await, ["1", "2"]);
    assert_eq!(read_all(feed.count(true).await.unwrap()).await, ["1", "internal error true"]);
    let hurried = CallOptions::new().metadata("hurry", "").scope(feed.count(false)).await.unwrap();
    assert_eq!(read_all(hurried).await, ["1", "too slow true"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_run_is_possible_only_until_the_argument_stream_is_read() {
    let builder = Server::builder().serve(FeedServer::new(Counter)).around_call(|call, next| async move {
        let is_refused = call.context().metadata("token").is_none();
        if is_refused { Err(Error::unauthorized("no token")) } else { next.run(call).await }
    });
    let (_server, address) = in_memory(builder).await;
    let client = Client::builder().around_call(|mut call, next| async move {
        let _first = next.run(call.clone()).await;
        call.set_metadata("token", "t");
        next.run(call).await
    });
    let feed: FeedClient = client.build().lazy_proxy(address);
    assert_eq!(feed.sum(Streaming::iter([1, 2])).await.unwrap(), 3);
    let error = CallOptions::new().metadata("token", "t").scope(feed.sum(Streaming::iter([1, 2]))).await.unwrap_err();
    assert!(error.may_have_run());
    assert_says(&error, "argument stream has been read");
}
