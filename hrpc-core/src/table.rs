//! The method table of a protocol, as `#[protocol]` describes it.

use std::any::TypeId;
use std::borrow::Cow;
use std::sync::Arc;

use crate::engine::EngineKind;
use crate::{Error, ErrorKind, Result};

/// A name that is usually a literal.
pub type Name = Cow<'static, str>;

/// How the type name of a message with cells starts. That of a user's type starts with its crate.
pub(crate) const WITH_CELLS: &str = "WithCells<";

/// A protocol: its name and version on the wire, and its methods.
#[derive(Debug)]
pub struct Table {
    /// The name on the wire.
    pub name: Name,
    /// What `getProtocolVersion` answers.
    pub version: i64,
    /// How its values are written.
    pub engine: EngineKind,
    /// Its own methods in order, then each inherited one once.
    pub methods: Vec<Method>,
    /// The protocols that it extends directly.
    pub parents: Vec<Arc<Table>>,
}

/// Names a method within this program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId {
    /// The `dyn Trait` that declares it.
    pub protocol: TypeId,
    /// Its place in that trait.
    pub index: usize,
}

/// One remote method.
#[derive(Clone, Debug)]
pub struct Method {
    /// What a proxy and a dispatcher know it by.
    pub id: MethodId,
    /// The name on the wire.
    pub name: Name,
    /// The wire name of the protocol that declares it: see [`Table::declaring`].
    pub declared_by: Name,
    /// The name and the [type name](crate::engine::Decode::type_name) of each parameter.
    pub parameters: Vec<(Name, Name)>,
    /// The type name of the result.
    pub result: Name,
    /// Whether it may be sent again when its fate is unknown.
    pub repeat: Repeat,
    /// Whether its handler is dropped when the caller gives up.
    pub cancel: bool,
    /// Whether it is a plain `fn`.
    pub blocking: bool,
    /// Which of its values are streams.
    pub streams: Streams,
}

/// Which values of a method are streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Streams {
    /// The position of the parameter that is one.
    pub parameter: Option<usize>,
    /// Whether the result is one.
    pub result: bool,
}

impl Streams {
    /// Those of an ordinary method.
    pub const NONE: Self = Self { parameter: None, result: false };

    /// From whether each value is a stream. It runs at compile time, where a panic is the error that the user sees.
    pub const fn of(parameters: &[bool], result: bool, is_at_most_once: bool) -> Self {
        let (mut parameter, mut index) = (None, 0);
        while index < parameters.len() {
            if parameters[index] {
                assert!(parameter.is_none(), "a remote method takes at most one stream; send an enum in a single one");
                parameter = Some(index);
            }
            index += 1;
        }
        assert!(
            !(is_at_most_once && (result || parameter.is_some())),
            "a retry cache cannot hold a stream; remove `at_most_once` from this method"
        );
        Self { parameter, result }
    }

    /// Whether there is any.
    #[inline]
    pub fn any(self) -> bool {
        self != Self::NONE
    }
}

/// Whether a method may be sent again when its fate is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// No.
    Never,
    /// Yes: `#[rpc(idempotent)]`.
    Idempotent,
    /// Yes, and to an observer too: `#[rpc(read_only)]`.
    ReadOnly,
    /// Only for a retry cache to answer: `#[rpc(at_most_once)]`.
    AtMostOnce,
}

impl MethodId {
    /// The method at `index` in protocol `P`.
    pub fn of<P: ?Sized + 'static>(index: usize) -> Self {
        Self { protocol: TypeId::of::<P>(), index }
    }

    /// Whether `P` itself declares it.
    pub fn is_of<P: ?Sized + 'static>(self) -> bool {
        self.protocol == TypeId::of::<P>()
    }
}

impl Table {
    /// A table of `methods` and all that `parents` have.
    pub fn new(name: Name, version: i64, engine: EngineKind, mut methods: Vec<Method>, parents: Vec<Table>) -> Self {
        for inherited in parents.iter().flat_map(|parent| &parent.methods) {
            if !methods.iter().any(|method| method.id == inherited.id) {
                methods.push(inherited.clone());
            }
        }
        Self { name, version, engine, methods, parents: parents.into_iter().map(Arc::new).collect() }
    }

    /// The table of one raw call, whose arguments are already encoded.
    pub fn raw(protocol: String, version: i64, engine: EngineKind, method: String, repeat: Repeat) -> Self {
        let method = Method {
            id: MethodId { protocol: TypeId::of::<Self>(), index: 0 },
            name: method.into(),
            declared_by: protocol.clone().into(),
            parameters: Vec::new(),
            result: Name::default(),
            repeat,
            cancel: false,
            blocking: false,
            streams: Streams::NONE,
        };
        Self::new(protocol.into(), version, engine, vec![method], Vec::new())
    }

    /// Where `id` stands in [`methods`](Self::methods).
    #[inline]
    pub fn position(&self, id: MethodId) -> Option<usize> {
        match self.methods.get(id.index) {
            Some(method) if method.id == id => Some(id.index),
            _ => self.methods.iter().position(|method| method.id == id),
        }
    }

    /// The protocol that declares `method`: this one or an ancestor.
    pub fn declaring(&self, method: &Method) -> &Self {
        let parent = self.parents.iter().find(|parent| parent.position(method.id).is_some());
        parent.map_or(self, |parent| parent.declaring(method))
    }

    /// Whether a method takes or returns a [`WithCells`](crate::cells::WithCells).
    pub fn has_cells(&self) -> bool {
        let mut types = self.methods.iter().flat_map(|method| method.types().chain([&*method.result]));
        types.any(|name| name.starts_with(WITH_CELLS))
    }

    /// Refuses methods that a peer could not tell apart, and parents of another engine.
    pub fn check(&self) -> Result<()> {
        let refuse = |why: String| Err(Error::of(ErrorKind::Config, format_args!("protocol {} {why}", self.name)));
        if let Some(parent) = self.parents.iter().find(|parent| parent.engine != self.engine) {
            return refuse(format!(
                "uses engine {} but extends {}, which uses {}",
                self.engine, parent.name, parent.engine
            ));
        }
        let overloads = self.engine == EngineKind::Writable;
        for (index, method) in self.methods.iter().enumerate() {
            let clashes =
                |other: &&Method| other.name == method.name && (!overloads || other.types().eq(method.types()));
            if let Some(other) = self.methods[..index].iter().find(clashes) {
                return refuse(format!(
                    "has two methods named `{}` on the wire, from {} and {}; rename one with #[rpc(name = \"…\")]",
                    method.name, other.declared_by, method.declared_by
                ));
            }
        }
        self.parents.iter().try_for_each(|parent| parent.check())
    }
}

impl Method {
    /// The type names of its parameters.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|(_, type_name)| &**type_name)
    }

    /// Whether it stands for a raw call: see [`Table::raw`].
    pub fn is_raw(&self) -> bool {
        self.id.protocol == TypeId::of::<Table>()
    }
}
