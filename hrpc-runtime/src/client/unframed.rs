//! Replies that have no length, whose end only their decoder can find.
//!
//! A short one is tried again from its start as more of it arrives. That would be quadratic for a long
//! one, so its decoder moves to a thread, where it can wait for input in the middle of a value.

use std::any::Any;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hrpc_core::format::Format;
use hrpc_core::reader::Reader;
use hrpc_core::wire::Input;
use hrpc_core::{Error, Result};
use tokio::sync::{mpsc, oneshot};

use crate::panics;

/// How much decoding may be thrown away before a thread is worth its cost.
const MOST_WASTED: usize = 256 << 10;

type Value = Box<dyn Any + Send>;

/// Reads the result of one method. It stays with the connection if the caller gives up.
pub(super) type Decoder = Arc<dyn Fn(&mut Reader) -> Result<Value> + Send + Sync>;

pub(super) enum UnframedReply {
    Inline { decoder: Decoder, wanted: usize, wasted: usize },
    Threaded { messages: mpsc::Receiver<FromThread>, hungry: Option<oneshot::Sender<Bytes>> },
}

pub(super) enum FromThread {
    Wants(oneshot::Sender<Bytes>),
    Done { value: Result<Value>, unread: Bytes },
}

pub(super) enum Progress {
    NeedsInput,
    /// The thread is at work, and will wake the task.
    Decoding,
    Done(Result<Value>),
}

impl UnframedReply {
    pub(super) fn new(decoder: Decoder) -> Self {
        Self::Inline { decoder, wanted: 0, wasted: 0 }
    }

    pub(super) fn advance(&mut self, cx: &mut Context<'_>, input: &mut Input, format: &Format) -> Progress {
        loop {
            match self {
                Self::Inline { wanted, .. } if input.len() < *wanted => {
                    input.peek(*wanted);
                    return Progress::NeedsInput;
                }
                Self::Inline { decoder, wasted: MOST_WASTED.., .. } => *self = Self::on_thread(decoder.clone(), format),
                Self::Inline { decoder, wanted, wasted } => {
                    let mut reader = Reader::with_format(input.snapshot(), format.clone());
                    let value = decode(decoder, &mut reader);
                    let Some(more) = reader.wanted() else {
                        input.discard(reader.consumed());
                        return Progress::Done(value);
                    };
                    *wanted = more;
                    *wasted += input.len();
                }
                Self::Threaded { hungry: Some(_), .. } if input.is_empty() => return Progress::NeedsInput,
                Self::Threaded { messages, hungry } => {
                    if let Some(hungry) = hungry.take() {
                        let _ = hungry.send(input.take(input.len()).unwrap_or_default());
                    }
                    match messages.poll_recv(cx) {
                        Poll::Pending => return Progress::Decoding,
                        Poll::Ready(Some(FromThread::Wants(sender))) => *hungry = Some(sender),
                        Poll::Ready(Some(FromThread::Done { value, unread })) => {
                            input.restore(unread);
                            return Progress::Done(value);
                        }
                        Poll::Ready(None) => {
                            return Progress::Done(Err(Error::invalid_data("its runtime is shutting down")));
                        }
                    }
                }
            }
        }
    }

    fn on_thread(decoder: Decoder, format: &Format) -> Self {
        let (to_task, messages) = mpsc::channel(1);
        let asks = to_task.clone();
        let mut reader = Reader::with_format(Bytes::new(), format.clone()).refilled_by(move || {
            let (sender, more) = oneshot::channel();
            asks.blocking_send(FromThread::Wants(sender)).ok()?;
            more.blocking_recv().ok()
        });
        tokio::task::spawn_blocking(move || {
            let value = decode(&decoder, &mut reader);
            let _ = to_task.blocking_send(FromThread::Done { value, unread: reader.into_unread() });
        });
        Self::Threaded { messages, hungry: None }
    }
}

fn decode(decoder: &Decoder, reader: &mut Reader) -> Result<Value> {
    panics::catch(|| decoder(reader))
        .unwrap_or_else(|panic| Err(Error::invalid_data(format_args!("its decoder panicked: {panic}"))))
}
