//! The server, and the client settings that the flags stand for.

use std::path::Path;
use std::time::{Duration, Instant};

use hrpc::engine::EngineKind;
use hrpc::security::{Credentials, Token, Tokens};
use hrpc::writable::{Reader, Writer};
use hrpc::{Address, CallOptions, Client, ClientBuilder, HadoopConf, Result, RetryPolicy, User};
use hrpc_core::table::{Repeat, Table};
use hrpc_runtime::client::call_dynamic;

use crate::failure::usage;
use crate::options::{Caller, Connection};

/// A value takes about 70 bytes as JSON in memory, so the library's default would stop at a million of them.
const MAX_EXPANSION: usize = 256 << 20;

pub(crate) struct Target {
    pub address: Address,
    /// Has no credentials.
    pub anonymous: ClientBuilder,
    pub caller: ClientBuilder,
    /// Holds the one deadline of all the command's calls.
    pub options: CallOptions,
}

/// A method, as the wire names it.
#[derive(Clone, Copy)]
pub(crate) struct Method<'a> {
    pub engine: EngineKind,
    pub protocol: &'a str,
    pub version: i64,
    pub name: &'a str,
}

impl Target {
    /// Starts the clock.
    pub(crate) fn new(address: &str, connection: &Connection, default_timeout: Duration) -> Result<Self> {
        let servers = servers(address)?;
        let options = deadline(connection, default_timeout)?;
        // Each server of a list is tried once.
        let anonymous = Client::builder().retry(RetryPolicy::never()).max_failovers(servers.len() as u32 - 1);
        let mut anonymous = with_our_limits(anonymous);
        if let Some(authorities) = &connection.tls_ca {
            anonymous = with_tls(anonymous, authorities, connection)?;
        }
        Ok(Self { address: one_address(servers), caller: anonymous.clone(), anonymous, options })
    }

    /// Takes `name` for a NameNode of the cluster whose site files are in `dir`.
    pub(crate) fn in_cluster(dir: &Path, name: &str, options: CallOptions) -> Result<Self> {
        let (builder, address) = HadoopConf::from_dir(dir)?.namenode(name)?;
        let anonymous = with_our_limits(Client::builder().retry(RetryPolicy::never()));
        Ok(Self { address, anonymous, caller: with_our_limits(builder), options })
    }

    pub(crate) fn calling_as(mut self, caller: &Caller) -> Result<Self> {
        if let Some(name) = &caller.user {
            self.caller = self.caller.user(User::new(name).with_groups(&caller.groups));
        }
        if let Some(credentials) = credentials(caller)? {
            self.caller = self.caller.credentials(credentials);
        }
        for (key, value) in &caller.metadata {
            self.options = self.options.metadata(key, value);
        }
        if let Some(context) = &caller.caller_context {
            self.options = self.options.caller_context(context);
        }
        Ok(self)
    }

    pub(crate) async fn call<T: Send + 'static>(
        &self,
        client: ClientBuilder,
        method: Method<'_>,
        encode: &dyn Fn(&mut Writer) -> Result<()>,
        decode: impl Fn(&mut Reader) -> Result<T> + Clone + Send + Sync + 'static,
    ) -> Result<T> {
        let Method { engine, protocol, version, name } = method;
        let table = Table::raw(protocol.into(), version, engine, name.into(), Repeat::Never);
        self.options.clone().scope(call_dynamic(&client.build(), &self.address, table, encode, decode)).await
    }
}

/// Starts the clock.
pub(crate) fn deadline(connection: &Connection, default_timeout: Duration) -> Result<CallOptions> {
    let deadline = Instant::now().checked_add(connection.timeout.unwrap_or(default_timeout));
    Ok(CallOptions::new().deadline(deadline.ok_or_else(|| usage("the timeout is too long"))?))
}

/// The one server that `text` names, or those of its failover list.
fn servers(text: &str) -> Result<Vec<Address>> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-._".contains(it));
    match (text.split(',').map(str::parse).collect(), text.parse()) {
        (Ok(servers), _) => Ok(servers),
        // A path may have a comma.
        (_, Ok(server)) => Ok(vec![server]),
        (Err(error), _) if is_name(text.trim_start_matches("hdfs://").split('/').next().unwrap_or_default()) => {
            Err(usage(format_args!("{error}. If it is a nameservice, `hrpc call --hadoop-conf DIR` finds its servers")))
        }
        (Err(error), _) => Err(error),
    }
}

fn one_address(mut servers: Vec<Address>) -> Address {
    if servers.len() == 1 { servers.remove(0) } else { Address::failover(servers) }
}

/// `--timeout` is the only limit on time.
fn with_our_limits(builder: ClientBuilder) -> ClientBuilder {
    builder.timeout(Duration::MAX).connect_timeout(Duration::MAX).max_expansion(MAX_EXPANSION)
}

fn credentials(caller: &Caller) -> Result<Option<Credentials>> {
    if caller.token_file.is_none() && caller.kerberos.is_none() {
        return Ok(None);
    }
    let mut credentials = Credentials::new().allow_simple(caller.allow_simple);
    if !caller.protection.is_empty() {
        credentials = credentials.protection(caller.protection.iter().copied());
    }
    if let Some(file) = &caller.token_file {
        credentials = with_token(credentials, file, caller.token_kind.as_deref())?;
    }
    if let Some(principal) = &caller.kerberos {
        credentials = with_ticket(credentials, principal)?;
    }
    Ok(Some(credentials))
}

fn with_token(credentials: Credentials, file: &Path, kind: Option<&str>) -> Result<Credentials> {
    let tokens = Tokens::read(file).map_err(usage)?;
    let fitting = Vec::from_iter(tokens.iter().filter(|token| kind.is_none_or(|kind| token.kind() == kind)));
    match fitting[..] {
        [only] => Ok(credentials.token(only.clone())),
        [first, ..] if fitting.iter().all(|token| token.kind() == first.kind()) => {
            Ok(credentials.tokens(first.kind(), tokens.clone()))
        }
        _ => Err(usage(match &Vec::from_iter(tokens.iter().map(Token::kind)).join(", ")[..] {
            "" => format!("{} holds no token", file.display()),
            kinds => format!("{} holds tokens of the kinds {kinds}; name one with --token-kind", file.display()),
        })),
    }
}

#[cfg(feature = "kerberos")]
fn with_ticket(credentials: Credentials, principal: &str) -> Result<Credentials> {
    Ok(credentials.kerberos(principal))
}

#[cfg(not(feature = "kerberos"))]
fn with_ticket(_: Credentials, _: &str) -> Result<Credentials> {
    Err(usage("this hrpc was built without Kerberos; install it with `--features kerberos`"))
}

#[cfg(feature = "tls")]
fn with_tls(builder: ClientBuilder, authorities: &Path, connection: &Connection) -> Result<ClientBuilder> {
    let mut tls = hrpc::tls::ClientTls::new(authorities)?;
    if let Some(chain) = &connection.tls_cert {
        tls = tls.certificate(chain, connection.tls_key.as_ref().unwrap_or(chain))?;
    }
    if let Some(name) = &connection.tls_server_name {
        tls = tls.server_name(name)?;
    }
    Ok(builder.tls(tls))
}

#[cfg(not(feature = "tls"))]
fn with_tls(_: ClientBuilder, _: &Path, _: &Connection) -> Result<ClientBuilder> {
    Err(usage("this hrpc was built without TLS; install it with `--features tls`"))
}
