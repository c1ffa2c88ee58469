//! A user's build script from release 0.1.1, with every setting. Later releases must pass it unchanged, so never edit it.

use std::fmt::Debug;
use std::{fs, io};

use hrpc_build::Config;

const PROTO: &str = "package demo; message Text {} service Echo { rpc say(Text) returns (Text); }";

fn cloned<T: Clone + Default + Send + Sync + Debug + 'static>() {}

#[test]
fn every_setting_is_taken() -> io::Result<()> {
    cloned::<Config>();

    let folder = tempfile::tempdir()?;
    let file = folder.path().join("echo.proto");
    fs::write(&file, PROTO)?;
    let config: Config = Config::new()
        .include(folder.path())
        .out_dir(folder.path())
        .only(["demo.Echo"])
        .name("Echo", "demo.EchoProtocol")
        .version("Echo", 3)
        .trait_name("Echo", "Speaker")
        .cells("Echo")
        .idempotent("Echo.say")
        .at_most_once("Echo.say")
        .read_only("Echo.say")
        .unmarked("Echo.say")
        .blocking(true)
        .bytes(true)
        .type_attribute(".demo.Text", "#[derive(PartialOrd)]");
    config.compile([&file])?;

    let code = fs::read_to_string(folder.path().join("protocols.rs"))?;
    for part in ["pub mod demo", "pub struct Text", "PartialOrd", "pub trait Speaker", "demo.EchoProtocol", "WithCells"]
    {
        assert!(code.contains(part), "no {part} in {code}");
    }
    assert!(config.only(["Absent"]).compile([&file]).is_err());
    Ok(())
}
