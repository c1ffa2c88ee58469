//! Sets a quota, an attribute and a snapshot on `/demo`, and reads back the same of `/java`, where Java has set them.

use generated::hadoop::hdfs::*;

#[tokio::main]
async fn main() -> hrpc::Result<()> {
    let (builder, address) = hrpc::HadoopConf::from_env()?.default_namenode()?;
    let client = builder.build();
    let node: ClientNamenodeProtocolClient = client.lazy_proxy(&address);

    let (path, masked) = (|| "/demo".to_owned(), FsPermissionProto { perm: 0o755 });
    node.mkdirs(MkdirsRequestProto { src: path(), masked, ..Default::default() }).await?;
    let quota = SetQuotaRequestProto { path: path(), namespace_quota: 2, storagespace_quota: 4096, storage_type: None };
    node.set_quota(quota).await?;
    let namespace = x_attr_proto::XAttrNamespaceProto::User.into();
    let x_attr = Some(XAttrProto { namespace, name: "colour".into(), value: Some("green".into()) });
    node.set_x_attr(SetXAttrRequestProto { src: path(), x_attr, flag: Some(1) }).await?;
    node.allow_snapshot(AllowSnapshotRequestProto { snapshot_root: path() }).await?;
    node.create_snapshot(CreateSnapshotRequestProto { snapshot_root: path(), snapshot_name: Some("one".into()) })
        .await?;

    let too_many = MkdirsRequestProto { src: "/demo/a/b".into(), masked, create_parent: true, unmasked: None };
    println!("{}", node.mkdirs(too_many).await.expect_err("the quota is 2").remote().expect("Java says so").class());
    let usage = node.get_quota_usage(GetQuotaUsageRequestProto { path: "/demo".into() }).await?.usage;
    println!("quota {}", usage.quota);
    let attributes = node.get_x_attrs(GetXAttrsRequestProto { src: "/java".into(), x_attrs: Vec::new() }).await?;
    for attribute in attributes.x_attrs {
        println!("{}={}", attribute.name, attribute.value().escape_ascii());
    }

    use generated::old::hadoop::hdfs::{ClientNamenodeProtocol as _, GetListingRequestProto};
    let old: generated::old::hadoop::hdfs::ClientNamenodeProtocolClient = client.lazy_proxy(address);
    let listing = old.get_listing(GetListingRequestProto { src: "/demo/.snapshot".into(), ..Default::default() })?;
    for snapshot in listing.dir_list.unwrap_or_default().partial_listing {
        println!("snapshot {}", snapshot.path.escape_ascii());
    }
    Ok(())
}
