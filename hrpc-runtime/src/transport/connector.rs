//! How a client opens connections.

use std::io;
use std::net::SocketAddr;

use async_trait::async_trait;
use hrpc_core::{Error, ErrorKind};

use super::address::Place;
use super::{Address, Stream, tcp};

/// Opens a client's connections: Hadoop's `SocketFactory`. Supply one for a proxy, a tunnel or a test.
#[async_trait]
pub trait Connector: Send + Sync + 'static {
    /// Connects to `address`, which is one server and never a list.
    ///
    /// The client applies its own timeout. [`Stream::connect`] is what it does by default.
    async fn connect(&self, address: &Address) -> io::Result<Stream>;

    /// Finds the servers of a [`balanced_dns`](Address::balanced_dns) name. By default it asks the system.
    async fn look_up(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        Ok(tokio::net::lookup_host((host, port)).await?.collect())
    }
}

/// The connector of a client that was given none.
pub(crate) struct Direct {
    pub has_tls: bool,
}

#[async_trait]
impl Connector for Direct {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        if address.needs_tls() && !self.has_tls {
            let message = "its scheme promises TLS, but the client has neither `tls` nor a `connector`";
            return Err(Error::of(ErrorKind::Config, message).into());
        }
        Stream::connect(address).await
    }
}

impl Stream {
    /// Connects to one server. A host name is looked up, and all its addresses are tried.
    pub async fn connect(address: &Address) -> io::Result<Self> {
        match address.place() {
            Place::Socket(address) | Place::Resolved { address, .. } => tcp::connect(*address).await,
            Place::Host { name, port } => tcp::connect_any(tokio::net::lookup_host((&**name, *port)).await?).await,
            #[cfg(unix)]
            Place::Unix(path) => super::unix::connect(path).await,
            Place::Single(single) => single.take(),
            Place::Memory(port) => port.connect().await,
            Place::Failover(_) | Place::Balanced(_) | Place::Invalid { .. } => Err(address.unusable().into()),
        }
    }
}
