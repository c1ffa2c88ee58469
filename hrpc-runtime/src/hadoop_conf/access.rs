//! The keys that say whom a server admits.

use std::collections::BTreeSet;

use hrpc_core::Result;

use super::{HadoopConf, variables};
use crate::server::Access;

const PROXY_USER: &str = "hadoop.proxyuser.";
const DEFAULT_ACL: &str = "security.service.authorization.default.acl";
/// The protocols that Hadoop keeps for one principal, by the key of their ACL and the key of that principal.
const CLIENT_PRINCIPALS: [(&str, &str); 6] = [
    ("security.datanode.protocol.acl", "dfs.datanode.kerberos.principal"),
    ("security.datanode.lifeline.protocol.acl", "dfs.datanode.kerberos.principal"),
    ("security.inter.datanode.protocol.acl", "dfs.datanode.kerberos.principal"),
    ("security.qjournal.service.protocol.acl", "dfs.namenode.kerberos.principal"),
    ("security.interqjournal.service.protocol.acl", "dfs.journalnode.kerberos.principal"),
    ("security.resourcetracker.protocol.acl", "yarn.nodemanager.principal"),
];

impl HadoopConf {
    /// The proxy users under `hadoop.proxyuser`, and, if `hadoop.security.authorization` is on, the service ACLs.
    ///
    /// `services` pairs each protocol's name on the wire with its key, such as `security.client.protocol.acl`. Those
    /// keys are in `hadoop-policy.xml`, so add that [`with_file`](Self::with_file) first.
    ///
    /// On a secure cluster, a protocol that Hadoop keeps for DataNodes, NameNodes, JournalNodes or NodeManagers admits
    /// only their [principal](Access::client_principal). It is known by the key of its ACL. For any other protocol,
    /// call [`Access::client_principal`] on the result.
    pub fn access(&self, services: &[(&str, &str)]) -> Result<Access> {
        let mut access = Access::new();
        #[cfg(feature = "tokens")]
        {
            access.auth_to_local = self.stated_name_rules();
        }
        let real_users = self.settings.keys().filter_map(|key| key.strip_prefix(PROXY_USER)?.rsplit_once('.'));
        for real in BTreeSet::from_iter(real_users.map(|(real, _)| real)) {
            let list = |ending| self.get_list(&format!("{PROXY_USER}{real}.{ending}")).map(|items| items.join(","));
            access = access.proxy_user(real, format!("{} {}", list("users")?, list("groups")?), list("hosts")?);
        }
        if self.get_bool("hadoop.security.authorization")? != Some(true) {
            return Ok(access);
        }
        if !self.files.iter().any(|file| file.ends_with("hadoop-policy.xml"))
            && services.iter().all(|(_, key)| self.setting(key).is_none())
            && self.setting(DEFAULT_ACL).is_none()
        {
            return Err(self.blame("hadoop.security.authorization", "it is on, but hadoop-policy.xml was not read"));
        }
        for &(protocol, key) in services.iter().chain(&[("*", DEFAULT_ACL)]) {
            self.refuse_host_lists(key)?;
            access = access.allow(protocol, self.acl(key, "")?.unwrap_or_else(|| "*".into()));
            access = access.block(protocol, self.acl(key, ".blocked")?.unwrap_or_default());
        }
        if !self.is_secure()? {
            return Ok(access);
        }
        for &(protocol, acl_key) in services {
            // Hadoop makes no check while the key is unset.
            if let Some((_, key)) = CLIENT_PRINCIPALS.iter().find(|(known, _)| *known == acl_key)
                && let Some(principal) = self.get(key)?
            {
                access = access.client_principal(protocol, principal);
            }
        }
        Ok(access)
    }

    /// Untrimmed, as a leading space makes groups of the names.
    fn acl(&self, key: &str, ending: &str) -> Result<Option<String>> {
        let raw = |name: &str| self.setting(name).map(|setting| setting.value.as_str());
        let keys = [key, DEFAULT_ACL].map(|key| format!("{key}{ending}"));
        let Some((key, text)) = keys.iter().find_map(|key| Some((key, raw(key)?))) else { return Ok(None) };
        let expanded = variables::expand(text, &self.env, raw).map_err(|complaint| self.blame(key, complaint))?;
        Ok(Some(expanded.to_string()))
    }

    /// To pass over them would admit callers that Hadoop refuses.
    fn refuse_host_lists(&self, acl_key: &str) -> Result<()> {
        let stem = acl_key.rsplit_once('.').map_or(acl_key, |(stem, _)| stem);
        for (ending, harmless) in [("hosts", "*"), ("hosts.blocked", "")] {
            let key = format!("{stem}.{ending}");
            if self.get(&key)?.is_some_and(|hosts| hosts != harmless) {
                return Err(self.blame(&key, "hrpc has no host lists for protocols; use a `before_call` hook"));
            }
        }
        Ok(())
    }
}
