//! How long Cargo takes over a crate with one large protocol, once its dependencies are built.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use harness::order::{Metric, Sample};

const METHODS: usize = 100;

/// The parameters, result, body and sample arguments of the methods, which take these in turn.
const SHAPES: [[&str; 4]; 4] = [
    ["a: f64, b: f64", "f64", "a + b", "1.0, 2.0"],
    ["key: String", "Option<String>", "Some(key)", "String::new()"],
    ["id: u64, data: Vec<u8>", "bool", "data.len() as u64 == id", "1, Vec::new()"],
    ["item: Item, count: usize", "Vec<Item>", "vec![item; count]", "Item::default(), 2"],
];

#[derive(Clone, Copy)]
pub enum Library {
    Hrpc,
    ReleasedHrpc,
    Tarpc,
}

pub struct Build {
    pub library: Library,
    pub command: &'static str,
}

impl Build {
    pub fn run(&self) -> Result<Sample> {
        let folder = crate::target_folder()?.join("build-time").join(self.library.name());
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), self.library.manifest()?)?;
        fs::copy(crate::bench_folder().join("Cargo.lock"), folder.join("Cargo.lock"))?;

        // An empty program first, so that the timed build has the protocol to compile and nothing else.
        self.cargo(&folder, "fn main() {}")?;
        let start = Instant::now();
        self.cargo(&folder, &self.library.source())?;
        Ok([(Metric::Seconds, start.elapsed().as_secs_f64())].into())
    }

    fn cargo(&self, folder: &Path, source: &str) -> Result<()> {
        fs::write(folder.join("src/main.rs"), source)?;
        let mut cargo = Command::new("cargo");
        cargo.args([self.command, "--quiet", "--target-dir", "../target"]).current_dir(folder);
        ensure!(cargo.env("CARGO_INCREMENTAL", "0").status()?.success(), "cargo failed in {}", folder.display());
        Ok(())
    }
}

impl Library {
    fn name(self) -> &'static str {
        match self {
            Self::Hrpc => "with-hrpc",
            Self::ReleasedHrpc => "with-released-hrpc",
            Self::Tarpc => "with-tarpc",
        }
    }

    /// The copied lock file chooses the versions.
    fn manifest(self) -> Result<String> {
        let library = match self {
            Self::Hrpc => format!("hadoop-rpc = {{ path = {:?} }}", crate::bench_folder().join("..")),
            Self::ReleasedHrpc => {
                format!("hadoop-rpc = {{ path = {:?} }}", crate::target_folder()?.join("releases/last").canonicalize()?)
            }
            Self::Tarpc => r#"futures = "*"
tarpc = { version = "*", features = ["serde-transport-bincode", "tcp"] }"#
                .to_owned(),
        };
        Ok(format!(
            r#"[workspace]

[package]
name = "{}"
edition = "2024"

[dependencies]
serde = {{ version = "1", features = ["derive"] }}
tokio = {{ version = "1", features = ["full"] }}
{library}
"#,
            self.name()
        ))
    }

    fn source(self) -> String {
        let (mut declared, mut implemented, mut called) = (String::new(), String::new(), String::new());
        for (index, [parameters, result, body, arguments]) in SHAPES.into_iter().cycle().take(METHODS).enumerate() {
            let name = format!("method{index}");
            match self {
                Self::Hrpc | Self::ReleasedHrpc => {
                    let signature = format!("async fn {name}(&self, {parameters}) -> hrpc::Result<{result}>");
                    declared += &format!("{signature};\n");
                    implemented += &format!("{signature} {{ Ok({body}) }}\n");
                    called += &format!("client.{name}({arguments}).await?;\n");
                }
                Self::Tarpc => {
                    declared += &format!("async fn {name}({parameters}) -> {result};\n");
                    implemented +=
                        &format!("async fn {name}(self, _: Context, {parameters}) -> {result} {{ {body} }}\n");
                    called += &format!("client.{name}(tarpc::context::current(), {arguments}).await?;\n");
                }
            }
        }
        let template = match self {
            Self::Hrpc | Self::ReleasedHrpc => include_str!("../templates/hrpc.rs"),
            Self::Tarpc => include_str!("../templates/tarpc.rs"),
        };
        template.replace("// declared", &declared).replace("// implemented", &implemented).replace("// called", &called)
    }
}
