//! Tells a slow call from a dead or frozen server, by asking the server something that costs it nothing.
//!
//! While a probe is unanswered no call goes out on the connection, so none is put at risk. If the probe stays
//! unanswered the connection is retired, and the calls that were held back go out on another.

use std::time::Duration;

use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use crate::alarm::{after, earlier, is_due};

/// After a caller has given up, this much silence brings a probe, which has [`QUICK_ANSWER`] to be answered.
const SILENCE_AFTER_GIVING_UP: Duration = Duration::from_millis(250);
/// The same, while unsent bytes would hold a probe up.
const SILENCE_WHILE_SENDING: Duration = Duration::from_secs(10);
const QUICK_ANSWER: Duration = Duration::from_millis(500);
/// A replica that owes a reply is probed after this much silence, as calls have somewhere else to go.
const SILENCE_OF_A_REPLICA: Duration = Duration::from_secs(1);

/// When a connection's server is probed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Probing {
    Never,
    AfterGivingUp,
    /// Also before the first call and at any silence. The server has this long to answer.
    Always(Duration),
}

pub(super) struct Prober {
    probing: Probing,
    received: u64,
    /// Since when a reply has been owed, with nothing heard.
    silent_since: Option<Instant>,
    /// Whether a caller has given up during this silence.
    has_given_up: bool,
    /// When the unanswered probe was sent, and how long it may take.
    unanswered: Option<(Instant, Duration)>,
}

/// What the connection has seen.
#[derive(Clone, Copy)]
pub(super) struct Traffic {
    /// All the bytes that the server has sent. Any byte is a sign of life.
    pub received: u64,
    pub is_sending: bool,
    /// Whether a caller has just given up on a call that was sent.
    pub gave_up: bool,
}

impl Prober {
    pub(super) fn new(probing: Probing) -> Self {
        Self { probing, received: 0, silent_since: None, has_given_up: false, unanswered: None }
    }

    /// Says whether to send a probe now. Fails, once, if a probe has stayed unanswered.
    #[inline]
    pub(super) fn poll(&mut self, now: Instant, traffic: Traffic) -> Result<bool> {
        if self.probing == Probing::Never {
            return Ok(false);
        }
        if self.received != traffic.received {
            *self = Self { received: traffic.received, ..Self::new(self.probing) };
        }
        self.has_given_up |= traffic.gave_up;
        if let Some((sent, limit)) = self.unanswered {
            if !is_due(after(sent, limit), now) {
                return Ok(false);
            }
            self.probing = Probing::Never;
            let message = format_args!("the server is silent, and did not answer a probe within {limit:?}");
            return Err(Error::of(ErrorKind::Disconnected, message));
        }
        let limit = match self.probing {
            _ if is_due(self.due_after_giving_up(traffic.is_sending), now) => QUICK_ANSWER,
            Probing::Always(limit) if self.received == 0 || is_due(self.due_for_replica(), now) => limit,
            _ => return Ok(false),
        };
        self.unanswered = Some((now, limit));
        Ok(true)
    }

    /// For a dialect that has no probe. Only a caller who gives up can then cast doubt on the server.
    pub(super) fn cannot_probe(&mut self) {
        self.probing = Probing::AfterGivingUp;
        self.unanswered = self.unanswered.filter(|_| self.has_given_up);
    }

    #[inline]
    pub(super) fn is_waiting(&self) -> bool {
        self.unanswered.is_some()
    }

    /// Notes whether the server owes a reply, and gives the time to poll again.
    #[inline]
    pub(super) fn next_poll(&mut self, now: Instant, is_owed: bool, is_sending: bool) -> Option<Instant> {
        if self.probing == Probing::Never {
            return None;
        }
        self.silent_since = is_owed.then(|| self.silent_since.unwrap_or(now));
        match self.unanswered {
            Some((sent, limit)) => after(sent, limit),
            None => earlier(self.due_after_giving_up(is_sending), self.due_for_replica()),
        }
    }

    fn due_after_giving_up(&self, is_sending: bool) -> Option<Instant> {
        let silence = if is_sending { SILENCE_WHILE_SENDING } else { SILENCE_AFTER_GIVING_UP };
        self.silent_since.filter(|_| self.has_given_up).map(|since| since + silence)
    }

    fn due_for_replica(&self) -> Option<Instant> {
        self.silent_since
            .filter(|_| matches!(self.probing, Probing::Always(_)))
            .map(|since| since + SILENCE_OF_A_REPLICA)
    }
}
