//! What each trait is to say: the stored options, with the user's settings over them.

use std::collections::{HashMap, HashSet};
use std::io;

use heck::ToUpperCamelCase;
use prost_reflect::{DescriptorPool, MethodDescriptor, ServiceDescriptor};

use crate::{Config, invalid, stored};

pub(crate) struct Protocol {
    pub service: ServiceDescriptor,
    pub trait_name: String,
    pub has_cells: bool,
    pub stored: stored::Protocol,
    /// By the method's name on the wire.
    pub marks: HashMap<String, Option<Mark>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    Idempotent,
    AtMostOnce,
    ReadOnly,
}

#[derive(Clone, Debug)]
pub(crate) enum Setting {
    Name(String),
    Version(i64),
    TraitName(String),
    Cells,
}

/// The protocols to generate.
pub(crate) fn all(pool: &DescriptorPool, config: &Config) -> io::Result<Vec<Protocol>> {
    let mut protocols = pool.services().map(Protocol::of).collect::<io::Result<Vec<_>>>()?;
    for (service, setting) in &config.settings {
        let protocol = find(&mut protocols, service)?;
        match setting.clone() {
            Setting::Name(name) => protocol.stored.name = Some(name),
            Setting::Version(version) => protocol.stored.version = Some(version),
            Setting::TraitName(name) => protocol.trait_name = name,
            Setting::Cells => protocol.has_cells = true,
        }
    }
    for (path, mark) in &config.marks {
        let (service, method) =
            path.rsplit_once('.').ok_or_else(|| invalid(format_args!("write the method {path} as Service.{path}")))?;
        let Protocol { service, marks, .. } = find(&mut protocols, service)?;
        *marks.get_mut(method).ok_or_else(|| {
            let methods = Vec::from_iter(service.methods().map(|method| method.name().to_owned())).join(", ");
            invalid(format_args!("{} has no method {method}; it has {methods}", service.full_name()))
        })? = *mark;
    }
    if let Some(only) = &config.only {
        let wanted = only.iter().map(|name| Ok(find(&mut protocols, name)?.service.clone()));
        let wanted = wanted.collect::<io::Result<Vec<_>>>()?;
        protocols.retain(|protocol| wanted.contains(&protocol.service));
    }
    check(pool, &protocols)?;
    Ok(protocols)
}

impl Protocol {
    /// The name on the wire.
    pub(crate) fn name(&self) -> &str {
        self.stored.name.as_deref().unwrap_or(self.service.name())
    }

    fn of(service: ServiceDescriptor) -> io::Result<Self> {
        let damaged = |error| invalid(format_args!("{} has damaged options: {error}", service.full_name()));
        let marks = service.methods().map(|method| Ok((method.name().to_owned(), Mark::of(&method)?)));
        Ok(Self {
            trait_name: service.name().to_upper_camel_case(),
            has_cells: false,
            stored: stored::read(&service.options()).map_err(damaged)?,
            marks: marks.collect::<Result<_, _>>().map_err(damaged)?,
            service,
        })
    }
}

impl Mark {
    fn of(method: &MethodDescriptor) -> Result<Option<Self>, prost::DecodeError> {
        use prost_reflect::prost_types::method_options::IdempotencyLevel;
        let level = method.method_descriptor_proto().options.as_ref().map(|options| options.idempotency_level());
        Ok(match stored::read(&method.options())? {
            stored::Marks { at_most_once: true, .. } => Some(Self::AtMostOnce),
            // Observers refuse a method that is only for the active NameNode, such as `msync`.
            stored::Marks { read_only: true, active_only: false, .. } => Some(Self::ReadOnly),
            stored::Marks { read_only: true, .. } | stored::Marks { idempotent: true, .. } => Some(Self::Idempotent),
            // Having no side effects does not say that a stale answer will do, so it is not `ReadOnly`.
            _ => level.filter(|&level| level != IdempotencyLevel::IdempotencyUnknown).map(|_| Self::Idempotent),
        })
    }
}

fn find<'a>(protocols: &'a mut [Protocol], name: &str) -> io::Result<&'a mut Protocol> {
    let all = Vec::from_iter(protocols.iter().map(|protocol| protocol.service.full_name())).join(", ");
    let is_full = protocols.iter().any(|protocol| protocol.service.full_name() == name);
    let name_of = if is_full { ServiceDescriptor::full_name } else { ServiceDescriptor::name };
    let mut found = protocols.iter_mut().filter(|protocol| name_of(&protocol.service) == name);
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(invalid(format_args!("no service is called {name}; there are [{all}]"))),
        _ => Err(invalid(format_args!("several services are called {name}; give its package too, from [{all}]"))),
    }
}

/// Refuses what would otherwise fail in generated code, where the cause is hard to see.
fn check(pool: &DescriptorPool, protocols: &[Protocol]) -> io::Result<()> {
    let mut taken = HashSet::new();
    for file in pool.files() {
        let messages = file.messages().map(|message| message.name().to_upper_camel_case());
        let types = messages.chain(file.enums().map(|it| it.name().to_upper_camel_case()));
        taken.extend(types.map(|name| (file.package_name().to_owned(), name)));
    }
    for Protocol { service, trait_name, .. } in protocols {
        let full_name = service.full_name();
        if let Some(method) = service.methods().find(|it| it.is_client_streaming() || it.is_server_streaming()) {
            let hint = "leave the service out with `only`";
            return Err(invalid(format_args!(
                "{} streams, which the protobuf engine cannot; {hint}",
                method.full_name()
            )));
        }
        if !trait_name.starts_with(char::is_uppercase)
            || !trait_name.chars().all(|it| it.is_alphanumeric() || it == '_')
        {
            return Err(invalid(format_args!("{trait_name:?} is no name for the trait of {full_name}")));
        }
        for name in ["", "Client", "Server"].map(|suffix| format!("{trait_name}{suffix}")) {
            if !taken.insert((service.package_name().to_owned(), name.clone())) {
                let hint = "give it another with `trait_name`";
                return Err(invalid(format_args!("{full_name} needs the name {name}, which is taken; {hint}")));
            }
        }
    }
    Ok(())
}
