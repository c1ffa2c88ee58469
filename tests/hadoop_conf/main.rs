//! Settings from `HADOOP_CONF_DIR`.

mod cases;
mod client;
mod hbase;
mod reading;
mod security;
mod yarn;

use cases::Case;
use hrpc::{ErrorKind, HadoopConf};

/// What `read` says of the case's folder, which it must refuse. The folder appears as `DIR`.
#[track_caller]
fn complaint<T>(case: Case, read: impl FnOnce(HadoopConf) -> hrpc::Result<T>) -> String {
    let dir = tempfile::tempdir().unwrap();
    case.write(dir.path());
    let Err(error) = HadoopConf::from_dir(dir.path()).and_then(read) else { panic!("{} was accepted", case.name) };
    assert_eq!(error.kind(), ErrorKind::Config);
    error.to_string().replace(dir.path().to_str().unwrap(), "DIR")
}
