//! Middleware, what nested calls inherit, health, and how a server shares itself.

use hrpc::health::{Health, HealthClient, HealthServer};
use hrpc::hook::{ClientCall, ClientNext, Reply, ServerCall, ServerNext};
use hrpc::stats::{Bound, CallStats, Refusals, UserStats};
use hrpc::{Address, CallOptions, Client, Context, Error, ErrorKind, Result, RetryPolicy, Server, User, protocol};
use tokio::time::{Instant, sleep};

use crate::{Everything, MINUTE, cloned, movable, shared, start};

struct Badge(String);

#[protocol(version = 1)]
trait Desk {
    async fn badge(&self) -> Result<String> {
        let context = Context::current().unwrap();
        Ok(format!("{} for {}", context.value::<Badge>().unwrap().0, context.caller_context().unwrap()))
    }

    /// The minutes that are left, and the metadata under `id`.
    async fn inherited(&self) -> Result<(u64, Option<String>)> {
        let context = Context::current().unwrap();
        let left = context.deadline().unwrap() - Instant::now();
        Ok((left.as_secs().div_ceil(60), context.metadata("id").map(str::to_owned)))
    }

    async fn later(&self) -> Result<()> {
        Err(Error::busy("full").with_retry_after(9 * MINUTE))
    }

    async fn unwritten(&self) -> Result<()> {
        Err(Error::unknown_method("not yet"))
    }

    async fn park(&self) -> Result<()> {
        Context::current().unwrap().closing().await;
        Ok(())
    }
}

impl Desk for Everything {}

fn desk() -> hrpc::ServerBuilder {
    Server::builder().serve(DeskServer::new(Everything))
}

async fn check_token(call: ServerCall, next: ServerNext) -> Result<Reply> {
    let token = call.context().metadata("token").ok_or_else(|| Error::unauthorized("no token"))?;
    let badge = Badge(format!("{token} at {}.{}", call.protocol(), call.method()));
    next.run(call.attach(badge)).await
}

async fn add_token(mut call: ClientCall, next: ClientNext) -> Result<Reply> {
    let (_, user): (&Address, &User) = (call.address(), call.user());
    let token = format!("{}/{}/{}", user.name(), call.protocol(), call.method());
    assert_eq!(call.metadata("token"), None);
    assert_eq!(next.run(call.clone()).await.unwrap_err().kind(), ErrorKind::Unauthorized);
    call.set_metadata("token", token);
    call.set_caller_context("job");
    call.set_deadline(call.deadline().unwrap() + MINUTE);
    next.run(call).await
}

#[test]
fn types_and_futures_cross_threads() {
    fn detached<T>(_: impl Future<Output = T> + Send + 'static) {}

    movable::<(Reply, ServerNext)>();
    shared::<ServerCall>();
    cloned::<(ClientCall, ClientNext, HealthClient, HealthServer, Refusals, UserStats)>();
    detached::<()>(Context::new().closing());
    let _ = |call: ClientCall, next: &ClientNext| detached::<Result<Reply>>(next.run(call));
    let _ = |call: ServerCall, next: ServerNext| detached::<Result<Reply>>(next.run(call));
}

#[tokio::test]
async fn hooks_wrap_a_call_on_both_sides() {
    let server = start(desk().around_call(check_token).around_call(|call, next| next.run(call))).await;
    let client = Client::builder().user("ann").around_call(add_token).around_call(|call, next| next.run(call));
    let desk: DeskClient = client.build().lazy_proxy(server.local_addr());
    assert_eq!(desk.badge().await.unwrap(), "ann/Desk/badge at Desk.badge for job");
}

#[tokio::test(start_paused = true)]
async fn a_handlers_call_inherits_the_deadline_and_chosen_metadata() {
    struct Relay(DeskClient);

    #[hrpc::async_trait]
    impl Desk for Relay {
        async fn inherited(&self) -> Result<(u64, Option<String>)> {
            self.0.inherited().await
        }
    }

    let last = start(desk()).await;
    let client = Client::builder().timeout(60 * MINUTE).inherit_deadline(true).forward_metadata(["id"]).build();
    let first = start(Server::builder().serve(DeskServer::new(Relay(client.lazy_proxy(last.local_addr()))))).await;
    let desk = DeskClient::connect(first.local_addr()).await.unwrap();
    let options = CallOptions::new().timeout(5 * MINUTE).metadata("id", "7");
    assert_eq!(options.scope(desk.inherited()).await.unwrap(), (5, Some("7".to_owned())));
}

#[tokio::test]
async fn a_handler_says_when_to_come_back_or_that_it_lacks_the_method() {
    let server = start(desk()).await;
    let desk = DeskClient::connect(server.local_addr()).await.unwrap();
    let (busy, unknown) = (desk.later().await.unwrap_err(), desk.unwritten().await.unwrap_err());
    assert_eq!((busy.kind(), busy.retry_after()), (ErrorKind::Busy, Some(9 * MINUTE)));
    assert_eq!((unknown.kind(), unknown.retry_after()), (ErrorKind::UnknownMethod, None));
}

#[tokio::test(start_paused = true)]
async fn a_server_is_drained_and_then_releases_its_parked_calls() {
    let server = start(desk()).await;
    let health = HealthClient::connect(server.local_addr()).await.unwrap();
    assert!(health.serving().await.unwrap());
    server.set_serving(false);
    assert!(!health.serving().await.unwrap());

    let desk = DeskClient::connect(server.local_addr()).await.unwrap();
    let (parked, ()) = tokio::join!(desk.park(), async {
        sleep(MINUTE / 60).await;
        let stats = server.stats();
        assert!(matches!(stats.running().next(), Some(CallStats { has_streams: false, .. })));
        assert!(stats.connections.iter().all(|it| !it.is_proved && it.queue_waits_for != Some(Bound::Threads)));
        server.shutdown().await;
    });
    parked.unwrap();
}

#[tokio::test]
async fn a_user_has_a_bound_and_shows_in_the_stats() {
    let builder = desk().max_connections_per_user(1).fair_by(|context| context.metadata("tenant").map(str::to_owned));
    let server = start(builder).await;
    let ann = || Client::builder().user("ann").retry(RetryPolicy::never()).build();
    let [first, second] = [ann(), ann()].map(|client| client.lazy_proxy::<dyn Desk>(server.local_addr()));
    first.inherited().await.unwrap();

    let [UserStats { name, is_proved, connections, queued, running, .. }] = server.stats().users().try_into().unwrap();
    assert_eq!((name.as_deref(), is_proved, [connections, queued, running]), (Some("ann"), false, [1usize, 0, 0]));
    assert_eq!(server.stats().refused, Refusals::default());

    assert_eq!(second.inherited().await.unwrap_err().kind(), ErrorKind::Busy);
    let Refusals { queue_full, deadline, deadlock, connections, user_connections, closing, output, .. } =
        server.stats().refused;
    assert_eq!(([queue_full, deadline, deadlock, connections, closing, output], user_connections), ([0u64; 6], 1));
}
