//! Hadoop's RPC, reborn in Rust. Put [`#[protocol]`](macro@protocol) on a trait, implement it, and call it from
//! another process as if it were local. The same client and server talk to unmodified Hadoop and HBase.
//!
//! ```
//! #[hrpc::protocol(version = 1)]
//! pub trait Math {
//!     async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
//! }
//!
//! struct Calculator;
//!
//! #[hrpc::async_trait]
//! impl Math for Calculator {
//!     async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64> {
//!         Ok(a + b)
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> hrpc::Result<()> {
//!     let server = hrpc::Server::builder().serve(MathServer::new(Calculator)).bind("127.0.0.1:0").await?;
//!
//!     let math = MathClient::connect(server.local_addr()).await?; // checks the version
//!     assert_eq!(math.add(1.0, 2.0).await?, 3.0);
//!
//!     server.shutdown().await;
//!     Ok(())
//! }
//! ```
//!
//! Start with [the tutorial](manual::tutorial), and then [the manual](manual). For Java peers, start with
//! [Hadoop and HBase](manual::dialects). Settings are on [`ClientBuilder`] and [`ServerBuilder`].
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `tls` | TLS, by rustls. Building it takes a C compiler |
//! | `http` | Calls over HTTP/1.1, by hyper, and `json` |
//! | `json` | `engine = json`, and JSON for callers of `msgpack` and `postcard` protocols |
//! | `metrics` | A server's metrics, through the `metrics` facade |
//! | `anyhow` | `anyhow::Error` as a method's error |
//! | `tokens` | Hadoop's tokens, and the DIGEST-MD5 mechanism that presents them |
//! | `kerberos` | Kerberos, and `tokens`. Building it takes the system's GSSAPI headers and libclang |
//! | `hadoop-conf` | A client set up from the site files of HDFS, YARN and HBase |
//!
//! # Stability
//!
//! What these pages show is stable. A method or module that they hide is for hrpc's own crates, and may change in any
//! release. Signatures name items of `tokio`, `bytes`, `serde` and `anyhow`, each at version 1. Only two items come from
//! crates before 1.0: the trait `Stream` of `futures-core` 0.3, and the attribute [`async_trait`](macro@async_trait).

pub mod health;
pub mod manual;

pub use async_trait::async_trait;
pub use hrpc_core::cells::WithCells;
pub use hrpc_core::dialect::{Dialect, HBaseRelease, StateId};
pub use hrpc_core::error::{Error, ErrorKind, RemoteError, Result, VersionMismatch};
pub use hrpc_core::exception::Exception;
pub use hrpc_core::protocol::Protocol;
pub use hrpc_core::user::User;
pub use hrpc_core::writable::Writable;
pub use hrpc_macros::{Exception, Writable, protocol};
pub use hrpc_runtime::blocking::block_on;
pub use hrpc_runtime::client::{
    AlignmentContext, CallOptions, Client, ClientBuilder, FailedAttempt, Proxy, Relocation, RetryPolicy, parallel,
};
#[cfg(feature = "hadoop-conf")]
pub use hrpc_runtime::hadoop_conf::{HadoopConf, YarnService};
pub use hrpc_runtime::raw::RawCall;
pub use hrpc_runtime::server::{Context, Server, ServerBuilder, Service};
pub use hrpc_runtime::stream::{StreamSender, Streaming};
pub use hrpc_runtime::transport::{Address, Members};

/// HBase's cells, which a [`WithCells`] holds.
pub mod cells {
    pub use hrpc_core::cells::{Cell, CellKind, Cells, CellsBuilder, Iter};
}

/// Connections of your own making, for clients and servers.
pub mod transport {
    pub use hrpc_runtime::transport::{Connector, Listener, Peer, Stream};
}

/// TLS from PEM files, for clients and servers.
#[cfg(feature = "tls")]
pub mod tls {
    pub use hrpc_runtime::transport::tls::{Certificate, ClientTls, ServerTls};
}

/// What hooks are given: see [the manual](manual::middleware).
pub mod hook {
    pub use hrpc_runtime::client::{ClientCall, ClientNext, NewConnection, OutgoingCall};
    pub use hrpc_runtime::record::CallRecord;
    pub use hrpc_runtime::reply::Reply;
    pub use hrpc_runtime::server::{IncomingCall, ServerCall, ServerNext};
}

/// What [`Server::stats`] gives.
pub mod stats {
    pub use hrpc_runtime::server::{Bound, CallStats, ConnectionStats, Refusals, ServerStats, UserStats};
}

/// The engines, as the type parameter of [`Exception`](trait@Exception).
pub mod engine {
    #[cfg(feature = "json")]
    pub use hrpc_core::engine::Json;
    pub use hrpc_core::engine::{EngineKind, Msgpack, Postcard, Protobuf, Writable};
}

/// Authentication by tokens and Kerberos, and the rules on who may call what.
pub mod security {
    pub use hrpc_core::security::{AuthMethod, Authentication, Authenticator, Credentials, Protection};
    #[cfg(feature = "tokens")]
    pub use hrpc_core::security::{
        NameRules,
        token::{SecretManager, SharedToken, Token, Tokens},
    };
    #[cfg(feature = "tokens")]
    pub use hrpc_runtime::delegation::DelegationTokens;
    pub use hrpc_runtime::server::Access;
}

/// Java's types, for protocols with `engine = writable`, and what a [`Writable`](trait@Writable) is written with.
pub mod writable {
    pub use hrpc_core::reader::Reader;
    pub use hrpc_core::writable::{
        AnyWritable, ArrayLayout, BooleanWritable, ByteWritable, BytesWritable, Count, DoubleWritable, FloatWritable,
        IntWritable, List, LongWritable, MD5Hash, MapWritable, NullWritable, SortedMapWritable, Text, VIntWritable,
        VLongWritable,
    };
    pub use hrpc_core::writer::Writer;
}

/// What expansions call. It carries no promise.
#[doc(hidden)]
pub mod __private {
    pub use hrpc_core::engine::{Decode, Encode, Engine, protobuf};
    pub use hrpc_core::glue::*;
    pub use hrpc_core::protocol::{Implements, Job};
    pub use hrpc_core::reader::Reader;
    pub use hrpc_core::table::{Method, MethodId, Name, Repeat, Streams, Table};
    pub use hrpc_core::writable;
    pub use hrpc_core::writer::Writer;
    pub use hrpc_runtime::client::prepare;
}
