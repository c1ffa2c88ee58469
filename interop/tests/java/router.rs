//! Hadoop 3.5.0's shell, through the `router` example, to a real NameNode.

use std::net::SocketAddr;

use hrpc::engine::EngineKind;
use hrpc::{CallOptions, Client, RawCall};
use hrpc_interop::{Hdfs, Process, Run, example};
use prost::Message;
use tokio::net::TcpSocket;

const PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";

#[test]
fn calls_reach_the_name_node_as_their_callers_made_them() {
    let mut hdfs = Hdfs::single().set("hadoop.caller.context.enabled", true).start();
    let (mut router, address) = router_to(hdfs.address(0));
    let file_system = format!("hdfs://{address}");
    let shell = |user, command: &str| {
        hdfs.shell().env("HADOOP_USER_NAME", user).args(["-fs", &file_system]).args(command.split(' ')).run()
    };

    shell("alice", "-mkdir -p /a/b /gone/too").success();
    shell("alice", "-mv /a/b /a/c").success();
    shell("alice", "-rm -r /gone").success();
    let listing = shell("bob", "-ls -R /").success();
    let rows = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    assert_eq!(rows.map(|row| (row[2], row[7])).collect::<Vec<_>>(), [("alice", "/a"), ("alice", "/a/c")]);
    assert!(shell("bob", "-df").success().contains(&file_system));
    let refusal = shell("bob", "-mkdir /a/d").failure();
    assert!(refusal.contains("mkdir: Permission denied: user=bob, access=WRITE"), "{refusal}");

    router.wait_for(&format!("alice {PROTOCOL}.rename: 2 bytes"));
    let logged = router.wait_for(&format!("bob {PROTOCOL}.mkdirs: "));
    assert!(logged.starts_with("org.apache.hadoop.security.AccessControlException"), "{logged}");
    let audited = hdfs.node(0).wait_for("cmd=rename");
    assert!(audited.contains("callerContext=CLI"), "{audited}");

    // Only the retry cache can say yes to the second, as the source is gone by then.
    assert_eq!([(1, 0), (1, 1), (2, 0)].map(|(call, retry)| rename(&address, call, retry)), [true, true, false]);
    the_shell_passes_over_a_router_that_has_no_name_node(&hdfs, &address);
}

fn the_shell_passes_over_a_router_that_has_no_name_node(hdfs: &Hdfs, working: &str) {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (mut router, stranded) = router_to(not_listening.local_addr().unwrap());
    let provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
    let settings = [
        "dfs.nameservices=routers",
        "dfs.ha.namenodes.routers=a,b",
        &format!("dfs.namenode.rpc-address.routers.a={stranded}"),
        &format!("dfs.namenode.rpc-address.routers.b={working}"),
        &format!("dfs.client.failover.proxy.provider.routers={provider}"),
        "dfs.client.failover.random.order=false",
    ];
    let options = settings.map(|setting| format!("-D{setting}"));
    hdfs.shell().args(options).args(["-test", "-d", "hdfs://routers/a/e"]).run().success();
    router.wait_for("getFileInfo: cannot connect to");
}

pub(crate) fn router_to(name_node: SocketAddr) -> (Process, String) {
    let mut router = example("router").args(["127.0.0.1:0", &name_node.to_string()]).start();
    let address = router.wait_for("listening on ");
    (router, address)
}

/// Whether `/a/c` was renamed to `/a/e`. Each call comes from a new client, under the same client id.
fn rename(router: &str, call_id: u64, retry_count: u32) -> bool {
    let call = RawCall::new(EngineKind::Protobuf, PROTOCOL, 1, "rename", "\x0a\x04/a/c\x12\x04/a/e");
    let (client, ids) = (Client::new().as_user("alice"), CallOptions::new().call_ids([7; 16], call_id, retry_count));
    bool::decode(hrpc::block_on(ids.scope(client.call_raw(router, &call))).unwrap()).unwrap()
}
