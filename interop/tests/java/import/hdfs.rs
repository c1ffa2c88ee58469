//! Generated traits on both sides of HDFS.

use hrpc_interop::{Hdfs, Peer, Run};

use super::program;

#[test]
fn quotas_snapshots_and_attributes_are_set_on_a_real_name_node() {
    let mut admin = program("admin");
    let hdfs = Hdfs::single().start();
    hdfs.shell().args(["-mkdir", "/java"]).run().success();
    hdfs.shell().args(["-setfattr", "-n", "user.from", "-v", "java", "/java"]).run().success();

    let printed = admin.env("HADOOP_CONF_DIR", hdfs.conf_dir()).env("HADOOP_USER_NAME", "alice").run().success();
    assert_eq!(printed, "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException\nquota 2\nfrom=java\nsnapshot one\n");

    let attributes = hdfs.shell().args(["-getfattr", "-d", "/demo/.snapshot/one"]).run().success();
    assert!(attributes.contains("user.colour=\"green\""), "{attributes}");
    let counts = hdfs.shell().args(["-count", "-q", "/demo"]).run().success();
    assert_eq!(Vec::from_iter(counts.split_whitespace())[..3], ["2", "0", "4096"]);
}

#[test]
fn javas_shell_calls_a_server_that_has_three_methods() {
    let mut server = program("namenode").start();
    let url = format!("hdfs://{}", server.wait_for("listening on "));
    let fs = |arguments: &[&str]| {
        Peer::new("hadoop-3.5.0", &[]).java().args(["org.apache.hadoop.fs.FsShell", "-fs", &url]).args(arguments).run()
    };
    fs(&["-mkdir", "/a", "/b"]).success();
    let listing = fs(&["-ls", "/"]).success();
    let rows = Vec::from_iter(listing.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace())));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| [row[0], row[2], row[7]])),
        [["drwxr-x---", "rust", "/a"], ["drwxr-x---", "rust", "/b"]]
    );
    let complaint = fs(&["-chmod", "700", "/a"]).failure();
    assert!(complaint.contains("has no method setPermission"), "{complaint}");
}
