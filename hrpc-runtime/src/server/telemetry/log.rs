//! Warnings that a peer can cause, and so must not be able to flood.

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::lock;

const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u64 = 20;

#[derive(Default)]
pub(super) struct Log(Mutex<Option<Period>>);

struct Period {
    start: Instant,
    lines: u64,
}

impl Log {
    pub(super) fn warn(&self, line: fmt::Arguments<'_>) {
        match self.admit(Instant::now()) {
            None => {}
            Some(0) => tracing::warn!(target: "hrpc::server", "{line}"),
            Some(skipped) => tracing::warn!(target: "hrpc::server", "{line} ({skipped} warnings were left out)"),
        }
    }

    /// If a line may be written: how many were not since the last.
    fn admit(&self, now: Instant) -> Option<u64> {
        match &mut *lock(&self.0) {
            Some(period) if now < period.start + PERIOD => {
                period.lines += 1;
                (period.lines <= LINES_PER_PERIOD).then_some(0)
            }
            over => {
                let last = over.replace(Period { start: now, lines: 1 });
                Some(last.map_or(0, |last| last.lines.saturating_sub(LINES_PER_PERIOD)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_and_then_counted() {
        let (log, start) = (Log::default(), Instant::now());
        assert_eq!((0..1000).filter_map(|_| log.admit(start)).count(), 20);
        assert_eq!(log.admit(start + PERIOD), Some(980));
        assert_eq!(log.admit(start + PERIOD), Some(0));
    }
}
