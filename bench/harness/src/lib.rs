//! What every contestant shares: its command line, the load, the checks and the measuring.
//!
//! A contestant is a program that implements [`Contestant`] and passes its [`Order`] to [`run`].

mod load;
pub mod order;
pub mod process;
mod sharing;
pub mod streams;
pub mod work;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::Bytes;

pub use order::Order;
use order::{Role, Sample};
use streams::Streamer;
use work::{Record, Slow};

/// Where a server listens.
pub const ANY_PORT: &str = "127.0.0.1:0";

/// An RPC library. A value is one connection, which its clones share.
pub trait Contestant: Clone + Send + Sync + 'static {
    /// The library's own type for a [`Record`].
    type Record: Send;

    /// Starts a server on [`ANY_PORT`], which runs until the process ends.
    fn serve() -> impl Future<Output = Result<SocketAddr>>;

    /// Opens a new connection.
    fn connect(server: SocketAddr) -> impl Future<Output = Result<Self>>;

    /// Opens a new connection for `user`, whose calls end by `deadline`.
    fn connect_as(_server: SocketAddr, _user: &str, _deadline: Duration) -> impl Future<Output = Result<Self>> {
        async { bail!("this contestant has no users") }
    }

    fn add(&mut self, a: f64, b: f64) -> impl Future<Output = Result<f64>> + Send;

    fn echo(&mut self, payload: Bytes) -> impl Future<Output = Result<Bytes>> + Send;

    /// Asks for a copy of [`work::records`].
    fn list(&mut self) -> impl Future<Output = Result<Vec<Self::Record>>> + Send {
        async { bail!("this contestant has no `list`") }
    }

    /// Whether a record that arrived is the expected one.
    fn matches(_record: &Self::Record, _expected: &Record) -> bool {
        false
    }

    /// Has the server take `micros` to send `micros` back.
    fn slow(&mut self, _how: Slow, _micros: u64) -> impl Future<Output = Result<u64>> + Send {
        async { bail!("this contestant has no `slow`") }
    }
}

/// Serves or calls, as `order` says, and prints what the driver waits for.
pub fn run<C: Contestant>(order: Order) -> Result<()> {
    process::prepare(order.threads)?.block_on(async {
        match order.role {
            Role::Serve { .. } => announce(C::serve().await?).await,
            Role::Call(calling) => report(&load::measure::<C>(calling).await?),
            Role::ServeStreams | Role::Stream(_) => bail!("this contestant has no streams"),
        }
    })
}

/// As [`run`], for an order that [has streams](Role::has_streams).
pub fn run_streams<S: Streamer>(order: Order) -> Result<()> {
    process::prepare(order.threads)?.block_on(async {
        match order.role {
            Role::ServeStreams => announce(S::serve().await?).await,
            Role::Stream(calling) => report(&streams::measure::<S>(calling).await?),
            Role::Serve { .. } | Role::Call(_) => bail!("the order has no streams"),
        }
    })
}

async fn announce(server: SocketAddr) -> Result<()> {
    println!("{}{server}", order::LISTENING);
    std::future::pending().await
}

fn report(sample: &Sample) -> Result<()> {
    println!("{}{}", order::MEASURED, serde_json::to_string(sample)?);
    Ok(())
}
