//! tonic with its default transport, and `Bytes` for payloads.

mod streams;

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;
use harness::{ANY_PORT, Contestant, Order, work};
use proto::bench_client::BenchClient;
use proto::bench_server::{Bench, BenchServer};
use proto::{Nothing, Payload, Record, Records, Sum, Terms};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status};

mod proto {
    tonic::include_proto!("bench");
}

fn main() -> Result<()> {
    let order = Order::from_arguments()?;
    if order.role.has_streams() { harness::run_streams::<streams::Tonic>(order) } else { harness::run::<Tonic>(order) }
}

fn listen() -> Result<(TcpIncoming, SocketAddr)> {
    // `Server::serve` sets the same, but does not say which port it got.
    let incoming = TcpIncoming::bind(ANY_PORT.parse()?)?.with_nodelay(Some(true));
    let address = incoming.local_addr()?;
    Ok((incoming, address))
}

fn records() -> Vec<Record> {
    let record = |work::Record { id, name, score, active }| Record { id, name, score, active };
    work::records().into_iter().map(record).collect()
}

struct Service(Records);

#[tonic::async_trait]
impl Bench for Service {
    async fn add(&self, request: Request<Terms>) -> Result<Response<Sum>, Status> {
        let Terms { a, b } = request.into_inner();
        Ok(Response::new(Sum { sum: a + b }))
    }

    async fn echo(&self, request: Request<Payload>) -> Result<Response<Payload>, Status> {
        Ok(Response::new(request.into_inner()))
    }

    async fn list(&self, _: Request<Nothing>) -> Result<Response<Records>, Status> {
        Ok(Response::new(self.0.clone()))
    }
}

#[derive(Clone)]
struct Tonic(BenchClient<Channel>);

impl Contestant for Tonic {
    type Record = Record;

    async fn serve() -> Result<SocketAddr> {
        let service = Service(Records { records: records() });
        let (incoming, address) = listen()?;
        tokio::spawn(Server::builder().serve_with_incoming(BenchServer::new(service), incoming));
        Ok(address)
    }

    async fn connect(server: SocketAddr) -> Result<Self> {
        Ok(Self(BenchClient::connect(format!("http://{server}")).await?))
    }

    async fn add(&mut self, a: f64, b: f64) -> Result<f64> {
        Ok(self.0.add(Terms { a, b }).await?.into_inner().sum)
    }

    async fn echo(&mut self, payload: Bytes) -> Result<Bytes> {
        Ok(self.0.echo(Payload { payload }).await?.into_inner().payload)
    }

    async fn list(&mut self) -> Result<Vec<Record>> {
        Ok(self.0.list(Nothing {}).await?.into_inner().records)
    }

    fn matches(record: &Record, work::Record { id, name, score, active }: &work::Record) -> bool {
        (&record.id, &record.name, &record.score, &record.active) == (id, name, score, active)
    }
}
