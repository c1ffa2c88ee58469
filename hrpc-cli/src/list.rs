//! `hrpc list`, which `hrpc call` also starts with.

use std::fmt;

use hrpc::engine::{EngineKind, Msgpack};
use hrpc::writable::Writer;
use hrpc::{Dialect, Error, ErrorKind, Result};
use hrpc_core::engine::{Decode, Engine};
use hrpc_core::listing;
use hrpc_core::printable::Printable;
use serde::{Deserialize, Serialize};

use crate::dialect::DialectName;
use crate::failure::Fault;
use crate::probe;
use crate::target::{self, Target};

#[derive(Serialize)]
pub(crate) struct Listing {
    pub protocols: Vec<Protocol>,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Protocol {
    pub name: String,
    pub version: i64,
    pub engine: String,
    pub methods: Vec<Method>,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Method {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub result: String,
    repeat: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream_parameter: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stream_result: bool,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Parameter {
    pub name: String,
    pub r#type: String,
}

/// What came of asking a server for its listing.
pub(crate) enum Found {
    Listed(Listing),
    /// It speaks Native, and refused.
    Unlisted(Error),
    Java(DialectName),
}

pub(crate) async fn run(target: &Target, only: Option<&str>) -> Result<Listing> {
    let unknown = |message: String| Err(Error::of(ErrorKind::UnknownProtocol, message));
    let mut listing = match find(target).await? {
        Found::Listed(listing) => listing,
        Found::Unlisted(error) if error.kind() == ErrorKind::UnknownProtocol => {
            return unknown(format!("{} has its listing turned off", target.address));
        }
        Found::Unlisted(error) => return Err(error),
        Found::Java(dialect) => {
            let (address, speakers) = (&target.address, dialect.speakers());
            return unknown(format!("{address} speaks {dialect} ({speakers}), and only an hrpc server has a listing"));
        }
    };
    if let Some(name) = only {
        listing.protocols.retain(|protocol| protocol.name == name);
        if listing.protocols.is_empty() {
            return unknown(format!("unknown protocol {name}"));
        }
    }
    Ok(listing)
}

pub(crate) async fn find(target: &Target) -> Result<Found> {
    let method = target::Method {
        engine: EngineKind::Msgpack,
        protocol: listing::PROTOCOL,
        version: listing::VERSION,
        name: listing::METHOD,
    };
    let no_arguments = |writer: &mut Writer| {
        Msgpack::begin_arguments(writer, 0);
        Ok(())
    };
    let client = target.caller.clone().dialect(Dialect::NATIVE);
    match target.call(client, method, &no_arguments, Decode::<Msgpack>::decode).await {
        Ok(protocols) => Ok(Found::Listed(Listing { protocols })),
        Err(error) if matches!(error.kind(), ErrorKind::Connect | ErrorKind::Dialect) => {
            match probe::run(target).await?.dialect {
                DialectName::Native => Err(error),
                dialect => Ok(Found::Java(dialect)),
            }
        }
        Err(error) if matches!(Fault::of(&error), Fault::Remote | Fault::Result) => Ok(Found::Unlisted(error)),
        Err(error) => Err(error),
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Protocol { name, version, engine, methods } in &self.protocols {
            writeln!(f, "{} (version {version}, {})", Printable(name), Printable(engine))?;
            methods.iter().try_for_each(|method| writeln!(f, "  {method}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameter = |it: &Parameter| format!("{}: {}", Printable(&it.name), Printable(&it.r#type));
        let parameters = Vec::from_iter(self.parameters.iter().map(parameter)).join(", ");
        write!(f, "{}({parameters}) -> {}", Printable(&self.name), Printable(&self.result))?;
        if self.repeat == "never" { Ok(()) } else { write!(f, "  [{}]", Printable(&self.repeat)) }
    }
}
