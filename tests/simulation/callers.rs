//! Clients with settings of every kind, their calls, and what must be true of each.

use std::sync::Arc;
use std::time::Duration;

use hrpc::{Address, CallOptions, Client, Dialect, ErrorKind, Result, RetryPolicy};
use tokio::time::{Instant, timeout};

use crate::lab::{Blob, Journal, Lab, is, lazy_lab};
use crate::world::{Servers, World, any, any_millis};

pub(crate) struct Caller {
    lab: Arc<dyn Lab>,
    /// The least size of a download.
    download: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Plain,
    Idempotent,
    AtMostOnce,
    Cancellable,
    Upload,
    Download,
}

#[derive(Debug)]
pub(crate) struct Call {
    id: i64,
    method: Method,
    /// `None` if it was dropped.
    result: Option<Result<i64>>,
}

impl Caller {
    pub(crate) fn new(world: &World, dialect: &Dialect) -> Self {
        let client = Client::builder()
            .dialect(dialect.clone())
            .connector(any(world.networks.clone()))
            .retry(any([RetryPolicy::default(), RetryPolicy::fixed(30, Duration::from_millis(200))]))
            .attempt_timeout(any([Duration::from_millis(700), Duration::MAX, Duration::MAX]))
            .connect_timeout(any_millis([1000, 10_000]))
            .ping_interval(any_millis([300, 10_000]))
            .ping_timeout(any_millis([500, 20_000]))
            .idle_timeout(any_millis([100, 60_000]));
        let all = || world.nodes.iter().map(|node| &node.address);
        let (one, changing) = (world.nodes[0].address.clone(), world.members.address());
        let address = any([one, Address::failover(all()), Address::balanced(all()), changing]);
        // Beside a bystander it is more than the network holds, so a stall leaves replies with the server.
        let download = if world.servers == Servers::Unreliable { 5000 } else { 200_000 };
        Self { lab: lazy_lab(&client.build(), dialect, address), download }
    }

    pub(crate) fn call(&self, id: i64) -> impl Future<Output = Call> + use<> {
        use Method::*;
        let method = any([Plain, Plain, Idempotent, AtMostOnce, AtMostOnce, Cancellable, Upload, Download]);
        let (lab, takes, bytes) = (self.lab.clone(), any([0, 0, 10, 300, 2000]), any([300, 5000, 30_000]));
        let (limit, patience) = (any_millis([50, 1000, 5000, 60_000]), any_millis([1, 100, 99_000, 99_000, 99_000]));
        let download = self.download;
        let call = async move {
            match method {
                Plain => lab.plain(id, takes).await,
                Idempotent => lab.idempotent(id, takes).await,
                AtMostOnce => lab.at_most_once(id, takes).await,
                Cancellable => lab.cancellable(id, takes).await,
                Upload => lab.upload(id, takes, Blob::of(bytes)).await,
                Download => lab.download(id, takes, download + id).await.map(|blob| blob.0.len() as i64 - download),
            }
        };
        async move {
            let start = Instant::now();
            let result = timeout(patience, CallOptions::new().timeout(limit).scope(call)).await.ok();
            assert!(start.elapsed() <= limit, "call {id} took {:?} of {limit:?}", start.elapsed());
            Call { id, method, result }
        }
    }

    pub(crate) async fn assert_is_served(&self) {
        assert_eq!(self.lab.idempotent(-1, 0).await.unwrap(), -1);
    }
}

impl Call {
    /// Holds what the caller was told against what the servers did, and names the ending.
    pub(crate) fn judge(&self, dialect: &Dialect, journal: &Journal) -> String {
        let entry = journal.entry(self.id);
        // V9 sends a repeat to any server, as Hadoop does.
        let may_repeat =
            self.method == Method::Idempotent || self.method == Method::AtMostOnce && is(dialect, Dialect::V9);
        assert!(entry.started <= 1 || may_repeat, "{dialect}: {self:?} ran twice");
        match &self.result {
            None => "dropped".into(),
            Some(Ok(value)) => {
                assert!(*value == self.id && entry.finished > 0, "{dialect}: {self:?} has another's answer");
                if entry.started > 1 { "answered after running twice".into() } else { "answered".into() }
            }
            Some(Err(error)) => {
                use ErrorKind::*;
                let is_forgotten = error.kind() == Limit && self.method == Method::AtMostOnce;
                let is_expected = matches!(error.kind(), Connect | Disconnected | Timeout | Busy | Standby);
                assert!(is_expected || is_forgotten, "{dialect}: {self:?} names the wrong cause");
                assert!(error.may_have_run() || entry.started == 0, "{dialect}: {self:?} did run");
                let fate = match (error.may_have_run(), entry.started) {
                    (false, _) => "not run",
                    (true, 0) => "in doubt",
                    (true, _) => "ran",
                };
                format!("{:?}, {fate}", error.kind())
            }
        }
    }
}
