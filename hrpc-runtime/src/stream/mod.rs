//! Streams: the type that users hold, and the flow control that the client and the server share.

mod inbound;
mod outbound;
mod streaming;
mod table;
mod value;

use std::task::Poll;

use futures_util::StreamExt;
use futures_util::stream::poll_fn;
use hrpc_core::Result;
use hrpc_core::payload::Payload;
use hrpc_core::stream::Items;

pub(crate) use inbound::Memory;
pub(crate) use outbound::Limits;
pub use streaming::{StreamSender, Streaming};
pub(crate) use table::{StreamTable, Streams};

/// Keeps `value` until `items` are dropped, which their reader does when they end.
pub(crate) fn holding(mut items: Items, value: impl Send + 'static) -> Items {
    Box::pin(poll_fn(move |cx| {
        let _held = &value;
        items.poll_next_unpin(cx)
    }))
}

/// Shows `observer` each item and the end of `items`. It is dropped when they end, or are dropped.
pub(crate) fn observe(items: Items, observer: impl FnMut(Option<&Result<Payload>>) + Send + 'static) -> Items {
    let mut open = Some((items, observer));
    Box::pin(poll_fn(move |cx| {
        let Some((items, observer)) = &mut open else { return Poll::Ready(None) };
        let next = std::task::ready!(items.poll_next_unpin(cx));
        observer(next.as_ref());
        if !matches!(next, Some(Ok(_))) {
            open = None;
        }
        Poll::Ready(next)
    }))
}
