//! The protocol by which a server says whether it is serving. `docs/native.md` specifies it.

use std::any::TypeId;

use crate::engine::{Decode, EngineKind, Msgpack};
use crate::table::{Method, MethodId, Repeat, Table};

/// Its name on the wire.
pub const PROTOCOL: &str = "hrpc.Health";
/// Its version.
pub const VERSION: i64 = 1;
/// Its one method.
pub const METHOD: &str = "serving";

struct BuiltIn;

/// Its method table.
pub fn table() -> Table {
    let method = Method {
        id: MethodId::of::<BuiltIn>(0),
        result: <bool as Decode<Msgpack>>::type_name(),
        ..Table::raw(PROTOCOL.into(), VERSION, EngineKind::Msgpack, METHOD.into(), Repeat::Idempotent).methods.remove(0)
    };
    Table::new(PROTOCOL.into(), VERSION, EngineKind::Msgpack, vec![method], Vec::new())
}

/// Whether `table` is the one that [`table`] makes, and not a user's protocol of the same name.
pub fn is_built_in(table: &Table) -> bool {
    table.methods.first().is_some_and(|method| method.id.protocol == TypeId::of::<BuiltIn>())
}
