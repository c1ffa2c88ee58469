//! The part of Hadoop 2 and 3's `ClientProtocol` that concerns directories. `namenode` serves it and `dfs` calls it.
//!
//! Each message declares the fields that Java requires and no others, since protobuf skips what it does not know.

use prost::Message;

#[hrpc::protocol(version = 1, engine = protobuf, name = "org.apache.hadoop.hdfs.protocol.ClientProtocol")]
pub(crate) trait ClientProtocol {
    #[rpc(read_only)]
    async fn get_file_info(&self, request: GetFileInfoRequest) -> hrpc::Result<GetFileInfoResponse>;

    #[rpc(read_only)]
    async fn get_listing(&self, request: GetListingRequest) -> hrpc::Result<GetListingResponse>;

    #[rpc(idempotent)]
    async fn mkdirs(&self, request: MkdirsRequest) -> hrpc::Result<Outcome>;

    /// The NameNodes of a pair share their retry cache through the edit log, so this survives a failover.
    #[rpc(at_most_once)]
    async fn rename(&self, request: RenameRequest) -> hrpc::Result<Outcome>;

    #[rpc(at_most_once)]
    async fn delete(&self, request: DeleteRequest) -> hrpc::Result<Outcome>;

    /// The shell asks before it removes anything, to learn whether there is a trash.
    #[rpc(idempotent)]
    async fn get_server_defaults(&self, request: Empty) -> hrpc::Result<GetServerDefaultsResponse>;

    #[rpc(idempotent)]
    async fn get_fs_stats(&self, request: Empty) -> hrpc::Result<FsStats>;
}

#[derive(Message)]
pub(crate) struct Empty {}

#[derive(Message)]
pub(crate) struct Outcome {
    /// `false` is a refusal, with no reason.
    #[prost(bool, required, tag = 1)]
    pub(crate) is_done: bool,
}

#[derive(Message)]
pub(crate) struct GetFileInfoRequest {
    #[prost(string, required, tag = 1)]
    pub(crate) path: String,
}

#[derive(Message)]
pub(crate) struct GetFileInfoResponse {
    /// `None` if there is no such path.
    #[prost(message, optional, tag = 1)]
    pub(crate) status: Option<HdfsFileStatus>,
}

#[derive(Message)]
pub(crate) struct GetListingRequest {
    #[prost(string, required, tag = 1)]
    pub(crate) path: String,
    /// The last name of the page before, and empty at first.
    #[prost(bytes = "vec", required, tag = 2)]
    pub(crate) start_after: Vec<u8>,
    #[prost(bool, required, tag = 3)]
    pub(crate) needs_locations: bool,
}

#[derive(Message)]
pub(crate) struct GetListingResponse {
    /// `None` if there is no such path.
    #[prost(message, optional, tag = 1)]
    pub(crate) listing: Option<DirectoryListing>,
}

#[derive(Message)]
pub(crate) struct DirectoryListing {
    #[prost(message, repeated, tag = 1)]
    pub(crate) entries: Vec<HdfsFileStatus>,
    #[prost(uint32, required, tag = 2)]
    pub(crate) remaining: u32,
}

#[derive(Message)]
pub(crate) struct MkdirsRequest {
    #[prost(string, required, tag = 1)]
    pub(crate) path: String,
    #[prost(message, required, tag = 2)]
    pub(crate) permission: FsPermission,
    #[prost(bool, required, tag = 3)]
    pub(crate) makes_parents: bool,
}

#[derive(Message)]
pub(crate) struct RenameRequest {
    #[prost(string, required, tag = 1)]
    pub(crate) source: String,
    #[prost(string, required, tag = 2)]
    pub(crate) target: String,
}

#[derive(Message)]
pub(crate) struct DeleteRequest {
    #[prost(string, required, tag = 1)]
    pub(crate) path: String,
    #[prost(bool, required, tag = 2)]
    pub(crate) recursive: bool,
}

#[derive(Message)]
pub(crate) struct FsPermission {
    /// Only the low 16 bits count.
    #[prost(uint32, required, tag = 1)]
    pub(crate) mode: u32,
}

#[derive(Message)]
pub(crate) struct HdfsFileStatus {
    #[prost(enumeration = "FileType", required, tag = 1)]
    pub(crate) file_type: i32,
    /// Empty, unless the entry is one of a directory's.
    #[prost(bytes = "vec", required, tag = 2)]
    pub(crate) name: Vec<u8>,
    #[prost(uint64, required, tag = 3)]
    pub(crate) length: u64,
    #[prost(message, required, tag = 4)]
    pub(crate) permission: FsPermission,
    #[prost(string, required, tag = 5)]
    pub(crate) owner: String,
    #[prost(string, required, tag = 6)]
    pub(crate) group: String,
    #[prost(uint64, required, tag = 7)]
    pub(crate) modified_ms: u64,
    #[prost(uint64, required, tag = 8)]
    pub(crate) accessed_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, prost::Enumeration)]
pub(crate) enum FileType {
    Directory = 1,
    File = 2,
    Symlink = 3,
}

#[derive(Message)]
pub(crate) struct GetServerDefaultsResponse {
    #[prost(message, required, tag = 1)]
    pub(crate) defaults: ServerDefaults,
}

/// Leaving out the trash interval says that there is no trash.
#[derive(Message)]
pub(crate) struct ServerDefaults {
    #[prost(uint64, required, tag = 1)]
    pub(crate) block_size: u64,
    #[prost(uint32, required, tag = 2)]
    pub(crate) bytes_per_checksum: u32,
    #[prost(uint32, required, tag = 3)]
    pub(crate) write_packet_size: u32,
    #[prost(uint32, required, tag = 4)]
    pub(crate) replication: u32,
    #[prost(uint32, required, tag = 5)]
    pub(crate) file_buffer_size: u32,
}

#[derive(Message)]
pub(crate) struct FsStats {
    #[prost(uint64, required, tag = 1)]
    pub(crate) capacity: u64,
    #[prost(uint64, required, tag = 2)]
    pub(crate) used: u64,
    #[prost(uint64, required, tag = 3)]
    pub(crate) remaining: u64,
    #[prost(uint64, required, tag = 4)]
    pub(crate) under_replicated_blocks: u64,
    #[prost(uint64, required, tag = 5)]
    pub(crate) corrupt_blocks: u64,
    #[prost(uint64, required, tag = 6)]
    pub(crate) missing_blocks: u64,
}
