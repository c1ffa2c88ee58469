//! The methods and fields that this client uses. `hrpc import` and `hrpc-build` make whole services from HBase's jars.

use bytes::Bytes;
use hrpc::{Result, WithCells};
use prost::Message;

/// What any master or region server knows of its cluster.
#[hrpc::protocol(version = 1, engine = protobuf)]
pub(crate) trait ClientMetaService {
    #[rpc(name = "GetMetaRegionLocations", idempotent)]
    async fn meta_locations(&self, request: ()) -> Result<MetaLocations>;
}

/// A region server's rows.
#[hrpc::protocol(version = 1, engine = protobuf)]
pub(crate) trait ClientService {
    #[rpc(name = "Get", idempotent)]
    async fn get(&self, request: GetRequest) -> Result<WithCells<()>>;

    #[rpc(name = "Mutate")]
    async fn mutate(&self, request: WithCells<MutateRequest>) -> Result<WithCells<()>>;

    /// It moves a cursor, so it must not be repeated.
    #[rpc(name = "Scan")]
    async fn scan(&self, request: ScanRequest) -> Result<WithCells<ScanResponse>>;
}

#[derive(Message)]
pub(crate) struct MetaLocations {
    #[prost(message, repeated, tag = 1)]
    pub(crate) replicas: Vec<Location>,
}

#[derive(Message)]
pub(crate) struct Location {
    #[prost(message, required, tag = 1)]
    pub(crate) region: RegionInfo,
    #[prost(message, optional, tag = 2)]
    pub(crate) server: Option<ServerName>,
}

#[derive(Message)]
pub(crate) struct ServerName {
    #[prost(string, required, tag = 1)]
    pub(crate) host: String,
    #[prost(uint32, tag = 2)]
    pub(crate) port: u32,
}

#[derive(Clone, Message)]
pub(crate) struct RegionInfo {
    #[prost(bytes = "bytes", tag = 3)]
    pub(crate) start_key: Bytes,
    /// Empty in a table's last region.
    #[prost(bytes = "bytes", tag = 4)]
    pub(crate) end_key: Bytes,
    #[prost(bool, tag = 5)]
    pub(crate) offline: bool,
    #[prost(bool, tag = 6)]
    pub(crate) split: bool,
    #[prost(int32, tag = 7)]
    pub(crate) replica: i32,
}

#[derive(Message)]
pub(crate) struct RegionSpecifier {
    #[prost(int32, required, tag = 1)]
    kind: i32,
    #[prost(bytes = "bytes", required, tag = 2)]
    name: Bytes,
}

impl RegionSpecifier {
    pub(crate) fn named(name: &Bytes) -> Self {
        const BY_FULL_NAME: i32 = 1;
        Self { kind: BY_FULL_NAME, name: name.clone() }
    }
}

#[derive(Message)]
pub(crate) struct Column {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub(crate) family: Bytes,
}

#[derive(Message)]
pub(crate) struct GetRequest {
    #[prost(message, required, tag = 1)]
    pub(crate) region: RegionSpecifier,
    #[prost(message, required, tag = 2)]
    pub(crate) get: Get,
}

#[derive(Message)]
pub(crate) struct Get {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub(crate) row: Bytes,
}

#[derive(Message)]
pub(crate) struct MutateRequest {
    #[prost(message, required, tag = 1)]
    pub(crate) region: RegionSpecifier,
    #[prost(message, required, tag = 2)]
    pub(crate) mutation: Mutation,
}

#[derive(Message)]
pub(crate) struct Mutation {
    #[prost(bytes = "bytes", required, tag = 1)]
    row: Bytes,
    #[prost(int32, required, tag = 2)]
    kind: i32,
    #[prost(int32, required, tag = 8)]
    cell_count: i32,
}

impl Mutation {
    /// Stores the one cell of the call's block.
    pub(crate) fn put(row: &[u8]) -> Self {
        const PUT: i32 = 2;
        Self { row: Bytes::copy_from_slice(row), kind: PUT, cell_count: 1 }
    }
}

/// The first of a scan has `region` and `scan`, and each later one `scanner_id` and `call_sequence`.
#[derive(Message)]
pub(crate) struct ScanRequest {
    #[prost(message, optional, tag = 1)]
    pub(crate) region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = 2)]
    pub(crate) scan: Option<Scan>,
    #[prost(uint64, optional, tag = 3)]
    pub(crate) scanner_id: Option<u64>,
    #[prost(uint32, tag = 4)]
    pub(crate) most_rows: u32,
    #[prost(bool, tag = 5)]
    pub(crate) close_scanner: bool,
    #[prost(uint64, optional, tag = 6)]
    pub(crate) call_sequence: Option<u64>,
    #[prost(bool, tag = 7)]
    pub(crate) takes_partial_rows: bool,
    #[prost(bool, tag = 8)]
    pub(crate) takes_heartbeats: bool,
}

#[derive(Message)]
pub(crate) struct Scan {
    #[prost(message, repeated, tag = 1)]
    pub(crate) columns: Vec<Column>,
    #[prost(bytes = "bytes", tag = 3)]
    pub(crate) start_row: Bytes,
    #[prost(bytes = "bytes", tag = 4)]
    pub(crate) stop_row: Bytes,
    /// In bytes, for one reply.
    #[prost(uint64, tag = 10)]
    pub(crate) max_result_size: u64,
    #[prost(bool, tag = 15)]
    pub(crate) reversed: bool,
    #[prost(bool, optional, tag = 22)]
    pub(crate) include_stop_row: Option<bool>,
}

#[derive(Message)]
pub(crate) struct ScanResponse {
    #[prost(uint32, repeated, packed = "false", tag = 1)]
    pub(crate) cells_per_result: Vec<u32>,
    #[prost(uint64, tag = 2)]
    pub(crate) scanner_id: u64,
    /// For each result, whether its row may go on in the next.
    #[prost(bool, repeated, packed = "false", tag = 7)]
    pub(crate) is_partial: Vec<bool>,
    #[prost(bool, optional, tag = 8)]
    pub(crate) more_in_region: Option<bool>,
}

/// The value of `table:state` in `hbase:meta`.
#[derive(Message)]
pub(crate) struct TableState {
    /// Zero if the table is enabled.
    #[prost(int32, tag = 1)]
    pub(crate) state: i32,
}
