//! `hrpc probe`: tries one dialect after another, as a Java server hangs up on all but its own.

use std::fmt;

use hrpc::engine::EngineKind;
use hrpc::security::Protection;
use hrpc::writable::{Reader, Writer};
use hrpc::{Error, ErrorKind, Result};
use hrpc_core::dialect::inquiry::{Answer, Inquiry};
use hrpc_core::printable::Printable;
use hrpc_core::security::message::Offer;
use serde::Serialize;

use crate::dialect::DialectName;
use crate::target::{Method, Target};

const VERSIONED_PROTOCOL: &str = "org.apache.hadoop.ipc.VersionedProtocol";

#[derive(Serialize)]
pub(crate) struct Report {
    pub dialect: DialectName,
    authentication: Vec<Authentication>,
}

#[derive(Serialize)]
struct Authentication {
    method: String,
    /// The server's, without its realm.
    principal: Option<String>,
    /// `None` if the server does not say before it has seen credentials.
    protection: Option<Vec<String>>,
}

pub(crate) async fn run(target: &Target) -> Result<Report> {
    let mut last_words = None;
    for dialect in [DialectName::Native, DialectName::V9, DialectName::V4, DialectName::HBase2] {
        match ask_for_offers(target, dialect).await? {
            Some(Answer::Offers(offers)) => {
                return Ok(Report { dialect, authentication: offers.iter().map(Authentication::of).collect() });
            }
            Some(Answer::Refused(error)) => {
                return Err(error.context(format_args!("{} speaks {dialect}, but refuses to go on", target.address)));
            }
            Some(Answer::Foreign(error)) if error.remote().is_some() => last_words = Some(error),
            Some(Answer::Foreign(_)) | None => {}
        }
    }
    // The order matters: HBase 0.20 would read 0.90's method name as a count, and allocate a gigabyte for it.
    for dialect in [DialectName::V3, DialectName::HBase020, DialectName::HBase090] {
        if answers_version_check(target, dialect).await? {
            return Ok(Report { dialect, authentication: vec![Authentication::by("simple")] });
        }
    }
    let said = last_words.map(|error| format!("; it said: {}", error.message())).unwrap_or_default();
    Err(Error::dialect(format_args!(
        "{} takes connections, but speaks no dialect that hrpc knows{said}",
        target.address
    )))
}

/// `None` if the server hangs up.
async fn ask_for_offers(target: &Target, dialect: DialectName) -> Result<Option<Answer>> {
    let inquiry = Inquiry::about(dialect.dialect());
    // It only makes the client connect, and is never sent.
    let method = Method { engine: EngineKind::Writable, protocol: "", version: 0, name: "" };
    let outcome =
        target.call(target.anonymous.clone().dialect(inquiry.dialect()), method, &|_| Ok(()), |_| Ok(())).await;
    match (inquiry.answer(), outcome) {
        (None, Err(error)) if !inquiry.was_asked() || error.kind() != ErrorKind::Connect => Err(error),
        (answer, _) => Ok(answer.cloned()),
    }
}

async fn answers_version_check(target: &Target, dialect: DialectName) -> Result<bool> {
    let client = target.anonymous.clone().dialect(dialect.dialect()).check_version(false);
    let method =
        Method { engine: EngineKind::Writable, protocol: VERSIONED_PROTOCOL, version: 0, name: "getProtocolVersion" };
    let arguments = |writer: &mut Writer| {
        writer.write_i32(2);
        writer.write_object(VERSIONED_PROTOCOL)?;
        writer.write_object(&0_i64)
    };
    match target.call(client, method, &arguments, Reader::read_object::<i64>).await {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::Timeout => Err(error),
        Err(error) => Ok(error.remote().is_some() && error.kind() != ErrorKind::Dialect),
    }
}

impl Authentication {
    fn by(method: &str) -> Self {
        Self { method: method.to_ascii_lowercase(), principal: None, protection: None }
    }

    fn of(offer: &Offer) -> Self {
        let named = offer.service.as_ref().zip(offer.host.as_ref()).filter(|_| offer.mechanism == "GSSAPI");
        Self {
            principal: named.map(|(service, host)| format!("{service}/{host}")),
            protection: offer.challenge.as_deref().and_then(levels_in),
            ..Self::by(&offer.method)
        }
    }
}

/// The levels that a DIGEST-MD5 challenge offers.
fn levels_in(challenge: &[u8]) -> Option<Vec<String>> {
    let (_, rest) = str::from_utf8(challenge).ok()?.split_once("qop=\"")?;
    Some(rest.split_once('"')?.0.split(',').filter_map(Protection::from_qop).map(|level| level.to_string()).collect())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "dialect: {} ({})", self.dialect, self.dialect.speakers())?;
        for Authentication { method, principal, protection } in &self.authentication {
            write!(f, "authentication: {}", Printable(method))?;
            if let Some(principal) = principal {
                write!(f, " (server {})", Printable(principal))?;
            }
            if let Some(levels) = protection {
                write!(f, " (protection {})", levels.join(", "))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
