//! Streams, and large messages in pieces. Most tests run in memory under paused time.

#[path = "../support/network.rs"]
mod network;
#[path = "../support/pipes.rs"]
mod pipes;

mod endings;
mod flow;
mod secured;
mod shapes;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use hrpc::{Address, Client, ClientBuilder, ErrorKind, Result, Server, ServerBuilder};
use network::Network;
use pipes::{Counts, PipesClient, PipesServer, Plumber};

/// A server, and a client whose network can fail.
struct Setup {
    server: Server,
    counts: Arc<Counts>,
    network: Network,
    pipes: PipesClient,
}

impl Setup {
    async fn new() -> Self {
        Self::with(Server::builder(), Client::builder()).await
    }

    async fn with(server: ServerBuilder, client: ClientBuilder) -> Self {
        let (counts, network) = (Arc::<Counts>::default(), Network::default());
        let server = server.serve(PipesServer::new(Plumber(counts.clone()))).bind(Address::memory()).await.unwrap();
        let pipes = client.user("ann").connector(network.clone()).build().proxy(server.local_addr()).await.unwrap();
        Self { server, counts, network, pipes }
    }
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Under paused time, returns when everything that can happen at this moment has.
async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
