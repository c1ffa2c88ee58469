//! The server's side.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use hrpc_core::{Error, ErrorKind, Result};
use rustls::ServerConfig;
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ClientCertVerifierBuilder, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier};
use tokio_rustls::TlsAcceptor;

use super::certificate::certified;
use super::pem::{self, Pem};
use super::{HAS_VERSIONS, explain, provider};
use crate::lock;
use crate::transport::Stream;

/// What a server shows, and whom it trusts: see [`ServerBuilder::tls`](crate::server::ServerBuilder::tls).
///
/// Files are read at once, and never again. Clones share their keys, so that [`set`](Self::set) renews them for all. The
/// methods that take `self` give a value that shares nothing, so clone it after those.
#[derive(Clone)]
pub struct ServerTls(Arc<Mutex<Keys>>);

#[derive(Clone)]
struct Keys {
    config: Arc<ServerConfig>,
    /// The one in `config`, which does not give it back.
    verifier: Arc<dyn ClientCertVerifier>,
}

impl ServerTls {
    /// Shows the certificates in the PEM file `chain`, its own first. `key` may be the same file.
    pub fn new(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self> {
        Self::showing(&Pem::read(chain)?, &Pem::read(key)?)
    }

    /// As [`new`](Self::new), from the PEM text itself.
    pub fn from_pem(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self> {
        Self::showing(&Pem::new("`chain`", chain)?, &Pem::new("`key`", key)?)
    }

    /// Admits only clients whose certificates come from one of the authorities in a PEM file.
    pub fn require_client_certificates(self, authorities: impl AsRef<Path>) -> Result<Self> {
        Ok(self.verifying(verifier(&Pem::read(authorities)?)?))
    }

    /// As [`require_client_certificates`](Self::require_client_certificates), from the PEM text itself.
    pub fn require_client_certificates_from_pem(self, authorities: impl AsRef<[u8]>) -> Result<Self> {
        Ok(self.verifying(verifier(&Pem::new("`authorities`", authorities)?)?))
    }

    /// Like [`require_client_certificates`](Self::require_client_certificates), but also admits clients that show none.
    pub fn request_client_certificates(self, authorities: impl AsRef<Path>) -> Result<Self> {
        Ok(self.verifying(verifier(&Pem::read(authorities)?)?.allow_unauthenticated()))
    }

    /// As [`request_client_certificates`](Self::request_client_certificates), from the PEM text itself.
    pub fn request_client_certificates_from_pem(self, authorities: impl AsRef<[u8]>) -> Result<Self> {
        Ok(self.verifying(verifier(&Pem::new("`authorities`", authorities)?)?.allow_unauthenticated()))
    }

    /// Gives this value and its clones the keys of `new`, for the connections that they accept from now on. Open ones
    /// go on.
    ///
    /// If `new` asks for no client certificates, the rule on those stays. So renewing a certificate admits nobody new.
    pub fn set(&self, new: Self) {
        let new = new.keys();
        let mut keys = lock(&self.0);
        let verifier = if new.verifier.offer_client_auth() { new.verifier } else { keys.verifier.clone() };
        *keys = Keys::new(new.config.cert_resolver.clone(), verifier);
    }

    /// After a failure, gives back the stream if it holds an alert that the client has yet to read.
    pub(crate) async fn secure(&self, stream: Stream) -> Result<Stream, (Error, Option<Stream>)> {
        let peer = stream.peer().clone();
        let accepted = TlsAcceptor::from(self.keys().config).accept(stream).into_fallible().await;
        let secured = accepted.map_err(|(error, stream)| match explain(&error) {
            Some(error) => (error, Some(stream)),
            None => (Error::of(ErrorKind::Disconnected, error), None),
        })?;
        let peer = certified(peer, secured.get_ref().1).map_err(|error| (error, None))?;
        Ok(Stream::new(secured).with_peer(peer))
    }

    fn showing(chain: &Pem, key: &Pem) -> Result<Self> {
        let keys = Keys::new(pem::identity(chain, key)?, WebPkiClientVerifier::no_client_auth());
        Ok(Self(Arc::new(keys.into())))
    }

    fn verifying(self, verifier: ClientCertVerifierBuilder) -> Self {
        let verifier = verifier.build().expect("there is an authority, and no CRL");
        Self(Arc::new(Keys::new(self.keys().config.cert_resolver.clone(), verifier).into()))
    }

    fn keys(&self) -> Keys {
        lock(&self.0).clone()
    }
}

impl Keys {
    fn new(identity: Arc<dyn ResolvesServerCert>, verifier: Arc<dyn ClientCertVerifier>) -> Self {
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let mut config =
            builder.expect(HAS_VERSIONS).with_client_cert_verifier(verifier.clone()).with_cert_resolver(identity);
        // A resumed session skips the certificates, and so would outlast their expiry.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Self { config: Arc::new(config), verifier }
    }
}

fn verifier(authorities: &Pem) -> Result<ClientCertVerifierBuilder> {
    Ok(WebPkiClientVerifier::builder_with_provider(pem::authorities(authorities)?, provider()))
}

impl fmt::Debug for ServerTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerTls").finish_non_exhaustive()
    }
}
