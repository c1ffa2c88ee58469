//! HDFS 2 and 3: the `namenode` and `dfs` examples, and a client that is configured from XML.

mod dfs;
mod failover;
mod kerberos;
mod namenode;
mod observer;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use hrpc_interop::{Finished, example};

/// The `dfs` example, with the settings in `conf_dir`.
fn dfs_in(conf_dir: &Path) -> Command {
    static BUILT: LazyLock<Command> = LazyLock::new(|| example("dfs"));
    let mut dfs = Command::new(BUILT.get_program());
    dfs.env("HADOOP_CONF_DIR", conf_dir).env("HADOOP_USER_NAME", "alice");
    dfs
}

/// The last column of a listing, by any shell.
fn paths(listing: &str) -> Vec<&str> {
    listing.lines().filter_map(|line| line.find(" /").map(|space| &line[space + 1..])).collect()
}

/// More than one of a NameNode's pages, in order.
fn many_paths() -> Vec<String> {
    (0..1100).map(|number| format!("/many/{number:04}")).collect()
}

#[track_caller]
fn fails(run: Finished, reason: &str) {
    let complaint = run.failure();
    assert!(complaint.contains(reason) && complaint.lines().count() == 1, "{complaint}");
}
