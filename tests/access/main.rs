//! Who may call what, and TLS.

mod acls;
mod bank;
mod changes;
mod conf;
mod groups;
mod proxy_users;
#[cfg(feature = "tls")]
mod tls;

use hrpc::{Error, ErrorKind, Result};

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, cause: &str) -> Error {
    let Err(error) = result else { panic!("it succeeded, in place of {cause:?}") };
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?} is not {cause:?}");
    error
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    assert_fails(result, ErrorKind::Unauthorized, cause);
}
