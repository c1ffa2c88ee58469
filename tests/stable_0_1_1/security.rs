//! Rules, tokens and keys that change while a program runs.

use hrpc::security::Access;
use hrpc::{Client, ClientBuilder, Context, ErrorKind, Result, Server, ServerBuilder, protocol};

use crate::{Everything, start};

#[protocol(version = 1)]
trait Vault {
    async fn whoami(&self) -> Result<String> {
        Ok(Context::current().unwrap().user().unwrap().name().to_owned())
    }
}

impl Vault for Everything {}

async fn vault(server: ServerBuilder) -> Server {
    start(server.serve(VaultServer::new(Everything))).await
}

async fn whoami(server: &Server, client: ClientBuilder) -> Result<String, ErrorKind> {
    client.build().lazy_proxy::<dyn Vault>(server.local_addr()).whoami().await.map_err(|error| error.kind())
}

#[tokio::test]
async fn a_running_server_takes_new_rules() -> Result<()> {
    let server = vault(Server::builder()).await;
    let ann = || Client::builder().user("ann");
    assert_eq!(whoami(&server, ann()).await.unwrap(), "ann");
    server.set_access(Access::new().allow("Vault", "bob"))?;
    assert_eq!(whoami(&server, ann()).await, Err(ErrorKind::Unauthorized));

    // A principal needs a KDC, so the interop suite has those.
    let _: Access = Access::new().client_principal("Vault", "dn/_HOST@EXAMPLE.COM");
    Ok(())
}

#[cfg(feature = "tokens")]
#[tokio::test]
async fn a_shared_token_is_read_at_each_connect() -> Result<()> {
    use std::sync::Arc;

    use hrpc::security::{Authenticator, Credentials, DelegationTokens, SharedToken};

    crate::cloned::<SharedToken>();
    let manager = Arc::new(DelegationTokens::new("VAULT"));
    let server = vault(Server::builder().authenticator(Authenticator::new().tokens(manager.clone()))).await;
    let issue = || manager.issue(&"ann".into(), "nobody");
    let token = SharedToken::new(issue()?);
    let credentials = Credentials::new().shared_token(token.clone());
    let client = || Client::builder().credentials(credentials.clone());

    manager.cancel(&token.get(), &"ann".into())?;
    assert_eq!(whoami(&server, client()).await, Err(ErrorKind::Unauthorized));
    token.set(issue()?);
    assert_eq!(whoami(&server, client()).await.unwrap(), "ann");
    Ok(())
}

#[cfg(feature = "tokens")]
#[test]
fn mit_rules_keep_a_principal_that_none_matches() -> Result<()> {
    use hrpc::security::{Credentials, NameRules};

    let rules = "DEFAULT".parse::<NameRules>()?.mit();
    assert_eq!(rules.short_name("ann@PARTNER.COM", Some("EXAMPLE.COM"))?, "ann@PARTNER.COM");
    let _: Credentials = Credentials::new().auth_to_local(rules);
    Ok(())
}

#[cfg(feature = "tls")]
#[tokio::test]
async fn keys_come_from_memory_and_are_replaced_in_all_clones() -> Result<()> {
    use hrpc::tls::{ClientTls, ServerTls};

    let pem = |name| std::fs::read(format!("{}/tests/access/pki/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let keys = || ServerTls::from_pem(pem("server.pem"), pem("server.key"));
    let serving = keys()?.request_client_certificates_from_pem(pem("root.pem"))?;
    let trusting = ClientTls::from_pem(pem("root.pem"))?.server_name("localhost")?;
    let server = vault(Server::builder().tls(serving.clone())).await;
    let bob = || Client::builder().user("bob").tls(trusting.clone());
    assert_eq!(whoami(&server, bob()).await.unwrap(), "bob");

    serving.set(keys()?.require_client_certificates_from_pem(pem("root.pem"))?);
    assert_eq!(whoami(&server, bob()).await, Err(ErrorKind::Unauthorized));
    let waiting = bob();
    trusting.set(ClientTls::from_pem(pem("root.pem"))?.certificate_from_pem(pem("alice.pem"), pem("alice.key"))?);
    assert_eq!(whoami(&server, waiting).await.unwrap(), "bob");
    Ok(())
}
