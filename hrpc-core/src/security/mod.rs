//! Authentication: the SASL mechanisms, and one negotiation that every dialect frames in its own way.

mod authenticator;
#[expect(clippy::exhaustive_structs, reason = "internal")]
mod client;
mod credentials;
#[cfg(feature = "tokens")]
mod digest;
#[cfg(feature = "kerberos")]
mod freed_later;
#[cfg(feature = "kerberos")]
mod gssapi;
#[cfg(feature = "kerberos")]
pub mod host;
#[cfg(feature = "tokens")]
mod java_regex;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
pub mod mechanism;
#[expect(clippy::exhaustive_enums, clippy::exhaustive_structs, reason = "internal")]
pub mod message;
#[cfg(feature = "tokens")]
mod names;
mod server;
#[cfg(feature = "tokens")]
pub mod token;

use std::fmt;

pub use authenticator::{Authenticator, Verified};
pub use client::{ClientHandshake, Login};
pub use credentials::Credentials;
#[cfg(feature = "tokens")]
pub use names::NameRules;
pub use server::ServerHandshake;

use crate::{Error, ErrorKind};

/// How a caller says who it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AuthMethod {
    /// It names a user, and is believed.
    #[default]
    Simple,
    /// It proves that it knows a token's password, by SASL's DIGEST-MD5.
    Token,
    /// It shows a Kerberos ticket, by SASL's GSSAPI.
    Kerberos,
    /// It shows a TLS client certificate, on a server that takes its users from those.
    Certificate,
}

/// What is guarded once both sides have authenticated: Hadoop's `hadoop.rpc.protection`.
///
/// Stronger levels compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Protection {
    /// Nothing: calls and replies can be read and changed on the way.
    Authentication,
    /// Calls and replies are signed.
    Integrity,
    /// Calls and replies are signed and encrypted.
    Privacy,
}

/// How the caller on a connection was authenticated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authentication {
    method: AuthMethod,
    proof: Option<(String, Protection)>,
}

impl Authentication {
    /// As if `principal` had proved who it is by `method`, for testing a handler.
    pub fn new(method: AuthMethod, principal: impl Into<String>, protection: Protection) -> Self {
        Self { method, proof: Some((principal.into(), protection)) }
    }

    /// The method that the caller used.
    pub fn method(&self) -> AuthMethod {
        self.method
    }

    /// The full name that was proved, before `auth_to_local`: a Kerberos principal, a token's owner or a
    /// certificate's subject.
    pub fn principal(&self) -> Option<&str> {
        self.proof.as_ref().map(|proof| proof.0.as_str())
    }

    /// The level that was agreed; `None` under simple authentication.
    pub fn protection(&self) -> Option<Protection> {
        self.proof.as_ref().map(|proof| proof.1)
    }
}

impl fmt::Display for AuthMethod {
    /// Hadoop's spelling: `SIMPLE`, `TOKEN`, `KERBEROS` or `CERTIFICATE`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Simple => "SIMPLE",
            Self::Token => "TOKEN",
            Self::Kerberos => "KERBEROS",
            Self::Certificate => "CERTIFICATE",
        })
    }
}

impl Protection {
    const ALL: [Self; 3] = [Self::Authentication, Self::Integrity, Self::Privacy];
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Authentication => "authentication",
            Self::Integrity => "integrity",
            Self::Privacy => "privacy",
        })
    }
}

impl std::str::FromStr for Protection {
    type Err = Error;

    /// Reads Hadoop's words, in any letter case.
    fn from_str(word: &str) -> Result<Self, Error> {
        let level = Self::ALL.into_iter().find(|level| level.to_string().eq_ignore_ascii_case(word.trim()));
        let message = format_args!("{word:?} is no protection level: use authentication, integrity or privacy");
        level.ok_or_else(|| Error::of(ErrorKind::Config, message))
    }
}

/// Authentication failed, for a reason that trying again does not remove.
pub(crate) fn unauthorized(message: impl fmt::Display) -> Error {
    Error::of(ErrorKind::Unauthorized, message)
}

/// The first part of a principal, which is its user's name unless a rule says otherwise.
pub fn first_part(principal: &str) -> &str {
    principal.split(['/', '@']).next().unwrap_or(principal)
}

/// `[a, b]`, as Java prints a list.
fn listed(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}
