//! Health, draining, and `Context::closing`.

use std::sync::atomic::Ordering::SeqCst;

use hrpc::health::{Health, HealthClient};
use hrpc::security::Access;
use hrpc::{Address, CallOptions, Client, Context, Dialect, ErrorKind, Result, Server};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use crate::around::{Jobs, JobsClient, jobs};
use crate::{Desk, DeskClient, JavaDeskClient, SECOND, desk, in_memory, settle};

#[tokio::test]
async fn health_skips_hooks_and_acls_and_opens_nothing_else() {
    let (records, recorded) = std::sync::mpsc::channel();
    let builder = desk()
        .access(Access::new().allow("*", "admin"))
        .around_call(|_, _| async { Err(hrpc::Error::other("around")) })
        .before_call(|_| async { Err(hrpc::Error::other("before")) })
        .after_call(move |record| records.send(record.protocol().to_owned()).unwrap());
    let (server, address) = in_memory(builder).await;
    let stranger = Client::builder().user("stranger").build();
    let health: HealthClient = stranger.proxy(&address).await.unwrap();
    assert!(health.serving().await.unwrap());
    server.set_serving(false);
    assert!(!health.serving().await.unwrap());
    server.set_serving(true);
    assert!(health.serving().await.unwrap());
    assert_eq!(recorded.try_iter().next(), None);

    let (native, java): (Result<DeskClient>, Result<JavaDeskClient>) =
        (stranger.proxy(&address).await, stranger.proxy(&address).await);
    assert_eq!([native.unwrap_err().kind(), java.unwrap_err().kind()], [ErrorKind::Unauthorized; 2]);
}

#[tokio::test(start_paused = true)]
async fn health_is_answered_while_every_handler_is_taken() {
    let (_server, address) = in_memory(desk().handlers(1)).await;
    let (desk, health) = (DeskClient::connect(&address).await.unwrap(), HealthClient::connect(&address).await.unwrap());
    tokio::spawn(async move { desk.nap(30).await });
    settle().await;
    assert!(timeout(SECOND, health.serving()).await.unwrap().unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_balanced_client_avoids_a_server_that_is_not_serving_while_another_is() {
    let ((one, _, first), (two, _, second)) = (jobs(Server::builder()).await, jobs(Server::builder()).await);
    one.set_serving(false);
    let jobs = JobsClient::connect(Address::balanced([one.local_addr(), two.local_addr()])).await.unwrap();
    for (serving, shares) in
        [([false, true], [0, 10]), ([true, false], [10, 0]), ([true, true], [5, 5]), ([false, false], [5, 5])]
    {
        one.set_serving(serving[0]);
        two.set_serving(serving[1]);
        settle().await;
        for _ in 0..10 {
            jobs.work(0).await.unwrap();
        }
        assert_eq!([first.0.swap(0, SeqCst), second.0.swap(0, SeqCst)], shares, "{serving:?}");
    }
}

#[hrpc::protocol(version = 1, engine = writable)]
trait JavaPolls {
    async fn park(&self) -> Result<()>;
}

#[hrpc::protocol(version = 1)]
trait Polls {
    async fn park(&self) -> Result<()>;
}

/// Tells when a call of it has ended.
struct Parking(mpsc::UnboundedSender<()>);

#[hrpc::async_trait]
impl Polls for Parking {
    async fn park(&self) -> Result<()> {
        Context::current().unwrap().closing().await;
        self.0.send(()).map_err(hrpc::Error::other)
    }
}

#[hrpc::async_trait]
impl JavaPolls for Parking {
    async fn park(&self) -> Result<()> {
        Polls::park(self).await
    }
}

async fn parking(builder: hrpc::ServerBuilder) -> (Server, Address, mpsc::UnboundedReceiver<()>) {
    let (sender, ended) = mpsc::unbounded_channel();
    let builder = builder.serve(PollsServer::new(Parking(sender.clone()))).serve(JavaPollsServer::new(Parking(sender)));
    let (server, address) = in_memory(builder).await;
    (server, address, ended)
}

#[tokio::test(start_paused = true)]
async fn parked_calls_are_answered_as_soon_as_shutdown_begins() {
    let (server, address, _ended) = parking(Server::builder()).await;
    let (native, start) = (PollsClient::connect(&address).await.unwrap(), Instant::now());
    let java: JavaPollsClient = Client::builder().dialect(Dialect::V9).build().proxy(&address).await.unwrap();
    let (native, java, ()) = tokio::join!(Polls::park(&native), JavaPolls::park(&java), async {
        sleep(SECOND * 5).await;
        server.shutdown().await;
    });
    native.and(java).unwrap();
    assert!((5..10).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn closing_ends_for_just_the_call_whose_caller_has_gone() {
    let (_server, address, mut ended) = parking(Server::builder()).await;
    let client = Client::builder().timeout(std::time::Duration::MAX).build();
    let polls: PollsClient = client.proxy(&address).await.unwrap();
    let bystander = polls.clone();
    tokio::spawn(async move { Polls::park(&bystander).await });

    timeout(SECOND, Polls::park(&polls)).await.unwrap_err();
    settle().await;
    assert_eq!(ended.len(), 1, "a dropped call");
    CallOptions::new().timeout(SECOND).scope(Polls::park(&polls)).await.unwrap_err();
    sleep(SECOND * 5).await;
    assert_eq!(ended.len(), 2, "a deadline");
    client.shutdown();
    settle().await;
    assert_eq!(ended.len(), 3, "a closed connection");
    ended.close();
}

#[tokio::test(start_paused = true)]
async fn closing_ends_when_a_hook_stops_waiting() {
    let builder = Server::builder().around_call(|call, next| async move {
        timeout(SECOND, next.run(call)).await.unwrap_or_else(|_| Err(hrpc::Error::other("too slow")))
    });
    let (_server, address, ended) = parking(builder).await;
    let polls = PollsClient::connect(&address).await.unwrap();
    Polls::park(&polls).await.unwrap_err();
    settle().await;
    assert_eq!(ended.len(), 1);
}
