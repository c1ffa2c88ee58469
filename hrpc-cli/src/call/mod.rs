//! `hrpc call`: picks a dialect and an engine. Each engine's module turns words into arguments, and a result into JSON.

mod json;
mod json_engine;
mod msgpack;
mod postcard;
mod protobuf;
mod streams;
mod words;
mod writable;

use clap::ValueEnum;
use hrpc::engine::EngineKind;
use hrpc::writable::{Reader, Writer};
use hrpc::{Error, ErrorKind, Result};
use hrpc_core::glue::variant_of;
pub(crate) use writable::ClassLayout;

use crate::dialect::DialectName;
use crate::failure::{Variant, usage};
use crate::list::{self, Found, Protocol};
use crate::options::Call;
use crate::output::Printed;
use crate::target::{Method, Target};
use crate::{descriptors, facts};

/// The values of one call, under one engine.
trait Codec: Send + Sync + 'static {
    const ENGINE: EngineKind;
    type Output: Into<Printed>;

    fn write_arguments(&self, writer: &mut Writer) -> Result<()>;

    fn read_result(&self, reader: &mut Reader) -> Result<Self::Output>;
}

pub(crate) async fn run(call: &Call) -> Result<Printed> {
    let words = words::read(&call.arguments)?;
    let (protocol, method) = &call.method;
    if call.source.is_given() {
        return run_protobuf(call, &words).await;
    }
    let target = Target::of_call(call, &facts::Protocol::default())?;
    let found = match call.dialect {
        None | Some(DialectName::Native) => list::find(&target).await?,
        Some(dialect) => Found::Java(dialect),
    };
    let writable = || writable::Objects::new(&call.classes, &words);
    let listed = match found {
        Found::Java(dialect) if call.dialect == Some(DialectName::Native) => {
            return Err(hrpc::Error::dialect(format_args!("{} speaks {dialect}, not native", target.address)));
        }
        Found::Java(dialect) if call.engine.is_some() => {
            return Err(usage(format_args!("--engine json needs the native dialect, not {dialect}")));
        }
        Found::Java(DialectName::V9) if call.dialect.is_none() => {
            let hint =
                "most protocols of Hadoop 2 and 3 need --descriptors or --jars; for a Writable one, say --dialect v9";
            return Err(usage(format_args!("{} speaks v9: {hint}", target.address)));
        }
        Found::Java(DialectName::HBase2) => {
            return Err(usage(format_args!("{} speaks hbase-2, which needs --descriptors or --jars", target.address)));
        }
        Found::Java(dialect) => return send(&target, call, protocol, dialect, None, writable()).await,
        Found::Listed(listing) => listing.protocols,
        Found::Unlisted(_) => Vec::new(),
    };
    // The version that was asked for, or else the newest. If there is neither, the server says so.
    let rank = |it: &&Protocol| (Some(it.version) == call.protocol_version, it.version);
    let listed = listed.iter().filter(|it| it.name == *protocol).max_by_key(rank);
    let native = DialectName::Native;
    let version = listed.map(|listed| listed.version);
    let signature = listed.and_then(|listed| listed.methods.iter().find(|it| it.name == *method));
    if let Some((listed, signature)) = listed.zip(signature)
        && (signature.stream_parameter.is_some() || signature.stream_result)
    {
        return streams::run(target, call, listed, signature, &words).await;
    }
    let typed = words::quote_strings(&words, signature);
    if call.engine.is_some() || listed.is_some_and(|listed| listed.engine == "json") {
        return send(&target, call, protocol, native, version, json_engine::Values::new(&typed)?).await;
    }
    let Some(listed) = listed else {
        return send(&target, call, protocol, native, None, msgpack::Values::new(&words)?).await;
    };
    match &*listed.engine {
        "msgpack" => send(&target, call, protocol, native, version, msgpack::Values::new(&typed)?).await,
        "postcard" => {
            send(&target, call, protocol, native, version, postcard::Values::new(listed, method, &typed)?).await
        }
        "writable" => send(&target, call, protocol, call.dialect.unwrap_or(DialectName::V4), version, writable()).await,
        "protobuf" => Err(usage(format_args!("{protocol} has the protobuf engine, which needs --descriptors"))),
        engine => Err(usage(format_args!("{protocol} has the engine {engine}, which this hrpc does not know"))),
    }
}

async fn run_protobuf(call: &Call, words: &[String]) -> Result<Printed> {
    let (protocol, method) = &call.method;
    let service = call.service.as_deref();
    let found = descriptors::find(&call.source.read(&[service.unwrap_or(protocol)])?, service, protocol, method)?;
    let codec = protobuf::Messages::new(&found.method, words)?;
    let dialect = match (call.dialect, &found.protocol.dialect) {
        (Some(dialect), _) => dialect,
        (None, None) => DialectName::V9,
        (None, Some(name)) => DialectName::from_str(name, false)
            .map_err(|_| usage(format_args!("{protocol} has the dialect {name}, which this hrpc does not know")))?,
    };
    let protocol = facts::Protocol { dialect: Some(dialect.to_string()), ..found.protocol };
    send(&Target::of_call(call, &protocol)?, call, protocol.name(), dialect, None, codec).await
}

/// Attaches the variant of a typed error, and its fields if the engine's values describe themselves.
fn with_variant<C: Codec>(error: Error, codec: &C) -> Error {
    let Some((name, fields)) = variant_of(&error) else { return error };
    let read = |(name, value)| Some((name, codec.read_result(&mut Reader::new(value)).ok()?.into()));
    let fields = (C::ENGINE != EngineKind::Postcard).then(|| fields.into_iter().map(read).collect()).flatten();
    error.with_source(Variant { name, fields })
}

async fn send<C: Codec>(
    target: &Target,
    call: &Call,
    protocol: &str,
    dialect: DialectName,
    listed_version: Option<i64>,
    codec: C,
) -> Result<Printed> {
    let codec = std::sync::Arc::new(codec);
    let attempt = async |version| {
        // The older Java dialects run a call whatever its version, and only a separate one would compare them.
        let checks = call.protocol_version.is_some() || dialect == DialectName::Native;
        let client = target.caller.clone().dialect(dialect.dialect()).check_version(checks);
        let method = Method { engine: C::ENGINE, protocol, version, name: &call.method.1 };
        let reading = codec.clone();
        let decode = move |reader: &mut Reader| reading.read_result(reader).map(Into::into);
        let outcome = target.call(client, method, &|writer| codec.write_arguments(writer), decode).await;
        outcome.map_err(|error| with_variant(error, &*codec))
    };
    if let Some(version) = call.protocol_version.or(listed_version) {
        return attempt(version).await;
    }
    // Nearly all of Hadoop's protobuf protocols are at 1. Elsewhere, a refusal names the server's newest.
    let error = match attempt(if C::ENGINE == EngineKind::Protobuf { 1 } else { i64::MAX }).await {
        Err(error) if error.kind() == ErrorKind::VersionMismatch && !error.may_have_run() => error,
        outcome => return outcome,
    };
    attempt(error.version_mismatch().ok_or_else(|| error.clone())?.server).await
}
