//! `hrpc call` under the `protobuf` engine.

use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet, MethodDescriptorProto,
    ServiceDescriptorProto,
};
use serde_json::json;
use tempfile::TempDir;

use crate::services::Defaults;
use crate::*;

#[derive(Clone, Message)]
struct File {
    #[prost(string, required, tag = 1)]
    path: String,
    #[prost(uint64, optional, tag = 2)]
    size: Option<u64>,
}

#[hrpc::protocol(version = 2, engine = protobuf, name = "demo.Files")]
trait Files {
    async fn grow(&self, file: File) -> hrpc::Result<File> {
        Ok(File { size: Some(file.size.unwrap_or(0) + 1), ..file })
    }
}

impl Files for Defaults {}

/// The flag for a descriptor set in which each of `services` has the method.
fn descriptors(folder: &TempDir, services: &[&str]) -> String {
    let field = |name: &str, number, label: Label, kind: Type| FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        label: Some(label.into()),
        r#type: Some(kind.into()),
        ..Default::default()
    };
    let field = vec![field("path", 1, Label::Required, Type::String), field("size", 2, Label::Optional, Type::Uint64)];
    let (name, input_type) = (Some("grow".into()), Some(".demo.File".to_owned()));
    let method =
        vec![MethodDescriptorProto { name, output_type: input_type.clone(), input_type, ..Default::default() }];
    let service =
        |&name: &&str| ServiceDescriptorProto { name: Some(name.into()), method: method.clone(), options: None };
    let file = FileDescriptorProto {
        name: Some("demo.proto".into()),
        package: Some("demo".into()),
        message_type: vec![DescriptorProto { name: Some("File".into()), field, ..Default::default() }],
        service: services.iter().map(service).collect(),
        ..Default::default()
    };
    let path = folder.path().join("demo.fds");
    std::fs::write(&path, FileDescriptorSet { file: vec![file] }.encode_to_vec()).unwrap();
    format!("--descriptors={}", path.display())
}

async fn serve() -> (Running, TempDir) {
    (Running::start(Server::builder().serve(FilesServer::new(Defaults))).await, TempDir::new().unwrap())
}

#[tokio::test]
async fn a_descriptor_set_gives_the_messages() {
    let (server, folder) = serve().await;
    let flag = descriptors(&folder, &["One"]);
    let grow = async |words: &[&str]| server.call(&[&["demo.Files.grow", &flag], words].concat()).await;
    assert_eq!(grow(&[r#"{"path": "", "size": 41}"#]).await.json(), json!({"path": "", "size": "42"}));

    grow(&[]).await.fails(USAGE, "a demo.File requires path");
    grow(&[r#"{"pth": "/"}"#]).await.fails(USAGE, "pth");
    grow(&[r#"{"path": "/"} 1"#]).await.fails(USAGE, "trailing");
    grow(&["{}", "{}"]).await.fails(USAGE, "takes one message");
    grow(&[r#"{"path": "/"}"#, "--dialect=v4"]).await.fails(USAGE, "cannot carry");
    server.call(&["demo.Files.absent", &flag]).await.fails(USAGE, "has a method absent");
    server.call(&["demo.Files.grow"]).await.fails(USAGE, "needs --descriptors");

    std::fs::write(folder.path().join("demo.fds"), "syntax = \"proto2\";\n").unwrap();
    grow(&[]).await.fails(USAGE, "is not a whole descriptor set");
}

#[tokio::test]
async fn a_method_of_several_services_needs_a_choice() {
    let (server, folder) = serve().await;
    let words = ["demo.Files.grow", r#"{"path": "/"}"#, &descriptors(&folder, &["One", "Two"])];
    server.call(&words).await.fails(USAGE, "choose with --service: demo.One, demo.Two");
    for service in ["--service=Two", "--service=demo.Two"] {
        assert_eq!(server.call(&[&words[..], &[service]].concat()).await.json()["size"], "1");
    }
}

#[tokio::test]
async fn a_nameservice_leads_past_a_standby() {
    let (active, folder) = serve().await;
    let standby = Running::start(Server::builder().serve_raw(|_| async { Err(hrpc::Error::standby("not me")) })).await;
    let settings = [
        ("dfs.nameservices", "pair"),
        ("dfs.ha.namenodes.pair", "a,b"),
        ("dfs.namenode.rpc-address.pair.a", &standby.address),
        ("dfs.namenode.rpc-address.pair.b", &active.address),
    ];
    let properties = settings.map(|(name, value)| format!("<property name='{name}' value='{value}'/>")).concat();
    std::fs::write(folder.path().join("hdfs-site.xml"), format!("<configuration>{properties}</configuration>"))
        .unwrap();
    let words = ["demo.Files.grow", r#"{"path": "/"}"#, &descriptors(&folder, &["One"])];
    let conf = format!("--hadoop-conf={}", folder.path().display());
    assert_eq!(hrpc(&[&["call", "pair", &conf], &words[..]].concat()).await.json()["size"], "1");
    standby.call(&words).await.fails(REMOTE, "not me");
}

#[tokio::test]
async fn a_list_leads_past_a_closed_port_and_a_standby_and_tries_each_once() {
    let (active, folder) = serve().await;
    let standby = Running::start(Server::builder().serve_raw(|_| async { Err(hrpc::Error::standby("not me")) })).await;
    // Bound, so that no other test gets the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = socket.local_addr().unwrap().to_string();
    let words = ["demo.Files.grow", r#"{"path": "/"}"#, &descriptors(&folder, &["One"])];
    let call = async |servers: &[&str]| hrpc(&[&["call", &servers.join(",")], &words[..]].concat()).await;
    assert_eq!(call(&[&closed, &standby.address, &active.address]).await.json()["size"], "1");
    call(&[&closed, &standby.address]).await.fails(REMOTE, "not me");
    call(&[&standby.address, &closed]).await.fails(TRANSPORT, "refused");

    let list = format!("{closed},{}", active.address);
    assert_eq!(hrpc(&["probe", "--json", &list]).await.json()["dialect"], "native");
    assert_eq!(hrpc(&["list", "--json", &list]).await.json()["protocols"][0]["name"], "demo.Files");
}
