//! HBase 2: a whole cluster in one JVM, and the other programs in `java/hbase-2.6.4`.

use std::process::Command;

use crate::{Peer, Process, Run, TempDir, scratch};

/// The release's jars, and our programs for it.
pub const PEER: Peer = Peer::new("hbase-2.6.4", &["hbase-2.6.4"]);

const JVM_FLAGS: [&str; 5] = [
    "-Djava.io.tmpdir=.",
    // HBase reaches into the JDK for its buffers.
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
    "--add-exports=java.base/jdk.internal.misc=ALL-UNNAMED",
    "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
];

/// A running program that answers commands. Dropping it stops it.
#[derive(Debug)]
pub struct Program {
    process: Process,
    _folder: TempDir,
}

/// A `java` command for [`Program::start`], to add JVM flags to.
pub fn java() -> Command {
    let mut java = PEER.java();
    java.args(JVM_FLAGS);
    java
}

impl Program {
    /// Starts `command` with `arguments`, in a folder of its own.
    pub fn start(mut command: Command, arguments: &[&str]) -> Self {
        let folder = scratch();
        Self { process: command.args(arguments).current_dir(folder.path()).start(), _folder: folder }
    }

    /// Starts ZooKeeper, a master and two region servers, with `settings` given as `KEY=VALUE`.
    pub fn cluster(java: Command, settings: &[&str]) -> Self {
        Self::start(java, &[&["demo.Cluster", "cluster"], settings].concat())
    }

    /// Runs a command, and gives its answer.
    #[track_caller]
    pub fn ask(&mut self, command: &str) -> String {
        self.process.send(command);
        self.process.wait_for("answer: ")
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }
}
