//! The Java dialects.

use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use harness::{Contestant, Order};
use hrpc::writable::BytesWritable;
use hrpc::{Client, Dialect, Server};

/// The dialect that this process speaks the `writable` engine in, and whether that is HBase's.
static DIALECT: OnceLock<(Dialect, bool)> = OnceLock::new();

pub fn run_writable(dialect: Dialect, order: Order) -> Result<()> {
    DIALECT.get_or_init(|| (dialect, order.variant == "hbase"));
    harness::run::<Writables>(order)
}

struct Service;

#[hrpc::protocol(version = 1, engine = writable)]
trait Bench {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
    /// For HBase, which has no code for `BytesWritable`.
    async fn echo_array(&self, payload: Vec<u8>) -> hrpc::Result<Vec<u8>>;
    /// For Hadoop, which writes a `byte[]` with a class name for each byte.
    async fn echo_writable(&self, payload: BytesWritable) -> hrpc::Result<BytesWritable>;
}

#[hrpc::async_trait]
impl Bench for Service {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64> {
        Ok(a + b)
    }

    async fn echo_array(&self, payload: Vec<u8>) -> hrpc::Result<Vec<u8>> {
        Ok(payload)
    }

    async fn echo_writable(&self, payload: BytesWritable) -> hrpc::Result<BytesWritable> {
        Ok(payload)
    }
}

#[derive(Clone)]
struct Writables(BenchClient);

impl Contestant for Writables {
    type Record = ();

    async fn serve() -> Result<SocketAddr> {
        crate::listen(Server::builder().dialect(Dialect::HBASE_0_90).serve(BenchServer::new(Service))).await
    }

    async fn connect(server: SocketAddr) -> Result<Self> {
        Ok(Self(Client::builder().dialect(DIALECT.wait().0.clone()).build().proxy(server).await?))
    }

    async fn add(&mut self, a: f64, b: f64) -> Result<f64> {
        Ok(Bench::add(&self.0, a, b).await?)
    }

    async fn echo(&mut self, payload: Bytes) -> Result<Bytes> {
        Ok(Bytes::from(if DIALECT.wait().1 {
            self.0.echo_array(payload.into()).await?
        } else {
            self.0.echo_writable(BytesWritable(payload.into())).await?.0
        }))
    }
}

/// What Hadoop's `RPCCallBenchmark` and our `TwoUsers` call, and an `add` of our own.
#[hrpc::protocol(version = 1, engine = protobuf, name = "org.apache.hadoop.ipc.TestRpcBase$TestRpcService")]
trait TestRpc {
    async fn add(&self, terms: Terms) -> hrpc::Result<Sum>;
    async fn echo(&self, request: Echo) -> hrpc::Result<Echo>;
    async fn sleep(&self, request: Sleep) -> hrpc::Result<Empty>;
}

#[derive(Clone, prost::Message)]
struct Sleep {
    #[prost(int32, required, tag = 1)]
    millis: i32,
}

#[derive(Clone, prost::Message)]
struct Empty {}

#[derive(Clone, prost::Message)]
struct Terms {
    #[prost(double, tag = 1)]
    a: f64,
    #[prost(double, tag = 2)]
    b: f64,
}

#[derive(Clone, prost::Message)]
struct Sum {
    #[prost(double, tag = 1)]
    sum: f64,
}

/// A string, as in Java, so that both pay for checking and copying it.
#[derive(Clone, prost::Message)]
struct Echo {
    #[prost(string, required, tag = 1)]
    message: String,
}

#[hrpc::async_trait]
impl TestRpc for Service {
    async fn add(&self, Terms { a, b }: Terms) -> hrpc::Result<Sum> {
        Ok(Sum { sum: a + b })
    }

    async fn echo(&self, request: Echo) -> hrpc::Result<Echo> {
        Ok(request)
    }

    async fn sleep(&self, request: Sleep) -> hrpc::Result<Empty> {
        tokio::time::sleep(Duration::from_millis(request.millis.unsigned_abs().into())).await;
        Ok(Empty {})
    }
}

#[derive(Clone)]
pub struct Protobuf(TestRpcClient);

impl Contestant for Protobuf {
    type Record = ();

    async fn serve() -> Result<SocketAddr> {
        crate::listen(Server::builder().serve(TestRpcServer::new(Service))).await
    }

    async fn connect(server: SocketAddr) -> Result<Self> {
        Ok(Self(TestRpcClient::connect(server).await?))
    }

    async fn add(&mut self, a: f64, b: f64) -> Result<f64> {
        Ok(TestRpc::add(&self.0, Terms { a, b }).await?.sum)
    }

    async fn echo(&mut self, payload: Bytes) -> Result<Bytes> {
        Ok(TestRpc::echo(&self.0, Echo { message: String::from_utf8(payload.into())? }).await?.message.into())
    }
}
