//! `Relocation` with what HBase 2 says of a failure.

use std::cell::RefCell;
use std::time::Duration;

use hrpc::{Address, Error, ErrorKind, Relocation, Result, Server};
use tokio::time::Instant;

use crate::peer::{Exception, Listener};
use crate::protocol::{Test, TestClient, TestServer, Tester, alice, text};

/// Sends `words`, one for each attempt. Gives the outcome, what `locate` was told, and how long it all took.
async fn follow(relocation: Relocation, words: &[&str]) -> (Result<()>, Vec<Option<String>>, Duration) {
    let server = Server::builder().serve(TestServer::new(Tester)).bind(Address::memory()).await.unwrap();
    let test: &TestClient = &alice().build().lazy_proxy(server.local_addr());
    let (told, start) = (RefCell::new(Vec::new()), Instant::now());
    let locate = |failure: Option<Error>| {
        told.borrow_mut().push(failure.and_then(|failure| failure.moved_to().map(str::to_owned)));
        std::future::ready(Ok(words[told.borrow().len() - 1]))
    };
    let call = |word| async move { test.echo(text(word).into()).await.map(drop) };
    let outcome = relocation.follow(locate, call).await;
    (outcome, told.into_inner(), start.elapsed())
}

#[tokio::test(start_paused = true)]
async fn a_move_gives_the_new_server_and_is_followed_at_once_unless_another_came_just_before() {
    let there = Some("there:7".to_owned());
    let (outcome, told, time) = follow(Relocation::new(), &["moved", "fine"]).await;
    assert_eq!((outcome.is_ok(), told, time), (true, vec![None, there.clone()], Duration::ZERO));
    let (outcome, told, time) = follow(Relocation::new(), &["moved", "moved", "other", "fine"]).await;
    assert_eq!((outcome.is_ok(), told, time), (true, vec![None, there.clone(), there, None], Duration::from_secs(2)));
}

#[tokio::test(start_paused = true)]
async fn an_increment_is_repeated_only_while_it_has_certainly_not_run() {
    let (outcome, told, _) = follow(Relocation::new().at_most_once(), &["moved", "busy", "other", "fine"]).await;
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run(), told.len()), (ErrorKind::Remote, true, 3));
}

#[tokio::test]
async fn the_servers_flag_ends_it_for_a_class_that_is_on_no_list() {
    let listener = Listener::new().await;
    let test: &TestClient = &alice().build().lazy_proxy(listener.address());
    let relocation = Relocation::new();
    let server = async {
        let flagged = Exception { do_not_retry: true, ..Exception::of("NewException") };
        listener.open().await.0.answer_with(&flagged.for_call(0)).await;
    };
    let outcome = tokio::join!(relocation.call(|_| async { Ok(()) }, |()| test.ping(())), server).0;
    assert_eq!(outcome.unwrap_err().remote().unwrap().class(), "org.apache.hadoop.hbase.NewException");
}
