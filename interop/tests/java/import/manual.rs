//! Follows the manual's first screen on jars, word for word, up to a call to a real NameNode.

use std::fs;

use hrpc_interop::{Hdfs, Peer, Run, build_package, scratch};

use crate::command::hrpc;

pub(super) const PAGE: &str = include_str!("../../../../docs/import.md");

/// The code block of `page` whose first line is a comment that names `file`.
pub(super) fn block(page: &'static str, file: &str) -> &'static str {
    let mut blocks = page.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
    blocks.find(|code| code.lines().next().is_some_and(|first| first.ends_with(file))).expect(file)
}

#[test]
fn the_manuals_recipe_gives_a_client_of_a_real_name_node() {
    let folder = scratch();
    let package = folder.path();
    fs::create_dir(package.join("src")).unwrap();
    for file in ["Cargo.toml", "build.rs", "src/main.rs"] {
        fs::write(package.join(file), block(PAGE, file)).unwrap();
    }
    let words = PAGE.lines().find_map(|line| line.strip_prefix("hrpc import $HADOOP_HOME/share/hadoop ")).unwrap();
    let jars = Peer::new("hadoop-3.5.0", &[]).jars();
    hrpc(&["import"]).arg(jars).args(words.split(' ')).current_dir(package).run().success();
    let mut program = build_package(package, "hdfs-demo");

    let hdfs = Hdfs::single().start();
    hdfs.shell().args(["-mkdir", "/demo"]).run().success();
    assert_eq!(program.env("HADOOP_CONF_DIR", hdfs.conf_dir()).run().success(), "755 alice demo\n");
}
