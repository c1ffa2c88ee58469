//! The `hrpc` command, as a process, against each Java release.

use std::process::Command;
use std::sync::LazyLock;

use hrpc_interop::hadoop1::{NameNode, SUPERUSER, VALUES_V3, VALUES_V4, shell};
use hrpc_interop::{Finished, Hdfs, Kdc, Peer, Run, example, free_port, hrpc_command};

use crate::hbase::cluster::Cluster;

const CLIENT_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
const MANUAL: &str = include_str!("../../../docs/cli.md");

pub(crate) fn hrpc(words: &[&str]) -> Command {
    static BUILT: LazyLock<Command> = LazyLock::new(hrpc_command);
    let mut command = Command::new(BUILT.get_program());
    command.args(words).env("HADOOP_USER_NAME", SUPERUSER);
    command
}

fn call(address: &str, protocol: &str, method: &str) -> Command {
    hrpc(&["call", "--json", address, &format!("{protocol}.{method}")])
}

#[track_caller]
fn probe(address: &str) -> String {
    hrpc(&["probe", address]).run().success()
}

#[track_caller]
fn fails(run: Finished, code: i32, cause: &str) {
    assert!(run.status.code() == Some(code) && run.stderr.contains(cause), "{run:?}");
}

#[test]
fn the_manuals_session_with_the_math_example_is_true() {
    let mut math = example("math").args(["serve", "127.0.0.1:0"]).start();
    let address = math.wait_for("listening on ");
    for page in [MANUAL, include_str!("../../../README.md")] {
        let session = page.split_once("```console\n$ hrpc ").unwrap().1.split_once("```").unwrap().0;
        // The tests of HTTP run curl.
        let session = session.split_once("$ curl ").map_or(session, |(ours, _)| ours);
        for (line, printed) in session.split("$ hrpc ").map(|step| step.split_once('\n').unwrap()) {
            let line = line.replace("127.0.0.1:9000", &address);
            assert_eq!(hrpc(&Vec::from_iter(line.split(' '))).run().success(), printed);
        }
    }
}

#[test]
fn hadoop_0_20_2_takes_every_kind_of_value() {
    check_values(VALUES_V3.java().args(["demo.ValuesServer", "0"]), "v3 (Hadoop 0.20)", &[]);
}

#[test]
fn hadoop_1_2_1_takes_every_kind_of_value() {
    check_values(VALUES_V4.java().args(["demo.ValuesServer", "0"]), "v4 (Hadoop 1)", &[]);
}

#[test]
fn hadoop_3_5_0_takes_every_kind_of_value() {
    let mut java = Peer::new("hadoop-3.5.0", &["values", "rpc9"]).java();
    check_values(java.arg("demo.Rpc9Server"), "v9 (Hadoop 2 or 3)", &["--dialect=v9"]);
}

fn check_values(java: &mut Command, dialect: &str, flags: &[&str]) {
    let mut java = java.start();
    let address = java.wait_for("listening on ");
    assert_eq!(probe(&address), format!("dialect: {dialect}\nauthentication: simple\n"));
    fails(hrpc(&["list", &address]).run(), 1, "only an hrpc server has a listing");

    let classes = [
        "--class=demo.Values$Color=enum",
        "--class=demo.Point=x:int,y:int,label:text",
        "--class=demo.Shape$Circle=center:demo.Point,radius:double",
        "--class=demo.Shape$Empty=",
        "--class=demo.Strings=a:text,b:utf8,c:string,d:java_utf",
    ];
    let run =
        |method, words: &[&str]| call(&address, "demo.Values", method).args(flags).args(classes).args(words).run();
    let point = r#"{"x":1,"y":-2,"label":"é"}"#;
    let circle = format!(r#"{{"center":{point},"radius":0.5}}"#);
    let strings = r#"{"a":"é","b":"é","c":"é","d":"é"}"#;
    for (method, word, printed, understood) in [
        ("echoBoolean", "boolean:true", "true", "Boolean(true)"),
        ("echoByte", "byte:-128", "-128", "Byte(-128)"),
        ("echoChar", "char:7", r#""7""#, "Character(7)"),
        ("echoShort", "short:-300", "-300", "Short(-300)"),
        ("echoInt", "int:70000", "70000", "Integer(70000)"),
        ("echoLong", "long:9223372036854775807", "9223372036854775807", "Long(9223372036854775807)"),
        ("echoFloat", "float:0.1", "0.1", "Float(0.1)"),
        ("echoDouble", r#"double:{"$float":"-Infinity"}"#, r#"{"$float":"-Infinity"}"#, "Double(-Infinity)"),
        ("echoString", "String:a:é", r#""a:é""#, "String(a:é)"),
        ("echoString", "null:String", "null", "null"),
        ("echoColor", "demo.Values$Color:DARK_GREEN", r#""DARK_GREEN""#, "Color(DARK_GREEN)"),
        ("echoBytes", "byte[]:[1,255]", r#"{"$hex":"01ff"}"#, "byte[](Byte(1), Byte(-1))"),
        ("echoLongs", "long[]:[1,-2]", "[1,-2]", "long[](Long(1), Long(-2))"),
        ("echoGrid", "int[][]:[[1],null]", "[[1],null]", "int[][](int[](Integer(1)), null)"),
        ("echoStrings", r#"String[]:["a",null]"#, r#"["a",null]"#, "String[](String(a), null)"),
        ("echoColors", r#"demo.Values$Color[]:["RED"]"#, r#"["RED"]"#, "Color[](Color(RED))"),
        ("echoText", "Text:é", r#""é""#, "Text(é)"),
        ("echoPoint", &format!("demo.Point:{point}"), point, "Point(1, -2, é)"),
        ("echoShape", &format!("demo.Shape:demo.Shape$Circle:{circle}"), &circle, "Circle(1, -2, é; 0.5)"),
        ("echoShapes", r#"demo.Shape[]:["demo.Shape$Empty:{}"]"#, "[{}]", "Shape[](Empty())"),
        ("echoEncodings", &format!("demo.Strings:{strings}"), strings, "Strings([é, é, é, é])"),
        ("echoWritable", "Writable:VLongWritable:-300", "-300", "VLongWritable(-300)"),
        ("echoMap", r#"MapWritable:{"Text:a":"IntWritable:1"}"#, r#"{"a":1}"#, "MapWritable(Text(a): IntWritable(1))"),
    ] {
        assert_eq!(run(method, &[word]).success(), format!("{printed}\n"));
        assert_eq!(run("lastEchoed", &[]).success(), format!("\"{understood}\"\n"));
    }
    assert_eq!(run("nothing", &[]).success(), "null\n");
    assert_eq!(run("add", &["long:61", "long:1", "--protocol-version=7"]).success(), "62\n");
    assert_eq!(run("points", &["int:20000"]).success().matches("label").count(), 20_000);
    fails(run("add", &["long:61", "long:1", "--protocol-version=6"]), 1, "client = 6, server = 7");
    fails(run("failChecked", &["String:gone"]), 1, r#""message":"gone","class":"java.io.FileNotFoundException""#);
    fails(
        call(&address, "demo.Values", "points").args(flags).arg("int:1").run(),
        4,
        "fields of demo.Point are unknown",
    );
}

#[test]
fn a_1_2_1_name_node_makes_a_folder_and_counts_it() {
    let node = NameNode::start(0);
    let permission = "org.apache.hadoop.fs.permission.FsPermission";
    let mut mkdirs = call(&node.address, CLIENT_PROTOCOL, "mkdirs");
    mkdirs.args([&format!("--class={permission}=short"), "String:/demo", &format!("{permission}:448")]);
    assert_eq!(mkdirs.run().success(), "true\n");
    assert!(shell(&node.address).args(["-ls", "/"]).run().success().contains("drwx------"));

    let class = MANUAL.lines().find_map(|line| line.trim().strip_prefix("--class ")).unwrap();
    let summary = call(&node.address, CLIENT_PROTOCOL, "getContentSummary").args(["String:/", "--class", class]).run();
    assert_eq!(
        summary.success(),
        "{\"length\":0,\"files\":0,\"folders\":2,\"quota\":2147483647,\"space\":0,\"spaceQuota\":-1}\n"
    );
}

#[test]
fn a_secure_1_2_1_server_takes_a_ticket_and_a_token() {
    let kdc = Kdc::start();
    let realm = kdc.realm();
    let mut java = Peer::new("hadoop-1.2.1", &["secure", "secure-hadoop1"]).java();
    java.args(["--add-exports", "java.security.jgss/sun.security.krb5=ALL-UNNAMED", &realm.jvm_flag()]);
    let mut java = java.arg("secure.SecurePeer").args(["services", "alice"].map(|name| realm.keytab(name))).start();
    let mut ask = |words: &[&str]| {
        java.send(&words.join("\t"));
        java.wait_for("answer: ")
    };
    ask(&["set", "hadoop.rpc.protection", "integrity"]);
    let (address, tokens) = (ask(&["serve"]), realm.file("tokens").display().to_string());
    ask(&["issue", &address, &tokens]);
    let offers = "authentication: token (protection integrity)\nauthentication: kerberos\n";
    assert_eq!(probe(&address), format!("dialect: v4 (Hadoop 1)\n{offers}"));

    realm.kinit("alice").run().success();
    let whoami = |flags: &[&str]| call(&address, "secure.Vault", "whoami").envs(realm.env()).args(flags).run();
    fails(whoami(&[]), 1, r#""kind":"unauthorized""#);
    assert_eq!(whoami(&["--protection=integrity", "--token-file", &tokens]).success(), "\"alice TOKEN\"\n");
    let principal = "--kerberos=calc/localhost@EXAMPLE.COM";
    assert_eq!(whoami(&["--protection=integrity", principal]).success(), "\"alice KERBEROS\"\n");

    assert_eq!(probe(&ask(&["serve-without-tokens"])), "dialect: v4 (Hadoop 1)\nauthentication: kerberos\n");
}

#[test]
fn a_kerberized_3_5_0_name_node_is_called_by_its_jars() {
    let kdc = Kdc::start();
    let (realm, jars) = (kdc.realm(), Peer::new("hadoop-3.5.0", &[]).jars());
    let web = format!("127.0.0.1:{}", free_port());
    let hdfs = Hdfs::single().kerberized(realm).set("hadoop.rpc.protection", "privacy");
    let mut hdfs = hdfs.set("dfs.namenode.http-address", &web).start();
    fails(hrpc(&["probe", &web]).run(), 3, "the server speaks HTTP");
    let address = hdfs.address(0).to_string();
    let (_, section) = MANUAL.split_once("## Hadoop and HBase").unwrap();
    let shown = section.split_once("```json\n").unwrap().1.split_once("```").unwrap().0;
    assert_eq!(hrpc(&["probe", "--json", &address]).run().success().trim(), shown.replace([' ', '\n'], ""));

    let run = |method, words: &[&str]| {
        call(&address, "ClientProtocol", method).envs(realm.env()).arg("--jars").arg(&jars).args(words).run()
    };
    let (principal, root) = ("--kerberos=nn/localhost@EXAMPLE.COM", r#"{"src": "/"}"#);
    fails(run("getFileInfo", &[root]), 1, "SIMPLE authentication is not enabled");
    fails(run("getFileInfo", &[root, principal]), 1, "kinit");
    realm.kinit("alice").run().success();
    let request = r#"{"src": "/demo", "masked": {"perm": 448}, "createParent": false}"#;
    assert_eq!(run("mkdirs", &[request, principal]).success(), "{\"result\":true}\n");
    hdfs.node(0).wait_for("ugi=alice@EXAMPLE.COM (auth:KERBEROS)\tip=/127.0.0.1\tcmd=mkdirs");

    let tokens = realm.file("alice.token").display().to_string();
    hdfs.fetchdt().arg(&tokens).run().success();
    let status = run("getFileInfo", &[r#"{"src": "/demo"}"#, "--token-file", &tokens]).success();
    assert!(status.contains(r#""permission":{"perm":448},"owner":"alice""#), "{status}");
    hdfs.node(0).wait_for("ugi=alice@EXAMPLE.COM (auth:TOKEN)\tip=/127.0.0.1\tcmd=getfileinfo");

    let conf = format!("--hadoop-conf={}", hdfs.conf_dir().display());
    assert!(run("getServerDefaults", &[&conf]).success().contains(r#""blockSize":"134217728""#));
    fails(run("getContentSummary", &[r#"{"path": "/absent"}"#, &conf]), 1, "java.io.FileNotFoundException");
    fails(call(&address, CLIENT_PROTOCOL, "getFileInfo").run(), 2, "need --descriptors");
    fails(
        call(&address, CLIENT_PROTOCOL, "getFileInfo").envs(realm.env()).args([principal, "--dialect=v9"]).run(),
        1,
        "Unknown rpc kind",
    );
}

#[test]
fn hbase_0_20_is_told_apart_and_called() {
    check_hbase(21, "hbase-0.20 (HBase 0.20)");
}

#[test]
fn hbase_0_90_is_told_apart_and_called() {
    check_hbase(27, "hbase-0.90 (HBase 0.90)");
}

fn check_hbase(version: i64, dialect: &str) {
    let mut cluster = Cluster::start(version);
    let (master, root) = (cluster.ask("master"), cluster.ask("root"));
    for address in [&master, &root] {
        assert_eq!(probe(address), format!("dialect: {dialect}\nauthentication: simple\n"));
    }
    let running = call(&master, "org.apache.hadoop.hbase.ipc.HMasterInterface", "isMasterRunning").run();
    assert_eq!(running.success(), "true\n");
    let lock = |region| {
        call(&root, "org.apache.hadoop.hbase.ipc.HRegionInterface", "lockRow").args([region, "byte[]:row"]).run()
    };
    lock("byte[]:-ROOT-,,0").success().trim().parse::<i64>().unwrap();
    fails(lock("byte[]:absent,,1"), 1, "NotServingRegionException");
}
