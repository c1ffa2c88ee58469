//! A result stream is the rest of its handler, and runs as that did.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use futures_util::{Stream, StreamExt};
use hrpc_core::Result;
use hrpc_core::payload::Payload;
use hrpc_core::stream::Items;
use tracing::Span;

use crate::server::context::{Context, within};
use crate::server::telemetry::Telemetry;

struct ResultStream {
    /// `None` after a panic.
    items: Option<Items>,
    context: Option<Context>,
    span: Span,
    telemetry: Arc<Telemetry>,
}

/// Has `items` polled and dropped in the current context and span. A panic ends them with an error.
pub(super) fn in_context(items: Items, telemetry: Arc<Telemetry>) -> Items {
    Box::pin(ResultStream { items: Some(items), context: Context::current(), span: Span::current(), telemetry })
}

impl ResultStream {
    #[inline]
    fn run<T>(&mut self, code: impl FnOnce(&mut Option<Items>) -> T) -> Result<T> {
        let _entered = self.span.enter();
        within(&mut self.context, || self.telemetry.catching(|| code(&mut self.items)))
    }
}

impl Stream for ResultStream {
    type Item = Result<Payload>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Self::Item>> {
        // Written in place, since this runs for each item, and handing it out of each closure costs a copy.
        let mut poll = Poll::Ready(None);
        let polled = self.run(|items| items.iter_mut().for_each(|items| poll = items.poll_next_unpin(cx)));
        if let Err(panic) = polled {
            let _logged = self.run(|items| drop(items.take()));
            return Poll::Ready(Some(Err(panic)));
        }
        poll
    }
}

impl Drop for ResultStream {
    fn drop(&mut self) {
        let _logged = self.run(|items| drop(items.take()));
    }
}
