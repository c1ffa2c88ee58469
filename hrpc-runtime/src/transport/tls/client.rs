//! The client's side.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use hrpc_core::{Error, ErrorKind, Result};
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use super::pem::{self, Pem};
use super::{HAS_VERSIONS, explain, provider};
use crate::lock;
use crate::transport::{Address, Stream};

/// Whom a client trusts, and what it shows: see [`ClientBuilder::tls`](crate::client::ClientBuilder::tls).
///
/// Files are read at once, and never again. Clones share their keys, so that [`set`](Self::set) renews them for all. The
/// methods that take `self` give a value that shares nothing, so clone it after those.
#[derive(Clone)]
pub struct ClientTls {
    config: Arc<Mutex<Arc<ClientConfig>>>,
    server_name: Option<ServerName<'static>>,
}

impl ClientTls {
    /// Trusts the servers whose certificates come from one of the authorities in a PEM file, and no others.
    pub fn new(authorities: impl AsRef<Path>) -> Result<Self> {
        Self::trusting(&Pem::read(authorities)?)
    }

    /// As [`new`](Self::new), from the PEM text itself.
    pub fn from_pem(authorities: impl AsRef<[u8]>) -> Result<Self> {
        Self::trusting(&Pem::new("`authorities`", authorities)?)
    }

    /// Shows a certificate to servers that ask for one. `chain` starts with it; `key` may be the same file.
    pub fn certificate(self, chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self> {
        self.showing(&Pem::read(chain)?, &Pem::read(key)?)
    }

    /// As [`certificate`](Self::certificate), from the PEM text itself.
    pub fn certificate_from_pem(self, chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self> {
        self.showing(&Pem::new("`chain`", chain)?, &Pem::new("`key`", key)?)
    }

    /// The DNS name or IP address that a server's certificate must have. By default it is the host that is dialled.
    pub fn server_name(self, name: &str) -> Result<Self> {
        Ok(Self { config: Arc::new(self.config().into()), server_name: Some(parse_name(name)?) })
    }

    /// Gives this value and its clones the authorities and the certificate of `new`, for the connections that they open
    /// from now on. Open ones go on. The [`server_name`](Self::server_name) stays.
    pub fn set(&self, new: Self) {
        let config = new.config();
        *lock(&self.config) = config;
    }

    fn trusting(authorities: &Pem) -> Result<Self> {
        let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let roots = pem::authorities(authorities)?;
        let mut config = builder.expect(HAS_VERSIONS).with_root_certificates(roots).with_no_client_auth();
        // A resumed session skips the certificates, and so would outlast their expiry.
        config.resumption = Resumption::disabled();
        Ok(Self { config: Arc::new(Arc::new(config).into()), server_name: None })
    }

    fn showing(self, chain: &Pem, key: &Pem) -> Result<Self> {
        let mut config = self.config();
        Arc::make_mut(&mut config).client_auth_cert_resolver = pem::identity(chain, key)?;
        Ok(Self { config: Arc::new(config.into()), ..self })
    }

    fn config(&self) -> Arc<ClientConfig> {
        lock(&self.config).clone()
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
        let secured = TlsConnector::from(self.config()).connect(name, stream).await.map_err(|error| {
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
