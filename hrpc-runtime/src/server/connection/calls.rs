//! The calls of one connection that have tasks of their own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use hrpc_core::dialect::CallHeader;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::streams::StreamingCall;
use crate::server::departures::Departures;
use crate::server::handler::Handled;
use crate::server::scheduler::Account;
use crate::server::telemetry::Trace;

#[derive(Default)]
pub(super) struct Calls {
    tasks: JoinSet<(Call, Handled)>,
    /// By id and serial number, since Java's ids may repeat. Dropping a sender stops its `cancel` method.
    stops: BTreeMap<(u64, u64), Option<oneshot::Sender<()>>>,
    cancellable: usize,
    pub departures: Arc<Departures>,
    /// Those that write result streams.
    writers: JoinSet<()>,
}

/// What the connection keeps of a call, to answer it.
pub(super) struct Call {
    pub header: CallHeader,
    pub serial: u64,
    pub trace: Option<Arc<Trace>>,
    pub streams: Option<Arc<StreamingCall>>,
}

impl Calls {
    pub(super) fn len(&self) -> usize {
        self.stops.len()
    }

    /// Whether an unread cancel could be keeping a method running.
    pub(super) fn has_cancellable(&self) -> bool {
        self.cancellable > 0
    }

    pub(super) fn serials(&self) -> impl Iterator<Item = u64> {
        self.stops.keys().map(|(_, serial)| *serial)
    }

    pub(super) fn spawn(
        &mut self,
        call: Call,
        stop: Option<oneshot::Sender<()>>,
        handling: impl Future<Output = Handled> + Send + 'static,
    ) {
        self.cancellable += usize::from(stop.is_some());
        self.stops.insert((call.header.id, call.serial), stop);
        self.tasks.spawn(async move {
            let handled = handling.await;
            call.trace.iter().for_each(|trace| trace.end(&handled.outcome));
            (call, handled)
        });
    }

    pub(super) fn spawn_writer(&mut self, writer: impl Future<Output = ()> + Send + 'static) {
        self.writers.spawn(writer);
    }

    /// The next call that has ended, or `None` after arranging to be woken for one.
    pub(super) fn poll_finished(&mut self, cx: &mut Context<'_>) -> Option<(Call, Handled)> {
        while self.writers.try_join_next().is_some() {}
        loop {
            let Poll::Ready(joined) = self.tasks.poll_join_next(cx) else { return None };
            // Panics are caught inside, so a task fails only when the runtime shuts down.
            if let Ok((call, handled)) = joined? {
                self.cancellable -= self.stops.remove(&(call.header.id, call.serial)).flatten().iter().len();
                self.departures.forget(call.serial);
                return Some((call, handled));
            }
        }
    }

    /// Withdraws a call that has not started, and stops one that is marked `cancel`.
    pub(super) fn cancel(&mut self, account: &Account, id: u64) {
        if let Some((&(_, serial), stop)) = self.stops.range_mut((id, 0)..=(id, u64::MAX)).next() {
            account.withdraw(serial);
            self.departures.cancel(serial);
            self.cancellable -= stop.take().iter().len();
        }
    }

    /// The peer has left, so all calls that are marked `cancel` end.
    pub(super) fn abandon(&mut self, account: &Account) {
        self.departures.all.raise();
        account.abandon(self.serials());
        for (&(_, serial), stop) in self.stops.iter_mut().filter(|(_, stop)| stop.is_some()) {
            account.withdraw(serial);
            *stop = None;
        }
        self.cancellable = 0;
    }

    /// Lets the calls of a closed connection run to their end.
    pub(super) async fn drain(self) {
        self.departures.all.raise();
        let (mut tasks, mut writers) = (self.tasks, self.writers);
        drop(self.stops);
        while tasks.join_next().await.is_some() {}
        while writers.join_next().await.is_some() {}
    }
}
