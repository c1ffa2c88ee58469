//! Compares what `hrpc import` reads from class files with what Java's own code says, and has `protoc` read it.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use hrpc_interop::{Peer, Run, scratch};
use prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use prost_reflect::{DescriptorPool, DynamicMessage, Value};

use super::{YARN_2, YARN_3, import, manual};

#[test]
fn hadoop_3_5_0_is_as_java_sees_it() {
    let (facts, notes) = compare(YARN_3, "probe.Reflect");
    let client = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
    let count =
        |mark| facts.iter().filter(|line| line.starts_with(&format!("{client} ")) && line.contains(mark)).count();
    assert_eq!([" Idempotent", " ReadOnly", " AtMostOnce"].map(count), [79, 42, 29]);
    assert!(facts.contains(&format!("{client} msync Idempotent ReadOnly(activeOnly)")));
    assert!(facts.contains(&format!("{client} getFsStats")));
    assert!(notes.contains(&format!("{client} has no method of that name: getFsStats")), "{notes}");
}

#[test]
fn hadoop_2_10_2_is_as_java_sees_it() {
    let (facts, _) = compare(YARN_2, "probe.Reflect");
    assert!(facts.contains("org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB allocate AtMostOnce"));
}

#[test]
fn hbase_2_6_4_is_as_java_sees_it() {
    let (facts, notes) = compare(Peer::new("hbase-2.6.4", &["reflection", "reflection-hbase"]), "probe.ReflectHBase");
    assert!(facts.contains("ClientService Get") && facts.contains("MasterService getProcedureResult"));
    assert!(!notes.contains("left out"), "{notes}");
}

/// Gives the facts on which both agree, and what the command printed.
fn compare(peer: Peer, main_class: &str) -> (BTreeSet<String>, String) {
    let (folder, from_java) = (scratch(), scratch());
    let path = |name| folder.path().join(name);
    let notes = import(peer, &path("imported.fds"));
    let imported = fs::read(path("imported.fds")).unwrap();
    import(peer, &path("again.fds"));
    assert!(imported == fs::read(path("again.fds")).unwrap());

    // The options are read by the manual's specification, and by no code of the command's.
    let specification = manual::PAGE.split_once("```proto\n").unwrap().1.split_once("```").unwrap().0;
    fs::write(path("options.proto"), specification).unwrap();
    let protoc = |arguments: &[&str]| Command::new("protoc").args(arguments).current_dir(&folder).run().success();
    protoc(&["options.proto", "-o", "options.fds"]);
    let files = FileDescriptorSet::decode(&imported[..]).unwrap().file;
    let names = files.iter().map(FileDescriptorProto::name);
    protoc(&Vec::from_iter(["--descriptor_set_in=imported.fds", "-o", "checked.fds"].into_iter().chain(names)));
    let mut pool = DescriptorPool::global();
    pool.decode_file_descriptor_set(&fs::read(path("options.fds")).unwrap()[..]).unwrap();
    pool.decode_file_descriptor_set(&fs::read(path("checked.fds")).unwrap()[..]).unwrap();

    let printed = peer.java().arg(main_class).arg(peer.jars()).arg(from_java.path()).run().success();
    let theirs = BTreeSet::from_iter(printed.lines().map(str::to_owned));
    let ours = facts(&pool, if main_class.ends_with("HBase") { "hbase-2" } else { "v9" });
    assert_eq!(Vec::from_iter(ours.symmetric_difference(&theirs)), [""; 0]);

    for entry in fs::read_dir(from_java.path()).unwrap() {
        let theirs = FileDescriptorProto::decode(&fs::read(entry.unwrap().path()).unwrap()[..]).unwrap();
        let ours = files.iter().find(|file| file.name == theirs.name).map(shape);
        assert!(theirs.name().starts_with("google/") || ours == Some(shape(&theirs)), "{}", theirs.name());
    }
    (ours, notes)
}

/// All of a file, apart from the options that were added, and the enum value and the imports that were renamed.
fn shape(file: &FileDescriptorProto) -> String {
    let mut file = file.clone();
    for service in &mut file.service {
        service.options = None;
        service.method.iter_mut().for_each(|method| method.options = None);
    }
    format!("{file:?}").replace("DECOMMISSION_TYPE_PROTO_NORMAL", "NORMAL").replace("org/apache/hbase/thirdparty/", "")
}

/// A line for each protocol of `dialect` and for each of its methods, as `Reflect.java` prints them.
fn facts(pool: &DescriptorPool, dialect: &str) -> BTreeSet<String> {
    let ours = |options: DynamicMessage| options.extensions().next().and_then(|(_, value)| value.as_message().cloned());
    let mut lines = BTreeSet::new();
    for service in pool.services() {
        let Some(protocol) = ours(service.options()) else { continue };
        let text =
            |field| protocol.has_field_by_name(field).then(|| plain(&protocol.get_field_by_name(field).unwrap()));
        if text("dialect").unwrap() != dialect {
            continue;
        }
        let [name, version, server, client, token] =
            ["name", "version", "server_principal_keys", "client_principal_key", "token_kind"]
                .map(|field| text(field).unwrap_or("-".into()));
        lines.insert(format!("{name} {version} {} {server} {client} {token}", service.full_name()));
        for method in service.methods() {
            let mut line = format!("{name} {}", method.name());
            for (field, word) in [
                ("at_most_once", " AtMostOnce"),
                ("idempotent", " Idempotent"),
                ("read_only", " ReadOnly"),
                ("active_only", "(activeOnly)"),
            ] {
                if ours(method.options())
                    .is_some_and(|marks| *marks.get_field_by_name(field).unwrap() == Value::Bool(true))
                {
                    line += word;
                }
            }
            lines.insert(line);
        }
    }
    lines
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::List(items) => Vec::from_iter(items.iter().map(plain)).join(","),
        other => other.as_i64().unwrap().to_string(),
    }
}
