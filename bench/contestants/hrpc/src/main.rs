//! hrpc with its default settings, under each engine and dialect.

#[cfg(feature = "unreleased")]
mod balanced;
mod java;
mod native;
#[cfg(feature = "unreleased")]
mod streams;

use std::net::SocketAddr;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use harness::order::Role;
use harness::{ANY_PORT, Order};
use hrpc::{Dialect, ServerBuilder};

/// The bound on running calls, if the order has one.
static HANDLERS: OnceLock<usize> = OnceLock::new();

fn main() -> Result<()> {
    let order = Order::from_arguments()?;
    if let Role::Serve { handlers: Some(count) } = order.role {
        HANDLERS.get_or_init(|| count);
    }
    match order.variant.as_str() {
        #[cfg(feature = "unreleased")]
        "msgpack" if order.role.has_streams() => harness::run_streams::<streams::msgpack::Hrpc>(order),
        #[cfg(feature = "unreleased")]
        "postcard" if order.role.has_streams() => harness::run_streams::<streams::postcard::Hrpc>(order),
        "msgpack" => harness::run::<native::msgpack::Hrpc<false>>(order),
        "postcard" => harness::run::<native::postcard::Hrpc<false>>(order),
        #[cfg(feature = "unreleased")]
        "balanced" => harness::run::<native::msgpack::Hrpc<true>>(order),
        "v3" => java::run_writable(Dialect::V3, order),
        "v4" => java::run_writable(Dialect::V4, order),
        "hbase" => java::run_writable(Dialect::HBASE_0_90, order),
        "v9" => harness::run::<java::Protobuf>(order),
        other => bail!("hrpc has no variant `{other}`"),
    }
}

async fn listen(mut server: ServerBuilder) -> Result<SocketAddr> {
    if let Some(&count) = HANDLERS.get() {
        server = server.handlers(count);
    }
    let server = server.bind(ANY_PORT).await?;
    let address = server.local_addr().socket_addr().context("the server is not on TCP")?;
    tokio::spawn(async move { server.wait().await });
    Ok(address)
}
