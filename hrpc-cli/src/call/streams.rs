//! A method that has streams: its argument stream is the lines of standard input, and its result stream is printed a line
//! for each item.

use std::io::{BufRead, ErrorKind, Write, stdin, stdout};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hrpc::writable::{Reader, Writer};
use hrpc::{Dialect, Error, Result, Streaming};
use hrpc_core::format::Format;
use hrpc_core::payload::Payload;
use hrpc_core::table::{Repeat, Streams, Table};
use hrpc_runtime::client::call_dynamic;

use super::{Codec, json_engine, msgpack, postcard, with_variant, words};
use crate::failure::usage;
use crate::list::{Method, Protocol};
use crate::options::Call;
use crate::output::Printed;
use crate::target::Target;

/// Stands in for no limit, as a watch has no end.
const A_DECADE: Duration = Duration::from_secs(10 * 365 * 86_400);

/// The codec of an engine that has streams. It reads an item as it does a result.
pub(super) trait ItemCodec: Codec {
    fn write_item(&self, line: &str, writer: &mut Writer) -> Result<()>;
}

enum Returned {
    Value(Printed),
    Items(Streaming<Printed>),
}

/// `typed` are the arguments without the stream.
pub(super) async fn run(
    target: Target,
    call: &Call,
    protocol: &Protocol,
    method: &Method,
    typed: &[String],
) -> Result<Printed> {
    let mut typed = typed.to_vec();
    if let Some(position) = method.stream_parameter.filter(|&position| position < method.parameters.len()) {
        if call.arguments.iter().any(|word| word == "@-") {
            return Err(usage("standard input is this method's stream, so no argument can come from it"));
        }
        typed.resize(typed.len().max(position), "null".into());
        typed.insert(position, "null".into());
    }
    let typed = words::quote_strings(&typed, Some(method));
    match &*protocol.engine {
        engine if engine == "json" || call.engine.is_some() => {
            send(target, call, protocol, method, json_engine::Values::new(&typed)?).await
        }
        "postcard" => {
            send(target, call, protocol, method, postcard::Values::new(protocol, &method.name, &typed)?).await
        }
        _ => send(target, call, protocol, method, msgpack::Values::new(&typed)?).await,
    }
}

async fn send<C: ItemCodec>(
    target: Target,
    call: &Call,
    protocol: &Protocol,
    method: &Method,
    codec: C,
) -> Result<Printed> {
    let (codec, streams) =
        (Arc::new(codec), Streams { parameter: method.stream_parameter, result: method.stream_result });
    let mut table = Table::raw(protocol.name.clone(), protocol.version, C::ENGINE, method.name.clone(), Repeat::Never);
    table.methods[0].streams = streams;
    let encode = |writer: &mut Writer| {
        if streams.parameter.is_some() {
            writer.set_stream(Box::pin(lines_of_input(codec.clone(), writer.format().clone())));
        }
        codec.write_arguments(writer)
    };
    let reading = codec.clone();
    let decode = move |reader: &mut Reader| match reader.take_stream() {
        None => Ok(Returned::Value(reading.read_result(reader)?.into())),
        Some(items) => Ok(Returned::Items(decoded(Streaming::new(items), reading.clone(), reader.format().clone()))),
    };
    let client = target.caller.dialect(Dialect::NATIVE).build();
    let has_limit = call.connection.timeout.is_some();
    let options = if has_limit { target.options } else { target.options.deadline(Instant::now() + A_DECADE) };
    let printing = async {
        match options.scope(call_dynamic(&client, &target.address, table, &encode, decode)).await? {
            Returned::Value(value) => Ok(value),
            Returned::Items(items) => print(items).await.map(|()| Printed::Nothing),
        }
    };
    printing.await.map_err(|error| with_variant(error, &*codec))
}

fn lines_of_input(codec: Arc<impl ItemCodec>, format: Format) -> Streaming<Payload> {
    Streaming::produce(|out| async move {
        let read = move || {
            for (index, line) in stdin().lock().lines().enumerate() {
                let in_line = |error: Error| error.context(format_args!("line {} of standard input", index + 1));
                let line = line.map_err(|error| in_line(Error::invalid_data(error)))?;
                let (line, mut writer) =
                    (line.trim_start_matches('\u{feff}').trim(), Writer::with_format(format.clone()));
                if !line.is_empty() {
                    let item =
                        codec.write_item(line, &mut writer).and_then(|()| writer.into_payload()).map_err(in_line)?;
                    hrpc::block_on(out.send(item))?;
                }
            }
            Ok(())
        };
        tokio::task::spawn_blocking(read).await.map_err(Error::other)?
    })
}

fn decoded(mut items: Streaming<Payload>, codec: Arc<impl Codec>, format: Format) -> Streaming<Printed> {
    Streaming::produce(|out| async move {
        while let Some(item) = items.next().await {
            let printed = codec.read_result(&mut Reader::of_payload(item?, format.clone())).map(Into::into);
            out.send(printed.map_err(|error| error.context("cannot read an item").with_may_have_run(true))?).await?;
        }
        Ok(())
    })
}

async fn print(mut items: Streaming<Printed>) -> Result<()> {
    while let Some(item) = items.next().await {
        match stdout().write_all(item.map_err(|error| error.with_may_have_run(true))?.line().as_bytes()) {
            Ok(()) => {}
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            Err(error) => {
                return Err(Error::invalid_data(format_args!("cannot print an item: {error}")).with_may_have_run(true));
            }
        }
    }
    Ok(())
}
