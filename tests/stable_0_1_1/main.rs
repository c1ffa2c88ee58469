//! A user's program from release 0.1.1: the syntax and the API that it added to those of `tests/stable`.
//!
//! Later releases must pass it unchanged, so never edit this folder; test what they add elsewhere. It uses no
//! hidden item, and pins the wording of no message of hrpc's.

mod around;
#[cfg(feature = "hadoop-conf")]
mod hadoop_conf;
mod java;
#[cfg(feature = "json")]
mod json;
mod security;
mod servers;
mod streams;

use std::fmt::Debug;
use std::time::Duration;

use hrpc::{Address, Server, ServerBuilder};

const MINUTE: Duration = Duration::from_secs(60);

/// Implements every protocol by its default bodies.
struct Everything;

async fn start(builder: ServerBuilder) -> Server {
    builder.bind(Address::memory()).await.unwrap()
}

fn movable<T: Send + Unpin + Debug + 'static>() {}
fn shared<T: Send + Sync + Unpin + Debug + 'static>() {}
fn cloned<T: Clone + Send + Sync + Unpin + Debug + 'static>() {}
