//! HBase 2.6.4, with the client of the `hbase` example. A cluster is slow to start, so one test has several parts.

#[path = "../../../../examples/hbase/v2/mod.rs"]
mod example;
#[path = "../../../../tests/hbase2/protocol.rs"]
mod protocol;

mod cluster;
mod rpc;
mod secure;

use std::fmt::Debug;

use hrpc::{ErrorKind, Result};

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, may_have_run: bool, text: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (kind, may_have_run), "{error}");
    assert!(error.to_string().contains(text), "{error}");
}
