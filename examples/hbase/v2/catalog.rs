//! Finds the region that holds a row. Any server says where `hbase:meta` is, and that lists all other regions.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hrpc::cells::Cells;
use hrpc::{Client, Error, Result};
use prost::Message;

use super::protocol::{
    ClientMetaService, ClientMetaServiceClient, ClientService, ClientServiceClient, Column, Get, GetRequest,
    RegionInfo, RegionSpecifier, Scan, ScanRequest, ServerName, TableState,
};

pub(crate) const TABLE_NOT_FOUND: &str = "org.apache.hadoop.hbase.TableNotFoundException";
pub(crate) const TABLE_NOT_ENABLED: &str = "org.apache.hadoop.hbase.TableNotEnabledException";
const META: &str = "hbase:meta";
const META_REGION: Bytes = Bytes::from_static(b"hbase:meta,,1");

/// A region, and the server that held it when it was looked up.
pub(crate) struct Region {
    pub(crate) name: Bytes,
    pub(crate) info: RegionInfo,
    pub(crate) address: String,
    pub(crate) server: ClientServiceClient,
}

pub(crate) struct Catalog {
    client: Client,
    bootstrap: ClientMetaServiceClient,
    cache: Mutex<BTreeMap<TableAndRow, Arc<Region>>>,
    /// Told of each region that did not come from the cache.
    pub(crate) on_lookup: Box<dyn Fn(&Region) + Send + Sync>,
}

type TableAndRow = (String, Bytes);

impl Catalog {
    /// Fails at once if `address` is no master or region server.
    pub(crate) async fn connect(client: Client, address: &str) -> Result<Self> {
        let bootstrap: ClientMetaServiceClient = client.lazy_proxy(address);
        bootstrap.meta_locations(()).await?;
        Ok(Self { client, bootstrap, cache: Mutex::default(), on_lookup: Box::new(|_| ()) })
    }

    /// The region of `table` that holds `row`. After a `failure`, the cached place is not trusted.
    pub(crate) async fn locate(&self, table: &str, row: &[u8], failure: Option<Error>) -> Result<Arc<Region>> {
        let region = match (self.cached(table, row), failure.as_ref().map(Error::moved_to)) {
            (Some(cached), None) => return Ok(cached),
            (Some(cached), Some(Some(address))) => self.region(cached.name.clone(), cached.info.clone(), address),
            _ if table == META => self.find_meta().await?,
            _ => {
                let meta = Box::pin(self.locate(META, b"", failure.clone())).await?;
                if failure.is_some() {
                    check_enabled(&meta, table).await?;
                }
                // A move that this reports is of `hbase:meta`, and must not pass for one of the region.
                self.find_in(&meta, table, row).await.map_err(without_new_server)?
            }
        };
        (self.on_lookup)(&region);
        self.cache.lock().unwrap().insert((table.to_owned(), region.info.start_key.clone()), region.clone());
        Ok(region)
    }

    fn cached(&self, table: &str, row: &[u8]) -> Option<Arc<Region>> {
        let cache = self.cache.lock().unwrap();
        let ((found, _), region) = cache.range(..=(table.to_owned(), Bytes::copy_from_slice(row))).next_back()?;
        (found == table && holds(&region.info, row)).then(|| region.clone())
    }

    async fn find_meta(&self) -> Result<Arc<Region>> {
        let primary = self.bootstrap.meta_locations(()).await?.replicas.into_iter().find(|it| it.region.replica == 0);
        let (info, ServerName { host, port }) =
            primary.and_then(|it| Some((it.region, it.server?))).ok_or_else(|| offline(META))?;
        Ok(self.region(META_REGION, info, &format!("{host}:{port}")))
    }

    async fn find_in(&self, meta: &Region, table: &str, row: &[u8]) -> Result<Arc<Region>> {
        // The rows of `hbase:meta` are region names, `TABLE,FIRST ROW,ID`. This starts just after the one that is wanted.
        let scan = Scan {
            columns: vec![Column { family: "info".into() }],
            start_row: [table.as_bytes(), row, b"99999999999999"].join(&b',').into(),
            stop_row: format!("{table},,").into(),
            include_stop_row: Some(true),
            reversed: true,
            ..Scan::default()
        };
        let (region, scan) = (Some(RegionSpecifier::named(&meta.name)), Some(scan));
        let request = ScanRequest { region, scan, most_rows: 1, close_scanner: true, ..ScanRequest::default() };
        let entry = meta.server.scan(request).await?.cells;
        let name = entry.iter().next().ok_or_else(|| Error::new(TABLE_NOT_FOUND, table))?.row;
        let info = value(&entry, "info", "regioninfo").and_then(|value| value.strip_prefix(b"PBUF"));
        let info = info.map(RegionInfo::decode).transpose().map_err(Error::invalid_data)?;
        // In the middle of a split, the entry is that of the old region, or of a new one that has no server yet.
        let info = info.filter(|info| !info.offline && !info.split && holds(info, row));
        let address = value(&entry, "info", "server").filter(|address| !address.is_empty());
        let (info, address) = info.zip(address).ok_or_else(|| offline(table))?;
        Ok(self.region(Bytes::copy_from_slice(name), info, &String::from_utf8_lossy(address)))
    }

    fn region(&self, name: Bytes, info: RegionInfo, address: &str) -> Arc<Region> {
        Arc::new(Region { name, info, address: address.to_owned(), server: self.client.lazy_proxy(address) })
    }
}

impl Region {
    /// The newest cell of each column of `row`.
    pub(crate) async fn get(&self, row: &[u8]) -> Result<Cells> {
        let get = Get { row: Bytes::copy_from_slice(row) };
        Ok(self.server.get(GetRequest { region: RegionSpecifier::named(&self.name), get }).await?.cells)
    }
}

/// The regions of a disabled table stay listed, and no server ever has them.
async fn check_enabled(meta: &Region, table: &str) -> Result<()> {
    let entry = meta.get(table.as_bytes()).await.map_err(without_new_server)?;
    let state = value(&entry, "table", "state").map(TableState::decode).transpose().map_err(Error::invalid_data)?;
    if state.is_some_and(|it| it.state != 0) { Err(Error::new(TABLE_NOT_ENABLED, table)) } else { Ok(()) }
}

fn value<'a>(row: &'a Cells, family: &str, qualifier: &str) -> Option<&'a [u8]> {
    let column = (family.as_bytes(), qualifier.as_bytes());
    row.iter().find(|cell| (cell.family, cell.qualifier) == column).map(|cell| cell.value)
}

fn holds(region: &RegionInfo, row: &[u8]) -> bool {
    region.start_key <= row && (region.end_key.is_empty() || row < region.end_key)
}

fn offline(table: &str) -> Error {
    Error::other(format_args!("the region of table {table} is offline"))
}

fn without_new_server(error: Error) -> Error {
    if error.moved_to().is_some() { Error::other(error) } else { error }
}
