//! Peers that know no streams, and peers that break their rules.

use hrpc::transport::{Connector, Stream};
use hrpc::{Address, Client, ErrorKind, Streaming, async_trait};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::pipes::{Pipes, PipesClient, Read};
use crate::{Setup, assert_fails};

const PREAMBLE: &[u8] = b"hrpcN\r\n\r\n";
/// `Pipes`, version 1, `msgpack`, and a frame limit of 128 MiB.
const HELLO: &[u8] = b"\x0a\x05Pipes\x10\x01\x1a\x07msgpack\x20\x80\x80\x80\x40";
const OFFERS: &[u8] = b"\x40\x01\x48\x01";

fn frame(kind: u8, id: u64, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32 + 9).to_be_bytes()[..], &[kind], &id.to_be_bytes(), payload].concat()
}

/// A call by name, whose option 8 is `streams`.
fn call(id: u64, method: &str, streams: u8, arguments: &[u8]) -> Vec<u8> {
    let options = [&[0x0a, method.len() as u8], method.as_bytes(), &[0x40, streams]].concat();
    frame(3, id, &[&[0, 0, options.len() as u8], &options[..], arguments].concat())
}

async fn open(setup: &Setup, offers: &[u8]) -> Stream {
    let mut stream = Stream::connect(&setup.server.local_addr()).await.unwrap();
    stream.write_all(&[PREAMBLE, &frame(1, 0, &[HELLO, offers].concat())].concat()).await.unwrap();
    stream.read_exact(&mut [0; 9]).await.unwrap();
    let (kind, welcome) = next(&mut stream).await;
    assert_eq!((kind, welcome.ends_with(OFFERS)), (2, !offers.is_empty()));
    stream
}

async fn next(stream: &mut Stream) -> (u8, Vec<u8>) {
    let mut rest = vec![0; stream.read_u32().await.unwrap() as usize];
    stream.read_exact(&mut rest).await.unwrap();
    (rest[0], rest.split_off(9))
}

#[tokio::test(start_paused = true)]
async fn a_client_that_offers_nothing_uses_the_other_methods_and_gets_whole_frames() {
    let setup = Setup::new().await;
    let mut stream = open(&setup, b"").await;
    let blob = [&b"\xc6\x00\x40\x00\x00"[..], &vec![1; 4 << 20]].concat();
    stream
        .write_all(
            &[call(1, "count", 0, b"\x92\x01\x00"), call(2, "mirror", 0, &[b"\x91", &blob[..]].concat())].concat(),
        )
        .await
        .unwrap();
    let (kind, error) = next(&mut stream).await;
    assert!(kind == 5 && String::from_utf8_lossy(&error).contains("a result stream on the server"));
    assert!(next(&mut stream).await == (4, blob));
}

/// A server of the first release, as far as its Welcome.
struct Released;

#[async_trait]
impl Connector for Released {
    async fn connect(&self, _: &Address) -> std::io::Result<Stream> {
        let (near, mut far) = tokio::io::duplex(1 << 10);
        far.write_all(&[PREAMBLE, &frame(2, 0, b"\x08\x01\x10\x80\x80\x80\x40\x32\x05count")].concat()).await?;
        tokio::spawn(async move { far.read_to_end(&mut Vec::new()).await });
        Ok(Stream::new(near))
    }
}

#[tokio::test(start_paused = true)]
async fn against_a_server_without_streams_a_streaming_method_fails_unsent() {
    let pipes: PipesClient = Client::builder().connector(Released).build().proxy(Address::memory()).await.unwrap();
    assert_fails(pipes.count(1, 0).await, ErrorKind::UnknownMethod, "has no streams");
    assert!(!pipes.keep(1, 0, Streaming::iter([1])).await.unwrap_err().may_have_run());
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_breaks_the_rules_of_streams_or_pieces_is_closed_alone() {
    let setup = Setup::new().await;
    let bystander = setup.pipes.count(3, 1000).await.unwrap();
    let choke = || call(1, "choke", 1, b"\x91\xc0");
    let mistakes = [
        (vec![choke(), frame(11, 1, &b"\x02\xc4\x00".repeat(1000))], "no credit"),
        (vec![choke(), frame(11, 1, b"\x05a")], "cut off"),
        (vec![frame(15, 1, b"\0\0"), frame(15, 2, b"\0\0")], "inside another frame"),
        (vec![frame(15, 1, &frame(7, 1, b""))], "always whole"),
    ];
    for (frames, complaint) in mistakes {
        let (mut stream, mut said) = (open(&setup, OFFERS).await, Vec::new());
        stream.write_all(&frames.concat()).await.unwrap();
        stream.read_to_end(&mut said).await.unwrap();
        assert!(String::from_utf8_lossy(&said).contains(complaint), "{complaint}");
    }
    assert!(Read::all(bystander, 0).await.assert_is_prefix(3));
}
