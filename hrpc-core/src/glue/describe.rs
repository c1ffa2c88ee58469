//! From what a trait declares to its method table.

use std::any::TypeId;

use crate::engine::{Engine, EngineKind};
use crate::table::{Method, MethodId, Name, Repeat, Streams, Table};

type TypeName = fn() -> Name;

/// A [`Method`] in a form that is constant, and so costs no code.
pub struct Declaration<'a> {
    /// The name on the wire.
    pub name: &'static str,
    /// The name and the type of each parameter.
    pub parameters: &'a [(&'static str, TypeName)],
    /// The type of the result.
    pub result: TypeName,
    /// Whether it may be sent again.
    pub repeat: Repeat,
    /// Whether it is marked `cancel`.
    pub cancel: bool,
    /// Whether it is a plain `fn`.
    pub blocking: bool,
    /// Which of its values are streams.
    pub streams: Streams,
}

/// The table of protocol `P`.
pub fn describe<P: ?Sized + 'static, E: Engine>(
    name: &'static str,
    version: i64,
    methods: &[Declaration<'_>],
    parents: &[fn() -> Table],
) -> Table {
    table(TypeId::of::<P>(), E::KIND, name, version, methods, parents)
}

fn table(
    protocol: TypeId,
    engine: EngineKind,
    name: &'static str,
    version: i64,
    methods: &[Declaration<'_>],
    parents: &[fn() -> Table],
) -> Table {
    let methods = methods.iter().enumerate().map(|(index, method)| Method {
        id: MethodId { protocol, index },
        name: method.name.into(),
        declared_by: name.into(),
        parameters: method.parameters.iter().map(|&(name, type_name)| (name.into(), type_name())).collect(),
        result: (method.result)(),
        repeat: method.repeat,
        cancel: method.cancel,
        blocking: method.blocking,
        streams: method.streams,
    });
    Table::new(name.into(), version, engine, methods.collect(), parents.iter().map(|parent| parent()).collect())
}
