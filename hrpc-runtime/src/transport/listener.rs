//! How a server gets its connections.

use std::io;

use async_trait::async_trait;

use super::address::Place;
use super::{Address, Stream, tcp};
use crate::blocking::try_current_runtime;

/// Gives a server its connections. [`tokio::net::TcpListener`] is one, and so is a `UnixListener`.
#[async_trait]
pub trait Listener: Send + 'static {
    /// Waits for the next connection. After an error the server pauses briefly and asks again.
    ///
    /// The future is dropped only when the server shuts down.
    async fn accept(&mut self) -> io::Result<Stream>;

    /// Where clients reach it.
    fn local_addr(&self) -> io::Result<Address>;
}

/// How to listen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub backlog: u32,
    /// The permissions of a Unix socket's file.
    #[cfg_attr(not(unix), allow(dead_code))]
    pub mode: Option<u32>,
}

pub(crate) async fn bind(address: &Address, binding: Binding) -> io::Result<Box<dyn Listener>> {
    // `block_on` goes on without a runtime if the system refuses one, and a socket would then panic.
    if tokio::runtime::Handle::try_current().is_err() {
        try_current_runtime()?;
    }
    let backlog = binding.backlog;
    Ok(match address.place() {
        Place::Socket(address) | Place::Resolved { address, .. } => Box::new(tcp::bind(*address, backlog)?),
        Place::Host { name, port } => {
            Box::new(tcp::bind_any(tokio::net::lookup_host((&**name, *port)).await?, backlog)?)
        }
        #[cfg(unix)]
        Place::Unix(path) => Box::new(super::unix::bind(path, binding).await?),
        Place::Single(single) => Box::new(single.bind(address.clone())?),
        Place::Memory(port) => Box::new(port.bind(address.clone(), backlog)?),
        Place::Failover(_) | Place::Balanced(_) | Place::Invalid { .. } => return Err(address.unusable().into()),
    })
}
