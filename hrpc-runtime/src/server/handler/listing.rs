//! The service that lists a server's protocols.

use std::future::ready;
use std::sync::Arc;

use hrpc_core::catalog::Catalog;
use hrpc_core::engine::Msgpack;
use hrpc_core::glue::Arguments;
use hrpc_core::protocol::Job;
use hrpc_core::reader::Reader;
use hrpc_core::table::MethodId;
use hrpc_core::{Result, listing};

use super::service::Dispatch;

/// It is served like any other, so that authentication, hooks and bounds hold for it too.
pub(in crate::server) struct Listing(pub Arc<Catalog>);

impl Dispatch for Listing {
    fn dispatch(&self, _: MethodId, arguments: &mut Reader) -> Result<Job> {
        let writer = Arguments::<Msgpack>::begin(arguments, 0)?.end()?;
        Ok(Job::Async(Box::pin(ready(listing::encode(&self.0, writer).map(Into::into)))))
    }
}
