//! What the name of a file system stands for: Hadoop's `FileSystem.get` and `NameNodeProxiesClient`.

use std::collections::BTreeSet;

use hrpc_core::printable::Printable;
use hrpc_core::{Error, Result};

use super::{HadoopConf, invalid};
use crate::transport::Address;

const PROVIDER: &str = "dfs.client.failover.proxy.provider";
const DEFAULT_FS: &str = "fs.defaultFS";
const NAMESERVICES: &str = "dfs.nameservices";
const DEFAULT_PORT: &str = "8020";
/// The proxy providers that take a URL's host for a real one, whose address moves to the active NameNode or Router.
const VIRTUAL_IP_PROVIDERS: [&str; 2] = ["IPFailoverProxyProvider", "RouterObserverReadProxyProvider"];

pub(super) enum Target {
    Server(Address),
    /// One address that fails over by itself.
    VirtualIp(Address),
    Nameservice(String),
}

impl HadoopConf {
    /// `name` is a nameservice, `host:port`, or an `hdfs://` URL.
    pub(super) fn target(&self, name: &str) -> Result<Target> {
        let path = name.get(.."hdfs:".len()).filter(|it| it.eq_ignore_ascii_case("hdfs:")).map(|it| &name[it.len()..]);
        if path.is_some_and(|path| path.starts_with("///") || (path.starts_with('/') && !path.starts_with("//"))) {
            return self.default_target();
        }
        self.find_target(name, &invalid)
    }

    pub(super) fn default_target(&self) -> Result<Target> {
        let name = self.require(DEFAULT_FS, |name| Ok(name.to_owned()))?;
        // Hadoop reads a bare name here as a URL.
        let url = if name.contains('/') { name } else { format!("hdfs://{name}") };
        self.find_target(&url, &|complaint| self.blame(DEFAULT_FS, complaint))
    }

    /// `fault` makes the error for a name that will not do.
    fn find_target(&self, name: &str, fault: &dyn Fn(String) -> Error) -> Result<Target> {
        let (is_url, authority) = match name.split_once("://") {
            None => (false, name),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("hdfs") => {
                let authority = rest.split_once('/').map_or(rest, |(authority, _)| authority);
                (true, authority.rsplit_once('@').map_or(authority, |(_, host)| host))
            }
            Some((scheme, _)) => {
                return Err(fault(format!("only hdfs:// has a NameNode, not {}://", Printable(scheme))));
            }
        };
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => (host, Some(port).filter(|port| !port.is_empty())),
            _ => (authority, None),
        };
        if is_url {
            self.refuse_mount_table(host, authority)?;
        }
        let as_server = || server(&format!("{host}:{}", port.unwrap_or(DEFAULT_PORT))).map_err(fault);
        let provider = self.get(&format!("{PROVIDER}.{host}"))?;
        if provider.as_deref().is_some_and(|class| VIRTUAL_IP_PROVIDERS.contains(&simple_name(class))) {
            return as_server().map(Target::VirtualIp);
        }
        let is_listed = self.get_list(NAMESERVICES)?.iter().any(|listed| listed == host);
        let is_logical = provider.is_some() || self.setting(&format!("dfs.ha.namenodes.{host}")).is_some();
        let (shown, listing) = (Printable(host), self.whereabouts(NAMESERVICES));
        match port {
            None if is_listed => Ok(Target::Nameservice(host.to_owned())),
            // Hadoop's own tools add the default port to a nameservice.
            Some(DEFAULT_PORT) if is_listed && is_logical => Ok(Target::Nameservice(host.to_owned())),
            Some(port) if is_listed && is_logical => Err(fault(format!(
                "\"{shown}\" is in {NAMESERVICES} {listing}, and a nameservice has no port {}",
                Printable(port)
            ))),
            Some(_) if provider.is_some() => {
                Err(fault(format!("{PROVIDER}.{shown} is set, but {NAMESERVICES} does not list it {listing}")))
            }
            Some(_) => as_server().map(Target::Server),
            None if is_url && !is_logical => as_server().map(Target::Server),
            None => Err(fault(format!("\"{shown}\" has no port, and {NAMESERVICES} does not list it {listing}"))),
        }
    }

    /// Under a mount table each path may be another cluster's, and hrpc does not look at paths.
    fn refuse_mount_table(&self, host: &str, authority: &str) -> Result<()> {
        const CLASS: &str = "fs.hdfs.impl";
        const TABLES: &str = "fs.viewfs.mounttable";
        let Some(class) = self.get(CLASS)?.filter(|class| !class.is_empty()) else { return Ok(()) };
        let refuse = |why: String| {
            let way = "name the nameservice or the host:port itself, without hdfs://";
            Err(self.blame(CLASS, format_args!("{why}, which hrpc does not follow; {way}")))
        };
        match simple_name(&class) {
            "ViewDistributedFileSystem" | "ViewFileSystemOverloadScheme" => {}
            name if name.ends_with("DistributedFileSystem") => return Ok(()),
            name => return refuse(format!("{} chooses the servers of hdfs://", Printable(name))),
        }
        let own_roots = [format!("hdfs://{host}"), format!("hdfs://{authority}")];
        let prefixes = [format!("{TABLES}.{host}.link"), format!("{TABLES}.{authority}.link")];
        let is_mount =
            |key: &&String| **key == format!("{TABLES}.path") || prefixes.iter().any(|it| key.starts_with(it));
        for key in self.settings.keys().filter(is_mount).collect::<BTreeSet<_>>() {
            let destination = self.get(key)?.unwrap_or_default();
            let leads_home = own_roots.iter().any(|root| root == destination.trim_end_matches('/'));
            if !(key.ends_with(".linkFallback") && leads_home) {
                return refuse(format!("hdfs://{} is a mount table with {}", Printable(host), Printable(key)));
            }
        }
        Ok(())
    }
}

/// A Java class's name without its package.
pub(super) fn simple_name(class: &str) -> &str {
    class.rsplit_once('.').map_or(class, |(_, name)| name)
}

pub(super) fn server(text: &str) -> Result<Address, String> {
    let address = Address::from(text);
    if address.host_and_port().is_some() { Ok(address) } else { Err(address.unusable().to_string()) }
}
