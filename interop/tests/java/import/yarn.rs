//! An HA pair of real ResourceManagers.

use std::fs;
use std::process::Command;

use hrpc::{HadoopConf, YarnService};
use hrpc_interop::{Kdc, Process, Run, TempDir, reserve_port, scratch};
use socket2::Socket;

use super::{YARN_3, program};
use crate::command::hrpc;

const STORE: &str = "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore";

/// `rm1` and `rm2`, which both start as standby.
struct Pair {
    /// First, so that it ends before its folder is removed.
    java: Process,
    folder: TempDir,
    _ports: Vec<Socket>,
}

impl Pair {
    fn start(settings: &[(&str, &str)], jvm_flags: &[&str]) -> Self {
        let (folder, mut ports) = (scratch(), Vec::new());
        let property =
            |key: &str, value: &str| format!("<property><name>{key}</name><value>{value}</value></property>");
        let own = |key: &str, value: &str| property(&format!("yarn.resourcemanager.{key}"), value);
        let mut yarn = vec![
            own("ha.enabled", "true"),
            own("ha.rm-ids", "rm1,rm2"),
            own("cluster-id", "pair"),
            own("ha.automatic-failover.enabled", "false"),
            own("bind-host", "127.0.0.1"),
            own("recovery.enabled", "true"),
            own("store.class", STORE),
            own("fs.state-store.uri", &format!("file://{}/state", folder.path().display())),
            own("connect.retry-interval.ms", "200"),
            own("connect.max-wait.ms", "120000"),
        ];
        for id in ["rm1", "rm2"] {
            yarn.push(own(&format!("hostname.{id}"), "localhost"));
            for key in ["address", "scheduler.address", "admin.address", "resource-tracker.address"] {
                let socket = reserve_port().unwrap();
                let port = socket.local_addr().unwrap().as_socket().unwrap().port();
                yarn.push(own(&format!("{key}.{id}"), &format!("localhost:{port}")));
                ports.push(socket);
            }
        }
        // A ResourceManager that becomes active reads only the site files of these names again.
        let mut core = vec![property("hadoop.tmp.dir", &format!("{}/tmp", folder.path().display()))];
        for (key, value) in settings {
            if key.starts_with("yarn.") { &mut yarn } else { &mut core }.push(property(key, value));
        }
        let queues = [("queues", "default"), ("default.capacity", "100")];
        let queues = queues.map(|(key, value)| property(&format!("yarn.scheduler.capacity.root.{key}"), value));
        for (name, properties) in [("yarn-site", &yarn[..]), ("core-site", &core), ("capacity-scheduler", &queues)] {
            let text = format!("<configuration>{}</configuration>", properties.concat());
            fs::write(folder.path().join(format!("{name}.xml")), text).unwrap();
        }
        let mut java = YARN_3.java_with(&[folder.path()]).args(jvm_flags).arg("demo.Managers").start();
        java.wait_for("answer: started");
        Self { java, folder, _ports: ports }
    }

    #[track_caller]
    fn ask(&mut self, command: &str) -> String {
        self.java.send(command);
        self.java.wait_for("answer: ")
    }

    fn program(&self, name: &str) -> Command {
        let mut program = program(name);
        program.env("HADOOP_CONF_DIR", self.folder.path()).env("HADOOP_USER_NAME", "alice");
        program
    }

    fn call(&self, method: &str) -> Command {
        let mut call = hrpc(&["call", "--json", "yarn", method, "--hadoop-conf"]);
        call.arg(self.folder.path()).arg("--jars").arg(YARN_3.jars());
        call
    }
}

#[test]
fn the_manuals_master_lives_through_a_token_roll_and_a_failover() {
    program("master");
    let mut pair = Pair::start(&[], &[]);
    let conf = HadoopConf::from_dir(pair.folder.path()).unwrap();
    for (index, id) in ["rm1", "rm2"].into_iter().enumerate() {
        let services = [YarnService::Client, YarnService::Scheduler, YarnService::Admin, YarnService::Tracker];
        let ours = services.map(|service| conf.resource_manager(service).unwrap().1.servers()[index].to_string());
        assert_eq!(ours.join(" "), pair.ask(&format!("addresses {id}")));
    }

    // It starts while neither is active, and the one that becomes so is the second in its list.
    let mut master = pair.program("master").start();
    pair.ask("activate rm2");
    master.wait_for("registered");
    assert_eq!(pair.program("applications").run().success(), "demo alice AppUndefined\n");

    pair.ask("roll-key rm2");
    master.wait_for("took a new token");
    pair.ask("drop-old-key rm2");
    pair.ask("demote rm2");
    pair.ask("activate rm1");
    master.wait_for("registered");
    master.finish().success();
    pair.java.wait_for("State change from FINAL_SAVING to FINISHED on event = APP_UPDATE_SAVED");
    assert_eq!(pair.program("applications").run().success(), "demo alice AppSucceeded\n");
}

#[test]
fn a_secure_pair_takes_a_ticket_and_a_token_from_the_command() {
    let kdc = Kdc::start();
    let realm = kdc.realm();
    let keytab = realm.keytab("services").display().to_string();
    let settings = [
        ("hadoop.security.authentication", "kerberos"),
        ("hadoop.rpc.protection", "integrity"),
        ("yarn.resourcemanager.principal", "nn/_HOST@EXAMPLE.COM"),
        ("yarn.resourcemanager.keytab", &keytab),
    ];
    let mut pair = Pair::start(&settings, &[&realm.jvm_flag()]);
    pair.ask("activate rm2");
    let tokens = realm.file("tokens").display().to_string();
    pair.ask(&format!("fetch-token rm2 {tokens}"));

    let mut new_application = pair.call("ApplicationClientProtocol.getNewApplication");
    let complaint = new_application.envs(realm.env()).run().failure();
    assert!(complaint.contains("kinit"), "{complaint}");
    assert!(new_application.args(["--token-file", &tokens]).run().success().contains(r#""id":1"#));
    pair.java.wait_for("(auth:TOKEN)");

    realm.kinit("alice").run().success();
    let listed = pair.call("ApplicationClientProtocol.getApplications").envs(realm.env()).run().success();
    assert_eq!(listed, "{}\n");
    pair.java.wait_for("alice@EXAMPLE.COM (auth:KERBEROS)");
}
