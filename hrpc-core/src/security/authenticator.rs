//! What a server checks its callers with.

use std::fmt;
use std::sync::Arc;

use super::mechanism::{Acceptor, Established};
use super::{AuthMethod, Authentication, Protection, listed, unauthorized};
#[cfg(feature = "tokens")]
use super::{NameRules, token::SecretManager};
use crate::dialect::Caller;
use crate::user::User;
use crate::{Error, ErrorKind, Result, class};

/// How a server authenticates its callers.
///
/// A server that has one refuses everybody else, on every dialect, unless it is told to
/// [`allow_simple`](Self::allow_simple).
#[derive(Clone, Default)]
pub struct Authenticator(pub(super) Arc<Settings>);

#[derive(Clone)]
pub(super) struct Settings {
    /// In the order of the offers. A Java client takes the first that it can.
    pub(super) acceptors: Vec<(AuthMethod, Arc<dyn Acceptor>)>,
    pub(super) levels: Vec<Protection>,
    pub(super) allow_simple: bool,
    pub(super) allow_unwrapped: bool,
    #[cfg(feature = "tokens")]
    rules: NameRules,
    #[cfg(feature = "tokens")]
    realm: Option<String>,
    #[cfg(feature = "tokens")]
    manager: Option<Arc<dyn SecretManager>>,
}

impl Authenticator {
    /// An authenticator with no method yet, which demands [`Protection::Privacy`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Admits the holders of tokens that `manager` knows.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn tokens(mut self, manager: impl SecretManager) -> Self {
        let manager = Arc::new(manager);
        Arc::make_mut(&mut self.0).manager = Some(manager.clone());
        self.with(AuthMethod::Token, super::digest::TokenCheck(manager)).share_rules()
    }

    /// Admits the holders of Kerberos tickets for `principal`, such as `nn/_HOST@EXAMPLE.COM`, where `_HOST` is
    /// this machine's name in DNS or, if there is no key for that, its host name.
    ///
    /// Its key is in the keytab that `KRB5_KTNAME` names, or else in the system's. This reads that file, may look
    /// this machine's name up, and fails if the key is not there.
    #[cfg(feature = "kerberos")]
    pub fn kerberos(mut self, principal: &str) -> Result<Self> {
        let keytab = super::gssapi::Keytab::open(principal)?;
        let realm = &mut Arc::make_mut(&mut self.0).realm;
        *realm = realm.take().or_else(super::gssapi::default_realm);
        Ok(self.with(AuthMethod::Kerberos, keytab).share_rules())
    }

    /// Sets the levels to offer. The default is privacy alone.
    #[must_use]
    pub fn protection(mut self, levels: impl IntoIterator<Item = Protection>) -> Self {
        Arc::make_mut(&mut self.0).levels = levels.into_iter().collect();
        self
    }

    /// Sets how principals become user names. The default is `DEFAULT`, which refuses other realms.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn auth_to_local(mut self, rules: NameRules) -> Self {
        Arc::make_mut(&mut self.0).rules = rules;
        self.share_rules()
    }

    /// Sets the realm that the rule `DEFAULT` is for. With Kerberos, it is by default the one in `krb5.conf`.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn default_realm(mut self, realm: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).realm = Some(realm.into());
        self.share_rules()
    }

    /// Whether to admit callers that prove nothing, too. They can claim to be anyone, so handlers must then look
    /// at [`Authentication::method`]. Off by default.
    #[must_use]
    pub fn allow_simple(mut self, allow: bool) -> Self {
        Arc::make_mut(&mut self.0).allow_simple = allow;
        self
    }

    /// Whether to take plain requests on a V9 connection that agreed on integrity or privacy, as Java does and the
    /// Go HDFS client needs. Anyone on the path can then make calls as that client. Off by default.
    #[must_use]
    pub fn allow_unwrapped_requests(mut self, allow: bool) -> Self {
        Arc::make_mut(&mut self.0).allow_unwrapped = allow;
        self
    }

    #[cfg(feature = "tokens")]
    fn share_rules(self) -> Self {
        if let Some(manager) = &self.0.manager {
            manager.set_name_rules(&self.0.rules, self.0.realm.as_deref());
        }
        self
    }

    #[cfg(feature = "tokens")]
    fn with(mut self, method: AuthMethod, acceptor: impl Acceptor + 'static) -> Self {
        let acceptors = &mut Arc::make_mut(&mut self.0).acceptors;
        acceptors.retain(|(known, _)| *known != method);
        acceptors.insert(if method == AuthMethod::Token { 0 } else { acceptors.len() }, (method, Arc::new(acceptor)));
        self
    }
}

#[doc(hidden)]
impl Authenticator {
    /// That of a server with security off.
    pub fn simple() -> Self {
        Self::new().allow_simple(true)
    }

    /// Refuses settings under which nobody could connect.
    pub fn check(&self) -> Result<()> {
        let missing = match (self.0.acceptors.is_empty(), self.0.levels.is_empty()) {
            (true, _) if !self.0.allow_simple => "method: give it tokens or Kerberos",
            (false, true) => "protection level",
            _ => return Ok(()),
        };
        Err(Error::of(ErrorKind::Config, format_args!("the authenticator has no {missing}")))
    }

    /// Admits a connection that does not authenticate, or says why not.
    pub fn admit_simple(&self) -> Result<Verified> {
        if !self.0.allow_simple {
            return Err(self.not_enabled(AuthMethod::Simple));
        }
        Ok(Verified { authenticator: self.clone(), authentication: Authentication::default(), user: None })
    }

    pub(super) fn not_enabled(&self, method: AuthMethod) -> Error {
        // Java's words, two spaces and all: people search for them.
        let available = listed(self.0.acceptors.iter().map(|(method, _)| method));
        let message = format!("{method} authentication is not enabled.  Available:{available}");
        Error::new(class::ACCESS_CONTROL, message).with_kind(ErrorKind::Unauthorized)
    }

    pub(super) fn verified(&self, method: AuthMethod, established: &mut Established) -> Result<Verified> {
        let user = established.user.take().ok_or_else(|| unauthorized("the mechanism named no user"))?;
        let authentication = Authentication::new(method, user.name(), established.protection);
        Ok(Verified { authenticator: self.clone(), authentication, user: Some(self.local(&user)?) })
    }

    /// `user` under its short names.
    fn local(&self, user: &User) -> Result<User> {
        #[cfg(feature = "tokens")]
        if !self.0.acceptors.is_empty() {
            let short = |name| self.0.rules.short_name(name, self.0.realm.as_deref());
            let local = User::new(short(user.name())?).with_groups(user.groups());
            return user.real_name().map_or(Ok(local.clone()), |real| Ok(local.via(short(real)?)));
        }
        Ok(user.clone())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            acceptors: Vec::new(),
            levels: vec![Protection::Privacy],
            allow_simple: false,
            allow_unwrapped: false,
            #[cfg(feature = "tokens")]
            rules: NameRules::default(),
            #[cfg(feature = "tokens")]
            realm: None,
            #[cfg(feature = "tokens")]
            manager: None,
        }
    }
}

impl fmt::Debug for Authenticator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authenticator")
            .field("methods", &self.0.acceptors.iter().map(|(method, _)| method).collect::<Vec<_>>())
            .field("protection", &self.0.levels)
            .field("allow_simple", &self.0.allow_simple)
            .finish_non_exhaustive()
    }
}

/// A connection that is admitted, and has yet to name its user.
#[derive(Clone, Debug)]
pub struct Verified {
    authenticator: Authenticator,
    authentication: Authentication,
    /// Whom it proved to be, under short names.
    user: Option<User>,
}

impl Verified {
    /// Whom calls run as, given whom the client named. An error is for the dialect to send, before it closes.
    pub fn identify(&self, named: Option<User>) -> Result<Caller> {
        let local = |user: &User| self.authenticator.local(user);
        let user = match (&self.user, named) {
            (None, named) => named.as_ref().map(local).transpose()?,
            (Some(proved), None) => Some(proved.clone()),
            (Some(proved), Some(named)) => {
                Some(if [self.authentication.principal(), Some(proved.name())].contains(&Some(named.name())) {
                    proved.clone()
                } else if self.authentication.method() == AuthMethod::Kerberos {
                    // Whether it may is for the server's rules to say. Any real user that it names is passed over.
                    local(&User::new(named.name()))?.via(proved.name())
                } else {
                    let message = format!("a token of {} cannot be used as {}", proved.name(), named.name());
                    return Err(Error::new(class::ACCESS_CONTROL, message).with_kind(ErrorKind::Unauthorized));
                })
            }
        };
        Ok(Caller {
            user,
            authentication: self.authentication.clone(),
            protocol: None,
            windowed: false,
            is_json: false,
        })
    }
}
