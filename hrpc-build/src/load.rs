//! Reads descriptor sets and `.proto` files into one pool.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use prost_reflect::{DescriptorPool, FileDescriptor};
use protox::Compiler;
use protox::file::{ChainFileResolver, DescriptorSetFileResolver, GoogleFileResolver, IncludeFileResolver};

use crate::{at, invalid};

pub(crate) fn pool(files: &[PathBuf], includes: &[PathBuf]) -> io::Result<DescriptorPool> {
    let is_source = |file: &&PathBuf| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("proto"));
    let (sources, sets): (Vec<_>, Vec<_>) = files.iter().partition(is_source);
    for file in files {
        println!("cargo::rerun-if-changed={}", file.display());
        fs::metadata(file).map_err(|error| at(file, error))?;
    }

    let (mut resolver, mut names) = (ChainFileResolver::new(), Vec::new());
    let mut seen = HashMap::<String, (&Path, FileDescriptorProto)>::new();
    for set in sets {
        let bytes = fs::read(set).map_err(|error| at(set, error))?;
        let no_set =
            |why: &dyn std::fmt::Display| invalid(format_args!("{} is no descriptor set: {why}", set.display()));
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
    let folders = sources.iter().filter_map(|source| source.parent()).map(Path::to_owned);
    for folder in includes.iter().cloned().chain(folders) {
        resolver.add(IncludeFileResolver::new(folder));
    }
    resolver.add(GoogleFileResolver::new());

    let mut compiler = Compiler::with_file_resolver(resolver);
    // The debug form is the one with the file, the line and the column.
    let failed = |error: protox::Error| invalid(format_args!("{error:?}"));
    compiler.include_source_info(true).open_files(names).map_err(failed)?;
    for source in sources {
        compiler.open_file(source).map_err(failed)?;
        if !compiler.files().filter_map(|file| file.path()).any(|path| is_same_file(path, source)) {
            return Err(invalid(format_args!("a descriptor set has a file of the same name as {}", source.display())));
        }
    }
    for imported in compiler.files().filter(|file| file.is_import()).filter_map(|file| file.path()) {
        println!("cargo::rerun-if-changed={}", imported.display());
    }
    Ok(compiler.descriptor_pool())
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

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
