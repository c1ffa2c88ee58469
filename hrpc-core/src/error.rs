//! The one error type of calls, connections and settings.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::class;
use crate::dialect::hbase2;
use crate::printable::Printable;

/// How the message of a panic starts.
const PANICKED: &str = "the handler panicked: ";

/// The result of a remote call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// [`kind`](Self::kind) says what went wrong, [`remote`](Self::remote) what the server said, and
/// [`may_have_run`](Self::may_have_run) whether it is safe to call again. A handler makes one with
/// [`new`](Self::new) or [`other`](Self::other).
///
/// It displays on one line, with a peer's text escaped and shortened.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

/// What went wrong, in general terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The handler returned an error or panicked.
    Remote,
    /// The server does not serve the protocol.
    UnknownProtocol,
    /// The server's protocol has no such method, or none that takes these arguments.
    UnknownMethod,
    /// The server has another version of the protocol: see [`Error::version_mismatch`].
    VersionMismatch,
    /// A value cannot be written, or what arrived is not a value of the declared type.
    InvalidData,
    /// A size, a nesting depth or a memory budget was exceeded. The message names the limit.
    Limit,
    /// The call's deadline passed.
    Timeout,
    /// No connection could be opened.
    Connect,
    /// The connection was lost.
    Disconnected,
    /// The peer broke the rules of the dialect, or speaks something else altogether.
    Dialect,
    /// The server did not run the call, and asks for it again later.
    Busy,
    /// The server did not run the call, as it is not the active one.
    Standby,
    /// Authentication failed, or the user may not make this call.
    Unauthorized,
    /// The client was shut down.
    Stopped,
    /// An address, a setting or a protocol definition cannot be used.
    Config,
    /// Every attempt of a call with relocation failed. The message lists their causes.
    RetriesExhausted,
}

/// An exception as it travels: a Java class name and a message.
///
/// Both are the peer's own text. Escape them before printing, or display the [`Error`] instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteError {
    class: String,
    message: String,
    stack_trace: Option<String>,
}

/// The two versions of a protocol that did not match.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VersionMismatch {
    /// The protocol's name on the wire.
    pub protocol: String,
    /// The version that the client asked for.
    pub client: i64,
    /// The version that the server has; the highest, if it has several.
    pub server: i64,
}

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    /// Our own words. With `remote`, they only say where it happened.
    message: String,
    /// Where in the message the path of a value starts.
    path_at: Option<usize>,
    remote: Option<RemoteError>,
    /// The encoded fields of a derived exception.
    detail: Option<Bytes>,
    /// The same fields for a caller that speaks JSON. Whoever makes an error does not know who will get it.
    json_detail: Option<Bytes>,
    mismatch: Option<VersionMismatch>,
    /// Set if the server does not hold the region that the call is for.
    elsewhere: Option<Elsewhere>,
    /// HBase's flag: the exception is a `DoNotRetryIOException`.
    do_not_retry: bool,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    may_have_run: bool,
    /// It came out of a call, so a handler that returns it is passing it on.
    from_call: bool,
    is_listing: bool,
    /// No Java had a part in it, so a class that hrpc chose is left out of its text.
    is_from_rust: bool,
    retry_after: Option<Duration>,
}

#[derive(Clone)]
struct Elsewhere {
    /// `host:port`, if the server knows.
    new_server: Option<String>,
}

impl Error {
    /// An error for a handler to return, which Java sees as an exception of `class`.
    pub fn new(class: impl Into<String>, message: impl Into<String>) -> Self {
        let remote = RemoteError { class: class.into(), message: message.into(), stack_trace: None };
        let kind = class::kind_of(&remote.class);
        Self::of(kind, "").edit(|inner| {
            inner.may_have_run = !matches!(kind, ErrorKind::Standby | ErrorKind::Busy);
            inner.remote = Some(remote);
        })
    }

    /// An error for a handler to return, as a plain `java.io.IOException`.
    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(class::IO, message.to_string())
    }

    /// For a handler that has done nothing, because this server is not the active one. Clients fail over.
    pub fn standby(message: impl fmt::Display) -> Self {
        Self::new(class::STANDBY, message.to_string()).made_in_rust()
    }

    /// For a handler that has done nothing, and wants the call again later. Clients back off and retry.
    pub fn busy(message: impl fmt::Display) -> Self {
        Self::new(class::RETRIABLE, message.to_string()).made_in_rust()
    }

    /// For a hook or a handler that has done nothing, because the caller may not make this call.
    pub fn unauthorized(message: impl fmt::Display) -> Self {
        Self::new(class::AUTHORIZATION, message.to_string()).made_in_rust().with_may_have_run(false)
    }

    /// For a handler that has done nothing, because this server lacks the method. Callers get
    /// [`ErrorKind::UnknownMethod`], as if the protocol did not have it.
    pub fn unknown_method(message: impl fmt::Display) -> Self {
        Self::new(class::NO_SUCH_METHOD, message.to_string()).with_may_have_run(false)
    }

    /// For hand-written encodings: a value that cannot be written, or bytes that are no value.
    pub fn invalid_data(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::InvalidData, message)
    }

    /// Asks the client to wait at least `pause` before it repeats the call, as after [`busy`](Self::busy). If its
    /// deadline comes first, the call fails at once with this error. Native and HTTP carry it.
    #[must_use]
    pub fn with_retry_after(self, pause: Duration) -> Self {
        self.edit(|inner| inner.retry_after = Some(pause))
    }

    /// How long the server [asked](Self::with_retry_after) the caller to wait before a repeat.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The exception that the server sent, if the error is the server's answer.
    pub fn remote(&self) -> Option<&RemoteError> {
        self.0.remote.as_ref()
    }

    /// Whether the method may have started on a server. `false` is a guarantee; `true` is not.
    pub fn may_have_run(&self) -> bool {
        self.0.may_have_run
    }

    /// The protocol and both versions, if the kind is [`ErrorKind::VersionMismatch`] and the server named them.
    pub fn version_mismatch(&self) -> Option<&VersionMismatch> {
        self.0.mismatch.as_ref()
    }

    /// The `host:port` that a region has moved to, if the error is HBase 2's `RegionMovedException`.
    pub fn moved_to(&self) -> Option<&str> {
        self.0.elsewhere.as_ref()?.new_server.as_deref()
    }
}

#[doc(hidden)]
impl Error {
    /// An error of our own, about something that did not run.
    #[cold]
    pub fn of(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Inner {
            kind,
            message: message.to_string(),
            remote: None,
            detail: None,
            json_detail: None,
            mismatch: None,
            elsewhere: None,
            do_not_retry: false,
            source: None,
            may_have_run: false,
            from_call: false,
            path_at: None,
            is_listing: false,
            is_from_rust: false,
            retry_after: None,
        }))
    }

    /// An error whose `message` lists others as they display, and so is not shortened again.
    pub fn listing(kind: ErrorKind, message: String) -> Self {
        Self::of(kind, "").displayed_as(message)
    }

    /// The same error, whose whole text is a `message` as for [`listing`](Self::listing).
    pub fn displayed_as(self, message: String) -> Self {
        self.edit(|inner| (inner.message, inner.is_listing) = (message, true))
    }

    /// What the caller is told of a panic on the server.
    pub fn panicked(message: &str) -> Self {
        Self::new(class::RUNTIME, format!("{PANICKED}{message}")).made_in_rust()
    }

    /// Leaves its class out of its text, if that is one which hrpc chooses by itself.
    pub fn made_in_rust(self) -> Self {
        self.edit(|inner| inner.is_from_rust = true)
    }

    /// Whether it is `other` or a clone of it, unchanged.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The peer broke the dialect's rules.
    pub fn dialect(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Dialect, message)
    }

    pub fn mismatch(protocol: &str, client: i64, server: i64) -> Self {
        let message = format!("protocol {protocol} version mismatch (client = {client}, server = {server})");
        Self::of(ErrorKind::VersionMismatch, message).with_versions(protocol, client, server)
    }

    pub fn with_versions(self, protocol: &str, client: i64, server: i64) -> Self {
        self.edit(|inner| inner.mismatch = Some(VersionMismatch { protocol: protocol.to_owned(), client, server }))
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        self.edit(|inner| inner.kind = kind)
    }

    pub fn with_may_have_run(self, may_have_run: bool) -> Self {
        if self.0.may_have_run == may_have_run { self } else { self.edit(|inner| inner.may_have_run = may_have_run) }
    }

    /// Says that the call did not run, since its region is on another server.
    pub fn elsewhere(self, new_server: Option<String>) -> Self {
        self.edit(|inner| inner.elsewhere = Some(Elsewhere { new_server })).with_may_have_run(false)
    }

    pub fn with_do_not_retry(self, do_not_retry: bool) -> Self {
        self.edit(|inner| inner.do_not_retry = do_not_retry)
    }

    pub fn do_not_retry(&self) -> bool {
        self.0.do_not_retry
    }

    pub fn with_detail(self, detail: Bytes) -> Self {
        self.edit(|inner| inner.detail = Some(detail))
    }

    pub fn without_detail(self) -> Self {
        self.edit(|inner| (inner.detail, inner.json_detail) = (None, None))
    }

    pub fn with_json_detail(self, json_detail: Option<Bytes>) -> Self {
        self.edit(|inner| inner.json_detail = json_detail)
    }

    /// The error for a caller that speaks JSON, who could misread fields in any other engine.
    pub fn in_json(self) -> Self {
        self.edit(|inner| inner.detail = inner.json_detail.clone())
    }

    /// Keeps the whole text that Java sent, of which the message is the part before the first frame.
    pub fn with_stack_trace(self, stack_trace: String) -> Self {
        self.edit(|inner| {
            if let Some(remote) = &mut inner.remote {
                remote.stack_trace = Some(stack_trace);
            }
        })
    }

    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.edit(|inner| inner.source = Some(Arc::new(source)))
    }

    /// Says where it happened, in front of the message.
    pub fn context(self, context: impl fmt::Display) -> Self {
        self.edit(|inner| {
            let separator = if inner.message.is_empty() { "" } else { ": " };
            let before = inner.message.len();
            inner.message = format!("{context}{separator}{}", inner.message);
            inner.path_at = inner.path_at.map(|start| start + inner.message.len() - before);
        })
    }

    /// Says that the value at fault lies within `step`, such as `owner` or `[3]`. Steps add up to a path.
    #[cold]
    pub fn within(self, step: impl fmt::Display) -> Self {
        /// A longer path is shown by its end, so that the cause is not lost when the message is shortened.
        const LONGEST: usize = 160;
        let step = step.to_string();
        if step.is_empty() {
            return self;
        }
        let Some(start) = self.0.path_at else {
            return self.context(format_args!("at `{step}`")).edit(|inner| inner.path_at = Some("at `".len()));
        };
        self.edit(|inner| {
            let path = inner.message[start..].split("`: ").next().unwrap_or_default();
            let start_of_path = match path.chars().next() {
                Some('…') => return,
                _ if path.len() > LONGEST => "…".to_owned(),
                Some('[') => step,
                _ => step + ".",
            };
            inner.message.insert_str(start, &start_of_path);
        })
    }

    /// As [`within`](Self::within), if the fault is not in the whole of the value.
    pub fn with_root(self, name: &str) -> Self {
        if self.0.path_at.is_some() { self.within(name) } else { self }
    }

    /// Marks it as the outcome of a call.
    pub fn out_of_call(self) -> Self {
        self.edit(|inner| inner.from_call = true)
    }

    /// What the caller is told when a handler returns this error.
    ///
    /// The failure of a nested call must not pass for the outer call's own: its "standby" or "did not
    /// run" would have the caller repeat a handler that has already started.
    pub fn thrown(self) -> Self {
        match &self.0.remote {
            Some(_) if !self.0.from_call => self,
            Some(remote) if self.kind() == ErrorKind::Remote && self.0.elsewhere.is_none() => {
                Self::new(&remote.class, &remote.message)
            }
            _ => Self::other(self),
        }
    }

    /// What the caller is told when an `around_call` hook returns this error, and the method `may_have_run`.
    ///
    /// Java's dialects have no flag for that. Their clients go by the class, so one that invites a repeat is dropped.
    pub fn answered_by_hook(self, may_have_run: bool) -> Self {
        let error = if self.0.from_call { self.thrown() } else { self };
        let invites_repeat = !matches!(error.kind(), ErrorKind::Remote | ErrorKind::Unauthorized)
            || hbase2::exception::says_not_run(error.class());
        if may_have_run && invites_repeat {
            Self::other(error.message())
        } else {
            error.with_may_have_run(may_have_run)
        }
    }

    /// What the caller is told when a raw handler returns this error: the next server's answer, unchanged.
    pub fn forwarded(self) -> Self {
        if self.0.remote.is_some() { self } else { self.thrown() }
    }

    /// The class that it travels as.
    pub fn class(&self) -> &str {
        self.remote().map_or_else(|| class::of_kind(self.kind()), RemoteError::class)
    }

    /// The message that it travels with.
    pub fn message(&self) -> Cow<'_, str> {
        match &self.0.remote {
            Some(remote) => Cow::Borrowed(&remote.message),
            None => Cow::Owned(self.to_string()),
        }
    }

    pub fn detail(&self) -> Option<&Bytes> {
        self.0.detail.as_ref()
    }

    fn edit(mut self, change: impl FnOnce(&mut Inner)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

impl RemoteError {
    /// The Java class name, such as `java.io.FileNotFoundException`.
    pub fn class(&self) -> &str {
        &self.class
    }

    /// The exception's message, without the class name or stack trace that Java sends along.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The whole text that a Java server sent, if it held a stack trace.
    pub fn stack_trace(&self) -> Option<&str> {
        self.stack_trace.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Inner { message, remote, is_listing, is_from_rust, .. } = &*self.0;
        if *is_listing {
            return f.write_str(message);
        }
        write!(f, "{}", Printable(message))?;
        let Some(remote) = remote else { return Ok(()) };
        if !message.is_empty() {
            f.write_str(": ")?;
        }
        // These classes tell a reader nothing that their message does not.
        let is_left_out = match remote.class.as_str() {
            class::IO | class::NO_SUCH_METHOD | class::NO_SUCH_PROTOCOL | class::VERSION_MISMATCH => true,
            class::AUTHORIZATION | class::RETRIABLE | class::STANDBY => *is_from_rust,
            class::RUNTIME => *is_from_rust && remote.message.starts_with(PANICKED),
            _ => false,
        };
        match (remote.class.as_str(), remote.message.as_str()) {
            (class, "") => write!(f, "{}", Printable(class)),
            (_, message) if is_left_out => write!(f, "{}", Printable(message)),
            (class, message) => write!(f, "{}: {}", Printable(class), Printable(message)),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind())
            .field("message", &format_args!("\"{self}\""))
            .field("may_have_run", &self.may_have_run())
            .finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handlers_own_standby_did_not_run() {
        let thrown = Error::standby("not now").thrown();
        assert_eq!((thrown.kind(), thrown.may_have_run()), (ErrorKind::Standby, false));
    }

    #[test]
    fn a_nested_failure_becomes_a_remote_error_that_may_have_run() {
        for nested in [Error::standby("not now"), Error::of(ErrorKind::Connect, "refused"), Error::mismatch("P", 1, 2)]
        {
            let thrown = nested.out_of_call().thrown();
            assert_eq!((thrown.kind(), thrown.class(), thrown.may_have_run()), (ErrorKind::Remote, class::IO, true));
        }
    }

    #[test]
    fn a_nested_exception_keeps_its_class_but_not_its_fields() {
        let thrown = Error::new("a.B", "text").with_detail(Bytes::from_static(b"1")).out_of_call().thrown();
        assert_eq!((thrown.class(), &*thrown.message(), thrown.detail()), ("a.B", "text", None));
    }

    #[test]
    fn a_peers_text_is_escaped() {
        let error = Error::new("a.\rB", "one\ntwo").context("calling");
        assert_eq!(error.to_string(), r"calling: a.\rB: one\ntwo");
    }
}
