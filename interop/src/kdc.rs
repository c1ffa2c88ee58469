//! A Kerberos realm of a test's own, on MIT's KDC. The system's files and DNS play no part.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use socket2::Socket;

use crate::hdfs::reserve_port;
use crate::{Process, Run, TempDir, scratch};

/// Tells a test that it is the copy that runs inside a realm, and where that is.
const INSIDE: &str = "HRPC_INTEROP_REALM";
const SERVICES: [&str; 3] = ["calc/localhost", "nn/localhost", "HTTP/localhost"];
const USERS: [&str; 2] = ["alice", "bob"];

/// A running KDC for `EXAMPLE.COM`, which ends when dropped.
#[derive(Debug)]
pub struct Kdc {
    realm: Realm,
    _process: Process,
    _port: Socket,
    _folder: TempDir,
}

/// The files of a realm.
///
/// `alice` and `bob` have a keytab each. `calc/localhost`, `nn/localhost` and `HTTP/localhost` share one.
#[derive(Clone, Debug)]
pub struct Realm(PathBuf);

impl Kdc {
    /// Makes the realm and starts its KDC on 127.0.0.1. Nobody has a ticket yet.
    pub fn start() -> Self {
        let (folder, port) = (scratch(), reserve_port().expect("cannot bind to 127.0.0.1"));
        let realm = Realm(folder.path().into());
        let address = port.local_addr().ok().and_then(|address| address.as_socket()).expect("it is a TCP port");
        let path = folder.path().display();
        let client = format!(
            "[libdefaults]\ndefault_realm = EXAMPLE.COM\nudp_preference_limit = 1\ndns_lookup_kdc = false\n\
             dns_lookup_realm = false\ndns_uri_lookup = false\ndns_canonicalize_hostname = false\nrdns = false\n\
             qualify_shortname = \"\"\nallow_rc4 = true\n[realms]\nEXAMPLE.COM = {{\nkdc = {address}\n}}\n"
        );
        let server = format!(
            "[kdcdefaults]\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n[logging]\ndefault = STDERR\n\
             [realms]\nEXAMPLE.COM = {{\ndatabase_name = {path}/principals\nkey_stash_file = {path}/stash\n}}\n"
        );
        for (name, text) in [("krb5.conf", client), ("kdc.conf", server)] {
            fs::write(realm.file(name), text).expect("cannot write the realm's settings");
        }
        realm.tool("kdb5_util").args(["create", "-s", "-P", "throw-away"]).run().success();
        SERVICES.into_iter().for_each(|service| realm.add(service, &realm.keytab("services")));
        USERS.into_iter().for_each(|user| realm.add(user, &realm.keytab(user)));
        let mut process = realm.tool("krb5kdc").arg("-n").start();
        process.wait_for("commencing operation");
        Self { realm, _process: process, _port: port, _folder: folder }
    }

    /// Its realm.
    pub fn realm(&self) -> &Realm {
        &self.realm
    }
}

impl Realm {
    /// Runs the rest of the test called `test` inside a new realm: `let Some(realm) = Realm::enter(..) else { return }`.
    ///
    /// GSSAPI takes its settings from the environment, so the test is run again in a process of its own. There this
    /// returns the realm; here it returns `None`, once that copy has passed. The process has the services' keys, and
    /// logs in from the keytab `client` if the test makes one.
    pub fn enter(test: &str) -> Option<Self> {
        Self::enter_with(test, |_, _| {})
    }

    /// As [`enter`](Self::enter), on a machine called `name` whose `/etc/hosts` is `hosts`. That takes nss_wrapper.
    pub fn enter_as_host(test: &str, name: &str, hosts: &str) -> Option<Self> {
        Self::enter_with(test, |realm, copy| {
            let lines: String = hosts.lines().flat_map(|line| [line.trim(), "\n"]).collect();
            fs::write(realm.file("hosts"), lines).expect("cannot write the realm's hosts");
            copy.env("LD_PRELOAD", "libnss_wrapper.so");
            copy.env("NSS_WRAPPER_HOSTS", realm.file("hosts")).env("NSS_WRAPPER_HOSTNAME", name);
        })
    }

    fn enter_with(test: &str, prepare: impl FnOnce(&Self, &mut Command)) -> Option<Self> {
        if let Some(folder) = env::var_os(INSIDE) {
            return Some(Self(folder.into()));
        }
        let kdc = Kdc::start();
        let mut copy = Command::new(env::current_exe().expect("cannot find the test binary"));
        copy.args(["--exact", test]).envs(kdc.realm.env()).env(INSIDE, &kdc.realm.0);
        prepare(&kdc.realm, &mut copy);
        let report = copy.start().limit(crate::process::BUILD_LIMIT).finish().success();
        assert!(report.contains("ok. 1 passed"), "there is no test called {test}");
        None
    }

    /// The environment that puts a process into the realm.
    pub fn env(&self) -> [(&'static str, OsString); 6] {
        let mut cache = OsString::from("FILE:");
        cache.push(self.file("tickets"));
        [
            ("KRB5_CONFIG", self.file("krb5.conf").into()),
            ("KRB5_KDC_PROFILE", self.file("kdc.conf").into()),
            ("KRB5CCNAME", cache),
            ("KRB5_KTNAME", self.keytab("services").into()),
            ("KRB5_CLIENT_KTNAME", self.keytab("client").into()),
            ("KRB5RCACHEDIR", self.0.clone().into()),
        ]
    }

    /// The flag that puts a JVM into the realm.
    pub fn jvm_flag(&self) -> String {
        format!("-Djava.security.krb5.conf={}", self.file("krb5.conf").display())
    }

    /// The keytab of a user, or `services`.
    pub fn keytab(&self, name: &str) -> PathBuf {
        self.file(&format!("{name}.keytab"))
    }

    /// A path in the realm's folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Makes `principal`, and adds its key to `keytab`.
    pub fn add(&self, principal: &str, keytab: &Path) {
        self.tool("kadmin.local").args(["addprinc", "-randkey", principal]).run().success();
        self.tool("kadmin.local").args(["ktadd", "-k"]).arg(keytab).arg(principal).run().success();
    }

    /// `kinit` for `user`, from that user's keytab. Add any options, and run it.
    pub fn kinit(&self, user: &str) -> Command {
        let mut kinit = self.tool("kinit");
        kinit.arg("-kt").arg(self.keytab(user)).arg(user);
        kinit
    }

    /// One of MIT's programs, in the realm.
    pub fn tool(&self, name: &str) -> Command {
        // Debian puts the servers where an ordinary user's path does not lead.
        let admin = Path::new("/usr/sbin").join(name);
        let mut tool = Command::new(if admin.exists() { admin } else { name.into() });
        tool.envs(self.env());
        tool
    }
}
