//! What a connection does when time passes: give up on a peer, show that it lives, see whether the peer does.

use std::task::Context;
use std::time::Duration;

use hrpc_core::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::stall::StallTimer;
use super::{Connection, Phase, handshake};
use crate::alarm::{Alarm, after, earlier, is_due};
use crate::server::settings::Settings;

/// What must move in each `stall_timeout`.
pub(super) const LEAST: u64 = 16 << 10;
/// What must arrive in a tenth of it, while others wait for the input that the peer holds.
pub(super) const LEAST_WANTED_INPUT: u64 = 256 << 10;
/// What must be read in a thirtieth of it, while others wait for the output that the peer holds. A third of the peer's
/// backlog will do too.
pub(super) const LEAST_WANTED_OUTPUT: u64 = 4 << 20;
/// How often a peer that is too slow for a busy server is looked at again, in case the server has become busy.
pub(super) const RECHECK: Duration = Duration::from_millis(250);
/// How often a peer that is not being read is looked after.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub(super) struct Timers {
    alarm: Alarm,
    /// When the handshake must be over, until it is.
    handshake: Option<Instant>,
    last_active: Instant,
    was_idle: bool,
    heartbeat: Option<Instant>,
    /// Since when the connection has been held back in every turn.
    held_since: Option<Instant>,
    input: [StallTimer; 2],
    output: [StallTimer; 2],
}

impl Timers {
    pub(super) fn new(settings: &Settings, accepted: Instant) -> Self {
        let (alarm, input, output) = Default::default();
        let handshake = after(accepted, settings.handshake_timeout);
        Self {
            alarm,
            handshake,
            last_active: accepted,
            was_idle: true,
            heartbeat: None,
            held_since: None,
            input,
            output,
        }
    }

    #[inline]
    pub(super) fn note_frame(&mut self, now: Instant, is_another_unfinished: bool) {
        self.last_active = now;
        if !is_another_unfinished {
            self.input.iter_mut().for_each(StallTimer::stop);
        }
    }

    /// Whether the connection has gone unread for so long that its peer may have cancelled calls, or left.
    pub(super) fn is_held_long(&self, now: Instant) -> bool {
        self.held_since.is_some_and(|since| now - since >= HEARTBEAT)
    }
}

impl Connection {
    /// Acts on what is due, and sets the alarm for the rest.
    pub(super) fn watch(&mut self, cx: &mut Context<'_>, is_held: bool) -> Result<()> {
        self.timers.held_since = self.timers.held_since.or(Some(self.now)).filter(|_| is_held);
        let mut next = earlier(self.watch_handshake(cx)?, self.watch_input(is_held)?);
        next = earlier(next, self.watch_output()?);
        next = earlier(next, self.watch_idleness(cx));
        next = earlier(next, self.beat(cx, is_held)?);
        if let Phase::ReadClosed { until } = self.phase {
            next = earlier(next, Some(until));
        }
        self.timers.alarm.wake_by(cx, next);
        Ok(())
    }

    /// A connection without a permit also gets only this long to make the call that is refused.
    fn watch_handshake(&mut self, cx: &mut Context<'_>) -> Result<Option<Instant>> {
        let due = self.timers.handshake.filter(|_| !(self.admission.is_admitted && self.admission.permit.is_ok()));
        if !is_due(due, self.now) {
            return Ok(due);
        }
        if !self.admission.is_admitted {
            return Err(handshake::too_slow(&self.server.settings));
        }
        self.timers.handshake = None;
        self.go_away();
        cx.waker().wake_by_ref();
        Ok(None)
    }

    fn watch_input(&mut self, is_held: bool) -> Result<Option<Instant>> {
        let is_awaited = self.is_in_frame() && !is_held;
        let ([stalled, slow], limit) = (&mut self.timers.input, self.server.settings.stall_timeout);
        if !is_awaited {
            self.timers.input.iter_mut().for_each(StallTimer::stop);
            return Ok(None);
        }
        let is_slow =
            self.reader.holds_much() && slow.is_late(self.now, self.socket.received, LEAST_WANTED_INPUT, limit / 10);
        if stalled.is_late(self.now, self.socket.received, LEAST, limit) {
            return Err(too_slow(format_args!("stalled in the middle of a frame (`stall_timeout` is {limit:?})")));
        }
        if is_slow && self.account.scheduler.is_input_wanted() {
            return Err(too_slow(format_args!("is slow to send a frame, while others wait for `input_budget`")));
        }
        Ok(earlier(stalled.due(), if is_slow { Some(self.now + RECHECK) } else { slow.due() }))
    }

    fn watch_output(&mut self) -> Result<Option<Instant>> {
        let ([stalled, slow], limit) = (&mut self.timers.output, self.server.settings.stall_timeout);
        if !self.socket.is_sending() {
            self.timers.output.iter_mut().for_each(StallTimer::stop);
            return Ok(None);
        }
        let least = self.responder.backlog().map(|backlog| LEAST_WANTED_OUTPUT.min(backlog / 3));
        if least.is_none() {
            slow.stop();
        }
        let is_slow = least.is_some_and(|least| slow.is_late(self.now, self.socket.sent, least, limit / 30));
        if stalled.is_late(self.now, self.socket.sent, LEAST, limit) {
            return Err(too_slow(format_args!("stalled in reading its replies (`stall_timeout` is {limit:?})")));
        }
        if is_slow && self.account.scheduler.is_output_wanted() {
            return Err(too_slow(format_args!("is slow to read its replies, which are past `output_budget`")));
        }
        Ok(earlier(stalled.due(), if is_slow { Some(self.now + RECHECK) } else { slow.due() }))
    }

    fn watch_idleness(&mut self, cx: &mut Context<'_>) -> Option<Instant> {
        let idle = self.phase == Phase::Serving && self.is_idle() && !self.is_in_frame();
        if !(std::mem::replace(&mut self.timers.was_idle, idle) && idle) {
            self.timers.last_active = self.now;
        }
        let due = after(self.timers.last_active, self.server.settings.idle_timeout).filter(|_| idle);
        if is_due(due, self.now) {
            self.go_away();
            cx.waker().wake_by_ref();
        }
        due
    }

    /// The client's pings are stuck behind a frame or a bound, and silence would pass for death. Its close is stuck too.
    fn beat(&mut self, cx: &mut Context<'_>, is_held: bool) -> Result<Option<Instant>> {
        if !(is_held || (self.admission.is_windowed && self.is_in_frame())) {
            self.timers.heartbeat = None;
            return Ok(None);
        }
        if self.timers.heartbeat.take_if(|due| *due <= self.now).is_some() && !self.socket.is_sending() {
            self.codec.write_heartbeat(&mut self.socket.wire.output);
            self.socket.check_peer(cx)?;
            cx.waker().wake_by_ref();
        }
        Ok(Some(*self.timers.heartbeat.get_or_insert(self.now + HEARTBEAT)))
    }

    fn is_in_frame(&self) -> bool {
        (self.socket.wire.is_in_message() || self.codec.awaits_calls())
            && !matches!(self.phase, Phase::ReadClosed { .. })
    }
}

pub(super) fn too_slow(how: std::fmt::Arguments<'_>) -> Error {
    Error::of(ErrorKind::Timeout, format_args!("the peer {how}"))
}
