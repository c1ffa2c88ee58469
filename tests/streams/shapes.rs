//! A stream is an ordinary type in an ordinary method.

use std::sync::Arc;

use bytes::Bytes;
use hrpc::{Address, Result, Server, Streaming, async_trait, protocol};

use crate::pipes::{Pipes, PipesClient, PipesServer, Plumber, Read};
use crate::{Setup, settle};

async fn use_every_shape(pipes: &dyn Pipes) {
    for end in [0, 1, 20_000] {
        assert!(Read::all(pipes.count(end, 0).await.unwrap(), 0).await.assert_is_prefix(end));
        assert_eq!(pipes.keep(1, 0, Streaming::iter(0..end)).await.unwrap(), end as usize);
        assert!(Read::all(pipes.echo(Streaming::iter(0..end)).await.unwrap(), 0).await.assert_is_prefix(end));
    }
    let sizes = [0, 100, 9000, 3 << 20, 5, 70_000];
    let chunks = Streaming::iter(sizes.map(|size| Bytes::from(vec![1; size])));
    assert_eq!(pipes.weigh(chunks).await.unwrap(), sizes.iter().sum::<usize>());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn streams_go_each_way_and_both_alike_over_tcp_and_locally() {
    let server = Server::builder().serve(PipesServer::new(Plumber::default())).bind("127.0.0.1:0").await.unwrap();
    use_every_shape(&PipesClient::connect(server.local_addr()).await.unwrap()).await;
    use_every_shape(&Plumber::default()).await;
    server.shutdown().await;
}

#[tokio::test(start_paused = true)]
async fn a_stream_outlives_its_call_and_its_proxy() {
    let Setup { server: _server, counts, pipes, .. } = Setup::new().await;
    pipes.keep_later(1, counts.count(5, 1000)).await.unwrap();
    let numbers = pipes.count(5, 2000).await.unwrap();
    drop(pipes);
    assert!(Read::all(numbers, 0).await.assert_is_prefix(5));
    settle().await;
    assert!(counts.kept(1)[0].assert_is_prefix(5));
}

#[derive(Debug, thiserror::Error, hrpc::Exception)]
enum ChatError {
    #[error("{0} is rude")]
    Rude(String),
    #[error(transparent)]
    Rpc(#[from] hrpc::Error),
}

type Lines = Streaming<String, ChatError>;

#[protocol(version = 1, engine = postcard)]
trait Source<T> {
    async fn twice(&self, value: T, other: T) -> Result<Streaming<T>> {
        Ok(Streaming::iter([value, other]))
    }
}

#[protocol(version = 1, engine = postcard)]
trait Chat: Source<u8> {
    async fn chat(&self, room: &str, said: Lines, topic: Option<u8>) -> Result<Lines, ChatError>;
    fn total(&self, numbers: Streaming<u32>) -> Result<Streaming<u32>>;
}

struct Room;

impl Source<u8> for Room {}

#[async_trait]
impl Chat for Room {
    async fn chat(&self, room: &str, mut said: Lines, _topic: Option<u8>) -> Result<Lines, ChatError> {
        let room = room.to_owned();
        Ok(Streaming::produce(|out| async move {
            while let Some(line) = said.next().await {
                out.send(format!("{room}: {}", line?)).await?;
            }
            Ok(())
        }))
    }

    fn total(&self, mut numbers: Streaming<u32>) -> Result<Streaming<u32>> {
        let total = std::iter::from_fn(|| numbers.blocking_next()).sum::<Result<u32>>()?;
        Ok(Streaming::iter([total]))
    }
}

#[tokio::test(start_paused = true)]
async fn typed_errors_aliases_generics_and_default_bodies_work_under_postcard() {
    let server = Server::builder().serve(ChatServer::new(Room)).bind(Address::memory()).await.unwrap();
    let chat = Arc::new(ChatClient::connect(server.local_addr()).await.unwrap());
    let said = Streaming::produce(|out| async move {
        out.send("hi".to_owned()).await?;
        Err(ChatError::Rude("bob".into()))
    });
    let mut heard = chat.chat("lobby", said, Some(1)).await.unwrap();
    assert_eq!(heard.next().await.unwrap().unwrap(), "lobby: hi");
    assert!(matches!(heard.next().await, Some(Err(ChatError::Rude(who))) if who == "bob"));
    assert!(heard.next().await.is_none());
    assert_eq!(chat.twice(4, 5).await.unwrap().next().await.unwrap().unwrap(), 4);
}

#[test]
fn a_plain_fn_takes_and_gives_streams_without_a_runtime() {
    let server = hrpc::block_on(Server::builder().serve(ChatServer::new(Room)).bind("127.0.0.1:0")).unwrap();
    let chat = hrpc::block_on(ChatClient::connect(server.local_addr())).unwrap();
    let mut totals = chat.total(Streaming::iter(1..=1000)).unwrap();
    assert_eq!(totals.blocking_next().unwrap().unwrap(), 500_500);
    assert!(totals.blocking_next().is_none());
}

mod own_type_of_that_name {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Streaming<T>(T);

    #[hrpc::protocol(version = 1)]
    trait Video {
        #[rpc(at_most_once)]
        async fn swap(&self, one: Streaming<u8>, _other: Streaming<u8>) -> hrpc::Result<Streaming<u8>> {
            Ok(one)
        }
    }

    impl Video for () {}

    #[tokio::test]
    async fn is_an_ordinary_value() {
        let server = hrpc::Server::builder().serve(VideoServer::new(())).bind(hrpc::Address::memory()).await.unwrap();
        let video = VideoClient::connect(server.local_addr()).await.unwrap();
        assert_eq!(video.swap(Streaming(1), Streaming(2)).await.unwrap(), Streaming(1));
    }
}

#[test]
fn a_stream_is_send_and_unpin() {
    fn check<T: Send + Unpin + 'static>() {}
    check::<Streaming<std::rc::Rc<u8>, ChatError>>();
}
