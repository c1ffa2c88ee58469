//! Hooks, health and `Context::closing`, for a caller on HTTP.

use hrpc::{Context, Error, Result};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use crate::SECOND;
use crate::peer::*;
use crate::service::*;

#[tokio::test(start_paused = true)]
async fn a_hook_wraps_every_call_but_the_question_of_health() {
    let server = in_memory(desk().around_call(|_, _| async { Err(Error::unauthorized("no token")) })).await;
    assert!(post(&server, "/Desk/add", "not JSON").await.body.contains("no token"));
    assert_eq!(post(&server, "/hrpc.Health/serving", "[]").await.ok(), "true");
    server.set_serving(false);
    assert_eq!(post(&server, "/hrpc.Health/serving", "[]").await.ok(), "false");
    get(&server, "/healthz").await.fails(503, "unavailable", "not serving");
}

#[tokio::test(start_paused = true)]
async fn closing_ends_when_the_caller_hangs_up_and_at_shutdown() {
    #[hrpc::protocol(version = 1)]
    trait Polls {
        async fn park(&self) -> Result<()>;
    }
    struct Parking(mpsc::UnboundedSender<()>);
    #[hrpc::async_trait]
    impl Polls for Parking {
        async fn park(&self) -> Result<()> {
            Context::current().unwrap().closing().await;
            self.0.send(()).map_err(Error::other)
        }
    }
    let (sender, mut ended) = mpsc::unbounded_channel();
    let server = in_memory(desk().serve(PollsServer::new(Parking(sender)))).await;
    let park = request("/Polls/park", "", "[]");
    let (leaving, mut staying) = (Peer::sending(&server, &park).await, Peer::sending(&server, &park).await);
    sleep(SECOND).await;
    drop(leaving);
    timeout(SECOND * 5, ended.recv()).await.unwrap();
    assert!(ended.is_empty());

    let began = Instant::now();
    tokio::join!(server.shutdown(), async move { staying.reply().await.ok() });
    assert!(began.elapsed() < SECOND * 5);
}
