//! `hrpc health`

use hrpc::health::{Health, HealthClient};
use hrpc::{Dialect, Error, Result, RetryPolicy};

use crate::target::Target;

/// Fails unless the server says that it is serving. It asks once, as whoever probes has a schedule of their own.
pub(crate) async fn run(target: &Target) -> Result<()> {
    let client = target.caller.clone().dialect(Dialect::NATIVE).retry(RetryPolicy::never()).build();
    let health: HealthClient = client.lazy_proxy(&target.address);
    match target.options.clone().scope(health.serving()).await? {
        true => Ok(()),
        false => Err(Error::other(format_args!("{} is not serving", target.address)).with_may_have_run(false)),
    }
}
