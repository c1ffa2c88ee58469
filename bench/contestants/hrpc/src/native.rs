//! One protocol, under each of the Rust engines.

macro_rules! contestant {
    ($engine:ident) => {
        pub mod $engine {
            use std::net::SocketAddr;
            use std::time::Duration;

            use anyhow::Result;
            use bytes::Bytes;
            use harness::Contestant;
            use harness::work::{self, Record, Slow};

            #[hrpc::protocol(version = 1, engine = $engine)]
            trait Bench {
                async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
                async fn echo(&self, payload: Bytes) -> hrpc::Result<Bytes>;
                async fn list(&self) -> hrpc::Result<Vec<Record>>;
                async fn wait(&self, micros: u64) -> hrpc::Result<u64>;
                async fn compute(&self, micros: u64) -> hrpc::Result<u64>;
                fn compute_plainly(&self, micros: u64) -> hrpc::Result<u64>;
                fn wait_plainly(&self, micros: u64) -> hrpc::Result<u64>;
            }

            /// The same bytes as `Bench`'s, for a caller that must not block.
            #[hrpc::protocol(version = 1, engine = $engine, name = "Bench")]
            trait Calling {
                async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
                async fn echo(&self, payload: Bytes) -> hrpc::Result<Bytes>;
                async fn list(&self) -> hrpc::Result<Vec<Record>>;
                async fn wait(&self, micros: u64) -> hrpc::Result<u64>;
                async fn compute(&self, micros: u64) -> hrpc::Result<u64>;
                async fn compute_plainly(&self, micros: u64) -> hrpc::Result<u64>;
                async fn wait_plainly(&self, micros: u64) -> hrpc::Result<u64>;
            }

            struct Service(Vec<Record>);

            #[hrpc::async_trait]
            impl Bench for Service {
                async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64> {
                    Ok(a + b)
                }

                async fn echo(&self, payload: Bytes) -> hrpc::Result<Bytes> {
                    Ok(payload)
                }

                async fn list(&self) -> hrpc::Result<Vec<Record>> {
                    Ok(self.0.clone())
                }

                async fn wait(&self, micros: u64) -> hrpc::Result<u64> {
                    tokio::time::sleep(Duration::from_micros(micros)).await;
                    Ok(micros)
                }

                async fn compute(&self, micros: u64) -> hrpc::Result<u64> {
                    self.compute_plainly(micros)
                }

                fn compute_plainly(&self, micros: u64) -> hrpc::Result<u64> {
                    work::compute(micros);
                    Ok(micros)
                }

                fn wait_plainly(&self, micros: u64) -> hrpc::Result<u64> {
                    std::thread::sleep(Duration::from_micros(micros));
                    Ok(micros)
                }
            }

            #[derive(Clone)]
            pub struct Hrpc<const IS_BALANCED: bool>(CallingClient);

            impl<const IS_BALANCED: bool> Contestant for Hrpc<IS_BALANCED> {
                type Record = Record;

                async fn serve() -> Result<SocketAddr> {
                    crate::listen(hrpc::Server::builder().serve(BenchServer::new(Service(work::records())))).await
                }

                async fn connect(server: SocketAddr) -> Result<Self> {
                    #[cfg(feature = "unreleased")]
                    if IS_BALANCED {
                        return Ok(Self(crate::balanced::proxy(server).await?));
                    }
                    Ok(Self(CallingClient::connect(server).await?))
                }

                async fn connect_as(server: SocketAddr, user: &str, deadline: Duration) -> Result<Self> {
                    Ok(Self(hrpc::Client::builder().user(user).timeout(deadline).build().proxy(server).await?))
                }

                async fn add(&mut self, a: f64, b: f64) -> Result<f64> {
                    Ok(Calling::add(&self.0, a, b).await?)
                }

                async fn echo(&mut self, payload: Bytes) -> Result<Bytes> {
                    Ok(Calling::echo(&self.0, payload).await?)
                }

                async fn list(&mut self) -> Result<Vec<Record>> {
                    Ok(Calling::list(&self.0).await?)
                }

                fn matches(record: &Record, expected: &Record) -> bool {
                    record == expected
                }

                async fn slow(&mut self, how: Slow, micros: u64) -> Result<u64> {
                    Ok(match how {
                        Slow::Waiting => Calling::wait(&self.0, micros).await,
                        Slow::WaitingInPlainFn => Calling::wait_plainly(&self.0, micros).await,
                        Slow::ComputingInAsyncFn => Calling::compute(&self.0, micros).await,
                        Slow::ComputingInPlainFn => Calling::compute_plainly(&self.0, micros).await,
                    }?)
                }
            }
        }
    };
}

contestant!(msgpack);
contestant!(postcard);
