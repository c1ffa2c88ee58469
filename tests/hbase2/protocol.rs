//! The test service in HBase's jars, and an implementation of it.

// The interop suite includes this file too, and each uses a part of it.
#![allow(dead_code)]

use hrpc::cells::{Cell, Cells};
use hrpc::{ClientBuilder, Context, Dialect, Error, Result, RetryPolicy, Server, ServerBuilder, WithCells};
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Text {
    #[prost(string, required, tag = 1)]
    pub(crate) text: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Pause {
    #[prost(uint32, required, tag = 1)]
    pub(crate) millis: u32,
}

/// An alias, to show that the macro needs to see no `WithCells`.
pub(crate) type Echo = WithCells<Text>;

#[hrpc::protocol(version = 1, engine = protobuf, name = "TestProtobufRpcProto")]
pub(crate) trait Test {
    async fn ping(&self, request: ()) -> Result<()>;
    async fn echo(&self, request: Echo) -> Result<Echo>;
    async fn error(&self, request: ()) -> Result<()>;
    async fn pause(&self, request: Pause) -> Result<()>;
    async fn addr(&self, request: ()) -> Result<Text>;
}

/// The same service for a caller that knows no cells, with two methods that are wrong.
#[hrpc::protocol(version = 1, engine = protobuf, name = "TestProtobufRpcProto")]
pub(crate) trait Plain {
    async fn echo(&self, request: &Text) -> Result<Text>;
    async fn missing(&self, request: ()) -> Result<()>;
    #[rpc(name = "pause")]
    async fn pause_without_its_field(&self, request: ()) -> Result<()>;
}

pub(crate) struct Tester;

#[hrpc::async_trait]
impl Test for Tester {
    async fn ping(&self, (): ()) -> Result<()> {
        Ok(())
    }

    /// Some words ask for a failure, or for cells.
    async fn echo(&self, request: Echo) -> Result<Echo> {
        match &*request.message.text {
            "busy" => Err(Error::busy("later")),
            "standby" => Err(Error::standby("not here")),
            "forbidden" => Err(Error::unauthorized("not you")),
            "other" => Err(Error::other("it broke")),
            "moved" => {
                Err(Error::new(MOVED, "Region moved to: hostname=there port=7 startCode=1. As of locationSeqNum=2."))
            }
            "produce" => Ok(WithCells::new(request.message, cells(2))),
            "offer" if Context::current().unwrap().accepts_cells() => Ok(WithCells::new(request.message, cells(1))),
            "grow" => Ok(text(&"x".repeat(10_000)).into()),
            _ => Ok(request),
        }
    }

    async fn error(&self, (): ()) -> Result<()> {
        Err(Error::new("org.apache.hadoop.hbase.DoNotRetryIOException", "as requested"))
    }

    async fn pause(&self, request: Pause) -> Result<()> {
        tokio::time::sleep(std::time::Duration::from_millis(request.millis.into())).await;
        Ok(())
    }

    /// The call's user and priority, and whether it has a deadline.
    async fn addr(&self, (): ()) -> Result<Text> {
        let context = Context::current().unwrap();
        let user = context.user().map_or("", |user| user.name());
        Ok(text(&format!("{user} {:?} {}", context.priority(), context.deadline().is_some())))
    }
}

pub(crate) const MOVED: &str = "org.apache.hadoop.hbase.exceptions.RegionMovedException";

pub(crate) fn text(text: &str) -> Text {
    Text { text: text.into() }
}

/// The cells that Java's test programs send: `r0 f:q v0` and on, at time 1000.
pub(crate) fn cells(count: usize) -> Cells {
    let mut cells = Cells::builder();
    for index in 0..count {
        let (row, value) = (format!("r{index}"), format!("v{index}"));
        cells.push(Cell::new(row.as_bytes(), b"f", b"q", value.as_bytes()).with_timestamp(1000)).unwrap();
    }
    cells.build()
}

/// A client that makes one attempt, as alice.
pub(crate) fn alice() -> ClientBuilder {
    hrpc::Client::builder().dialect(Dialect::HBASE_2).user("alice").retry(RetryPolicy::never())
}

pub(crate) async fn serve(builder: ServerBuilder) -> Server {
    builder.serve(TestServer::new(Tester)).bind("127.0.0.1:0").await.unwrap()
}
