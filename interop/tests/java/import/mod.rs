//! From jars to descriptors, to generated traits, to real servers.

mod hbase;
mod hdfs;
mod manual;
mod reflection;
mod yarn;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use hrpc_interop::{Peer, Run, build_package, hbase2, scratch};

use crate::command::hrpc;

const YARN_3: Peer = Peer::new("yarn-3.5.0", &["reflection", "resource-manager"]);
const YARN_2: Peer = Peer::new("yarn-2.10.2", &["reflection"]);

fn import(peer: Peer, output: &Path) -> String {
    hrpc(&["import", "-o"]).arg(output).arg(peer.jars()).run().success()
}

/// A program of `interop/generated`, or `master`, which is the ApplicationMaster in the manual.
fn program(name: &str) -> Command {
    static BUILT: LazyLock<Command> = LazyLock::new(|| {
        let (folder, sources) = (scratch(), Path::new(env!("CARGO_MANIFEST_DIR")).join("generated"));
        let package = folder.path();
        fs::create_dir_all(package.join("src/bin")).unwrap();
        let programs = fs::read_dir(sources.join("src/bin")).unwrap();
        let programs = programs.map(|entry| Path::new("src/bin").join(entry.unwrap().file_name()));
        for file in programs.chain(["build.rs".into(), "src/lib.rs".into()]) {
            fs::copy(sources.join(&file), package.join(file)).unwrap();
        }
        // The same dependencies as the manual's, so that they are built once.
        let manifest = manual::block(manual::PAGE, "Cargo.toml").replace("hdfs-demo", "generated");
        fs::write(package.join("Cargo.toml"), manifest.replace("\nprost =", "\nprost-types = \"0.14\"\nprost ="))
            .unwrap();
        let master = manual::block(include_str!("../../../../docs/yarn.md"), "src/main.rs");
        let master =
            master.replace(r#"include!(concat!(env!("OUT_DIR"), "/protocols.rs"));"#, "use generated::hadoop;");
        fs::write(package.join("src/bin/generated-master.rs"), master).unwrap();
        for (peer, file) in [(YARN_3, "hadoop.fds"), (YARN_2, "hadoop2.fds")] {
            import(peer, &package.join(file));
        }
        // HBase's jars come with those of another release of Hadoop.
        let jars = fs::read_dir(hbase2::PEER.jars()).unwrap().map(|entry| entry.unwrap());
        let jars = jars.filter(|jar| jar.file_name().to_string_lossy().starts_with("hbase-")).map(|jar| jar.path());
        hrpc(&["import", "-o", "hbase.fds"]).args(jars).current_dir(package).run().success();
        build_package(package, "generated")
    });
    Command::new(Path::new(BUILT.get_program()).with_file_name(format!("generated-{name}")))
}
