//! Streams, under each of the Rust engines.

macro_rules! contestant {
    ($engine:ident) => {
        pub mod $engine {
            use std::net::SocketAddr;

            use anyhow::Result;
            use bytes::Bytes;
            use futures::{StreamExt, stream};
            use harness::streams::{Incoming, Streamer, count_chunks, incoming};
            use harness::work::{self, Record};
            use hrpc::Streaming;

            #[hrpc::protocol(version = 1, engine = $engine)]
            trait Streams {
                async fn records(&self) -> hrpc::Result<Streaming<Record>>;
                async fn download(&self) -> hrpc::Result<Streaming<Bytes>>;
                async fn upload(&self, chunks: Streaming<Bytes>) -> hrpc::Result<u64>;
                async fn watch(&self) -> hrpc::Result<Streaming<Record>>;
            }

            struct Service(&'static [Record]);

            #[hrpc::async_trait]
            impl Streams for Service {
                async fn records(&self) -> hrpc::Result<Streaming<Record>> {
                    Ok(Streaming::iter(self.0.iter().cloned().cycle()))
                }

                async fn download(&self) -> hrpc::Result<Streaming<Bytes>> {
                    Ok(Streaming::iter(work::chunks()))
                }

                async fn upload(&self, chunks: Streaming<Bytes>) -> hrpc::Result<u64> {
                    count_chunks(chunks).await
                }

                async fn watch(&self) -> hrpc::Result<Streaming<Record>> {
                    Ok(Streaming::new(stream::iter([Ok(self.0[0].clone())]).chain(stream::pending())))
                }
            }

            pub struct Hrpc(StreamsClient);

            impl Streamer for Hrpc {
                type Record = Record;

                async fn serve() -> Result<SocketAddr> {
                    let service = StreamsServer::new(Service(work::records().leak()));
                    crate::listen(hrpc::Server::builder().serve(service)).await
                }

                async fn connect(server: SocketAddr) -> Result<Self> {
                    Ok(Self(StreamsClient::connect(server).await?))
                }

                async fn records(&mut self) -> Result<Incoming<Record>> {
                    Ok(incoming(self.0.records().await?))
                }

                fn matches(record: &Record, expected: &Record) -> bool {
                    record == expected
                }

                async fn download(&mut self) -> Result<Incoming<Bytes>> {
                    Ok(incoming(self.0.download().await?))
                }

                async fn upload(&mut self, chunks: impl Iterator<Item = Bytes> + Send + 'static) -> Result<u64> {
                    Ok(self.0.upload(Streaming::iter(chunks)).await?)
                }

                async fn watch(&mut self) -> Result<Incoming<Record>> {
                    Ok(incoming(self.0.watch().await?))
                }
            }
        }
    };
}

contestant!(msgpack);
contestant!(postcard);
