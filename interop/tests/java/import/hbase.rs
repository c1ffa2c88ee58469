//! Generated traits and the command, against a real HBase 2.

use hrpc_interop::Run;
use hrpc_interop::hbase2::{self, Program};

use super::program;
use crate::command::hrpc;

#[test]
fn services_go_by_their_bare_names_and_methods_keep_their_case() {
    let mut client = program("hbase");
    let mut cluster = Program::cluster(hbase2::java(), &[]);
    let master = cluster.ask("master");
    assert_eq!(client.arg(&master).run().success(), "running: true\nNotFound\ntable:state\n");

    let mut call = hrpc(&["call", "--json", &master, "MasterService.IsMasterRunning", "--jars"]);
    assert_eq!(call.arg(hbase2::PEER.jars()).run().success(), "{\"isMasterRunning\":true}\n");
}
