//! One protocol for each engine. The methods have names for which HBase 0.20 has codes.

use hrpc::{Address, Client, Error, ServerBuilder, Streaming, WithCells, async_trait, protocol};

use crate::values::{Java, Message, Serde, with_cells};

#[derive(Debug, thiserror::Error, hrpc::Exception)]
pub enum Refusal {
    #[error("{missing} short")]
    Short { missing: i64 },
    #[error(transparent)]
    Rpc(#[from] Error),
}

#[derive(Clone, Copy)]
pub enum Engine {
    Msgpack,
    Postcard,
    Json,
    Writable,
    Protobuf,
    /// `protobuf`, with cells.
    Cells,
    /// `msgpack`, with a stream each way.
    Streams,
}

struct Mirror;

/// Only Native has streams.
#[protocol(version = 1)]
trait Streams {
    async fn echo(&self, values: Streaming<Serde>) -> hrpc::Result<Streaming<Serde>> {
        Ok(values)
    }
}

impl Streams for Mirror {}

async fn echo_stream(client: &Client, address: &Address) -> hrpc::Result<()> {
    let values = Streaming::iter([(); 3].map(|()| Serde::sample()));
    let mut echoed = client.lazy_proxy::<dyn Streams>(address).echo(values).await?;
    while echoed.next().await.transpose()?.is_some() {}
    Ok(())
}

macro_rules! protocols {
    ($($variant:ident: $engine:ident, $name:ident, $value:ty, $sample:path;)*) => {
        $(
            #[protocol(version = 1, engine = $engine)]
            trait $name {
                async fn get(&self, value: $value) -> hrpc::Result<$value>;
                #[rpc(at_most_once)]
                async fn put(&self, value: $value) -> Result<$value, Refusal>;
                #[rpc(cancel)]
                async fn next(&self, value: $value) -> hrpc::Result<$value>;
            }

            #[async_trait]
            impl $name for Mirror {
                async fn get(&self, value: $value) -> hrpc::Result<$value> {
                    Ok(value)
                }

                async fn put(&self, _: $value) -> Result<$value, Refusal> {
                    Err(Refusal::Short { missing: 1 })
                }

                async fn next(&self, value: $value) -> hrpc::Result<$value> {
                    tokio::task::yield_now().await;
                    Ok(value)
                }
            }
        )*

        pub fn serve_all(builder: ServerBuilder) -> ServerBuilder {
            builder.serve(StreamsServer::new(Mirror))$(.serve(hrpc::Service::<dyn $name>::new(Mirror)))*
        }

        /// Calls each method at once, and gives the errors of the two that should succeed.
        pub async fn call_all(client: &Client, address: &Address, engine: Engine) -> hrpc::Result<()> {
            match engine {
                Engine::Streams => echo_stream(client, address).await,
                $(Engine::$variant => {
                    let (proxy, value) = (client.lazy_proxy::<dyn $name>(address), $sample);
                    let (got, _, next) = tokio::join!(proxy.get(value()), proxy.put(value()), proxy.next(value()));
                    got.and(next).map(drop)
                })*
            }
        }
    };
}

protocols! {
    Msgpack: msgpack, ByName, Serde, Serde::sample;
    Postcard: postcard, ByPosition, Serde, Serde::sample;
    Json: json, AsText, Serde, Serde::sample;
    Writable: writable, Writables, Java, Java::sample;
    Protobuf: protobuf, Messages, Message, Message::sample;
    Cells: protobuf, Rows, WithCells<Message>, with_cells;
}
