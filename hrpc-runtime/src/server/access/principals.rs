//! The protocols that only one principal may call.

use std::collections::HashMap;
use std::net::IpAddr;

use hrpc_core::dialect::Caller;
use hrpc_core::security::AuthMethod;

/// Of `required`, which has a principal for each protocol, those that `caller` at `address` has not proved to be.
pub(super) async fn unmet(
    required: &HashMap<String, String>,
    caller: &Caller,
    address: Option<IpAddr>,
) -> HashMap<String, String> {
    let is_itself = caller.user.as_ref().is_some_and(|user| user.real_name().is_none());
    let has_principal = matches!(caller.authentication.method(), AuthMethod::Kerberos | AuthMethod::Token);
    let proved = caller.authentication.principal().filter(|_| is_itself && has_principal);
    let mut unmet = required.clone();
    let Some(proved) = proved else { return unmet };
    // Ordinary users have no host in their principals, and so never wait for DNS.
    if let Some(address) = address.filter(|_| proved.contains('/')) {
        fill_hosts(&mut unmet, address).await;
    }
    unmet.retain(|_, principal| principal != proved);
    unmet
}

#[cfg(feature = "kerberos")]
async fn fill_hosts(principals: &mut HashMap<String, String>, address: IpAddr) {
    use hrpc_core::security::host;
    if principals.values().all(|principal| !principal.contains("_HOST")) {
        return;
    }
    let Ok(name) = tokio::task::spawn_blocking(move || host::name_of(address)).await else { return };
    for principal in principals.values_mut() {
        *principal = host::fill(principal, || Some(name.clone())).unwrap_or_default();
    }
}

/// Without Kerberos no host has a principal.
#[cfg(not(feature = "kerberos"))]
async fn fill_hosts(_: &mut HashMap<String, String>, _: IpAddr) {}
