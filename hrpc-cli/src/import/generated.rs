//! The classes that `protoc` writes: an outer class for each `.proto` file, and a class for each service.

use std::collections::BTreeSet;

use hrpc::Result;
use prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;

use super::class::{Class, STATIC_INITIALIZER, Step, dotted};
use super::jars::Jars;
use crate::failure::usage;

/// Ends the name of an interface that each service's class has within it.
pub(super) const BLOCKING_INTERFACE: &str = "$BlockingInterface";
const BUILD: &str = "internalBuildGeneratedFileFrom";

pub(super) struct Service {
    pub class: String,
    pub outer: String,
}

/// What an outer class says of its file.
pub(super) struct Generated {
    pub encoded: Vec<u8>,
    /// Lacks the custom options, which `encoded` has.
    pub proto: FileDescriptorProto,
    /// The outer class of each import, in the descriptor's order.
    pub imports: Vec<String>,
    /// The package of the protobuf library, of which Hadoop and HBase each have a renamed copy.
    pub runtime: String,
}

/// The arguments that an outer class gives to its protobuf library.
struct Arguments {
    descriptor: String,
    imports: Vec<String>,
    runtime: String,
}

impl Service {
    pub(super) fn name(&self) -> &str {
        self.class.rsplit(['$', '/']).next().unwrap_or_default()
    }
}

impl Generated {
    /// `None` if no jar has the class, or it is no outer class.
    pub(super) fn read(jars: &mut Jars, outer: &str) -> Result<Option<Self>> {
        let Some(arguments) = jars.read_if_it_mentions(outer, BUILD, Arguments::of)? else { return Ok(None) };
        let Arguments { descriptor, imports, runtime } = arguments;
        let damaged = || usage(format_args!("{} has a damaged descriptor in {}", jars.holder(outer), dotted(outer)));
        // Each character stands for one byte.
        let encoded = descriptor.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>().map_err(|_| damaged())?;
        let proto = FileDescriptorProto::decode(&encoded[..]).map_err(|_| damaged())?;
        if proto.dependency.len() != imports.len() {
            return Err(damaged());
        }
        Ok(Some(Self { encoded, proto, imports, runtime }))
    }

    pub(super) fn full_name_of(&self, service: &str) -> String {
        match self.proto.package() {
            "" => service.to_owned(),
            package => format!("{package}.{service}"),
        }
    }
}

impl Arguments {
    /// The static initializer fills an array with the parts of the descriptor, then one with the imports.
    fn of(class: &Class<'_>) -> Option<Self> {
        let steps = class.steps(STATIC_INITIALIZER);
        let (end, library) = steps.iter().enumerate().find_map(|(index, step)| Some((index, step.call_of(BUILD)?)))?;
        let start = steps[..end].iter().position(|step| *step == Step::NewArray)?;
        let steps = &steps[start..end];
        Some(Self {
            descriptor: steps.iter().filter_map(|step| step.string()).collect(),
            imports: steps.iter().filter_map(|step| step.call_of("getDescriptor")).map(str::to_owned).collect(),
            runtime: library.rsplit_once('/')?.0.to_owned(),
        })
    }
}

/// Hadoop's shaded client has the same files as its plain jars, under other names for the classes that they use.
impl PartialEq for Arguments {
    fn eq(&self, other: &Self) -> bool {
        self.descriptor == other.descriptor
    }
}

pub(super) fn services(jars: &mut Jars) -> Result<Vec<Service>> {
    let mut services = Vec::new();
    for interface in jars.names(|name| name.ends_with(BLOCKING_INTERFACE)) {
        let class = interface.trim_end_matches(BLOCKING_INTERFACE);
        let outer = jars.read(class, |class| {
            class.steps("getDescriptor").iter().find_map(|step| step.call_of("getDescriptor")).map(str::to_owned)
        })?;
        services.extend(outer.map(|outer| Service { class: class.to_owned(), outer }));
    }
    Ok(services)
}

/// Those of `classes` that have messages within them.
pub(super) fn outer_classes(classes: &BTreeSet<String>) -> BTreeSet<&str> {
    classes.iter().filter(|name| name.ends_with("OrBuilder")).filter_map(|name| Some(name.split_once('$')?.0)).collect()
}
