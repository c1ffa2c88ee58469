//! A user's code that panics in `Drop` fails its own call, truthfully, and nothing else.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hrpc::{Result, async_trait, protocol};
use serde::{Deserialize, Serialize};

use crate::rig::*;

/// It panics when it is dropped on the server. `resume_unwind` prints nothing.
#[derive(Serialize, Deserialize)]
struct Bomb {
    #[serde(skip, default = "armed")]
    is_armed: bool,
}

fn armed() -> bool {
    true
}

impl Drop for Bomb {
    fn drop(&mut self) {
        if self.is_armed {
            resume_unwind(Box::new("dropped"));
        }
    }
}

const SAFE: Bomb = Bomb { is_armed: false };

#[protocol(version = 1)]
trait Range {
    async fn throw(&self) -> Result<()>;
    fn throw_on_thread(&self) -> Result<()>;
    #[rpc(at_most_once)]
    async fn defuse(&self, bomb: Bomb) -> Result<usize>;
    #[rpc(cancel)]
    async fn hold(&self, bomb: Bomb) -> Result<()>;
    async fn runs(&self) -> Result<usize>;
}

#[derive(Default)]
struct Runs(Arc<AtomicUsize>, Option<Bomb>);

#[async_trait]
impl Range for Runs {
    async fn throw(&self) -> Result<()> {
        self.throw_on_thread()
    }

    fn throw_on_thread(&self) -> Result<()> {
        self.0.fetch_add(1, Relaxed);
        resume_unwind(Box::new(Bomb { is_armed: true }))
    }

    async fn defuse(&self, mut bomb: Bomb) -> Result<usize> {
        bomb.is_armed = self.1.is_some();
        sleep(seconds(1)).await;
        Ok(self.0.fetch_add(1, Relaxed) + 1)
    }

    async fn hold(&self, _bomb: Bomb) -> Result<()> {
        std::future::pending().await
    }

    async fn runs(&self) -> Result<usize> {
        Ok(self.0.load(Relaxed))
    }
}

async fn start(builder: hrpc::ServerBuilder) -> (Rig, Server, RangeClient) {
    let rig = Rig::new(Dialect::NATIVE);
    let server = builder.serve(RangeServer::new(Runs::default())).bind(&rig.address).await.unwrap();
    let range = rig.client(Client::builder()).proxy(&rig.address).await.unwrap();
    (rig, server, range)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_panic_whose_payload_panics_fails_one_call_that_ran_once() {
    let (rig, _server, range) =
        start(Server::builder().after_call(|_| resume_unwind(Box::new(Bomb { is_armed: true })))).await;
    assert_fails(range.throw().await, ErrorKind::Remote, true, "the handler panicked");
    let blocking = range.clone();
    let thrown = tokio::task::spawn_blocking(move || blocking.throw_on_thread()).await.unwrap();
    assert_fails(thrown, ErrorKind::Remote, true, "the handler panicked");
    // The blocking call has dialled from hrpc's own runtime.
    assert_eq!((range.runs().await.unwrap(), rig.dials()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_repeat_whose_argument_panics_gets_the_first_result() {
    let (rig, _server, range) = start(Server::builder()).await;
    let call = start!(range.defuse(SAFE));
    settle().await;
    rig.network.cut();
    assert_eq!((call.await.unwrap().unwrap(), range.runs().await.unwrap(), rig.dials()), (1, 1, 2));
}

#[tokio::test(start_paused = true)]
async fn the_argument_of_a_cancelled_or_refused_call_may_panic() {
    let refuse = |call: hrpc::hook::IncomingCall| async move {
        if call.method() == "defuse" { Err(hrpc::Error::unauthorized("no")) } else { Ok(call.attach(())) }
    };
    let (rig, _server, range) = start(Server::builder().before_call(refuse)).await;
    tokio::time::timeout(seconds(1), range.hold(SAFE)).await.unwrap_err();
    range.defuse(SAFE).await.unwrap_err();
    assert_eq!((range.runs().await.unwrap(), rig.dials()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn a_connections_own_service_may_panic_when_it_is_dropped() {
    let service = RangeServer::per_connection(|_| Runs(Arc::default(), Some(Bomb { is_armed: true })));
    let server = Server::builder().max_connections(1).serve(service).bind(Address::memory()).await.unwrap();
    for _ in 0..3 {
        assert_eq!(RangeClient::connect(server.local_addr()).await.unwrap().runs().await.unwrap(), 0);
        settle().await;
    }
    assert!(server.stats().connections.is_empty());
}
