//! Reads and writes a table, and follows its regions as they move and split.

use std::sync::Arc;
use std::time::Duration;

use hrpc::cells::{Cell, Cells};
use hrpc::{Relocation, Result, WithCells};

use super::catalog::{Catalog, Region, TABLE_NOT_ENABLED, TABLE_NOT_FOUND};
use super::protocol::{ClientService, MutateRequest, Mutation, RegionSpecifier};

pub(crate) struct Table<'a> {
    catalog: &'a Catalog,
    name: &'a str,
    relocation: Relocation,
}

impl<'a> Table<'a> {
    /// `name` is `NAMESPACE:TABLE`, or `TABLE` in the namespace `default`.
    pub(crate) fn new(catalog: &'a Catalog, name: &'a str) -> Self {
        // A move takes about a second, and a dead server's regions about a minute.
        let relocation = Relocation::new().pause(Duration::from_millis(100)).attempts(36);
        let relocation = relocation.do_not_retry(TABLE_NOT_FOUND).do_not_retry(TABLE_NOT_ENABLED);
        Self { catalog, name: name.strip_prefix("default:").unwrap_or(name), relocation }
    }

    pub(crate) async fn put(&self, cell: Cell<'_>) -> Result<()> {
        let mut cells = Cells::builder();
        cells.push(cell)?;
        let cells = &cells.build();
        self.at(cell.row, |region| async move {
            let request =
                MutateRequest { region: RegionSpecifier::named(&region.name), mutation: Mutation::put(cell.row) };
            region.server.mutate(WithCells::new(request, cells.clone())).await.map(drop)
        })
        .await
    }

    pub(crate) async fn get(&self, row: &[u8]) -> Result<Cells> {
        self.at(row, |region| async move { region.get(row).await }).await
    }

    /// Makes a call on the region that holds `row`, wherever that is by now.
    pub(super) async fn at<T, F>(&self, row: &[u8], call: impl FnMut(Arc<Region>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.relocation.follow(|failure| self.catalog.locate(self.name, row, failure), call).await
    }
}
