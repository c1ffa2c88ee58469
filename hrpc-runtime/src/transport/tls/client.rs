//! The client's side.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hrpc_core::{Error, ErrorKind, Result};
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use super::{HAS_VERSIONS, explain, pem, provider};
use crate::transport::{Address, Stream};

/// Whom a client trusts, and what it shows: see [`ClientBuilder::tls`](crate::client::ClientBuilder::tls).
///
/// Files are read at once, and never again.
#[derive(Clone)]
pub struct ClientTls {
    config: Arc<ClientConfig>,
    server_name: Option<ServerName<'static>>,
}

impl ClientTls {
    /// Trusts the servers whose certificates come from one of the authorities in a PEM file, and no others.
    pub fn new(authorities: impl AsRef<Path>) -> Result<Self> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let roots = pem::authorities(authorities.as_ref())?;
        let mut config = builder.expect(HAS_VERSIONS).with_root_certificates(roots).with_no_client_auth();
        // A resumed session skips the certificates, and so would outlast their expiry.
        config.resumption = Resumption::disabled();
        Ok(Self { config: Arc::new(config), server_name: None })
    }

    /// Shows a certificate to servers that ask for one. `chain` starts with it; `key` may be the same file.
    pub fn certificate(mut self, chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self> {
        Arc::make_mut(&mut self.config).client_auth_cert_resolver = pem::identity(chain.as_ref(), key.as_ref())?;
        Ok(self)
    }

    /// The DNS name or IP address that a server's certificate must have. By default it is the host that is dialled.
    pub fn server_name(self, name: &str) -> Result<Self> {
        Ok(Self { server_name: Some(parse_name(name)?), ..self })
    }

    pub(crate) async fn secure(&self, stream: Stream, address: &Address) -> Result<Stream> {
        let name = match (&self.server_name, address.server_name()) {
            (Some(name), _) => name.clone(),
            (None, Some(host)) => parse_name(&host)?,
            (None, None) => {
                return Err(Error::of(ErrorKind::Config, "the address has no host, so TLS needs a `server_name`"));
            }
        };
        let peer = stream.peer().clone();
        let secured = TlsConnector::from(self.config.clone()).connect(name, stream).await.map_err(|error| {
            let message = format_args!("the server hung up in the TLS handshake, and may not speak TLS: {error}");
            let error = explain(&error).unwrap_or_else(|| Error::of(ErrorKind::Connect, message));
            if error.kind() == ErrorKind::Disconnected { error.with_kind(ErrorKind::Connect) } else { error }
        })?;
        Ok(Stream::new(secured).with_peer(peer))
    }
}

fn parse_name(name: &str) -> Result<ServerName<'static>> {
    let invalid = |_| Error::of(ErrorKind::Config, format_args!("{name:?} is neither a DNS name nor an IP address"));
    name.to_owned().try_into().map_err(invalid)
}

impl fmt::Debug for ClientTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientTls").field("server_name", &self.server_name).finish_non_exhaustive()
    }
}
