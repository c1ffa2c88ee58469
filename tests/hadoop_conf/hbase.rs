//! `hbase-site.xml`. Tickets need a KDC, so the interop suite has those.

use std::fs;

use hrpc::{Context, Dialect, ErrorKind, HadoopConf, Result, Server};

/// The settings of a folder that has these in `hbase-site.xml`, and a default file system in `core-site.xml`.
fn conf(settings: &[(&str, &str)]) -> HadoopConf {
    with_text(&xml(settings))
}

fn with_text(text: &str) -> HadoopConf {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("core-site.xml"), xml(&[("fs.defaultFS", "hdfs://nn:1")])).unwrap();
    fs::write(dir.path().join("hbase-site.xml"), text).unwrap();
    HadoopConf::from_dir(dir.path()).unwrap()
}

fn xml(settings: &[(&str, &str)]) -> String {
    let property = |(key, value): &(_, _)| format!("<property><name>{key}</name><value>{value}</value></property>");
    format!("<configuration>{}</configuration>", String::from_iter(settings.iter().map(property)))
}

#[track_caller]
fn assert_refused(conf: HadoopConf, expected: &str) {
    let error = conf.hbase().unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains(expected), "{error}");
}

#[test]
fn the_bootstrap_servers_come_before_the_masters() {
    let servers = |settings: &[(&str, &str)]| {
        Vec::from_iter(conf(settings).hbase().unwrap().1.servers().iter().map(|it| it.to_string()))
    };
    let masters = ("hbase.masters", "m1, m2:7");
    assert_eq!(servers(&[masters, ("hbase.client.bootstrap.servers", "a:1,\n b:2")]), ["a:1", "b:2"]);
    assert_eq!(
        servers(&[("hbase.client.bootstrap.servers", " "), ("hbase.masters", "m1, m2:7")]),
        ["m1:16000", "m2:7"]
    );
    assert_eq!(servers(&[("hbase.master.hostname", "${m}"), ("m", "m3"), ("hbase.master.port", "9")]), ["m3:9"]);
    assert_refused(conf(&[("hbase.zookeeper.quorum", "z")]), "ZooKeeper is not asked");
    assert_refused(
        conf(&[("hbase.client.bootstrap.servers", "a")]),
        "hbase-site.xml:1: hbase.client.bootstrap.servers",
    );
}

#[test]
fn the_file_changes_nothing_for_a_client_of_hadoop() {
    for conf in [conf(&[("fs.default.name", "hdfs://other:2")]), with_text("<broken")] {
        assert_eq!(conf.default_namenode().unwrap().1.to_string(), "nn:1");
    }
    assert_refused(with_text("<broken"), "hbase-site.xml");
}

#[test]
fn a_setting_that_cannot_be_followed_is_never_read_as_no_security() {
    let secure = ("hbase.security.authentication", "KERBEROS");
    let lack = if cfg!(feature = "kerberos") { "kerberos.principal is not set" } else { "`kerberos` feature" };
    assert_refused(conf(&[secure]), lack);
    assert_refused(conf(&[("hbase.security.authentication", "digest")]), "neither simple nor kerberos");
    assert_refused(conf(&[secure, ("hbase.rpc.protection", "secret")]), "no protection level");
    let lack = if cfg!(feature = "tls") { "only PEM files" } else { "`tls` feature" };
    let store =
        ("hbase.rpc.tls.truststore.location", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/access/pki/alice.der"));
    assert_refused(conf(&[("hbase.client.netty.tls.enabled", "true"), store]), lack);
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Mirror {
    async fn has_deadline(&self, nothing: ()) -> Result<bool>;
}

struct Glass;

#[hrpc::async_trait]
impl Mirror for Glass {
    async fn has_deadline(&self, (): ()) -> Result<bool> {
        Ok(Context::current().unwrap().deadline().is_some())
    }
}

#[tokio::test]
async fn a_client_with_a_token_goes_on_without_security_only_where_that_is_allowed() {
    let builder = Server::builder().dialect(Dialect::hbase_2("id")).serve(MirrorServer::new(Glass));
    let server = builder.bind("127.0.0.1:0").await.unwrap();
    let token = hrpc::security::Token::new("HBASE_AUTH_TOKEN", "who", "password").with_service("id");
    let call = async |allowed| {
        let dir = tempfile::tempdir().unwrap();
        let settings = xml(&[
            ("hbase.masters", &server.local_addr().to_string()),
            ("hbase.security.authentication", "kerberos"),
            ("hbase.ipc.client.fallback-to-simple-auth-allowed", allowed),
            ("hadoop.tokens", &token.to_url_string().unwrap()),
        ]);
        fs::write(dir.path().join("core-site.xml"), settings).unwrap();
        let (builder, address) = HadoopConf::from_dir(dir.path()).unwrap().hbase().unwrap();
        builder.build().lazy_proxy::<dyn Mirror>(address).has_deadline(()).await
    };
    let refusal = call("false").await.unwrap_err();
    assert!(refusal.to_string().contains("does not allow simple authentication"), "{refusal}");
    assert!(call("true").await.unwrap(), "V9 would send no deadline");
}
