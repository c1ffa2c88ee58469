//! The choice of a token by the cluster's id. The interop suite has the choice of a principal.

use hrpc::security::{Credentials, Protection, Token, Tokens};
use hrpc::{ErrorKind, Server};

use crate::peer::{Listener, assert_fails};
use crate::protocol::{Test, TestClient, alice, serve};
use crate::vectors::Recording;

const KIND: &str = "HBASE_AUTH_TOKEN";
/// That of the recording.
const CLUSTER: &str = "1f3d6476-9186-4630-9c0b-b752b253c515";

fn credentials() -> Credentials {
    let mut tokens = Tokens::new();
    tokens.insert(Token::new(KIND, "wrong", "password").with_service("another cluster"));
    tokens.insert(Token::new(KIND, "right", "password").with_service(CLUSTER));
    Credentials::new().tokens(KIND, tokens).protection([Protection::Authentication])
}

#[tokio::test]
async fn the_token_whose_service_is_the_clusters_id_is_shown() {
    let (listener, registry) = (Listener::new().await, Recording::load("hbase2/registry"));
    let test: TestClient = alice().credentials(credentials()).build().lazy_proxy(listener.address());
    let server = async {
        let mut peer = listener.accept().await;
        assert_eq!(peer.bytes(6).await, registry.client()[0]);
        peer.send(registry.server()[0]).await;
        let (mut peer, java) = (listener.accept().await, Recording::load("hbase2/token-auth"));
        assert_eq!(peer.bytes(10).await, java.client()[..2].concat());
        peer.send(java.server()[0]).await;
        String::from_utf8_lossy(&peer.frame().await).into_owned()
    };
    let response = tokio::join!(test.ping(()), server).1;
    // This is "right" in Base64.
    assert!(response.contains("username=\"cmlnaHQ=\"") && response.contains("\"null/default\""), "{response}");
}

#[tokio::test]
async fn a_server_that_names_no_cluster_is_shown_no_token() {
    let server = serve(Server::builder()).await;
    let test: TestClient = alice().credentials(credentials()).build().lazy_proxy(server.local_addr());
    assert_fails(test.ping(()).await, ErrorKind::Unauthorized, false, "no HBASE_AUTH_TOKEN token is for");
}
