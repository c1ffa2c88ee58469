//! HBase 2's protocols. They have no interfaces, versions or marks: each is a service, under its bare name.

use hrpc::Result;

use super::class::{STATIC_INITIALIZER, Step};
use super::generated::Service;
use super::jars::Jars;
use crate::facts;

/// The protobuf library of HBase's RPC. Its jars have older copies of the same files, for coprocessors.
pub(super) const RUNTIME: &str = "org/apache/hbase/thirdparty/com/google/protobuf";
const SECURITY_INFO: &str = "org/apache/hadoop/hbase/security/SecurityInfo";

pub(super) fn describe(jars: &mut Jars, service: &Service) -> Result<facts::Protocol> {
    // The static initializer fills a table, with one `put` for each service.
    let security = jars.read(SECURITY_INFO, |class| {
        let steps = class.steps(STATIC_INITIALIZER);
        let mut rows = steps.split(|step| step.call_of("put").is_some());
        let row = rows.find(|row| row.iter().any(|step| step.call_of("getDescriptor") == Some(&service.class)))?;
        let keys = Vec::from_iter(row.iter().filter_map(|step| step.string()).map(str::to_owned));
        let kind = row.iter().find_map(|step| match step {
            Step::Get(constant) if constant.class.ends_with("$Kind") => Some(constant.name.to_owned()),
            _ => None,
        });
        Some((keys, kind))
    })?;
    let (server_principal_keys, token_kind) = security.unwrap_or_default();
    Ok(facts::Protocol {
        name: Some(service.name().to_owned()),
        dialect: Some(facts::HBASE_2.to_owned()),
        server_principal_keys,
        token_kind,
        ..facts::Protocol::default()
    })
}
