//! The keys that say how a client authenticates.

use hrpc_core::Result;
use hrpc_core::security::{Credentials, Protection};
#[cfg(feature = "tokens")]
use hrpc_core::security::{NameRules, token::Token, token::Tokens};

use super::{HadoopConf, value};

const AUTHENTICATION: &str = "hadoop.security.authentication";
#[cfg(feature = "tokens")]
const NAME_RULES: &str = "hadoop.security.auth_to_local";
#[cfg(not(feature = "kerberos"))]
pub(super) const LACKS_KERBEROS: &str =
    "Kerberos needs the `kerberos` feature of hadoop-rpc, or a token and the `tokens` feature";

impl HadoopConf {
    /// Credentials that accept the cluster's levels of protection, and go on without security only where it allows
    /// that. They hold nothing yet: add the principal or the tokens of the service that you call.
    pub fn credentials(&self) -> Result<Credentials> {
        let may_fall_back = self.get_bool("ipc.client.fallback-to-simple-auth-allowed")?.unwrap_or(false);
        self.credentials_with("hadoop.rpc.protection", may_fall_back || !self.is_secure()?)
    }

    pub(super) fn credentials_with(&self, levels_key: &str, allow_simple: bool) -> Result<Credentials> {
        let levels = self.parse(levels_key, |text| value::list(text).iter().map(|it| level(it)).collect())?;
        let levels = levels.filter(|levels: &Vec<_>| !levels.is_empty()).unwrap_or(vec![Protection::Authentication]);
        let mut credentials = Credentials::new().protection(levels).allow_simple(allow_simple);
        if self.proxy_user().is_some() {
            credentials = credentials.principal_as_real_user();
        }
        #[cfg(feature = "tokens")]
        if let Some(rules) = self.stated_name_rules() {
            credentials = credentials.auth_to_local(rules);
        }
        Ok(credentials)
    }

    /// The rules of `hadoop.security.auth_to_local` under their `mechanism`, for a server's `Authenticator`.
    #[cfg(feature = "tokens")]
    pub fn auth_to_local(&self) -> Result<NameRules> {
        let rules = self.parse(NAME_RULES, |text| text.parse().map_err(|error: hrpc_core::Error| error.to_string()))?;
        let rules: NameRules = rules.unwrap_or_default();
        let is_mit = self.parse(&format!("{NAME_RULES}.mechanism"), |text| match &*text.to_ascii_lowercase() {
            "hadoop" => Ok(false),
            "mit" => Ok(true),
            _ => Err(format!("{text:?} is neither hadoop nor mit")),
        })?;
        Ok(if is_mit == Some(true) { rules.mit() } else { rules })
    }

    /// For those who can do with a principal's first part, and so need not fail on a rule that is the servers' affair.
    #[cfg(feature = "tokens")]
    pub(super) fn stated_name_rules(&self) -> Option<NameRules> {
        self.setting(NAME_RULES).and_then(|_| self.auth_to_local().ok())
    }

    pub(super) fn is_secure(&self) -> Result<bool> {
        self.asks_for_kerberos(AUTHENTICATION)
    }

    pub(super) fn asks_for_kerberos(&self, key: &str) -> Result<bool> {
        let is_secure = self.parse(key, |text| match &*text.to_ascii_lowercase() {
            "simple" => Ok(false),
            "kerberos" => Ok(true),
            _ => Err(format!("{text:?} is neither simple nor kerberos")),
        })?;
        Ok(is_secure.unwrap_or(false))
    }

    /// What to show to a NameNode, if anything. As in Hadoop, a token is shown even when security is off.
    pub(super) fn namenode_credentials(&self, nameservice: Option<&str>) -> Result<Option<Credentials>> {
        self.with_ticket_if_secure(self.namenode_tokens(nameservice)?, "dfs.namenode.kerberos.principal")
    }

    /// Adds a ticket for the server whose principal is in `key`.
    pub(super) fn with_ticket_if_secure(
        &self,
        with_tokens: Option<Credentials>,
        key: &str,
    ) -> Result<Option<Credentials>> {
        if !self.is_secure()? {
            return Ok(with_tokens);
        }
        match self.with_ticket(with_tokens.clone().map_or_else(|| self.credentials(), Ok)?, key)? {
            Ok(credentials) => Ok(Some(credentials)),
            // A token needs neither a principal nor GSSAPI.
            Err(lack) => with_tokens.map(Some).ok_or(lack),
        }
    }

    #[cfg(feature = "tokens")]
    fn namenode_tokens(&self, nameservice: Option<&str>) -> Result<Option<Credentials>> {
        const KIND: &str = "HDFS_DELEGATION_TOKEN";
        let tokens = self.tokens()?;
        if let Some(token) = nameservice.and_then(|name| tokens.find(KIND, &format!("ha-hdfs:{name}"))) {
            return Ok(Some(self.credentials()?.token(token.clone())));
        }
        if tokens.iter().all(|token| token.kind() != KIND) {
            return Ok(None);
        }
        Ok(Some(self.credentials()?.tokens(KIND, tokens)))
    }

    #[cfg(not(feature = "tokens"))]
    fn namenode_tokens(&self, _: Option<&str>) -> Result<Option<Credentials>> {
        Ok(None)
    }

    /// Adds `tokens` to those that the environment and the settings give, in place of any for the same service.
    #[cfg(feature = "tokens")]
    #[must_use]
    pub fn with_tokens(mut self, tokens: Tokens) -> Self {
        self.added_tokens.extend(tokens.iter().cloned());
        self
    }

    /// Those of the environment, and those that the settings and the program add.
    #[cfg(feature = "tokens")]
    pub(super) fn tokens(&self) -> Result<Tokens> {
        const FILES: &str = "hadoop.token.files";
        const TEXTS: &str = "hadoop.tokens";
        let mut tokens = Tokens::from_env()?;
        for file in self.get_list(FILES)?.iter().filter(|file| std::path::Path::new(file).exists()) {
            let read = Tokens::read(file).map_err(|error| self.blame(FILES, error))?;
            read.iter().for_each(|token| tokens.insert(token.clone()));
        }
        for text in self.get_list(TEXTS)? {
            tokens.insert(Token::from_url_string(&text).map_err(|error| self.blame(TEXTS, error))?);
        }
        self.added_tokens.iter().for_each(|token| tokens.insert(token.clone()));
        Ok(tokens)
    }

    /// The outer error is a broken setting. The inner one says why Kerberos cannot be used.
    #[cfg(feature = "kerberos")]
    fn with_ticket(&self, credentials: Credentials, key: &str) -> Result<Result<Credentials>> {
        let pattern_key = format!("{key}.pattern");
        let pattern = self.parse(&pattern_key, |text| {
            if text.contains(['?', '[', '{', '\\']) {
                return Err(format!("{text:?} has a wildcard other than *"));
            }
            Ok(text.to_owned())
        })?;
        let principal = [pattern, self.get(key)?].into_iter().flatten().find(|text| !text.is_empty());
        Ok(principal
            .map(|principal| credentials.configured_kerberos(principal, pattern_key))
            .ok_or_else(|| self.blame(key, "it is empty")))
    }

    #[cfg(not(feature = "kerberos"))]
    fn with_ticket(&self, _: Credentials, _: &str) -> Result<Result<Credentials>> {
        Ok(Err(self.blame(AUTHENTICATION, LACKS_KERBEROS)))
    }
}

fn level(name: &str) -> Result<Protection, String> {
    name.parse().map_err(|error: hrpc_core::Error| error.message().into())
}
