//! When an HTTP connection gives up on its peer. The settings mean what they do for any connection.

use std::task::Context;
use std::time::Duration;

use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::io::Traffic;
use super::session::{Session, Stage};
use crate::alarm::{Alarm, after, earlier, is_due};
use crate::server::connection::responder::{MOST_UNDER_WAY, time_for};
use crate::server::connection::stall::StallTimer;
use crate::server::connection::timers::{LEAST, LEAST_WANTED_INPUT, LEAST_WANTED_OUTPUT, RECHECK, too_slow};
use crate::server::scheduler::SMALL;

pub(super) struct Timers {
    alarm: Alarm,
    accepted: Instant,
    /// When the last request was over, and how many bytes had been received by then.
    idle_since: Option<(Instant, u64)>,
    /// When the first byte of a head that is not whole yet was seen.
    head_since: Option<Instant>,
    /// The number of the last request that was seen.
    request: u64,
    input: [StallTimer; 2],
    output: [StallTimer; 2],
    sent: u64,
    /// When all that was sent will have arrived, over the slowest link.
    delivered_by: Instant,
}

#[derive(PartialEq)]
pub(super) enum Due {
    Nothing,
    /// The connection should close, once it has answered the request that it has.
    Close,
}

impl Timers {
    pub(super) fn new(accepted: Instant) -> Self {
        let (alarm, input, output) = Default::default();
        let (idle_since, head_since) = (Some((accepted, 0)), Some(accepted));
        Self { alarm, accepted, idle_since, head_since, request: 0, input, output, sent: 0, delivered_by: accepted }
    }

    /// Fails if the peer is too slow, and sets the alarm for what is not due yet.
    pub(super) fn watch(&mut self, cx: &mut Context<'_>, session: &Session, traffic: &Traffic) -> Result<Due> {
        let (now, settings, progress) = (Instant::now(), &session.server.settings, session.progress());
        let scheduler = &session.server.scheduler;
        let (received, sent, limit) = (traffic.received(), traffic.sent(), settings.stall_timeout);
        let newly_sent = sent - std::mem::replace(&mut self.sent, sent);
        self.delivered_by = (self.delivered_by.max(now) + time_for(newly_sent)).min(now + time_for(MOST_UNDER_WAY));
        if std::mem::replace(&mut self.request, progress.requests) != progress.requests {
            (self.idle_since, self.head_since, self.input) = Default::default();
        }

        let mut next = None;
        if let Stage::Receiving { holds_much } = progress.stage {
            let wanted = holds_much.then_some((LEAST_WANTED_INPUT, limit / 10, scheduler.is_input_wanted()));
            next = check_pace(&mut self.input, now, received, limit, wanted, "sending a request's body")?;
        } else {
            self.input = Default::default();
        }
        if traffic.is_blocked() {
            let least = LEAST_WANTED_OUTPUT.min(progress.unsent as u64 / 3);
            let wanted = (progress.unsent > SMALL).then_some((least, limit / 30, scheduler.is_output_wanted()));
            next = earlier(next, check_pace(&mut self.output, now, sent, limit, wanted, "reading its replies")?);
        } else {
            self.output = Default::default();
        }

        // A stranger keeps its connection no longer than it would in any dialect.
        let mut close_at = after(self.accepted, settings.handshake_timeout).filter(|_| !progress.is_admitted);
        if progress.stage == Stage::Idle && !traffic.is_blocked() {
            let (since, received_then) = *self.idle_since.get_or_insert((now, received));
            close_at = earlier(close_at, after(since, settings.idle_timeout));
            // The start of a head may have come with the last request, so a close that is due starts this clock too.
            if received > received_then || is_due(close_at, now) {
                let due = after(*self.head_since.get_or_insert(now), settings.handshake_timeout);
                if is_due(due, now) {
                    let limit = settings.handshake_timeout;
                    let message = format!("the peer did not finish its headers (`handshake_timeout` is {limit:?})");
                    return Err(Error::of(ErrorKind::Timeout, message));
                }
                next = earlier(next, due);
            }
        }
        self.alarm.wake_by(cx, earlier(next, close_at.filter(|&time| time > now)));
        Ok(if is_due(close_at, now) { Due::Close } else { Due::Nothing })
    }

    /// How long what was written may still take to arrive.
    pub(super) fn delivery(&self) -> Duration {
        self.delivered_by.saturating_duration_since(Instant::now())
    }
}

/// Fails if the peer has stalled in `doing`, and gives when to look again. If it holds memory, `holding` has the bytes
/// that it must move, the period for them, and whether others wait for that memory.
fn check_pace(
    [stalled, slow]: &mut [StallTimer; 2],
    now: Instant,
    moved: u64,
    limit: Duration,
    holding: Option<(u64, Duration, bool)>,
    doing: &str,
) -> Result<Option<Instant>> {
    if stalled.is_late(now, moved, LEAST, limit) {
        return Err(too_slow(format_args!("stalled in {doing} (`stall_timeout` is {limit:?})")));
    }
    let Some((least, period, is_wanted)) = holding else {
        slow.stop();
        return Ok(stalled.due());
    };
    let is_slow = slow.is_late(now, moved, least, period);
    if is_slow && is_wanted {
        return Err(too_slow(format_args!("is slow in {doing}, while others wait for the memory that it holds")));
    }
    Ok(earlier(stalled.due(), if is_slow { Some(now + RECHECK) } else { slow.due() }))
}
