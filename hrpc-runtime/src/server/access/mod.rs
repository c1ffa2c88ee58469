//! Who may call what: Hadoop's service ACLs, proxy users and group mapping.

mod acl;
mod hosts;
mod policy;
mod principals;
mod services;

use std::collections::HashMap;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use hrpc_core::{Error, ErrorKind, Result};

pub(super) use policy::{Admitted, Policy};
pub(super) use services::Permits;

/// A server's rules on who may call which protocol, and who may act as whom.
///
/// An ACL is written as in Hadoop: `alice,bob admins,staff` is users, one space, and groups. `*` is everyone, and
/// an empty one nobody. The server does not bind if a rule is malformed, is given twice, names a protocol that is
/// not served, or names a group while there is no [mapping](Self::groups).
#[derive(Clone, Default)]
#[must_use]
pub struct Access {
    allowed: Vec<(String, String)>,
    blocked: Vec<(String, String)>,
    proxy_users: Vec<(String, (String, String))>,
    client_principals: Vec<(String, String)>,
    groups: Option<GroupMapping>,
    /// How principals that callers merely claim are shortened. By default, to their first part.
    #[cfg(feature = "tokens")]
    pub(crate) auth_to_local: Option<hrpc_core::security::NameRules>,
    #[cfg(feature = "tls")]
    users_from_certificates: bool,
}

type GroupMapping = Arc<dyn Fn(String) -> Pin<Box<dyn Future<Output = Result<Vec<String>>> + Send>> + Send + Sync>;

impl Access {
    /// Rules under which everyone may call everything, and nobody may act as another.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets only those in `acl` call `protocol`, which is a name on the wire, or `*` for all that have no ACL.
    pub fn allow(mut self, protocol: impl Into<String>, acl: impl Into<String>) -> Self {
        self.allowed.push((protocol.into(), acl.into()));
        self
    }

    /// Keeps those in `acl` from calling `protocol` even if they are [allowed](Self::allow) to. `*` stands for all
    /// protocols that have no such list.
    pub fn block(mut self, protocol: impl Into<String>, acl: impl Into<String>) -> Self {
        self.blocked.push((protocol.into(), acl.into()));
        self
    }

    /// Lets only the holder of `principal` call `protocol`, and only if the ACLs allow it too: the `clientPrincipal`
    /// of Hadoop's `@KerberosInfo`. In `dn/_HOST@EXAMPLE.COM`, `_HOST` is the name of the caller's address in DNS.
    pub fn client_principal(mut self, protocol: impl Into<String>, principal: impl Into<String>) -> Self {
        self.client_principals.push((protocol.into(), principal.into()));
        self
    }

    /// Lets `real_user` act as those in `acl`, when it connects from one of `hosts`: `*`, or addresses, ranges and
    /// names such as `10.0.0.7,10.1.0.0/16,gateway.example.com`.
    pub fn proxy_user(
        mut self,
        real_user: impl Into<String>,
        acl: impl Into<String>,
        hosts: impl Into<String>,
    ) -> Self {
        self.proxy_users.push((real_user.into(), (acl.into(), hosts.into())));
        self
    }

    /// Finds a user's groups, once for each connection. The caller is refused if it fails, or takes over half of the
    /// [`handshake_timeout`](super::ServerBuilder::handshake_timeout).
    pub fn groups<F>(mut self, mapping: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<String>>> + Send + 'static,
    {
        let mapping = Arc::new(mapping);
        self.groups = Some(Arc::new(move |user| {
            let mapping = mapping.clone();
            // Called inside the future, so that its task takes any panic.
            Box::pin(async move { mapping(user).await })
        }));
        self
    }

    /// Whether a caller that shows no token or ticket is the common name of its TLS certificate, whatever name it
    /// gives itself. One that has no such certificate then counts as having proved nothing. Off by default.
    #[cfg(feature = "tls")]
    pub fn users_from_certificates(mut self, take: bool) -> Self {
        self.users_from_certificates = take;
        self
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("allowed", &self.allowed)
            .field("blocked", &self.blocked)
            .field("proxy_users", &self.proxy_users)
            .field("client_principals", &self.client_principals)
            .finish_non_exhaustive()
    }
}

/// The items of a list, as Hadoop splits it.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n']).map(str::trim_ascii).filter(|item| !item.is_empty())
}

/// Parses each rule, and says whose is at fault.
fn parse_rules<R, T>(
    what: &str,
    rules: &[(String, R)],
    parse: impl Fn(&str, &R) -> Result<T, String>,
) -> Result<HashMap<String, T>> {
    let mut parsed = HashMap::new();
    for (name, rule) in rules {
        let fault = |why: &str| Error::of(ErrorKind::Config, format_args!("the `{what}` rule for {name}: {why}"));
        if parsed.insert(name.clone(), parse(name, rule).map_err(|why| fault(&why))?).is_some() {
            return Err(fault("it is given twice"));
        }
    }
    Ok(parsed)
}
