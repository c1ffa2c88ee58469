//! A balanced address whose three replicas are all the one server, so that only the picking differs.

use std::io;
use std::net::SocketAddr;
use std::sync::OnceLock;

use hrpc::transport::{Connector, Stream};
use hrpc::{Address, Client, Protocol, Proxy};

const REPLICAS: [&str; 3] = ["a.invalid:1", "b.invalid:1", "c.invalid:1"];

struct AllTo(Address);

#[hrpc::async_trait]
impl Connector for AllTo {
    async fn connect(&self, _replica: &Address) -> io::Result<Stream> {
        Stream::connect(&self.0).await
    }
}

/// All these proxies share one client, and so one connection for each replica.
pub async fn proxy<P: Protocol + ?Sized>(server: SocketAddr) -> hrpc::Result<Proxy<P>> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    let client = CLIENT.get_or_init(|| Client::builder().connector(AllTo(server.into())).build());
    client.proxy(Address::balanced(REPLICAS)).await
}
