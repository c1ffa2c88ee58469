//! The open streams of one connection, between its task and their readers and writers.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use hrpc_core::stream::{Credit, Items, StreamFrame};
use hrpc_core::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::inbound::{Inbound, Memory, Receiving};
use super::outbound::{Outbound, Sending};
use crate::lock;

/// Writers pause while this much waits to be sent, so that a call on the same connection waits behind little.
pub(super) const BACKLOG: usize = 256 << 10;
/// So many paused writers go on at a time. Were all woken, most would only pause again.
const RESUMED_AT_ONCE: usize = 32;

/// A connection's hold on its streams. Dropping it ends them all with an error.
pub(crate) struct Streams(Arc<StreamTable>);

pub(crate) struct StreamTable {
    /// The longest batch of items that the peer takes.
    pub(super) batch_limit: usize,
    state: Mutex<State>,
}

/// No user's code runs under its lock, and none is dropped there.
#[derive(Default)]
pub(super) struct State {
    pub receiving: FxHashMap<u64, Receiving>,
    pub sending: FxHashMap<u64, Sending>,
    /// How many of `receiving` may still get frames.
    pub awaited: usize,
    frames: Vec<(u64, StreamFrame)>,
    /// The bytes in `frames`, and those that the connection had unsent when it last took them.
    pub backlog: usize,
    pub paused: VecDeque<Waker>,
    task: Option<Waker>,
    closed: Option<Error>,
    woken: Vec<Waker>,
}

impl Streams {
    pub(crate) fn new(batch_limit: usize) -> Self {
        Self(Arc::new(StreamTable { batch_limit, state: Mutex::default() }))
    }
}

impl Deref for Streams {
    type Target = Arc<StreamTable>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.close(&Error::of(ErrorKind::Disconnected, "the connection closed before the stream ended"));
    }
}

impl StreamTable {
    /// Opens the stream that the peer writes for call `id`, for which it has `credit` already.
    pub(crate) fn reader(
        self: &Arc<Self>,
        id: u64,
        credit: Credit,
        deadline: Option<Instant>,
        memory: Option<Arc<dyn Memory>>,
    ) -> Items {
        self.with(|state| {
            state.receiving.insert(id, Receiving::new(credit, memory));
            state.awaited += 1;
            state.closed.clone().into_iter().for_each(|cause| state.end_receiving(id, Some(cause)));
        });
        Box::pin(Inbound::new(self.clone(), id, deadline))
    }

    /// Opens the stream that we write for call `id`, with `credit`.
    pub(crate) fn writer(self: &Arc<Self>, id: u64, credit: Credit) -> Outbound {
        self.with(|state| state.closed.is_none().then(|| state.sending.insert(id, Sending::new(credit))));
        Outbound::new(self.clone(), id)
    }

    /// Takes a frame from the peer. One for a stream that is over has crossed our word of that, and is dropped.
    ///
    /// An error means that the peer has broken the rules.
    pub(crate) fn receive(&self, id: u64, frame: StreamFrame) -> Result<()> {
        self.with(|state| {
            match frame {
                StreamFrame::Items(batch) => {
                    if let Some(receiving) = state.receiving.get_mut(&id) {
                        state.woken.extend(receiving.push(batch)?);
                    }
                }
                StreamFrame::End(error) => state.end_receiving(id, error),
                StreamFrame::Skipped(error) => state.fail_receiving(id, error),
                StreamFrame::Credit(credit) => {
                    let writer = state.sending.get_mut(&id).and_then(|sending| sending.add(credit));
                    state.woken.extend(writer);
                }
                StreamFrame::Stop => state.stop_sending(id),
            }
            Ok(())
        })
    }

    /// Ends both streams of a call that has failed or was given up. The peer knows that by other means.
    pub(crate) fn abort(&self, id: u64, cause: &Error) {
        self.with(|state| {
            state.end_receiving(id, Some(cause.clone()));
            state.stop_sending(id);
        });
    }

    /// Ends the stream that we read for call `id` with `cause`, and tells its writer to stop.
    pub(crate) fn fail_reader(&self, id: u64, cause: Error) {
        self.with(|state| state.fail_receiving(id, cause));
    }

    /// Ends every stream. Readers get the items that have arrived, and then `cause`.
    pub(crate) fn close(&self, cause: &Error) {
        self.with(|state| {
            let cause = state.closed.get_or_insert_with(|| cause.clone()).clone();
            for id in Vec::from_iter(state.receiving.keys().copied()) {
                state.end_receiving(id, Some(cause.clone()));
            }
            state.woken.extend(state.sending.drain().filter_map(|(_, sending)| sending.writer));
            (state.paused, state.frames) = Default::default();
        });
    }

    /// The frames to write. `task` is woken when there are more, or a stream has ended.
    pub(crate) fn take_frames(&self, task: &Waker) -> Vec<(u64, StreamFrame)> {
        self.with(|state| {
            state.task = Some(task.clone());
            std::mem::take(&mut state.frames)
        })
    }

    /// Says how many bytes the connection has unsent, and lets writers go on if that is little.
    pub(crate) fn note_unsent(&self, bytes: usize) {
        self.with(|state| {
            let queued = |(_, frame): &(u64, StreamFrame)| {
                if let StreamFrame::Items(batch) = frame { batch.payload.len() } else { 0 }
            };
            state.backlog = bytes + state.frames.iter().map(queued).sum::<usize>();
            if state.backlog < BACKLOG && !state.paused.is_empty() {
                let resumed = state.paused.len().min(RESUMED_AT_ONCE);
                state.woken.extend(state.paused.drain(..resumed));
                // They may have nothing to write, so the task must come back for the rest by itself.
                if !state.paused.is_empty() {
                    state.wake_task();
                }
            }
        });
    }

    /// How many streams still need the connection, or have a frame to be written.
    pub(crate) fn open(&self) -> usize {
        self.with(|state| (state.awaited + state.sending.len()).max(usize::from(!state.frames.is_empty())))
    }

    pub(super) fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        let woken = std::mem::take(&mut state.woken);
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        result
    }
}

impl State {
    pub(super) fn write(&mut self, id: u64, frame: StreamFrame) {
        if self.closed.is_none() {
            self.frames.push((id, frame));
            self.wake_task();
        }
    }

    pub(super) fn wake_task(&mut self) {
        self.woken.extend(self.task.take());
    }

    pub(super) fn fail_receiving(&mut self, id: u64, cause: Error) {
        if self.receiving.get(&id).is_some_and(Receiving::is_awaited) {
            self.write(id, StreamFrame::Stop);
            self.end_receiving(id, Some(cause));
        }
    }

    fn end_receiving(&mut self, id: u64, error: Option<Error>) {
        if let Some(receiving) = self.receiving.get_mut(&id).filter(|receiving| receiving.is_awaited()) {
            self.awaited -= 1;
            self.woken.extend(receiving.end(error));
        }
    }

    fn stop_sending(&mut self, id: u64) {
        self.woken.extend(self.sending.remove(&id).and_then(|sending| sending.writer));
    }
}
