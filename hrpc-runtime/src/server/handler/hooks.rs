//! The user's code around each call of a server.

use std::any::Any;
use std::fmt;
use std::hash::RandomState;
use std::pin::Pin;
use std::sync::Arc;

use hrpc_core::Result;
use hrpc_core::catalog::Catalog;

use super::around::AroundCall;
use crate::server::context::Context;
use crate::server::telemetry::Subject;

/// A call whose method has not started, as a server's [`before_call`](crate::server::ServerBuilder::before_call) hook sees it.
pub struct IncomingCall {
    catalog: Arc<Catalog>,
    subject: Subject,
    context: Context,
}

#[derive(Clone, Default)]
pub(in crate::server) struct Hooks {
    pub around_call: Vec<AroundCall>,
    pub before_call: Vec<BeforeCall>,
    pub fair_by: Option<FairBy>,
}

type BeforeCall = Arc<dyn Fn(IncomingCall) -> Pin<Box<dyn Future<Output = Result<IncomingCall>> + Send>> + Send + Sync>;
type FairBy = Arc<dyn Fn(&Context, &RandomState) -> u64 + Send + Sync>;

impl Hooks {
    /// Whether any may wait before the method starts.
    pub(super) fn may_wait(&self) -> bool {
        !self.around_call.is_empty() || !self.before_call.is_empty()
    }

    /// Runs the `before_call` hooks in the current context, and gives the context for the method.
    pub(super) async fn before_call(&self, catalog: &Arc<Catalog>, subject: Subject) -> Result<Context> {
        let mut call = IncomingCall::new(catalog.clone(), subject, Context::current().unwrap_or_default());
        for hook in &self.before_call {
            call = hook(call).await.map_err(|refusal| refusal.thrown().with_may_have_run(false))?;
        }
        Ok(call.context)
    }
}

impl IncomingCall {
    pub(super) fn new(catalog: Arc<Catalog>, subject: Subject, context: Context) -> Self {
        Self { catalog, subject, context }
    }

    pub(super) fn into_context(self) -> Context {
        self.context
    }

    /// The name on the wire of the protocol that was called. For a raw call it is the peer's own text.
    pub fn protocol(&self) -> &str {
        self.subject.names(&self.catalog).0
    }

    /// The method's name on the wire. For a raw call it is the peer's own text.
    pub fn method(&self) -> &str {
        self.subject.names(&self.catalog).1
    }

    /// Who calls, and what they sent along.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Lets later hooks and the handler read `value` with [`Context::value`].
    #[must_use]
    pub fn attach(self, value: impl Any + Send + Sync) -> Self {
        Self { context: self.context.with_value(value), ..self }
    }
}

impl fmt::Debug for IncomingCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IncomingCall")
            .field("protocol", &self.protocol())
            .field("method", &self.method())
            .finish_non_exhaustive()
    }
}
