//! `HadoopConf` against the `Configuration` of Hadoop 3.5.0.

#[path = "../../../tests/hadoop_conf/cases.rs"]
mod cases;

use std::fmt::Debug;
use std::path::Path;

use cases::{Case, Read, include, set};
use fastrand::Rng;
use hrpc_interop::{Peer, Process, Run, scratch};

const KEYS: [&str; 3] = ["a", "b", "ab"];

fn probe() -> Process {
    Peer::new("hadoop-3.5.0", &["configuration"]).java().arg("probe.ConfigurationProbe").start()
}

fn ask(java: &mut Process, dir: &Path, read: impl Debug, key: &str) -> String {
    java.send(&format!("{}\t{read:?}\t{key}", dir.display()));
    String::from_utf8(hex::decode(java.wait_for("answer ")).unwrap()).unwrap()
}

#[test]
fn hadoop_gives_the_answers_that_the_plain_tests_expect() {
    let mut java = probe();
    for case in cases::all() {
        let dir = scratch();
        case.write(dir.path());
        for (read, key, expected) in case.answers {
            assert_eq!(ask(&mut java, dir.path(), read, key), expected, "{}: {key}", case.name);
        }
    }
}

#[test]
fn the_protocols_of_hdfs_are_kept_for_the_principals_that_java_names() {
    let dir = scratch();
    let services = ask(&mut probe(), dir.path(), format_args!("ClientPrincipals"), "all");
    let services: Vec<_> = services.split(' ').map(|service| service.split_once('=').unwrap()).collect();
    let mut settings =
        set("hadoop.security.authentication", "kerberos") + &set("hadoop.security.authorization", "true");
    settings.extend(services.iter().map(|(acl, client)| set(acl, "*") + &set(client, &format!("holder of {client}"))));
    Case::new("a secure cluster").core(&settings).write(dir.path());
    let conf = hrpc::HadoopConf::from_dir(dir.path()).unwrap();
    let differs = |(acl, client): &&(&str, &str)| {
        let access = format!("{:?}", conf.access(&[("P", acl)]).unwrap());
        access.split_once("holder of ").map_or("", |(_, rest)| rest.split('"').next().unwrap()) != *client
    };
    assert_eq!(services.iter().filter(differs).collect::<Vec<_>>(), [&("", ""); 0]);
}

#[test]
fn hadoop_and_hrpc_agree_on_generated_folders() {
    let mut java = probe();
    let rng = &mut Rng::with_seed(9);
    for _ in 0..500 {
        let case = Case::new("generated")
            .core(&body(rng, 2))
            .file("hdfs-site.xml", &body(rng, 2))
            .file("more.xml", &body(rng, 0));
        let dir = scratch();
        case.write(dir.path());
        let files: Vec<_> = case.files.iter().map(|(name, bytes)| (name, String::from_utf8_lossy(bytes))).collect();
        for (read, key) in KEYS.map(|key| (Read::Text, key)).into_iter().chain([(Read::List, "a")]) {
            let expected = ask(&mut java, dir.path(), read, key);
            assert_eq!(cases::answer(dir.path(), read, key), expected, "{read:?} of {key} in {files:#?}");
        }
    }
}

/// Properties, and includes whose fallbacks nest up to `depth`.
fn body(rng: &mut Rng, depth: usize) -> String {
    let item = |rng: &mut Rng| {
        let (key, value) = (pick(rng, &KEYS), value(rng));
        match rng.usize(..if depth == 0 { 6 } else { 8 }) {
            0 => format!("<property><final>true</final><name>{key}</name><value>{value}</value></property>"),
            1 => format!("<property name='{key}' value='{value}'/>"),
            6 => include("more.xml"),
            7 => {
                let href = pick(rng, &["more.xml", "missing.xml"]);
                format!("<xi:include href='{href}'><xi:fallback>{}</xi:fallback></xi:include>", body(rng, depth - 1))
            }
            _ => set(key, &value),
        }
    };
    (0..rng.usize(..4)).map(|_| item(rng)).collect()
}

fn value(rng: &mut Rng) -> String {
    const PIECES: [&str; 20] = [
        "a",
        "b",
        "é",
        "$",
        "{",
        "}",
        "}",
        "${",
        "${a",
        "${a}",
        "${b}",
        "${ab}",
        " ",
        ",",
        "\n",
        "\r\n",
        "&#10;",
        "${env.NO_SUCH-",
        "${env.NO_SUCH:-b}",
        "${user.name}",
    ];
    (0..rng.usize(..6)).map(|_| pick(rng, &PIECES)).collect()
}

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}
