//! The keys of `yarn-site.xml` that say where the ResourceManagers are, and how long a client waits for one.

use std::path::Path;
use std::time::Duration;

use hrpc_core::Result;

use super::HadoopConf;
use super::file_system::server;
use crate::client::{ClientBuilder, RetryPolicy};
use crate::transport::Address;

pub(super) const SITE_FILE: &str = "yarn-site.xml";

const HOSTNAME: &str = "yarn.resourcemanager.hostname";
const PRINCIPAL: &str = "yarn.resourcemanager.principal";
const IDS: &str = "yarn.resourcemanager.ha.rm-ids";
const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(900);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);
const DEFAULT_ATTEMPT: Duration = Duration::from_secs(60);

/// A ResourceManager's ports, each of which has its own protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum YarnService {
    /// `ApplicationClientProtocol`, to submit and list applications. Port 8032 by default.
    Client,
    /// `ApplicationMasterProtocol`, which always takes a token. Port 8030 by default.
    Scheduler,
    /// `ResourceManagerAdministrationProtocol` and `HAServiceProtocol`. Port 8033 by default.
    Admin,
    /// `ResourceTracker`, for NodeManagers. Port 8031 by default.
    Tracker,
}

impl YarnService {
    fn key_and_port(self) -> (&'static str, u16) {
        match self {
            Self::Client => ("yarn.resourcemanager.address", 8032),
            Self::Scheduler => ("yarn.resourcemanager.scheduler.address", 8030),
            Self::Admin => ("yarn.resourcemanager.admin.address", 8033),
            Self::Tracker => ("yarn.resourcemanager.resource-tracker.address", 8031),
        }
    }
}

impl HadoopConf {
    /// The builder and the address for calling one service of the ResourceManager, or of whichever is active.
    ///
    /// As in YARN, a call waits for a ResourceManager for `yarn.resourcemanager.connect.max-wait.ms`, which is
    /// 15 minutes by default.
    pub fn resource_manager(&self, service: YarnService) -> Result<(ClientBuilder, Address)> {
        let mut conf = self.clone();
        conf.settings.extend(self.yarn_only.clone()?);
        let is_ha = conf.get_bool("yarn.resourcemanager.ha.enabled")? == Some(true);
        let address = if is_ha { Address::failover(conf.ha_addresses(service)?) } else { conf.lone_address(service)? };
        let builder = conf.with_yarn_credentials(conf.client_builder()?, service)?;
        Ok((conf.with_yarn_waits(builder, service, is_ha)?, address))
    }

    /// Java's HDFS client never reads this file, so any key but YARN's own is kept for YARN's clients alone.
    pub(super) fn read_yarn_site(&mut self, file: &Path) {
        let mut others = Self { finals: self.finals.clone(), ..Self::empty() };
        self.yarn_only = (self.read(file, |key| key.starts_with("yarn.")))
            .and_then(|()| others.read(file, |key| !key.starts_with("yarn.")))
            .map(|()| others.settings);
    }

    fn lone_address(&self, service: YarnService) -> Result<Address> {
        match self.yarn_address(service, "")? {
            Some(address) => Ok(address),
            None if self.files.is_empty() => Err(self.missing(HOSTNAME)),
            // Hadoop's default is 0.0.0.0, which its clients take for their own machine.
            None => Ok(format!("localhost:{}", service.key_and_port().1).into()),
        }
    }

    fn ha_addresses(&self, service: YarnService) -> Result<Vec<Address>> {
        let ids = self.get_list(IDS)?;
        if ids.is_empty() {
            return Err(self.blame(IDS, "it is empty"));
        }
        let address_of = |id: &String| {
            self.yarn_address(service, &format!(".{id}"))?.ok_or_else(|| {
                self.missing(&format!("{HOSTNAME}.{id}"))
                    .context(format_args!("{IDS} names {id}, which has no address"))
            })
        };
        ids.iter().map(address_of).collect()
    }

    /// The service's own key, or else the host name. Either gets the default port if it has none.
    fn yarn_address(&self, service: YarnService, suffix: &str) -> Result<Option<Address>> {
        let (key, port) = service.key_and_port();
        let with_port = |text: &str| server(text).or_else(|error| server(&format!("{text}:{port}")).map_err(|_| error));
        match self.parse(&format!("{key}{suffix}"), with_port)? {
            Some(address) => Ok(Some(address)),
            None => self.parse(&format!("{HOSTNAME}{suffix}"), |host| server(&format!("{host}:{port}"))),
        }
    }

    fn with_yarn_credentials(&self, builder: ClientBuilder, service: YarnService) -> Result<ClientBuilder> {
        let with_tokens = self.yarn_tokens(service)?;
        let credentials = match service {
            YarnService::Scheduler => with_tokens,
            _ => self.with_ticket_if_secure(with_tokens, PRINCIPAL)?,
        };
        Ok(credentials.into_iter().fold(builder, ClientBuilder::credentials))
    }

    #[cfg(feature = "tokens")]
    fn yarn_tokens(&self, service: YarnService) -> Result<Option<hrpc_core::security::Credentials>> {
        let kind = match service {
            YarnService::Client => "RM_DELEGATION_TOKEN",
            YarnService::Scheduler => "YARN_AM_RM_TOKEN",
            YarnService::Admin | YarnService::Tracker => return Ok(None),
        };
        let tokens = self.tokens()?;
        let Some(token) = tokens.iter().filter(|token| token.kind() == kind).last().cloned() else { return Ok(None) };
        // An ApplicationMaster's token names no service.
        let credentials = self.credentials()?;
        Ok(Some(if service == YarnService::Scheduler {
            credentials.token(token)
        } else {
            credentials.tokens(kind, tokens)
        }))
    }

    #[cfg(not(feature = "tokens"))]
    fn yarn_tokens(&self, _: YarnService) -> Result<Option<hrpc_core::security::Credentials>> {
        Ok(None)
    }

    /// Follows `RMProxy.createRetryPolicy`, which turns the longest wait into a count of pauses.
    fn with_yarn_waits(&self, builder: ClientBuilder, service: YarnService, is_ha: bool) -> Result<ClientBuilder> {
        let key = |name| {
            let of_nodes = format!("yarn.nodemanager.resourcemanager.connect.{name}");
            let is_set = service == YarnService::Tracker && self.setting(&of_nodes).is_some();
            if is_set { of_nodes } else { format!("yarn.resourcemanager.connect.{name}") }
        };
        let max_wait = match self.get(&key("max-wait.ms"))?.as_deref() {
            Some("-1") => Duration::MAX,
            _ => self.millis(&key("max-wait.ms"))?.unwrap_or(DEFAULT_MAX_WAIT),
        };
        let interval = self.millis(&key("retry-interval.ms"))?.unwrap_or(DEFAULT_INTERVAL);
        let count =
            |pause: Duration| u32::try_from(max_wait.as_millis() / pause.as_millis().max(1)).unwrap_or(u32::MAX);

        let attempt = self.call_timeout()?.unwrap_or(DEFAULT_ATTEMPT);
        let builder = builder.attempt_timeout(attempt).timeout(max_wait.saturating_add(attempt));
        if !is_ha {
            return Ok(builder.retry(RetryPolicy::fixed(count(interval), interval)));
        }
        let first = self.millis("yarn.client.failover-sleep-base-ms")?.unwrap_or(interval);
        let longest = self.millis("yarn.client.failover-sleep-max-ms")?.unwrap_or(interval);
        let failovers = match self.get_int("yarn.client.failover-max-attempts")? {
            None | Some(-1) => count(first),
            Some(failovers) => u32::try_from(failovers.max(0)).unwrap_or(u32::MAX),
        };
        let dials = self.count("yarn.client.failover-retries")?.unwrap_or(0);
        Ok(builder
            .failover_pause(first, longest)
            .max_failovers(failovers)
            .connect_retries(dials, self.connect_pause()?.unwrap_or(Duration::from_secs(1))))
    }
}
