//! The keys of `hbase-site.xml` that say where an HBase 2 cluster is, and how a client authenticates to it.

use std::env;
use std::path::PathBuf;

use hrpc_core::Result;
use hrpc_core::dialect::Dialect;
use hrpc_core::security::Credentials;
use hrpc_core::user::User;

use super::file_system::server;
use super::{HadoopConf, invalid, value};
use crate::client::ClientBuilder;
use crate::client::identity::login_user;
use crate::transport::Address;

pub(super) const SITE_FILE: &str = "hbase-site.xml";

const AUTHENTICATION: &str = "hbase.security.authentication";
const BOOTSTRAP_SERVERS: &str = "hbase.client.bootstrap.servers";
const MASTERS: &str = "hbase.masters";
const DEFAULT_MASTER_PORT: i64 = 16000;
const TLS: &str = "hbase.client.netty.tls.enabled";

/// HBase's file often tunes the HDFS client inside HBase's servers, which is no business of another program's.
pub(super) fn is_own_key(key: &str) -> bool {
    !["dfs.", "fs.", "hadoop.", "ipc.", "security.", "yarn."].iter().any(|prefix| key.starts_with(prefix))
}

impl HadoopConf {
    /// As [`from_env`](Self::from_env), and then the site files in `HBASE_CONF_DIR`, or else in `conf` of `HBASE_HOME`.
    pub fn from_hbase_env() -> Result<Self> {
        let folder = |variable| env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let conf = Self::from_env()?;
        match (folder("HBASE_CONF_DIR"), folder("HBASE_HOME")) {
            (Some(dir), _) => conf.with_dir(&dir).map_err(|error| error.context("HBASE_CONF_DIR")),
            (_, Some(home)) => conf.with_dir(&home.join("conf")).map_err(|error| error.context("HBASE_HOME")),
            _ => Ok(conf),
        }
    }

    /// The builder for calling an HBase 2 cluster, and the servers that can say where its regions are.
    ///
    /// Those are `hbase.client.bootstrap.servers`, or else the masters. ZooKeeper is not asked.
    pub fn hbase(&self) -> Result<(ClientBuilder, Address)> {
        let builder = self.hbase_client_builder()?;
        let bootstrap =
            self.parse(BOOTSTRAP_SERVERS, |text| value::list(text).iter().map(|it| server(it)).collect())?;
        let mut servers: Vec<_> = bootstrap.unwrap_or_default();
        if servers.is_empty() {
            servers = self.masters()?;
        }
        let address = if let [only] = &servers[..] { only.clone() } else { Address::failover(servers) };
        Ok((builder, address))
    }

    /// A builder with the dialect, the security and the timeouts of an HBase 2 cluster, for any of its servers.
    pub fn hbase_client_builder(&self) -> Result<ClientBuilder> {
        if let Some(failure) = &self.hbase_failure {
            return Err(failure.clone());
        }
        let mut builder = ClientBuilder::default().dialect(Dialect::HBASE_2);
        if let Some(name) = self.proxy_user() {
            builder = builder.user(User::new(name).via(login_user()?.name()));
        }
        if self.asks_for_kerberos(AUTHENTICATION)? {
            builder = builder.credentials(self.hbase_credentials()?);
        }
        if self.get_bool(TLS)? == Some(true) {
            builder = self.with_hbase_tls(builder)?;
        }
        if let Some(timeout) = self.time_limit("hbase.rpc.timeout")? {
            builder = builder.timeout(timeout);
        }
        if let Some(timeout) = self.time_limit("hbase.ipc.client.socket.timeout.connect")? {
            builder = builder.connect_timeout(timeout);
        }
        Ok(builder)
    }

    fn masters(&self) -> Result<Vec<Address>> {
        let port = self.get_int("hbase.master.port")?.filter(|&port| port != 0).unwrap_or(DEFAULT_MASTER_PORT);
        let with_port = |host: &String| server(host).or_else(|_| server(&format!("{host}:{port}")));
        for key in [MASTERS, "hbase.master.hostname"] {
            let masters =
                self.parse(key, |text| value::list(text).iter().map(with_port).collect::<Result<Vec<_>, _>>())?;
            if let Some(masters) = masters.filter(|masters| !masters.is_empty()) {
                return Ok(masters);
            }
        }
        Err(invalid(format_args!(
            "neither {BOOTSTRAP_SERVERS} nor {MASTERS} names a server {}, and ZooKeeper is not asked",
            self.whereabouts(BOOTSTRAP_SERVERS)
        )))
    }

    /// As in HBase, a token of the cluster is preferred to Kerberos.
    fn hbase_credentials(&self) -> Result<Credentials> {
        let may_fall_back = self.get_bool("hbase.ipc.client.fallback-to-simple-auth-allowed")?.unwrap_or(false);
        let bare = self.credentials_with("hbase.rpc.protection", may_fall_back)?;
        let with_tokens = self.with_hbase_tokens(&bare)?;
        match self.with_hbase_ticket(with_tokens.clone().unwrap_or(bare))? {
            Ok(credentials) => Ok(credentials),
            // A token needs neither a principal nor GSSAPI.
            Err(lack) => with_tokens.ok_or(lack),
        }
    }

    #[cfg(feature = "tokens")]
    fn with_hbase_tokens(&self, credentials: &Credentials) -> Result<Option<Credentials>> {
        use hrpc_core::security::token::HBASE_TOKEN;
        let tokens = Some(self.tokens()?).filter(|tokens| tokens.iter().any(|token| token.kind() == HBASE_TOKEN));
        Ok(tokens.map(|tokens| credentials.clone().tokens(HBASE_TOKEN, tokens)))
    }

    #[cfg(not(feature = "tokens"))]
    fn with_hbase_tokens(&self, _: &Credentials) -> Result<Option<Credentials>> {
        Ok(None)
    }

    /// The outer error is a broken setting. The inner one says why Kerberos cannot be used.
    #[cfg(feature = "kerberos")]
    fn with_hbase_ticket(&self, credentials: Credentials) -> Result<Result<Credentials>> {
        const KEYS: [&str; 2] = ["hbase.regionserver.kerberos.principal", "hbase.master.kerberos.principal"];
        let [region_server, master] = KEYS.map(|key| self.get(key).map(|it| it.filter(|text| !text.is_empty())));
        let (region_server, master) = (region_server?, master?);
        let principals = region_server.clone().or(master.clone()).zip(master.or(region_server));
        Ok(principals
            .map(|principals| credentials.either_kerberos(principals.into(), KEYS.join(" or ")))
            .ok_or_else(|| self.blame(KEYS[0], "it is empty")))
    }

    #[cfg(not(feature = "kerberos"))]
    fn with_hbase_ticket(&self, _: Credentials) -> Result<Result<Credentials>> {
        Ok(Err(self.blame(AUTHENTICATION, super::security::LACKS_KERBEROS)))
    }

    #[cfg(feature = "tls")]
    fn with_hbase_tls(&self, builder: ClientBuilder) -> Result<ClientBuilder> {
        use crate::transport::tls::ClientTls;
        const AUTHORITIES: &str = "hbase.rpc.tls.truststore.location";
        const IDENTITY: &str = "hbase.rpc.tls.keystore.location";
        let unreadable = |error| format!("{error}; only PEM files without a password are read");
        let tls = self.require(AUTHORITIES, |file| ClientTls::new(file).map_err(unreadable))?;
        let with_identity = self.parse(IDENTITY, |file| match file {
            "" => Ok(tls.clone()),
            file => tls.clone().certificate(file, file).map_err(unreadable),
        })?;
        Ok(builder.tls(with_identity.unwrap_or(tls)))
    }

    #[cfg(not(feature = "tls"))]
    fn with_hbase_tls(&self, _: ClientBuilder) -> Result<ClientBuilder> {
        Err(self.blame(TLS, "TLS needs the `tls` feature of hadoop-rpc"))
    }
}
