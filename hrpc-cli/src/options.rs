//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueHint};
use hrpc::security::Protection;

use crate::call::ClassLayout;
use crate::dialect::DialectName;

pub(crate) const QUESTION_TIMEOUT: Duration = Duration::from_secs(10);
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(60);

const OVERVIEW: &str = "\
Examples:
  hrpc probe namenode:8020
  hrpc list 127.0.0.1:9000
  hrpc call 127.0.0.1:9000 Math.add 1 2
  hrpc import $HADOOP_HOME/share/hadoop -o hadoop.fds

Exit codes:
  0  success
  1  the server answered with an error, or authentication failed
  2  the command line or one of its files cannot be used
  3  no answer: the port is closed or is not RPC, the connection broke, or time ran out
  4  the server answered, but its result cannot be shown";

const PROBE_EXAMPLES: &str = "\
Examples:
  hrpc probe namenode:8020
  hrpc probe --json unix:/run/app.sock";

const LIST_EXAMPLES: &str = "\
Examples:
  hrpc list 127.0.0.1:9000
  hrpc list --json --token-file alice.token db:9000 Store
  With no server, the protocols in descriptors or jars, and a request to fill in:
    hrpc list --descriptors hadoop.fds
    hrpc list --jars $HADOOP_HOME/share/hadoop ClientProtocol.mkdirs";

const IMPORT_EXAMPLES: &str = "\
Examples:
  hrpc import $HADOOP_HOME/share/hadoop -o hadoop.fds
  hrpc import $HBASE_HOME/lib --protocol ClientService,MasterService -o hbase.fds";

const ADDRESS: &str = "HOST:PORT, an address such as hdfs://HOST:PORT/, unix:/PATH, or a failover list such as a:1,b:2";

const CALL_EXAMPLES: &str = r#"Examples:
  A Rust server takes JSON:
    hrpc call 127.0.0.1:9000 Math.add 1 2
    hrpc call db:9000 Store.put key '{"tags": ["a"]}'
  A Writable protocol takes TYPE:VALUE:
    hrpc call nn:8020 org.apache.hadoop.hdfs.protocol.ClientProtocol.mkdirs \
      --class org.apache.hadoop.fs.permission.FsPermission=short \
      String:/demo org.apache.hadoop.fs.permission.FsPermission:493
  A protobuf protocol takes one message:
    hrpc call nn:8020 ClientProtocol.getFileInfo '{"src": "/"}' --descriptors hadoop.fds
    hrpc call nn1:8020,nn2:8020 ClientProtocol.getFsStats --jars $HADOOP_HOME/share/hadoop"#;

/// Probes, lists and calls hrpc, Hadoop and HBase servers
#[derive(Parser)]
#[command(name = "hrpc", version, after_help = OVERVIEW)]
pub(crate) struct Cli {
    /// Print the result, or the error, as one line of JSON
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Say which dialect a server speaks, and what authentication it wants
    #[command(after_help = PROBE_EXAMPLES)]
    Probe {
        #[arg(help = ADDRESS)]
        address: String,
        #[command(flatten)]
        connection: Connection,
    },
    /// List the protocols, versions and methods of an hrpc server, or those in descriptors or jars
    #[command(after_help = LIST_EXAMPLES)]
    List(Box<List>),
    /// Ask an hrpc server whether it is serving. The exit code is 0 only if it is
    #[command(after_help = "Examples:\n  hrpc health --timeout 1 127.0.0.1:9000")]
    Health(Box<Health>),
    /// Call a method, and print its result as JSON
    #[command(after_help = CALL_EXAMPLES)]
    Call(Box<Call>),
    /// Take the protocols out of Hadoop's or HBase's jars, as a descriptor set
    #[command(after_help = IMPORT_EXAMPLES)]
    Import(Import),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:\n  source <(hrpc completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct Health {
    #[arg(help = ADDRESS)]
    pub address: String,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub caller: Caller,
}

#[derive(Args)]
pub(crate) struct List {
    /// The server. With --descriptors or --jars there is none, and the one word is PROTOCOL or PROTOCOL.METHOD
    #[arg(required_unless_present = "Source")]
    pub address: Option<String>,
    /// List only this protocol
    pub protocol: Option<String>,
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub caller: Caller,
}

#[derive(Args)]
pub(crate) struct Call {
    #[arg(help = ADDRESS)]
    pub address: String,
    #[command(flatten)]
    pub connection: Connection,
    /// The names on the wire, such as Math.add. Imported descriptors also know a protocol by its last name
    #[arg(value_name = "PROTOCOL.METHOD", value_parser = method)]
    pub method: (String, String),
    /// Each is JSON, or TYPE:VALUE for a Writable protocol. @FILE reads one from a file, and @- from standard input
    #[arg(allow_negative_numbers = true)]
    pub arguments: Vec<String>,
    /// The dialect to speak [default: find out]
    #[arg(long, ignore_case = true)]
    pub dialect: Option<DialectName>,
    /// Send JSON to a msgpack or postcard protocol, whose server has `json(true)` [default: the protocol's own engine]
    #[arg(long, value_parser = ["json"], conflicts_with_all = ["Source", "classes"])]
    pub engine: Option<String>,
    /// Fail unless the server has this version of the protocol [default: take the server's]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub protocol_version: Option<i64>,
    /// The fields of a Writable class, such as demo.Point=x:int,y:int or demo.Color=enum (repeatable)
    #[arg(long = "class", value_name = "CLASS=FIELDS", conflicts_with = "Source")]
    pub classes: Vec<ClassLayout>,
    #[command(flatten)]
    pub source: Source,
    /// The protobuf service, if several in the descriptors have the method
    #[arg(long, value_name = "NAME", requires = "Source")]
    pub service: Option<String>,
    /// Take the servers and the security settings from a site folder. ADDRESS may then be a nameservice, yarn or hbase
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    #[arg(conflicts_with_all = ["kerberos", "protection", "allow_simple", "tls_ca"])]
    pub hadoop_conf: Option<PathBuf>,
    #[command(flatten)]
    pub caller: Caller,
}

#[derive(Args)]
pub(crate) struct Import {
    /// Jars, and folders that have jars at any depth
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// The descriptor set to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Take only these protocols, and the files that they import (repeatable)
    #[arg(long = "protocol", value_name = "NAMES", value_delimiter = ',')]
    pub protocols: Vec<String>,
}

/// What describes protobuf methods.
#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct Source {
    /// A descriptor set, from `hrpc import` or protoc (repeatable)
    #[arg(long, value_name = "FILE")]
    pub descriptors: Vec<PathBuf>,
    /// A jar or a folder of jars, to read as `hrpc import` does (repeatable)
    #[arg(long, value_name = "PATH")]
    pub jars: Vec<PathBuf>,
}

/// How the server is reached.
#[derive(Args)]
pub(crate) struct Connection {
    /// How long it may all take, such as 5, 500ms or 2m [default: 10s, and 60s for call]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Speak TLS, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    pub tls_ca: Option<PathBuf>,
    /// Show the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", help_heading = "TLS", requires = "tls_ca")]
    pub tls_cert: Option<PathBuf>,
    /// That certificate's private key [default: the same file]
    #[arg(long, value_name = "FILE", help_heading = "TLS", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// The name that the server's certificate must have [default: the host]
    #[arg(long, value_name = "NAME", help_heading = "TLS", requires = "tls_ca")]
    pub tls_server_name: Option<String>,
}

/// Who calls, and what they attach.
#[derive(Args)]
#[command(next_help_heading = "Caller", group = ArgGroup::new("credentials").multiple(true))]
pub(crate) struct Caller {
    /// Who calls [default: whom the credentials prove, or HADOOP_USER_NAME, or the login name]
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// A group of the user, which only v3 sends (repeatable)
    #[arg(long = "group", value_name = "NAME", requires = "user")]
    pub groups: Vec<String>,
    /// Authenticate with a token from this file, in Hadoop's format
    #[arg(long, value_name = "FILE", group = "credentials")]
    pub token_file: Option<PathBuf>,
    /// The kind of token to take, if the file has several kinds
    #[arg(long, value_name = "KIND", requires = "token_file")]
    pub token_kind: Option<String>,
    /// Authenticate with your Kerberos ticket to this server principal, such as nn/_HOST@EXAMPLE.COM
    #[arg(long, value_name = "PRINCIPAL", group = "credentials")]
    pub kerberos: Option<String>,
    /// The levels to accept, the preferred first: authentication, integrity, privacy [default: privacy]
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', requires = "credentials")]
    pub protection: Vec<Protection>,
    /// Go on without authentication if the server has none
    #[arg(long, requires = "credentials")]
    pub allow_simple: bool,
    /// An entry of metadata, which only native sends (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = entry)]
    pub metadata: Vec<(String, String)>,
    /// A label for the server's audit log, which only native and v9 send
    #[arg(long, value_name = "TEXT")]
    pub caller_context: Option<String>,
}

fn method(text: &str) -> Result<(String, String), &'static str> {
    match text.rsplit_once('.') {
        Some((protocol, method)) if !protocol.is_empty() && !method.is_empty() => Ok((protocol.into(), method.into())),
        _ => Err("write the protocol, a dot and the method, such as Math.add"),
    }
}

fn entry(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("it has no `=`")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration.filter(|duration| !duration.is_zero()).ok_or("write a time above zero, such as 5, 500ms or 2m")
}
