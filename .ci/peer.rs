//! One program that `.ci/release` builds twice: against the last release, and against this commit.
//!
//! `peer OTHER` starts the program `OTHER` as a server, and calls it. Without an argument it is that server.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use hrpc::security::{Authenticator, Credentials, Protection, SecretManager, Token};
use hrpc::{CallOptions, Client, ClientBuilder, Context, Dialect, Error, ErrorKind, Result, Server, User};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

const LEVELS: [Protection; 3] = [Protection::Authentication, Protection::Integrity, Protection::Privacy];

/// Its one permit is held by a call of `hang`, until the server drops that call.
static HANGING: Semaphore = Semaphore::const_new(0);

struct Service;

macro_rules! engine {
    ($engine:ident, $name:literal) => {
        mod $engine {
            use super::*;

            #[hrpc::protocol(version = 2, engine = $engine, name = $name)]
            pub trait Peer {
                async fn add(&self, a: i64, b: i64) -> Result<i64> {
                    Ok(a + b)
                }

                async fn echo(&self, text: Text) -> Result<Text> {
                    Ok(text)
                }

                async fn fail(&self) -> Result<()> {
                    Err(Error::new("demo.OnPurpose", "as asked"))
                }

                fn double(&self, a: i64) -> Result<i64> {
                    Ok(a * 2)
                }
            }

            impl Peer for Service {}

            #[hrpc::protocol(version = 3, engine = $engine, name = $name)]
            trait Newer {
                async fn fail(&self) -> Result<()>;
            }

            pub async fn check(client: &Client, address: &str, largest: usize) -> Result<()> {
                let peer: PeerClient = client.proxy(address).await?;
                let mut calls = JoinSet::new();
                for (nth, size) in (0..200).zip([0, largest, 70_000].into_iter().chain(1..)) {
                    let peer = peer.clone();
                    calls.spawn(async move {
                        let text = Text(format!("é{nth:06}").repeat(size / 8));
                        assert!(peer.echo(text.clone()).await? == text, "the echo of {size} bytes differs");
                        assert_eq!(peer.add(nth, -7).await?, nth - 7);
                        Ok(())
                    });
                }
                calls.join_all().await.into_iter().collect::<Result<()>>()?;
                assert_eq!(peer.double(21)?, 42);
                let error = Peer::fail(&peer).await.unwrap_err();
                assert!(error.class() == "demo.OnPurpose" && error.to_string().contains("as asked"), "{error:?}");
                let mismatch = Newer::fail(&client.lazy_proxy::<dyn Newer>(address)).await.unwrap_err();
                assert!(mismatch.version_mismatch().is_some(), "{mismatch:?}");
                Ok(())
            }
        }
    };
}

engine!(msgpack, "Msgpack");
engine!(postcard, "Postcard");
engine!(writable, "Writable");

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize, hrpc::Writable)]
#[writable(class = "demo.Text")]
struct Text(#[writable(text)] String);

#[derive(Clone, PartialEq, prost::Message)]
struct Message {
    #[prost(string, tag = 1)]
    text: String,
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Protobuf {
    async fn echo(&self, message: Message) -> Result<Message> {
        Ok(message)
    }
}

impl Protobuf for Service {}

/// What only Native carries.
#[hrpc::protocol(version = 1)]
trait Native {
    async fn describe(&self) -> Result<(String, Option<String>, bool)> {
        let context = Context::current().unwrap();
        let user = context.user().unwrap().name().to_owned();
        Ok((user, context.metadata("tenant").map(str::to_owned), context.deadline().is_some()))
    }

    /// A released client must be able to use the other methods.
    #[cfg(feature = "unreleased")]
    async fn count(&self) -> Result<hrpc::Streaming<u8>> {
        Ok(hrpc::Streaming::iter([1, 2, 3]))
    }

    #[rpc(cancel)]
    async fn hang(&self) -> Result<()> {
        let _released_on_drop = HANGING.acquire().await;
        std::future::pending().await
    }

    async fn until_hanging(&self) -> Result<()> {
        HANGING.add_permits(1);
        while HANGING.available_permits() > 0 {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn until_dropped(&self) -> Result<()> {
        HANGING.acquire().await.unwrap().forget();
        Ok(())
    }
}

impl Native for Service {}

struct Sesame;

impl SecretManager for Sesame {
    fn password(&self, _identifier: &[u8]) -> Result<Vec<u8>> {
        Ok(b"sesame".to_vec())
    }

    fn user(&self, identifier: &[u8]) -> Result<User> {
        Ok(User::new(String::from_utf8_lossy(identifier)))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Some(other) = std::env::args().nth(1) else { return Ok(serve().await?) };
    let mut server = Command::new(other).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let address = BufReader::new(server.stdout.take().unwrap()).lines().next().expect("the server has ended")?;

    for dialect in [Dialect::NATIVE, Dialect::V3, Dialect::V4, Dialect::HBASE_0_90, Dialect::V9] {
        println!("{dialect}");
        check(Client::builder(), dialect, &address, 20 << 20).await?;
    }
    for (dialect, level) in [Dialect::NATIVE, Dialect::V4, Dialect::V9].iter().flat_map(|d| LEVELS.map(|l| (d, l))) {
        println!("{dialect}, with a token at {level}");
        let credentials = Credentials::new().token(Token::new("PEER", "alice", "sesame")).protection([level]);
        check(Client::builder().credentials(credentials), dialect.clone(), &address, 100_000).await?;
    }

    // Shutdown must end with a connection open, and the client must know that its next call did not run.
    let native: NativeClient = Client::builder().retry(hrpc::RetryPolicy::never()).build().proxy(&*address).await?;
    assert!(server.wait()?.success());
    let error = native.describe().await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Connect, false));
    Ok(())
}

/// Serves until the input ends.
async fn serve() -> Result<()> {
    let server = Server::builder()
        .dialect(Dialect::HBASE_0_90)
        .authenticator(Authenticator::new().tokens(Sesame).protection(LEVELS).allow_simple(true))
        .serve(msgpack::PeerServer::new(Service))
        .serve(postcard::PeerServer::new(Service))
        .serve(writable::PeerServer::new(Service))
        .serve(ProtobufServer::new(Service))
        .serve(NativeServer::new(Service))
        .bind("127.0.0.1:0")
        .await?;
    println!("{}", server.local_addr());
    std::io::stdin().lines().for_each(drop);
    server.shutdown().await;
    Ok(())
}

async fn check(builder: ClientBuilder, dialect: Dialect, address: &str, largest: usize) -> Result<()> {
    let is = |other: Dialect| dialect.to_string() == other.to_string();
    let client = builder.user("alice").dialect(dialect.clone()).build();
    if is(Dialect::V9) {
        let message = Message { text: "x".repeat(largest) };
        assert!(client.proxy::<dyn Protobuf>(address).await?.echo(message.clone()).await? == message);
    }
    if !is(Dialect::NATIVE) {
        return writable::check(&client, address, largest).await;
    }
    msgpack::check(&client, address, largest).await?;
    postcard::check(&client, address, largest).await?;

    let native: NativeClient = client.proxy(address).await?;
    #[cfg(feature = "unreleased")]
    {
        let error = native.count().await.map(drop).unwrap_err();
        assert!(!error.may_have_run() && error.to_string().contains("stream"), "{error:?}");
    }
    let described = CallOptions::new().metadata("tenant", "acme").scope(native.describe()).await?;
    assert_eq!(described, ("alice".into(), Some("acme".into()), true));
    // With no deadline, only the client's Cancel can end it.
    tokio::select! {
        ended = CallOptions::new().timeout(Duration::MAX).scope(native.hang()) => panic!("it ended: {ended:?}"),
        hanging = native.until_hanging() => hanging?,
    }
    native.until_dropped().await
}
