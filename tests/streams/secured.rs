//! Streams and pieces under SASL's wrapping, under TLS, and under the access rules.

use std::sync::Arc;

use hrpc::security::{Access, Authenticator, Credentials, DelegationTokens, Protection};
use hrpc::{Client, ErrorKind, Server, Streaming, User};

use crate::network::Side;
use crate::pipes::{Pipes, Read};
use crate::{Setup, assert_fails};

async fn assert_carries_streams_and_pieces(setup: &Setup) {
    assert!(Read::all(setup.pipes.echo(Streaming::iter(0..3000)).await.unwrap(), 0).await.assert_is_prefix(3000));
    assert!(setup.pipes.mirror(vec![7; 3 << 20].into()).await.unwrap() == vec![7; 3 << 20]);
}

#[tokio::test]
async fn under_integrity() {
    let tokens = Arc::new(DelegationTokens::new("PIPES"));
    let credentials =
        Credentials::new().token(tokens.issue(&User::new("ann"), "").unwrap()).protection([Protection::Integrity]);
    let server =
        Server::builder().authenticator(Authenticator::new().tokens(tokens).protection([Protection::Integrity]));
    let setup = Setup::with(server, Client::builder().credentials(credentials)).await;
    assert_carries_streams_and_pieces(&setup).await;
    assert!(setup.network.transcript(Side::Client).windows(12).any(|bytes| bytes == b"qop=auth-int"));
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn under_tls() {
    use hrpc::tls::{ClientTls, ServerTls};
    let file = |name| format!("{}/tests/access/pki/{name}", env!("CARGO_MANIFEST_DIR"));
    let server = Server::builder().tls(ServerTls::new(file("server.pem"), file("server.key")).unwrap());
    let client = Client::builder().tls(ClientTls::new(file("root.pem")).unwrap().server_name("localhost").unwrap());
    assert_carries_streams_and_pieces(&Setup::with(server, client).await).await;
}

#[tokio::test(start_paused = true)]
async fn new_rules_refuse_new_streams_unread_and_let_open_ones_finish() {
    let Setup { server, pipes, counts, .. } = Setup::new().await;
    let open = pipes.count(3, 1000).await.unwrap();
    server.set_access(Access::new().block("*", "ann")).unwrap();
    assert_fails(pipes.keep(1, 0, Streaming::iter([1])).await, ErrorKind::Unauthorized, "ann");
    assert!(Read::all(open, 0).await.assert_is_prefix(3) && counts.kept(1).is_empty());
}
