//! Starts real Java peers, and hrpc's own examples, for the tests that `cargo interop` runs.
//!
//! [`Peer::java`] and [`example`] each give a plain [`Command`](std::process::Command), which [`Run`]
//! either starts as a server or runs to its end:
//!
//! ```text
//! const HADOOP: Peer = Peer::new("hadoop-1.2.1", &["values", "values-hadoop1"]);
//!
//! let mut server = HADOOP.java().args(["demo.ValuesServer", "0"]).start();
//! let address = server.wait_for("listening on ");
//! let sum = example("math").run().success();
//! ```
//!
//! Everything here blocks, and panics with the logs when a peer is missing, fails or is late. A test that
//! also serves from its own process needs `#[tokio::test(flavor = "multi_thread")]`.

mod cache;
mod example;
pub mod hadoop1;
pub mod hbase2;
mod hdfs;
mod kdc;
mod peer;
mod process;

use std::net::TcpListener;

pub use example::{build_package, example, hrpc_command};
pub use hdfs::{Hdfs, HdfsBuilder, reserve_port};
pub use kdc::{Kdc, Realm};
pub use peer::Peer;
pub use process::{Finished, Process, Run};
pub use tempfile::TempDir;

/// A folder that is removed when dropped. Declare it before the process that uses it.
pub fn scratch() -> TempDir {
    TempDir::with_prefix("hrpc-interop-").expect("cannot make a temporary folder")
}

/// A port of 127.0.0.1 that was free a moment ago, for peers that cannot be given port 0.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .and_then(|listener| listener.local_addr())
        .expect("cannot listen on 127.0.0.1")
        .port()
}
