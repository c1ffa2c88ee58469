//! Requests, and what they are answered with.

use std::sync::mpsc;

use hrpc::Error;
use serde_json::Value;

use crate::peer::*;
use crate::service::*;

#[tokio::test]
async fn arguments_come_by_name_or_by_position_on_a_port_that_rust_uses_too() {
    let server = on_loopback(desk()).await;
    let mut peer = Peer::sending(&server, "").await;
    for body in [r#"{"b": 2, "a": 1}"#, "[1, 2]", r#"{"a": 1, "b": 1, "c": 1}"#] {
        assert_eq!(peer.post("/Desk/add", body).await.ok(), "3.0");
    }
    assert_eq!(peer.post("/D%65sk/whoami", "").await.ok(), "null");
    assert_eq!(DeskClient::connect(server.local_addr()).await.unwrap().add(1.0, 2.0, None).await.unwrap(), 3.0);
}

#[tokio::test]
async fn a_bad_argument_is_named_and_fails_alone() {
    let server = in_memory(desk()).await;
    let mut peer = Peer::sending(&server, "").await;
    let cases = [
        (r#"{"a": 1}"#, "`b` was not sent"),
        ("[1]", "`b` was not sent"),
        (r#"{"a": 1, "b": 2, "d": 3}"#, "no argument `d`"),
        (r#"{"a": "one", "b": 2}"#, "argument `a`"),
        (r#"{"a": 1, "b": 2"#, "not valid JSON"),
    ];
    for (body, cause) in cases {
        assert_eq!(peer.post("/Desk/add", body).await.fails(400, "invalid_argument", cause)["may_have_run"], false);
    }
    assert_eq!(peer.post("/Desk/add", "[1, 2]").await.ok(), "3.0");
}

#[tokio::test]
async fn a_header_chooses_the_version() {
    let server = in_memory(desk()).await;
    let add = async |version| {
        exchange(&server, &request("/Desk/add", &format!("Hrpc-Version: {version}\r\n"), "[1, 2]")).await
    };
    assert_eq!(add("1").await.ok(), r#""1 and 2""#);
    assert_eq!(add("2").await.ok(), "3.0");
    add("3").await.fails(400, "failed_precondition", "client = 3, server = 2");
    add("new").await.fails(400, "invalid_argument", "hrpc-version");
}

#[tokio::test]
async fn errors_have_connects_codes_and_say_whether_the_call_may_have_run() {
    let server = in_memory(desk()).await;
    let cases = [
        ("broken", 500, "unknown", "broken", true),
        ("panic", 500, "unknown", "as asked", true),
        ("nan", 500, "internal", "JSON cannot hold NaN", true),
        ("absent", 404, "not_found", "no such file", true),
        ("busy", 503, "unavailable", "later", false),
        ("unimplemented", 501, "unimplemented", "not yet", false),
    ];
    for (how, status, code, cause, may_have_run) in cases {
        let error = post(&server, "/Desk/fail", &format!("[{how:?}]")).await.fails(status, code, cause);
        assert_eq!(error["may_have_run"], may_have_run, "{how}");
    }
    assert!(post(&server, "/Desk/fail", r#"["busy"]"#).await.head.contains("retry-after: 2\r\n"));
    post(&server, "/Desk/absent", "{}").await.fails(501, "unimplemented", "has no method absent");
    post(&server, "/Absent/add", "{}").await.fails(501, "unimplemented", "unknown protocol Absent");
    post(&server, "/Desk", "{}").await.fails(404, "not_found", "/PROTOCOL/METHOD");
    let wrong = get(&server, "/Desk/add").await;
    assert!(wrong.status == 405 && wrong.head.contains("allow: POST\r\n"), "{wrong:?}");
}

#[tokio::test]
async fn a_typed_error_has_its_variant_and_exact_fields() {
    let reply = post(&in_memory(desk()).await, "/Desk/refuse", "{}").await;
    reply.fails(500, "unknown", " short");
    let typed = format!(r#""variant":"Short","fields":{{"missing":{},"owner":"10.0.0.1"}}}}"#, u128::MAX);
    assert!(reply.body.ends_with(&typed), "{reply:?}");
}

#[tokio::test]
async fn headers_are_metadata_that_hooks_read() {
    let (sender, records) = mpsc::channel();
    let hooked = desk()
        .before_call(async |call| match call.context().metadata("authorization") {
            Some("Bearer sesame") => Ok(call),
            _ => Err(Error::unauthorized("bad token")),
        })
        .after_call(move |record| sender.send((record.method().to_owned(), record.error().is_some())).unwrap());
    let server = in_memory(hooked).await;
    let call = request("/Desk/header", "Authorization: Bearer sesame\r\nX-Tenant: Café\r\n", r#"["x-tenant"]"#);
    assert_eq!(exchange(&server, &call).await.ok(), r#""Café""#);
    post(&server, "/Desk/add", "[1, 2]").await.fails(403, "permission_denied", "bad token");
    get(&server, "/").await.fails(403, "permission_denied", "bad token");
    get(&server, "/healthz").await.ok();
    let expected = [("header".into(), false), ("add".into(), true), ("protocols".into(), true)];
    assert_eq!(Vec::from_iter(records.try_iter()), expected);
}

#[tokio::test]
async fn a_hook_that_redacts_an_error_hides_its_fields_too() {
    let redacting = desk().around_call(async |call, next| next.run(call).await.map_err(|_| Error::other("redacted")));
    let server = in_memory(redacting).await;
    let error = post(&server, "/Desk/refuse", "{}").await.fails(500, "unknown", "redacted");
    assert_eq!((error.get("fields"), &error["may_have_run"]), (None, &true.into()));
    assert_eq!(post(&server, "/Desk/add", "[1, 2]").await.ok(), "3.0");
}

#[tokio::test]
async fn the_root_is_the_listing_unless_that_is_off() {
    let listing: Value = serde_json::from_str(&get(&in_memory(desk()).await, "/").await.ok()).unwrap();
    assert_eq!(
        (&listing[0]["name"], &listing[0]["methods"][0]["parameters"][1]["name"]),
        (&"Desk".into(), &"b".into())
    );
    get(&in_memory(desk().listing(false)).await, "/").await.fails(501, "unimplemented", "hrpc.Listing");
}

#[tokio::test]
async fn chunked_and_pipelined_requests_are_answered_in_order() {
    let server = in_memory(desk()).await;
    let chunked = head("/Desk/add", "", 0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
    let both = chunked + "3\r\n[1,\r\n2\r\n2]\r\n0\r\n\r\n" + &request("/Desk/add", "", "[3, 4]");
    let mut peer = Peer::sending(&server, &both).await;
    assert_eq!([peer.reply().await.ok(), peer.reply().await.ok()], ["3.0", "7.0"]);
}
