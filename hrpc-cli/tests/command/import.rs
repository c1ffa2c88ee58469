//! `hrpc import`, and `list` and `call` with what it reads. `cargo interop import` compares it with Java's reflection.

use std::fs;
use std::path::{Path, PathBuf};

use prost_reflect::DescriptorPool;
use prost_reflect::prost_types::field_descriptor_proto::Label::{Optional, Repeated, Required};
use prost_reflect::prost_types::{EnumDescriptorProto, EnumValueDescriptorProto, FileDescriptorProto};
use serde_json::json;
use tempfile::TempDir;

use crate::jar::Element::{Long, Text, True};
use crate::jar::{self, Class, Element, HADOOP, HBASE, Op, file, generated, message, service};
use crate::services::Defaults;
use crate::*;

/// What the first release with `hrpc import` wrote for [`distribution`].
const STORED: &str = include_str!("../../../tests/vectors/import/first.txt");

#[derive(Clone, prost::Message)]
struct File {
    #[prost(string, required, tag = 1)]
    path: String,
}

#[hrpc::protocol(version = 7, engine = protobuf, name = "demo.api.Files")]
trait Files {
    async fn stat(&self, file: File) -> hrpc::Result<File> {
        Ok(file)
    }
}

impl Files for Defaults {}

fn common() -> Vec<Class> {
    let owner = message("Owner", &[(Optional, "name", "")]);
    let kind = [Op::Text("DEMO_TOKEN"), Op::PutText("demo/Identifier", "KIND")];
    let mut classes = generated("demo/CommonProtos", HADOOP, &file("common.proto", "demo", &[], vec![owner]), &[]);
    classes.push(Class::new("demo/Selector").runs("select", &[Op::GetText("demo/Identifier", "KIND")]));
    classes.push(Class::new("demo/Identifier").runs("<clinit>", &kind));
    classes
}

fn files(methods: &[&str]) -> Vec<Class> {
    let fields = [(Required, "path", ""), (Repeated, "past_owners", ".demo.Owner"), (Optional, "link", ".demo.File")];
    let mut proto = file("files.proto", "demo", &["common.proto"], vec![message("File", &fields)]);
    proto.service = vec![service("FileService", ".demo.File", methods)];
    let mut classes = generated("demo/FileProtos", HADOOP, &proto, &["demo/CommonProtos"]);
    let (idempotent, read_only) = (("io/retry/Idempotent", &[][..]), "hdfs/server/namenode/ha/ReadOnly");
    let keys = [("serverPrincipal", Text("demo.server.principal")), ("clientPrincipal", Text("demo.client.principal"))];
    let annotations = [
        ("ipc/ProtocolInfo", &[("protocolName", Text("demo.api.Files")), ("protocolVersion", Long(7))][..]),
        ("security/KerberosInfo", &keys),
        ("security/token/TokenInfo", &[("value", Element::Class("demo/Selector"))]),
    ];
    classes.extend([
        Class::interface("demo/FilesPB", &["demo/FileProtos$FileService$BlockingInterface"], &annotations),
        Class::interface("demo/api/Base", &[], &[]).declares("touch", "()V", &[idempotent]),
        Class::interface("demo/api/Files", &["demo/api/Base"], &[])
            .declares("stat", "()V", &[idempotent, (read_only, &[])])
            .declares("sync", "()V", &[idempotent, (read_only, &[("activeOnly", True)])])
            .declares("create", "()V", &[("io/retry/AtMostOnce", &[])])
            .declares("append", "()V", &[])
            .declares("rename", "()V", &[idempotent])
            .declares("rename", "(I)V", &[]),
    ]);
    classes
}

const METHODS: [&str; 7] = ["stat", "sync", "create", "append", "touch", "rename", "getStats"];

/// One protocol with the message `NAME` and the methods `Get` and `getAll`, as HBase has them.
fn hbase(outer: &str, name: &str, edit: impl FnOnce(&mut FileDescriptorProto)) -> Vec<Class> {
    let mut proto = file("rows.proto", "base.pb", &[], vec![message(name, &[(Optional, "key", "")])]);
    proto.service = vec![service(&format!("{name}Service"), &format!(".base.pb.{name}"), &["Get", "getAll"])];
    edit(&mut proto);
    generated(outer, HBASE, &proto, &Vec::from_iter(proto.dependency.iter().map(|_| "absent/Protos")))
}

fn write(path: impl AsRef<Path>, classes: Vec<Class>) -> PathBuf {
    jar::write(path.as_ref(), classes.into_iter().map(Class::entry))
}

fn distribution() -> TempDir {
    let folder = TempDir::new().unwrap();
    let unused = generated("demo/LogProtos", HADOOP, &file("log.proto", "demo", &[], vec![message("Line", &[])]), &[]);
    write(folder.path().join("common/lib/common.JAR"), common());
    write(folder.path().join("files.jar"), [files(&METHODS), unused].concat());
    write(folder.path().join("rows.jar"), hbase("base/RowProtos", "Row", |_| ()));
    fs::write(folder.path().join("README.txt"), "no jar").unwrap();
    folder
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Runs `hrpc import WORDS`, and gives what it wrote too.
async fn import(words: &[&str]) -> (Ran, Option<Vec<u8>>) {
    let folder = TempDir::new().unwrap();
    let output = folder.path().join("out.fds");
    (hrpc(&[&["import", "-o", text(&output)], words].concat()).await, fs::read(output).ok())
}

fn file_names(set: Option<Vec<u8>>) -> Vec<String> {
    DescriptorPool::decode(&set.unwrap()[..]).unwrap().files().map(|file| file.name().to_owned()).collect()
}

fn stored() -> Vec<u8> {
    hex::decode(String::from_iter(STORED.lines().filter(|line| !line.starts_with('#')))).unwrap()
}

fn stored_flag(folder: &TempDir) -> String {
    let path = folder.path().join("stored.fds");
    fs::write(&path, stored()).unwrap();
    format!("--descriptors={}", path.display())
}

#[tokio::test]
async fn the_same_jars_give_the_stored_bytes_in_any_order() {
    let folder = distribution();
    let (ran, set) = import(&[text(folder.path())]).await;
    assert_eq!(
        ran.text(),
        "note: unmarked, as demo.api.Files has no method of that name: getStats\n\
         note: unmarked, as demo.api.Files has overloads whose marks differ: rename\n\
         imported 2 protocols and 4 .proto files\n"
    );
    assert_eq!(hex::encode(set.unwrap()), hex::encode(stored()));

    let copy = write(folder.path().join("copy/files.jar"), files(&METHODS));
    let paths = ["rows.jar", "files.jar", "common"].map(|name| folder.path().join(name));
    let (ran, set) = import(&["--json", text(&copy), text(&paths[0]), text(&paths[1]), text(&paths[2])]).await;
    assert_eq!(ran.json()["protocols"], json!(["RowService", "demo.api.Files"]));
    assert_eq!(set.unwrap(), stored());
}

#[tokio::test]
async fn the_stored_file_is_read_with_all_its_facts() {
    let folder = TempDir::new().unwrap();
    let flag = stored_flag(&folder);
    let listed = "RowService (version 1, service base.pb.RowService)\n  Get(Row) -> Row\n  getAll(Row) -> Row\n\
        demo.api.Files (version 7, service demo.FileService)\n  stat(File) -> File  [read_only]\n  \
        sync(File) -> File  [idempotent]\n  create(File) -> File  [at_most_once]\n  append(File) -> File\n  \
        touch(File) -> File  [idempotent]\n  rename(File) -> File\n  getStats(File) -> File\n";
    assert_eq!(hrpc(&["list", &flag]).await.text(), listed);

    let mut files = hrpc(&["list", "--json", &flag, "Files"]).await.json()["protocols"][0].take();
    let parameters = json!([{"name": "request", "type": "File"}]);
    assert_eq!(
        files["methods"].take()[0],
        json!({"name": "stat", "parameters": parameters, "result": "File", "repeat": "idempotent", "read_only": true})
    );
    let facts = json!({
        "name": "demo.api.Files", "version": 7, "engine": "protobuf", "service": "demo.FileService", "dialect": "v9",
        "server_principal_keys": ["demo.server.principal"], "client_principal_key": "demo.client.principal",
        "token_kind": "DEMO_TOKEN", "methods": null,
    });
    assert_eq!(files, facts);
    assert_eq!(hrpc(&["list", "--json", &flag, "RowService"]).await.json()["protocols"][0]["dialect"], "hbase-2");
    hrpc(&["list", &flag, "Rows"]).await.fails(USAGE, "no protocol Rows; they have RowService, demo.api.Files");
    hrpc(&["list", &flag, "127.0.0.1:1", "Files"]).await.fails(USAGE, "takes no address");
    hrpc(&["list"]).await.fails(USAGE, "ADDRESS");
}

#[tokio::test]
async fn an_interface_without_protocol_info_gives_its_own_name_and_version() {
    let folder = distribution();
    let mut classes = files(&["stat"]);
    classes
        .push(Class::interface("demo/FilesPB", &["demo/FileProtos$FileService$BlockingInterface"], &[]).version_id(3));
    let entries = std::collections::BTreeMap::from_iter(classes.into_iter().map(Class::entry));
    jar::write(&folder.path().join("files.jar"), entries);
    let listed = hrpc(&["list", "--jars", text(folder.path()), "Files"]).await.text();
    assert_eq!(listed, "demo.FilesPB (version 3, service demo.FileService)\n  stat(File) -> File\n");
}

#[tokio::test]
async fn a_flag_picks_protocols_and_their_imports() {
    let folder = distribution();
    for name in ["Files", "demo.api.Files", "FileService", "demo.FileService"] {
        let (_, set) = import(&[text(folder.path()), "--protocol", name]).await;
        assert_eq!(file_names(set), ["common.proto", "files.proto"]);
    }
    let (_, set) = import(&[text(folder.path()), "--protocol=Files,RowService"]).await;
    assert_eq!(file_names(set), ["common.proto", "files.proto", "rows.proto"]);
    let (ran, set) = import(&[text(folder.path()), "--protocol=File"]).await;
    ran.fails(USAGE, "no protocol File; they have RowService, demo.api.Files");
    assert_eq!(set, None);
}

#[tokio::test]
async fn a_missing_import_is_named() {
    let folder = distribution();
    let paths = ["files.jar", "rows.jar"].map(|name| folder.path().join(name));
    let why = "demo.api.Files: it needs demo.CommonProtos, which is in none of the jars";
    import(&[text(&paths[0])]).await.0.fails(USAGE, why);
    import(&[text(&paths[0]), text(&paths[1]), "--protocol=Files"]).await.0.fails(USAGE, why);
    assert!(import(&[text(&paths[0]), text(&paths[1])]).await.0.text().contains(&format!("left out {why}")));
}

#[tokio::test]
async fn two_releases_are_not_mixed() {
    let folder = distribution();
    let older = write(folder.path().join("old/files-1.jar"), files(&["stat"]));
    let (ran, set) = import(&[text(folder.path())]).await;
    ran.fails(USAGE, &format!("files.jar and {} have different copies of demo.FileProtos", older.display()));
    assert_eq!(set, None);
}

#[tokio::test]
async fn files_and_names_that_clash_are_told_apart_or_left_out() {
    let with_enum = |name: &'static str| {
        move |proto: &mut FileDescriptorProto| {
            let value = vec![EnumValueDescriptorProto { name: Some("NORMAL".into()), number: Some(1), options: None }];
            proto.enum_type = vec![EnumDescriptorProto { name: Some(name.into()), value, ..Default::default() }];
            let mut field = message("", &[(Optional, "mode", &format!(".base.pb.{name}"))]).field;
            field[0].default_value = Some("NORMAL".into());
            proto.message_type[0].field = field;
        }
    };
    let folder = TempDir::new().unwrap();
    write(folder.path().join("a.jar"), hbase("a/Protos", "Row", with_enum("RowMode")));
    write(folder.path().join("b.jar"), hbase("b/Protos", "Cell", with_enum("CellMode")));
    write(folder.path().join("c.jar"), hbase("c/Protos", "Row", |_| ()));
    let (ran, set) = import(&["--json", text(folder.path())]).await;
    let notes = ran.json()["notes"].take();
    assert_eq!(notes[0], "two files are called rows.proto, so one is stored as b/Protos/rows.proto");
    assert!(notes[1].as_str().unwrap().ends_with("base.pb.CellMode is stored as CELL_MODE_NORMAL"), "{notes}");
    assert!(notes[2].as_str().unwrap().contains("c.jar does not fit the rest: name 'base.pb.Row'"), "{notes}");
    assert_eq!(file_names(set), ["rows.proto", "b/Protos/rows.proto"]);
}

#[tokio::test]
async fn protobufs_own_files_need_no_jar() {
    let folder = TempDir::new().unwrap();
    let classes = hbase("a/Protos", "Row", |proto| {
        proto.dependency = vec![
            "org/apache/hbase/thirdparty/google/protobuf/any.proto".into(),
            "google/protobuf/timestamp.proto".into(),
        ];
        let fields = [(Optional, "any", ".google.protobuf.Any"), (Optional, "time", ".google.protobuf.Timestamp")];
        proto.message_type = vec![message("Row", &fields)];
    });
    let jar = write(folder.path().join("a.jar"), classes);
    let request = hrpc(&["list", "--jars", text(&jar), "RowService.Get"]).await.json();
    assert_eq!(request, json!({"time": "1970-01-01T00:00:00Z"}));
}

#[tokio::test]
async fn a_damaged_or_huge_jar_is_named() {
    let folder = distribution();
    let (bad, whole) = (folder.path().join("bad.jar"), fs::read(folder.path().join("files.jar")).unwrap());
    let fails = async |why: &str| {
        let (ran, set) = import(&[text(folder.path())]).await;
        assert!(set.is_none() && ran.stderr.contains(text(&bad)), "{ran:?}");
        ran.fails(USAGE, why);
    };
    for bytes in [&[][..], b"<html>Not found</html>", &whole[..whole.len() / 2]] {
        fs::write(&bad, bytes).unwrap();
        fails("cannot read").await;
    }
    let mut flipped = whole.clone();
    flipped[100] ^= 0xff;
    fs::write(&bad, flipped).unwrap();
    fails("demo/FileProtos.class").await;

    let (name, bytes) = files(&METHODS).remove(0).entry();
    jar::write(&bad, [(name, bytes[..bytes.len() - 9].to_vec())]);
    fails("demo/FileProtos.class: Unexpected end").await;
    jar::write(&bad, [("Large.class".into(), vec![0; (16 << 20) + 1])]);
    fails("Large.class is larger than the limit of 16 MiB").await;
    jar::write(&bad, (0..17).map(|number| (format!("Large{number}PB.class"), vec![0; 16 << 20])));
    fails("unpack to more than the limit of 256 MiB").await;
    fs::File::create(&bad).unwrap().set_len((2 << 30) + 1).unwrap();
    fails("it is larger than the limit of 2048 MiB").await;
}

#[tokio::test]
async fn a_path_without_protocols_is_named() {
    let (folder, empty) = (distribution(), TempDir::new().unwrap());
    import(&[text(empty.path())]).await.0.fails(USAGE, "found no jar in");
    import(&[text(&empty.path().join("absent"))]).await.0.fails(USAGE, "absent: No such file");
    import(&[text(&folder.path().join("common"))]).await.0.fails(USAGE, "no protobuf protocol of Hadoop or HBase in");
    hrpc(&["import", text(folder.path()), "-o", text(empty.path())]).await.fails(USAGE, "cannot write");
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_once() {
    let (jars, folder) = (distribution(), TempDir::new().unwrap());
    for (target, name) in [(jars.path(), "jars"), (folder.path(), "loop"), (Path::new("absent"), "logs")] {
        std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    }
    assert_eq!(import(&[text(folder.path())]).await.1.unwrap(), stored());
    std::os::unix::fs::symlink("absent", folder.path().join("gone.jar")).unwrap();
    import(&[text(folder.path())]).await.0.fails(USAGE, "gone.jar: No such file");
}

#[tokio::test]
async fn a_protocol_is_called_by_any_of_its_names_with_the_request_that_list_prints() {
    let (server, folder) = (Running::start(Server::builder().serve(FilesServer::new(Defaults))).await, distribution());
    for flag in [stored_flag(&folder), format!("--jars={}", folder.path().display())] {
        let request = hrpc(&["list", &flag, "Files.stat"]).await.json();
        assert_eq!(request, json!({"path": "", "pastOwners": [{"name": ""}]}));
        for protocol in ["Files", "demo.api.Files", "FileService", "demo.FileService"] {
            let reply = server.call(&[&format!("{protocol}.stat"), &request.to_string(), &flag]).await;
            assert_eq!(reply.json(), json!({"path": ""}));
        }
        server.call(&["other.Files.stat", r#"{"path": ""}"#, &flag]).await.fails(REMOTE, "other.Files");
        server.call(&["Files.get_stats", &flag]).await.fails(USAGE, "Files has no method get_stats; it has getStats");
    }
}

#[tokio::test]
async fn an_unknown_field_is_answered_with_the_right_ones() {
    let folder = TempDir::new().unwrap();
    let flag = stored_flag(&folder);
    for (request, why) in [
        (r#"{"pth": "/"}"#, "a demo.File has no field pth; it has path, pastOwners, link"),
        (r#"{"path": "", "link": {"past_owners": [{}, {"path": ""}]}}"#, "a demo.Owner has no field path; it has name"),
        (r#"{"path": 1}"#, "not a demo.File: invalid type"),
    ] {
        hrpc(&["call", "127.0.0.1:1", "Files.stat", request, &flag]).await.fails(USAGE, why);
    }
}
