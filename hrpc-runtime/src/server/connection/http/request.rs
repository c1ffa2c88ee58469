//! What a request's line and headers ask for, and the checks that keep web pages from making calls.

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use hrpc_core::dialect::{Extras, Target};
use hrpc_core::engine::EngineKind;
use hrpc_core::{Error, ErrorKind, Result, listing};
use hyper::header::{AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE, HOST, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method, StatusCode};
use percent_encoding::percent_decode_str;

use super::reply::Failure;
use crate::server::handler::Handler;
use crate::server::settings::Settings;

const TIMEOUT: &str = "connect-timeout-ms";
const VERSION: &str = "hrpc-version";

pub(super) enum Asked<'a> {
    Health,
    Call(Named<'a>),
}

/// A method as the caller named it.
pub(super) struct Named<'a> {
    pub protocol: Cow<'a, str>,
    method: Cow<'a, str>,
    version: Option<i64>,
}

pub(super) fn read<'a>(head: &'a Parts, settings: &Settings) -> Result<Asked<'a>, Failure> {
    let (headers, path) = (&head.headers, head.uri.path());
    if headers.contains_key(ORIGIN) {
        return Err(Error::unauthorized("a request with an `Origin` comes from a web page, which may not call").into());
    }
    let is_get = [Method::GET, Method::HEAD].contains(&head.method);
    if path == "/healthz" {
        return if is_get { Ok(Asked::Health) } else { Err(Failure::wrong_method("GET, HEAD")) };
    }
    check_host(headers, settings)?;
    if path == "/" {
        let listing = Named { protocol: listing::PROTOCOL.into(), method: listing::METHOD.into(), version: None };
        return if is_get { Ok(Asked::Call(listing)) } else { Err(Failure::wrong_method("GET, HEAD")) };
    }
    let Some((protocol, method)) = path.strip_prefix('/').and_then(|path| path.rsplit_once('/')) else {
        return Err(Failure::not_found("a call is `POST /PROTOCOL/METHOD`, and `GET /` lists them"));
    };
    if head.method != Method::POST {
        return Err(Failure::wrong_method("POST"));
    }
    check_content(headers)?;
    let version = only(headers, VERSION)?
        .map(|text| text.parse().map_err(|_| Error::invalid_data(format_args!("`{VERSION}` must be a whole number"))));
    let decode = |name| percent_decode_str(name).decode_utf8_lossy();
    Ok(Asked::Call(Named { protocol: decode(protocol), method: decode(method), version: version.transpose()? }))
}

impl Named<'_> {
    pub(super) fn find(&self, handler: &Handler) -> Result<Target> {
        let (Self { protocol, method, version }, catalog) = (self, &handler.catalog);
        let refusal = |why: &str| {
            Error::of(ErrorKind::UnknownMethod, format_args!("{protocol}.{method} cannot be called over HTTP: {why}"))
        };
        let explain = |error: Error| {
            let served = catalog.entries().iter().find(|entry| entry.table.name == *protocol);
            match served.map(|entry| entry.table.engine) {
                Some(engine) if !engine.is_serde() => refusal(&format!("its engine is {engine}")),
                _ if catalog.takes_raw && error.kind() != ErrorKind::VersionMismatch => {
                    refusal("the server has no such method, and raw calls are not taken")
                }
                _ => error,
            }
        };
        let entry = match *version {
            Some(version) => catalog.exact(EngineKind::Json, protocol, version),
            None => catalog.newest(EngineKind::Json, protocol),
        };
        let entry = entry.map_err(explain)?;
        let routes = catalog.routes(entry, method).map_err(explain)?;
        if handler.is_per_connection(entry) {
            return Err(refusal("its service is `per_connection`, and a proxy may share a connection between users"));
        }
        let method = catalog.method(routes[0]);
        if let Some(stream) = method.streams.parameter {
            return Err(refusal(&format!("its argument `{}` is a stream", method.parameters[stream].0)));
        }
        Ok(Target::Methods(routes))
    }
}

pub(super) fn timeout(headers: &HeaderMap) -> Result<Option<Duration>> {
    let Some(text) = only(headers, TIMEOUT)? else { return Ok(None) };
    match text.parse() {
        Ok(milliseconds @ 1..) if text.len() <= 10 => Ok(Some(Duration::from_millis(milliseconds))),
        _ => Err(Error::invalid_data(format_args!("`{TIMEOUT}` must be a positive number of at most 10 digits"))),
    }
}

pub(super) fn metadata(headers: &HeaderMap) -> Result<Extras> {
    let mut metadata = Vec::with_capacity(headers.len());
    for (name, value) in headers {
        let value = str::from_utf8(value.as_bytes())
            .map_err(|_| Error::invalid_data(format_args!("the header `{name}` is not UTF-8")))?;
        metadata.push((name.as_str().to_owned(), value.to_owned()));
    }
    Ok(Extras { metadata, ..Extras::default() })
}

/// A page can make its own name resolve to this server, and then pass for the same origin. TLS would show that up.
fn check_host(headers: &HeaderMap, settings: &Settings) -> Result<()> {
    #[cfg(feature = "tls")]
    if settings.tls.is_some() {
        return Ok(());
    }
    let given = only(headers, HOST)?.unwrap_or_default();
    let is_ours = |host: &str| {
        let is_named = |name: &str| host.trim_end_matches('.').eq_ignore_ascii_case(name.trim_end_matches('.'));
        let in_brackets = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        host.parse::<Ipv4Addr>().is_ok()
            || in_brackets.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
            || is_named("localhost")
            || settings.http_hosts.iter().any(|name| is_named(name))
    };
    if !given.contains('@') && given.parse::<Authority>().is_ok_and(|authority| is_ours(authority.host())) {
        return Ok(());
    }
    Err(Error::of(
        ErrorKind::Unauthorized,
        format_args!("`Host` must be an IP address, `localhost` or a name given to `http_host`, and is \"{given}\""),
    ))
}

/// A page may send a form or plain text to any server without asking, but not JSON.
fn check_content(headers: &HeaderMap) -> Result<(), Failure> {
    let mut parts = only(headers, CONTENT_TYPE)?.unwrap_or_default().split(';').map(str::trim);
    let is_json = parts.next().is_some_and(|media_type| media_type.eq_ignore_ascii_case("application/json"));
    let is_other_charset = |(name, value): (&str, &str)| {
        name.eq_ignore_ascii_case("charset") && !value.trim_matches('"').eq_ignore_ascii_case("utf-8")
    };
    if !is_json || parts.filter_map(|parameter| parameter.split_once('=')).any(is_other_charset) {
        let error = Error::invalid_data("`Content-Type` must be `application/json`, in UTF-8");
        return Err(Failure::from(error).with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
    }
    if only(headers, CONTENT_ENCODING)?.is_some_and(|coding| !coding.eq_ignore_ascii_case("identity")) {
        return Err(
            Error::of(ErrorKind::UnknownMethod, "the only `Content-Encoding` that is taken is `identity`").into()
        );
    }
    Ok(())
}

/// The value of a header that may be given once.
fn only(headers: &HeaderMap, name: impl AsHeaderName + AsRef<str> + Clone) -> Result<Option<&str>> {
    let mut values = headers.get_all(name.clone()).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(Error::invalid_data(format_args!("the header `{}` must be given once, in ASCII", name.as_ref()))),
    }
}
