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
use crate::options::{CALL_TIMEOUT, Call, Caller, Connection};
use crate::{cluster, facts};

/// A value takes about 70 bytes as JSON in memory, so the library's default would stop at a million of them.
const BASE_EXPANSION: usize = 256 << 20;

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
    pub(crate) fn new(name: &str, connection: &Connection, default_timeout: Duration) -> Result<Self> {
        Self::at(address(name)?, connection, default_timeout)
    }

    /// The server of a call, and its caller. `protocol` is what is known of the protocol that is called.
    pub(crate) fn of_call(call: &Call, protocol: &facts::Protocol) -> Result<Self> {
        let tokens = read_tokens(&call.caller, protocol.token_kind.as_deref())?;
        let Some(dir) = &call.hadoop_conf else {
            return Self::new(&call.address, &call.connection, CALL_TIMEOUT)?.with_caller(&call.caller, tokens);
        };
        let (builder, address) = cluster::client(HadoopConf::from_dir(dir)?, &call.address, protocol, tokens)?;
        let target = Self::at(address, &call.connection, CALL_TIMEOUT)?;
        Self { caller: with_our_limits(builder), ..target }.with_caller(&call.caller, None)
    }

    pub(crate) fn calling_as(self, caller: &Caller) -> Result<Self> {
        self.with_caller(caller, read_tokens(caller, None)?)
    }

    fn at(address: Address, connection: &Connection, default_timeout: Duration) -> Result<Self> {
        let deadline = Instant::now().checked_add(connection.timeout.unwrap_or(default_timeout));
        let options = CallOptions::new().deadline(deadline.ok_or_else(|| usage("the timeout is too long"))?);
        // Each server of a list is tried once.
        let failovers = address.servers().len() as u32 - 1;
        let mut anonymous = with_our_limits(Client::builder().retry(RetryPolicy::never()).max_failovers(failovers));
        if let Some(authorities) = &connection.tls_ca {
            anonymous = with_tls(anonymous, authorities, connection)?;
        }
        Ok(Self { address, caller: anonymous.clone(), anonymous, options })
    }

    fn with_caller(mut self, caller: &Caller, tokens: Option<Tokens>) -> Result<Self> {
        if let Some(name) = &caller.user {
            self.caller = self.caller.user(User::new(name).with_groups(&caller.groups));
        }
        if let Some(credentials) = credentials(caller, tokens)? {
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

/// One server, or a failover list.
pub(crate) fn address(text: &str) -> Result<Address> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-._".contains(it));
    match (text.split(',').map(str::parse).collect::<Result<Vec<Address>>>(), text.parse()) {
        (Ok(servers), _) if servers.len() > 1 => Ok(Address::failover(servers)),
        // A path may have a comma.
        (_, Ok(server)) => Ok(server),
        (_, Err(error)) if is_name(text.trim_start_matches("hdfs://").split('/').next().unwrap_or_default()) => {
            Err(usage(format_args!("{error}. If it is a nameservice, `hrpc call --hadoop-conf DIR` finds its servers")))
        }
        (Err(error), _) | (_, Err(error)) => Err(error),
    }
}

/// `--timeout` is the only limit on time.
fn with_our_limits(builder: ClientBuilder) -> ClientBuilder {
    builder.timeout(Duration::MAX).connect_timeout(Duration::MAX).base_expansion(BASE_EXPANSION)
}

fn credentials(caller: &Caller, tokens: Option<Tokens>) -> Result<Option<Credentials>> {
    if tokens.is_none() && caller.kerberos.is_none() {
        return Ok(None);
    }
    let mut credentials = Credentials::new().allow_simple(caller.allow_simple);
    if !caller.protection.is_empty() {
        credentials = credentials.protection(caller.protection.iter().copied());
    }
    if let Some(tokens) = tokens {
        credentials = with_tokens(credentials, tokens);
    }
    if let Some(principal) = &caller.kerberos {
        credentials = with_ticket(credentials, principal)?;
    }
    Ok(Some(credentials))
}

/// The tokens of one kind in the caller's file: the kind that the flag names, or else `usual`, or else the only one.
fn read_tokens(caller: &Caller, usual: Option<&str>) -> Result<Option<Tokens>> {
    let Some(file) = &caller.token_file else { return Ok(None) };
    let tokens = Tokens::read(file).map_err(usage)?;
    let kind = caller.token_kind.as_deref().or(usual.filter(|&kind| tokens.iter().any(|token| token.kind() == kind)));
    let fitting = Vec::from_iter(tokens.iter().filter(|token| kind.is_none_or(|kind| token.kind() == kind)));
    if fitting.first().is_some_and(|first| fitting.iter().all(|token| token.kind() == first.kind())) {
        return Ok(Some(fitting.into_iter().cloned().collect()));
    }
    Err(usage(match &Vec::from_iter(tokens.iter().map(Token::kind)).join(", ")[..] {
        "" => format!("{} holds no token", file.display()),
        kinds => format!("{} holds tokens of the kinds {kinds}; name one with --token-kind", file.display()),
    }))
}

/// Of several tokens, the one for the server's address is presented.
pub(crate) fn with_tokens(credentials: Credentials, tokens: Tokens) -> Credentials {
    match Vec::from_iter(tokens.iter())[..] {
        [] => credentials,
        [only] => credentials.token(only.clone()),
        [first, ..] => credentials.tokens(first.kind(), tokens.clone()),
    }
}

#[cfg(feature = "kerberos")]
pub(crate) fn with_ticket(credentials: Credentials, principal: &str) -> Result<Credentials> {
    Ok(credentials.kerberos(principal))
}

#[cfg(not(feature = "kerberos"))]
pub(crate) fn with_ticket(_: Credentials, _: &str) -> Result<Credentials> {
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
