//! TLS, with the certificates that `pki/make` made.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use hrpc::security::Access;
use hrpc::tls::{ClientTls, ServerTls};
use hrpc::transport::{Connector, Stream};
use hrpc::{Address, Client, Dialect, ErrorKind, Result, Server, User};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;

use crate::bank::rust::Lobby;
use crate::bank::{Customer, bank, dialects, hbase, modern_dialects, start};
use crate::{assert_fails, assert_refused};

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/access/pki").join(name)
}

fn serving(name: &str) -> ServerTls {
    ServerTls::new(file(&format!("{name}.pem")), file(&format!("{name}.key"))).unwrap()
}

fn trusting() -> ClientTls {
    ClientTls::new(file("root.pem")).unwrap()
}

fn showing(name: &str) -> ClientTls {
    trusting().certificate(file(&format!("{name}.pem")), file(&format!("{name}.key"))).unwrap()
}

async fn greet(server: &Server, dialect: &Dialect, tls: ClientTls) -> Result<String> {
    Customer::new(server, dialect, Client::builder().user("bob").tls(tls)).greet().await
}

#[tokio::test]
async fn every_dialect_carries_small_and_large_calls() {
    let server = start(bank().tls(serving("server"))).await;
    let gold: Vec<u8> = (0..300_000_u32).map(|index| (index % 251) as u8).collect();
    for dialect in dialects() {
        let customer = Customer::new(&server, &dialect, Client::builder().user("bob").tls(trusting()));
        assert!(customer.greet().await.unwrap().starts_with(if dialect.to_string() == hbase().to_string() {
            "nobody"
        } else {
            "bob"
        }));
        assert!(customer.open_vault(&gold).await.unwrap() == gold, "{dialect}");
    }
}

#[tokio::test]
async fn a_client_certificate_reaches_the_context_if_there_is_one() {
    let (sender, peers) = mpsc::channel();
    let tls = serving("server").request_client_certificates(file("root.pem")).unwrap();
    let server = start(bank().tls(tls).before_call(move |call| {
        sender.send(call.context().peer().clone()).unwrap();
        async { Ok(call) }
    }))
    .await;

    greet(&server, &Dialect::NATIVE, showing("alice")).await.unwrap();
    let peer = peers.recv().unwrap();
    let certificate = peer.certificate().unwrap();
    assert_eq!((certificate.subject(), certificate.common_name()), ("CN=alice,O=Example", Some("alice")));
    assert!(certificate.dns_names().eq(["alice.example.com"]));
    assert!(certificate.uris().eq(["spiffe://example.com/alice"]));
    assert_eq!(certificate.der(), fs::read(file("alice.der")).unwrap());
    assert!(peer.socket_addr().unwrap().ip().is_loopback());

    greet(&server, &Dialect::NATIVE, showing("twofold")).await.unwrap();
    assert_eq!(peers.recv().unwrap().certificate().unwrap().common_name(), None);
    greet(&server, &Dialect::NATIVE, trusting()).await.unwrap();
    assert_eq!(peers.recv().unwrap().certificate(), None);
    assert_refused(greet(&server, &Dialect::NATIVE, showing("foreign")).await, "does not accept our TLS certificate");
}

#[tokio::test]
async fn a_missing_foreign_or_expired_client_certificate_is_refused_by_name() {
    let server = start(bank().tls(serving("server").require_client_certificates(file("root.pem")).unwrap())).await;
    for dialect in dialects() {
        assert_refused(greet(&server, &dialect, trusting()).await, "requires a TLS client certificate");
        assert_refused(greet(&server, &dialect, showing("foreign")).await, "UnknownCA");
        assert_refused(greet(&server, &dialect, showing("expired")).await, "CertificateExpired");
        greet(&server, &dialect, showing("alice")).await.unwrap();
    }
}

#[tokio::test]
async fn a_certificate_can_be_made_to_name_the_user() {
    let tls = serving("server").request_client_certificates(file("root.pem")).unwrap();
    let access = Access::new().allow("Vault", "alice,carol").proxy_user("alice", "carol", "*");
    let server = start(bank().tls(tls).access(access.users_from_certificates(true))).await;
    let whoami = async |dialect: &Dialect, user: User, tls| {
        Customer::new(&server, dialect, Client::builder().user(user).tls(tls)).whoami_at_vault().await
    };
    for dialect in dialects() {
        assert_eq!(whoami(&dialect, "carol".into(), showing("alice")).await.unwrap(), "alice by CERTIFICATE");
        for tls in [trusting(), showing("twofold")] {
            assert_refused(whoami(&dialect, "alice".into(), tls).await, "as it did not authenticate");
        }
    }
    for dialect in modern_dialects() {
        let acting = whoami(&dialect, User::new("carol").via("root"), showing("alice")).await;
        assert_eq!(acting.unwrap(), "carol via alice by CERTIFICATE");
        let refused = whoami(&dialect, User::new("bob").via("alice"), showing("alice")).await;
        assert_refused(refused, "alice is not allowed to impersonate bob");
    }
}

#[tokio::test]
async fn a_server_with_the_wrong_certificate_is_refused_by_name() {
    for (name, cause) in [
        ("foreign", "none of our authorities issued it; trust its authority"),
        ("expired", "it has expired; renew it"),
        ("alice", "not valid for name"),
        ("nameless", "add the name to its subjectAltName"),
        ("client", "extendedKeyUsage needs serverAuth"),
    ] {
        let server = start(bank().tls(serving(name))).await;
        assert_refused(greet(&server, &Dialect::NATIVE, trusting()).await, cause);
    }
}

#[tokio::test]
async fn an_authoritys_certificate_is_refused_with_the_remedy() {
    let server = start(bank().tls(serving("usual"))).await;
    assert_refused(greet(&server, &Dialect::NATIVE, ClientTls::new(file("usual.pem")).unwrap()).await, "CA:FALSE");
    let server = start(bank().tls(serving("server").require_client_certificates(file("usual.pem")).unwrap())).await;
    assert_refused(greet(&server, &Dialect::NATIVE, showing("usual")).await, "CA:FALSE");
}

#[tokio::test]
async fn a_scheme_that_promises_tls_is_never_dialled_in_the_clear() {
    struct Tunnel;

    #[hrpc::async_trait]
    impl Connector for Tunnel {
        async fn connect(&self, address: &Address) -> std::io::Result<Stream> {
            Stream::connect(address).await
        }
    }

    let (secure, plain) = (start(bank().tls(serving("server"))).await, start(bank()).await);
    let url =
        |scheme, server: &Server| format!("{scheme}://localhost:{}", server.local_addr().host_and_port().unwrap().1);
    let greet = async |client: &Client, address: Address| client.lazy_proxy::<dyn Lobby>(address).greet().await;
    // The connection that this leaves open is not shared either.
    let client = Client::new();
    greet(&client, url("hdfs", &plain).into()).await.unwrap();
    for scheme in ["https", " HTTPS", "grpcs", "wss", "swebhdfs", "tls", "hrpc+ssl"] {
        let url = url(scheme, &plain);
        for address in
            [(&url).into(), Address::failover([&url]), Address::balanced([&url]), Address::balanced_dns(&url)]
        {
            assert_fails(greet(&client, address).await, ErrorKind::Config, "neither `tls` nor a `connector`");
        }
    }
    greet(&Client::builder().tls(trusting()).build(), url("https", &secure).into()).await.unwrap();
    greet(&Client::builder().connector(Tunnel).build(), url("https", &plain).into()).await.unwrap();

    assert_fails(bank().bind("https://127.0.0.1:0").await, ErrorKind::Config, "the server has no `tls`");
    bank().tls(serving("server")).bind("https://127.0.0.1:0").await.unwrap().shutdown().await;
}

#[tokio::test]
async fn an_address_without_a_host_needs_a_server_name() {
    let server = bank().tls(serving("server")).bind(Address::memory()).await.unwrap();
    assert_fails(greet(&server, &Dialect::NATIVE, trusting()).await, ErrorKind::Config, "`server_name`");
    greet(&server, &Dialect::NATIVE, trusting().server_name("localhost").unwrap()).await.unwrap();
    assert_fails(trusting().server_name("localhost:1"), ErrorKind::Config, "neither a DNS name");
}

#[tokio::test]
async fn tls_on_one_side_only_is_explained() {
    let (secure, plain) = (start(bank().tls(serving("server"))).await, start(bank()).await);
    for dialect in dialects() {
        let unsecured = Customer::new(&secure, &dialect, Client::builder());
        assert_fails(unsecured.greet().await, ErrorKind::Dialect, "the server speaks TLS");
    }
    assert_fails(greet(&plain, &Dialect::NATIVE, trusting()).await, ErrorKind::Connect, "may not speak TLS");
}

#[tokio::test(start_paused = true)]
async fn a_stalled_handshake_holds_up_nobody_and_is_closed_in_time() {
    let limit = Duration::from_secs(3);
    let server = bank().tls(serving("server")).handshake_timeout(limit).bind(Address::memory()).await.unwrap();
    let (began, mut stalled) = (Instant::now(), Stream::connect(&server.local_addr()).await.unwrap());
    stalled.write_all(&[0x16, 3, 1]).await.unwrap();
    greet(&server, &Dialect::NATIVE, trusting().server_name("localhost").unwrap()).await.unwrap();
    assert!(began.elapsed() < limit);
    assert_eq!(stalled.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(began.elapsed().as_secs(), limit.as_secs());
}

#[tokio::test]
async fn one_file_as_an_editor_saved_it_reads_like_clean_ones() {
    let folder = tempfile::tempdir().unwrap();
    let [chain, key] = ["server.pem", "server.key"].map(|name| fs::read_to_string(file(name)).unwrap());
    let path = folder.path().join("all.pem");
    fs::write(&path, format!("\u{feff}{chain}\nBag Attributes\n\u{feff}{key}").replace('\n', " \r\n  ")).unwrap();
    let server = start(bank().tls(ServerTls::new(&path, &path).unwrap())).await;
    greet(&server, &Dialect::NATIVE, trusting()).await.unwrap();
}

#[test]
fn a_file_that_will_not_do_is_named_with_the_cause_and_not_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let key = fs::read_to_string(file("alice.key")).unwrap();
    let secret = key.lines().nth(1).unwrap();
    let no_certificate = write("junk.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    for (chain, key, cause) in [
        (file("absent.pem"), file("alice.key"), "absent.pem: "),
        (file("alice.key"), file("alice.pem"), "alice.key: it has no BEGIN CERTIFICATE"),
        (file("alice.pem"), file("alice.pem"), "alice.pem: it has no BEGIN PRIVATE KEY"),
        (file("alice.pem"), file("foreign.key"), "foreign.key: it is not the key of"),
        (file("alice.pem"), file("encrypted.key"), "encrypted.key: its key is encrypted"),
        (file("alice.pem"), write("cut.key", &key[..100]), "cut.key: it is not well-formed"),
        (file("alice.pem"), write("joined.key", &key.replace('\n', " ")), "joined.key: it "),
        (file("alice.der"), file("alice.key"), "alice.der: it is not PEM text"),
        (no_certificate.clone(), file("alice.key"), "junk.pem: its first certificate is damaged"),
    ] {
        let error = assert_fails(ServerTls::new(&chain, &key), ErrorKind::Config, cause);
        assert!(!error.to_string().contains(secret));
        assert_fails(trusting().certificate(chain, key), ErrorKind::Config, cause);
    }
    assert_fails(ClientTls::new(no_certificate), ErrorKind::Config, "junk.pem: certificate 1 is damaged");
    assert_fails(serving("server").require_client_certificates(write("empty", "")), ErrorKind::Config, "no BEGIN");
    assert_eq!(format!("{:?}", showing("alice")), "ClientTls { server_name: None, .. }");
    assert_eq!(format!("{:?}", serving("server")), "ServerTls { .. }");
}

/// Gives every name the one IP address, and leads every dial to the one server.
struct Resolver([u8; 4], Address);

#[hrpc::async_trait]
impl Connector for Resolver {
    async fn connect(&self, _: &Address) -> std::io::Result<Stream> {
        Stream::connect(&self.1).await
    }

    async fn look_up(&self, _: &str, port: u16) -> std::io::Result<Vec<std::net::SocketAddr>> {
        Ok(vec![(self.0, port).into()])
    }
}

#[tokio::test]
async fn a_server_of_a_balanced_name_is_checked_against_the_name_and_not_its_ip_address() {
    let server = start(bank().tls(serving("server"))).await;
    let greet = async |name: &str, ip| {
        let client = Client::builder().user("bob").tls(trusting()).connector(Resolver(ip, server.local_addr())).build();
        client.lazy_proxy::<dyn Lobby>(Address::balanced_dns(name)).greet().await
    };
    // The certificate is for localhost and 127.0.0.1.
    assert!(greet("localhost:1", [127, 0, 0, 2]).await.unwrap().starts_with("bob"));
    let error = greet("other.invalid:1", [127, 0, 0, 1]).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unauthorized && error.to_string().contains("other.invalid"), "{error:?}");
}

fn pem(name: &str) -> Vec<u8> {
    fs::read(file(name)).unwrap()
}

#[tokio::test]
async fn set_changes_what_each_side_shows_and_trusts_for_new_connections() {
    let server_tls = ServerTls::from_pem(pem("server.pem"), pem("server.key")).unwrap();
    let server_tls = server_tls.require_client_certificates_from_pem(pem("root.pem")).unwrap();
    let server = start(bank().tls(server_tls.clone())).await;
    let client_tls = ClientTls::from_pem(pem("root.pem")).unwrap();
    let greeting = async || greet(&server, &Dialect::NATIVE, client_tls.clone()).await;
    assert_refused(greeting().await, "requires a TLS client certificate");
    client_tls.set(trusting().certificate_from_pem(pem("alice.pem"), pem("alice.key")).unwrap());
    let open = Customer::new(&server, &Dialect::NATIVE, Client::builder().user("bob").tls(client_tls.clone()));
    open.greet().await.unwrap();

    server_tls.set(serving("expired"));
    assert_refused(greeting().await, "expired");
    open.greet().await.unwrap();
    server_tls.set(serving("server"));
    greeting().await.unwrap();
    assert_refused(greet(&server, &Dialect::NATIVE, trusting()).await, "requires a TLS client certificate");

    server_tls.set(serving("server").require_client_certificates(file("foreign.pem")).unwrap());
    assert_refused(greeting().await, "UnknownCA");
    client_tls.set(ClientTls::from_pem(pem("foreign.pem")).unwrap());
    assert_refused(greeting().await, "certificate");
    open.greet().await.unwrap();
    assert_fails(ServerTls::from_pem(pem("server.pem"), pem("alice.key")), ErrorKind::Config, "cannot use `key`");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn keys_are_rotated_under_load_and_no_call_fails() {
    let (sender, names) = mpsc::channel();
    let (server_tls, client_tls) =
        (serving("server").require_client_certificates(file("root.pem")).unwrap(), showing("alice"));
    let server = start(bank().tls(server_tls.clone()).before_call(move |call| {
        sender.send(call.context().peer().certificate().unwrap().subject().to_owned()).unwrap();
        async { Ok(call) }
    }))
    .await;
    let builder = Client::builder().user("bob").tls(client_tls.clone()).retry(hrpc::RetryPolicy::never());
    let (done, is_done) = tokio::sync::watch::channel(false);
    let load = |reconnects: bool| {
        let (server, builder, is_done) = (&server, &builder, &is_done);
        async move {
            let mut customer = Customer::new(server, &Dialect::NATIVE, builder.clone());
            while !*is_done.borrow() {
                customer.greet().await.unwrap();
                if reconnects {
                    customer = Customer::new(server, &Dialect::NATIVE, builder.clone());
                }
            }
        }
    };
    let rotating = async {
        for round in 0..10 {
            server_tls.set(serving("server"));
            client_tls.set(showing(["twofold", "alice"][round % 2]));
            Customer::new(&server, &Dialect::NATIVE, builder.clone()).greet().await.unwrap();
        }
        done.send_replace(true);
    };
    tokio::join!(load(false), load(true), load(true), rotating);
    assert_eq!(std::collections::HashSet::<String>::from_iter(names.try_iter()).len(), 2);
}
