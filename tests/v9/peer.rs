//! A peer that tests script frame by frame. prost reads and writes its headers, so it shares no code with ours.

use hrpc::Server;
use prost::Message;
use tokio::io::AsyncReadExt;

pub(crate) use crate::framed::{Listener, Peer, frame, framed, split};
use crate::protocols::TEST_SERVICE;
use crate::vectors::Recording;

pub(crate) const ERROR: u32 = 1;
pub(crate) const FATAL: u32 = 2;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Request {
    #[prost(uint32, optional, tag = 1)]
    pub(crate) kind: Option<u32>,
    #[prost(uint32, optional, tag = 2)]
    pub(crate) operation: Option<u32>,
    #[prost(sint32, required, tag = 3)]
    pub(crate) call_id: i32,
    #[prost(bytes, required, tag = 4)]
    pub(crate) client_id: Vec<u8>,
    #[prost(sint32, optional, tag = 5)]
    pub(crate) retry_count: Option<i32>,
    #[prost(bytes, optional, tag = 7)]
    pub(crate) caller_context: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Response {
    #[prost(uint32, required, tag = 1)]
    pub(crate) call_id: u32,
    #[prost(uint32, required, tag = 2)]
    pub(crate) status: u32,
    #[prost(string, optional, tag = 4)]
    pub(crate) class: Option<String>,
    #[prost(string, optional, tag = 5)]
    pub(crate) text: Option<String>,
    #[prost(uint32, optional, tag = 6)]
    pub(crate) code: Option<u32>,
    #[prost(bytes, optional, tag = 7)]
    pub(crate) client_id: Option<Vec<u8>>,
    #[prost(sint32, optional, tag = 8)]
    pub(crate) retry_count: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
struct Target {
    #[prost(string, required, tag = 1)]
    method: String,
    #[prost(string, required, tag = 2)]
    protocol: String,
    #[prost(uint64, required, tag = 3)]
    version: u64,
}

impl Request {
    pub(crate) fn new(call_id: i32) -> Self {
        Self { kind: Some(2), operation: Some(0), call_id, client_id: vec![7; 16], ..Self::default() }
    }

    /// A frame that calls `method` of the test service.
    pub(crate) fn calling(&self, method: &str, message: &impl Message) -> Vec<u8> {
        self.calling_on(TEST_SERVICE, method, message)
    }

    pub(crate) fn calling_on(&self, protocol: &str, method: &str, message: &impl Message) -> Vec<u8> {
        let target = Target { method: method.into(), protocol: protocol.into(), version: 1 };
        frame(self, &[target.encode_length_delimited_to_vec(), message.encode_length_delimited_to_vec()].concat())
    }

    pub(crate) fn success(&self, message: &impl Message) -> Vec<u8> {
        let header = Response { call_id: self.call_id as u32, ..Response::default() };
        frame(&header, &message.encode_length_delimited_to_vec())
    }

    pub(crate) fn failure(&self, status: u32, code: u32, class: &str) -> Vec<u8> {
        let (class, text) = (Some(class.into()), Some("no".into()));
        let call_id = self.call_id as u32;
        frame(&Response { call_id, status, class, text, code: Some(code), ..Response::default() }, &[])
    }
}

impl Listener {
    /// Accepts a client, and reads up to the end of its first call.
    pub(crate) async fn first_call(&self) -> (Peer, Request) {
        let mut peer = self.accept().await;
        peer.bytes(7).await;
        peer.frame().await;
        let request = peer.header().await;
        (peer, request)
    }
}

impl Peer {
    /// Connects, and sends Java's preamble and context.
    pub(crate) async fn open(server: &Server) -> Self {
        let mut peer = Self::connect(server).await;
        peer.send(&Recording::load("v9/echo").client()[..2].concat()).await;
        peer
    }

    pub(crate) async fn header<H: Message + Default>(&mut self) -> H {
        split(&self.frame().await).0
    }

    pub(crate) async fn ask(&mut self, frame: &[u8]) -> Response {
        self.send(frame).await;
        self.header().await
    }

    /// All that arrives until the other side closes.
    pub(crate) async fn rest(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        self.0.read_to_end(&mut rest).await.unwrap();
        rest
    }
}
