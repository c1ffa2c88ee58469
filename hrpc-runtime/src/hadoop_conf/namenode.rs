//! The NameNodes of a file system, and how a client fails over between them.

use std::net::ToSocketAddrs;
use std::time::Duration;

use hrpc_core::Result;

use super::file_system::{Target, server, simple_name};
use super::{HadoopConf, value};
use crate::client::{ClientBuilder, RetryPolicy};
use crate::transport::Address;

const ADDRESS: &str = "dfs.namenode.rpc-address";
/// Where no key limits an attempt, a NameNode gets this long at first.
const FIRST_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);
/// That limit doubles, and this leaves a call that takes a minute the time for its third attempt.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

impl HadoopConf {
    /// The builder and the address for calling a file system's NameNode, or whichever of them is active.
    ///
    /// `name` is a nameservice, `host:port`, or an `hdfs://` URL whose path is ignored. For a nameservice with
    /// `dfs.client.failover.resolve-needed`, this blocks while it asks DNS.
    pub fn namenode(&self, name: &str) -> Result<(ClientBuilder, Address)> {
        self.client_of(self.target(name.trim())?)
    }

    /// As [`namenode`](Self::namenode), for the file system that `fs.defaultFS` names.
    pub fn default_namenode(&self) -> Result<(ClientBuilder, Address)> {
        self.client_of(self.default_target()?)
    }

    fn client_of(&self, target: Target) -> Result<(ClientBuilder, Address)> {
        let service = match target {
            Target::Server(address) => return Ok((self.namenode_builder(None)?, address)),
            Target::VirtualIp(address) => {
                let host = address.host_and_port().unwrap_or_default().0;
                return self.with_observers(&host, self.with_failover(self.namenode_builder(None)?)?, vec![address]);
            }
            Target::Nameservice(service) => service,
        };
        let builder = self.namenode_builder(Some(&service))?;
        let mut servers = self.listed_namenodes(&service)?;
        let is_discovered = self.discover(&service, &mut servers)?;
        if !is_discovered && self.get_list(&format!("dfs.ha.namenodes.{service}"))?.is_empty() {
            return Ok((builder, servers.remove(0)));
        }
        let random = "dfs.client.failover.random.order";
        if self.get_bool(&format!("{random}.{service}"))?.or(self.get_bool(random)?).unwrap_or(is_discovered) {
            fastrand::shuffle(&mut servers);
        }
        let builder = self.with_attempt_timeout(self.with_failover(builder)?, servers.len())?;
        self.with_observers(&service, builder, servers)
    }

    /// Hadoop's timeout is for one attempt, which is what gets its clients past a frozen NameNode.
    fn with_attempt_timeout(&self, builder: ClientBuilder, servers: usize) -> Result<ClientBuilder> {
        Ok(match self.call_timeout()? {
            _ if servers == 1 => builder,
            // One more than a round, for the pauses.
            Some(limit) => builder.attempt_timeout(limit).timeout(limit.saturating_mul(servers as u32 + 1)),
            None => builder.doubling_attempt_timeout(FIRST_ATTEMPT_TIMEOUT).timeout(CALL_TIMEOUT),
        })
    }

    /// The failover list of `servers`, with observer reads if the proxy provider of `service` has them.
    fn with_observers(
        &self,
        service: &str,
        builder: ClientBuilder,
        servers: Vec<Address>,
    ) -> Result<(ClientBuilder, Address)> {
        let provider = self.get(&format!("dfs.client.failover.proxy.provider.{service}"))?;
        if !provider.is_some_and(|class| simple_name(&class).contains("ObserverRead"))
            && self.get_bool("dfs.client.rbf.observer.read.enable")? != Some(true)
        {
            return Ok((builder, Address::failover(servers)));
        }
        let period = self.parse(&format!("dfs.client.failover.observer.auto-msync-period.{service}"), |text| {
            // Below zero is never.
            match text.strip_prefix('-') {
                Some(amount) => value::duration(amount, Duration::from_millis(1)).map(|_| Duration::MAX),
                None => value::duration(text, Duration::from_millis(1)),
            }
        })?;
        Ok((builder.auto_msync_period(period.unwrap_or(Duration::MAX)), Address::failover(servers).observer_reads()))
    }

    /// At least one. As in Hadoop, an id without an address is left out.
    fn listed_namenodes(&self, service: &str) -> Result<Vec<Address>> {
        let list = format!("dfs.ha.namenodes.{service}");
        let mut suffixes: Vec<_> = self.get_list(&list)?.iter().map(|node| format!("{service}.{node}")).collect();
        let complaint = if suffixes.is_empty() { "no NameNode" } else { "no NameNode that has an address" };
        if suffixes.is_empty() {
            suffixes.push(service.to_owned());
        }
        let servers = suffixes.iter().filter_map(|suffix| self.rpc_address(suffix).transpose());
        let servers = servers.collect::<Result<Vec<_>>>()?;
        if servers.is_empty() {
            let missing = self.missing(&format!("{ADDRESS}.{}", suffixes[0]));
            return Err(missing.context(format_args!("{list} names {complaint}")));
        }
        Ok(servers)
    }

    /// Clients are given an auxiliary port to get another level of protection, or through a firewall.
    fn rpc_address(&self, suffix: &str) -> Result<Option<Address>> {
        let Some(address) = self.parse(&format!("{ADDRESS}.{suffix}"), server)? else { return Ok(None) };
        let on_first_port = |ports: &str| match (value::list(ports).first(), address.host_and_port()) {
            (Some(port), Some((host, _))) if host.contains(':') => server(&format!("[{host}]:{port}")),
            (Some(port), Some((host, _))) => server(&format!("{host}:{port}")),
            _ => Ok(address.clone()),
        };
        Ok(self.parse(&format!("{ADDRESS}.auxiliary-ports.{suffix}"), on_first_port)?.or(Some(address)))
    }

    /// Replaces each name by all its addresses, if the nameservice asks for that, and says whether it does.
    fn discover(&self, service: &str, servers: &mut Vec<Address>) -> Result<bool> {
        let key = format!("dfs.client.failover.resolve-needed.{service}");
        if self.get_bool(&key)? != Some(true) {
            return Ok(false);
        }
        self.parse(&format!("dfs.client.failover.resolver.impl.{service}"), |class| match simple_name(class) {
            "DNSDomainNameResolver" => Ok(()),
            _ => Err(format!("hrpc finds NameNodes through DNS alone, and not through {class:?}")),
        })?;
        for (host, port) in std::mem::take(servers).iter().filter_map(Address::host_and_port) {
            let found = (&*host, port).to_socket_addrs();
            for address in found.map_err(|error| self.blame(&key, format_args!("cannot look {host} up: {error}")))? {
                if !servers.contains(&address.into()) {
                    servers.push(address.into());
                }
            }
        }
        Ok(true)
    }

    fn namenode_builder(&self, nameservice: Option<&str>) -> Result<ClientBuilder> {
        let builder = self.client_builder()?;
        Ok(match self.namenode_credentials(nameservice)? {
            Some(credentials) => builder.credentials(credentials),
            None => builder,
        })
    }

    fn with_failover(&self, mut builder: ClientBuilder) -> Result<ClientBuilder> {
        let first = self.millis("dfs.client.failover.sleep.base.millis")?;
        let longest = self.millis("dfs.client.failover.sleep.max.millis")?;
        // Without a deadline, only the count ends a call to a cluster that is down.
        let has_no_deadline = self.call_timeout()? == Some(Duration::MAX);
        let failovers = self.count("dfs.client.failover.max.attempts")?.or(has_no_deadline.then_some(15));
        // A count was chosen with Hadoop's pauses in mind, and would be used up too soon with ours.
        let is_paced = failovers.is_some() || first.is_some() || longest.is_some();
        let (first, longest) =
            (first.unwrap_or(Duration::from_millis(500)), longest.unwrap_or(Duration::from_secs(15)));
        if is_paced {
            builder = builder.failover_pause(first, longest).max_failovers(failovers.unwrap_or(u32::MAX));
        }
        let dials = self.count("dfs.client.failover.connection.retries")?.unwrap_or(0);
        // A NameNode that has just been promoted asks for retries until it leaves safe mode.
        let retries = self.count("dfs.client.retry.max.attempts")?.unwrap_or(10);
        Ok(builder
            .connect_retries(dials, self.connect_pause()?.unwrap_or(Duration::from_secs(1)))
            .retry(RetryPolicy::exponential(retries, first, longest)))
    }
}
