//! What the requests of one connection share: its caller, its account, and the calls that nobody waits for any more.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll};

use hrpc_core::Result;
use hrpc_core::dialect::{Caller, Dialect};
use tokio::task::JoinSet;

use crate::lock;
use crate::server::access::Admitted;
use crate::server::connection::Acceptor;
use crate::server::connection::admission::UserPermit;
use crate::server::context::Origin;
use crate::server::departures::Departures;
use crate::server::handler::Dispatcher;
use crate::server::scheduler::Account;
use crate::server::telemetry::{Event, Refusal, Registration};
use crate::transport::Peer;

pub(super) struct Session {
    pub server: Arc<Acceptor>,
    pub peer: Peer,
    pub account: Arc<Account>,
    pub departures: Arc<Departures>,
    /// Whether the connection is within `max_connections`.
    has_permit: bool,
    /// Only the connection's task takes it. It is a lock because hyper owns the futures that share it.
    state: Mutex<State>,
}

pub(super) struct State {
    pub progress: Progress,
    /// Each gives how many bytes of its reply the account is charged for.
    pub abandoned: JoinSet<usize>,
    dispatcher: Arc<Dispatcher>,
    /// The revision of the rules that admitted the caller.
    revision: Option<u64>,
    is_registered: bool,
    user_permit: Option<UserPermit>,
}

/// What the timers go by.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub requests: u64,
    pub stage: Stage,
    /// The bytes of replies that the account is charged for.
    pub unsent: usize,
    pub is_admitted: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stage {
    /// Between two requests, or in the head of one.
    #[default]
    Idle,
    /// The peer owes the rest of a body.
    Receiving { holds_much: bool },
    /// The peer waits for the server.
    Working,
}

impl Session {
    pub(super) fn new(server: Arc<Acceptor>, peer: Peer, id: u64, has_permit: bool) -> Arc<Self> {
        let self_calls = Some((server.self_calls.clone(), id));
        let origin = Origin { peer: peer.clone(), self_calls, is_json: true, ..Origin::default() };
        let departures = origin.departures.clone();
        let state = Mutex::new(State {
            progress: Progress::default(),
            abandoned: JoinSet::new(),
            dispatcher: Dispatcher::new(server.handler.clone(), &Dialect::NATIVE, server.settings.limits, origin),
            revision: None,
            is_registered: false,
            user_permit: None,
        });
        Arc::new(Self {
            account: Account::open(server.scheduler.clone(), id),
            server,
            peer,
            departures,
            has_permit,
            state,
        })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn progress(&self) -> Progress {
        self.state().progress
    }

    pub(super) fn set_stage(&self, stage: Stage) {
        self.state().progress.stage = stage;
    }

    /// Replaces `from` bytes of the account's unsent replies by `to`.
    pub(super) fn change_unsent(&self, from: usize, to: usize) {
        self.account.change_unsent(from, to, 0);
    }

    pub(super) fn check_permit(&self) -> Result<()> {
        if self.has_permit {
            return Ok(());
        }
        Err(self.server.scheduler.refused(Refusal::Connections(self.server.settings.max_connections)))
    }

    /// The Handler for this caller. It is held against the rules at its first call, and again when they have changed.
    pub(super) async fn admit(&self) -> Result<Arc<Dispatcher>> {
        let Acceptor { gate, telemetry, settings, scheduler, .. } = &*self.server;
        let revision = gate.revision();
        let (known, is_first) = {
            let state = self.state();
            if state.revision == Some(revision) {
                return Ok(state.dispatcher.clone());
            }
            (state.dispatcher.clone(), state.revision.is_none())
        };
        let verdict = Box::pin(self.judge(None, is_first)).await;
        let Admitted { caller, permits } = verdict.inspect_err(|refusal| {
            telemetry.note(Event::Dismissed(refusal));
            self.server.report(&self.peer, refusal);
        })?;
        let origin =
            Origin { user: caller.user, authentication: caller.authentication, ..Origin::clone(&known.origin) };
        let mut state = self.state();
        if is_first {
            telemetry.note(Event::Admitted);
            if let Some(limit) = settings.max_connections_per_user {
                let permit = gate.user_permit(&origin, limit);
                state.user_permit = Some(permit.ok_or_else(|| scheduler.refused(Refusal::UserConnections(limit)))?);
            }
        }
        (state.revision, state.progress.is_admitted) = (Some(revision), true);
        state.dispatcher = known.admitted(origin, Ok(permits));
        Ok(state.dispatcher.clone())
    }

    /// What the authenticator and the rules say of a caller that names no user, and perhaps wants one `protocol`.
    pub(super) async fn judge(&self, protocol: Option<String>, is_counted: bool) -> Result<Admitted> {
        let anonymous = self.server.accepting.authenticator.admit_simple()?.identify(None)?;
        #[cfg_attr(not(feature = "tls"), allow(unused_mut))]
        let mut caller = Caller { protocol, ..anonymous };
        let policy = self.server.gate.policy();
        #[cfg(feature = "tls")]
        if let Some(policy) = &policy {
            policy.certify(&mut caller, &self.peer);
        }
        if is_counted {
            self.server.telemetry.note(Event::Identified(caller.authentication.method()));
        }
        match policy {
            Some(policy) => policy.admit(caller, self.peer.clone()).await,
            None => Admitted::without_rules(caller),
        }
    }

    /// Lists the caller once it is known, and frees the replies of abandoned calls.
    pub(super) fn end_turn(&self, cx: &mut Context<'_>, registration: &Registration) {
        let mut state = self.state();
        if state.progress.is_admitted && !std::mem::replace(&mut state.is_registered, true) {
            let origin = &state.dispatcher.origin;
            registration.set_user(origin.user.clone(), origin.is_proved());
        }
        while let Poll::Ready(Some(ended)) = state.abandoned.poll_join_next(cx) {
            self.change_unsent(ended.unwrap_or(0), 0);
        }
    }

    /// Frees what the connection holds, and gives the calls that still run.
    pub(super) fn close(&self) -> JoinSet<usize> {
        self.departures.all.raise();
        self.account.close(std::iter::empty());
        let mut state = self.state();
        state.user_permit = None;
        std::mem::take(&mut state.abandoned)
    }
}
