//! A call's first poll, on its connection's task. Most calls end in it.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use futures_util::FutureExt;
use hrpc_core::Result;
use hrpc_core::dialect::{Response, Target};
use hrpc_core::payload::Payload;
use hrpc_core::protocol::Job;

use super::{Dispatcher, Handled, Request, RequestHeader};
use crate::server::context::{Context, within};
use crate::server::scheduler::Ticket;

/// The rest of a call, which needs a task.
pub(in crate::server) type Handling = Pin<Box<dyn Future<Output = Handled> + Send>>;

impl Dispatcher {
    /// As [`handle`](Self::handle), polled once. A call that needs none of the optional steps does without that
    /// future, which costs as much to build and move as a small method does to run.
    #[inline]
    pub(in crate::server) fn poll_first(
        self: Arc<Self>,
        request: Request,
        ticket: Ticket,
    ) -> ControlFlow<Handled, Handling> {
        if ticket.is_known() || self.has_optional_steps(&request) {
            return self.poll_handling(request, ticket);
        }
        let Request { header, context, mut payload, .. } = request;
        let mut context = Some(context);
        let start = || self.handler.telemetry.catching(|| self.start(&header, &mut payload, &ticket))?;
        let outcome = match within(&mut context, start) {
            Ok(Continue(job)) => return Continue(self.resume(header, context, job, ticket)),
            Ok(Break(response)) => Ok(response),
            Err(error) => Err(error),
        };
        Break(self.finish(header.route(), outcome, ticket))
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
        match poll_once(&mut handling) {
            Poll::Ready(handled) => Break(handled),
            Poll::Pending => Continue(handling),
        }
    }

    /// The access rules, decoding, and the method's first poll.
    #[inline]
    fn start(
        &self,
        header: &RequestHeader,
        payload: &mut Payload,
        ticket: &Ticket,
    ) -> Result<ControlFlow<Response, Job>> {
        self.authorize(header)?;
        let decoded = self.decode(header, payload, ticket).now_or_never();
        let (mut job, _) = decoded.expect("a call that starts at once is too small to be decoded on a thread")?;
        if let Job::Async(method) = &mut job
            && let Poll::Ready(result) = poll_once(method)
        {
            return self.respond(result).map(Break);
        }
        Ok(Continue(job))
    }

    #[inline(never)]
    fn resume(
        self: Arc<Self>,
        header: RequestHeader,
        mut context: Option<Context>,
        job: Job,
        ticket: Ticket,
    ) -> Handling {
        self.adopt(&header, &context, &ticket);
        Box::pin(async move {
            let outcome =
                self.in_context(&header, &mut context, &ticket, pin!(self.invoke(&header, job, &ticket))).await;
            self.finish(header.route(), outcome, ticket)
        })
    }
}

/// Nothing need be woken: a future that is pending gets a task, which polls it again.
#[inline]
fn poll_once<T>(future: &mut Pin<Box<dyn Future<Output = T> + Send>>) -> Poll<T> {
    future.as_mut().poll(&mut task::Context::from_waker(Waker::noop()))
}
