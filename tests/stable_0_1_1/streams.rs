//! `Streaming`, in each place where a trait may have it.

use hrpc::{ErrorKind, Result, Server, StreamSender, Streaming, protocol};

use crate::{Everything, cloned, movable, start};

#[derive(Debug, thiserror::Error, hrpc::Exception)]
enum ChatError {
    #[error("{0} is rude")]
    Rude(String),
    #[error("no number: {0}")]
    #[exception(opaque)]
    Number(#[from] std::num::ParseIntError),
    #[error(transparent)]
    Rpc(#[from] hrpc::Error),
}

type Numbers = Streaming<u32>;

#[protocol(version = 1)]
trait Feed {
    #[rpc(idempotent)]
    async fn count(&self, end: u32) -> Result<Numbers> {
        Ok(Streaming::iter(0..end))
    }

    async fn sum(&self, label: &str, mut terms: Streaming<u32>) -> Result<String> {
        let mut sum = 0;
        while let Some(term) = terms.next().await {
            sum += term?;
        }
        Ok(format!("{label} {sum}"))
    }

    async fn chat(&self, mut said: Streaming<String>) -> Result<Streaming<u32, ChatError>, ChatError> {
        Ok(Streaming::produce(|out: StreamSender<u32>| async move {
            while let Some(line) = said.next().await.transpose()? {
                if line == "pah" {
                    return Err(ChatError::Rude(line));
                }
                out.send(line.parse()?).await?;
            }
            Ok(())
        }))
    }

    async fn endless(&self) -> Result<Numbers> {
        Ok(Streaming::produce(|_| std::future::pending()))
    }
}

#[protocol(version = 1, engine = postcard)]
trait Plain {
    fn first(&self, mut items: Streaming<u8>) -> Result<Streaming<u8>> {
        Ok(Streaming::iter(items.blocking_next().transpose()?))
    }
}

impl Feed for Everything {}
impl Plain for Everything {}

async fn feed() -> (Server, FeedClient) {
    let server = start(Server::builder().serve(FeedServer::new(Everything))).await;
    let feed = FeedClient::connect(server.local_addr()).await.unwrap();
    (server, feed)
}

async fn read<T, E>(mut stream: Streaming<T, E>) -> (Vec<T>, Option<E>) {
    let mut items = Vec::new();
    loop {
        match stream.next().await.transpose() {
            Ok(Some(item)) => items.push(item),
            end => return (items, end.err()),
        }
    }
}

#[tokio::test]
async fn streams_go_each_way_through_a_proxy_and_a_local_value() {
    movable::<Streaming<u8, ChatError>>();
    cloned::<StreamSender<u8>>();

    let (_server, proxy) = feed().await;
    for feed in [&proxy as &dyn Feed, &Everything] {
        assert!(matches!(read(feed.count(3).await.unwrap()).await, (items, None) if items == [0, 1, 2]));
        // `new` takes any `futures_core::Stream`, and a `Streaming` is one.
        assert_eq!(feed.sum("all", Streaming::new(Numbers::iter([1, 2]))).await.unwrap(), "all 3");
    }
}

#[tokio::test]
async fn a_typed_error_ends_a_stream_and_an_opaque_one_arrives_as_text() {
    let (_server, feed) = feed().await;
    let chat = async |last: &str| read(feed.chat(Streaming::iter(["7", last].map(String::from))).await.unwrap()).await;
    assert!(matches!(chat("pah").await, (items, Some(ChatError::Rude(word))) if items == [7] && word == "pah"));
    let (_, Some(ChatError::Rpc(error))) = chat("x").await else { panic!("it is not in the fallback") };
    assert!(error.kind() == ErrorKind::Remote && error.to_string().contains("no number: "), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_is_cut_short_ends_with_one_error() {
    let (server, feed) = feed().await;
    let mut endless = feed.endless().await.unwrap();
    server.shutdown().await;
    assert!(endless.next().await.unwrap().is_err());
    assert!(endless.next().await.is_none());
}

#[test]
fn a_plain_fn_has_streams_without_a_runtime() {
    let server = hrpc::block_on(start(Server::builder().serve(PlainServer::new(Everything))));
    let plain = hrpc::block_on(PlainClient::connect(server.local_addr())).unwrap();
    let mut first = plain.first(Streaming::iter([5, 6])).unwrap();
    assert_eq!(first.blocking_next().unwrap().unwrap(), 5);
    assert!(first.blocking_next().is_none());
}
