//! Takes a request's body as far as the Scheduler allows.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use bytes::Bytes;
use hrpc_core::{Error, Result};
use hyper::body::{Body, Incoming};

use super::session::{Session, Stage};
use crate::server::connection::reader::next_step;
use crate::server::scheduler::{Hold, SMALL, UserKey, Want};
use crate::server::telemetry::{Bound, Refusal};

/// The charge for a body that is arriving. Drop it once the call is charged in its place.
pub(super) struct Arriving<'a> {
    session: &'a Session,
    user: UserKey,
    charged: usize,
    has_asked: bool,
}

impl<'a> Arriving<'a> {
    pub(super) fn new(session: &'a Session, user: UserKey) -> Self {
        Self { session, user, charged: 0, has_asked: false }
    }

    pub(super) async fn read(&mut self, mut body: Incoming) -> Result<Bytes> {
        let limits = self.session.server.settings.limits;
        let declared = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        limits.check_frame(declared.unwrap_or(0))?;
        let mut bytes = Vec::new();
        while !body.is_end_stream() {
            if bytes.len() >= self.charged.max(SMALL) {
                self.grow(bytes.len(), declared).await?;
                bytes.reserve_exact(self.charged.saturating_sub(bytes.len()));
            }
            self.session.set_stage(Stage::Receiving { holds_much: self.charged > SMALL });
            let frame = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await;
            self.session.set_stage(Stage::Working);
            let Some(frame) = frame else { break };
            let frame = frame.map_err(|error| Error::invalid_data(format_args!("the body is broken: {error}")))?;
            if let Some(data) = frame.data_ref() {
                limits.check_frame(bytes.len() + data.len())?;
                bytes.extend_from_slice(data);
            }
        }
        // The call is charged for its length, so a chunked body must not keep the room that it did not fill.
        bytes.shrink_to_fit();
        Ok(bytes.into())
    }

    /// Waits for room beyond the `buffered` bytes.
    async fn grow(&mut self, buffered: usize, declared: Option<usize>) -> Result<()> {
        let bytes = next_step(buffered).min(declared.unwrap_or(usize::MAX));
        let (want, account) =
            (Want::Room { user: self.user, bytes, whole: declared.unwrap_or(bytes) }, &self.session.account);
        self.has_asked = true;
        let room = poll_fn(|cx| match account.poll_read(want, cx.waker()) {
            Ok(charged) => Poll::Ready(Ok(charged)),
            Err(Hold::For(_)) => Poll::Pending,
            Err(Hold::Refused) => Poll::Ready(Err(account.scheduler.refused(Refusal::Deadlock(Bound::Input)))),
        });
        self.charged = room.await?;
        Ok(())
    }
}

impl Drop for Arriving<'_> {
    fn drop(&mut self) {
        if self.has_asked {
            self.session.account.stop_reading();
        }
    }
}
