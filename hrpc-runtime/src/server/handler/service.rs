//! An implementation, ready to be served.

use std::any::type_name;
use std::fmt;
use std::sync::{Arc, OnceLock};

use hrpc_core::Result;
use hrpc_core::dialect::RawTarget;
use hrpc_core::payload::Payload;
use hrpc_core::protocol::{Implements, Job, Protocol};
use hrpc_core::reader::Reader;
use hrpc_core::table::MethodId;

use crate::raw::RawCall;
use crate::server::context::{Context, Origin};

/// An implementation of protocol `P`, ready to be served. `MathServer` is `Service<dyn Math>`.
pub struct Service<P: ?Sized>(Source<P>);

enum Source<P: ?Sized> {
    Shared(Arc<P>),
    PerConnection(Arc<Make<P>>),
}

type Make<P> = dyn Fn(&Context) -> Arc<P> + Send + Sync;

impl<P: Protocol + ?Sized> Service<P> {
    /// Serves `implementation`. Pass an `Arc` to keep a handle on it, or to serve it under several protocols.
    pub fn new<S>(implementation: S) -> Self
    where
        P: Implements<S>,
    {
        Self(Source::Shared(P::erase(implementation)))
    }

    /// Serves each connection with an implementation of its own, which `make` makes from the connection's peer and
    /// user, at its first call. That is dropped when the connection has closed and its last handler has ended.
    pub fn per_connection<S>(make: impl Fn(&Context) -> S + Send + Sync + 'static) -> Self
    where
        P: Implements<S>,
    {
        Self(Source::PerConnection(Arc::new(move |context| P::erase(make(context)))))
    }

    pub(in crate::server) fn into_served(self) -> Served {
        match self.0 {
            Source::Shared(implementation) => Served::Shared(Arc::new(implementation)),
            Source::PerConnection(make) => Served::PerConnection(Arc::new(move |context| Arc::new(make(context)))),
        }
    }
}

impl<P: ?Sized> Clone for Service<P> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Source::Shared(implementation) => Source::Shared(implementation.clone()),
            Source::PerConnection(make) => Source::PerConnection(make.clone()),
        })
    }
}

impl<P: ?Sized> fmt::Debug for Service<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Service<{}>", type_name::<P>())
    }
}

/// All that a server serves.
#[derive(Clone, Default)]
pub(in crate::server) struct Services {
    pub served: Vec<Served>,
    pub raw: Option<Arc<dyn Fn(RawCall) -> Job + Send + Sync>>,
}

/// For each service that is made per connection, one connection's.
pub(super) struct OwnServices(Box<[OnceLock<Arc<dyn Dispatch>>]>);

impl Services {
    pub(super) fn raw_job(&self, target: &RawTarget, payload: Payload) -> Option<Job> {
        self.raw.as_ref().map(|raw| raw(RawCall::received(target.clone(), payload.into_bytes())))
    }
}

#[cfg(feature = "http")]
impl super::Handler {
    /// Whether the service of the catalog's `entry` is made for each connection.
    pub(in crate::server) fn is_per_connection(&self, entry: usize) -> bool {
        matches!(self.services.served[self.catalog.entries()[entry].service], Served::PerConnection(_))
    }
}

impl OwnServices {
    pub(super) fn new(services: &Services) -> Self {
        Self(services.served.iter().map(|_| OnceLock::new()).collect())
    }

    /// The implementation of service `index` that serves the connection of `origin`.
    #[inline]
    pub(super) fn get<'a>(
        &'a self,
        services: &'a Services,
        index: usize,
        origin: &Arc<Origin>,
    ) -> &'a Arc<dyn Dispatch> {
        match &services.served[index] {
            Served::Shared(service) => service,
            Served::PerConnection(make) => {
                self.0[index].get_or_init(|| make(&Context::of_call(origin.clone(), 0, None, None, None)))
            }
        }
    }
}

/// A service of any protocol.
#[derive(Clone)]
pub(in crate::server) enum Served {
    Shared(Arc<dyn Dispatch>),
    PerConnection(Arc<MakeAny>),
}

type MakeAny = dyn Fn(&Context) -> Arc<dyn Dispatch> + Send + Sync;

/// An implementation of any protocol.
pub(in crate::server) trait Dispatch: Send + Sync {
    fn dispatch(&self, method: MethodId, arguments: &mut Reader) -> Result<Job>;
}

impl<P: Protocol + ?Sized> Dispatch for Arc<P> {
    fn dispatch(&self, method: MethodId, arguments: &mut Reader) -> Result<Job> {
        P::dispatch(self, method, arguments)
    }
}
