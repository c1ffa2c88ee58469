//! A NameNode with three of its 111 methods, and folders only at the top.

use std::collections::BTreeSet;
use std::sync::Mutex;

use generated::hadoop::hdfs::*;

#[derive(Default)]
struct Folders(Mutex<BTreeSet<String>>);

#[hrpc::async_trait]
impl ClientNamenodeProtocol for Folders {
    async fn mkdirs(&self, request: MkdirsRequestProto) -> hrpc::Result<MkdirsResponseProto> {
        self.0.lock().unwrap().insert(request.src);
        Ok(MkdirsResponseProto { result: true })
    }

    async fn get_file_info(&self, request: GetFileInfoRequestProto) -> hrpc::Result<GetFileInfoResponseProto> {
        let exists = request.src == "/" || self.0.lock().unwrap().contains(&request.src);
        Ok(GetFileInfoResponseProto { fs: exists.then(|| folder("")) })
    }

    async fn get_listing(&self, _: GetListingRequestProto) -> hrpc::Result<GetListingResponseProto> {
        let partial_listing = self.0.lock().unwrap().iter().map(|path| folder(&path[1..])).collect();
        Ok(GetListingResponseProto { dir_list: Some(DirectoryListingProto { partial_listing, remaining_entries: 0 }) })
    }
}

fn folder(name: &str) -> HdfsFileStatusProto {
    HdfsFileStatusProto {
        file_type: hdfs_file_status_proto::FileType::IsDir.into(),
        path: name.into(),
        permission: FsPermissionProto { perm: 0o750 },
        owner: "rust".into(),
        group: "rust".into(),
        ..Default::default()
    }
}

#[tokio::main]
async fn main() -> hrpc::Result<()> {
    let service = ClientNamenodeProtocolServer::new(Folders::default());
    let server = hrpc::Server::builder().serve(service).bind("127.0.0.1:0").await?;
    println!("listening on {}", server.local_addr());
    std::future::pending().await
}
