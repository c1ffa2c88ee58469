//! Finds jars, and reads only those of their classes that are asked for.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use hrpc::{Error, Result};
use walkdir::WalkDir;
use zip::ZipArchive;

use super::class::{Class, dotted};
use crate::failure::usage;

const MIB: u64 = 1 << 20;
const LARGEST_CLASS: u64 = 16 * MIB;
const LARGEST_JAR: u64 = 2048 * MIB;
/// Most classes of a large jar are never unpacked.
const MOST_FROM_A_JAR: u64 = 256 * MIB;
const SECURITY_INFO: &str = "META-INF/services/org.apache.hadoop.security.SecurityInfo";

pub(super) struct Jars {
    paths: Vec<PathBuf>,
    /// The jars that have each class, by its name with slashes.
    classes: HashMap<Box<str>, Vec<usize>>,
    /// The jars that register a `SecurityInfo`.
    with_security_info: Vec<usize>,
    /// Only jars that are read from stay open, as a distribution has more than a process may open.
    open: HashMap<usize, Jar>,
}

struct Jar {
    archive: ZipArchive<BufReader<File>>,
    unpacked: u64,
}

impl Jars {
    /// Reads the directory of each jar in or under `paths`.
    pub(super) fn index(paths: &[PathBuf]) -> Result<Self> {
        let (mut classes, mut with_security_info) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        let paths = find(paths)?;
        for (number, path) in paths.iter().enumerate() {
            let archive = Jar::open(path)?.archive;
            for index in 0..archive.len() {
                let entry = archive.by_index_data(index).map_err(|error| unreadable(path, error))?;
                let Ok(name) = str::from_utf8(entry.name_raw()) else { continue };
                if name == SECURITY_INFO {
                    with_security_info.push(number);
                }
                let Some(class) = name.strip_suffix(".class").filter(|_| !name.starts_with("META-INF/")) else {
                    continue;
                };
                if entry.size() > LARGEST_CLASS {
                    return Err(unreadable(path, too_large(name, LARGEST_CLASS)));
                }
                classes.entry(class.into()).or_default().push(number);
            }
        }
        Ok(Self { paths, classes, with_security_info, open: HashMap::new() })
    }

    /// The classes that `is_wanted`, in order.
    pub(super) fn names(&self, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
        self.classes.keys().filter(|name| is_wanted(name)).map(ToString::to_string).collect()
    }

    /// All classes of the jars that have one of `classes`, in order.
    pub(super) fn beside<'a>(&self, classes: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
        let jars = HashSet::<&usize>::from_iter(classes.filter_map(|name| self.classes.get(&**name)).flatten());
        let neighbours = self.classes.iter().filter(|(_, holders)| holders.iter().any(|jar| jars.contains(jar)));
        neighbours.map(|(name, _)| name.to_string()).collect()
    }

    /// The first jar that has the class `name`, for messages.
    pub(super) fn holder(&self, name: &str) -> String {
        self.classes.get(name).map(|jars| self.paths[jars[0]].display().to_string()).unwrap_or_default()
    }

    /// What `extract` makes of the class `name`, if a jar has it. All copies of the class must give the same.
    pub(super) fn read<T: PartialEq>(
        &mut self,
        name: &str,
        extract: impl Fn(&Class<'_>) -> Option<T>,
    ) -> Result<Option<T>> {
        self.read_if_it_mentions(name, "", extract)
    }

    /// As [`read`](Self::read), without parsing a class that lacks `text`.
    pub(super) fn read_if_it_mentions<T: PartialEq>(
        &mut self,
        name: &str,
        text: &str,
        extract: impl Fn(&Class<'_>) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        for jar in self.classes.get(name).cloned().unwrap_or_default() {
            let bytes = self.entry(jar, &format!("{name}.class"))?;
            let mut found = None;
            if memchr::memmem::find(&bytes, text.as_bytes()).is_some() {
                let damaged = |error| unreadable(&self.paths[jar], format_args!("{name}.class: {error}"));
                found = extract(&Class::parse(&bytes).map_err(damaged)?);
            }
            match &first {
                None => first = Some((jar, found)),
                Some((_, agreed)) if *agreed == found => {}
                Some((other, _)) => {
                    let (class, one, other) = (dotted(name), self.paths[*other].display(), self.paths[jar].display());
                    let hint = "give the jars of one release";
                    return Err(usage(format_args!("{one} and {other} have different copies of {class}; {hint}")));
                }
            }
        }
        Ok(first.and_then(|(_, found)| found))
    }

    /// The classes that the jars register as Hadoop's `SecurityInfo`.
    pub(super) fn security_infos(&mut self) -> Result<BTreeSet<String>> {
        let mut classes = BTreeSet::new();
        for jar in self.with_security_info.clone() {
            for line in String::from_utf8_lossy(&self.entry(jar, SECURITY_INFO)?).lines() {
                classes.extend(line.split('#').next().map(|name| name.trim().replace('.', "/")));
            }
        }
        Ok(classes)
    }

    fn entry(&mut self, number: usize, name: &str) -> Result<Vec<u8>> {
        let path = &self.paths[number];
        let jar = match self.open.entry(number) {
            Entry::Occupied(jar) => jar.into_mut(),
            Entry::Vacant(place) => place.insert(Jar::open(path)?),
        };
        jar.entry(name).map_err(|error| unreadable(path, error))
    }
}

impl Display for Jars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.paths[..] {
            [only] => only.display().fmt(f),
            all => write!(f, "{} jars", all.len()),
        }
    }
}

impl Jar {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        if file.metadata().map_err(|error| unreadable(path, error))?.len() > LARGEST_JAR {
            return Err(unreadable(path, too_large("it", LARGEST_JAR)));
        }
        let archive = ZipArchive::new(BufReader::new(file)).map_err(|error| unreadable(path, io_text(error)))?;
        Ok(Self { archive, unpacked: 0 })
    }

    fn entry(&mut self, name: &str) -> Result<Vec<u8>, String> {
        let entry = self.archive.by_name(name).map_err(|error| format!("{name}: {}", io_text(error)))?;
        let mut bytes = Vec::new();
        // The size in the directory may be false.
        let size = entry.take(LARGEST_CLASS + 1).read_to_end(&mut bytes).map_err(|error| format!("{name}: {error}"))?;
        self.unpacked += size as u64;
        if size as u64 > LARGEST_CLASS {
            return Err(too_large(name, LARGEST_CLASS));
        }
        if self.unpacked > MOST_FROM_A_JAR {
            return Err(format!("its classes unpack to more than the limit of {} MiB", MOST_FROM_A_JAR / MIB));
        }
        Ok(bytes)
    }
}

/// Each file that is named and each jar under a folder, once however many links lead to it.
fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_jar = |path: &Path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("jar"));
    let (mut jars, mut seen) = (Vec::new(), HashSet::new());
    for root in paths {
        let mut has_jar = false;
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
            let path = match entry {
                Ok(entry) if entry.file_type().is_file() && (entry.depth() == 0 || is_jar(entry.path())) => {
                    entry.into_path()
                }
                Ok(_) => continue,
                Err(error) => match (error.path(), error.io_error()) {
                    // A link back to a parent folder.
                    (_, None) => continue,
                    // A link that leads nowhere, and was not meant for a jar.
                    (Some(path), _) if error.depth() > 0 && path.is_symlink() && !is_jar(path) => continue,
                    (path, Some(cause)) => return Err(unreadable(path.unwrap_or(root), cause)),
                },
            };
            has_jar = true;
            if seen.insert(path.canonicalize().map_err(|error| unreadable(&path, error))?) {
                jars.push(path);
            }
        }
        if !has_jar {
            return Err(usage(format_args!("found no jar in {}", root.display())));
        }
    }
    Ok(jars)
}

/// The library's own text for an I/O error leaves out the cause.
fn io_text(error: zip::result::ZipError) -> String {
    match error {
        zip::result::ZipError::Io(cause) => cause.to_string(),
        error => error.to_string(),
    }
}

fn too_large(name: &str, limit: u64) -> String {
    format!("{name} is larger than the limit of {} MiB", limit / MIB)
}

fn unreadable(path: &Path, why: impl Display) -> Error {
    usage(format_args!("cannot read {}: {why}", path.display()))
}
