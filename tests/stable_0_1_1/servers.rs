//! Choosing among servers.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;

use hrpc::transport::{Connector, Stream};
use hrpc::{Address, Client, ErrorKind, Members, Result, Server, async_trait, protocol};
use tokio::time::sleep;

use crate::{MINUTE, cloned, start};

#[protocol(version = 1)]
trait Replica {
    #[rpc(idempotent)]
    async fn name(&self) -> Result<char>;
}

/// Without a name it never answers.
struct Named(Option<char>);

#[async_trait]
impl Replica for Named {
    async fn name(&self) -> Result<char> {
        let Some(name) = self.0 else { return std::future::pending().await };
        Ok(name)
    }
}

async fn replica(name: impl Into<Option<char>>) -> Server {
    start(Server::builder().serve(ReplicaServer::new(Named(name.into())))).await
}

/// The servers that answer a hundred calls.
async fn answering(proxy: &ReplicaClient) -> String {
    let mut names = BTreeSet::new();
    for _ in 0..100 {
        names.insert(proxy.name().await.unwrap());
        sleep(MINUTE / 6000).await;
    }
    String::from_iter(names)
}

#[tokio::test(start_paused = true)]
async fn calls_are_spread_over_a_fixed_set_or_one_that_changes() {
    cloned::<Members>();

    let servers = [replica('a').await, replica('b').await, replica('c').await];
    let [a, b, c] = servers.each_ref().map(Server::local_addr);
    let fixed = Address::balanced([&a, &b]);
    assert_eq!((fixed.servers(), a.servers()), (vec![a.clone(), b.clone()], vec![a.clone()]));
    assert_eq!(answering(&Client::new().lazy_proxy(&fixed)).await, "ab");

    let members = Members::new([&a]);
    let proxy: ReplicaClient = Client::new().lazy_proxy(members.address());
    assert_eq!(answering(&proxy).await, "a");
    members.set([b, c]);
    assert_eq!(answering(&proxy).await, "bc");

    assert_eq!(ReplicaClient::connect(Address::failover([fixed, a])).await.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test(start_paused = true)]
async fn a_connector_finds_the_servers_of_a_name() {
    struct Directory(Address);

    #[async_trait]
    impl Connector for Directory {
        async fn connect(&self, _: &Address) -> io::Result<Stream> {
            Stream::connect(&self.0).await
        }

        async fn look_up(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
            assert_eq!(host, "kv.invalid");
            Ok(vec![([127, 0, 0, 1], port).into()])
        }
    }

    let (server, address) = (replica('a').await, Address::balanced_dns("kv.invalid:9000"));
    let proxy = Client::builder().connector(Directory(server.local_addr())).build().lazy_proxy(&address);
    assert_eq!(answering(&proxy).await, "a");
    assert_eq!(Vec::from_iter(address.servers().iter().map(Address::socket_addr)), ["127.0.0.1:9000".parse().ok()]);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_takes_too_long_moves_on() {
    let (frozen, healthy) = (replica(None).await, replica('b').await);
    let client = Client::builder().attempt_timeout(MINUTE / 10).build();
    let proxy: ReplicaClient = client.lazy_proxy(Address::failover([frozen.local_addr(), healthy.local_addr()]));
    assert_eq!(proxy.name().await.unwrap(), 'b');
}
