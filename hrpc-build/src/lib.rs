//! Generates [prost](https://docs.rs/prost) messages and `#[hrpc::protocol]` traits in `build.rs`, without `protoc`.
//!
//! ```no_run
//! fn main() -> std::io::Result<()> {
//!     hrpc_build::Config::new().compile(["hadoop.fds"])
//! }
//! ```
//!
//! The program then has a module for each protobuf package, with a trait for each service:
//!
//! ```ignore
//! include!(concat!(env!("OUT_DIR"), "/protocols.rs"));
//! ```
//!
//! It depends on `hadoop-rpc` and `prost`, and on `prost-types` if a message uses one of protobuf's own types. The
//! page `import` of hrpc's manual tells the rest.

mod load;
mod modules;
mod protocol;
mod stored;
mod traits;

use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

use prost_build::Module;

use crate::protocol::{Mark, Setting};

/// What to generate, and how.
///
/// A service is named as in its `.proto` file, with or without its package, and a method as `Service.method`. A
/// name that fits nothing fails the build. Of two settings for the same thing, the later one holds.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Config {
    includes: Vec<PathBuf>,
    out_dir: Option<PathBuf>,
    only: Option<Vec<String>>,
    settings: Vec<(String, Setting)>,
    marks: Vec<(String, Option<Mark>)>,
    type_attributes: Vec<(String, String)>,
    blocking: bool,
    bytes: bool,
}

impl Config {
    /// `async` methods for every service, with the names, versions and marks that the descriptors hold.
    pub fn new() -> Self {
        Self::default()
    }

    /// Looks in `dir` for the files that a `.proto` file imports, before that file's own folder.
    pub fn include(mut self, dir: impl Into<PathBuf>) -> Self {
        self.includes.push(dir.into());
        self
    }

    /// Writes `protocols.rs` to `dir`, in place of cargo's `OUT_DIR`.
    pub fn out_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.out_dir = Some(dir.into());
        self
    }

    /// Generates only these services, with their files and what those import. Less code compiles sooner.
    pub fn only(mut self, services: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only.get_or_insert_default().extend(services.into_iter().map(Into::into));
        self
    }

    /// Sets a service's name on the wire. If the descriptors have none, it is the service's own, without its package.
    pub fn name(self, service: impl Into<String>, name: impl Into<String>) -> Self {
        self.set(service, Setting::Name(name.into()))
    }

    /// Sets a service's version. If the descriptors have none, it is 1.
    pub fn version(self, service: impl Into<String>, version: i64) -> Self {
        self.set(service, Setting::Version(version))
    }

    /// Names a service's trait otherwise than the service.
    pub fn trait_name(self, service: impl Into<String>, name: impl Into<String>) -> Self {
        self.set(service, Setting::TraitName(name.into()))
    }

    /// Makes each request and result of one of HBase's services a `WithCells`, so that cells travel in blocks.
    ///
    /// Without it they travel inside the messages. A server needs it, since Java's client sends blocks unasked.
    pub fn cells(self, service: impl Into<String>) -> Self {
        self.set(service, Setting::Cells)
    }

    /// Marks a method `#[rpc(idempotent)]`, in place of any mark that it has.
    pub fn idempotent(self, method: impl Into<String>) -> Self {
        self.mark(method, Some(Mark::Idempotent))
    }

    /// Marks a method `#[rpc(at_most_once)]`, in place of any mark that it has.
    pub fn at_most_once(self, method: impl Into<String>) -> Self {
        self.mark(method, Some(Mark::AtMostOnce))
    }

    /// Marks a method `#[rpc(read_only)]`, in place of any mark that it has.
    pub fn read_only(self, method: impl Into<String>) -> Self {
        self.mark(method, Some(Mark::ReadOnly))
    }

    /// Takes a method's mark away, so that a call that may have run is never sent again.
    pub fn unmarked(self, method: impl Into<String>) -> Self {
        self.mark(method, None)
    }

    /// Whether methods are plain `fn`s, which block. By default they are `async`.
    pub fn blocking(mut self, blocking: bool) -> Self {
        self.blocking = blocking;
        self
    }

    /// Whether `bytes` fields are `Bytes`. By default they are `Vec<u8>`.
    pub fn bytes(mut self, bytes: bool) -> Self {
        self.bytes = bytes;
        self
    }

    /// Puts `attribute` on the messages and enums under `path`, as prost-build's method of this name does.
    pub fn type_attribute(mut self, path: impl Into<String>, attribute: impl Into<String>) -> Self {
        self.type_attributes.push((path.into(), attribute.into()));
        self
    }

    /// Writes `protocols.rs`, and has cargo run the build script again when one of the files changes.
    ///
    /// A file whose name ends in `.proto` is compiled, and may import from the others. Any other is a descriptor
    /// set, from `hrpc import` or `protoc --include_imports`.
    pub fn compile(&self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<()> {
        let out_dir = self.out_dir.clone().or_else(|| env::var_os("OUT_DIR").map(PathBuf::from));
        let out_dir = out_dir.ok_or_else(|| invalid("OUT_DIR is not set; call this in build.rs, or set `out_dir`"))?;
        let files = Vec::from_iter(files.into_iter().map(|file| file.as_ref().to_owned()));
        let pool = load::pool(&files, &self.includes)?;
        let protocols = protocol::all(&pool, self)?;

        let files = match self.only {
            Some(_) => load::with_imports(&pool, protocols.iter().map(|protocol| protocol.service.parent_file())),
            None => pool.files().collect(),
        };
        let requests = files.iter().map(|file| {
            (Module::from_protobuf_package_name(file.package_name()), file.file_descriptor_proto().clone())
        });
        let mut prost = prost_build::Config::new();
        prost.service_generator(Box::new(traits::Traits { protocols, blocking: self.blocking }));
        prost.bytes(self.bytes.then_some("."));
        for (path, attribute) in &self.type_attributes {
            prost.type_attribute(path, attribute);
        }
        let code = modules::nest(prost.generate(requests.collect())?);

        let path = out_dir.join("protocols.rs");
        fs::write(&path, code).map_err(|error| at(&path, error))
    }

    fn set(mut self, service: impl Into<String>, setting: Setting) -> Self {
        self.settings.push((service.into(), setting));
        self
    }

    fn mark(mut self, method: impl Into<String>, mark: Option<Mark>) -> Self {
        self.marks.push((method.into(), mark));
        self
    }
}

fn invalid(message: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message.to_string())
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
