//! A real observer that lags, and real NameNodes that freeze.

use std::process::Command;
use std::time::Duration;

use hrpc::{Address, Client, ClientBuilder, HadoopConf, RetryPolicy};
use hrpc_interop::{Hdfs, HdfsBuilder, Kdc, Run};
use tokio::task::block_in_place;

use super::failover::protocol::*;
use super::failover::{admin, make};
use super::{dfs_in, paths};
use crate::router::router_to;

const PROVIDER: &str = "org.apache.hadoop.hdfs.server.namenode.ha.ObserverReadProxyProvider";

/// Without JournalNodes an observer sees an edit only once the active has closed its log, which here it does every 1.5 s.
fn lagging_pair() -> HdfsBuilder {
    Hdfs::ha_pair()
        .set("dfs.client.failover.proxy.provider.pair", PROVIDER)
        .set("dfs.namenode.state.context.enabled", true)
        .set("dfs.ha.tail-edits.period", "200ms")
        .set("dfs.namenode.edit.log.autoroll.multiplier.threshold", "0")
        .set("dfs.namenode.edit.log.autoroll.check.interval.ms", 1500)
}

/// Makes `nn0` the observer, so that a client meets it first, and `nn1` the active.
fn assign_roles(hdfs: &Hdfs) {
    admin(hdfs.ha_admin(), &["-transitionToActive", "nn1"]);
    admin(hdfs.ha_admin(), &["-transitionToObserver", "nn0"]);
}

fn proxy((builder, address): (ClientBuilder, Address)) -> ClientProtocolClient {
    builder.user("alice").build().lazy_proxy(address)
}

async fn exists(namenode: &ClientProtocolClient, path: &str) -> bool {
    namenode.get_file_info(GetFileInfoRequest { path: path.into() }).await.unwrap().status.is_some()
}

/// Waits until the audit log of `node` shows that it answered a read of `path`.
fn assert_read_by(hdfs: &mut Hdfs, node: usize, path: &str) {
    block_in_place(|| hdfs.node(node).wait_for(&format!("cmd=getfileinfo\tsrc={path}\t")));
}

fn signal(hdfs: &mut Hdfs, node: usize, signal: &str) {
    let id = hdfs.node(node).id().to_string();
    Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &id]).run().success();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_reads_its_own_writes_from_a_lagging_observer_and_gets_past_frozen_namenodes() {
    let mut hdfs = lagging_pair().start();
    assign_roles(&hdfs);
    let conf = HadoopConf::from_dir(hdfs.conf_dir()).unwrap();
    let namenode = proxy(conf.default_namenode().unwrap());
    for path in ["/a", "/b", "/c"] {
        make(&namenode, path).await;
        assert!(exists(&namenode, path).await, "{path}");
        assert_read_by(&mut hdfs, 0, path);
    }

    // A new process sees what others wrote, since it starts with `msync`.
    make(&namenode, "/d").await;
    assert_eq!(paths(&block_in_place(|| dfs_in(hdfs.conf_dir()).args(["pair", "ls", "/"]).run().success())).len(), 4);
    block_in_place(|| hdfs.node(0).wait_for("cmd=listStatus"));

    let (builder, address) = conf.default_namenode().unwrap();
    let syncing = proxy((builder.auto_msync_period(Duration::ZERO), address));
    assert!(!exists(&syncing, "/e").await);
    make(&namenode, "/e").await;
    assert!(exists(&syncing, "/e").await);

    block_in_place(|| javas_shell_reads_from_the_observer_through_our_routers(&mut hdfs));
    a_frozen_first_namenode_fails_no_call(&mut hdfs, &conf, &namenode).await;
}

/// An observer refuses a read without a state id, and Java has one only if the active's came back through its router.
fn javas_shell_reads_from_the_observer_through_our_routers(hdfs: &mut Hdfs) {
    let routers = [0, 1].map(|node| router_to(hdfs.address(node)));
    let options = [0, 1].map(|node| format!("-Ddfs.namenode.rpc-address.pair.nn{node}={}", routers[node].1));
    hdfs.shell().args(&options).args(["-mkdir", "/routed"]).run().success();
    hdfs.shell().args(&options).args(["-test", "-d", "/routed"]).run().success();
    // One read is the check before the directory is made.
    for _ in 0..2 {
        hdfs.node(0).wait_for("cmd=getfileinfo\tsrc=/routed\t");
    }
}

async fn a_frozen_first_namenode_fails_no_call(hdfs: &mut Hdfs, conf: &HadoopConf, namenode: &ClientProtocolClient) {
    signal(hdfs, 0, "STOP");
    let limit = hdfs.conf_dir().join("limit.xml");
    std::fs::write(&limit, "<configuration><property name='ipc.client.rpc-timeout.ms' value='5000'/></configuration>")
        .unwrap();
    let limited = proxy(conf.clone().with_file(limit).unwrap().default_namenode().unwrap());
    let unlimited = proxy(conf.default_namenode().unwrap());
    // It has no retries and no attempt timeout, so a call to the frozen NameNode would fail.
    let both = Address::balanced([hdfs.address(0), hdfs.address(1)]);
    let balanced = proxy((Client::builder().retry(RetryPolicy::never()), both));
    let spread = async {
        for _ in 0..20 {
            make(&balanced, "/balanced").await;
        }
    };
    let (.., found) = tokio::join!(make(&limited, "/f"), make(&unlimited, "/g"), spread, exists(namenode, "/a"));
    assert!(found);
    assert_read_by(hdfs, 1, "/a");
    signal(hdfs, 0, "CONT");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_state_id_reaches_an_observer_under_sasl() {
    let kdc = Kdc::start();
    let realm = kdc.realm();
    let mut hdfs = lagging_pair().kerberized(realm).set("hadoop.rpc.protection", "privacy").start();
    realm.kinit("alice").run().success();
    assign_roles(&hdfs);
    let dfs = |arguments: [&str; 2]| dfs_in(hdfs.conf_dir()).envs(realm.env()).arg("pair").args(arguments).run();
    dfs(["mkdir", "/sealed"]).success();
    assert_eq!(paths(&dfs(["ls", "/"]).success()), ["/sealed"]);
    hdfs.node(0).wait_for("(auth:KERBEROS)\tip=/127.0.0.1\tcmd=listStatus");
}
