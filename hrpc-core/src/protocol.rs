//! What `#[protocol]` implements for a trait, so that a client and a server can use it.

use std::pin::Pin;
use std::sync::Arc;

use crate::Result;
use crate::payload::Payload;
use crate::reader::Reader;
use crate::table::{MethodId, Table};

/// A trait marked `#[protocol]`, named as `dyn Trait`. Only the macro implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a protocol",
    note = "put `#[hrpc::protocol(version = 1)]` on the trait, and name it as `dyn Trait`"
)]
pub trait Protocol: Send + Sync + 'static {
    /// Builds its method table.
    #[doc(hidden)]
    fn describe() -> Table;

    /// Decodes the arguments of `method`, and binds them to `service`. The method itself does not start yet.
    #[doc(hidden)]
    fn dispatch(service: &Arc<Self>, method: MethodId, arguments: &mut Reader) -> Result<Job>;

    /// Whether it declares or inherits `method`.
    #[doc(hidden)]
    fn includes(method: MethodId) -> bool {
        method.is_of::<Self>()
    }
}

/// Implemented by `dyn Trait` for every `S: Trait`.
#[doc(hidden)]
pub trait Implements<S>: Protocol {
    /// Puts `service` behind the trait.
    fn erase(service: S) -> Arc<Self>;
}

/// A call that is ready to run. It gives the encoded result, or the error to send: a handler's own has
/// been through [`Error::thrown`](crate::Error::thrown).
#[expect(clippy::exhaustive_enums, reason = "internal")]
pub enum Job {
    /// Of an `async fn`.
    Async(Pin<Box<dyn Future<Output = Result<Payload>> + Send>>),
    /// Of a plain `fn`, which needs a thread.
    Blocking(Box<dyn FnOnce() -> Result<Payload> + Send>),
}
