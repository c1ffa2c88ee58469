//! When a quiet connection is pinged, given up on, or closed as idle.

use std::time::Duration;

use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::builder::Settings;
use super::calls::Tally;
use crate::alarm::{after, earlier, is_due};
use crate::transport::Address;

pub(super) struct KeepAlive {
    ping_interval: Duration,
    /// Never, on a dialect that does not answer pings.
    ping_timeout: Duration,
    idle_timeout: Duration,
    received: u64,
    /// Since when no call has waited.
    idle_since: Option<Instant>,
    /// Since when a reply has been owed, with nothing heard or pinged. It runs on when callers give up:
    /// otherwise calls with short timeouts would keep a dead connection from ever being pinged.
    silent_since: Option<Instant>,
    unanswered_ping: Option<Instant>,
}

/// What is due next.
pub(super) enum Due {
    Wait(Option<Instant>),
    Ping,
    Idle,
}

impl KeepAlive {
    pub(super) fn new(settings: &Settings, answers_pings: bool, address: &Address) -> Self {
        Self {
            ping_interval: settings.ping_interval,
            ping_timeout: if answers_pings { settings.ping_timeout } else { Duration::MAX },
            idle_timeout: if address.is_stream() { Duration::MAX } else { settings.idle_timeout },
            received: 0,
            idle_since: None,
            silent_since: None,
            unanswered_ping: None,
        }
    }

    /// `received` counts all the bytes that the server has sent. Any byte is a sign of life.
    pub(super) fn poll(&mut self, now: Instant, calls: Tally, received: u64) -> Result<Due> {
        let is_busy = calls.waiting > 0;
        if std::mem::replace(&mut self.received, received) != received {
            (self.silent_since, self.unanswered_ping) = (None, None);
        }
        self.idle_since = (!is_busy).then(|| self.idle_since.unwrap_or(now));
        self.silent_since = (is_busy || calls.sent > 0).then(|| self.silent_since.unwrap_or(now));
        let dead_at = self.unanswered_ping.and_then(|sent| after(sent, self.ping_timeout));
        if is_due(dead_at, now) {
            let message =
                format_args!("the server did not answer a ping within the ping timeout of {:?}", self.ping_timeout);
            return Err(Error::of(ErrorKind::Disconnected, message));
        }
        let due = match self.idle_since {
            Some(since) => after(since, self.idle_timeout),
            None => self.silent_since.and_then(|since| after(since, self.ping_interval)),
        };
        Ok(match (is_due(due, now), is_busy) {
            (false, _) => Due::Wait(earlier(due, dead_at)),
            (true, false) => Due::Idle,
            (true, true) => {
                self.silent_since = Some(now);
                self.unanswered_ping.get_or_insert(now);
                Due::Ping
            }
        })
    }
}
