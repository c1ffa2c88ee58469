//! What V3 and V4 do with a peer that strays from the recordings.

use std::sync::Arc;

use bytes::Bytes;
use hrpc::{Dialect, Error, ErrorKind, Protocol, User};
use hrpc_core::dialect::{ClientEvent, Opening};
use hrpc_core::format::Limits;
use hrpc_core::table::Table;
use proptest::prelude::any;
use proptest::sample::Index;

use crate::ends::{ClientEnd, IDS, ServerEnd, opening, table};
use crate::properties::for_all;
use crate::support::{assert_refused, bytes};
use crate::vectors::Recording;

const ADD: &str = "0000000d 00000009 'add' 00000000";

fn calc() -> Arc<Table> {
    table("demo.Calc", 1, "add")
}

fn small() -> Limits {
    Limits { frame: 300, ..Limits::default() }
}

/// Both ends after the handshake, with a small frame limit. The client asks for `protocol`, unchecked.
fn connected(protocol: &str) -> (ClientEnd, ServerEnd) {
    let opening = opening(&table(protocol, 1, "add subtract"), User::new("alice"));
    let mut client = ClientEnd::open(&Dialect::V4, &Opening { check_version: false, limits: small(), ..opening });
    let mut server = ServerEnd::accept(&Dialect::V4, &calc(), small());
    server.greeted(&client.sent());
    assert!(matches!(client.receive(&[]), Ok(Some(ClientEvent::Ready(_)))));
    (client, server)
}

fn checking() -> ClientEnd {
    ClientEnd::checking(&Dialect::V4, &opening(&calc(), User::new("alice")))
}

#[track_caller]
fn failure(event: hrpc::Result<Option<ClientEvent>>) -> hrpc::Result<()> {
    match event {
        Ok(Some(ClientEvent::Reply { outcome: Err(error), .. } | ClientEvent::Refused(error))) => Err(error),
        other => panic!("expected the server's error, got {other:?}"),
    }
}

/// What the client is told of a call that the server cannot route.
#[track_caller]
fn unroutable(client: &mut ClientEnd, server: &mut ServerEnd, call: &[u8]) -> hrpc::Result<()> {
    let call = server.called(call);
    server.codec.write_error(&mut server.wire.output, &call.header, &call.target.unwrap_err());
    failure(client.receive(&server.sent()))
}

#[test]
fn an_unknown_method_is_reported_in_javas_words() {
    let (mut client, mut server) = connected("demo.Calc");
    let outcome = unroutable(&mut client, &mut server, &bytes("00000012 00000001 'subtract' 00000000"));
    let error = assert_refused(outcome, ErrorKind::UnknownMethod, "demo.Calc has no method subtract");
    assert!(error.class() == "java.io.IOException" && error.message().starts_with("java.lang.NoSuchMethodException: "));
}

#[test]
fn an_unknown_protocol_fails_its_calls_and_its_version_check() {
    let (mut client, mut server) = connected("demo.Other");
    assert_refused(unroutable(&mut client, &mut server, &bytes(ADD)), ErrorKind::UnknownProtocol, "demo.Other");

    let mut client = ClientEnd::checking(&Dialect::V3, &opening(&table("demo.Other", 1, ""), User::new("alice")));
    let mut server = ServerEnd::accept(&Dialect::V3, &calc(), small());
    server.greeted(&client.sent());
    assert_refused(unroutable(&mut client, &mut server, &[]), ErrorKind::UnknownProtocol, "demo.Other");
}

#[test]
fn an_oversized_or_unreadable_call_fails_alone() {
    let (_, mut server) = connected("demo.Calc");
    let call = server.called(&bytes("00001004 00000007"));
    assert_eq!(call.header.id, 7);
    assert_refused(call.target, ErrorKind::Limit, "frame size limit of 300");
    assert!(matches!(server.receive(&[0; 0x1000]), Ok(None)));
    assert_refused(server.called(&bytes("00000006 00000008 0005")).target, ErrorKind::InvalidData, "method's name");
    assert!(server.called(&bytes(ADD)).target.is_ok());
}

#[test]
fn an_oversized_call_is_not_written() {
    let (mut client, _) = connected("demo.Calc");
    assert_refused(client.call(1, "add", &Bytes::from(vec![0; 300])), ErrorKind::Limit, "limit of 300");
    assert!(client.sent().is_empty());
}

#[test]
fn a_frame_without_an_id_ends_the_connection() {
    for (frame, words) in [("fffffffe", "negative length -2"), ("00000003", "no room for its id")] {
        assert_refused(connected("demo.Calc").1.receive(&bytes(frame)), ErrorKind::Dialect, words);
    }
}

#[test]
fn a_bad_header_is_refused_with_the_cause() {
    for (dialect, preamble, header, words) in [
        (Dialect::V4, "6872706304", "50 00010001", "frame size limit of 65536"),
        (Dialect::V4, "6872706304", "50 00000003 0161 01", "header cannot be read"),
        (Dialect::V4, "6872706304", "7f", "authentication method"),
        (Dialect::V3, "6872706303", "7fffffff", "frame size limit of 65536"),
        (Dialect::V3, "6872706303", "00000005 0161 01 0158", "the user is a X"),
    ] {
        let mut server = ServerEnd::accept(&dialect, &calc(), Limits::default());
        server.wire.input.push(&bytes(preamble));
        assert!(server.receive(&bytes(header)).is_err());
        let told = failure(checking().receive(&server.sent())).unwrap_err();
        assert!(told.to_string().contains(words), "{told}");
    }
}

#[test]
fn a_header_need_not_name_a_user() {
    for (dialect, preamble) in [(Dialect::V4, "687270630450"), (Dialect::V3, "6872706303")] {
        let mut server = ServerEnd::accept(&dialect, &calc(), small());
        assert_eq!(server.greeted(&bytes(&format!("{preamble} 00000003 0161 00"))), None);
    }
}

#[test]
fn v3_leaves_hbases_header_alone() {
    let recognises = |header: &str| Dialect::V3.rules().recognises(&bytes(&format!("6872706303 {header}")));
    assert_eq!(recognises("00000082 'io/Writable'"), Some(false));
    assert_eq!([recognises(""), recognises("00000082"), recognises("00000082 00")], [None; 3]);
    assert_eq!([recognises("00000002 0000"), recognises("00000023 09"), recognises("00000000")], [Some(true); 3]);
}

#[test]
fn v3_opens_a_connection_for_each_declaring_protocol() {
    #[hrpc::protocol(version = 1, engine = writable, name = "P")]
    trait Parent {
        async fn inherited(&self) -> hrpc::Result<()>;
    }

    #[hrpc::protocol(version = 2, engine = writable, name = "C")]
    trait Child: Parent {
        async fn own(&self) -> hrpc::Result<()>;
    }

    let table = Arc::new(<dyn Child>::describe());
    let key = |dialect: &Dialect, method: usize| dialect.rules().connection_key(&table, table.methods.get(method));
    assert_ne!(key(&Dialect::V3, 0), key(&Dialect::V3, 1));
    assert_eq!(key(&Dialect::V4, 0), key(&Dialect::V4, 1));

    let mut client = ClientEnd::open(&Dialect::V3, &Opening { method: Some(1), ..opening(&table, User::new("a")) });
    let header = client.sent();
    assert_eq!(header[9..11], *b"\x01P");
    let mut server = ServerEnd::accept(&Dialect::V3, &table, small());
    server.greeted(&header);
    assert!(server.called(&bytes("00000013 00000001 'inherited' 00000000")).target.is_ok());
}

#[test]
fn an_error_may_have_null_strings() {
    let reply = bytes("00000001 00000001 ffffffff ffffffff");
    assert_refused(failure(connected("demo.Calc").0.receive(&reply)), ErrorKind::Remote, "java.io.IOException");
}

#[test]
fn an_oversized_error_fails_its_call_alone() {
    let (mut client, mut server) = connected("demo.Calc");
    let head = bytes("00000001 00000001 00000003 612e42 00001000");
    assert!(assert_refused(failure(client.receive(&head)), ErrorKind::Limit, "sent a a.B").may_have_run());
    assert!(matches!(client.receive(&[b'x'; 0x1000]), Ok(None)));

    let header = server.called(&bytes(ADD)).header;
    server.codec.write_error(&mut server.wire.output, &header, &Error::other("x".repeat(300)));
    assert_refused(failure(client.receive(&server.sent())), ErrorKind::Remote, "the error cannot be sent");
}

#[test]
fn a_malformed_reply_ends_the_connection() {
    for (reply, kind, words) in [
        ("00000001 00000002", ErrorKind::Dialect, "unknown status 2"),
        ("00000001 00000001 fffffffe", ErrorKind::Dialect, "negative length -2"),
        ("00000001 00000001 7fffffff", ErrorKind::Limit, "class name"),
    ] {
        assert_refused(connected("demo.Calc").0.receive(&bytes(reply)), kind, words);
    }
    assert_refused(checking().receive(&bytes("00000005 00000000")), ErrorKind::Dialect, "call 5");
    assert_refused(checking().receive(&bytes("00000000 00000000 'int'")), ErrorKind::Dialect, "is no version");
}

#[test]
fn a_fatal_reply_after_an_answer_does_not_say_that_nothing_ran() {
    let (mut client, _) = connected("demo.Calc");
    assert!(matches!(client.receive(&bytes("00000001 00000000")), Ok(Some(ClientEvent::UnframedReply { id: 1 }))));
    assert!(client.receive(&bytes("ffffffff ffffffff ffffffff ffffffff")).unwrap_err().may_have_run());
}

#[test]
fn ids_wrap_without_turning_negative_and_a_negative_one_is_answered() {
    let (client, mut server) = connected("demo.Calc");
    assert_eq!(client.codec.wire_id((1 << 31) + 5, &IDS), 6);
    let header = server.called(&bytes("0000000d 80000001 'add' 00000000")).header;
    server.codec.write_reply(&mut server.wire.output, &header, &Bytes::new().into()).unwrap();
    assert_eq!(server.sent(), bytes("80000001 00000000"));
}

#[test]
fn a_damaged_conversation_neither_panics_nor_spins() {
    for (dialect, name) in [(Dialect::V4, "v4/errors"), (Dialect::V3, "v3/errors"), (Dialect::V3, "v3/handshake")] {
        let recording = Recording::load(name);
        for_all(any::<(Index, u8)>(), |(place, noise)| {
            let damaged = |mut bytes: Vec<u8>| {
                *place.get_mut(&mut bytes[5..]) = noise;
                bytes
            };
            let mut server = ServerEnd::accept(&dialect, &calc(), Limits::default());
            server.wire.input.push(&damaged(recording.client().concat()));
            let events = std::iter::from_fn(|| server.receive(&[]).ok().flatten());
            assert!(events.take(1000).count() < 1000);

            let mut client = checking();
            client.wire.input.push(&damaged(recording.server().concat()));
            assert!(std::iter::from_fn(|| client.receive(&[]).ok().flatten()).take(1000).count() < 1000);
        });
    }
}
