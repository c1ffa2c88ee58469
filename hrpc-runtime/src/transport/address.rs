//! Where a server is.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use hrpc_core::printable::Printable;
use hrpc_core::{Error, ErrorKind};

use super::single::Single;
use super::{Failover, Members, Stream, memory};

/// Where a server is: made from a string or a [`SocketAddr`], in [`memory`](Self::memory), at the end of
/// an open [`stream`](Self::stream), or a list: [`failover`](Self::failover) or [`balanced`](Self::balanced).
///
/// A string is `host:port`, `[::1]:port`, a URL such as `hdfs://host:port/`, or `unix:/path`. A host name is
/// looked up at each connect. If the string is no address, [`parse`](str::parse) says why at once; after `from`
/// or `into`, connecting or binding does.
///
/// A URL's scheme is ignored, unless it promises TLS, as `https` does. A client then needs `tls` or a `connector`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address(Arc<Inner>);

#[derive(PartialEq, Eq, Hash)]
struct Inner {
    place: Place,
    needs_tls: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Place {
    Socket(SocketAddr),
    Host {
        name: String,
        port: u16,
    },
    /// One of the IP addresses of a name.
    Resolved {
        name: String,
        address: SocketAddr,
    },
    #[cfg(unix)]
    Unix(PathBuf),
    Single(Single),
    Memory(memory::Port),
    Failover(Failover),
    Balanced(Members),
    Invalid {
        text: String,
        why: &'static str,
    },
}

impl Address {
    /// A new address inside this process, which one server at a time can bind.
    ///
    /// It needs no sockets, so it works under tokio's paused time.
    pub fn memory() -> Self {
        Self::at(Place::Memory(memory::Port::new()))
    }

    /// The Unix socket at `path`, as `unix:/path` is.
    pub fn unix(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let text = format!("unix:{}", path.display());
        Self::at(unix_place(path).unwrap_or_else(|why| Place::Invalid { text, why }))
    }

    /// The other end of a connection that is already open, such as a pipe or a socket that either side dialled.
    ///
    /// A server that binds it serves that one connection, and then shuts down. A proxy over it never redials.
    /// Neither closes it for being idle.
    pub fn stream(stream: Stream) -> Self {
        Self::at(Place::Single(Single::new(stream)))
    }

    /// The IP address and port, if it is one.
    pub fn socket_addr(&self) -> Option<SocketAddr> {
        match *self.place() {
            Place::Socket(address) | Place::Resolved { address, .. } => Some(address),
            _ => None,
        }
    }

    /// The host's name or IP address, and the port, if it is a TCP address.
    pub fn host_and_port(&self) -> Option<(String, u16)> {
        match self.place() {
            Place::Socket(address) | Place::Resolved { address, .. } => {
                Some((address.ip().to_string(), address.port()))
            }
            Place::Host { name, port } => Some((name.clone(), *port)),
            _ => None,
        }
    }

    /// The path, if it is a Unix socket's.
    pub fn unix_path(&self) -> Option<&Path> {
        match self.place() {
            #[cfg(unix)]
            Place::Unix(path) => Some(path),
            _ => None,
        }
    }

    /// The host that the server must prove to be, under TLS and Kerberos.
    pub(crate) fn server_name(&self) -> Option<String> {
        match self.place() {
            Place::Resolved { name, .. } => Some(name.clone()),
            _ => self.host_and_port().map(|(host, _)| host),
        }
    }

    /// Whether it gives one connection, and never another.
    pub(crate) fn is_stream(&self) -> bool {
        matches!(self.place(), Place::Single(_))
    }

    pub(super) fn place(&self) -> &Place {
        &self.0.place
    }

    /// Whether it was written with a scheme that promises TLS.
    pub(crate) fn needs_tls(&self) -> bool {
        self.0.needs_tls
    }

    /// The error for a list, or a string that is no address, where one server is needed.
    pub(crate) fn unusable(&self) -> Error {
        let why = match self.place() {
            Place::Invalid { why, .. } => why,
            _ => "one server is needed here",
        };
        Error::of(ErrorKind::Config, format_args!("cannot use the address \"{self}\": {why}"))
    }

    pub(super) fn at(place: Place) -> Self {
        Self::secured_at(place, false)
    }

    pub(super) fn secured_at(place: Place, needs_tls: bool) -> Self {
        Self(Arc::new(Inner { place, needs_tls }))
    }
}

/// A final `s` would not tell, as `hdfs` has one.
fn promises_tls(scheme: &str) -> bool {
    const SECURE: [&str; 12] =
        ["amqps", "grpcs", "h2", "hrpcs", "https", "ldaps", "mqtts", "rediss", "rpcs", "swebhdfs", "tcps", "wss"];
    let scheme = scheme.to_ascii_lowercase();
    scheme.contains("tls") || scheme.contains("ssl") || scheme.split(['+', '-', ':']).any(|part| SECURE.contains(&part))
}

fn parse(text: &str) -> Result<Place, &'static str> {
    const NO_PORT: &str = "it has no port; write host:port";
    if let Some((scheme, path)) = text.split_once(':')
        && scheme.eq_ignore_ascii_case("unix")
        // `unix:8020` is a port of a host by that name.
        && path.parse::<u16>().is_err()
    {
        return unix_place(path.strip_prefix("//").unwrap_or(path).into());
    }
    if text.starts_with('/') || text.starts_with("./") {
        return Err("write a socket's path as unix:/path");
    }
    let authority = match text.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or(rest, |(authority, _)| authority),
        None => text,
    };
    if let Ok(address) = authority.parse() {
        return Ok(Place::Socket(address));
    }
    if authority.trim_matches(['[', ']']).parse::<Ipv6Addr>().is_ok() {
        return Err("it has no port; write an IPv6 address as [address]:port");
    }
    let (name, port) = authority.rsplit_once(':').filter(|(_, port)| !port.is_empty()).ok_or(NO_PORT)?;
    let port = port.parse().map_err(|_| "the port is not a number from 0 to 65535")?;
    if name.is_empty() || !name.chars().all(|character| character.is_alphanumeric() || "-._".contains(character)) {
        return Err("the host is neither a name nor an IP address");
    }
    Ok(Place::Host { name: name.to_owned(), port })
}

fn unix_place(path: PathBuf) -> Result<Place, &'static str> {
    if path.as_os_str().is_empty() {
        return Err("it has no path; write unix:/path");
    }
    #[cfg(unix)]
    return match std::os::unix::net::SocketAddr::from_pathname(&path) {
        Ok(_) => Ok(Place::Unix(path)),
        Err(_) => Err("a socket's path takes about 100 bytes at most, and no NUL"),
    };
    #[cfg(not(unix))]
    Err("this system has no Unix sockets")
}

impl From<&str> for Address {
    fn from(text: &str) -> Self {
        let place = parse(text.trim()).unwrap_or_else(|why| Place::Invalid { text: text.to_owned(), why });
        Self::secured_at(place, text.trim().split_once("://").is_some_and(|(scheme, _)| promises_tls(scheme)))
    }
}

impl From<String> for Address {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Address {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self::at(Place::Socket(address))
    }
}

impl From<&Self> for Address {
    fn from(address: &Self) -> Self {
        address.clone()
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let address = Self::from(text);
        if matches!(address.place(), Place::Invalid { .. }) { Err(address.unusable()) } else { Ok(address) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Place::Socket(address) | Place::Resolved { address, .. } => address.fmt(f),
            Place::Host { name, port } => write!(f, "{name}:{port}"),
            #[cfg(unix)]
            Place::Unix(path) => write!(f, "unix:{}", Printable(&path.to_string_lossy())),
            Place::Single(_) => f.write_str("the given stream"),
            Place::Memory(port) => port.fmt(f),
            Place::Failover(failover) => f.debug_list().entries(&*failover.servers).finish(),
            Place::Balanced(members) => write!(f, "{members:?}"),
            Place::Invalid { text, .. } => Printable(text).fmt(f),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_addresses_as_people_type_them() {
        for (typed, read) in [
            ("nn-1.example:8020", "nn-1.example:8020"),
            (" 127.0.0.1:1\r\n", "127.0.0.1:1"),
            ("[::1]:9000", "[::1]:9000"),
            ("hdfs://nn:8020/", "nn:8020"),
            ("unix:8020", "unix:8020"),
            ("HDFS://[::1]:8020/user/a:b", "[::1]:8020"),
        ] {
            let address: Address = typed.parse().unwrap();
            assert_eq!((address.to_string().as_str(), address.host_and_port().is_some()), (read, true));
        }
    }

    #[test]
    fn says_what_is_wrong_with_the_others() {
        for (typed, why) in [
            ("nn", "has no port"),
            ("nn:", "has no port"),
            ("hdfs://nn/", "has no port"),
            ("::1", "[address]:port"),
            ("[::1]", "[address]:port"),
            ("nn:65536", "not a number"),
            (":80", "neither a name"),
            ("unix:", "has no path"),
            ("/run/a.sock", "unix:/path"),
            ("a:1,b:2", "neither a name"),
        ] {
            let message = typed.parse::<Address>().unwrap_err().to_string();
            assert!(message.contains(why), "{typed}: {message}");
        }
    }
}
