//! What programs and their operators need around calls: transports, hooks and a look inside.

mod around;
mod around_client;
mod health;
mod hooks;
mod records;
mod sessions;
mod stats;
mod streams;
#[cfg(unix)]
mod unix;

use std::sync::Arc;
use std::time::Duration;

use hrpc::{Address, Client, Context, Error, Result, Server, ServerBuilder, async_trait, protocol};
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);

#[protocol(version = 1)]
trait Desk {
    async fn echo(&self, text: String) -> Result<String>;
    async fn nap(&self, seconds: u32) -> Result<()>;
    async fn fail(&self) -> Result<()>;
    async fn peer(&self) -> Result<String>;
    async fn badge(&self) -> Result<Option<String>>;
    fn badge_on_thread(&self) -> Result<Option<String>>;
    #[rpc(at_most_once)]
    async fn badge_once(&self) -> Result<Option<String>>;
}

#[protocol(version = 1, engine = writable)]
trait JavaDesk {
    async fn repeat(&self, data: Vec<u8>, times: i32) -> Result<Vec<u8>>;
    async fn doze(&self, data: Vec<u8>) -> Result<()>;
}

struct Badge(String);

struct Clerk;

#[async_trait]
impl Desk for Clerk {
    async fn echo(&self, text: String) -> Result<String> {
        Ok(text)
    }

    async fn nap(&self, seconds: u32) -> Result<()> {
        sleep(SECOND * seconds).await;
        Ok(())
    }

    async fn fail(&self) -> Result<()> {
        Err(Error::other("out of order"))
    }

    async fn peer(&self) -> Result<String> {
        Ok(Context::current().unwrap().peer().to_string())
    }

    async fn badge(&self) -> Result<Option<String>> {
        self.badge_on_thread()
    }

    fn badge_on_thread(&self) -> Result<Option<String>> {
        Ok(Context::current().unwrap().value::<Badge>().map(|badge| badge.0.clone()))
    }

    async fn badge_once(&self) -> Result<Option<String>> {
        self.badge_on_thread()
    }
}

#[async_trait]
impl JavaDesk for Clerk {
    async fn repeat(&self, data: Vec<u8>, times: i32) -> Result<Vec<u8>> {
        Ok(data.repeat(times as usize))
    }

    async fn doze(&self, _data: Vec<u8>) -> Result<()> {
        self.nap(10).await
    }
}

fn desk() -> ServerBuilder {
    let clerk = Arc::new(Clerk);
    Server::builder().serve(DeskServer::new(clerk.clone())).serve(JavaDeskServer::new(clerk))
}

async fn in_memory(builder: ServerBuilder) -> (Server, Address) {
    let address = Address::memory();
    (builder.bind(&address).await.unwrap(), address)
}

/// Under paused time, this ends only when every other task waits.
async fn settle() {
    sleep(Duration::from_millis(1)).await;
}

#[track_caller]
fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn an_address_without_a_port_is_explained_on_both_sides() {
    assert_says(&desk().bind("localhost").await.unwrap_err(), "has no port");
    assert_says(&DeskClient::connect("hdfs://localhost/").await.unwrap_err(), "has no port");
}

#[tokio::test]
async fn ipv6_is_served_and_dialled_as_people_type_it() {
    if let Err(error) = std::net::TcpListener::bind("[::1]:0") {
        return eprintln!("not tested, as this machine has no IPv6 loopback: {error}");
    }
    let server = desk().bind("[::1]:0").await.unwrap();
    let port = server.local_addr().socket_addr().unwrap().port();
    for typed in [format!("[::1]:{port}"), format!("hdfs://[::1]:{port}/")] {
        let desk: DeskClient = Client::new().proxy(typed).await.unwrap();
        assert!(desk.peer().await.unwrap().starts_with("[::1]:"));
    }
}

#[test]
fn an_ipv4_peer_of_an_ipv6_listener_has_its_own_address() {
    let mapped: std::net::SocketAddr = "[::ffff:127.0.0.1]:7".parse().unwrap();
    assert_eq!(hrpc::transport::Peer::from(mapped).to_string(), "127.0.0.1:7");
}
