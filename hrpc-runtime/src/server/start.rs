//! Checks what a builder was given, and puts a server's parts together.

use std::io;
use std::sync::Arc;

use hrpc_core::catalog::Catalog;
use hrpc_core::dialect::{Accepting, Dialect};
use hrpc_core::security::Authenticator;
use hrpc_core::{Error, ErrorKind, Result, health, listing};
use tokio::runtime::RuntimeFlavor;
use tokio::sync::watch;

use super::access::Policy;
use super::connection::{Acceptor, Gate, Watchdog};
use super::handler::{Handler, Health, Listing, RetryCache, Served};
use super::scheduler::Scheduler;
use super::self_calls::SelfCalls;
use super::telemetry::Telemetry;
use super::{Server, ServerBuilder, listener};
use crate::transport::Listener;

/// A builder whose settings have been checked, which is done before a port is taken.
pub(super) struct Checked {
    pub builder: ServerBuilder,
    catalog: Arc<Catalog>,
    policy: Option<Arc<Policy>>,
    health: Arc<Health>,
}

impl Checked {
    pub(super) fn new(mut builder: ServerBuilder) -> Result<Self> {
        let ServerBuilder { settings, tables, services, dialects, authenticator, access, .. } = &mut builder;
        authenticator.as_ref().map_or(Ok(()), Authenticator::check)?;
        settings.check()?;
        *dialects = with_standard(std::mem::take(dialects))?;
        let health = Arc::<Health>::default();
        if tables.iter().all(|table| table.name != health::PROTOCOL) {
            tables.push(Arc::new(health::table()));
            services.served.push(Served::Shared(health.clone()));
        }
        tables.extend(settings.listing.then(|| Arc::new(listing::table())));
        let mut catalog = Catalog::new(tables, services.raw.is_some())?;
        catalog.takes_json = settings.json || settings.http;
        let catalog = Arc::new(catalog);
        services.served.extend(settings.listing.then(|| Served::Shared(Arc::new(Listing(catalog.clone())))));
        let policy = access
            .take()
            .map(|access| Policy::new(access, &catalog, authenticator.is_some(), settings.handshake_timeout));
        Ok(Self { policy: policy.transpose()?, catalog, builder, health })
    }

    pub(super) fn start(self, listener: Box<dyn Listener>) -> io::Result<Server> {
        let Self { builder, catalog, policy, health } = self;
        let ServerBuilder { settings, services, dialects, hooks, observers, authenticator, .. } = builder;
        let (address, runtime) =
            (listener.local_addr()?, crate::blocking::try_current_runtime().map_err(io::Error::other)?);
        // A server reads the clock of the runtime that it runs on, which a test may have paused.
        let _entered = runtime.enter();
        let (workers, authenticates) = (runtime.metrics().num_workers(), authenticator.is_some());
        let telemetry = Telemetry::new(catalog.clone(), observers);
        let retry_cache = RetryCache::new(settings.retry_cache_size, settings.retry_cache_lifetime);
        let acceptor = Arc::new(Acceptor {
            dialects,
            gate: Gate::new(policy),
            handler: Handler::new(catalog.clone(), services, hooks, retry_cache, telemetry.clone()),
            scheduler: Scheduler::new(settings.bounds(), workers, telemetry.clone()),
            telemetry,
            self_calls: SelfCalls::new(address.clone()),
            stop: health.stop.clone(),
            health: health.clone(),
            watchdog: (runtime.runtime_flavor() != RuntimeFlavor::CurrentThread)
                .then(|| Watchdog::new(runtime.clone())),
            has_other_workers: workers > 1,
            accepting: Accepting {
                catalog,
                limits: settings.limits,
                window: settings.window(),
                server_id: u64::from_be_bytes(crate::random_id()),
                authenticator: authenticator.unwrap_or_else(Authenticator::simple),
            },
            settings,
        });
        let (alive, ended) = watch::channel(());
        let server = Server { address, acceptor: Arc::downgrade(&acceptor), authenticates, health, ended };
        runtime.spawn(async move {
            listener::run(acceptor, listener).await;
            drop(alive);
        });
        Ok(server)
    }
}

fn with_standard(added: Vec<Dialect>) -> Result<Vec<Dialect>> {
    let mut dialects = Dialect::standard();
    let standard = dialects.len();
    for dialect in added {
        match dialects.iter().position(|known| known.rules().name() == dialect.rules().name()) {
            None => dialects.push(dialect),
            Some(known) if known < standard => dialects[known] = dialect,
            Some(_) => {
                let message = format!("a server takes one {dialect} dialect, as all their clients open alike");
                return Err(Error::of(ErrorKind::Config, message));
            }
        }
    }
    Ok(dialects)
}
