//! An HTTP client that can stop at any byte. `programs.rs` has the real ones.

use hrpc::Server;
use hrpc::transport::Stream;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

pub(crate) struct Peer(pub BufReader<Stream>);

#[derive(Debug)]
pub(crate) struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// The head of a call. Each of `headers` ends its line.
pub(crate) fn head(path: &str, headers: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\
         {headers}\r\n"
    )
}

pub(crate) fn request(path: &str, headers: &str, body: &str) -> String {
    head(path, headers, body.len()) + body
}

pub(crate) async fn post(server: &Server, path: &str, body: &str) -> Reply {
    exchange(server, &request(path, "", body)).await
}

pub(crate) async fn get(server: &Server, path: &str) -> Reply {
    exchange(server, &format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n")).await
}

pub(crate) async fn exchange(server: &Server, request: &str) -> Reply {
    Peer::sending(server, request).await.reply().await
}

impl Peer {
    pub(crate) async fn sending(server: &Server, text: &str) -> Self {
        let mut peer = Self(BufReader::new(Stream::connect(&server.local_addr()).await.unwrap()));
        peer.send(text).await;
        peer
    }

    pub(crate) async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    pub(crate) async fn post(&mut self, path: &str, body: &str) -> Reply {
        self.send(&request(path, "", body)).await;
        self.reply().await
    }

    /// Reads a reply, but not a chunked body.
    pub(crate) async fn reply(&mut self) -> Reply {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).await.unwrap() > 0, "closed after {head:?}");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).await.unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body: String::from_utf8(body).unwrap() }
    }

    /// Waits for the server to close, and gives how many bytes came before.
    pub(crate) async fn closed(mut self) -> u64 {
        tokio::io::copy(&mut self.0, &mut tokio::io::sink()).await.unwrap_or(0)
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, 200, "{self:?}");
        self.body
    }

    #[track_caller]
    pub(crate) fn fails(&self, status: u16, code: &str, cause: &str) -> Value {
        let error: Value = serde_json::from_str(&self.body).unwrap();
        assert!(self.status == status && error["code"] == code, "{self:?}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{self:?}");
        assert!(self.head.contains("content-type: application/json\r\n"), "{self:?}");
        error
    }
}
