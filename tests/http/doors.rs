//! HTTP lets nobody do what they could not do without it.

use hrpc::security::{Access, Authenticator, DelegationTokens};
use hrpc::{Result, Server, protocol};

use crate::peer::*;
use crate::service::*;

#[protocol(version = 1, engine = writable)]
trait Java {
    async fn ping(&self) -> Result<()> {
        Ok(())
    }
}

#[protocol(version = 1)]
trait Own {
    async fn ping(&self) -> Result<()> {
        Ok(())
    }
}

impl Java for Clerk {}
impl Own for Clerk {}

async fn add_with(server: &Server, from: &str, to: &str) -> Reply {
    exchange(server, &request("/Desk/add", "", "[1, 2]").replace(from, to)).await
}

#[tokio::test]
async fn the_feature_alone_opens_nothing() {
    for builder in [desk().http(false), desk().http(false).json(true)] {
        let reply = post(&in_memory(builder).await, "/Desk/add", "[1, 2]").await;
        assert!(reply.status == 400 && reply.head.contains("text/plain"), "{reply:?}");
    }
}

#[tokio::test]
async fn a_web_page_cannot_call() {
    let server = in_memory(desk().http_host("Desk.example")).await;
    for other in ["text/plain", "text/plain; application/json", "application/json; charset=utf-16", ""] {
        add_with(&server, "application/json", other).await.fails(415, "invalid_argument", "application/json");
    }
    add_with(&server, "Content-Type: application/json\r\n", "").await.fails(415, "invalid_argument", "Content-Type");
    add_with(&server, "application/json", "Application/JSON; charset=UTF-8").await.ok();
    add_with(&server, "Host:", "Origin: null\r\nHost:").await.fails(403, "permission_denied", "Origin");
    for host in ["127.0.0.1:9000", "[::1]:9000", "LOCALHOST", "desk.example:80", "desk.example."] {
        add_with(&server, "localhost", host).await.ok();
    }
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", ""] {
        add_with(&server, "localhost", host).await.fails(403, "permission_denied", "http_host");
    }
    add_with(&server, "Host:", "Host: other.example\r\nHost:").await.fails(400, "invalid_argument", "once");
    exchange(&server, "GET / HTTP/1.1\r\nHost: other.example\r\n\r\n").await.fails(403, "permission_denied", "Host");
    exchange(&server, "GET /healthz HTTP/1.1\r\nHost: other.example\r\n\r\n").await.ok();
}

#[tokio::test]
async fn a_server_that_wants_proof_answers_only_its_health() {
    let authenticator = Authenticator::new().tokens(DelegationTokens::new("kind"));
    let server = in_memory(desk().authenticator(authenticator.clone())).await;
    for reply in [post(&server, "/Desk/add", "[1, 2]").await, post(&server, "/A/b", "").await, get(&server, "/").await]
    {
        reply.fails(401, "unauthenticated", "SIMPLE authentication is not enabled");
    }
    get(&server, "/healthz").await.ok();
    let lenient = in_memory(desk().authenticator(authenticator.allow_simple(true))).await;
    assert_eq!(post(&lenient, "/Desk/whoami", "").await.ok(), "null");
}

#[tokio::test]
async fn access_rules_hold_and_reach_an_open_connection_when_they_change() {
    let server = in_memory(desk().access(Access::new().allow("Desk", "alice"))).await;
    let mut peer = Peer::sending(&server, "").await;
    for path in ["/Desk/add", "/Desk/absent"] {
        peer.post(path, "[1, 2]").await.fails(403, "permission_denied", "Desk");
    }
    server.set_access(Access::new().allow("Desk", "*")).unwrap();
    peer.post("/Desk/add", "[1, 2]").await.ok();
    server.set_access(Access::new().allow("*", "alice")).unwrap();
    peer.post("/Desk/add", "[1, 2]").await.fails(403, "permission_denied", "");
}

#[tokio::test]
async fn java_raw_and_per_connection_methods_are_refused_by_name() {
    let builder = desk().serve(JavaServer::new(Clerk::default()));
    let builder = builder.serve(OwnServer::per_connection(|_| -> Clerk { panic!("it is never made") }));
    let server = in_memory(builder.serve_raw(async |_| panic!("it is never called"))).await;
    let cases = [("Java", "its engine is writable"), ("Own", "per_connection"), ("Other", "raw"), ("Desk", "raw")];
    for (protocol, cause) in cases {
        let reply = post(&server, &format!("/{protocol}/ping"), "{}").await;
        reply.fails(501, "unimplemented", &format!("{protocol}.ping"));
        reply.fails(501, "unimplemented", cause);
    }
}

#[tokio::test]
async fn sizes_and_nesting_have_limits() {
    let server = in_memory(desk().max_frame_size(1000)).await;
    exchange(&server, &head("/Desk/echo", "", 1001)).await.fails(429, "resource_exhausted", "limit of 1000");
    let chunked = head("/Desk/echo", "", 0).replace("Content-Length: 0", "Transfer-Encoding: chunked");
    let endless = chunked + &format!("258\r\n{}\r\n", " ".repeat(600)).repeat(2);
    exchange(&server, &endless).await.fails(429, "resource_exhausted", "limit of 1000");
    assert_eq!(
        post(&server, "/Desk/fill", "[999]").await.fails(429, "resource_exhausted", "1000")["may_have_run"],
        true
    );
    for headers in [format!("A: {}\r\n", "a".repeat(17 << 10)), "A: a\r\n".repeat(101)] {
        assert_eq!(exchange(&server, &request("/Desk/add", &headers, "[1, 2]")).await.status, 431);
    }
}

#[tokio::test]
async fn a_peers_text_stays_text() {
    let server = in_memory(desk()).await;
    let reply = post(&server, "/Desk/%0D%0Aset-cookie:%1B%22", "{}").await;
    reply.fails(501, "unimplemented", r#"\r\nset-cookie:\u{1b}""#);
    assert!(!reply.head.contains("cookie") && reply.head.contains("x-content-type-options: nosniff"), "{reply:?}");
    post(&server, "/Desk/fail", r#"["\"}\r\n"]"#).await.fails(500, "unknown", "\"}\r\n");
}
