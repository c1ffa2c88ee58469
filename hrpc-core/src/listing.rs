//! The protocol by which a server lists its others. `docs/native.md` specifies it.

use std::any::TypeId;

use bytes::Bytes;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::Result;
use crate::catalog::Catalog;
use crate::engine::{Encode, EngineKind, Msgpack};
use crate::table::{Method, MethodId, Name, Repeat, Streams, Table};
use crate::writer::Writer;

/// Its name on the wire.
pub const PROTOCOL: &str = "hrpc.Listing";
/// Its version.
pub const VERSION: i64 = 1;
/// Its one method.
pub const METHOD: &str = "protocols";

/// Its method table.
pub fn table() -> Table {
    let method = Method {
        id: MethodId { protocol: TypeId::of::<Catalog>(), index: 0 },
        name: METHOD.into(),
        declared_by: PROTOCOL.into(),
        parameters: Vec::new(),
        result: Name::default(),
        repeat: Repeat::Idempotent,
        cancel: false,
        blocking: false,
        streams: Streams::NONE,
    };
    Table::new(PROTOCOL.into(), VERSION, EngineKind::Msgpack, vec![method], Vec::new())
}

/// The result of [`METHOD`] on a server of `catalog`.
pub fn encode(catalog: &Catalog, mut writer: Writer) -> Result<Bytes> {
    let tables = catalog.entries().iter().map(|entry| &*entry.table);
    let tables = tables.filter(|table| table.name != PROTOCOL && !crate::health::is_built_in(table));
    Encode::<Msgpack>::encode(&Vec::from_iter(tables.map(Listed)), &mut writer)?;
    writer.finish()
}

struct Listed<'a, T>(&'a T);

impl Serialize for Listed<'_, Table> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(4))?;
        map.serialize_entry("name", &self.0.name)?;
        map.serialize_entry("version", &self.0.version)?;
        map.serialize_entry("engine", self.0.engine.name())?;
        map.serialize_entry("methods", &Vec::from_iter(self.0.methods.iter().map(Listed)))?;
        map.end()
    }
}

impl Serialize for Listed<'_, Method> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let repeat = match self.0.repeat {
            Repeat::Never => "never",
            Repeat::Idempotent | Repeat::ReadOnly => "idempotent",
            Repeat::AtMostOnce => "at_most_once",
        };
        let Streams { parameter, result } = self.0.streams;
        let mut map = serializer.serialize_map(Some(4 + parameter.iter().len() + usize::from(result)))?;
        if let Some(position) = parameter {
            map.serialize_entry("stream_parameter", &position)?;
        }
        if result {
            map.serialize_entry("stream_result", &true)?;
        }
        map.serialize_entry("name", &self.0.name)?;
        map.serialize_entry("parameters", &Vec::from_iter(self.0.parameters.iter().map(Listed)))?;
        map.serialize_entry("result", &self.0.result)?;
        map.serialize_entry("repeat", repeat)?;
        map.end()
    }
}

impl Serialize for Listed<'_, (Name, Name)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (name, type_name) = self.0;
        serializer.collect_map([("name", name), ("type", type_name)])
    }
}
