//! Hadoop's `MachineList`.

use std::net::IpAddr;

use ipnet::IpNet;
use tokio::net::lookup_host;

use super::items;

pub(super) enum Hosts {
    Any,
    Listed { ranges: Vec<IpNet>, names: Vec<String> },
}

impl Hosts {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if items(text).eq(["*"]) {
            return Ok(Self::Any);
        }
        let (mut ranges, mut names) = (Vec::new(), Vec::new());
        for item in items(text) {
            match parse_range(item) {
                Some(range) => ranges.push(range),
                None if is_host_name(item) => names.push(item.to_owned()),
                None => return Err(format!("{item:?} is not an IP address, a range such as 10.1.0.0/16, or a name")),
            }
        }
        Ok(Self::Listed { ranges, names })
    }

    /// Names are looked up each time, so a host may move. The peer's own reverse record plays no part.
    pub(super) async fn has(&self, peer: Option<IpAddr>) -> bool {
        let Self::Listed { ranges, names } = self else { return true };
        let Some(peer) = peer else { return false };
        if ranges.iter().any(|range| range.contains(&peer)) {
            return true;
        }
        for name in names {
            if lookup_host((&**name, 0)).await.is_ok_and(|mut found| found.any(|it| it.ip().to_canonical() == peer)) {
                return true;
            }
        }
        false
    }
}

/// A bare address is a range of one.
fn parse_range(text: &str) -> Option<IpNet> {
    let range = match text.split_once('/') {
        Some((address, prefix)) => IpNet::new(address.parse().ok()?, prefix.parse().ok()?).ok()?,
        None => IpNet::from(text.parse::<IpAddr>().ok()?),
    };
    // A peer's IPv4 address is never given in IPv6's form.
    match (range.addr().to_canonical(), range.prefix_len().checked_sub(96)) {
        (address @ IpAddr::V4(_), Some(prefix)) => IpNet::new(address, prefix).ok(),
        _ => Some(range),
    }
}

/// A mistyped address is none, as the resolver would read `10.1.2` as 10.1.0.2.
fn is_host_name(text: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || "-._".contains(character))
        && text.chars().any(|character| character.is_ascii_alphabetic())
}
