//! Protobuf services from `--descriptors` or `--jars`, and the names that find them.

use std::fs;

use hrpc::Result;
use prost_reflect::{DescriptorPool, MethodDescriptor, ServiceDescriptor};

use crate::failure::{usage, usage_listing};
use crate::options::Source;
use crate::{facts, import};

/// A method, with what is known of its protocol.
pub(crate) struct Found {
    pub method: MethodDescriptor,
    /// Has the name to send, and what the descriptors say if they know the protocol by that name.
    pub protocol: facts::Protocol,
}

impl Source {
    pub(crate) fn is_given(&self) -> bool {
        !self.descriptors.is_empty() || !self.jars.is_empty()
    }

    /// Of jars, it takes only the protocols that one of `words` names, if there are any.
    pub(crate) fn read(&self, words: &[&str]) -> Result<DescriptorPool> {
        if !self.jars.is_empty() {
            return import::pool(&self.jars, words);
        }
        let mut pool = DescriptorPool::new();
        for file in &self.descriptors {
            let bytes =
                fs::read(file).map_err(|error| usage(format_args!("cannot read {}: {error}", file.display())))?;
            pool.decode_file_descriptor_set(&bytes[..]).map_err(|error| {
                let hint = "`hrpc import` writes one, and so does `protoc --include_imports -o FILE`";
                usage(format_args!("{} is not a whole descriptor set ({hint}): {error}", file.display()))
            })?;
        }
        Ok(pool)
    }
}

pub(crate) fn facts_of(service: &ServiceDescriptor) -> facts::Protocol {
    facts::read(&service.options()).unwrap_or_default()
}

/// The services that `word` stands for. A whole name on the wire is preferred to any shorter one.
pub(crate) fn called(services: impl Iterator<Item = ServiceDescriptor>, word: &str) -> Vec<ServiceDescriptor> {
    let mut called = Vec::from_iter(services.filter(|it| has_name(it, word) || facts_of(it).is_called(word)));
    if called.iter().any(|service| facts_of(service).name() == word) {
        called.retain(|service| facts_of(service).name() == word);
    }
    called
}

/// The method that `protocol` and `name` stand for, within `service` if that is given.
pub(crate) fn find(pool: &DescriptorPool, service: Option<&str>, protocol: &str, name: &str) -> Result<Found> {
    let services = Vec::from_iter(pool.services().filter(|it| service.is_none_or(|name| has_name(it, name))));
    let having = |services: &[ServiceDescriptor]| {
        Vec::from_iter(services.iter().filter_map(|service| service.methods().find(|it| it.name() == name)))
    };
    let named = called(services.iter().cloned(), protocol);
    let (methods, is_named) = match (having(&named), named.iter().find(|it| facts_of(it).name.is_some())) {
        (methods, _) if !methods.is_empty() => (methods, true),
        (_, Some(service)) => return Err(no_method(service, protocol, name)),
        // Descriptors from `protoc` have no names on the wire, so the method's name has to find its service.
        _ => (having(&services), false),
    };
    match (&methods[..], service) {
        ([method], _) => {
            let facts = facts_of(method.parent_service());
            let facts = if is_named { facts } else { facts::Protocol { dialect: facts.dialect, ..Default::default() } };
            let name = facts.name.or_else(|| Some(protocol.to_owned()));
            Ok(Found { method: method.clone(), protocol: facts::Protocol { name, ..facts } })
        }
        ([], None) => Err(usage(format_args!("no service in the descriptors has a method {name}"))),
        ([], Some(service)) => {
            Err(usage(format_args!("the descriptors have no service {service} with a method {name}")))
        }
        _ => {
            let names = methods.iter().map(|method| method.parent_service().full_name());
            Err(usage_listing(format_args!("several services have a method {name}; choose with --service:"), names))
        }
    }
}

fn no_method(service: &ServiceDescriptor, protocol: &str, name: &str) -> hrpc::Error {
    let hint = match service.methods().find(|method| method.name().eq_ignore_ascii_case(&name.replace('_', ""))) {
        Some(method) => format!("it has {}", method.name()),
        None => "`hrpc list` shows those that it has".to_owned(),
    };
    usage(format_args!("{protocol} has no method {name}; {hint}"))
}

fn has_name(service: &ServiceDescriptor, name: &str) -> bool {
    name == service.name() || name == service.full_name()
}
