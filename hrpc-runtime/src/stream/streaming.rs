//! The stream that a method takes or returns.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use futures_util::{Stream, StreamExt, stream};
use hrpc_core::{Error, ErrorKind, Result};
use tokio::sync::mpsc;

use crate::blocking::block_on;
use crate::lock;

pub(super) type Source<T, E> = Pin<Box<dyn Stream<Item = Result<T, E>> + Send>>;

/// A stream of values, as an argument or the result of a remote method.
///
/// It is lazy, and works alike in a remote call, a local one and a mock. It ends with `None` only if it is whole: a
/// lost connection, a panic, a deadline or a shutdown ends it with one error, after which it gives nothing. Dropping it
/// drops its producer, on whichever side that is.
///
/// ```
/// # hrpc::block_on(async {
/// let mut numbers = hrpc::Streaming::<u8>::iter([1, 2]);
/// while let Some(number) = numbers.next().await {
///     println!("{}", number?);
/// }
/// # Ok::<(), hrpc::Error>(()) }).unwrap();
/// ```
pub struct Streaming<T, E = Error> {
    /// `None` once it has ended. The lock lets a proxy take it from an argument that it has only borrowed.
    source: Mutex<Option<Source<T, E>>>,
}

/// Where the future of [`Streaming::produce`] puts its items.
pub struct StreamSender<T>(mpsc::Sender<T>);

impl<T: 'static, E: 'static> Streaming<T, E> {
    /// The items of any `futures` stream, up to its first error.
    pub fn new(stream: impl Stream<Item = Result<T, E>> + Send + 'static) -> Self {
        Self { source: Mutex::new(Some(Box::pin(stream))) }
    }

    /// The items of an iterator. It runs on an async thread, so it must not block for long.
    pub fn iter(items: impl IntoIterator<Item = T, IntoIter: Send + 'static>) -> Self {
        Self::new(stream::iter(items.into_iter().map(Ok)))
    }

    /// What `producer`'s future sends. The stream ends when that future does, with its error if it fails.
    ///
    /// The future runs only while the stream is being read, and is dropped with it.
    pub fn produce<F>(producer: impl FnOnce(StreamSender<T>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        T: Send,
        E: Send,
    {
        let (sender, mut items) = mpsc::channel(1);
        let mut running = Some(Box::pin(async move { producer(StreamSender(sender)).await }));
        let mut failure = None;
        Self::new(stream::poll_fn(move |cx| {
            // The future is polled only for want of an item, so it never runs ahead of its reader.
            if let Poll::Ready(Some(item)) = items.poll_recv(cx) {
                return Poll::Ready(Some(Ok(item)));
            }
            if let Some(Poll::Ready(outcome)) = running.as_mut().map(|future| future.as_mut().poll(cx)) {
                (running, failure) = (None, outcome.err());
                items.close();
            }
            match items.try_recv() {
                Ok(item) => Poll::Ready(Some(Ok(item))),
                Err(_) if running.is_none() => Poll::Ready(failure.take().map(Err)),
                Err(_) => Poll::Pending,
            }
        }))
    }
}

impl<T, E> Streaming<T, E> {
    /// The next item, or `None` at the end. Dropping the future loses no item.
    pub async fn next(&mut self) -> Option<Result<T, E>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// As [`next`](Self::next), for a plain `fn` or a program that has no runtime.
    pub fn blocking_next(&mut self) -> Option<Result<T, E>> {
        block_on(self.next())
    }

    pub(super) fn take_source(&self) -> Option<Source<T, E>> {
        lock(&self.source).take()
    }
}

impl<T, E> Stream for Streaming<T, E> {
    type Item = Result<T, E>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let source = self.get_mut().source.get_mut().unwrap_or_else(PoisonError::into_inner);
        let Some(open) = source else { return Poll::Ready(None) };
        let next = ready!(open.poll_next_unpin(cx));
        if !matches!(next, Some(Ok(_))) {
            *source = None;
        }
        Poll::Ready(next)
    }
}

impl<T> StreamSender<T> {
    /// Sends `item`, once the reader has taken the one before.
    ///
    /// # Errors
    ///
    /// [`Disconnected`](ErrorKind::Disconnected) if the stream is over, which only a sender that was moved out of the
    /// producer's future can see.
    pub async fn send(&self, item: T) -> Result<()> {
        self.0.send(item).await.map_err(|_| Error::of(ErrorKind::Disconnected, "the stream is no longer read"))
    }
}

impl<T> Clone for StreamSender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T, E> fmt::Debug for Streaming<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streaming").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for StreamSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamSender").finish_non_exhaustive()
    }
}
