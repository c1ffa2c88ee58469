//! What `next.run` gives an `around_call` hook, on either side.

use std::any::Any;
use std::fmt;

/// The result of a call that has succeeded, for an `around_call` hook to return. It is good for that call only.
pub struct Reply(
    /// A client's result. A server keeps the result itself, so that no hook can send it to another caller.
    pub(crate) Option<Box<dyn Any + Send>>,
);

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
