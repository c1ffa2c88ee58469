//! Sockets that carry the frames of V9 and HBase 2: a length, a delimited protobuf header, and a body.

use hrpc::{Address, Server};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

pub(crate) fn frame(header: &impl Message, body: &[u8]) -> Vec<u8> {
    framed(&[&header.encode_length_delimited_to_vec(), body].concat())
}

pub(crate) fn framed(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

/// The header of a frame, and what follows it.
pub(crate) fn split<H: Message + Default>(frame: &[u8]) -> (H, &[u8]) {
    let mut rest = &frame[4..];
    (H::decode_length_delimited(&mut rest).unwrap(), rest)
}

pub(crate) struct Listener(TcpListener);

impl Listener {
    pub(crate) async fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub(crate) fn address(&self) -> Address {
        self.0.local_addr().unwrap().into()
    }

    pub(crate) async fn accept(&self) -> Peer {
        Peer(self.0.accept().await.unwrap().0)
    }
}

pub(crate) struct Peer(pub(crate) TcpStream);

impl Peer {
    pub(crate) async fn connect(server: &Server) -> Self {
        let stream = TcpStream::connect(server.local_addr().socket_addr().unwrap()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub(crate) async fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    pub(crate) async fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).await.unwrap();
        bytes
    }

    /// The next frame, with its length.
    pub(crate) async fn frame(&mut self) -> Vec<u8> {
        let length = self.0.read_u32().await.unwrap();
        framed(&self.bytes(length as usize).await)
    }
}
