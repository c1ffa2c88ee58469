//! Real NameNodes of Hadoop 2 or 3, alone or as an HA pair. There are no DataNodes.

use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use socket2::{Domain, Socket, Type};
use walkdir::WalkDir;

use crate::{Peer, Process, Realm, Run, TempDir, scratch};

const HADOOP: Peer = Peer::new("hadoop-3.5.0", &[]);
const NAME_NODE: &str = "org.apache.hadoop.hdfs.server.namenode.NameNode";
const FAILOVER_PROVIDER: &str = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";

/// A running cluster, which ends when dropped. `alice` is its superuser.
#[derive(Debug)]
pub struct Hdfs {
    /// First, so that they end before their folder is removed.
    nodes: Vec<Option<Process>>,
    ports: Vec<Socket>,
    setup: HdfsBuilder,
    folder: TempDir,
}

impl Hdfs {
    /// One NameNode.
    pub fn single() -> HdfsBuilder {
        HdfsBuilder::default()
    }

    /// The nameservice `pair`, with NameNodes `nn0` and `nn1`. Both start as standby.
    pub fn ha_pair() -> HdfsBuilder {
        HdfsBuilder { is_pair: true, ..HdfsBuilder::default() }
    }

    /// The folder with `core-site.xml` and `hdfs-site.xml`, for `HADOOP_CONF_DIR`.
    pub fn conf_dir(&self) -> &Path {
        self.folder.path()
    }

    /// Where NameNode `node` listens for RPC.
    pub fn address(&self, node: usize) -> SocketAddr {
        let address = self.ports[node].local_addr().ok().and_then(|address| address.as_socket());
        address.expect("it is bound to a TCP port")
    }

    /// A `java` command for `peer` with the cluster's settings, as `alice`. Add the main class and its arguments.
    pub fn java(&self, peer: Peer) -> Command {
        let mut java = peer.java_with(&[self.conf_dir()]);
        java.args(&self.setup.jvm_flags).env("HADOOP_USER_NAME", "alice").envs(self.setup.env.clone());
        java
    }

    /// `hdfs dfs`. Add its arguments.
    pub fn shell(&self) -> Command {
        self.tool("org.apache.hadoop.fs.FsShell")
    }

    /// `hdfs haadmin`. Add its arguments, such as `-transitionToActive nn0` or `-failover nn0 nn1`.
    pub fn ha_admin(&self) -> Command {
        self.tool("org.apache.hadoop.hdfs.tools.DFSHAAdmin")
    }

    /// `hdfs fetchdt`. Add any options, and the token file.
    pub fn fetchdt(&self) -> Command {
        self.tool("org.apache.hadoop.hdfs.tools.DelegationTokenFetcher")
    }

    /// The process of NameNode `node`, for its log, which includes the audit log.
    pub fn node(&mut self, node: usize) -> &mut Process {
        self.nodes[node].as_mut().expect("this NameNode was killed")
    }

    /// Kills NameNode `node` without warning. Its port refuses connections from then on.
    pub fn kill(&mut self, node: usize) {
        self.nodes[node] = None;
    }

    fn tool(&self, class: &str) -> Command {
        let mut java = self.java(self.setup.release.unwrap_or(HADOOP));
        java.arg(class);
        java
    }

    fn name_node(&self, node: usize) -> Command {
        let mut java = self.tool(NAME_NODE);
        java.arg(format!("-Ddfs.namenode.name.dir=file://{}", self.name_dir(node).display()));
        if self.setup.is_pair {
            java.arg(format!("-Ddfs.ha.namenode.id=nn{node}"));
        }
        java
    }

    fn name_dir(&self, node: usize) -> PathBuf {
        self.folder.path().join(format!("name{node}"))
    }

    fn write_site_files(&self) {
        let folder = self.folder.path().display();
        let mut core = vec![
            property("hadoop.tmp.dir", format!("{folder}/tmp")),
            property("hadoop.user.group.static.mapping.overrides", "alice=supergroup;bob=staff"),
        ];
        let mut hdfs = vec![
            property("dfs.namenode.rpc-bind-host", "127.0.0.1"),
            property("dfs.namenode.http-bind-host", "127.0.0.1"),
            property("dfs.namenode.http-address", "127.0.0.1:0"),
        ];
        if self.setup.is_pair {
            core.push(property("fs.defaultFS", "hdfs://pair"));
            hdfs.extend([
                property("dfs.nameservices", "pair"),
                property("dfs.ha.namenodes.pair", "nn0,nn1"),
                property("dfs.namenode.shared.edits.dir", format!("file://{folder}/edits")),
                property("dfs.ha.standby.checkpoints", "false"),
                property("dfs.ha.fencing.methods", "shell(true)"),
                property("dfs.client.failover.proxy.provider.pair", FAILOVER_PROVIDER),
                property("dfs.client.failover.random.order", "false"),
            ]);
            for node in 0..2 {
                hdfs.push(property(&format!("dfs.namenode.rpc-address.pair.nn{node}"), self.address(node)));
                hdfs.push(property(&format!("dfs.namenode.http-address.pair.nn{node}"), "127.0.0.1:0"));
            }
        } else {
            core.push(property("fs.defaultFS", format!("hdfs://{}", self.address(0))));
        }
        // In both files: the security layer reads only the first, and HDFS's defaults override it.
        let extra = self.setup.properties.concat();
        for (name, properties) in [("core-site.xml", core), ("hdfs-site.xml", hdfs)] {
            let text = format!("<configuration>\n{}{extra}</configuration>\n", properties.concat());
            fs::write(self.folder.path().join(name), text).expect("cannot write the settings");
        }
    }
}

/// What a cluster gets beyond its own settings.
#[derive(Debug, Default)]
pub struct HdfsBuilder {
    is_pair: bool,
    release: Option<Peer>,
    properties: Vec<String>,
    jvm_flags: Vec<String>,
    env: Vec<(String, OsString)>,
}

impl HdfsBuilder {
    /// Runs the NameNodes and the tools of `release`, in place of 3.5.0.
    pub fn release(mut self, release: &'static str) -> Self {
        self.release = Some(Peer::new(release, &[]));
        self
    }

    /// Sets a key for NameNodes and clients alike. The value is XML text.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.properties.push(property(key, value));
        self
    }

    /// Turns Kerberos on. The NameNodes are `nn/localhost`, and the tools act as whoever ran the realm's `kinit`.
    pub fn kerberized(self, realm: &Realm) -> Self {
        let keytab = realm.keytab("services");
        let builder = realm.env().into_iter().fold(self, |builder, (name, value)| builder.env(name, value));
        builder
            .jvm_flag(realm.jvm_flag())
            .set("hadoop.security.authentication", "kerberos")
            .set("dfs.namenode.kerberos.principal", "nn/localhost@EXAMPLE.COM")
            .set("dfs.namenode.keytab.file", keytab.display())
            .set("dfs.web.authentication.kerberos.principal", "HTTP/localhost@EXAMPLE.COM")
            .set("dfs.web.authentication.kerberos.keytab", keytab.display())
            .set("dfs.block.access.token.enable", true)
    }

    /// Passes a flag to every JVM, such as `-Djava.security.krb5.conf=FILE`.
    pub fn jvm_flag(mut self, flag: impl Into<String>) -> Self {
        self.jvm_flags.push(flag.into());
        self
    }

    /// Sets an environment variable for every JVM.
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Formats and starts the NameNodes, and waits until they answer calls.
    pub fn start(self) -> Hdfs {
        let count = if self.is_pair { 2 } else { 1 };
        let ports = (0..count).map(|_| reserve_port().expect("cannot bind to 127.0.0.1")).collect();
        let mut hdfs = Hdfs { nodes: Vec::new(), ports, setup: self, folder: scratch() };
        hdfs.write_site_files();
        hdfs.name_node(0).args(["-format", "-nonInteractive"]).run().success();
        for node in 1..count {
            copy_folder(&hdfs.name_dir(0), &hdfs.name_dir(node)).expect("cannot copy the name folder");
        }
        hdfs.nodes = (0..count).map(|node| Some(hdfs.name_node(node).start())).collect();
        // The port opens earlier, but until then calls are told to try again.
        let ready =
            if hdfs.setup.is_pair { "Will roll logs on active node" } else { "Starting CacheReplicationMonitor" };
        for node in 0..count {
            hdfs.node(node).wait_for(ready);
        }
        hdfs
    }
}

fn property(key: &str, value: impl ToString) -> String {
    format!("  <property><name>{key}</name><value>{}</value></property>\n", value.to_string())
}

/// A socket that is bound but does not listen: a Java server may share its port, and the system gives it to nobody else.
pub fn reserve_port() -> std::io::Result<Socket> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
    Ok(socket)
}

fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).expect("the walk stays below its root"));
        if entry.file_type().is_dir() {
            fs::create_dir(target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
