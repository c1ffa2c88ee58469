//! `hrpc import`: from jars to a descriptor set, with no Java.
//!
//! `jars` finds classes and `class` reads them. `generated` takes a descriptor out of what `protoc` wrote, `hadoop`
//! and `hbase` find the facts of each protocol, and `set` puts both together.

mod class;
mod enums;
mod generated;
mod hadoop;
mod hbase;
mod jars;
mod security;
mod set;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{fmt, fs};

use hrpc::Result;
use hrpc_core::printable::Printable;
use prost_reflect::DescriptorPool;
use serde::Serialize;

use self::generated::Generated;
use self::jars::Jars;
use self::set::Set;
use crate::facts;
use crate::failure::{usage, usage_listing};
use crate::options::Import;

/// A protobuf service that Java serves.
struct Protocol {
    /// The class that holds the descriptor of its file.
    outer: String,
    service: String,
    full_service: String,
    facts: facts::Protocol,
    /// The interface of a Hadoop protocol.
    interface: Option<String>,
    marks: BTreeMap<String, facts::Marks>,
    /// What the user should know, if it is imported.
    notes: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Report {
    files: usize,
    protocols: Vec<String>,
    notes: Vec<String>,
}

pub(crate) fn run(import: &Import) -> Result<Report> {
    let mut jars = Jars::index(&import.paths)?;
    let protocols = find_protocols(&mut jars)?;
    let mut picked = Vec::new();
    for word in &import.protocols {
        if !protocols.iter().any(|protocol| protocol.is_called(word)) {
            let names = protocols.iter().map(|protocol| protocol.facts.name());
            return Err(usage_listing(format_args!("the jars have no protocol {word}; they have"), names));
        }
        picked.extend(protocols.iter().filter(|protocol| protocol.is_called(word)));
    }
    let Set { encoded, pool, notes, .. } = assemble(&mut jars, &protocols, &picked)?;
    let output = &import.output;
    fs::write(output, encoded).map_err(|error| usage(format_args!("cannot write {}: {error}", output.display())))?;
    let names = pool.services().filter_map(|service| facts::read::<facts::Protocol>(&service.options())?.name);
    Ok(Report { files: pool.files().len(), protocols: names.collect(), notes })
}

/// The descriptors of the protocols that one of `words` names, or of all if they name none.
pub(crate) fn pool(paths: &[PathBuf], words: &[&str]) -> Result<DescriptorPool> {
    let mut jars = Jars::index(paths)?;
    let protocols = find_protocols(&mut jars)?;
    let picked = Vec::from_iter(protocols.iter().filter(|protocol| words.iter().any(|word| protocol.is_called(word))));
    Ok(assemble(&mut jars, &protocols, &picked)?.pool)
}

fn find_protocols(jars: &mut Jars) -> Result<Vec<Protocol>> {
    let services = generated::services(jars)?;
    let interfaces = hadoop::interfaces(jars, &services)?;
    let registered = security::Registered::all(jars)?;
    let mut protocols = Vec::new();
    for service in &services {
        let Some(file) = Generated::read(jars, &service.outer)? else { continue };
        let mut protocol = Protocol {
            outer: service.outer.clone(),
            service: service.name().to_owned(),
            full_service: file.full_name_of(service.name()),
            facts: facts::Protocol::default(),
            interface: None,
            marks: BTreeMap::new(),
            notes: Vec::new(),
        };
        match interfaces.get(&service.class) {
            Some(interfaces) => hadoop::describe(jars, &mut protocol, &file, interfaces, &registered)?,
            None if file.runtime == hbase::RUNTIME => protocol.facts = hbase::describe(jars, service)?,
            None => continue,
        }
        protocols.push(protocol);
    }
    if protocols.is_empty() {
        return Err(usage(format_args!("found no protobuf protocol of Hadoop or HBase in {jars}")));
    }
    Ok(protocols)
}

/// The files of the `picked` protocols. With none picked, those of all, and the other files of their jars.
fn assemble<'a>(jars: &mut Jars, protocols: &'a [Protocol], picked: &[&Protocol]) -> Result<Set<'a>> {
    let mut set = Set::new(protocols);
    for protocol in picked {
        set.add(jars, &protocol.outer)?.map_err(|why| protocol.cannot_import(&why))?;
    }
    if !picked.is_empty() {
        return Ok(set);
    }
    // Protocols come first, so that they win a clash with a file that nothing calls.
    let (mut failures, mut runtimes) = (Vec::new(), BTreeSet::new());
    for protocol in protocols {
        if let Err(why) = set.add(jars, &protocol.outer)? {
            set.notes.push(format!("left out {}: {why}", protocol.facts.name()));
            failures.push(protocol.cannot_import(&why));
        }
        runtimes.extend(Generated::read(jars, &protocol.outer)?.map(|file| file.runtime));
    }
    if failures.len() == protocols.len() {
        return Err(failures.swap_remove(0));
    }
    let classes = protocols.iter().flat_map(|protocol| protocol.interface.iter().chain([&protocol.outer]));
    let neighbours = jars.beside(classes);
    for outer in generated::outer_classes(&neighbours) {
        // Jars also keep old copies of files, for another protobuf library than their protocols use.
        let is_wanted =
            |file: &Generated| runtimes.contains(&file.runtime) && set::well_known(file.proto.name()).is_none();
        let Some(file) = Generated::read(jars, outer)?.filter(is_wanted) else { continue };
        if protocols.iter().all(|protocol| protocol.outer != outer)
            && let Err(why) = set.add(jars, outer)?
        {
            set.notes.push(format!("left out {}: {why}", file.proto.name()));
        }
    }
    Ok(set)
}

impl Protocol {
    fn is_called(&self, word: &str) -> bool {
        self.facts.is_called(word) || word == self.service || word == self.full_service
    }

    fn cannot_import(&self, why: &str) -> hrpc::Error {
        usage(format_args!("cannot import {}: {why}", self.facts.name()))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", Printable(note)))?;
        let plural = |count| if count == 1 { "" } else { "s" };
        let (protocols, files) = (self.protocols.len(), self.files);
        writeln!(f, "imported {protocols} protocol{} and {files} .proto file{}", plural(protocols), plural(files))
    }
}
