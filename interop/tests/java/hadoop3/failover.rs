//! A client that knows a real HA pair only from its XML files.

#[path = "../../../../examples/hdfs/hadoop3.rs"]
pub(super) mod protocol;

use std::net::SocketAddr;
use std::time::Duration;
use std::{fs, process};

use hrpc::HadoopConf;
use hrpc_interop::{Hdfs, Run};
use tokio::io::{self, AsyncReadExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, block_in_place};
use tokio::time::timeout;

use self::protocol::*;
use super::{dfs_in, paths};

const WRITERS: [&str; 3] = ["a", "b", "c"];
/// Only ends a test that has already failed.
const LIMIT: Duration = Duration::from_secs(300);

#[tokio::test(flavor = "multi_thread")]
async fn no_change_is_lost_or_applied_twice_through_a_failover_and_a_kill() {
    let mut hdfs = Hdfs::ha_pair().set("ipc.client.rpc-timeout.ms", LIMIT.as_millis()).start();
    let conf = HadoopConf::from_dir(hdfs.conf_dir()).unwrap();
    let namenode = connect(&conf);
    admin(hdfs.ha_admin(), &["-transitionToActive", "nn0"]);
    for path in ["/done", "/unanswered"] {
        make(&namenode, path).await;
    }
    let mut writers = WRITERS.map(|name| Writer::start(name, namenode.clone()));

    all_advance(&mut writers).await;
    hdfs.node(0).wait_for("cmd=rename");
    admin(hdfs.ha_admin(), &["-failover", "nn0", "nn1"]);
    all_advance(&mut writers).await;
    hdfs.node(1).wait_for("cmd=rename");

    // For certain, one rename is applied and never answered. Run again it would be refused, as its source is gone.
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relayed = connect(&with_first_node(conf, &hdfs, relay.local_addr().unwrap()));
    let unanswered = tokio::spawn(async move { rename(&relayed, "/unanswered", "/answered").await });
    timeout(LIMIT, lose_one_reply(relay, hdfs.address(1))).await.unwrap();

    hdfs.kill(1);
    admin(hdfs.ha_admin(), &["-transitionToActive", "--forceactive", "nn0"]);
    unanswered.await.unwrap();
    all_advance(&mut writers).await;

    let mut expected = ["/answered", "/done", "/new"].map(String::from).to_vec();
    for writer in writers {
        let name = writer.name;
        expected.extend((0..writer.stop().await).map(|round| format!("/done/{name}{round}")));
    }
    expected.sort();
    let seen_by_java = hdfs.shell().args(["-ls", "/", "/done", "/new"]).run().success();
    let mut found = paths(&seen_by_java);
    found.sort();
    assert!(found == expected, "{} paths, and not {}", found.len(), expected.len());
    assert_eq!(
        paths(&dfs_in(hdfs.conf_dir()).args(["pair", "ls", "/"]).run().success()),
        ["/answered", "/done", "/new"]
    );
}

/// Makes one directory after another in `/new`, and moves each to `/done`.
struct Writer {
    name: &'static str,
    rounds: watch::Receiver<usize>,
    task: JoinHandle<usize>,
}

impl Writer {
    fn start(name: &'static str, namenode: ClientProtocolClient) -> Self {
        let (report, rounds) = watch::channel(0);
        let task = tokio::spawn(async move {
            let mut round = 0;
            while report.send(round).is_ok() {
                make(&namenode, &format!("/new/{name}{round}")).await;
                rename(&namenode, &format!("/new/{name}{round}"), &format!("/done/{name}{round}")).await;
                round += 1;
            }
            round
        });
        Self { name, rounds, task }
    }

    /// Gives the number of rounds that it made.
    async fn stop(self) -> usize {
        drop(self.rounds);
        self.task.await.unwrap()
    }
}

async fn all_advance(writers: &mut [Writer]) {
    for writer in writers {
        let goal = *writer.rounds.borrow() + 10;
        writer.rounds.wait_for(|&rounds| rounds >= goal).await.expect("the writer failed");
    }
}

fn connect(conf: &HadoopConf) -> ClientProtocolClient {
    let (builder, address) = conf.default_namenode().unwrap();
    builder.user("alice").build().lazy_proxy(address)
}

pub(super) async fn make(namenode: &ClientProtocolClient, path: &str) {
    let request = MkdirsRequest { path: path.into(), permission: FsPermission { mode: 0o755 }, makes_parents: true };
    assert!(namenode.mkdirs(request).await.unwrap().is_done, "{path}");
}

async fn rename(namenode: &ClientProtocolClient, source: &str, target: &str) {
    let request = RenameRequest { source: source.into(), target: target.into() };
    assert!(namenode.rename(request).await.unwrap().is_done, "{source}");
}

pub(super) fn admin(mut ha_admin: process::Command, arguments: &[&str]) {
    block_in_place(|| ha_admin.args(arguments).run().success());
}

/// The settings with `nn1` first, and at `address`.
fn with_first_node(conf: HadoopConf, hdfs: &Hdfs, address: SocketAddr) -> HadoopConf {
    let file = hdfs.conf_dir().join("relayed.xml");
    let order = "<property name='dfs.ha.namenodes.pair' value='nn1,nn0'/>";
    let relay = format!("<property name='dfs.namenode.rpc-address.pair.nn1' value='{address}'/>");
    fs::write(&file, format!("<configuration>{order}{relay}</configuration>")).unwrap();
    conf.with_file(file).unwrap()
}

/// Passes one client's bytes on until the server answers, and then cuts the connection and stops listening.
async fn lose_one_reply(relay: TcpListener, server: SocketAddr) {
    let (mut client, _) = relay.accept().await.unwrap();
    let (mut from_server, mut to_server) = TcpStream::connect(server).await.unwrap().into_split();
    tokio::select! {
        _ = io::copy(&mut client, &mut to_server) => panic!("the client hung up"),
        reply = from_server.read_u8() => assert!(reply.is_ok(), "the server hung up"),
    }
}
