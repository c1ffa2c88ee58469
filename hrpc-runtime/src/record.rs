//! What is known of a call when it is over, on either side.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use hrpc_core::Error;
use hrpc_core::printable::Printable;
use hrpc_core::user::User;

use crate::transport::Peer;

/// A call that is over, as an `after_call` hook sees it.
///
/// It displays as one line of an audit log, with a peer's text quoted and escaped. Its methods give that text as it
/// came.
#[derive(Debug)]
pub struct CallRecord<'a> {
    pub(crate) user: Option<&'a User>,
    pub(crate) peer: &'a Peer,
    pub(crate) protocol: &'a str,
    pub(crate) method: &'a str,
    pub(crate) caller_context: Option<&'a str>,
    pub(crate) time_queued: Duration,
    pub(crate) time_running: Duration,
    pub(crate) argument_bytes: usize,
    pub(crate) result_bytes: usize,
    pub(crate) error: Option<&'a Error>,
}

pub(crate) type AfterCall = Arc<dyn Fn(&CallRecord<'_>) + Send + Sync>;

impl CallRecord<'_> {
    /// Who called, if the client named anyone.
    pub fn user(&self) -> Option<&User> {
        self.user
    }

    /// The other end of the connection. On a client it is that of the last attempt that was sent, and empty if none was.
    pub fn peer(&self) -> &Peer {
        self.peer
    }

    /// The protocol's name on the wire. It is `_OTHER` if the server has no such protocol or method.
    pub fn protocol(&self) -> &str {
        self.protocol
    }

    /// The method's name on the wire, or `_OTHER` as for [`protocol`](Self::protocol).
    pub fn method(&self) -> &str {
        self.method
    }

    /// Hadoop's caller context, if the caller set one.
    pub fn caller_context(&self) -> Option<&str> {
        self.caller_context
    }

    /// On a server, from the call's arrival to the start of its method. On a client, from the call to the sending of
    /// its last attempt.
    pub fn time_queued(&self) -> Duration {
        self.time_queued
    }

    /// From then to the outcome. It is zero for a call that got no further.
    pub fn time_running(&self) -> Duration {
        self.time_running
    }

    /// The size of the encoded arguments.
    pub fn argument_bytes(&self) -> usize {
        self.argument_bytes
    }

    /// The size of the encoded result, which is zero if the call failed.
    pub fn result_bytes(&self) -> usize {
        self.result_bytes
    }

    /// Why it failed, if it did.
    pub fn error(&self) -> Option<&Error> {
        self.error
    }

    /// Records are made in destructors and on a connection's task, and a hook's panic must end neither.
    pub(crate) fn deliver(&self, hooks: &[AfterCall]) {
        for hook in hooks {
            let _reported_by_the_panic_hook = crate::panics::catch(|| hook(self));
        }
    }
}

impl fmt::Display for CallRecord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |f: &mut fmt::Formatter<'_>, key, value: Option<&str>| match value {
            Some(value) => write!(f, " {key}={:?}", Printable(value).to_string()),
            None => Ok(()),
        };
        match self.error {
            None => f.write_str("outcome=Ok")?,
            Some(error) => write!(f, "outcome={:?}", error.kind())?,
        }
        text(f, "user", self.user.map(User::name))?;
        text(f, "via", self.user.and_then(User::real_name))?;
        text(f, "peer", Some(&self.peer.to_string()))?;
        text(f, "protocol", Some(self.protocol))?;
        text(f, "method", Some(self.method))?;
        let (queued, running) = (self.time_queued.as_micros(), self.time_running.as_micros());
        write!(f, " queued_us={queued} running_us={running}")?;
        write!(f, " argument_bytes={} result_bytes={}", self.argument_bytes, self.result_bytes)?;
        text(f, "context", self.caller_context)?;
        text(f, "error", self.error.map(Error::to_string).as_deref())
    }
}
