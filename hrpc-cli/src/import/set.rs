//! Gathers files into one descriptor set, each after its imports, with the facts of its protocols as options.

use std::collections::HashMap;

use hrpc::Result;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, ReflectMessage, Value};

use super::Protocol;
use super::class::dotted;
use super::enums::{self, Renamed};
use super::generated::Generated;
use super::jars::Jars;
use crate::facts::{self, Marks};
use crate::failure::usage;

const DEEPEST_IMPORT: usize = 100;

/// A file's name in the set, or why it cannot be there.
type Added = Result<String, String>;

pub(super) struct Set<'a> {
    /// The `FileDescriptorSet`.
    pub encoded: Vec<u8>,
    /// The same files. It refuses one that defines a name again, or uses one that is missing.
    pub pool: DescriptorPool,
    pub notes: Vec<String>,
    protocols: &'a [Protocol],
    by_class: HashMap<String, Added>,
    renamed: Vec<Renamed>,
    depth: usize,
}

impl<'a> Set<'a> {
    pub(super) fn new(protocols: &'a [Protocol]) -> Self {
        let (pool, by_class) = (DescriptorPool::new(), HashMap::new());
        Self { encoded: Vec::new(), pool, notes: Vec::new(), protocols, by_class, renamed: Vec::new(), depth: 0 }
    }

    /// Adds the file of the class `outer`, and its imports. The outer error is a jar that cannot be used.
    pub(super) fn add(&mut self, jars: &mut Jars, outer: &str) -> Result<Added> {
        if let Some(added) = self.by_class.get(outer) {
            return Ok(added.clone());
        }
        if self.depth == DEEPEST_IMPORT {
            return Ok(Err(format!("its imports go deeper than the limit of {DEEPEST_IMPORT}")));
        }
        self.by_class.insert(outer.to_owned(), Err(format!("{} imports itself", dotted(outer))));
        self.depth += 1;
        let added = self.add_new(jars, outer)?;
        self.depth -= 1;
        self.by_class.insert(outer.to_owned(), added.clone());
        Ok(added)
    }

    fn add_new(&mut self, jars: &mut Jars, outer: &str) -> Result<Added> {
        let Some(file) = Generated::read(jars, outer)? else {
            return Ok(Err(format!("it needs {}, which is in none of the jars", dotted(outer))));
        };
        // Java finds an import by its class. Its name may be shared by other files, or differ from the file's own.
        let mut imports = Vec::new();
        for (name, class) in file.proto.dependency.iter().zip(&file.imports) {
            let added = match well_known(name) {
                Some(name) => self.add_well_known(name),
                None => self.add(jars, class)?,
            };
            let Ok(name) = added else { return Ok(added) };
            imports.push(Value::String(name));
        }
        let mut name = file.proto.name().to_owned();
        let is_taken = self.pool.get_file_by_name(&name).is_some();
        if is_taken {
            name = format!("{outer}/{name}");
        }

        // A dynamic message keeps the options that it does not know.
        let mut proto = DynamicMessage::decode(file.proto.descriptor(), &file.encoded[..])
            .map_err(|error| usage(format_args!("{} has a damaged descriptor: {error}", jars.holder(outer))))?;
        proto.set_field_by_name("name", Value::String(name.clone()));
        proto.set_field_by_name("dependency", Value::List(imports));
        let renamed = enums::rename_clashes(&mut proto, &self.pool);
        enums::update_defaults(&mut proto, &Vec::from_iter(self.renamed.iter().chain(&renamed)));
        let notes = self.write_facts(outer, &file, &mut proto);
        if let Err(error) = self.push(&proto.encode_to_vec()) {
            return Ok(Err(format!("{} of {} does not fit the rest: {error}", file.proto.name(), jars.holder(outer))));
        }
        if is_taken {
            self.notes.push(format!("two files are called {}, so one is stored as {name}", file.proto.name()));
        }
        self.notes.extend(renamed.iter().map(|Renamed { owner, old, new }| {
            format!("two enums of one package have a value {old}, so that of {} is stored as {new}", &owner[1..])
        }));
        self.notes.extend(notes);
        self.renamed.extend(renamed);
        Ok(Ok(name))
    }

    /// Hadoop and HBase each have a copy of protobuf's own files, so neither's is taken.
    fn add_well_known(&mut self, name: &str) -> Added {
        if self.pool.get_file_by_name(name).is_none() {
            let file = DescriptorPool::global().get_file_by_name(name).ok_or_else(|| format!("{name} is unknown"))?;
            for import in file.dependencies() {
                self.add_well_known(import.name())?;
            }
            self.push(&file.encode_to_vec())?;
        }
        Ok(name.to_owned())
    }

    /// Gives the notes on the file's services.
    fn write_facts(&self, outer: &str, file: &Generated, proto: &mut DynamicMessage) -> Vec<String> {
        let mut notes = Vec::new();
        for (declared, service) in file.proto.service.iter().zip(children(proto, "service")) {
            let Some(protocol) = self.protocols.iter().find(|it| it.outer == outer && it.service == declared.name())
            else {
                let service = file.full_name_of(declared.name());
                notes.push(format!("{service} has no interface in these jars, so its name on the wire is unknown"));
                continue;
            };
            facts::write(&protocol.facts, options(service));
            for (declared, method) in declared.method.iter().zip(children(service, "method")) {
                if let Some(marks) = protocol.marks.get(declared.name()).filter(|&&marks| marks != Marks::default()) {
                    facts::write(marks, options(method));
                }
            }
            notes.extend_from_slice(&protocol.notes);
        }
        notes
    }

    fn push(&mut self, file: &Vec<u8>) -> Result<(), String> {
        self.pool.decode_file_descriptor_proto(&file[..]).map_err(|error| error.to_string())?;
        prost::encoding::bytes::encode(1, file, &mut self.encoded);
        Ok(())
    }
}

/// The usual name of one of protobuf's own files. HBase imports them from under its own folder.
pub(super) fn well_known(name: &str) -> Option<&str> {
    Some(name.trim_start_matches("org/apache/hbase/thirdparty/")).filter(|name| name.starts_with("google/protobuf/"))
}

/// The messages of a repeated field.
pub(super) fn children<'a>(
    parent: &'a mut DynamicMessage,
    field: &str,
) -> impl Iterator<Item = &'a mut DynamicMessage> + use<'a> {
    let list = parent.get_field_by_name_mut(field).and_then(Value::as_list_mut);
    list.into_iter().flatten().filter_map(Value::as_message_mut)
}

fn options(owner: &mut DynamicMessage) -> &mut DynamicMessage {
    owner.get_field_by_name_mut("options").and_then(Value::as_message_mut).expect("services and methods have options")
}
