//! Which ACLs guard each method, and what they say of one connection's caller.

use std::collections::HashMap;
use std::sync::Arc;

use hrpc_core::catalog::{Catalog, Entry, Route};
use hrpc_core::dialect::Target;
use hrpc_core::table::{Method, Table};
use hrpc_core::user::User;
use hrpc_core::{Error, Result, health};

use super::acl::{Acl, Names};
use super::{Access, parse_rules};

/// Stands for the protocols that have no list of their own.
const OTHERS: &str = "*";

pub(super) struct ServiceAcls {
    catalog: Arc<Catalog>,
    allowed: HashMap<String, Acl>,
    blocked: HashMap<String, Acl>,
    pub(super) client_principals: HashMap<String, String>,
}

/// What one connection may call. It is worked out once, so that a call only looks its method up.
pub(in crate::server) struct Permits {
    acls: Arc<ServiceAcls>,
    caller: Claimant,
    /// For each entry of the catalog, and each of its methods.
    methods: Vec<Vec<bool>>,
}

pub(super) struct Claimant {
    pub user: Option<User>,
    pub names: Option<Names>,
    /// The protocols that are for another principal, and which that is.
    pub unmet_principals: HashMap<String, String>,
    /// If not, it might be anyone: no name admits it, and every name that is blocked may be its own.
    pub is_believed: bool,
}

impl ServiceAcls {
    pub(super) fn new(access: &Access, catalog: Arc<Catalog>) -> Result<Self> {
        let guarded = || catalog.entries().iter().filter(|entry| !health::is_built_in(&entry.table));
        let is_served = |name: &str| guarded().any(|entry| entry.table.name == name);
        let check_served = |protocol: &str| match is_served(protocol) || (catalog.takes_raw && protocol != OTHERS) {
            true => Ok(()),
            false => Err("no protocol of that name on the wire is served".to_owned()),
        };
        let client_principals = parse_rules("client_principal", &access.client_principals, |protocol, principal| {
            check_served(protocol).map(|()| principal.clone())
        })?;
        let parse = |protocol: &str, acl: &String| {
            if protocol != OTHERS {
                check_served(protocol)?;
            }
            Acl::parse(acl, access.groups.is_some())
        };
        let (allowed, blocked) =
            (parse_rules("allow", &access.allowed, parse)?, parse_rules("block", &access.blocked, parse)?);
        Ok(Self { catalog, allowed, blocked, client_principals })
    }

    pub(super) fn permits(self: Arc<Self>, caller: Claimant) -> Permits {
        let of_entry = |entry: &Entry| {
            let served = self.served(entry);
            let admit = |method| health::is_built_in(served) || self.admit(&caller, &offering(served, method));
            entry.table.methods.iter().map(admit).collect()
        };
        Permits { methods: self.catalog.entries().iter().map(of_entry).collect(), caller, acls: self }
    }

    /// The protocol of the service that runs `entry`'s methods.
    fn served(&self, entry: &Entry) -> &Table {
        &self.catalog.entries()[entry.service].table
    }

    /// Whether every list of these protocols lets `caller` through.
    fn admit(&self, caller: &Claimant, protocols: &[&str]) -> bool {
        let user = caller.names.as_ref().filter(|_| caller.is_believed);
        let blocks = |acl: &Acl| if caller.is_believed { acl.has(user) } else { !acl.is_empty() };
        lists(&self.allowed, protocols).all(|acl| acl.has(user))
            && !lists(&self.blocked, protocols).any(blocks)
            && !protocols.iter().any(|&protocol| caller.unmet_principals.contains_key(protocol))
    }

    /// A raw handler may pass a call on under any name, so one that no rule knows could get round those that exist.
    fn admit_raw(&self, caller: &Claimant, protocol: &str) -> bool {
        let is_covered = self.allowed.contains_key(protocol) || self.allowed.contains_key(OTHERS);
        let has_no_rules = self.allowed.is_empty() && self.blocked.is_empty() && self.client_principals.is_empty();
        (is_covered || has_no_rules || self.client_principals.contains_key(protocol)) && self.admit(caller, &[protocol])
    }
}

/// The names of `table` and of its ancestors, as far as they have `method`. It can be called through each.
fn offering<'a>(table: &'a Table, method: &Method) -> Vec<&'a str> {
    if table.position(method.id).is_none() {
        return Vec::new();
    }
    table.parents.iter().flat_map(|parent| offering(parent, method)).chain([&*table.name]).collect()
}

fn lists<'a>(all: &'a HashMap<String, Acl>, protocols: &[&str]) -> impl Iterator<Item = &'a Acl> {
    let mut own = protocols.iter().filter_map(|&protocol| all.get(protocol)).peekable();
    let default = all.get(OTHERS).filter(|_| own.peek().is_none());
    own.chain(default)
}

impl Permits {
    /// Refuses a connection on which nothing could be called. `protocol` is the one that it is confined to, if any.
    pub(super) fn check_connection(&self, protocol: Option<&str>) -> Result<()> {
        let ServiceAcls { catalog, allowed, client_principals, .. } = &*self.acls;
        let may_call = |(entry, methods): (&Entry, &Vec<bool>)| match methods[..] {
            [] => self.acls.admit(&self.caller, &[&entry.table.name, &self.acls.served(entry).name]),
            _ => methods.contains(&true),
        };
        let entries = catalog.entries().iter().zip(&self.methods);
        let mut named = entries.clone().filter(|(entry, _)| Some(&*entry.table.name) == protocol).peekable();
        if let (Some(protocol), Some(_)) = (protocol, named.peek()) {
            return if named.any(may_call) { Ok(()) } else { Err(self.refusal(Some(protocol), None)) };
        }
        let mut raw = allowed
            .keys()
            .chain(client_principals.keys())
            .map(String::as_str)
            .chain([OTHERS])
            .filter(|_| catalog.takes_raw);
        // Everyone may ask for the health, which is no reason to keep any other connection open.
        let mut entries = entries.filter(|(entry, _)| !health::is_built_in(&entry.table));
        if entries.any(may_call) || raw.any(|protocol| self.acls.admit_raw(&self.caller, protocol)) {
            return Ok(());
        }
        Err(self.refusal(None, None))
    }

    /// Refuses a call before its arguments are read, unless some method that it may be for is permitted.
    pub(in crate::server) fn check_target(&self, target: &Target) -> Result<()> {
        match target {
            Target::Methods(routes) if routes.iter().any(|&route| self.has(route)) => Ok(()),
            Target::Methods(routes) => routes.iter().try_for_each(|&route| self.check_route(route)),
            Target::Raw(raw) if self.acls.admit_raw(&self.caller, &raw.protocol) => Ok(()),
            Target::Raw(raw) => Err(self.refusal(Some(&raw.protocol), None)),
        }
    }

    pub(in crate::server) fn check_route(&self, route: Route) -> Result<()> {
        if self.has(route) {
            return Ok(());
        }
        let catalog = &self.acls.catalog;
        let (protocol, method) = (&catalog.entries()[route.entry].table.name, &catalog.method(route).name);
        Err(self.refusal(Some(protocol), Some(method)))
    }

    fn has(&self, route: Route) -> bool {
        self.methods[route.entry][route.method]
    }

    fn refusal(&self, protocol: Option<&str>, method: Option<&str>) -> Error {
        let what = match (protocol, method) {
            (None, _) => "any protocol of this server".to_owned(),
            (Some(protocol), None) => format!("protocol {protocol}"),
            (Some(protocol), Some(method)) => format!("protocol {protocol}, method {method}"),
        };
        let who = match self.caller.user.as_ref().map(|user| (user.name(), user.real_name())) {
            None => "A caller without a name".to_owned(),
            Some((name, None)) => format!("User {name}"),
            Some((name, Some(real))) => format!("User {name} via {real}"),
        };
        let why = match protocol.and_then(|protocol| self.caller.unmet_principals.get(protocol)) {
            Some(principal) => format!(": this service is only accessible by {principal}"),
            None if self.caller.is_believed => String::new(),
            None => ", as it did not authenticate".to_owned(),
        };
        Error::unauthorized(format_args!("{who} is not authorized for {what}{why}"))
    }
}
