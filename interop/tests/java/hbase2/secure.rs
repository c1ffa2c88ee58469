//! A real cluster with Kerberos and tokens.

use std::fs;
use std::process::Command;

use hrpc::ErrorKind::*;
use hrpc::cells::Cell;
use hrpc::security::Protection::{self, *};
use hrpc::security::{Credentials, Token, Tokens};
use hrpc::{Client, ClientBuilder, Dialect, Result, RetryPolicy};
use hrpc_interop::hbase2::{Program, java};
use hrpc_interop::{Realm, Run, example, hrpc_command};

use super::assert_fails;
use super::cluster::{the_command_reads_a_cell, the_example_and_java_read_each_others_rows};
use super::example::catalog::Catalog;
use super::example::table::Table;
use super::protocol::{Test, alice};

const PRINCIPAL: &str = "nn/localhost@EXAMPLE.COM";
const KIND: &str = "HBASE_AUTH_TOKEN";

#[tokio::test(flavor = "multi_thread")]
async fn the_client_authenticates_to_a_secure_cluster() {
    let Some(realm) = Realm::enter("hbase2::secure::the_client_authenticates_to_a_secure_cluster") else { return };
    let mut cluster = start(&realm);
    realm.kinit("alice").run().success();
    let master = cluster.ask("master");
    cluster.ask("create secret");

    kerberos_works_at_each_level(&master).await;
    a_token_is_chosen_by_the_clusters_id(&realm, &mut cluster).await;
    the_example_and_java_read_each_others_rows(&mut cluster, &configured(&realm, example("hbase")));
    the_command_probes(&master);
    the_command_reads_a_cell(&cluster.ask("where hbase:meta"), &["--kerberos", "nn/*@EXAMPLE.COM"]);
    a_server_without_security_is_refused_unless_allowed().await;
}

fn start(realm: &Realm) -> Program {
    let keytab = realm.keytab("services");
    let mut settings = vec![
        "hadoop.security.authentication=kerberos".to_owned(),
        "hbase.security.authentication=kerberos".to_owned(),
        "hbase.rpc.protection=authentication,integrity,privacy".to_owned(),
        "hbase.coprocessor.region.classes=org.apache.hadoop.hbase.security.token.TokenProvider".to_owned(),
    ];
    for role in ["master", "regionserver"] {
        settings.push(format!("hbase.{role}.kerberos.principal={PRINCIPAL}"));
        settings.push(format!("hbase.{role}.keytab.file={}", keytab.display()));
    }
    let mut java = java();
    java.arg(realm.jvm_flag());
    Program::cluster(java, &Vec::from_iter(settings.iter().map(String::as_str)))
}

/// `program`, with settings under which only the server can say which of two principals it is.
fn configured(realm: &Realm, mut program: Command) -> Command {
    let settings = [
        ("hbase.security.authentication", "kerberos"),
        ("hbase.rpc.protection", "privacy"),
        ("hbase.regionserver.kerberos.principal", "calc/localhost@EXAMPLE.COM"),
        ("hbase.master.kerberos.principal", PRINCIPAL),
    ];
    let properties =
        settings.map(|(key, value)| format!("<property><name>{key}</name><value>{value}</value></property>"));
    fs::write(realm.file("hbase-site.xml"), format!("<configuration>{}</configuration>", properties.concat())).unwrap();
    program.env("HBASE_CONF_DIR", realm.file(""));
    program
}

fn client(credentials: Credentials) -> ClientBuilder {
    Client::builder().dialect(Dialect::HBASE_2).retry(RetryPolicy::never()).credentials(credentials)
}

/// Writes and reads a value that is larger than the buffer of a wrapped connection.
async fn put_and_get(client: ClientBuilder, master: &str) -> Result<()> {
    let catalog = Catalog::connect(client.build(), master).await?;
    let (table, value) = (Table::new(&catalog, "secret"), Vec::from_iter((0..150_000).map(|_| fastrand::u8(..))));
    table.put(Cell::new(b"r", b"f", b"q", &value)).await?;
    assert!(table.get(b"r").await?.iter().next().unwrap().value == value);
    Ok(())
}

const LEVELS: [Protection; 3] = [Authentication, Integrity, Privacy];

async fn kerberos_works_at_each_level(master: &str) {
    for level in LEVELS {
        put_and_get(client(Credentials::new().kerberos(PRINCIPAL).protection([level])), master).await.unwrap();
    }
    let expecting = |principal| put_and_get(client(Credentials::new().kerberos(principal)), master);
    expecting("nn/*@EXAMPLE.COM").await.unwrap();
    assert_fails(expecting("calc/*@EXAMPLE.COM").await, Unauthorized, false, "says that it is nn/localhost");
    assert_fails(expecting("calc/localhost@EXAMPLE.COM").await, Unauthorized, false, "cannot authenticate");
    assert_fails(put_and_get(alice(), master).await, Unauthorized, false, "Authentication is required");
}

async fn a_token_is_chosen_by_the_clusters_id(realm: &Realm, cluster: &mut Program) {
    let (master, file) = (cluster.ask("master"), realm.file("hbase.token"));
    let id = cluster.ask(&format!("token {}", file.display()));
    let mut others = Tokens::new();
    others.insert(Token::new(KIND, "other", "password").with_service("another cluster"));
    let (mut all, issued) = (others.clone(), Tokens::read(&file).unwrap().find(KIND, &id).unwrap().clone());
    all.insert(issued.clone());
    let with = |tokens: &Tokens| Credentials::new().tokens(KIND, tokens.clone());

    for level in LEVELS {
        put_and_get(client(with(&all).protection([level])), &master).await.unwrap();
    }
    put_and_get(client(with(&all)).user("nn"), &master).await.unwrap();
    assert_fails(put_and_get(client(with(&all)).user("bob"), &master).await, Disconnected, true, "not the token's");
    assert_fails(put_and_get(client(with(&others)), &master).await, Unauthorized, false, &id);
    // Both questions are asked, and Kerberos stands in for the missing token.
    put_and_get(client(with(&others).kerberos("*/localhost@EXAMPLE.COM")), &master).await.unwrap();
    let forged = Credentials::new().token(Token::new(KIND, issued.identifier(), "wrong"));
    assert_fails(put_and_get(client(forged), &master).await, Unauthorized, false, "cannot authenticate");
}

fn the_command_probes(master: &str) {
    let report = hrpc_command().args(["probe", master]).run().success();
    let offers = "authentication: token (protection authentication, integrity, privacy)\nauthentication: kerberos\n";
    assert_eq!(report, format!("dialect: hbase-2 (HBase 2)\n{offers}"));
}

async fn a_server_without_security_is_refused_unless_allowed() {
    let mut java = Program::start(java(), &["demo.RpcPeer"]);
    let address = java.ask("serve");
    let ask = async |credentials| client(credentials).build().lazy_proxy::<dyn Test>(&address).addr(()).await;
    // With a pattern the client learns it from the security preamble, and otherwise from the answer to its ticket.
    for principal in [PRINCIPAL, "nn/*"] {
        let credentials = Credentials::new().kerberos(principal);
        assert_fails(ask(credentials.clone()).await, Unauthorized, false, "the server has security off");
        assert!(ask(credentials.allow_simple(true)).await.unwrap().text.starts_with("alice@EXAMPLE.COM "));
    }
}
