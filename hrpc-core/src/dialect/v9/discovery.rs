//! The methods that every Hadoop server answers about the protocols that it serves.

use bytes::{Bytes, BytesMut};

use super::fingerprint::{SIGNATURE_CLASS, fingerprint, method_hashes};
use super::frame::put_message_field;
use super::header::{find, required};
use super::invocation::Invocation;
use crate::catalog::Catalog;
use crate::dialect::java::VERSIONED_PROTOCOL;
use crate::engine::{self, Engine, EngineKind};
use crate::fields::{Fields, PutFields};
use crate::format::{Format, Objects};
use crate::reader::Reader;
use crate::table::Table;
use crate::writable::{Count, Writable};
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result};

pub(super) const META_INFO: &str = "org.apache.hadoop.ipc.ProtocolMetaInfoPB";
const RPC_KINDS: [(EngineKind, &str); 2] =
    [(EngineKind::Writable, "RPC_WRITABLE"), (EngineKind::Protobuf, "RPC_PROTOCOL_BUFFER")];

/// The encoded result, if `invocation` is one of these methods. A question about an unknown protocol is
/// left to the raw handler, if there is one.
pub(super) fn answer(
    catalog: &Catalog,
    own_entry: Option<usize>,
    engine: EngineKind,
    invocation: &Invocation<'_>,
    arguments: &[u8],
) -> Result<Option<Bytes>> {
    match (engine, &*invocation.protocol, &*invocation.method) {
        (EngineKind::Protobuf, META_INFO, method) => meta_info(catalog, method, Fields(arguments)),
        (EngineKind::Writable, VERSIONED_PROTOCOL, method) => versioned_protocol(catalog, own_entry, method, arguments),
        _ => Ok(None),
    }
}

/// ```text
/// getProtocolVersions   { 1 protocol }             -> { 1 repeated { 1 rpcKind   2 repeated versions } }
/// getProtocolSignature  { 1 protocol   2 rpcKind } -> { 1 repeated { 1 version   2 repeated methods } }
/// ```
fn meta_info(catalog: &Catalog, method: &str, request: Fields<'_>) -> Result<Option<Bytes>> {
    let text = |number, name| required(find(request.clone(), number)?, name)?.text();
    let served = |name| catalog.entries().iter().map(|entry| &*entry.table).filter(move |table| table.name == name);
    // A question about this protocol itself is a client's probe.
    if catalog.takes_raw && !text(1, "protocol").is_ok_and(|name| name == META_INFO || served(name).next().is_some()) {
        return Ok(None);
    }
    let mut response = BytesMut::new();
    match method {
        "getProtocolVersions" => {
            let name = text(1, "protocol")?;
            for (engine, kind) in RPC_KINDS {
                let tables: Vec<_> = served(name).filter(|table| table.engine == engine).collect();
                if !tables.is_empty() {
                    put_message_field(&mut response, 1, |buffer| {
                        buffer.put_bytes_field(1, kind);
                        tables.iter().for_each(|table| buffer.put_number_field(2, table.version.cast_unsigned()));
                    });
                }
            }
        }
        "getProtocolSignature" => {
            let (name, kind) = (text(1, "protocol")?, text(2, "rpcKind")?);
            for table in served(name).filter(|table| RPC_KINDS.contains(&(table.engine, kind))) {
                put_message_field(&mut response, 1, |buffer| put_signature(buffer, table));
            }
        }
        _ => return Err(unknown_method(META_INFO, method)),
    }
    Ok(Some(response.freeze()))
}

fn put_signature(buffer: &mut BytesMut, table: &Table) {
    buffer.put_number_field(1, table.version.cast_unsigned());
    // A protobuf method's hash covers the Java classes of its messages, which only a Java program knows.
    if table.engine == EngineKind::Writable {
        method_hashes(table).into_iter().for_each(|hash| buffer.put_number_field(2, hash.cast_unsigned().into()));
    }
}

/// ```text
/// long getProtocolVersion(String protocol, long clientVersion)
/// ProtocolSignature getProtocolSignature(String protocol, long clientVersion, int clientFingerprint)
/// ```
fn versioned_protocol(
    catalog: &Catalog,
    own_entry: Option<usize>,
    method: &str,
    arguments: &[u8],
) -> Result<Option<Bytes>> {
    let wants_signature = match method {
        "getProtocolVersion" => false,
        "getProtocolSignature" => true,
        _ => return Err(unknown_method(VERSIONED_PROTOCOL, method)),
    };
    let format = Format { objects: Objects::V9, ..Format::default() };
    let mut reader = Reader::with_format(Bytes::copy_from_slice(arguments), format);
    engine::Writable::argument_count(&mut reader, 2 + usize::from(wants_signature))?;
    let (name, version): (String, i64) = (reader.read_object()?, reader.read_object()?);
    // Java names the interface here, which an annotation may have given another name on the wire.
    let entry = (catalog.exact(EngineKind::Writable, &name, version))
        .or_else(|_| catalog.newest(EngineKind::Writable, &name))
        .or_else(|unknown| own_entry.ok_or(unknown));
    if entry.is_err() && catalog.takes_raw {
        return Ok(None);
    }
    let table = &catalog.entries()[entry?].table;
    let mut writer = reader.writer();
    if wants_signature {
        let (theirs, hashes): (i32, _) = (reader.read_object()?, method_hashes(table));
        let methods = (theirs != fingerprint(&hashes)).then_some(hashes);
        writer.write_object(&ProtocolSignature { version: table.version, methods })?;
    } else {
        writer.write_object(&table.version)?;
    }
    writer.finish().map(Some)
}

fn unknown_method(protocol: &str, method: &str) -> Error {
    Error::of(ErrorKind::UnknownMethod, format_args!("protocol {protocol} has no method {method}"))
}

struct ProtocolSignature {
    version: i64,
    /// `None` if they are the client's own.
    methods: Option<Vec<i32>>,
}

impl Writable for ProtocolSignature {
    const CLASS: &'static str = SIGNATURE_CLASS;

    fn write(&self, writer: &mut Writer) -> Result<()> {
        writer.write_i64(self.version);
        writer.write_bool(self.methods.is_some());
        let Some(methods) = &self.methods else { return Ok(()) };
        writer.write_count(Count::I32, methods.len())?;
        methods.iter().for_each(|&hash| writer.write_i32(hash));
        Ok(())
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let version = reader.read_i64()?;
        let methods = reader.read_bool()?.then(|| reader.read_list(Count::I32, Reader::read_i32)).transpose()?;
        Ok(Self { version, methods })
    }
}
