//! A peer that tests script frame by frame. prost reads and writes its headers, so it shares no code with ours.

use std::fmt::Debug;

use hrpc::{ErrorKind, Result, Server};
use prost::Message;
use tokio::io::AsyncReadExt;

pub(crate) use crate::framed::{Listener, Peer, frame, framed, split};

pub(crate) const PREAMBLE: &[u8] = b"HBas\x00\x50";
pub(crate) const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
pub(crate) const NO_CALL: u32 = u32::MAX;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ConnectionHeader {
    #[prost(string, tag = 2)]
    pub(crate) service: String,
    #[prost(string, optional, tag = 3)]
    pub(crate) codec: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Request {
    #[prost(uint32, required, tag = 1)]
    pub(crate) call_id: u32,
    #[prost(string, tag = 3)]
    pub(crate) method: String,
    #[prost(bool, tag = 4)]
    pub(crate) has_message: bool,
    #[prost(message, optional, tag = 5)]
    pub(crate) block: Option<Block>,
    #[prost(uint32, optional, tag = 6)]
    pub(crate) priority: Option<u32>,
    #[prost(uint32, optional, tag = 7)]
    pub(crate) timeout: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Response {
    #[prost(uint32, required, tag = 1)]
    pub(crate) call_id: u32,
    #[prost(message, optional, tag = 2)]
    pub(crate) exception: Option<Exception>,
    #[prost(message, optional, tag = 3)]
    pub(crate) block: Option<Block>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Block {
    #[prost(uint32, tag = 1)]
    pub(crate) length: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Exception {
    #[prost(string, tag = 1)]
    pub(crate) class: String,
    #[prost(string, tag = 2)]
    pub(crate) text: String,
    #[prost(string, optional, tag = 3)]
    pub(crate) host: Option<String>,
    #[prost(int32, optional, tag = 4)]
    pub(crate) port: Option<i32>,
    #[prost(bool, tag = 5)]
    pub(crate) do_not_retry: bool,
    #[prost(bool, tag = 6)]
    pub(crate) is_overloaded: bool,
}

impl Exception {
    /// Of one of HBase's classes.
    pub(crate) fn of(name: &str) -> Self {
        Self { class: format!("org.apache.hadoop.hbase.{name}"), text: "no".into(), ..Self::default() }
    }

    pub(crate) fn for_call(self, call_id: u32) -> Vec<u8> {
        frame(&Response { call_id, exception: Some(self), block: None }, &[])
    }
}

impl Listener {
    /// Accepts a client, and reads up to its first call.
    pub(crate) async fn open(&self) -> (Peer, ConnectionHeader) {
        let mut peer = self.accept().await;
        assert_eq!(peer.bytes(6).await, PREAMBLE);
        let header = ConnectionHeader::decode(&peer.frame().await[4..]).unwrap();
        (peer, header)
    }
}

impl Peer {
    pub(crate) async fn dial(server: &Server, first: &[u8]) -> Self {
        let mut peer = Self::connect(server).await;
        peer.send(first).await;
        peer
    }

    pub(crate) async fn request(&mut self) -> Request {
        split(&self.frame().await).0
    }

    /// The next frame, which must be an exception for `call_id`.
    pub(crate) async fn exception(&mut self, call_id: u32) -> Exception {
        let response: Response = split(&self.frame().await).0;
        assert_eq!(response.call_id, call_id, "{response:?}");
        response.exception.unwrap()
    }

    /// Answers the next call with a frame that Java sent for another.
    pub(crate) async fn answer_with(&mut self, recorded: &[u8]) -> Vec<u8> {
        let (call, (header, body)) = (self.frame().await, split::<Response>(recorded));
        let call_id = if header.call_id == NO_CALL { NO_CALL } else { split::<Request>(&call).0.call_id };
        self.send(&frame(&Response { call_id, ..header }, body)).await;
        call
    }

    pub(crate) async fn assert_closes(mut self) {
        assert!(matches!(self.0.read(&mut [0]).await, Ok(0) | Err(_)));
    }
}

#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, may_have_run: bool, text: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (kind, may_have_run), "{error}");
    assert!(error.to_string().contains(text), "{error}");
}
