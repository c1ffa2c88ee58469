//! Reads descriptor sets and `.proto` files into one pool.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use prost_reflect::{DescriptorPool, FileDescriptor};
use protox::Compiler;
use protox::file::{
    ChainFileResolver, DescriptorSetFileResolver, File, FileResolver, GoogleFileResolver, IncludeFileResolver,
};

use crate::{at, invalid};

/// The folders in which `.proto` files are looked for.
struct Folders(Vec<PathBuf>);

pub(crate) fn pool(files: &[PathBuf], includes: &[PathBuf]) -> io::Result<DescriptorPool> {
    let is_source = |file: &&PathBuf| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("proto"));
    let (sources, sets): (Vec<_>, Vec<_>) = files.iter().partition(is_source);
    let mut resolver = ChainFileResolver::new();
    let mut names = add_sets(&sets, &mut resolver)?;

    let parents = sources.iter().filter_map(|source| source.parent()).map(Path::to_owned);
    let folders = Folders(includes.iter().cloned().chain(parents).collect());
    let from_sets = names.len();
    for source in sources {
        let real = source.canonicalize().map_err(|error| at(source, error))?;
        let name = folders.name_of(source).ok_or_else(|| invalid(format_args!("cannot name {}", source.display())))?;
        let found = folders.locate(&name).and_then(|path| path.canonicalize().ok());
        if found != Some(real) || names[..from_sets].contains(&name) {
            return Err(invalid(format_args!("{} is hidden by another file called {name}", source.display())));
        }
        names.push(name);
    }
    resolver.add(folders);
    resolver.add(GoogleFileResolver::new());

    let mut compiler = Compiler::with_file_resolver(resolver);
    // The debug form is the one with the file, the line and the column.
    compiler.include_source_info(true).open_files(names).map_err(|error| invalid(format_args!("{error:?}")))?;
    Ok(compiler.descriptor_pool())
}

/// Gives the names of their files.
fn add_sets(sets: &[&PathBuf], resolver: &mut ChainFileResolver) -> io::Result<Vec<String>> {
    let (mut names, mut seen) = (Vec::new(), HashMap::<String, (&Path, FileDescriptorProto)>::new());
    for set in sets {
        watch(set);
        let bytes = fs::read(set).map_err(|error| at(set, error))?;
        let no_set = |why: &dyn fmt::Display| invalid(format_args!("{} is no descriptor set: {why}", set.display()));
        let decoded = FileDescriptorSet::decode(&bytes[..]).map_err(|error| no_set(&error))?;
        if decoded.file.is_empty() {
            return Err(no_set(&"it holds no file"));
        }
        // The resolver keeps the options, which the decoded set has lost.
        resolver.add(DescriptorSetFileResolver::decode(&bytes[..]).map_err(|error| no_set(&error))?);
        for mut file in decoded.file {
            file.source_code_info = None;
            let name = file.name().to_owned();
            let (first, known) = seen.entry(name.clone()).or_insert_with(|| (set, file.clone()));
            if *known != file && !name.starts_with("google/protobuf/") {
                let (first, set) = (first.display(), set.display());
                return Err(invalid(format_args!("{first} and {set} have different files called {name}")));
            }
            names.push(name);
        }
    }
    Ok(names)
}

/// `roots` and all that they import, in the pool's order.
pub(crate) fn with_imports(pool: &DescriptorPool, roots: impl Iterator<Item = FileDescriptor>) -> Vec<FileDescriptor> {
    let (mut waiting, mut needed) = (Vec::from_iter(roots), HashSet::new());
    while let Some(file) = waiting.pop() {
        if needed.insert(file.index()) {
            waiting.extend(file.dependencies());
        }
    }
    pool.files().filter(|file| needed.contains(&file.index())).collect()
}

impl Folders {
    /// The name by which other files would import `source`.
    fn name_of(&self, source: &Path) -> Option<String> {
        self.0.iter().find_map(|folder| IncludeFileResolver::new(folder.clone()).resolve_path(source))
    }

    fn locate(&self, name: &str) -> Option<PathBuf> {
        self.0.iter().map(|folder| folder.join(name)).find(|path| path.exists())
    }
}

impl FileResolver for Folders {
    /// Skips a byte order mark, as `protoc` does and the library's own resolver does not.
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let path = self.locate(name).ok_or_else(|| protox::Error::file_not_found(name))?;
        watch(&path);
        let source = fs::read_to_string(&path).map_err(|error| protox::Error::new(at(&path, error)))?;
        File::from_source(name, source.trim_start_matches('\u{feff}'))
    }
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
