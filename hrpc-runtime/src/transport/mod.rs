//! How bytes get from a client to a server.

mod address;
mod connector;
mod list;
mod listener;
mod members;
mod memory;
mod peer;
mod single;
mod socket;
mod stream;
mod tcp;
#[cfg(feature = "tls")]
pub mod tls;
#[cfg(unix)]
mod unix;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod user_timeout;

pub use address::Address;
pub use connector::Connector;
pub(crate) use connector::Direct;
pub(crate) use list::{Failover, History, NESTED};
pub use listener::Listener;
pub(crate) use listener::{Binding, bind};
pub(crate) use members::Member;
pub use members::Members;
pub use peer::Peer;
pub(crate) use socket::Socket;
pub use stream::Stream;
