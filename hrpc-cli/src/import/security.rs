//! A Hadoop protocol's principal keys and token kind. HDFS has them in annotations, and YARN in code.

use std::collections::BTreeSet;

use hrpc::Result;

use super::class::{Class, STATIC_INITIALIZER, Step};
use super::jars::Jars;

const KERBEROS_INFO: &str = "org/apache/hadoop/security/KerberosInfo";
const TOKEN_INFO: &str = "org/apache/hadoop/security/token/TokenInfo";
const TEXT: &str = "Lorg/apache/hadoop/io/Text;";

#[derive(Clone, Default, PartialEq)]
pub(super) struct Security {
    pub server_principal_key: Option<String>,
    pub client_principal_key: Option<String>,
    /// The class that picks a token for the protocol.
    pub selector: Option<String>,
}

/// What a class of the jars says of one interface.
pub(super) struct Registered {
    interface: String,
    /// Whether it also holds for the interfaces that extend that one.
    is_inherited: bool,
    pub security: Security,
}

impl Security {
    pub(super) fn annotated(interface: &Class<'_>) -> Self {
        let key = |name| interface.annotation(KERBEROS_INFO)?.string(name).filter(|key| !key.is_empty());
        Self {
            server_principal_key: key("serverPrincipal"),
            client_principal_key: key("clientPrincipal"),
            selector: interface.annotation(TOKEN_INFO).and_then(|info| info.class("value")),
        }
    }

    /// From a class that implements one of the two annotations by hand.
    fn implemented(info: &Class<'_>) -> Self {
        let key = |name| only(info.steps(name).into_iter().filter_map(Step::string)).filter(|key| !key.is_empty());
        Self {
            server_principal_key: key("serverPrincipal"),
            client_principal_key: key("clientPrincipal"),
            selector: only(info.steps("value").into_iter().filter_map(Step::class)),
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            server_principal_key: self.server_principal_key.or(other.server_principal_key),
            client_principal_key: self.client_principal_key.or(other.client_principal_key),
            selector: self.selector.or(other.selector),
        }
    }
}

impl Registered {
    /// What the registered `SecurityInfo` classes say.
    ///
    /// Each of their two methods compares its argument with one interface, and makes one object. Any other shape is
    /// passed over, since its meaning cannot be told without running it.
    pub(super) fn all(jars: &mut Jars) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for provider in jars.security_infos()? {
            for method in ["getKerberosInfo", "getTokenInfo"] {
                let read = jars.read(&provider, |class| {
                    let steps = class.steps(method);
                    let made = only(steps.iter().filter_map(|step| step.new_object()))?;
                    let is_inherited = steps.iter().any(|step| step.call_of("isAssignableFrom").is_some());
                    Some((only(steps.iter().filter_map(|step| step.class()))?, is_inherited, made))
                })?;
                let Some((interface, is_inherited, made)) = read else { continue };
                let security = jars.read(&made, |info| Some(Security::implemented(info)))?.unwrap_or_default();
                all.push(Self { interface, is_inherited, security });
            }
        }
        Ok(all)
    }

    pub(super) fn holds_for(&self, interface: &str, parents: &[String]) -> bool {
        self.interface == interface || (self.is_inherited && parents.contains(&self.interface))
    }
}

/// The text of the one `Text` constant that `selector` reads, which is what it compares tokens with.
pub(super) fn token_kind(jars: &mut Jars, selector: &str) -> Result<Option<String>> {
    let constant = jars.read(selector, |class| {
        let fields = class.methods().flat_map(|method| method.steps()).filter_map(|step| match step {
            Step::Get(field) if field.descriptor == TEXT => Some((field.class.to_owned(), field.name.to_owned())),
            _ => None,
        });
        let mut fields = BTreeSet::from_iter(fields);
        fields.pop_first().filter(|_| fields.is_empty())
    })?;
    let Some((owner, name)) = constant else { return Ok(None) };
    jars.read(&owner, |class| {
        class.steps(STATIC_INITIALIZER).windows(2).find_map(|steps| match steps {
            [Step::LoadString(kind), Step::Put(field)] if field.name == name => Some((*kind).to_owned()),
            _ => None,
        })
    })
}

fn only<'a>(mut items: impl Iterator<Item = &'a str>) -> Option<String> {
    items.next().filter(|first| items.all(|other| other == *first)).map(str::to_owned)
}
