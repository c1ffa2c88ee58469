//! TLS, by rustls, around any other transport.

mod certificate;
mod client;
mod pem;
mod refusal;
mod server;

use std::io;
use std::sync::Arc;

use hrpc_core::{Error, ErrorKind};
use rustls::AlertDescription as Alert;
use rustls::crypto::CryptoProvider;

pub use certificate::Certificate;
pub use client::ClientTls;
pub use server::ServerTls;

/// Named each time, as the process's default is the application's to choose and may be missing.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far quicker than aws-lc")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

const HAS_VERSIONS: &str = "ring has cipher suites for the default versions";

/// The error of ours for a failure of TLS itself, or `None` for one of the transport beneath.
pub(super) fn explain(error: &io::Error) -> Option<Error> {
    let cause = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let refused = |message: String| Some(Error::of(ErrorKind::Unauthorized, message));
    if let rustls::Error::AlertReceived(alert) = cause
        && let Some(why) = refusal::of_ours(*alert)
    {
        return refused(format!("the peer does not accept our TLS certificate ({alert:?}): {why}"));
    }
    let (kind, what) = match cause {
        rustls::Error::InvalidCertificate(fault) => {
            return refused(format!("the peer's TLS certificate is not accepted: {}", refusal::of_theirs(fault)));
        }
        rustls::Error::NoCertificatesPresented => {
            return refused("a TLS certificate is required, and the client showed none".into());
        }
        rustls::Error::AlertReceived(Alert::CertificateRequired) => {
            return refused(
                "the server requires a TLS client certificate; give one with `ClientTls::certificate`".into(),
            );
        }
        rustls::Error::InvalidMessage(_) => {
            (ErrorKind::Dialect, "the peer sent something other than TLS; set `tls` on both sides or on neither")
        }
        rustls::Error::PeerIncompatible(_)
        | rustls::Error::AlertReceived(Alert::HandshakeFailure | Alert::ProtocolVersion) => {
            (ErrorKind::Dialect, "the two sides cannot agree on TLS; the peer needs TLS 1.2 or 1.3 with an AEAD cipher")
        }
        _ => (ErrorKind::Disconnected, "TLS failed"),
    };
    Some(Error::of(kind, format_args!("{what} ({cause})")))
}
