//! Authentication, as far as it needs neither Java nor a KDC.

mod admission;
mod bench;
mod delegation;
#[path = "../support/impostor.rs"]
mod impostor;
mod impostors;
mod names;
mod recorded;
mod secrets;
mod shared_token;
mod tampering;
#[path = "../support/tap.rs"]
mod tap;
mod token_files;
#[path = "../support/vectors.rs"]
mod vectors;

#[track_caller]
fn assert_fails<T>(result: hrpc::Result<T>, cause: &str) -> hrpc::Error {
    let Err(error) = result else { panic!("it succeeded, in place of {cause:?}") };
    assert!(error.to_string().contains(cause), "{error}");
    error
}

#[track_caller]
fn assert_refused<T>(result: hrpc::Result<T>, cause: &str) {
    let error = assert_fails(result, cause);
    assert_eq!((error.kind(), error.may_have_run()), (hrpc::ErrorKind::Unauthorized, false), "{error}");
}
