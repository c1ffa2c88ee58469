//! With the sources beside it, a user's package, which `tests/java/import` copies and gives its descriptors.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let old = Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("old");
    fs::create_dir_all(&old)?;
    hrpc_build::Config::new().out_dir(old).only(["ClientNamenodeProtocol"]).blocking(true).compile(["hadoop2.fds"])?;
    hrpc_build::Config::new().cells("ClientService").compile(["hadoop.fds", "hbase.fds"])
}
