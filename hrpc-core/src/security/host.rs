//! What `_HOST` stands for in a principal: Hadoop's `SecurityUtil.getServerPrincipal`. Looking a name up blocks.

use std::net::IpAddr;

/// `principal`, with the host that `name` finds in place of `_HOST`. Without a `_HOST`, `name` is not asked.
pub fn fill(principal: &str, name: impl FnOnce() -> Option<String>) -> Option<String> {
    match principal.split_once("/_HOST") {
        Some((service, realm)) if realm.is_empty() || realm.starts_with('@') => {
            Some(format!("{service}/{}{realm}", name()?))
        }
        _ => Some(principal.to_owned()),
    }
}

/// The name that Hadoop knows `host` by. Of its addresses, the one that is `connected` counts.
pub(super) fn canonical_name(host: &str, connected: Option<IpAddr>) -> Option<String> {
    let addresses = addresses_of(host);
    // A connection through a tunnel is to none of them. Java then takes the first, and puts IPv4 first.
    let address = connected.filter(|connected| addresses.contains(connected));
    address.or_else(|| addresses.into_iter().min_by_key(IpAddr::is_ipv6)).map(name_of)
}

/// The name of `address` in DNS, or else its digits.
///
/// Whoever owns an address can give it any name, so the name counts only if it leads back to the address.
pub fn name_of(address: IpAddr) -> String {
    let address = address.to_canonical();
    let name = dns_lookup::lookup_addr(&address).ok().filter(|name| addresses_of(name).contains(&address));
    name.map_or_else(|| address.to_string(), |name| plain(&name))
}

/// In lower case, and without the dot of the DNS root.
pub(super) fn plain(host: &str) -> String {
    host.trim_end_matches('.').to_lowercase()
}

fn addresses_of(host: &str) -> Vec<IpAddr> {
    dns_lookup::lookup_host(host).into_iter().flatten().collect()
}
