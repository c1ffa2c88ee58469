//! Generates the same protocols twice: as they come, and blocking with `Bytes`.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let files = ["proto/shop/store.proto", "proto/loose.proto"];
    let config = hrpc_build::Config::new().include("proto").name("Store", "shop.StoreProtocol").version("Store", 3);
    config.compile(files)?;

    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("blocking");
    fs::create_dir_all(&folder)?;
    config
        .blocking(true)
        .bytes(true)
        .type_attribute(".shop.Result", "#[derive(PartialOrd)]")
        .out_dir(folder)
        .compile(files)
}
