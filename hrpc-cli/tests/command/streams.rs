use std::process::Stdio;

use hrpc::{Error, Result, Server, Streaming};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{REMOTE, Running, hrpc_reading};

macro_rules! protocols {
    ($($name:ident $engine:ident),*) => {$(
        #[hrpc::protocol(version = 1, engine = $engine)]
        trait $name {
            async fn scale(&self, mut numbers: Streaming<u32>, factor: u32) -> Result<Streaming<Vec<u32>>> {
                Ok(Streaming::produce(move |out| async move {
                    while let Some(number) = numbers.next().await.transpose()? {
                        out.send(vec![number, number.checked_mul(factor).ok_or(Error::other("too large"))?]).await?;
                    }
                    Ok(())
                }))
            }

            async fn join(&self, glue: String, mut words: Streaming<String>) -> Result<String> {
                let mut all = Vec::new();
                while let Some(word) = words.next().await {
                    all.push(word?);
                }
                Ok(all.join(&glue))
            }
        }

        impl $name for () {}
    )*};
}

protocols!(Named msgpack, Packed postcard);

async fn start() -> Running {
    Running::start(Server::builder().json(true).serve(NamedServer::new(())).serve(PackedServer::new(()))).await
}

#[tokio::test]
async fn streams_are_listed_read_from_lines_and_printed_as_lines() {
    let server = start().await;
    let listing = server.ask("list", &["Named"]).await.text();
    assert!(listing.contains("scale(numbers: Streaming<u32>, factor: u32) -> Streaming<Vec<u32>>"), "{listing}");
    for (protocol, flags) in [("Named", &[][..]), ("Packed", &[]), ("Packed", &["--engine", "json"])] {
        let call = async |input, method, argument| {
            let method = format!("{protocol}.{method}");
            hrpc_reading(input, &[&["call"], flags, &[&server.address, &method, argument]].concat()).await
        };
        assert_eq!(call("\u{feff}1\r\n\r\n2", "scale", "10").await.text(), "[1,10]\n[2,20]\n");
        assert_eq!(call("", "scale", "10").await.text(), "");
        assert_eq!(call("\"a\"\nb\n", "join", "0").await.text(), "\"a0b\"\n");
        call("\"a\"\n[\n", "join", "0").await.fails(REMOTE, "line 2 of standard input");
        let failed = call("1\n4000000000\n", "scale", "2").await;
        assert!(
            failed.code == REMOTE && failed.stdout == "[1,2]\n" && failed.stderr.contains("too large"),
            "{failed:?}"
        );
    }
}

#[tokio::test]
async fn an_item_is_printed_as_it_comes() {
    let server = start().await;
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_hrpc"));
    command.args(["call", &server.address, "Named.scale", "2"]).kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    input.write_all(b"4\n").await.unwrap();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "[4,8]");
    drop(input);
    assert!(child.wait().await.unwrap().success());
}
