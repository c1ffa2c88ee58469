//! A result stream whose call's `around_call` hooks still wait in `next.run`, so that they see how it ends.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::{Stream, StreamExt};
use hrpc_core::Result;
use hrpc_core::payload::Payload;
use hrpc_core::stream::Items;

use super::around::{Hooked, Waiter, reconcile};

pub(super) struct HookedStream {
    /// `None` once they have answered.
    hooks: Option<Hooked>,
    /// `None` once it has ended.
    open: Option<(Items, Waiter)>,
    ended: Option<Result<()>>,
}

impl HookedStream {
    pub(super) fn new(items: Items, hooks: Hooked, waiter: Waiter) -> Self {
        Self { hooks: Some(hooks), open: Some((items, waiter)), ended: None }
    }
}

impl Stream for HookedStream {
    type Item = Result<Payload>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            let Some(hooks) = &mut self.hooks else { return Poll::Ready(None) };
            if let Poll::Ready(answer) = hooks.as_mut().poll(cx) {
                (self.hooks, self.open) = (None, None);
                return Poll::Ready(reconcile(answer, self.ended.take(), true).err().map(Err));
            }
            let Some((items, _)) = &mut self.open else { return Poll::Pending };
            let end = match ready!(items.poll_next_unpin(cx)) {
                Some(Ok(item)) => return Poll::Ready(Some(Ok(item))),
                Some(Err(error)) => Err(error),
                None => Ok(()),
            };
            let _unheard = self.open.take().map(|(_, waiter)| waiter.send(end.clone()));
            self.ended = Some(end);
        }
    }
}
