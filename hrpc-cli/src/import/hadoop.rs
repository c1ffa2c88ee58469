//! Hadoop's protocols. Each is an interface that extends a service's, and most have a plain twin with the marks.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use hrpc::Result;

use super::Protocol;
use super::class::{Class, Method, dotted};
use super::generated::{self, BLOCKING_INTERFACE, Generated, Service};
use super::jars::Jars;
use super::security::{self, Registered, Security};
use crate::facts::{self, Marks};

const PROTOCOL_INFO: &str = "org/apache/hadoop/ipc/ProtocolInfo";
const IDEMPOTENT: &str = "org/apache/hadoop/io/retry/Idempotent";
const AT_MOST_ONCE: &str = "org/apache/hadoop/io/retry/AtMostOnce";
const READ_ONLY: &str = "org/apache/hadoop/hdfs/server/namenode/ha/ReadOnly";

#[derive(Clone, PartialEq)]
pub(super) struct Interface {
    class: String,
    parents: Vec<String>,
    /// The classes of the services that it extends.
    services: Vec<String>,
    name: String,
    version: Option<i64>,
    security: Security,
}

/// The marks of each method, by its name and parameters.
type Methods = BTreeMap<(String, String), Marks>;

/// The interfaces that extend each service's, by the service's class.
pub(super) fn interfaces(jars: &mut Jars, services: &[Service]) -> Result<HashMap<String, Vec<Interface>>> {
    // Reading every class would take a minute. An interface is in its service's jar, or is named as YARN's are.
    let neighbours = jars.beside(services.iter().map(|service| &service.class));
    let named = jars.names(|name| name.ends_with("PB") || name.ends_with("Protocol"));
    let outers = generated::outer_classes(&neighbours);
    let is_generated = |name: &str| name.split_once('$').is_some_and(|(outer, _)| outers.contains(outer));

    let mut found = HashMap::<_, Vec<_>>::new();
    for name in neighbours.union(&named).filter(|name| !is_generated(name)) {
        let read = jars.read_if_it_mentions(name, BLOCKING_INTERFACE, |class| Interface::of(name, class))?;
        let Some(interface) = read else { continue };
        for service in &interface.services {
            found.entry(service.clone()).or_default().push(interface.clone());
        }
    }
    Ok(found)
}

/// Fills in `protocol` from the one of `interfaces` that is named after its service, or else the first.
pub(super) fn describe(
    jars: &mut Jars,
    protocol: &mut Protocol,
    file: &Generated,
    interfaces: &[Interface],
    registered: &[Registered],
) -> Result<()> {
    let is_namesake = |it: &&Interface| {
        it.class.rsplit(['/', '$']).next().is_some_and(|last| protocol.service.starts_with(last.trim_end_matches("PB")))
    };
    let interface = interfaces.iter().find(is_namesake).unwrap_or(&interfaces[0]);
    let name = &interface.name;
    // An interface with several services is stored with its own.
    for other in interfaces.iter().filter(|other| other.name != *name && other.services.len() == 1) {
        protocol.notes.push(format!("{} is stored as {name}, and is also {}", protocol.full_service, other.name));
    }
    let registered = registered.iter().filter(|it| it.holds_for(&interface.class, &interface.parents));
    let security = registered.map(|it| it.security.clone()).fold(interface.security.clone(), Security::or);
    protocol.interface = Some(interface.class.clone());
    protocol.facts = facts::Protocol {
        name: Some(name.clone()),
        version: interface.version,
        dialect: Some(facts::V9.to_owned()),
        token_kind: security.selector.map_or(Ok(None), |selector| security::token_kind(jars, &selector))?,
        server_principal_keys: Vec::from_iter(security.server_principal_key),
        client_principal_key: security.client_principal_key,
    };

    let Some((plain, twins)) = interface.plain_twin(jars)? else {
        protocol.notes.push(format!("{name} has no plain interface in these jars, so its methods are unmarked"));
        return Ok(());
    };
    let service = file.proto.service.iter().filter(|service| service.name() == protocol.service);
    let (mut missing, mut ambiguous) = (Vec::new(), Vec::new());
    for method in service.flat_map(|service| &service.method).map(|method| method.name()) {
        let mut overloads = twins.iter().filter(|((name, _), _)| name == method).map(|(_, marks)| *marks);
        match overloads.next() {
            None => missing.push(method),
            Some(marks) if overloads.any(|other| other != marks) => ambiguous.push(method),
            Some(marks) => drop(protocol.marks.insert(method.to_owned(), marks)),
        }
    }
    for (methods, why) in [(missing, "no method of that name"), (ambiguous, "overloads whose marks differ")] {
        if !methods.is_empty() {
            protocol.notes.push(format!("unmarked, as {} has {why}: {}", dotted(&plain), methods.join(", ")));
        }
    }
    Ok(())
}

impl Interface {
    /// Its name and version are those that `RPC.getProtocolName` and `RPC.getProtocolVersion` give.
    fn of(name: &str, class: &Class<'_>) -> Option<Self> {
        let (parents, info) = (class.interfaces(), class.annotation(PROTOCOL_INFO));
        let services = parents.iter().filter_map(|parent| parent.strip_suffix(BLOCKING_INTERFACE));
        let services = Vec::from_iter(services.map(str::to_owned));
        if !class.is_interface() || services.is_empty() {
            return None;
        }
        let version = info.as_ref().and_then(|info| info.long("protocolVersion")).filter(|&version| version != -1);
        Some(Self {
            class: name.to_owned(),
            parents,
            services,
            name: info.and_then(|info| info.string("protocolName")).unwrap_or_else(|| dotted(name)),
            version: version.or_else(|| class.long_constant("versionID")),
            security: Security::annotated(class),
        })
    }

    /// The interface that has the protocol's name, or this one's name without `PB`.
    fn plain_twin(&self, jars: &mut Jars) -> Result<Option<(String, Methods)>> {
        let candidates = [self.name.replace('.', "/"), self.class.trim_end_matches("PB").to_owned()];
        for candidate in candidates.into_iter().filter(|candidate| *candidate != self.class) {
            if let Some(methods) = methods(jars, &candidate)? {
                return Ok(Some((candidate, methods)));
            }
        }
        Ok(None)
    }
}

/// The methods that an interface declares or inherits. The nearest declaration of each counts.
fn methods(jars: &mut Jars, interface: &str) -> Result<Option<Methods>> {
    let (mut all, mut seen) = (None, BTreeSet::new());
    let mut waiting = VecDeque::from([interface.to_owned()]);
    while let Some(name) = waiting.pop_front() {
        let read = jars.read(&name, |class| {
            let declared = class.methods().map(|it| ((it.name().to_owned(), it.parameters()), marks(&it)));
            class.is_interface().then(|| (Methods::from_iter(declared), class.interfaces()))
        })?;
        let Some((mut declared, parents)) = read else { continue };
        declared.extend(all.unwrap_or_default());
        all = Some(declared);
        waiting.extend(parents.into_iter().filter(|parent| seen.insert(parent.clone())));
    }
    Ok(all)
}

fn marks(method: &Method<'_>) -> Marks {
    let read_only = method.annotation(READ_ONLY);
    Marks {
        idempotent: method.annotation(IDEMPOTENT).is_some(),
        at_most_once: method.annotation(AT_MOST_ONCE).is_some(),
        read_only: read_only.is_some(),
        active_only: read_only.is_some_and(|annotation| annotation.is_true("activeOnly")),
    }
}
