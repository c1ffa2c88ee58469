//! The command as a process, against servers of our own. `cargo interop command` runs it against Java.

mod call;
mod cluster;
mod health;
mod import;
mod jar;
mod json;
mod list;
mod postcard;
mod probe;
mod protobuf;
mod security;
mod services;
mod streams;
mod terminal;
mod tls;
mod usage;
mod writable;

use std::process::Stdio;

use hrpc::{Server, ServerBuilder};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

const REMOTE: i32 = 1;
const USAGE: i32 = 2;
const TRANSPORT: i32 = 3;
const RESULT: i32 = 4;

#[derive(Debug)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

async fn hrpc(words: &[&str]) -> Ran {
    hrpc_reading("", words).await
}

async fn hrpc_reading(input: &str, words: &[&str]) -> Ran {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_hrpc"));
    command.args(words).env("HADOOP_USER_NAME", "ann").kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    fn text(self) -> String {
        assert_eq!((self.code, &*self.stderr), (0, ""));
        self.stdout
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    fn fails(self, code: i32, cause: &str) {
        assert!(self.code == code && self.stdout.is_empty() && self.stderr.contains(cause), "{self:?}");
    }

    /// What `--json` says of a failure.
    #[track_caller]
    fn error(self, code: i32) -> Value {
        assert!(self.code == code && self.stdout.is_empty() && self.stderr.lines().count() == 1, "{self:?}");
        serde_json::from_str::<Value>(&self.stderr).unwrap()["error"].take()
    }
}

struct Running {
    address: String,
    _server: Server,
}

impl Running {
    async fn start(builder: ServerBuilder) -> Self {
        let server = builder.bind("127.0.0.1:0").await.unwrap();
        Self { address: server.local_addr().to_string(), _server: server }
    }

    /// Runs `hrpc SUBCOMMAND ADDRESS WORDS`.
    async fn ask(&self, subcommand: &str, words: &[&str]) -> Ran {
        hrpc(&[&[subcommand, &self.address], words].concat()).await
    }

    async fn call(&self, words: &[&str]) -> Ran {
        self.ask("call", words).await
    }
}

/// A server that sends `answer` on each connection. It hangs up after that, unless the answer is `None`.
async fn stranger(answer: Option<&'static [u8]>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            if let Some(answer) = answer {
                let _ = stream.write_all(answer).await;
                let _ = stream.shutdown().await;
            }
            open.push(stream);
        }
    });
    address
}
