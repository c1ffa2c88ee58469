//! What a client authenticates with.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::Protection;
use super::mechanism::Initiator;
#[cfg(feature = "tokens")]
use super::{NameRules, digest::TokenChoice, token::SharedToken, token::Token, token::Tokens};

/// What a client proves its identity with, and what it demands of the server.
///
/// A client that has credentials refuses a server that does not authenticate, unless it is told to
/// [`allow_simple`](Self::allow_simple). A token that fits the server is preferred to Kerberos.
///
/// Clones are equal, and share connections. Credentials that were built apart never do.
#[derive(Clone, Debug, Default)]
pub struct Credentials(pub(super) Arc<Settings>);

#[derive(Clone, Debug)]
pub(super) struct Settings {
    /// Those for tokens come first.
    pub(super) initiators: Vec<Arc<dyn Initiator>>,
    pub(super) levels: Vec<Protection>,
    pub(super) allow_simple: bool,
    pub(super) real_user_is_principal: bool,
    #[cfg(feature = "tokens")]
    rules: Option<NameRules>,
}

impl Credentials {
    /// Credentials with no token and no ticket yet, which demand [`Protection::Privacy`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Presents `token` to every server, whatever service it names.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn token(self, token: Token) -> Self {
        self.shared_token(SharedToken::new(token))
    }

    /// As [`token`](Self::token), with whichever token `token` holds when a connection is opened.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn shared_token(self, token: SharedToken) -> Self {
        self.with(TokenChoice::Always(token))
    }

    /// Presents to each server the token of `kind` whose service is or lists that server's `ip:port` or `host:port`.
    /// An HBase 2 server is asked for its cluster's id, which is the service of an `HBASE_AUTH_TOKEN`.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn tokens(self, kind: impl Into<String>, tokens: Tokens) -> Self {
        self.with(TokenChoice::ByAddress(kind.into(), tokens))
    }

    /// Presents the process's Kerberos ticket to servers that prove to be `server_principal`.
    ///
    /// In a principal such as `nn/_HOST@EXAMPLE.COM`, `_HOST` is the host as it was dialled, or the name of its
    /// address in DNS, in lower case. Each `*` matches any text; the server then names its own principal, which it
    /// cannot do on V4.
    ///
    /// The ticket is looked up for each new connection, in the cache that `KRB5CCNAME` names. With a keytab in
    /// `KRB5_CLIENT_KTNAME`, the system logs in by itself whenever the ticket is missing or about to expire.
    #[cfg(feature = "kerberos")]
    #[must_use]
    pub fn kerberos(self, server_principal: impl Into<String>) -> Self {
        self.with(super::gssapi::Ticket { server_principals: vec![server_principal.into()], pattern_key: None })
    }

    /// Sets the servers' rules for turning principals into user names. By default a name is a principal's first part.
    ///
    /// They matter to a client of V4 or V9 that is given a user. Those dialects cannot say "as myself, provided that
    /// I am `yarn`", so the client must know whether its own principal stands for that user or impersonates it.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn auth_to_local(mut self, rules: NameRules) -> Self {
        Arc::make_mut(&mut self.0).rules = Some(rules);
        self
    }

    /// Sets the levels to accept, the preferred one first. The default is privacy alone.
    #[must_use]
    pub fn protection(mut self, levels: impl IntoIterator<Item = Protection>) -> Self {
        Arc::make_mut(&mut self.0).levels = levels.into_iter().collect();
        self
    }

    /// Whether to go on, unprotected, with a server that does not authenticate. Anyone on the path can claim to
    /// be such a server, so it is off by default. Hadoop's `ipc.client.fallback-to-simple-auth-allowed`.
    #[must_use]
    pub fn allow_simple(mut self, allow: bool) -> Self {
        Arc::make_mut(&mut self.0).allow_simple = allow;
        self
    }

    /// The user name that servers are taken to make of `principal`.
    pub(super) fn short_name(&self, principal: &str) -> Option<String> {
        #[cfg(feature = "tokens")]
        if let Some(rules) = &self.0.rules {
            return rules.short_name_in_own_realm(principal).ok();
        }
        Some(super::first_part(principal).to_owned())
    }

    #[cfg(feature = "tokens")]
    fn with(mut self, initiator: impl Initiator + 'static) -> Self {
        let initiators = &mut Arc::make_mut(&mut self.0).initiators;
        initiators.push(Arc::new(initiator));
        initiators.sort_by_key(|initiator| initiator.method() != super::AuthMethod::Token);
        self
    }
}

#[doc(hidden)]
impl Credentials {
    /// As [`kerberos`](Self::kerberos). The refusal of another principal names `pattern_key` as what would allow it.
    #[cfg(feature = "kerberos")]
    #[must_use]
    pub fn configured_kerberos(self, server_principal: String, pattern_key: String) -> Self {
        self.with(super::gssapi::Ticket { server_principals: vec![server_principal], pattern_key: Some(pattern_key) })
    }

    /// As [`configured_kerberos`](Self::configured_kerberos), for servers that may be either of two principals.
    #[cfg(feature = "kerberos")]
    #[must_use]
    pub fn either_kerberos(self, server_principals: [String; 2], pattern_key: String) -> Self {
        let mut server_principals = Vec::from(server_principals);
        server_principals.dedup();
        self.with(super::gssapi::Ticket { server_principals, pattern_key: Some(pattern_key) })
    }

    /// Makes the ticket's principal the real user of a proxy user, even at a server that does not authenticate.
    #[must_use]
    pub fn principal_as_real_user(mut self) -> Self {
        Arc::make_mut(&mut self.0).real_user_is_principal = true;
        self
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            initiators: Vec::new(),
            levels: vec![Protection::Privacy],
            allow_simple: false,
            real_user_is_principal: false,
            #[cfg(feature = "tokens")]
            rules: None,
        }
    }
}

impl PartialEq for Credentials {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Credentials {}

impl Hash for Credentials {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}
