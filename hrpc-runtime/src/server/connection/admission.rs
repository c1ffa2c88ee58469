//! Who may call on a connection: authentication's blocking steps, the access rules, and the bounds on connections.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use hrpc_core::Result;
use hrpc_core::dialect::Caller;
use hrpc_core::security::mechanism::Blocking;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Connection;
use crate::lock;
use crate::server::access::{Admitted, Policy};
use crate::server::context::Origin;
use crate::server::telemetry::{Event, Refusal};

/// Strangers cause the steps of authentication, and must not take the threads that handlers need.
const STEP_THREADS: usize = 16;

/// What all connections of a server are admitted by.
pub(in crate::server) struct Gate {
    policy: Mutex<Option<Arc<Policy>>>,
    /// Counts the changes of `policy`, so that a connection can see one without the lock.
    revision: AtomicU64,
    step_threads: Arc<Semaphore>,
    /// How many connections each user has, by whether the name was proved and the name.
    users: Mutex<HashMap<UserName, usize>>,
}

type Step = Pin<Box<dyn Future<Output = Option<Result<Admitted>>> + Send>>;
type UserName = (bool, Option<String>);

/// One connection's way through the gate.
pub(super) struct Admission {
    /// Until this has ended, the codec is not read. It gives the verdict on the caller, if it was the last step.
    step: Option<Step>,
    /// The caller as it presented itself, and the revision of the rules that it was last held against.
    caller: Option<Box<(Caller, u64)>>,
    pub is_admitted: bool,
    /// Whether the client was told the window, and sends pings that need an answer.
    pub is_windowed: bool,
    /// Its place among the connections that are served, or why it has none.
    pub permit: Result<OwnedSemaphorePermit, Refusal>,
    user_permit: Option<UserPermit>,
}

pub(super) struct UserPermit(Arc<Gate>, UserName);

impl Gate {
    pub(in crate::server) fn new(policy: Option<Arc<Policy>>) -> Arc<Self> {
        let (revision, users) = Default::default();
        Arc::new(Self {
            policy: Mutex::new(policy),
            revision,
            step_threads: Arc::new(Semaphore::new(STEP_THREADS)),
            users,
        })
    }

    pub(in crate::server) fn set_policy(&self, policy: Arc<Policy>) {
        let _replaced = lock(&self.policy).replace(policy);
        self.revision.fetch_add(1, Ordering::Release);
    }

    /// Read it before the [`policy`](Self::policy), or a change between the two would be missed.
    #[inline]
    pub(super) fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    pub(super) fn policy(&self) -> Option<Arc<Policy>> {
        lock(&self.policy).clone()
    }

    pub(super) fn user_permit(self: &Arc<Self>, origin: &Origin, limit: usize) -> Option<UserPermit> {
        let user = (origin.is_proved(), origin.user.as_ref().map(|user| user.name().to_owned()));
        let mut users = lock(&self.users);
        (users.get(&user).copied().unwrap_or(0) < limit).then(|| {
            *users.entry(user.clone()).or_default() += 1;
            UserPermit(self.clone(), user)
        })
    }
}

impl Drop for UserPermit {
    fn drop(&mut self) {
        let mut users = lock(&self.0.users);
        if let Some((user, count @ 2..)) = users.remove_entry(&self.1) {
            users.insert(user, count - 1);
        }
    }
}

impl Admission {
    pub(super) fn new(permit: Result<OwnedSemaphorePermit, Refusal>) -> Self {
        Self { step: None, caller: None, is_admitted: false, is_windowed: false, permit, user_permit: None }
    }
}

impl Connection {
    /// Ready when the codec may be read. After the rules have changed, that is when they have been applied again.
    #[inline]
    pub(super) fn poll_admission(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            if let Some(step) = &mut self.admission.step {
                let verdict = ready!(step.as_mut().poll(cx));
                self.admission.step = None;
                verdict.into_iter().for_each(|verdict| self.apply(verdict));
            }
            let revision = self.server.gate.revision();
            match self.admission.caller.as_deref() {
                Some((caller, known)) if *known != revision && self.admission.is_admitted => {
                    self.authorize(caller.clone())
                }
                _ => return Poll::Ready(()),
            }
        }
    }

    /// Runs a step of authentication off the async threads. Dropping the connection withdraws it.
    pub(super) fn authenticate(&mut self, work: Blocking) {
        let threads = self.server.gate.step_threads.clone();
        self.admission.step = Some(Box::pin(async move {
            let permit = threads.acquire_owned().await;
            let step = tokio::task::spawn_blocking(move || {
                work.run();
                drop(permit);
            });
            // The codec finds out by itself that a step has panicked.
            let _ = step.await;
            None
        }));
    }

    /// Holds `caller` against the rules, or starts the step that will.
    #[cfg_attr(not(feature = "tls"), allow(unused_mut))]
    pub(super) fn authorize(&mut self, mut caller: Caller) {
        let gate = &self.server.gate;
        self.admission.caller = Some(Box::new((caller.clone(), gate.revision())));
        let (policy, peer) = (gate.policy(), self.socket.peer().clone());
        #[cfg(feature = "tls")]
        if let Some(policy) = &policy {
            policy.certify(&mut caller, &peer);
        }
        if !self.admission.is_admitted {
            self.server.telemetry.note(Event::Identified(caller.authentication.method()));
        }
        match policy {
            Some(policy) => self.admission.step = Some(Box::pin(async move { Some(policy.admit(caller, peer).await) })),
            None => self.apply(Admitted::without_rules(caller)),
        }
    }

    fn apply(&mut self, verdict: Result<Admitted>) {
        let origin = Origin::clone(&self.dispatcher.origin);
        let Admitted { caller, permits } = match verdict {
            Ok(admitted) => admitted,
            // It may have calls in flight, so it stays open and its further calls are refused.
            Err(refusal) if self.admission.is_admitted => {
                return self.dispatcher = self.dispatcher.admitted(origin, Err(refusal));
            }
            Err(refusal) => return self.codec.refuse(refusal),
        };
        let origin = Origin { user: caller.user, authentication: caller.authentication, ..origin };
        self.registration.set_user(origin.user.clone(), origin.is_proved());
        if !self.admission.is_admitted {
            (self.admission.is_admitted, self.admission.is_windowed) = (true, caller.windowed);
            self.server.telemetry.note(Event::Admitted);
            self.count_for_user(&origin);
        }
        self.dispatcher = self.dispatcher.admitted(origin, Ok(permits));
    }

    fn count_for_user(&mut self, origin: &Origin) {
        let Some(limit) = self.server.settings.max_connections_per_user.filter(|_| self.admission.permit.is_ok())
        else {
            return;
        };
        self.admission.user_permit = self.server.gate.user_permit(origin, limit);
        if self.admission.user_permit.is_none() {
            self.admission.permit = Err(Refusal::UserConnections(limit));
        }
    }
}
