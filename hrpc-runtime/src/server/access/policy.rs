//! Decides on a connection whose caller is known.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hrpc_core::catalog::Catalog;
use hrpc_core::dialect::Caller;
use hrpc_core::security::{AuthMethod, first_part};
use hrpc_core::user::User;
use hrpc_core::{Error, Result};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::acl::{Acl, Names};
use super::hosts::Hosts;
use super::services::{Claimant, Permits, ServiceAcls};
use super::{Access, parse_rules, principals};
use crate::transport::Peer;

/// An [`Access`] that has been checked against what a server serves.
pub(in crate::server) struct Policy {
    access: Access,
    services: Arc<ServiceAcls>,
    proxy_users: HashMap<String, (Acl, Hosts)>,
    /// Whether callers have a way to prove who they are, so that the word of those who do not is worth nothing.
    expects_proof: bool,
    lookup_timeout: Duration,
}

pub(in crate::server) struct Admitted {
    pub caller: Caller,
    pub permits: Option<Box<Permits>>,
}

impl Admitted {
    /// The verdict of a server that has no rules. It takes a caller's word, but lets no ticket pass for another's.
    pub(in crate::server) fn without_rules(caller: Caller) -> Result<Self> {
        match impersonation(&caller) {
            Some((user, real)) if caller.authentication.method() != AuthMethod::Simple => Err(not_allowed(user, real)),
            _ => Ok(Self { caller, permits: None }),
        }
    }
}

impl Policy {
    pub(in crate::server) fn new(
        access: Access,
        catalog: &Arc<Catalog>,
        authenticates: bool,
        handshake_timeout: Duration,
    ) -> Result<Arc<Self>> {
        let proxy_users = parse_rules("proxy_user", &access.proxy_users, |_, (acl, hosts)| {
            Ok((Acl::parse(acl, access.groups.is_some())?, Hosts::parse(hosts)?))
        })?;
        #[cfg(feature = "tls")]
        let authenticates = authenticates || access.users_from_certificates;
        Ok(Arc::new(Self {
            services: Arc::new(ServiceAcls::new(&access, catalog.clone())?),
            access,
            proxy_users,
            expects_proof: authenticates,
            // The rest is for telling the caller.
            lookup_timeout: handshake_timeout / 2,
        }))
    }

    pub(in crate::server) async fn admit(self: Arc<Self>, mut caller: Caller, peer: Peer) -> Result<Admitted> {
        let limit = self.lookup_timeout;
        let claimant = timeout(limit, self.vet(&mut caller, &peer)).await.unwrap_or_else(|_| {
            Err(Error::unauthorized(format_args!("looking up the caller's groups or host took over {limit:?}")))
        })?;
        let permits = self.services.clone().permits(claimant);
        permits.check_connection(caller.protocol.as_deref())?;
        Ok(Admitted { caller, permits: Some(Box::new(permits)) })
    }

    /// Makes a certificate's name the caller's, if the rules say so.
    #[cfg(feature = "tls")]
    pub(in crate::server) fn certify(&self, caller: &mut Caller, peer: &Peer) {
        use hrpc_core::security::{Authentication, Protection};
        if self.access.users_from_certificates
            && caller.authentication.method() == AuthMethod::Simple
            && let Some(certificate) = peer.certificate()
            && let Some(name) = certificate.common_name()
        {
            caller.user = Some(impersonation(caller).map_or(User::new(name), |(user, _)| user.clone().via(name)));
            caller.authentication =
                Authentication::new(AuthMethod::Certificate, certificate.subject(), Protection::Privacy);
        }
    }

    /// Replaces any groups that the caller claims by the mapping's, and refuses an impersonation that has no rule.
    async fn vet(&self, caller: &mut Caller, peer: &Peer) -> Result<Claimant> {
        let is_believed = !self.expects_proof || caller.authentication.method() != AuthMethod::Simple;
        let mut names = None;
        if let Some(user) = caller.user.take() {
            let own = self.spellings(user.name());
            let groups = if is_believed { self.groups_of_any(&own).await? } else { Vec::new() };
            let real_user = user.real_name().map_or_else(Vec::new, |real| self.spellings(real));
            caller.user = Some(user.with_groups(&groups));
            names = Some(Names { user: own, real_user, groups });
        }
        let address = peer.socket_addr().map(|address| address.ip());
        if let Some((user, real)) = impersonation(caller) {
            let rule = names.iter().flat_map(|names| &names.real_user).find_map(|real| self.proxy_users.get(real));
            let rule = rule.filter(|(acl, _)| is_believed && acl.has(names.as_ref()));
            let (_, hosts) = rule.ok_or_else(|| not_allowed(user, real))?;
            if !hosts.has(address).await {
                let place = address.map_or_else(|| peer.to_string(), |address| format!("IP {address}"));
                return Err(Error::unauthorized(format!(
                    "Unauthorized connection for super-user: {real} from {place}"
                )));
            }
        }
        let unmet_principals = principals::unmet(&self.services.client_principals, caller, address).await;
        Ok(Claimant { user: caller.user.clone(), names, unmet_principals, is_believed })
    }

    /// `name`, and its short name if that differs. A name that was proved has been through `auth_to_local` already.
    fn spellings(&self, name: &str) -> Vec<String> {
        let short = (!self.expects_proof).then(|| self.short_name(name));
        [name.to_owned()].into_iter().chain(short.filter(|short| short != name && !short.is_empty())).collect()
    }

    fn short_name(&self, principal: &str) -> String {
        #[cfg(feature = "tokens")]
        if let Some(rules) = &self.access.auth_to_local
            && let Ok(short) = rules.short_name_in_own_realm(principal)
        {
            return short;
        }
        first_part(principal).to_owned()
    }

    /// A directory seldom knows both a principal and its short name, so the mapping need answer for only one.
    async fn groups_of_any(&self, names: &[String]) -> Result<Vec<String>> {
        let mut found = self.groups_of(&names[0]).await;
        for name in &names[1..] {
            if let Ok(more) = self.groups_of(name).await {
                let mut groups = found.unwrap_or_default();
                groups.retain(|group| !more.contains(group));
                found = Ok([groups, more].concat());
            }
        }
        found
    }

    async fn groups_of(&self, user: &str) -> Result<Vec<String>> {
        let Some(mapping) = &self.access.groups else { return Ok(Vec::new()) };
        let mut task = JoinSet::new();
        task.spawn(mapping(user.to_owned()));
        let cause = match task.join_next().await.expect("a task was spawned") {
            Ok(Ok(groups)) => return Ok(groups),
            Ok(Err(error)) => error.to_string(),
            Err(panicked) => panicked.to_string(),
        };
        // The cause goes to the log, and not to the caller.
        Err(Error::unauthorized(format_args!("cannot find the groups of {user}")).context(cause))
    }
}

/// The effective and the real user, if that takes a rule. Whoever issued a token has decided on it already.
fn impersonation(caller: &Caller) -> Option<(&User, &str)> {
    let user = caller.user.as_ref().filter(|_| caller.authentication.method() != AuthMethod::Token)?;
    Some((user, user.real_name()?))
}

/// In Java's words, which people search for.
fn not_allowed(user: &User, real: &str) -> Error {
    Error::unauthorized(format_args!("User: {real} is not allowed to impersonate {}", user.name()))
}
