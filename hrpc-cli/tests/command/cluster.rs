//! `--hadoop-conf` with tokens, and with YARN's protocols.

use std::fs;
use std::sync::Arc;

use hrpc::Context;
use hrpc::security::{Authenticator, DelegationTokens, Protection, Token, Tokens};
use prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;
use prost_reflect::prost_types::field_descriptor_proto::Label;
use tempfile::TempDir;

use crate::jar::{file, message, service};
use crate::services::Defaults;
use crate::*;

const HDFS: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol.whoami";
const YARN: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB.whoami";
const NODE: &str = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB.whoami";

#[hrpc::protocol(version = 1, engine = protobuf, name = "org.apache.hadoop.hdfs.protocol.ClientProtocol")]
trait Hdfs {
    async fn whoami(&self, _nothing: ()) -> hrpc::Result<String> {
        Ok(Context::current().unwrap().user().unwrap().name().to_owned())
    }
}

#[hrpc::protocol(version = 1, engine = protobuf, name = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB")]
trait Yarn: Hdfs {}

#[hrpc::protocol(version = 1, engine = protobuf, name = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB")]
trait Node: Hdfs {}

impl Hdfs for Defaults {}
impl Yarn for Defaults {}
impl Node for Defaults {}

#[tokio::test]
async fn site_files_give_the_servers_and_a_file_the_token() {
    let manager = Arc::new(DelegationTokens::new("ANY"));
    let serve = |builder: ServerBuilder| {
        let authenticator = Authenticator::new().tokens(manager.clone()).protection([Protection::Integrity]);
        Running::start(builder.authenticator(authenticator))
    };
    let name_node = serve(Server::builder().serve(HdfsServer::new(Defaults))).await;
    let yarn = serve(Server::builder().serve(YarnServer::new(Defaults)).serve(NodeServer::new(Defaults))).await;

    let folder = TempDir::new().unwrap();
    let write = |name: &str, settings: &[(&str, &str)]| {
        let properties = settings.iter().map(|(name, value)| format!("<property name='{name}' value='{value}'/>"));
        let text = format!("<configuration>{}</configuration>", String::from_iter(properties));
        fs::write(folder.path().join(name), text).unwrap();
    };
    write("core-site.xml", &[("hadoop.security.authentication", "kerberos"), ("hadoop.rpc.protection", "integrity")]);
    write("hdfs-site.xml", &[("dfs.nameservices", "prod"), ("dfs.namenode.rpc-address.prod", &name_node.address)]);
    write("yarn-site.xml", &[("yarn.resourcemanager.address", &yarn.address)]);
    let mut proto = file("a.proto", "a", &[], vec![message("Name", &[(Label::Optional, "name", "")])]);
    proto.service = vec![service("Service", ".a.Name", &["whoami"])];
    fs::write(folder.path().join("a.fds"), FileDescriptorSet { file: vec![proto] }.encode_to_vec()).unwrap();

    let flags = [("hadoop-conf", ""), ("descriptors", "a.fds"), ("token-file", "tokens")];
    let flags = flags.map(|(flag, name)| format!("--{flag}={}", folder.path().join(name).display()));
    let call = async |address: &str, method, tokens: &[(&str, &str, &str)]| {
        let tokens = tokens.iter().map(|&(kind, owner, service)| {
            let token = manager.issue(&owner.into(), "yarn").unwrap();
            Token::new(kind, token.identifier(), token.password()).with_service(service)
        });
        Tokens::from_iter(tokens).write(folder.path().join("tokens")).unwrap();
        hrpc(&["call", address, method, &flags[0], &flags[1], &flags[2]]).await
    };

    let kind = "HDFS_DELEGATION_TOKEN";
    let two = [(kind, "bob", "ha-hdfs:test"), (kind, "alice", "ha-hdfs:prod")];
    assert_eq!(call("prod", HDFS, &two).await.json()["name"], "alice");
    assert_eq!(call(&name_node.address, HDFS, &two[..1]).await.json()["name"], "bob");

    let kind = "RM_DELEGATION_TOKEN";
    let two = [(kind, "carol", &*yarn.address), (kind, "dave", "127.0.0.1:1")];
    for address in ["yarn", &yarn.address] {
        assert_eq!(call(address, YARN, &two).await.json()["name"], "carol");
    }
    call("prod", YARN, &two).await.fails(USAGE, "give `yarn` or an address");
    assert_eq!(call(&yarn.address, NODE, &[("NMToken", "erin", "")]).await.json()["name"], "erin");
}
