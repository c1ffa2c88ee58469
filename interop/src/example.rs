//! The project's examples and the manual's programs, as a user runs them.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::cache::target_dir;
use crate::process::{BUILD_LIMIT, Run};

/// A command that runs the example `name`, built with all features.
pub fn example(name: &str) -> Command {
    // The same features as `cargo interop` chose, so that the libraries are not built again.
    build(project(), &["--workspace", "--all-features", "--example", name]);
    Command::new(target_dir().join("debug/examples").join(name))
}

/// The `hrpc` command, built with all features.
pub fn hrpc_command() -> Command {
    // An example brings in the features that the tests' dependencies ask for, so the libraries are not built again.
    build(project(), &["--workspace", "--all-features", "--bin", "hrpc", "--example", "math"]);
    Command::new(target_dir().join("debug/hrpc"))
}

/// A command that runs the program `name` of a user's package in `folder`, built against this project.
pub fn build_package(folder: &Path, name: &str) -> Command {
    fs::copy(project().join("Cargo.lock"), folder.join("Cargo.lock")).expect("cannot copy the lock file");
    let patch = format!("patch.crates-io.hadoop-rpc.path={:?}", project());
    let build_patch = format!("patch.crates-io.hrpc-build.path={:?}", project().join("hrpc-build"));
    build(folder, &["--config", &patch, "--config", &build_patch, "--config", "profile.dev.debug=false"]);
    Command::new(target_dir().join("debug").join(name))
}

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is a folder of the project")
}

fn build(folder: &Path, options: &[&str]) {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg("build").args(options).arg("--target-dir").arg(target_dir()).current_dir(folder);
    // Cargo set these for the test. Some build scripts watch them, and would run again.
    for (key, _) in env::vars_os() {
        let text = key.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&key);
        }
    }
    cargo.start().limit(BUILD_LIMIT).finish().success();
}
