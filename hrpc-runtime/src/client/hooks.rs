//! The user's code around each call of a client.

use std::sync::Arc;

use hrpc_core::dialect::Extras;
use hrpc_core::user::User;

use super::ClientBuilder;
use super::around::AroundCall;
use super::welcome::OnConnect;
use crate::record::{AfterCall, CallRecord};
use crate::transport::Address;

/// A call that is about to be made, as a client's [`before_call`](ClientBuilder::before_call) hook sees it.
#[derive(Debug)]
pub struct OutgoingCall<'a> {
    pub(super) protocol: &'a str,
    pub(super) method: &'a str,
    pub(super) user: &'a User,
    pub(super) address: &'a Address,
    pub(super) extras: &'a mut Option<Arc<Extras>>,
}

#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub on_connect: Vec<Arc<OnConnect>>,
    pub before_call: Vec<BeforeCall>,
    pub around_call: Vec<AroundCall>,
    pub after_call: Vec<AfterCall>,
}

type BeforeCall = Arc<dyn Fn(&mut OutgoingCall<'_>) + Send + Sync>;

impl ClientBuilder {
    /// Runs `hook` once before each call, however many attempts that takes, on the caller's task and in the call's
    /// span. It can add metadata.
    pub fn before_call(mut self, hook: impl Fn(&mut OutgoingCall<'_>) + Send + Sync + 'static) -> Self {
        self.settings.hooks.before_call.push(Arc::new(hook));
        self
    }

    /// Gives `hook` a record of each call when it ends, or when its future is dropped. It must not block.
    pub fn after_call(mut self, hook: impl Fn(&CallRecord<'_>) + Send + Sync + 'static) -> Self {
        self.settings.hooks.after_call.push(Arc::new(hook));
        self
    }
}

impl OutgoingCall<'_> {
    /// The protocol's name on the wire.
    pub fn protocol(&self) -> &str {
        self.protocol
    }

    /// The method's name on the wire.
    pub fn method(&self) -> &str {
        self.method
    }

    /// Who calls.
    pub fn user(&self) -> &User {
        self.user
    }

    /// The address that the proxy was made with.
    pub fn address(&self) -> &Address {
        self.address
    }

    /// The value that [`CallOptions`](super::CallOptions::metadata) or an earlier hook set under `key`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.extras.as_ref()?.metadata.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Sets the value under `key`. Only Native carries metadata.
    pub fn set_metadata(&mut self, key: impl Into<String>, value: impl Into<String>) {
        let (key, metadata) = (key.into(), &mut self.extras_mut().metadata);
        metadata.retain(|(name, _)| *name != key);
        metadata.push((key, value.into()));
    }

    /// Sets Hadoop's caller context. Native and V9 carry it.
    pub fn set_caller_context(&mut self, context: impl Into<String>) {
        self.extras_mut().caller_context = Some(context.into());
    }

    fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_default())
    }
}
