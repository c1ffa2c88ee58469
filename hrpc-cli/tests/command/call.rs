//! `hrpc call` under the default engine.

use serde_json::json;

use crate::services::{Defaults, NewMathServer, echo, math};
use crate::*;

#[tokio::test]
async fn json_goes_in_and_comes_out() {
    let server = Running::start(math()).await;
    assert_eq!(server.call(&["Math.add", "1", "2"]).await.text(), "3.0\n");
    assert_eq!(server.call(&["Math.add", "-1.5", "-2", "--timeout", "1m"]).await.text(), "-3.5\n");
    assert_eq!(server.call(&["Math.add", "1e308", "1e308"]).await.json(), json!({"$float": "Infinity"}));
}

#[tokio::test]
async fn what_is_printed_can_be_sent_again() {
    let server = Running::start(echo()).await;
    let item = concat!(
        r#"{"name":"é","size":18446744073709551615,"ratio":0.1,"shape":{"Circle":{"radius":-2}},"#,
        r#""by_id":{"$entries":[[7,{"$float":"NaN"}]]}}"#
    );
    let understood = r#"Item { name: "é", size: Some(18446744073709551615), ratio: 0.1, shape: Circle { radius: -2 }, by_id: {7: NaN} }"#;
    assert_eq!(
        server.call(&["--json", "demo.Echo.item", item]).await.text(),
        format!("[{},{item}]\n", json!(understood))
    );

    for bytes in ["[0, 255]", r#"{"$hex": "00FF"}"#] {
        assert_eq!(server.call(&["demo.Echo.bytes", bytes]).await.text(), "{\n  \"$hex\": \"00ff\"\n}\n");
    }
    let wide = |number: i128| json!({"$hex": format!("{number:032x}")});
    assert_eq!(server.call(&["demo.Echo.double", "-3"]).await.json(), wide(-6));
    assert_eq!(server.call(&["demo.Echo.double", &wide(1 << 100).to_string()]).await.json(), wide(1 << 101));
    let looks_like_bytes = json!({"$entries": [["$hex", "00"]]});
    assert_eq!(server.call(&["demo.Echo.names", &looks_like_bytes.to_string()]).await.json(), looks_like_bytes);
}

#[tokio::test]
async fn a_word_is_a_string_unless_it_is_json_or_starts_like_it() {
    let server = Running::start(echo()).await;
    for (word, text) in [("/a b", "/a b"), ("\"1\"", "1"), ("007", "007"), ("1.50", "1.50"), ("", ""), ("\"@a\"", "@a")]
    {
        assert_eq!(server.call(&["demo.Echo.text", word]).await.json(), text);
    }
    server.call(&["demo.Echo.text", "{\"a\": 1"]).await.fails(USAGE, "argument 1: bad JSON");
    server.call(&["demo.Echo.bytes", r#"{"$hex": "0"}"#]).await.fails(USAGE, "argument 1: $hex");
    server.call(&["demo.Echo.text", "[1]"]).await.fails(REMOTE, "argument `text`");
}

#[tokio::test]
async fn an_argument_can_come_from_a_file_or_from_standard_input() {
    let (server, folder) = (Running::start(math()).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("a.json");
    let word = format!("@{}", file.display());
    server.call(&["Math.add", &word, "1"]).await.fails(USAGE, "cannot read @/");
    std::fs::write(&file, "\u{feff}40\r\n\r\n").unwrap();
    assert_eq!(hrpc_reading("2\n", &["call", &server.address, "Math.add", &word, "@-"]).await.json(), 42.0);
    server.call(&["Math.add", "@-", "@-"]).await.fails(USAGE, "only one argument");
}

#[tokio::test]
async fn the_newest_version_is_called_unless_one_is_named() {
    for listing in [true, false] {
        let server = Running::start(math().serve(NewMathServer::new(Defaults)).listing(listing)).await;
        assert_eq!(server.call(&["Math.add", "1", "2"]).await.json(), 3.5);
        assert_eq!(server.call(&["Math.add", "1", "2", "--protocol-version", "1"]).await.json(), 3.0);
        server.call(&["Math.add", "1", "2", "--protocol-version", "3"]).await.fails(REMOTE, "client = 3, server = 2");
    }
}

#[tokio::test]
async fn a_servers_error_is_exit_code_one() {
    let server = Running::start(echo()).await;
    assert_eq!(server.call(&["demo.Echo.fail", "oops"]).await.stderr, "hrpc: demo.Broken: oops\n");
    assert_eq!(
        server.call(&["--json", "demo.Echo.fail", "oops"]).await.error(REMOTE),
        json!({"kind": "remote", "message": "oops", "class": "demo.Broken", "stack_trace": null, "may_have_run": true})
    );
    for (method, kind) in [("demo.Echo.absent", "unknown_method"), ("Absent.text", "unknown_protocol")] {
        let error = server.call(&["--json", method]).await.error(REMOTE);
        assert_eq!((&error["kind"], &error["may_have_run"]), (&json!(kind), &json!(false)));
    }
}

#[tokio::test]
async fn the_timeout_ends_a_call_that_hangs() {
    let server = Running::start(echo()).await;
    assert_eq!(
        server.call(&["--json", "--timeout", "300ms", "demo.Echo.hang"]).await.error(TRANSPORT)["kind"],
        "timeout"
    );
}

#[tokio::test]
async fn the_user_and_what_is_attached_reach_the_handler() {
    let server = Running::start(echo()).await;
    assert_eq!(server.call(&["demo.Echo.whoami"]).await.json(), "ann by SIMPLE");
    assert_eq!(server.call(&["demo.Echo.whoami", "--user", "bob"]).await.json(), "bob by SIMPLE");
    let attached = server.call(&["demo.Echo.attached", "--metadata", "key=a=b", "--caller-context", "job"]).await;
    assert_eq!(attached.json(), json!(["a=b", "job"]));
}

#[cfg(unix)]
#[tokio::test]
async fn a_unix_socket_is_an_address() {
    let folder = tempfile::tempdir().unwrap();
    let address = format!("unix:{}/math.sock", folder.path().display());
    let _server = math().bind(&address).await.unwrap();
    assert_eq!(hrpc(&["call", &address, "Math.add", "1", "2"]).await.json(), 3.0);
    assert_eq!(hrpc(&["probe", "--json", &address]).await.json()["dialect"], "native");
}

#[tokio::test]
async fn a_result_that_is_nested_too_deep_is_exit_code_four() {
    let nested = [vec![0x91; 100_000], vec![1]].concat();
    let server =
        Running::start(Server::builder().serve_raw(move |_| std::future::ready(Ok(nested.clone().into())))).await;
    server.call(&["Any.thing"]).await.fails(RESULT, "nesting limit of 128");
}
