//! tonic's streams, with windows that are large enough not to hold them back.

use std::net::SocketAddr;

use anyhow::Result;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use harness::streams::{Incoming, Streamer, count_chunks, incoming};
use harness::{Contestant, work};
use tonic::transport::{Channel, Server};
use tonic::{Request, Response, Status, Streaming};

use crate::proto::streams_client::StreamsClient;
use crate::proto::streams_server::{Streams, StreamsServer};
use crate::proto::{Count, Nothing, Payload, Record};

const WINDOW: u32 = 16 << 20;

struct Service(&'static [Record]);

type Outgoing<T> = BoxStream<'static, Result<T, Status>>;

#[tonic::async_trait]
impl Streams for Service {
    type RecordsStream = Outgoing<Record>;
    type DownloadStream = Outgoing<Payload>;
    type WatchStream = Outgoing<Record>;

    async fn records(&self, _: Request<Nothing>) -> Result<Response<Outgoing<Record>>, Status> {
        Ok(Response::new(stream::iter(self.0.iter().cloned().cycle().map(Ok)).boxed()))
    }

    async fn download(&self, _: Request<Nothing>) -> Result<Response<Outgoing<Payload>>, Status> {
        Ok(Response::new(stream::iter(work::chunks().map(payload).map(Ok)).boxed()))
    }

    async fn upload(&self, request: Request<Streaming<Payload>>) -> Result<Response<Count>, Status> {
        Ok(Response::new(Count { count: count_chunks(request.into_inner().map_ok(|chunk| chunk.payload)).await? }))
    }

    async fn watch(&self, _: Request<Nothing>) -> Result<Response<Outgoing<Record>>, Status> {
        Ok(Response::new(stream::iter([Ok(self.0[0].clone())]).chain(stream::pending()).boxed()))
    }
}

pub struct Tonic(StreamsClient<Channel>);

impl Streamer for Tonic {
    type Record = Record;

    async fn serve() -> Result<SocketAddr> {
        let (incoming, address) = crate::listen()?;
        let server = Server::builder()
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .max_concurrent_streams(20_000);
        tokio::spawn(server.serve_with_incoming(StreamsServer::new(Service(crate::records().leak())), incoming));
        Ok(address)
    }

    async fn connect(server: SocketAddr) -> Result<Self> {
        let endpoint = Channel::from_shared(format!("http://{server}"))?
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW);
        Ok(Self(StreamsClient::new(endpoint.connect().await?)))
    }

    async fn records(&mut self) -> Result<Incoming<Record>> {
        Ok(incoming(self.0.records(Nothing {}).await?.into_inner()))
    }

    fn matches(record: &Record, expected: &work::Record) -> bool {
        crate::Tonic::matches(record, expected)
    }

    async fn download(&mut self) -> Result<Incoming<Bytes>> {
        Ok(incoming(self.0.download(Nothing {}).await?.into_inner().map_ok(|chunk| chunk.payload)))
    }

    async fn upload(&mut self, chunks: impl Iterator<Item = Bytes> + Send + 'static) -> Result<u64> {
        Ok(self.0.upload(stream::iter(chunks.map(payload))).await?.into_inner().count)
    }

    async fn watch(&mut self) -> Result<Incoming<Record>> {
        Ok(incoming(self.0.watch(Nothing {}).await?.into_inner()))
    }
}

fn payload(payload: Bytes) -> Payload {
    Payload { payload }
}
