//! `#[derive(Exception)]`: what each variant turns into, and what it is rebuilt from.

use std::io;

use hrpc::engine::{Msgpack, Postcard, Writable};
use hrpc::{Error, ErrorKind, Exception};

#[derive(Debug, thiserror::Error, Exception)]
enum BankError {
    #[error("{missing} short")]
    InsufficientFunds { missing: u64 },
    #[error("no account {0}")]
    #[exception(class = "java.io.FileNotFoundException")]
    NoAccount(String),
    #[error("closed")]
    #[exception(class = "org.apache.hadoop.ipc.StandbyException")]
    Closed,
    #[error("over {0} by {1}")]
    #[exception(class = "demo.LimitException")]
    OverLimit(u32, u32),
    #[error("ambiguous")]
    Ambiguous(Option<Option<u8>>),
    #[error(transparent)]
    Rpc(#[from] Error),
}

fn sent<E, Server: Exception<E>, Client: Exception<E>>(error: Server) -> Client {
    Client::from_error(error.into_error())
}

#[track_caller]
fn exception(error: &Error) -> (&str, &str) {
    let remote = error.remote().expect("an exception");
    (remote.class(), remote.message())
}

#[test]
fn fields_arrive_whole_under_the_rust_engines() {
    let errors = || {
        let funds = BankError::InsufficientFunds { missing: u64::MAX };
        [funds, BankError::NoAccount("bob".into()), BankError::Closed, BankError::OverLimit(5, 2)]
    };
    for send in [sent::<Msgpack, _, BankError>, sent::<Postcard, _, BankError>] {
        assert_eq!(format!("{:?}", errors().map(send)), format!("{:?}", errors()));
    }
}

#[test]
fn java_sees_a_class_and_a_message() {
    let to_java = sent::<Writable, BankError, Error>;
    assert_eq!(exception(&to_java(BankError::NoAccount("bob".into()))), ("java.io.FileNotFoundException", "bob"));
    assert_eq!(exception(&to_java(BankError::OverLimit(5, 2))), ("demo.LimitException", "over 5 by 2"));
    assert_eq!(exception(&to_java(BankError::InsufficientFunds { missing: 3 })), ("java.io.IOException", "3 short"));
    assert_eq!(to_java(BankError::Closed).kind(), ErrorKind::Standby);
}

#[test]
fn a_class_rebuilds_a_variant_that_needs_only_a_message() {
    for receive in [sent::<Writable, Error, BankError>, sent::<Msgpack, Error, BankError>] {
        let missing = receive(io::Error::new(io::ErrorKind::NotFound, "bob").into());
        assert!(matches!(missing, BankError::NoAccount(name) if name == "bob"));
        assert!(matches!(receive(Error::standby("later")), BankError::Closed));
        let BankError::Rpc(other) = receive(Error::new("demo.LimitException", "over")) else { panic!() };
        assert_eq!(exception(&other), ("demo.LimitException", "over"));
    }
}

#[test]
fn a_local_failure_is_no_exception_of_any_class() {
    #[derive(Debug, thiserror::Error, Exception)]
    enum Failure {
        #[error("{0}")]
        #[exception(class = "java.io.IOException")]
        Io(String),
        #[error(transparent)]
        Rpc(hrpc::Error),
    }
    assert!(matches!(sent::<Writable, _, _>(Error::other("disk")), Failure::Io(_)));
    assert!(matches!(sent::<Writable, _, _>(Error::invalid_data("short")), Failure::Rpc(_)));
}

#[test]
fn fields_need_no_serde_under_the_java_engines() {
    #[derive(Debug, thiserror::Error, Exception)]
    enum Failure {
        #[error("since {0:?}")]
        Stale(std::time::Instant),
        #[error(transparent)]
        #[exception(fallback)]
        Io(io::Error),
    }
    let Failure::Io(error) = sent::<Writable, _, _>(Failure::Stale(std::time::Instant::now())) else { panic!() };
    assert!(error.to_string().starts_with("since "), "{error}");
}

#[test]
fn an_io_error_in_a_variant_keeps_its_kind_and_message() {
    #[derive(Debug, thiserror::Error, Exception)]
    enum Failure {
        #[error("the disk failed: {0}")]
        Disk(#[from] io::Error),
        #[error(transparent)]
        Rpc(#[from] hrpc::Error),
    }
    let failure = || Failure::from(io::Error::new(io::ErrorKind::NotFound, "no /a"));
    let Failure::Disk(error) = sent::<Postcard, _, _>(failure()) else { panic!() };
    assert_eq!((error.kind(), &*error.to_string()), (io::ErrorKind::NotFound, "no /a"));
    let to_java = sent::<Writable, _, Error>(failure());
    assert_eq!(exception(&to_java), ("java.io.FileNotFoundException", "the disk failed: no /a"));
}

#[test]
fn an_enum_can_change_while_its_peers_do_not() {
    #[derive(Debug, thiserror::Error, Exception)]
    enum Newer {
        #[error("frozen")]
        Frozen,
        #[error("{missing} short")]
        InsufficientFunds { currency: Option<String>, missing: u64 },
        #[error("over {0}")]
        OverLimit(u32),
        #[error(transparent)]
        Rpc(hrpc::Error),
    }
    let to_older = sent::<Msgpack, Newer, BankError>;
    let funds = to_older(Newer::InsufficientFunds { currency: Some("EUR".into()), missing: 3 });
    assert!(matches!(funds, BankError::InsufficientFunds { missing: 3 }));
    assert!(matches!(sent::<Msgpack, _, _>(funds), Newer::InsufficientFunds { currency: None, missing: 3 }));

    let BankError::Rpc(unknown) = to_older(Newer::Frozen) else { panic!() };
    assert_eq!(unknown.to_string(), "frozen");
    let BankError::Rpc(unreadable) = to_older(Newer::OverLimit(5)) else { panic!() };
    assert_eq!(unreadable.to_string(), "the exception's fields cannot be read (field `1`: it was not sent): over 5");
}

#[test]
fn a_field_that_cannot_be_sent_leaves_the_message_and_the_cause() {
    let BankError::Rpc(error) = sent::<Msgpack, _, _>(BankError::Ambiguous(Some(None))) else { panic!() };
    assert!(error.to_string().starts_with("ambiguous (its fields cannot be sent: field `0`: "), "{error}");
}

#[test]
fn an_exception_can_be_generic() {
    #[derive(Debug, thiserror::Error, Exception)]
    enum Failure<K: std::fmt::Debug, const N: usize = 1> {
        #[error("no {0:?}")]
        Missing(Vec<K>),
        #[error(transparent)]
        Rpc(hrpc::Error),
    }
    let arrived: Failure<u8> = sent::<Msgpack, Failure<u8>, _>(Failure::Missing(vec![7]));
    assert!(matches!(arrived, Failure::Missing(keys) if keys == [7]));
}

#[test]
fn an_opaque_variant_needs_no_serde_and_arrives_as_its_text() {
    #[derive(Debug, thiserror::Error, Exception)]
    enum JobError {
        #[error("bad number: {0}")]
        #[exception(opaque)]
        Number(#[from] std::num::ParseIntError),
        #[error("late by {since:?}")]
        #[exception(opaque, class = "demo.LateException")]
        Late { since: std::sync::mpsc::RecvError },
        #[error(transparent)]
        Rpc(#[from] Error),
    }

    let number = || JobError::from("x".parse::<u8>().unwrap_err());
    for got in [sent::<Msgpack, _, JobError>(number()), sent::<Writable, _, _>(number())] {
        let JobError::Rpc(error) = got else { panic!("{got:?}") };
        assert_eq!((error.kind(), error.to_string()), (ErrorKind::Remote, number().to_string()));
    }
    let JobError::Rpc(error) = sent::<Postcard, _, _>(JobError::Late { since: std::sync::mpsc::RecvError }) else {
        panic!("it was rebuilt")
    };
    assert_eq!(error.remote().unwrap().class(), "demo.LateException");
}
