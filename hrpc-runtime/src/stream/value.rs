//! How the serde engines carry a [`Streaming`]: `None` stands in its place, and its items go beside the payload.

use std::task::{Poll, ready};

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use futures_util::stream::poll_fn;
use hrpc_core::engine::{Decode, Encode, Engine, EngineKind, Msgpack, Postcard};
use hrpc_core::exception::Exception;
use hrpc_core::format::Format;
use hrpc_core::glue::{Arguments, Value};
use hrpc_core::payload::Payload;
use hrpc_core::reader::Reader;
use hrpc_core::stream::BatchWriter;
use hrpc_core::table::Name;
use hrpc_core::writer::Writer;
use hrpc_core::{Error, Result};

use super::Streaming;

/// What stands among the encoded values where the stream is.
type Placeholder = Option<u8>;

/// The room that is made at a time for small items.
const SMALL_ITEMS: usize = 1 << 10;

// One impl for all engines would overlap with the one for ordinary values.
macro_rules! carry_streams {
    ($($engine:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Value<$engine, T> + Send + 'static, X: Exception<$engine>> Value<$engine, Self> for Streaming<T, X> {
            const IS_STREAM: bool = {
                assert!(!T::IS_STREAM, "the items of a stream cannot be streams");
                true
            };

            fn type_name() -> Name {
                format!("Streaming<{}>", T::type_name()).into()
            }

            fn write(&self, _name: &str, writer: &mut Writer) -> Result<()> {
                attach::<$engine, T, X>(self, writer);
                Encode::<$engine>::encode_argument(&Placeholder::None, writer)
            }

            fn read(name: &str, arguments: &mut Arguments<'_, $engine>) -> Result<Self> {
                let read = |reader: &mut Reader| {
                    <Placeholder as Decode<$engine>>::decode_argument(reader)?;
                    detach::<$engine, T, X>(reader)
                };
                arguments.next(name, read, || None)
            }

            fn write_result(&self, writer: &mut Writer) -> Result<()> {
                attach::<$engine, T, X>(self, writer);
                Encode::<$engine>::encode(&Placeholder::None, writer)
            }

            fn read_result(reader: &mut Reader) -> Result<Self> {
                let stream = detach::<$engine, T, X>(reader)?;
                <Placeholder as Decode<$engine>>::decode(reader).map(|_| stream)
            }
        }
    )*};
}

carry_streams!(Msgpack, Postcard);
#[cfg(feature = "json")]
carry_streams!(hrpc_core::engine::Json);

fn attach<E, T: Value<E, T> + Send + 'static, X: Exception<E>>(stream: &Streaming<T, X>, writer: &mut Writer) {
    // One that was read to its end has no source left, and is empty.
    let mut source = stream.take_source().unwrap_or_else(|| Box::pin(futures_util::stream::empty()));
    let (format, is_json) = (writer.format().clone(), writer.is_json());
    let mut encoder = ItemEncoder { format, is_json, buffers: None };
    writer.set_stream(Box::pin(poll_fn(move |cx| {
        let Poll::Ready(next) = source.poll_next_unpin(cx) else {
            // A quiet stream keeps no buffer.
            encoder.buffers = None;
            return Poll::Pending;
        };
        Poll::Ready(next.map(|item| {
            let item = item.map_err(|error| error.into_error().thrown())?;
            encoder.encode::<E, T>(&item).map_err(|error| error.context("an item cannot be sent"))
        }))
    })));
}

/// Encodes a run of small items without allocating for each.
struct ItemEncoder {
    format: Format,
    is_json: bool,
    /// An item is written to the first, and handed on as a part of the second, which is free again once it is batched.
    buffers: Option<Box<(Writer, BytesMut)>>,
}

impl ItemEncoder {
    #[inline]
    fn encode<E, T: Value<E, T> + 'static>(&mut self, item: &T) -> Result<Payload> {
        let (writer, small) = &mut **self.buffers.get_or_insert_with(|| {
            let writer = Writer::with_format(self.format.clone());
            Box::new((if self.is_json { writer.in_json() } else { writer }, BytesMut::new()))
        });
        writer.offer(item);
        item.write_result(writer)?;
        if writer.len() >= BatchWriter::LARGE.min(self.format.limits.frame) {
            return writer.take_payload();
        }
        if small.capacity() < writer.len() {
            small.reserve(SMALL_ITEMS.max(writer.len()));
        }
        small.extend_from_slice(writer.buffer());
        writer.buffer().clear();
        Ok(small.split().freeze().into())
    }
}

fn detach<E: Engine, T: Value<E, T> + 'static, X: Exception<E>>(reader: &mut Reader) -> Result<Streaming<T, X>> {
    let mut items =
        reader.take_stream().ok_or_else(|| Error::invalid_data("a stream is declared, and none was sent"))?;
    let (mut item_reader, is_json) = (Reader::with_format(Bytes::new(), reader.format().clone()), reader.is_json());
    if is_json {
        item_reader = item_reader.in_json();
    }
    let failed = move |error: Error| {
        // The error type reads fields in its own engine, and would misread a caller's JSON.
        let error = if is_json && E::KIND != EngineKind::Json { error.without_detail() } else { error };
        X::from_error(error.with_may_have_run(true).out_of_call())
    };
    Ok(Streaming::new(poll_fn(move |cx| {
        Poll::Ready(Some(match ready!(items.poll_next_unpin(cx)) {
            Some(Ok(item)) => {
                let read = |reader: &mut Reader| {
                    T::read_result(reader).and_then(|value| E::end_result(reader).map(|()| value))
                };
                item_reader
                    .read_from(item.into_bytes(), read)
                    .map_err(|error| failed(error.context("cannot read an item")))
            }
            Some(Err(error)) => Err(failed(error)),
            None => return Poll::Ready(None),
        }))
    })))
}
