//! A call's first poll, on its connection's task. Most calls end in it.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use hrpc_core::Result;
use hrpc_core::dialect::{Response, Target};
use hrpc_core::payload::Payload;
use hrpc_core::protocol::Job;

use super::{Dispatcher, Handled, Request, RequestHeader};
use crate::server::context::within;
use crate::server::scheduler::Ticket;

/// The rest of a call, which needs a task.
pub(in crate::server) type Handling = Pin<Box<dyn Future<Output = Handled> + Send>>;

impl Dispatcher {
    /// As [`handle`](Self::handle), polled once, for the call that it takes out of `place`.
    ///
    /// One that needs none of the optional steps does without that future, and its request is not moved. Building and
    /// moving them costs as much as a small method does.
    #[inline]
    pub(in crate::server) fn poll_first(
        self: &Arc<Self>,
        place: &mut Option<(Request, Ticket)>,
    ) -> ControlFlow<Handled, Handling> {
        let mut job = None;
        if let Some((request, ticket)) = place
            && !ticket.is_known()
            && !self.has_optional_steps(request)
        {
            let Request { header, context, payload, .. } = request;
            let start = || self.handler.telemetry.catching(|| self.start(header, payload, ticket, &mut job))?;
            if let Some(outcome) = within(&mut Some(context.clone()), start).transpose() {
                let handled = self.finish(header.route(), outcome, ticket);
                *place = None;
                return Break(handled);
            }
        }
        let (request, ticket) = place.take().expect("the caller has put a call there");
        match job {
            Some(job) => Continue(self.clone().resume(request, job, ticket)),
            None => self.clone().poll_handling(request, ticket),
        }
    }

    /// Kept out of line, so that the future takes no room on the stack of the connection's loop.
    #[inline(never)]
    pub(in crate::server) fn handle_boxed(self: Arc<Self>, request: Request, ticket: Ticket) -> Handling {
        Box::pin(self.handle(request, ticket))
    }

    #[inline]
    fn has_optional_steps(&self, Request { header, context, stop, .. }: &Request) -> bool {
        let Target::Methods(routes) = &header.target else { return true };
        let is_cached = |&route| self.is_cached(Some(self.handler.catalog.method(route)));
        stop.is_some()
            || header.trace.is_some()
            || self.handler.hooks.may_wait()
            || self.handler.is_probe(&header.target)
            || (context.ids().is_some() && routes.iter().any(is_cached))
    }

    fn poll_handling(self: Arc<Self>, request: Request, ticket: Ticket) -> ControlFlow<Handled, Handling> {
        let mut handling = self.handle_boxed(request, ticket);
        match poll_once(handling.as_mut()) {
            Poll::Ready(handled) => Break(handled),
            Poll::Pending => Continue(handling),
        }
    }

    /// The access rules, decoding, and the method's first poll. If that gives no response, it leaves the `pending` job.
    #[inline]
    fn start(
        &self,
        header: &RequestHeader,
        payload: &mut Payload,
        ticket: &Ticket,
        pending: &mut Option<Job>,
    ) -> Result<Option<Response>> {
        self.authorize(header)?;
        let Poll::Ready(decoded) = poll_once(pin!(self.decode(header, payload, ticket))) else {
            unreachable!("a call that starts at once is too small to be decoded on a thread")
        };
        let (mut job, _) = decoded?;
        if let Job::Async(method) = &mut job
            && let Poll::Ready(result) = poll_once(method.as_mut())
        {
            return self.respond(result).map(Some);
        }
        *pending = Some(job);
        Ok(None)
    }

    #[inline(never)]
    fn resume(self: Arc<Self>, Request { header, context, .. }: Request, job: Job, mut ticket: Ticket) -> Handling {
        let mut context = Some(context);
        self.adopt(&header, &context, &ticket);
        Box::pin(async move {
            let outcome =
                self.in_context(&header, &mut context, &ticket, pin!(self.invoke(&header, job, &ticket))).await;
            self.finish(header.route(), outcome, &mut ticket)
        })
    }
}

/// Nothing need be woken: a future that is pending gets a task, which polls it again.
#[inline(always)]
fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut task::Context::from_waker(Waker::noop()))
}
