//! hrpc with its default settings, under each engine and dialect.

mod balanced;
mod java;
mod native;

use std::net::SocketAddr;

use anyhow::{Context, Result, bail};
use harness::{ANY_PORT, Order};
use hrpc::{Dialect, ServerBuilder};

fn main() -> Result<()> {
    let order = Order::from_arguments()?;
    match order.variant.as_str() {
        "msgpack" => harness::run::<native::msgpack::Hrpc<false>>(order),
        "postcard" => harness::run::<native::postcard::Hrpc<false>>(order),
        "balanced" => harness::run::<native::msgpack::Hrpc<true>>(order),
        "v3" => java::run_writable(Dialect::V3, order),
        "v4" => java::run_writable(Dialect::V4, order),
        "hbase" => java::run_writable(Dialect::HBASE_0_90, order),
        "v9" => harness::run::<java::Protobuf>(order),
        other => bail!("hrpc has no variant `{other}`"),
    }
}

async fn listen(server: ServerBuilder) -> Result<SocketAddr> {
    let server = server.bind(ANY_PORT).await?;
    let address = server.local_addr().socket_addr().context("the server is not on TCP")?;
    tokio::spawn(async move { server.wait().await });
    Ok(address)
}
