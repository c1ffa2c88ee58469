//! Keeps a client's reads from observers consistent with its writes: Hadoop's `ObserverReadProxyProvider`.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hrpc_core::dialect::Extras;
use hrpc_core::fields::{Field, Fields};
use hrpc_core::table::{Repeat, Table};
use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::connection::Request;
use super::picker::Observers;
use super::stub::{Reply, Stub};
use super::{AlignmentContext, CallOptions};
use crate::alarm::{after, is_due, sleep_until};
use crate::lock;
use crate::transport::Address;

/// `HAServiceStateProto.OBSERVER`.
const OBSERVER: Field<'_> = Field::Varint(3);

/// What one client knows of a failover list that has observers. All its proxies for that list share it.
#[derive(Default)]
pub(super) struct Nameservice {
    seen: AlignmentContext,
    observers: Arc<Observers>,
    /// `seen` covers every change that was made before this time.
    synced: Mutex<Option<Instant>>,
    /// Held during `msync`, so that reads which need one share it.
    syncing: tokio::sync::Mutex<()>,
}

impl Nameservice {
    /// Makes the attempts of a call, which carry the newest state that the client has seen.
    pub(super) async fn call(
        &self,
        stub: &Stub,
        request: &mut Arc<Request>,
        started: Instant,
        deadline: Option<Instant>,
    ) -> Result<Reply> {
        let Some(method) = request.method else { return stub.attempt(request, None, started, deadline).await };
        if stub.table.methods[method].repeat == Repeat::ReadOnly {
            self.sync(stub, request.extras.clone(), started, deadline).await?;
            // An observer that is told no state id would refuse the read or, with its state context off, be stale.
            let observers = self.seen.get().id.map(|_| &self.observers);
            return self.attempt(stub, request, observers, deadline).await;
        }
        // A write that fails or is dropped may still have been made, under a state id that the client has not seen.
        let unsettled = Unsettled(self);
        let reply = self.attempt(stub, request, None, deadline).await?;
        std::mem::forget(unsettled);
        // The active's answer is as good as an `msync`, once the first has shown which server that is.
        if let Some(synced) = &mut *lock(&self.synced) {
            *synced = started.max(*synced);
        }
        Ok(reply)
    }

    async fn attempt(
        &self,
        stub: &Stub,
        request: &mut Arc<Request>,
        observers: Option<&Arc<Observers>>,
        deadline: Option<Instant>,
    ) -> Result<Reply> {
        self.seen.attach_to(Arc::make_mut(request));
        let reply = stub.attempt(request, observers, Instant::now(), deadline).await?;
        self.seen.learn_from(&reply);
        Ok(reply)
    }

    /// Learns the active's state id, unless that was done recently enough for a read that `started` then.
    async fn sync(
        &self,
        stub: &Stub,
        extras: Option<Arc<Extras>>,
        started: Instant,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let period = stub.client.pool.settings.auto_msync_period;
        let is_synced = || lock(&self.synced).is_some_and(|synced| !is_due(after(synced, period), started));
        if is_synced() {
            return Ok(());
        }
        let _turn = tokio::select! {
            biased;
            turn = self.syncing.lock() => turn,
            slept = sleep_until(deadline) => {
                slept?;
                return Err(Error::of(ErrorKind::Timeout, "the deadline passed while waiting for msync").out_of_call());
            }
        };
        if is_synced() {
            return Ok(());
        }
        let (msync, began) = (stub_for(stub, &stub.address, "msync"), Instant::now());
        let mut request =
            Arc::new(Request { extras, ..Request::new(&msync.table, Some(0), stub.client.pool.next_ids()) });
        match self.attempt(&msync, &mut request, None, deadline).await {
            Ok(_) => {}
            // The server is too old to have observers.
            Err(error) if error.kind() == ErrorKind::UnknownMethod => {}
            Err(error) => return Err(error.context("msync failed").with_may_have_run(false)),
        }
        *lock(&self.synced) = Some(began);
        Ok(())
    }
}

/// Has the next read start with `msync`, if it is dropped.
struct Unsettled<'a>(&'a Nameservice);

impl Drop for Unsettled<'_> {
    fn drop(&mut self) {
        *lock(&self.0.synced) = None;
    }
}

/// Asks `server` whether it is an observer.
pub(super) fn is_observer(stub: &Stub, server: &Address) -> impl Future<Output = bool> + Send + use<> {
    let stub = stub_for(stub, server, "getHAServiceState");
    let options = CallOptions::new().timeout(stub.client.pool.settings.connect_timeout);
    // Boxed, as the call leads back to the picker that asks.
    let answer: std::pin::Pin<Box<dyn Future<Output = Result<Bytes>> + Send>> =
        Box::pin(options.scope(async move { stub.call_raw(Bytes::new()).await }));
    async move {
        match answer.await {
            Ok(state) => Fields(&state).next_field().is_ok_and(|field| field == Some((1, OBSERVER))),
            // It is alive, and only a read can tell more.
            Err(error) => error.kind() == ErrorKind::UnknownMethod,
        }
    }
}

/// A stub for a method that the NameNode's protocol has, whether or not the user's trait declares it.
fn stub_for(stub: &Stub, address: &Address, method: &str) -> Stub {
    let Table { name, version, engine, .. } = &*stub.table;
    let table = Table::raw(name.to_string(), *version, *engine, method.to_owned(), Repeat::Idempotent);
    Stub::new(stub.client.clone(), address.clone(), table)
}
