//! Whom a call runs as, and which principal a host has, beside Hadoop 3's answers.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use hrpc::security::{Access, Authenticator, Credentials, NameRules, Protection};
use hrpc::{
    Address, Client, ClientBuilder, Dialect, ErrorKind, HadoopConf, Result, RetryPolicy, Server, ServerBuilder, User,
};
use hrpc_interop::{Peer, Realm, Run, free_port, scratch};
use tokio::sync::Semaphore;

use super::matrix::Java;
use super::{Keeper, NativeVault, NativeVaultServer, PRINCIPAL, Vault, VaultServer, assert_refused};

const HOSTS: &str = "127.0.0.1 node.example.test node alias.example.test localhost
                     127.0.0.2 routers.example.test
                     127.0.0.3 routers.example.test\n";
const RULES: &str = "RULE:[2:$1](rm)s/.*/yarn/ DEFAULT";
const DIALECTS: [Dialect; 3] = [Dialect::NATIVE, Dialect::V4, Dialect::V9];

#[tokio::test(flavor = "multi_thread")]
async fn hadoop_3() {
    let Some(realm) = Realm::enter_as_host("security::identity::hadoop_3", "Node", HOSTS) else { return };
    let peer = Peer::new("hadoop-3.5.0", &["secure", "secure-hadoop3"]);
    let mut java = Java::start(peer, Dialect::V9, realm.clone());
    java.tell(&["set", "hadoop.rpc.protection", "privacy"]);
    check_host_names(&mut java, &realm).await;
    check_chosen_users(&mut java, &realm).await;
    check_client_principal(&mut java, &realm).await;
    check_falling_back(&mut java, &realm).await;
    check_discovery();
}

async fn check_host_names(java: &mut Java, realm: &Realm) {
    const PATTERN: &str = "own/_HOST@EXAMPLE.COM";
    let principal = java.ask(&["principal", PATTERN]);
    assert_eq!(principal, "own/node.example.test@EXAMPLE.COM");
    realm.add(&principal, &realm.keytab("services"));
    let settings = fs::read_to_string(realm.file("krb5.conf")).unwrap();
    for mode in ["false", "fallback", "true"] {
        let changed = settings.replace("canonicalize_hostname = false", &format!("canonicalize_hostname = {mode}"));
        fs::write(realm.file("krb5.conf"), changed).unwrap();
        let server = bind(Server::builder().authenticator(Authenticator::new().kerberos(PATTERN).unwrap())).await;
        let port = server.local_addr().host_and_port().unwrap().1;
        for host in ["node", "alias.example.test", "NODE.Example.Test", "127.0.0.1"] {
            assert_eq!(java.ask(&["principal", PATTERN, host]), principal);
            for dialect in &DIALECTS {
                let client = Client::builder().credentials(Credentials::new().kerberos(PATTERN));
                let caller = whoami(client, dialect, format!("{host}:{port}")).await;
                assert_eq!(caller.unwrap(), "alice KERBEROS", "{host} on {dialect} under {mode}");
            }
        }
    }
    fs::write(realm.file("krb5.conf"), settings).unwrap();

    // Hadoop would refuse these, but a principal may also be made for the name as it is given.
    realm.add("given/node", &realm.keytab("services"));
    let server = bind(Server::builder().authenticator(Authenticator::new().kerberos("given/_HOST").unwrap())).await;
    for dialect in &DIALECTS {
        let client = Client::builder().credentials(Credentials::new().kerberos("given/_HOST"));
        whoami(client, dialect, format!("Node:{}", server.local_addr().host_and_port().unwrap().1)).await.unwrap();
    }
}

async fn check_chosen_users(java: &mut Java, realm: &Realm) {
    log_in(realm, "rm/node.example.test");
    java.tell(&["set", "hadoop.security.auth_to_local", RULES]);
    java.tell(&["reload"]);
    let rules: NameRules = RULES.parse().unwrap();
    let ticket = Credentials::new().kerberos(PRINCIPAL);
    for allowed in ["nobody", "rm"] {
        java.tell(&["set", "hadoop.proxyuser.yarn.hosts", "*"]);
        java.tell(&["set", "hadoop.proxyuser.yarn.users", allowed]);
        let authenticator = Authenticator::new().kerberos(PRINCIPAL).unwrap().auth_to_local(rules.clone());
        let access = Access::new().proxy_user("yarn", allowed, "*");
        let ours = bind(Server::builder().authenticator(authenticator).access(access)).await;
        let javas = (Dialect::V9, java.ask(&["serve-guarded"]).into());
        for (dialect, address) in DIALECTS.map(|dialect| (dialect, ours.local_addr())).into_iter().chain([javas]) {
            let call = |credentials: &Credentials, user: User| {
                whoami(Client::builder().credentials(credentials.clone()).user(user), &dialect, &address)
            };
            let knowing = ticket.clone().auth_to_local(rules.clone());
            assert_eq!(call(&knowing, "yarn".into()).await.unwrap(), "yarn KERBEROS");
            // A Native server is told the user, and so applies its own rules.
            let least = if dialect.to_string() == Dialect::NATIVE.to_string() { &ticket } else { &knowing };
            for outcome in [call(&ticket, User::new("rm").via("yarn")).await, call(least, "rm".into()).await] {
                match allowed {
                    "rm" => assert!(outcome.unwrap().starts_with("rm "), "{dialect} at {address}"),
                    _ => assert_refused(outcome, "is not allowed to impersonate rm"),
                }
            }
        }
    }
}

async fn check_client_principal(java: &mut Java, realm: &Realm) {
    const PATTERN: &str = "dn/_HOST@EXAMPLE.COM";
    java.tell(&["set", "vault.client.principal", PATTERN]);
    let javas: Address = java.ask(&["serve-guarded"]).into();
    let conf = conf(&[
        ("hadoop.security.authentication", "kerberos"),
        ("hadoop.security.authorization", "true"),
        ("security.datanode.protocol.acl", "*"),
        ("security.vault.acl", "*"),
        ("dfs.datanode.kerberos.principal", PATTERN),
    ]);
    let known = conf.access(&[("secure.Vault", "security.datanode.protocol.acl")]);
    let named = conf.access(&[("secure.Vault", "security.vault.acl")]);
    let named = named.map(|access| access.client_principal("secure.Vault", PATTERN));
    let secure = || Server::builder().authenticator(Authenticator::new().kerberos(PRINCIPAL).unwrap());
    let ours = [bind(secure().access(known.unwrap())).await, bind(secure().access(named.unwrap())).await];
    for principal in ["carol", "dn", "dn/elsewhere.example.test", "dn/node.example.test"] {
        log_in(realm, principal);
        for address in ours.iter().map(Server::local_addr).chain([javas.clone()]) {
            let client = Client::builder().credentials(Credentials::new().kerberos(PRINCIPAL));
            let outcome = whoami(client, &Dialect::V9, address).await;
            match principal {
                "dn/node.example.test" => assert_eq!(outcome.unwrap(), "dn KERBEROS"),
                _ => {
                    let error = outcome.unwrap_err();
                    assert_eq!(error.kind(), ErrorKind::Unauthorized);
                    assert!(error.to_string().contains("this service is only accessible by dn/"), "{error}");
                }
            }
        }
    }
}

async fn check_falling_back(java: &mut Java, realm: &Realm) {
    realm.kinit("alice").run().success();
    let ours = bind(Server::builder()).await;
    let credentials = Credentials::new().kerberos(PRINCIPAL).protection([Protection::Privacy]).allow_simple(true);
    let client = || Client::builder().credentials(credentials.clone());
    java.tell(&["set", "ipc.client.fallback-to-simple-auth-allowed", "true"]);
    let named_by_java = java.ask(&["connect", &ours.local_addr().to_string()]);
    assert_eq!(named_by_java, "alice@EXAMPLE.COM SIMPLE");
    for dialect in &DIALECTS {
        assert_eq!(whoami(client(), dialect, ours.local_addr()).await.unwrap(), named_by_java);
        assert_eq!(whoami(client().user("bob"), dialect, ours.local_addr()).await.unwrap(), "bob SIMPLE");
    }
    assert_eq!(whoami(client(), &Dialect::V3, ours.local_addr()).await.unwrap(), "alice SIMPLE");
    // What `HadoopConf` sets up for `HADOOP_PROXY_USER`.
    let guarded = bind(Server::builder().access(Access::new().proxy_user("alice", "bob", "*"))).await;
    let acting = client().credentials(credentials.clone().principal_as_real_user()).user(User::new("bob").via("root"));
    assert_eq!(whoami(acting, &Dialect::V9, guarded.local_addr()).await.unwrap(), "bob SIMPLE");
    java.tell(&["set", "hadoop.security.authorization", "false"]);
    assert_eq!(whoami(client(), &Dialect::V9, java.ask(&["serve-simple"])).await.unwrap(), "alice SIMPLE");

    realm.tool("kdestroy").run().success();
    let without_ticket = whoami(client(), &Dialect::V9, ours.local_addr()).await.unwrap();
    assert_eq!(without_ticket, whoami(Client::builder(), &Dialect::V9, ours.local_addr()).await.unwrap());

    // A process that has a keytab does not turn into the system's user while the KDC is away.
    fs::copy(realm.keytab("alice"), realm.keytab("client")).unwrap();
    let settings = fs::read_to_string(realm.file("krb5.conf")).unwrap();
    let kdc = settings.lines().find(|line| line.starts_with("kdc = ")).unwrap();
    fs::write(realm.file("krb5.conf"), settings.replace(kdc, &format!("kdc = 127.0.0.1:{}", free_port()))).unwrap();
    let error = whoami(client().retry(RetryPolicy::never()), &Dialect::V9, ours.local_addr()).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Connect && error.to_string().contains("Cannot contact any KDC"), "{error}");
    fs::write(realm.file("krb5.conf"), settings).unwrap();
    assert_eq!(whoami(client(), &Dialect::V9, ours.local_addr()).await.unwrap(), named_by_java);
}

fn check_discovery() {
    let conf = conf(&[
        ("dfs.nameservices", "lake"),
        ("dfs.ha.namenodes.lake", "all,one"),
        ("dfs.namenode.rpc-address.lake.all", "routers.example.test:1"),
        ("dfs.namenode.rpc-address.lake.one", "node:2"),
        ("dfs.client.failover.resolve-needed.lake", "true"),
        ("dfs.client.failover.random.order", "false"),
    ]);
    assert_eq!(conf.namenode("lake").unwrap().1.to_string(), "[127.0.0.2:1, 127.0.0.3:1, 127.0.0.1:2]");
}

fn log_in(realm: &Realm, principal: &str) {
    let keytab = realm.keytab("others");
    realm.add(principal, &keytab);
    realm.tool("kinit").arg("-kt").arg(keytab).arg(principal).run().success();
}

fn conf(settings: &[(&str, &str)]) -> HadoopConf {
    let folder = scratch();
    let body: String =
        settings.iter().map(|(key, value)| format!("<property name='{key}' value='{value}'/>")).collect();
    fs::write(folder.path().join("core-site.xml"), format!("<configuration>{body}</configuration>")).unwrap();
    HadoopConf::from_dir(folder.path()).unwrap()
}

async fn bind(builder: ServerBuilder) -> Server {
    let keeper = Arc::new(Keeper { calls: AtomicUsize::new(0), released: Semaphore::new(0) });
    let builder = builder.serve(VaultServer::new(keeper.clone())).serve(NativeVaultServer::new(keeper));
    builder.bind("127.0.0.1:0").await.unwrap()
}

async fn whoami(client: ClientBuilder, dialect: &Dialect, address: impl Into<Address>) -> Result<String> {
    let client = client.dialect(dialect.clone()).build();
    if dialect.to_string() == Dialect::NATIVE.to_string() {
        return Ok(client.lazy_proxy::<dyn NativeVault>(address).echo(String::new()).await?.0);
    }
    client.lazy_proxy::<dyn Vault>(address).whoami().await
}
