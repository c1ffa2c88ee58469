//! One end of a conversation, played from a file. It reads frames with none of hrpc's code.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use hrpc::transport::{Connector, Stream};
use hrpc::{Address, Client, async_trait};
use prost::Message as _;
use prost::encoding::decode_varint;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};

use crate::vectors::Message;

const HELLO: u8 = 1;
const WELCOME: u8 = 2;
const CALL: u8 = 3;
pub(crate) const ERROR: u8 = 5;
const PONG: u8 = 8;
pub(crate) const GOING_AWAY: u8 = 9;
const FIRST_OPTIONAL: u8 = 0x80;
const KIND: usize = 4;
const ID: Range<usize> = 5..13;

pub(crate) fn frame(kind: u8, id: u64, payload: &[u8]) -> Vec<u8> {
    [&(9 + payload.len() as u32).to_be_bytes()[..], &[kind], &id.to_be_bytes(), payload].concat()
}

/// Sends one side's messages, and checks that those of the other side arrive.
pub(crate) async fn play(stream: &mut (impl AsyncRead + AsyncWrite + Unpin), messages: &[Message], as_client: bool) {
    // A client may choose any ids, so those of the file stand for the ones that it chose.
    let mut chosen_ids: HashMap<Vec<u8>, Vec<u8>> = HashMap::new();
    for Message { from_client, mut bytes, comment } in messages.iter().cloned() {
        if let Some(id) = bytes.get(ID).and_then(|id| chosen_ids.get(id)) {
            bytes[ID].copy_from_slice(id);
        }
        if from_client == as_client {
            stream.write_all(&bytes).await.unwrap();
        } else if bytes.starts_with(b"hrpc") {
            let mut preamble = [0; 9];
            stream.read_exact(&mut preamble).await.unwrap();
            assert_eq!(preamble[..], bytes[..]);
        } else if bytes[KIND] < FIRST_OPTIONAL {
            let received = next_frame(stream, bytes[KIND] == PONG).await.expect(&comment);
            if bytes[KIND] == CALL {
                chosen_ids.insert(bytes[ID].to_vec(), received[ID].to_vec());
                bytes[ID].copy_from_slice(&received[ID]);
            }
            assert_eq!(hex::encode(promised(&received)), hex::encode(promised(&bytes)), "{comment}");
        }
    }
}

/// The next frame that a peer may not pass over, or `None` at the end of the stream.
pub(crate) async fn next_frame(stream: &mut (impl AsyncRead + Unpin), wants_pong: bool) -> Option<Vec<u8>> {
    loop {
        let length = tokio::time::timeout(Duration::from_secs(30), stream.read_u32()).await.expect("a frame").ok()?;
        let mut frame = length.to_be_bytes().to_vec();
        frame.resize(4 + length as usize, 0);
        stream.read_exact(&mut frame[4..]).await.unwrap();
        if frame[KIND] < FIRST_OPTIONAL && (wants_pong || frame[KIND] != PONG) {
            return Some(frame);
        }
    }
}

/// `frame` without what a later release may change: new fields, default limits, random ids and its own wording.
fn promised(frame: &[u8]) -> Vec<u8> {
    let (kind_and_id, mut payload) = (&frame[KIND..ID.end], &frame[ID.end..]);
    let payload = match kind_and_id[0] {
        HELLO => Hello::decode(payload).unwrap().encode_to_vec(),
        WELCOME => Welcome::decode(payload).unwrap().encode_to_vec(),
        ERROR => match Failure::decode(payload).unwrap() {
            thrown @ Failure { kind: 0, .. } => thrown.encode_to_vec(),
            refusal => Failure { class: String::new(), message: String::new(), ..refusal }.encode_to_vec(),
        },
        CALL => {
            let head = [(); 2].map(|()| decode_varint(&mut payload).unwrap().to_be_bytes());
            let options = Options::decode_length_delimited(&mut payload).unwrap();
            [head.as_flattened(), &options.encode_length_delimited_to_vec(), payload].concat()
        }
        _ => payload.to_vec(),
    };
    [kind_and_id, &payload].concat()
}

#[derive(prost::Message)]
struct Hello {
    #[prost(string, tag = "1")]
    protocol: String,
    #[prost(int64, tag = "2")]
    version: i64,
    #[prost(string, tag = "3")]
    engine: String,
    #[prost(string, tag = "5")]
    user: String,
    #[prost(string, tag = "6")]
    real_user: String,
    #[prost(bool, tag = "7")]
    any_version: bool,
}

#[derive(prost::Message)]
struct Welcome {
    #[prost(int64, tag = "1")]
    version: i64,
    #[prost(string, repeated, tag = "6")]
    methods: Vec<String>,
}

#[derive(prost::Message)]
struct Options {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bytes, repeated, tag = "2")]
    metadata: Vec<Vec<u8>>,
    #[prost(string, tag = "3")]
    caller_context: String,
    #[prost(uint64, tag = "4")]
    number: u64,
    #[prost(uint64, tag = "5")]
    retry: u64,
    #[prost(bytes, tag = "7")]
    client: Vec<u8>,
    #[prost(uint64, tag = "8")]
    streams: u64,
}

#[derive(prost::Message)]
pub(crate) struct Failure {
    #[prost(uint64, tag = "1")]
    pub(crate) kind: u64,
    #[prost(string, tag = "2")]
    pub(crate) class: String,
    #[prost(string, tag = "3")]
    pub(crate) message: String,
    #[prost(bool, tag = "4")]
    pub(crate) did_not_run: bool,
    #[prost(bytes, tag = "5")]
    pub(crate) detail: Vec<u8>,
    #[prost(int64, tag = "6")]
    pub(crate) server_version: i64,
}

/// A client, and the far end of the one connection that it can make.
pub(crate) fn client() -> (Client, DuplexStream) {
    let (near, far) = tokio::io::duplex(1 << 16);
    let builder = Client::builder().user("ann").timeout(Duration::from_secs(5)).ping_interval(Duration::from_secs(10));
    (builder.connector(Once(Mutex::new(Some(near)))).build(), far)
}

struct Once(Mutex<Option<DuplexStream>>);

#[async_trait]
impl Connector for Once {
    async fn connect(&self, _: &Address) -> io::Result<Stream> {
        Ok(Stream::new(self.0.lock().unwrap().take().ok_or(io::ErrorKind::ConnectionRefused)?))
    }
}
