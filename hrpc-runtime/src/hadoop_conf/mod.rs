//! The settings in `HADOOP_CONF_DIR`, read as Hadoop's `Configuration` reads them.

mod access;
mod file_system;
mod hbase;
mod ipc;
mod namenode;
mod security;
mod site_file;
mod value;
mod variables;
mod yarn;

use std::collections::{HashMap, HashSet};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use hrpc_core::error::{Error, ErrorKind, Result};
#[cfg(feature = "tokens")]
use hrpc_core::security::token::Token;
pub use yarn::YarnService;

const SITE_FILES: [&str; 2] = ["core-site.xml", "hdfs-site.xml"];

/// Old names of the keys that hrpc reads, which Hadoop still takes.
const RENAMED: [(&str, &str); 2] =
    [("fs.default.name", "fs.defaultFS"), ("dfs.federation.nameservices", "dfs.nameservices")];

/// A cluster's settings, from its `core-site.xml`, `hdfs-site.xml` and `yarn-site.xml`.
///
/// Hadoop's own defaults are in its jars, so a key that no file sets reads as `None`. Every error is of kind
/// [`ErrorKind::Config`], and names the file and line at fault.
#[derive(Clone)]
pub struct HadoopConf {
    settings: HashMap<String, Setting>,
    finals: HashSet<String>,
    files: Vec<PathBuf>,
    /// Why `hbase-site.xml` could not be read. Only those who ask for HBase are told.
    hbase_failure: Option<Error>,
    /// The keys of `yarn-site.xml` that are not YARN's own, or why it could not be read. Both are only for its clients.
    yarn_only: Result<HashMap<String, Setting>>,
    #[cfg(feature = "tokens")]
    added_tokens: Vec<Token>,
    /// As it was when the files were read, so that all answers agree with each other.
    env: HashMap<String, String>,
}

// An `Error` is neither, because of its source. Those that are kept here are only ever cloned.
impl UnwindSafe for HadoopConf {}
impl RefUnwindSafe for HadoopConf {}

#[derive(Clone)]
struct Setting {
    value: String,
    place: Place,
}

#[derive(Clone)]
struct Place {
    file: Arc<Path>,
    line: u64,
}

impl HadoopConf {
    /// Reads the folder that `HADOOP_CONF_DIR` names, or else `etc/hadoop` in `HADOOP_HOME`, as Hadoop's scripts do.
    /// With neither, no key is set.
    pub fn from_env() -> Result<Self> {
        let folder = |variable| env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        if let Some(dir) = folder("HADOOP_CONF_DIR") {
            return Self::from_dir(dir).map_err(|error| error.context("HADOOP_CONF_DIR"));
        }
        // These are the variable's older name, and Hadoop 1's layout.
        let Some(home) = folder("HADOOP_HOME").or_else(|| folder("HADOOP_PREFIX")) else { return Ok(Self::empty()) };
        let dir = home.join(if home.join("conf/hadoop-env.sh").exists() { "conf" } else { "etc/hadoop" });
        // The variable is often set only for Hadoop's native libraries.
        if SITE_FILES
            .iter()
            .chain([&yarn::SITE_FILE])
            .all(|name| dir.join(name).try_exists().is_ok_and(|exists| !exists))
        {
            return Ok(Self::empty());
        }
        Self::from_dir(dir).map_err(|error| error.context("HADOOP_HOME"))
    }

    /// Reads `core-site.xml` and then `hdfs-site.xml` in `dir`. One of the two may be missing.
    ///
    /// It also reads a `yarn-site.xml` and an `hbase-site.xml`. Neither changes a client of HDFS.
    pub fn from_dir(dir: impl AsRef<Path>) -> Result<Self> {
        Self::empty().with_dir(dir.as_ref())
    }

    fn with_dir(mut self, dir: &Path) -> Result<Self> {
        // A file that may be there, but cannot be seen, is reported by the attempt to read it.
        let present = |name| Some(dir.join(name)).filter(|file| file.try_exists().unwrap_or(true));
        let (files, hbase) = (Vec::from_iter(SITE_FILES.into_iter().filter_map(present)), present(hbase::SITE_FILE));
        let yarn = present(yarn::SITE_FILE);
        if files.is_empty() && yarn.is_none() && hbase.is_none() {
            return Err(invalid(format_args!("found no {} in {}", SITE_FILES.join(" or "), dir.display())));
        }
        self = files.into_iter().try_fold(self, Self::with_file)?;
        if let Some(file) = yarn {
            self.read_yarn_site(&file);
        }
        if let Some(file) = hbase {
            self.hbase_failure = self.read(&file, hbase::is_own_key).err();
        }
        Ok(self)
    }

    /// Reads one more file, such as `mapred-site.xml`. Its values replace earlier ones that are not `final`.
    pub fn with_file(mut self, file: impl AsRef<Path>) -> Result<Self> {
        self.read(file.as_ref(), |_| true).map(|()| self)
    }

    fn read(&mut self, file: &Path, is_wanted: fn(&str) -> bool) -> Result<()> {
        for property in site_file::read(file)?.into_iter().filter(|property| is_wanted(&property.name)) {
            let key = current_name(&property.name).to_owned();
            if let Some(value) = property.value.filter(|_| !self.finals.contains(&key)) {
                if let Ok(yarn_only) = &mut self.yarn_only {
                    yarn_only.remove(&key);
                }
                self.settings.insert(key.clone(), Setting { value, place: property.place });
            }
            if property.is_final {
                self.finals.insert(key);
            }
        }
        self.files.push(file.to_owned());
        Ok(())
    }

    /// The value of `key`, with its variables expanded and the white space around it removed.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        self.parse(key, |text| Ok(text.to_owned()))
    }

    /// The items of `key`, which commas or line breaks separate, without empty and repeated ones.
    pub fn get_list(&self, key: &str) -> Result<Vec<String>> {
        Ok(self.parse(key, |text| Ok(value::list(text)))?.unwrap_or_default())
    }

    /// The value of `key` as `true` or `false`, in any letter case.
    pub fn get_bool(&self, key: &str) -> Result<Option<bool>> {
        Ok(self.parse(key, value::boolean)?.flatten())
    }

    /// The value of `key` as a decimal number, or a hexadecimal one after `0x`.
    pub fn get_int(&self, key: &str) -> Result<Option<i64>> {
        self.parse(key, value::integer)
    }

    /// The value of `key` as a time such as `500ms` or `2h`. A bare number counts in `unit`.
    pub fn get_duration(&self, key: &str, unit: Duration) -> Result<Option<Duration>> {
        self.parse(key, |text| value::duration(text, unit))
    }

    fn empty() -> Self {
        let as_text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let env = env::vars_os().map(|(name, value)| (as_text(name), as_text(value))).collect();
        Self {
            settings: HashMap::new(),
            finals: HashSet::new(),
            files: Vec::new(),
            hbase_failure: None,
            yarn_only: Ok(HashMap::new()),
            #[cfg(feature = "tokens")]
            added_tokens: Vec::new(),
            env,
        }
    }

    /// Gives the value of `key` to `parse`, and adds the key and its place to any complaint.
    fn parse<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let Some(setting) = self.setting(key) else { return Ok(None) };
        let raw = |name: &str| self.setting(name).map(|setting| setting.value.as_str());
        variables::expand(&setting.value, &self.env, raw)
            .and_then(|text| parse(value::trim(&text)))
            .map(Some)
            .map_err(|complaint| self.blame(key, complaint))
    }

    fn require<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T> {
        self.parse(key, parse)?.ok_or_else(|| self.missing(key))
    }

    fn missing(&self, key: &str) -> Error {
        invalid(format_args!("{key} is not set {}", self.whereabouts(key)))
    }

    /// The error for a key whose value will not do.
    fn blame(&self, key: &str, complaint: impl fmt::Display) -> Error {
        let Some(setting) = self.setting(key) else { return self.missing(key) };
        invalid(format_args!("{}: {key}: {complaint}", setting.place))
    }

    /// Where `key` is set, or else where it was looked for.
    fn whereabouts(&self, key: &str) -> String {
        let files: Vec<_> = self.files.iter().map(|file| file.display().to_string()).collect();
        match self.setting(key) {
            Some(setting) => format!("at {}", setting.place),
            None if files.is_empty() => "(HADOOP_CONF_DIR is not set, and no HADOOP_HOME has settings)".to_owned(),
            None => format!("in {}", files.join(" or ")),
        }
    }

    fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.get(current_name(value::trim(key)))
    }
}

/// Shows only the files, as values and the environment may hold passwords.
impl fmt::Debug for HadoopConf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HadoopConf").field("files", &self.files).finish_non_exhaustive()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

fn current_name(key: &str) -> &str {
    RENAMED.iter().find(|(old, _)| *old == key).map_or(key, |(_, new)| new)
}

fn invalid(message: impl fmt::Display) -> Error {
    Error::of(ErrorKind::Config, message)
}
