//! A token that is replaced while a proxy lives.

use std::sync::{Arc, Mutex};

use hrpc::security::{Authenticator, Credentials, SecretManager, SharedToken, Token};
use hrpc::{Address, Client, Dialect, Error, Result, Server, User};

use crate::assert_fails;

#[hrpc::protocol(version = 1, engine = writable)]
trait Ping {
    #[rpc(idempotent)]
    async fn ping(&self) -> Result<()> {
        Ok(())
    }
}

struct Pong;

impl Ping for Pong {}

/// Knows one token at a time, whose password is its identifier.
struct Rolling(Mutex<&'static str>);

impl SecretManager for Rolling {
    fn password(&self, identifier: &[u8]) -> Result<Vec<u8>> {
        let is_current = identifier == self.0.lock().unwrap().as_bytes();
        if is_current { Ok(identifier.into()) } else { Err(Error::other("the key was rolled")) }
    }

    fn user(&self, _: &[u8]) -> Result<User> {
        Ok(User::new("alice"))
    }
}

#[tokio::test]
async fn each_connection_presents_the_token_of_its_time() {
    for dialect in [Dialect::V4, Dialect::V9] {
        let (manager, address) = (Arc::new(Rolling(Mutex::new("first"))), Address::memory());
        let serve = || {
            let authenticator = Authenticator::new().tokens(manager.clone());
            Server::builder().authenticator(authenticator).serve(PingServer::new(Pong)).bind(&address)
        };
        let token = SharedToken::new(Token::new("KIND", "first", "first"));
        let client = Client::builder().dialect(dialect).credentials(Credentials::new().shared_token(token.clone()));
        let (server, proxy) = (serve().await.unwrap(), client.build().lazy_proxy::<dyn Ping>(&address));
        proxy.ping().await.unwrap();

        // The server would refuse this one, so the call shows that the connection was kept.
        token.set(Token::new("KIND", "unknown", "unknown"));
        proxy.ping().await.unwrap();

        server.shutdown().await;
        *manager.0.lock().unwrap() = "second";
        let _server = serve().await.unwrap();
        assert_fails(proxy.ping().await, "the key was rolled");
        token.set(Token::new("KIND", "second", "second"));
        proxy.ping().await.unwrap();
        assert_eq!(token.get().identifier(), b"second");
    }
}
