//! Whether a server is serving, and the service that says so.

use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use hrpc_core::Result;
use hrpc_core::engine::Msgpack;
use hrpc_core::glue::{Arguments, Returned};
use hrpc_core::protocol::Job;
use hrpc_core::reader::Reader;
use hrpc_core::table::MethodId;
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;

use super::service::Dispatch;
use crate::server::stop::Stop;

#[derive(Default)]
pub(in crate::server) struct Health {
    /// Counts the changes by `set_serving`, so it is even while the server wants calls.
    revision: AtomicU64,
    changed: Arc<Notify>,
    pub stop: Arc<Stop>,
}

impl Health {
    pub(in crate::server) fn set_serving(&self, serving: bool) {
        let change = |revision: u64| (revision.is_multiple_of(2) != serving).then_some(revision + 1);
        if self.revision.fetch_update(SeqCst, SeqCst, change).is_ok() {
            self.changed.notify_waiters();
        }
    }

    pub(in crate::server) fn is_serving(&self) -> bool {
        self.revision().is_multiple_of(2) && !self.stop.is_raised()
    }

    #[inline]
    pub(in crate::server) fn revision(&self) -> u64 {
        self.revision.load(SeqCst)
    }

    /// Ends at the next change of the [`revision`](Self::revision).
    pub(in crate::server) fn changed(&self) -> OwnedNotified {
        self.changed.clone().notified_owned()
    }
}

impl Dispatch for Health {
    fn dispatch(&self, _: MethodId, arguments: &mut Reader) -> Result<Job> {
        let writer = Arguments::<Msgpack>::begin(arguments, 0)?.end()?;
        Ok(Job::Async(Box::pin(ready(<Result<bool> as Returned<Msgpack>>::write(Ok(self.is_serving()), writer)))))
    }
}
