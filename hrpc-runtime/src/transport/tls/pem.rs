//! Certificates and keys in PEM. An error names the file or the argument, and quotes nothing of it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hrpc_core::{Error, ErrorKind, Result};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

const DAMAGED: &str = "it is not well-formed PEM";

pub(super) struct Pem {
    /// What errors call it.
    name: String,
    text: String,
}

impl Pem {
    pub(super) fn read(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display();
        Self::new(&name, std::fs::read(&path).map_err(|error| cannot_use(&name, &error).with_source(error))?)
    }

    pub(super) fn new(name: impl fmt::Display, bytes: impl AsRef<[u8]>) -> Result<Self> {
        if bytes.as_ref().contains(&0) {
            return Err(cannot_use(name, "it is not PEM text; convert DER, PKCS #12, JKS or UTF-16 first"));
        }
        // The parser passes over a section that follows a byte order mark or is indented, which would shorten a chain.
        let text = String::from_utf8_lossy(bytes.as_ref()).replace('\u{feff}', "");
        Ok(Self { name: name.to_string(), text: text.lines().flat_map(|line| [line.trim(), "\n"]).collect() })
    }
}

pub(super) fn authorities(pem: &Pem) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    for (index, certificate) in certificates(pem)?.into_iter().enumerate() {
        roots.add(certificate).map_err(|_| unusable(pem, format_args!("certificate {} is damaged", index + 1)))?;
    }
    Ok(Arc::new(roots))
}

pub(super) fn identity(chain: &Pem, key: &Pem) -> Result<Arc<SingleCertAndKey>> {
    let certified = CertifiedKey::from_der(certificates(chain)?, private_key(key)?, &super::provider());
    let certified = certified.map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            unusable(key, format_args!("it is not the key of the first certificate in {}", chain.name))
        }
        rustls::Error::InvalidCertificate(_) => {
            unusable(chain, "its first certificate is damaged, or is not of X.509 version 3")
        }
        _ => unusable(key, "its key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519"),
    })?;
    Ok(Arc::new(certified.into()))
}

fn certificates(pem: &Pem) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(pem.text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(unusable(pem, "it has no BEGIN CERTIFICATE section")),
        found => found.map_err(|_| unusable(pem, DAMAGED)),
    }
}

fn private_key(pem: &Pem) -> Result<PrivateKeyDer<'static>> {
    let text = &pem.text;
    PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| match error {
        _ if text.contains("ENCRYPTED") => unusable(pem, "its key is encrypted; decrypt it with `openssl pkey`"),
        rustls::pki_types::pem::Error::NoItemsFound => unusable(pem, "it has no BEGIN PRIVATE KEY section"),
        _ => unusable(pem, DAMAGED),
    })
}

fn unusable(pem: &Pem, why: impl fmt::Display) -> Error {
    cannot_use(&pem.name, why)
}

fn cannot_use(name: impl fmt::Display, why: impl fmt::Display) -> Error {
    Error::of(ErrorKind::Config, format_args!("cannot use {name}: {why}"))
}
