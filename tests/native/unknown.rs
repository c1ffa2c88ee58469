//! What a newer peer may send that cannot be passed over.

use hrpc::transport::Stream;
use hrpc::{Address, Error, ErrorKind};
use prost::Message;
use tokio::io::AsyncWriteExt;

use crate::frames::{self, ERROR, Failure, GOING_AWAY, frame, next_frame, play};
use crate::protocols::{Math, MathClient, serve};
use crate::vectors::Recording;

const UNASSIGNED: u8 = 127;

/// The error of a call that the server answers with `answer`.
async fn error_after(answer: Vec<u8>) -> Error {
    let mut messages = Recording::load("native/add").messages;
    messages.last_mut().unwrap().bytes = answer;
    let (client, mut far) = frames::client();
    let math: MathClient = client.lazy_proxy(Address::memory());
    tokio::join!(play(&mut far, &messages, false), math.add(1, 2)).1.unwrap_err()
}

#[tokio::test(start_paused = true)]
async fn a_server_names_a_required_kind_that_it_does_not_know_and_closes() {
    let server = serve().await;
    let mut stream = Stream::connect(&server.local_addr()).await.unwrap();
    play(&mut stream, &Recording::load("native/add").messages, true).await;
    stream.write_all(&frame(UNASSIGNED, 2, b"new")).await.unwrap();

    let refusal = next_frame(&mut stream, false).await.unwrap();
    assert_eq!(refusal[4..13], frame(ERROR, 0, &[])[4..]);
    let failure = Failure::decode(&refusal[13..]).unwrap();
    assert!(failure.kind == 7 && failure.message.contains("kind 127"), "{failure:?}");
    assert_eq!(next_frame(&mut stream, false).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_client_names_a_required_kind_that_it_does_not_know() {
    let error = error_after(frame(UNASSIGNED, 1, b"new")).await;
    assert!(error.may_have_run() && error.to_string().contains("kind 127"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn an_unknown_kind_of_error_keeps_its_class_and_message() {
    let failure =
        Failure { kind: 1000, class: "a.New".into(), message: "why".into(), did_not_run: true, ..Failure::default() };
    let error = error_after(frame(ERROR, 1, &failure.encode_to_vec())).await;
    let remote = error.remote().unwrap();
    assert_eq!((error.kind(), remote.class(), remote.message()), (ErrorKind::Remote, "a.New", "why"));
    assert!(!error.may_have_run());
}

#[tokio::test(start_paused = true)]
async fn going_away_is_understood_with_a_payload() {
    let error = error_after(frame(GOING_AWAY, 0, b"a reason")).await;
    assert!(!error.may_have_run(), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_welcome_that_names_another_version_is_refused() {
    let mut messages = Recording::load("native/add").messages;
    let welcome = messages.iter().position(|message| !message.from_client && message.bytes[4] == 2).unwrap();
    messages.truncate(welcome + 1);
    // The payload starts with field 1, the version.
    assert_eq!(messages[welcome].bytes[13..15], [8, 1]);
    messages[welcome].bytes[14] = 2;
    let (client, mut far) = frames::client();
    let math: MathClient = client.lazy_proxy(Address::memory());
    let error = tokio::join!(play(&mut far, &messages, false), math.add(1, 2)).1.unwrap_err();
    let versions = error.version_mismatch().map(|versions| (versions.client, versions.server));
    assert_eq!((error.kind(), versions, error.may_have_run()), (ErrorKind::VersionMismatch, Some((1, 2)), false));
}
