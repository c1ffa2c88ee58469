//! Starts each target's corpus with input that is valid.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use hrpc::engine::{Json, Msgpack, Postcard, Writable};
use hrpc::security::{Token, Tokens};
use hrpc::transport::{Connector, Stream};
use hrpc::{Address, CallOptions, Dialect, async_trait};
use hrpc_fuzz::dialect::{self, NEXT_CONNECTION, NEXT_READ, Variant, first_byte};
use hrpc_fuzz::engine::{SPELLINGS, encode};
use hrpc_fuzz::protocols::call_all;
use hrpc_fuzz::values::{Java, Message, Serde, with_cells};
use hrpc_fuzz::wrapping;
use prost::Message as _;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};

const SITE_FILE: &str = "<?xml version=\"1.0\"?><configuration>\
    <property><name>a</name><value>${b}s, ${env.X:-1}</value><final>true</final></property>\
    <property name=\"b\" value=\"0x10\"/></configuration>";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dialects: [(&str, &[Variant]); 7] = [
        ("native", &dialect::NATIVE),
        ("v3", &dialect::V3),
        ("v4", &dialect::V4),
        ("hbase", &dialect::HBASE),
        ("v9", &dialect::V9),
        ("hbase2", &dialect::HBASE_2),
        ("sasl", &dialect::SASL),
    ];
    for (target, variants) in dialects {
        for (index, variant) in variants.iter().enumerate() {
            for (from_client, script) in [true, false].into_iter().zip(dialect::run(record(variant))?) {
                let first = first_byte(index, from_client);
                save(target, first, [&[first], &script[..]].concat())?;
            }
        }
    }
    for choice in 0..wrapping::CHOICES {
        let no_change = [choice, 1, 128, 0];
        wrapping::meddle(&no_change)?;
        save("wrapping", choice, no_change)?;
    }
    save("msgpack", 0, encode::<Msgpack, _>(&Dialect::NATIVE, &Serde::sample())?)?;
    save("postcard", 0, encode::<Postcard, _>(&Dialect::NATIVE, &Serde::sample())?)?;
    let json = String::from_utf8(encode::<Json, _>(&Dialect::NATIVE, &Serde::sample())?)?;
    save("json", 0, &json)?;
    for (number, script) in (0..).zip(http_scripts(&json)) {
        save("http", number, script)?;
    }
    save("cells", 0, with_cells().cells.as_bytes())?;
    save("protobuf", 0, Message::sample().encode_to_vec())?;
    for (first, dialect) in (0..).zip(&SPELLINGS) {
        let value = encode::<Writable, _>(dialect, &Java::family());
        let value = value.or_else(|_| encode::<Writable, _>(dialect, &Java::sample()))?;
        save("writable", first, [vec![first], value].concat())?;
    }
    let token = Token::new("kind", *b"\0\x01a\x01b\x01c\x01\x02\x03\x04", *b"secret").with_service("host:1");
    save("tokens", 0, token.to_url_string()?)?;
    let mut tokens = Tokens::new();
    tokens.insert(token);
    save("tokens", 1, tokens.to_bytes()?)?;
    save("tokens", 2, tokens.to_protobuf_bytes())?;
    save("hadoop_conf", 0, SITE_FILE)?;
    save("access", 0, "alice,~gateway tellers|192.0.2.0/24,::1,gateway.example.com")?;
    save("access", 1, include_bytes!("../../tests/access/pki/alice.der"))?;
    save("access", 2, include_bytes!("../../tests/access/pki/alice.pem"))?;
    save("names", 0, "nn/host@EXAMPLE.COM\nRULE:[2:$1@$0](.*@EXAMPLE.COM)s/@(.*)/$1/g/L DEFAULT")?;
    save("names", 1, "hdfs://[::1]:8020/")?;
    Ok(())
}

fn http_scripts(value: &str) -> [String; 4] {
    let head = |path| format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n");
    let call =
        |path, headers, body: String| format!("{}{headers}content-length: {}\r\n\r\n{body}<|>", head(path), body.len());
    let chunk = format!("{:x}\r\n[{value}]\r\n", value.len() + 2);
    [
        call("/ByName/get", "hrpc-version: 1\r\n", format!(r#"{{"value":{value}}}"#)),
        call("/ByPosition/put", "", format!("[{value}]"))
            + &call("/ByName/next", "connect-timeout-ms: 1\r\n", format!("[{value}]")),
        call("/Streams/echo", "", "[]".to_owned())
            + &format!("{}transfer-encoding: chunked\r\n\r\n<|>{chunk}0\r\n\r\n<|>", head("/ByName/get")),
        "GET / HTTP/1.1\r\nhost: [::1]:1\r\n\r\n<|><#>GET /healthz HTTP/1.0\r\n\r\n<|>".to_owned(),
    ]
}

fn save(target: &str, number: u8, input: impl AsRef<[u8]>) -> io::Result<()> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus)?;
    fs::write(corpus.join(format!("seed-{number}")), input)
}

/// What the client sent, and what the server sent.
async fn record(variant: &Variant) -> hrpc::Result<[Vec<u8>; 2]> {
    let (server, recorder) = (variant.server().await, Recorder::default());
    let client = variant.client().connector(recorder.clone()).build();
    let options = CallOptions::new().metadata("key", "value").caller_context("context").priority(200);
    options.scope(call_all(&client, &server.local_addr(), variant.engine)).await?;
    Ok(recorder.0.map(|script| script.lock().unwrap()[NEXT_CONNECTION.len()..].to_vec()))
}

#[derive(Clone, Default)]
struct Recorder([Script; 2]);

type Script = Arc<Mutex<Vec<u8>>>;

#[async_trait]
impl Connector for Recorder {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        let (near, far) = tokio::io::duplex(64 << 10);
        let ((from_client, to_client), (from_server, to_server)) = (split(far), split(Stream::connect(address).await?));
        tokio::spawn(relay(from_client, to_server, self.0[0].clone()));
        tokio::spawn(relay(from_server, to_client, self.0[1].clone()));
        Ok(Stream::new(near))
    }
}

async fn relay(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin, script: Script) -> io::Result<()> {
    script.lock().unwrap().extend(NEXT_CONNECTION);
    let mut read = Vec::with_capacity(64 << 10);
    while from.read_buf(&mut read).await? > 0 {
        to.write_all(&read).await?;
        script.lock().unwrap().extend(read.drain(..).chain(NEXT_READ.iter().copied()));
    }
    Ok(())
}
