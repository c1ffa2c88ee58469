//! Plays one side of a conversation to the real client or server, in memory and under paused time.
//!
//! An input is a byte that chooses the side and the variant, and then what that side sends. Two marks
//! divide it into connections and reads.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use hrpc::security::{Credentials, Token, Tokens};
use hrpc::transport::{Connector, Stream};
use hrpc::{Address, Client, ClientBuilder, Dialect, RetryPolicy, Server, async_trait};
use tokio::io::{AsyncWriteExt, copy, sink, split};
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::protocols::{Engine, call_all, serve_all};
use crate::token::{authenticator, credentials};

pub const NEXT_CONNECTION: &[u8] = b"<#>";
pub const NEXT_READ: &[u8] = b"<|>";

pub struct Variant {
    dialect: Dialect,
    pub engine: Engine,
    security: Security,
}

#[derive(PartialEq)]
enum Security {
    None,
    Token,
    ClusterToken,
}

const CLUSTER: &str = "cluster";

pub const NATIVE: [Variant; 4] = [
    simple(Dialect::NATIVE, Engine::Streams),
    simple(Dialect::NATIVE, Engine::Msgpack),
    simple(Dialect::NATIVE, Engine::Postcard),
    simple(Dialect::NATIVE, Engine::Json),
];
pub const V3: [Variant; 1] = [simple(Dialect::V3, Engine::Writable)];
pub const V4: [Variant; 1] = [simple(Dialect::V4, Engine::Writable)];
pub const HBASE: [Variant; 2] =
    [simple(Dialect::HBASE_0_20, Engine::Writable), simple(Dialect::HBASE_0_90, Engine::Writable)];
pub const V9: [Variant; 2] = [simple(Dialect::V9, Engine::Protobuf), simple(Dialect::V9, Engine::Writable)];
/// The last asks the server for its cluster's id, and is then told to do without its token.
pub const HBASE_2: [Variant; 3] = [
    simple(Dialect::HBASE_2, Engine::Cells),
    simple(Dialect::HBASE_2, Engine::Protobuf),
    Variant { dialect: Dialect::HBASE_2, engine: Engine::Cells, security: Security::ClusterToken },
];
pub const SASL: [Variant; 3] = [
    with_token(Dialect::NATIVE, Engine::Msgpack),
    with_token(Dialect::V4, Engine::Writable),
    with_token(Dialect::V9, Engine::Protobuf),
];

const fn simple(dialect: Dialect, engine: Engine) -> Variant {
    Variant { dialect, engine, security: Security::None }
}

const fn with_token(dialect: Dialect, engine: Engine) -> Variant {
    Variant { dialect, engine, security: Security::Token }
}

/// Paused time gets here only if nothing else is left to happen.
const HANG: Duration = Duration::from_secs(3600);

pub fn first_byte(variant: usize, from_client: bool) -> u8 {
    variant as u8 * 2 + u8::from(from_client)
}

pub fn replay(variants: &[Variant], input: &[u8]) {
    let [first, script @ ..] = input else { return };
    let variant = &variants[usize::from(first / 2) % variants.len()];
    let connections = divide(script, NEXT_CONNECTION);
    if first % 2 == 1 { run(to_server(variant, connections)) } else { run(to_client(variant, connections)) }
}

/// Plays HTTP clients. There is no HTTP client to play to, so the input has no first byte to choose a side.
pub fn replay_http(input: &[u8]) {
    run(to_server(&NATIVE[0], divide(input, NEXT_CONNECTION)));
}

pub fn run<T>(conversation: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async { timeout(HANG, conversation).await.expect("it hangs") })
}

impl Variant {
    pub async fn server(&self) -> Server {
        let dialect =
            if self.security == Security::ClusterToken { Dialect::hbase_2(CLUSTER) } else { self.dialect.clone() };
        let mut builder = serve_all(Server::builder()).dialect(dialect).shutdown_timeout(Duration::MAX);
        if self.security == Security::Token {
            builder = builder.authenticator(authenticator());
        }
        builder.http(true).max_expansion(1 << 20).bind(Address::memory()).await.unwrap()
    }

    pub fn client(&self) -> ClientBuilder {
        let mut builder = Client::builder().dialect(self.dialect.clone()).user("alice").max_expansion(1 << 20);
        match self.security {
            Security::None => {}
            Security::Token => builder = builder.credentials(credentials()),
            Security::ClusterToken => {
                let mut tokens = Tokens::new();
                tokens.insert(Token::new("kind", "identifier", "password").with_service(CLUSTER));
                builder = builder.credentials(Credentials::new().tokens("kind", tokens).allow_simple(true));
            }
        }
        builder.retry(RetryPolicy::never()).timeout(Duration::MAX)
    }
}

/// Whatever clients have sent, the server can shut down with no limit to cut it short.
async fn to_server(variant: &Variant, connections: VecDeque<Vec<u8>>) {
    let server = variant.server().await;
    for script in connections {
        let _ = play(Stream::connect(&server.local_addr()).await.unwrap(), script).await;
    }
    server.shutdown().await;
}

/// Whatever a server sends before it hangs up, every call ends without a deadline to end it.
async fn to_client(variant: &Variant, connections: VecDeque<Vec<u8>>) {
    let client = variant.client().connector(Scripted(Mutex::new(connections))).build();
    if let Err(error) = call_all(&client, &Address::memory(), variant.engine).await {
        assert!(!error.to_string().contains(['\n', '\x1b']), "a peer's text is not escaped");
    }
}

struct Scripted(Mutex<VecDeque<Vec<u8>>>);

#[async_trait]
impl Connector for Scripted {
    async fn connect(&self, _: &Address) -> io::Result<Stream> {
        let script = self.0.lock().unwrap().pop_front().ok_or(io::ErrorKind::ConnectionRefused)?;
        let (near, far) = tokio::io::duplex(64 << 10);
        tokio::spawn(play(Stream::new(far), script));
        Ok(Stream::new(near))
    }
}

async fn play(stream: Stream, script: Vec<u8>) -> io::Result<()> {
    let (mut input, mut output) = split(stream);
    let sending = async {
        for read in divide(&script, NEXT_READ) {
            // Lets the other side act on what it has. Time stands still while a reply is decoded on a thread.
            for _ in 0..4 {
                yield_now().await;
            }
            output.write_all(&read).await?;
        }
        output.shutdown().await
    };
    tokio::try_join!(sending, async { copy(&mut input, &mut sink()).await }).map(drop)
}

fn divide(mut bytes: &[u8], mark: &[u8]) -> VecDeque<Vec<u8>> {
    let mut parts = VecDeque::new();
    while let Some(at) = bytes.windows(mark.len()).position(|window| window == mark) {
        parts.push_back(bytes[..at].to_vec());
        bytes = &bytes[at + mark.len()..];
    }
    parts.push_back(bytes.to_vec());
    parts
}
