//! What a handler knows of its call.

use std::any::Any;
use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;

use hrpc_core::dialect::{CallIds, Extras};
use hrpc_core::security::{AuthMethod, Authentication};
use hrpc_core::user::User;
use tokio::time::Instant;

use super::departures::{Departures, GivenUp};
use super::self_calls::{SelfCall, SelfCalls};
use super::state_id::CallState;
use crate::alarm::sleep_until;
use crate::transport::{Address, Peer};

thread_local! {
    // Not a tokio task-local: a call's first poll is on its connection's task, and a plain `fn` has no task.
    static CURRENT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

/// Who made the call that is being handled, and what they sent along.
///
/// Tasks that a handler spawns inherit none of it, and calls that it makes only what their client
/// [asks for](crate::client::ClientBuilder::inherit_deadline). A test can make one up:
///
/// ```
/// # hrpc::block_on(async {
/// let as_alice = hrpc::Context::new().with_user("alice");
/// let seen = as_alice.scope(async { hrpc::Context::current() }).await.unwrap();
/// assert_eq!(seen.user().unwrap().name(), "alice");
/// # });
/// ```
#[derive(Clone, Debug, Default)]
pub struct Context(pub(super) Arc<Fields>);

/// Behind one pointer, since a context is swapped in and out at each poll of a method or a stream.
#[derive(Clone, Debug, Default)]
pub(super) struct Fields {
    origin: Arc<Origin>,
    /// Counts the calls of the connection.
    serial: u64,
    deadline: Option<Instant>,
    ids: Option<CallIds>,
    extras: Option<Arc<Extras>>,
    pub state: Option<Arc<CallState>>,
    values: Option<Arc<Vec<Arc<dyn Any + Send + Sync>>>>,
}

/// What is the same for all calls of a connection.
#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    pub peer: Peer,
    pub user: Option<User>,
    pub authentication: Authentication,
    /// Whether the caller speaks JSON, whatever the engine of the protocol that it calls.
    pub is_json: bool,
    /// The server's, and the connection's id there.
    pub self_calls: Option<(Arc<SelfCalls>, u64)>,
    pub departures: Arc<Departures>,
}

impl Origin {
    pub(super) fn is_proved(&self) -> bool {
        self.authentication.method() != AuthMethod::Simple
    }
}

impl Context {
    /// The context of the call that is being handled, or `None` outside one.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    /// The other end of the connection.
    pub fn peer(&self) -> &Peer {
        &self.0.origin.peer
    }

    /// The effective user, whose [`real_name`](User::real_name) is that of the proxy user if one is acting.
    ///
    /// Unless the server requires authentication, this is only the caller's word.
    pub fn user(&self) -> Option<&User> {
        self.0.origin.user.as_ref()
    }

    /// How the caller proved to be its [`user`](Self::user), if it did.
    pub fn authentication(&self) -> &Authentication {
        &self.0.origin.authentication
    }

    /// When the caller stops waiting. Native and HBase 2 carry it.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// Ends when the server begins to shut down, or the caller has gone: its connection has closed, it has dropped the
    /// call, or its deadline has passed. A handler that waits for long, such as a long poll, should then return.
    ///
    /// For a context that a test made up, only the deadline counts.
    pub fn closing(&self) -> impl Future<Output = ()> + Send + use<> {
        let (departures, serial, deadline) = (self.0.origin.departures.clone(), self.0.serial, self.0.deadline);
        let given_up = self.value::<GivenUp>().map(|given_up| given_up.0.clone());
        async move {
            let given_up = async {
                let Some(given_up) = given_up else { return pending().await };
                given_up.raised().await;
            };
            tokio::select! {
                () = departures.wait(serial) => {}
                () = given_up => {}
                Ok(()) = sleep_until(deadline) => {}
            }
        }
    }

    /// The value that the caller attached under `key`. Only Native carries metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.all_metadata().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// Every key and value that the caller attached, in order.
    pub fn all_metadata(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.extras.iter().flat_map(|extras| &extras.metadata).map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Hadoop's `CallerContext`: a note for the audit log. Native and V9 carry it.
    pub fn caller_context(&self) -> Option<&str> {
        self.0.extras.as_ref()?.caller_context.as_deref()
    }

    /// The priority that the caller asked for, which only HBase 2 carries. The server itself does not act on it.
    pub fn priority(&self) -> Option<u32> {
        self.0.extras.as_ref()?.priority
    }

    /// Whether the result may have [cells](hrpc_core::cells::WithCells). Only a caller on HBase 2 that named a codec
    /// takes them; for any other they belong inside the message.
    pub fn accepts_cells(&self) -> bool {
        self.0.extras.as_ref().is_some_and(|extras| extras.accepts_cells)
    }

    /// The id of the caller's client, which outlasts its connections.
    ///
    /// V9 carries it on every call whose client has one, and Native on `at_most_once` methods.
    pub fn client_id(&self) -> Option<[u8; 16]> {
        self.0.ids.map(|ids| ids.client)
    }

    /// The call's number within its [`client_id`](Self::client_id), if it has that. Every attempt has the same.
    pub fn call_id(&self) -> Option<u64> {
        self.0.ids.map(|ids| ids.call)
    }

    /// How many attempts came before this one, on any server. It is 0 without a [`client_id`](Self::client_id).
    pub fn retry_count(&self) -> u32 {
        self.0.ids.map_or(0, |ids| ids.retry)
    }

    /// The value of type `T` that a hook last [attached](super::IncomingCall::attach).
    pub fn value<T: Any>(&self) -> Option<&T> {
        self.0.values.as_ref()?.iter().rev().find_map(|value| value.downcast_ref())
    }

    /// An empty context, for a test to fill.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the [`peer`](Self::peer).
    #[must_use]
    pub fn with_peer(mut self, peer: impl Into<Peer>) -> Self {
        Arc::make_mut(&mut self.fields_mut().origin).peer = peer.into();
        self
    }

    /// Sets the [`user`](Self::user).
    #[must_use]
    pub fn with_user(mut self, user: impl Into<User>) -> Self {
        Arc::make_mut(&mut self.fields_mut().origin).user = Some(user.into());
        self
    }

    /// Sets the [`authentication`](Self::authentication).
    #[must_use]
    pub fn with_authentication(mut self, authentication: Authentication) -> Self {
        Arc::make_mut(&mut self.fields_mut().origin).authentication = authentication;
        self
    }

    /// Sets the [`deadline`](Self::deadline).
    #[must_use]
    pub fn with_deadline(mut self, deadline: impl Into<Instant>) -> Self {
        self.fields_mut().deadline = Some(deadline.into());
        self
    }

    /// Sets the [`metadata`](Self::metadata) under `key`.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let (metadata, key) = (&mut self.extras_mut().metadata, key.into());
        metadata.retain(|(name, _)| *name != key);
        metadata.push((key, value.into()));
        self
    }

    /// Sets the [`caller_context`](Self::caller_context).
    #[must_use]
    pub fn with_caller_context(mut self, note: impl Into<String>) -> Self {
        self.extras_mut().caller_context = Some(note.into());
        self
    }

    /// Sets the [`priority`](Self::priority).
    #[must_use]
    pub fn with_priority(mut self, priority: u32) -> Self {
        self.extras_mut().priority = Some(priority);
        self
    }

    /// Sets whether the caller [`accepts_cells`](Self::accepts_cells).
    #[must_use]
    pub fn with_accepts_cells(mut self, accepts: bool) -> Self {
        self.extras_mut().accepts_cells = accepts;
        self
    }

    /// Sets the [`client_id`](Self::client_id), [`call_id`](Self::call_id) and [`retry_count`](Self::retry_count).
    #[must_use]
    pub fn with_call_ids(mut self, client_id: [u8; 16], call_id: u64, retry_count: u32) -> Self {
        self.fields_mut().ids = Some(CallIds { client: client_id, call: call_id, retry: retry_count, age: None });
        self
    }

    /// Sets the [`value`](Self::value) of its type.
    #[must_use]
    pub fn with_value(mut self, value: impl Any + Send + Sync) -> Self {
        Arc::make_mut(self.fields_mut().values.get_or_insert_default()).push(Arc::new(value));
        self
    }

    /// Runs `future` with this as the [`current`](Self::current) context.
    pub async fn scope<F: IntoFuture>(self, future: F) -> F::Output {
        let (mut context, mut future) = (Some(self), pin!(future.into_future()));
        poll_fn(|cx| within(&mut context, || future.as_mut().poll(cx))).await
    }

    /// Runs `function` with this as the [`current`](Self::current) context.
    pub fn sync_scope<T>(self, function: impl FnOnce() -> T) -> T {
        within(&mut Some(self), function)
    }

    #[inline]
    pub(super) fn of_call(
        origin: Arc<Origin>,
        serial: u64,
        deadline: Option<Instant>,
        ids: Option<CallIds>,
        extras: Option<Arc<Extras>>,
    ) -> Self {
        Self(Arc::new(Fields { origin, serial, deadline, ids, extras, state: None, values: None }))
    }

    /// Counts a call to `address`, if a handler is making it to its own server.
    #[inline]
    pub(crate) fn self_call(address: &Address) -> Option<SelfCall> {
        let begin = |context: &Self| {
            let (self_calls, connection) = context.0.origin.self_calls.as_ref()?;
            self_calls.begin((*connection, context.0.serial), address)
        };
        CURRENT.try_with(|current| current.borrow().as_ref().and_then(begin)).ok().flatten()
    }

    #[inline]
    pub(crate) fn is_current() -> bool {
        CURRENT.try_with(|current| current.borrow().is_some()).unwrap_or(false)
    }

    #[inline]
    pub(super) fn ids(&self) -> Option<CallIds> {
        self.0.ids
    }

    pub(super) fn fields_mut(&mut self) -> &mut Fields {
        Arc::make_mut(&mut self.0)
    }

    fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.fields_mut().extras.get_or_insert_default())
    }
}

/// Lends `context` to `function`, and takes it back even after a panic.
#[inline]
pub(super) fn within<T>(context: &mut Option<Context>, function: impl FnOnce() -> T) -> T {
    struct Lent<'a>(&'a mut Option<Context>);
    impl Lent<'_> {
        #[inline]
        fn swap(&mut self) {
            CURRENT.with_borrow_mut(|current| std::mem::swap(current, self.0));
        }
    }
    impl Drop for Lent<'_> {
        #[inline]
        fn drop(&mut self) {
            self.swap();
        }
    }
    let mut lent = Lent(context);
    lent.swap();
    function()
}
