//! `--hadoop-conf`: the servers and the credentials that a cluster's site files give for a protocol.

use hrpc::security::Tokens;
use hrpc::{Address, ClientBuilder, HadoopConf, Result, YarnService};

use crate::facts;
use crate::target::{self, address, with_ticket};

const YARN: &str = "org.apache.hadoop.yarn.";
const RESOURCE_MANAGER: [(&str, YarnService); 4] = [
    ("api.ApplicationClientProtocolPB", YarnService::Client),
    ("api.ApplicationMasterProtocolPB", YarnService::Scheduler),
    ("server.api.ResourceManagerAdministrationProtocolPB", YarnService::Admin),
    ("server.api.ResourceTrackerPB", YarnService::Tracker),
];

/// `name` is an address, a nameservice, `yarn` or `hbase`. The `tokens` are all of one kind.
pub(crate) fn client(
    conf: HadoopConf,
    name: &str,
    protocol: &facts::Protocol,
    tokens: Option<Tokens>,
) -> Result<(ClientBuilder, Address)> {
    let conf = conf.with_tokens(tokens.clone().unwrap_or_default());
    if protocol.dialect() == facts::HBASE_2 {
        return if name == "hbase" { conf.hbase() } else { Ok((conf.hbase_client_builder()?, address(name)?)) };
    }
    let (builder, address) = match protocol.name().strip_prefix(YARN) {
        Some(rest) => match RESOURCE_MANAGER.iter().find(|(known, _)| *known == rest) {
            Some(&(_, service)) if name == "yarn" => conf.resource_manager(service)?,
            Some(&(_, service)) => {
                let address = address(name).map_err(|error| error.context("give `yarn` or an address"))?;
                (conf.resource_manager(service)?.0, address)
            }
            None => (other_builder(&conf, protocol, tokens.as_ref())?, address(name)?),
        },
        None => match address(name).ok().filter(|address| address.servers().len() > 1) {
            Some(list) => (conf.namenode(&list.servers()[0].to_string())?.0, list),
            None => conf.namenode(name)?,
        },
    };
    // As without site files, a lone token is presented whatever service it names.
    Ok(match tokens.filter(|tokens| tokens.iter().count() == 1) {
        Some(token) => (builder.credentials(target::with_tokens(conf.credentials()?, token)), address),
        None => (builder, address),
    })
}

/// For a NodeManager or a history server, whose principal's key only the descriptors know.
fn other_builder(conf: &HadoopConf, protocol: &facts::Protocol, tokens: Option<&Tokens>) -> Result<ClientBuilder> {
    let is_secure = conf.get("hadoop.security.authentication")?.is_some_and(|it| it.eq_ignore_ascii_case("kerberos"));
    let principal = protocol.server_principal_keys.first().map_or(Ok(None), |key| conf.get(key))?;
    let builder = conf.client_builder()?;
    Ok(match (tokens, principal) {
        (Some(tokens), _) => builder.credentials(target::with_tokens(conf.credentials()?, tokens.clone())),
        (_, Some(principal)) if is_secure => builder.credentials(with_ticket(conf.credentials()?, &principal)?),
        _ => builder,
    })
}
