//! Why a certificate was not accepted, in words, and what to do about it.

use rustls::{AlertDescription as Alert, CertificateError as Fault};

/// Why we do not accept the peer's certificate.
pub(super) fn of_theirs(fault: &Fault) -> String {
    let words = match fault {
        Fault::UnknownIssuer => {
            "none of our authorities issued it; trust its authority, or add the intermediate certificates to its chain"
        }
        Fault::BadSignature => {
            "its signature is not that of our authority of the same name; trust the one that issued it"
        }
        Fault::Expired | Fault::ExpiredContext { .. } => "it has expired; renew it, or set the clock",
        Fault::NotValidYet | Fault::NotValidYetContext { .. } => "it is not valid yet; check both clocks",
        Fault::NotValidForName | Fault::NotValidForNameContext { .. } => {
            return format!(
                "{fault}; add the name to its subjectAltName, as the common name does not count, or set `server_name`"
            );
        }
        Fault::InvalidPurpose | Fault::InvalidPurposeContext { .. } => {
            "it is for another purpose; its extendedKeyUsage needs serverAuth for a server, and clientAuth for a client"
        }
        Fault::UnsupportedSignatureAlgorithmContext { .. }
        | Fault::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "it is signed in a way that is not supported; use SHA-256 with RSA, or ECDSA on P-256 or P-384"
        }
        Fault::BadEncoding => "it is damaged; issue it again",
        Fault::Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::CaUsedAsEndEntity) => {
                "it is an authority's, as `openssl req -x509` makes by default; issue one with basicConstraints=CA:FALSE"
            }
            Some(webpki::Error::EndEntityUsedAsCa) => {
                "its issuer is no authority; that one needs basicConstraints=CA:TRUE"
            }
            Some(webpki::Error::UnsupportedCertVersion) => {
                "it is not of X.509 version 3; issue it with an extension, such as subjectAltName"
            }
            Some(webpki::Error::UnsupportedCriticalExtension) => {
                "it has a critical extension that is not supported; issue it without"
            }
            Some(webpki::Error::NameConstraintViolation) => "its authority may not issue certificates for its names",
            Some(webpki::Error::PathLenConstraintViolated) => "its chain is longer than its authority's pathlen allows",
            _ => return fault.to_string(),
        },
        _ => return fault.to_string(),
    };
    words.to_owned()
}

/// Why the peer does not accept ours, if that is what `alert` says. An alert has no details.
pub(super) fn of_ours(alert: Alert) -> Option<&'static str> {
    Some(match alert {
        Alert::UnknownCA | Alert::DecryptError => {
            "none of its authorities issued it; have it trust ours, or add the intermediate certificates to our chain"
        }
        Alert::CertificateExpired => "it has expired or is not valid yet; renew it, or check both clocks",
        Alert::CertificateRevoked => "it is revoked; get a new one",
        Alert::UnsupportedCertificate => "it is of the wrong kind; check its extendedKeyUsage",
        Alert::AccessDenied | Alert::BadCertificate | Alert::CertificateUnknown => {
            "the peer's log has the reason; check that it has basicConstraints=CA:FALSE and the right subjectAltName"
        }
        _ => return None,
    })
}
