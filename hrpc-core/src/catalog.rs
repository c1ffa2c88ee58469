//! What a server serves, and how a call finds its method there.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::engine::EngineKind;
use crate::table::{Method, Name, Table};
use crate::{Error, ErrorKind, Result};

/// The protocols of one server.
#[derive(Debug, Default)]
pub struct Catalog {
    entries: Vec<Entry>,
    /// Whether the server takes the calls that it has no method for.
    pub takes_raw: bool,
    /// Whether a caller may speak JSON to a protocol of any serde engine.
    pub takes_json: bool,
}

/// A protocol that can be called.
#[derive(Debug)]
pub struct Entry {
    /// The protocol.
    pub table: Arc<Table>,
    /// Which of the registered services implements it.
    pub service: usize,
    /// Whether it is here only as an ancestor of that service's protocol.
    pub inherited: bool,
    by_name: FxHashMap<Name, Routes>,
}

/// A method of a catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    /// Its protocol, in [`Catalog::entries`].
    pub entry: usize,
    /// Its place in that protocol's [`Table::methods`].
    pub method: usize,
}

/// The methods that a call may be for. The first whose arguments fit gets it.
pub type Routes = SmallVec<[Route; 1]>;

impl Catalog {
    /// A catalog of the services' protocols in order, and then of their ancestors.
    pub fn new(services: &[Arc<Table>], takes_raw: bool) -> Result<Self> {
        let mut catalog = Self { entries: Vec::new(), takes_raw, takes_json: false };
        for (service, table) in services.iter().enumerate() {
            table.check()?;
            if catalog.has(table) {
                let message = format_args!("protocol {} version {} is served twice", table.name, table.version);
                return Err(Error::of(ErrorKind::Config, message));
            }
            catalog.push(table, service, false);
        }
        for (service, table) in services.iter().enumerate() {
            catalog.push_ancestors(table, service);
        }
        Ok(catalog)
    }

    /// Every protocol that can be called.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The method at `route`.
    #[inline]
    pub fn method(&self, route: Route) -> &Method {
        &self.entries[route.entry].table.methods[route.method]
    }

    /// The entry with the highest version of `name`.
    pub fn newest(&self, engine: EngineKind, name: &str) -> Result<usize> {
        let newest = self.named(engine, name).max_by_key(|&entry| self.entries[entry].table.version);
        newest.ok_or_else(|| {
            let other = self.entries.iter().find(|entry| entry.table.name == name);
            let message = match other {
                Some(other) => format!("protocol {name} is served with engine {}, not {engine}", other.table.engine),
                None => format!("unknown protocol {name}"),
            };
            Error::of(ErrorKind::UnknownProtocol, message)
        })
    }

    /// The entry with exactly `version` of `name`.
    pub fn exact(&self, engine: EngineKind, name: &str, version: i64) -> Result<usize> {
        match self.named(engine, name).find(|&entry| self.entries[entry].table.version == version) {
            Some(entry) => Ok(entry),
            None => Err(Error::mismatch(name, version, self.entries[self.newest(engine, name)?].table.version)),
        }
    }

    /// The methods named `name` in `entry`: more than one if it is overloaded.
    pub fn routes(&self, entry: usize, name: &str) -> Result<Routes> {
        let Entry { table, by_name, .. } = &self.entries[entry];
        by_name.get(name).cloned().ok_or_else(|| {
            Error::of(ErrorKind::UnknownMethod, format_args!("protocol {} has no method {name}", table.name))
        })
    }

    /// The methods named `name` in the highest version of each service, in the order of their registration.
    pub fn routes_anywhere(&self, engine: EngineKind, name: &str) -> Result<Routes> {
        let offered = self.entries.iter().enumerate().filter_map(|(index, entry)| {
            let routes = entry.by_name.get(name).filter(|_| !entry.inherited && entry.table.engine == engine)?;
            (self.newest(engine, &entry.table.name).ok()? == index).then_some(routes)
        });
        let routes = Routes::from_iter(offered.flatten().copied());
        if routes.is_empty() {
            return Err(Error::of(ErrorKind::UnknownMethod, format_args!("no service has a method {name}")));
        }
        Ok(routes)
    }

    fn named(&self, engine: EngineKind, name: &str) -> impl Iterator<Item = usize> {
        let takes_any = self.takes_json && engine == EngineKind::Json;
        let speaks = move |served: EngineKind| served == engine || (takes_any && served.is_serde());
        let matches = move |entry: &Entry| speaks(entry.table.engine) && entry.table.name == name;
        self.entries.iter().enumerate().filter(move |(_, entry)| matches(entry)).map(|(index, _)| index)
    }

    fn has(&self, table: &Table) -> bool {
        self.exact(table.engine, &table.name, table.version).is_ok()
    }

    fn push(&mut self, table: &Arc<Table>, service: usize, inherited: bool) {
        let mut by_name = FxHashMap::<Name, Routes>::default();
        for (method, Method { name, .. }) in table.methods.iter().enumerate() {
            by_name.entry(name.clone()).or_default().push(Route { entry: self.entries.len(), method });
        }
        self.entries.push(Entry { table: table.clone(), service, inherited, by_name });
    }

    fn push_ancestors(&mut self, table: &Table, service: usize) {
        for parent in &table.parents {
            if !self.has(parent) {
                self.push(parent, service, true);
            }
            self.push_ancestors(parent, service);
        }
    }
}
