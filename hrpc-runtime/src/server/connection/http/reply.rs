//! Results and errors as HTTP replies. Codes and statuses are those of the Connect protocol.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hrpc_core::glue::variant_of;
use hrpc_core::{Error, ErrorKind, class};
use hyper::StatusCode;
use hyper::body::{Frame, SizeHint};
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use serde_json::Value;

use super::lines::Lines;
use super::session::Session;
use crate::server::scheduler::SMALL;

pub(super) type Reply = hyper::Response<Body>;

pub(super) enum Body {
    Whole(Option<Bytes>),
    Lines(Box<Lines>),
}

/// An error, with all that its reply says besides.
pub(super) struct Failure {
    error: Error,
    code: &'static str,
    status: StatusCode,
    header: Option<(HeaderName, &'static str)>,
    /// How many bytes the Scheduler has charged for it.
    charged: usize,
}

type Code = (&'static str, StatusCode);

const INVALID_ARGUMENT: Code = ("invalid_argument", StatusCode::BAD_REQUEST);
const NOT_FOUND: Code = ("not_found", StatusCode::NOT_FOUND);
const PERMISSION_DENIED: Code = ("permission_denied", StatusCode::FORBIDDEN);
const UNIMPLEMENTED: Code = ("unimplemented", StatusCode::NOT_IMPLEMENTED);

pub(super) fn result(session: &Arc<Session>, json: Bytes, charged: usize) -> Reply {
    reply("application/json", Body::Whole(Some(Unsent::charge(session, json, charged))))
}

pub(super) fn stream(lines: Lines) -> Reply {
    reply("application/x-ndjson", Body::Lines(Box::new(lines)))
}

pub(super) fn health(session: &Arc<Session>) -> Result<Reply, Failure> {
    if !session.server.health.is_serving() {
        return Err(Error::busy("the server is not serving").into());
    }
    Ok(result(session, Bytes::from_static(br#"{"serving":true}"#), 0))
}

fn reply(content_type: &'static str, body: Body) -> Reply {
    let mut reply = Reply::new(body);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    // A reply may quote its caller, so no browser may take it for a page or a script.
    reply.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    reply
}

impl Failure {
    fn new(error: Error, (code, status): Code) -> Self {
        Self { error, code, status, header: None, charged: 0 }
    }

    /// For what the Handler gave. The method was found by then, so it is an argument that the server finds missing.
    pub(super) fn of_call(error: Error, charged: usize) -> Self {
        let lacks_argument = error.kind() == ErrorKind::UnknownMethod && error.remote().is_none();
        Self { charged, ..if lacks_argument { Self::new(error, INVALID_ARGUMENT) } else { error.into() } }
    }

    /// For a refusal of the whole connection.
    pub(super) fn closing(error: Error) -> Self {
        Self { header: Some((CONNECTION, "close")), ..error.into() }
    }

    pub(super) fn not_found(message: &str) -> Self {
        Self::new(Error::of(ErrorKind::UnknownProtocol, message), NOT_FOUND)
    }

    pub(super) fn wrong_method(allowed: &'static str) -> Self {
        let error = Error::of(ErrorKind::UnknownMethod, format_args!("this path takes only {allowed}"));
        Self { header: Some((ALLOW, allowed)), ..error.into() }.with_status(StatusCode::METHOD_NOT_ALLOWED)
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(super) fn into_reply(self, session: &Arc<Session>) -> Reply {
        let mut reply = result(session, self.to_json().into(), self.charged);
        *reply.status_mut() = self.status;
        reply.headers_mut().extend(self.header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        if let Some(pause) = self.error.retry_after() {
            let seconds = pause.as_secs().saturating_add((pause.subsec_nanos() > 0).into());
            reply.headers_mut().insert(RETRY_AFTER, seconds.into());
        }
        reply
    }

    /// The fields are JSON already. Through a `Value`, a large integer would lose its digits.
    pub(super) fn to_json(&self) -> String {
        let (code, message, may_have_run) = (self.code, Value::from(self.error.message()), self.error.may_have_run());
        let typed = variant_of(&self.error.clone().in_json()).map_or_else(String::new, |(variant, fields)| {
            let field =
                |(name, json): (String, Bytes)| format!("{}:{}", Value::from(name), String::from_utf8_lossy(&json));
            let fields = Vec::from_iter(fields.into_iter().map(field)).join(",");
            format!(r#","variant":{},"fields":{{{fields}}}"#, Value::from(variant))
        });
        format!(r#"{{"code":"{code}","message":{message},"may_have_run":{may_have_run}{typed}}}"#)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidData if error.may_have_run() => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
            ErrorKind::InvalidData => INVALID_ARGUMENT,
            ErrorKind::UnknownProtocol | ErrorKind::UnknownMethod => UNIMPLEMENTED,
            ErrorKind::VersionMismatch => ("failed_precondition", StatusCode::BAD_REQUEST),
            ErrorKind::Limit => ("resource_exhausted", StatusCode::TOO_MANY_REQUESTS),
            ErrorKind::Timeout => ("deadline_exceeded", StatusCode::GATEWAY_TIMEOUT),
            ErrorKind::Busy | ErrorKind::Standby => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
            // An `Authenticator` refuses with this class, and rules and hooks with another.
            ErrorKind::Unauthorized if error.class() == class::ACCESS_CONTROL => {
                ("unauthenticated", StatusCode::UNAUTHORIZED)
            }
            ErrorKind::Unauthorized => PERMISSION_DENIED,
            _ => match io::Error::from(error.clone()).kind() {
                io::ErrorKind::NotFound => NOT_FOUND,
                io::ErrorKind::AlreadyExists => ("already_exists", StatusCode::CONFLICT),
                io::ErrorKind::PermissionDenied => PERMISSION_DENIED,
                io::ErrorKind::InvalidInput => INVALID_ARGUMENT,
                _ => ("unknown", StatusCode::INTERNAL_SERVER_ERROR),
            },
        };
        Self::new(error, code)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready(bytes.take()),
            Self::Lines(lines) => lines.poll_chunk(cx),
        };
        next.map(|bytes| bytes.map(Frame::data).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Lines(_) => SizeHint::new(),
        }
    }
}

/// Bytes that count against `output_budget` until hyper has written and dropped them.
pub(super) struct Unsent {
    bytes: Bytes,
    session: Arc<Session>,
}

impl Unsent {
    /// The Scheduler has `charged` for some of `bytes` already.
    pub(super) fn charge(session: &Arc<Session>, bytes: Bytes, charged: usize) -> Bytes {
        if charged == 0 && bytes.len() <= SMALL {
            return bytes;
        }
        session.change_unsent(charged, bytes.len());
        session.state().progress.unsent += bytes.len();
        Bytes::from_owner(Self { bytes, session: session.clone() })
    }
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.session.state().progress.unsent -= self.bytes.len();
        self.session.change_unsent(self.bytes.len(), 0);
    }
}
