//! Whether a server wants calls: see [the manual](crate::manual::shutdown).

use crate::Result;

/// Every server answers this by itself. It is not listed, and no hook or ACL applies to it.
#[crate::protocol(name = "hrpc.Health", version = 1, crate = crate)]
pub trait Health {
    /// False after [`Server::set_serving(false)`](crate::Server::set_serving), and once shutdown has begun.
    #[rpc(idempotent)]
    async fn serving(&self) -> Result<bool>;
}
