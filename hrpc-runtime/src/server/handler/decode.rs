//! From a request's bytes to a method that is ready to run.

use hrpc_core::catalog::Route;
use hrpc_core::dialect::Target;
use hrpc_core::payload::Payload;
use hrpc_core::protocol::Job;
use hrpc_core::reader::Reader;
use hrpc_core::table::MethodId;
use hrpc_core::{Error, ErrorKind, Result};

use super::service::Dispatch;
use super::{Dispatcher, MethodStats, RequestHeader};
use crate::server::scheduler::Ticket;
use crate::server::telemetry::Subject;

/// Arguments of this size can take tens of milliseconds to decode, which is too long for a worker.
const ON_THREAD: usize = 2 << 20;
/// What such arguments are charged for each byte until they are decoded, at the least. It keeps those threads few.
const ON_THREAD_EXPANSION: usize = 8;

pub(super) fn expected_expansion(stats: &MethodStats, bytes: usize) -> usize {
    let least = if bytes >= ON_THREAD { ON_THREAD_EXPANSION } else { 0 };
    bytes.saturating_mul(stats.expansion_per_byte().max(least))
}

impl Dispatcher {
    /// Gives the job, and its method unless the call is raw.
    pub(super) async fn decode(
        &self,
        header: &RequestHeader,
        payload: &mut Payload,
        ticket: &Ticket,
    ) -> Result<(Job, Option<Route>)> {
        let routes = match &header.target {
            Target::Methods(routes) => routes,
            Target::Raw(target) => {
                ticket.set_expansion(0);
                return Ok((
                    self.handler.services.raw_job(target, std::mem::take(payload)).ok_or_else(no_such_method)?,
                    None,
                ));
            }
        };
        let (catalog, bytes, mut refusal) = (&self.handler.catalog, payload.len(), None);
        // Overloads share a name: the one that is meant is the one whose parameters match.
        for (index, &route) in routes.iter().enumerate() {
            let service =
                self.own_services.get(&self.handler.services, catalog.entries()[route.entry].service, &self.origin);
            let payload = if index + 1 == routes.len() { std::mem::take(payload) } else { payload.clone() };
            let (method, arguments) = (catalog.method(route).id, Reader::of_payload(payload, self.format.clone()));
            let arguments = if self.origin.is_json { arguments.in_json() } else { arguments };
            let decoded = if bytes < ON_THREAD {
                bind(&**service, method, arguments)
            } else {
                let service = service.clone();
                Box::pin(self.on_thread(move || bind(&*service, method, arguments))).await?
            };
            let (job, decoded_bytes) = match decoded {
                Err(error) if error.kind() == ErrorKind::UnknownMethod => {
                    refusal = Some(error);
                    continue;
                }
                decoded => decoded?,
            };
            // Where a dialect names no protocol, only the arguments have told which service is meant.
            if let Ok(Some(permits)) = &self.permits {
                permits.check_route(route)?;
            }
            let expansion = decoded_bytes.saturating_sub(bytes);
            self.handler.stats(header.route()).note_expansion(bytes, expansion);
            ticket.set_expansion(expansion);
            if index > 0 {
                header.trace.iter().for_each(|trace| trace.set_subject(Subject::Method(route)));
            }
            return Ok((job, Some(route)));
        }
        Err(refusal.unwrap_or_else(no_such_method))
    }
}

/// Gives the job, and how much memory its arguments take.
#[inline]
fn bind(service: &dyn Dispatch, method: MethodId, mut arguments: Reader) -> Result<(Job, usize)> {
    Ok((service.dispatch(method, &mut arguments)?, arguments.charged()))
}

fn no_such_method() -> Error {
    Error::of(ErrorKind::UnknownMethod, "the server has no such method")
}
