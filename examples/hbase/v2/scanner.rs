//! Reads a table from end to end, through moves, splits and lost cursors.

use std::sync::Arc;

use bytes::Bytes;
use hrpc::cells::Cells;
use hrpc::{Error, Result, WithCells};

use super::catalog::Region;
use super::protocol::{ClientService, RegionSpecifier, Scan, ScanRequest, ScanResponse};
use super::table::Table;

/// How many bytes a reply should have. A larger row comes in parts.
const REPLY_SIZE: u64 = 2 << 20;

/// The server has dropped the cursor, or lost its place. It says not to retry, but a new cursor will do.
const LOST_CURSOR: [&str; 4] = [
    "org.apache.hadoop.hbase.UnknownScannerException",
    "org.apache.hadoop.hbase.exceptions.OutOfOrderScannerNextException",
    "org.apache.hadoop.hbase.exceptions.ScannerResetException",
    "org.apache.hadoop.hbase.regionserver.LeaseException",
];

/// Gives each row of a table once, whole and in order.
///
/// A failed call may have moved the server's cursor, so it is never repeated. The scanner keeps its own place, and
/// opens a new cursor there. That place is always between two rows: parts of a row are held back until it is whole.
pub(crate) struct Scanner<'a> {
    table: Table<'a>,
    /// The first row that has not been given yet; `None` after the last region.
    start: Option<Bytes>,
    cursor: Option<Cursor>,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(table: Table<'a>) -> Self {
        Self { table, start: Some(Bytes::new()), cursor: None }
    }

    /// The cells of the next rows, or `None` at the end of the table. A row may span blocks, but not calls of `next`.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Cells>>> {
        while let Some(start) = &self.start {
            let advanced = match self.cursor.take() {
                Some(cursor) => cursor.advance().await.ok(),
                None => None,
            };
            let (cursor, rows) = match advanced {
                Some(advanced) => advanced,
                None => self.table.at(start, |region| Cursor::new(region, start).advance()).await?,
            };
            if cursor.has_ended {
                self.start = Some(cursor.region.info.end_key.clone()).filter(|end| !end.is_empty());
            } else {
                // No row sorts between these two.
                self.start = rows.last().map(|last| [row_of(last), b"\0"].concat().into());
                self.cursor = Some(cursor);
            }
            if !rows.is_empty() {
                return Ok(Some(rows));
            }
        }
        Ok(None)
    }
}

/// A scanner on a region server, which covers one region. The server closes it at the region's end.
struct Cursor {
    region: Arc<Region>,
    next_request: ScanRequest,
    /// The parts so far of a row that may go on.
    parts: Vec<Cells>,
    has_ended: bool,
}

impl Cursor {
    fn new(region: Arc<Region>, start: &Bytes) -> Self {
        let scan = Scan { start_row: start.clone(), max_result_size: REPLY_SIZE, ..Scan::default() };
        let first = ScanRequest { region: Some(RegionSpecifier::named(&region.name)), scan: Some(scan), ..request() };
        Self { region, next_request: first, parts: Vec::new(), has_ended: false }
    }

    /// Reads on until a row is whole or the region ends. Each block that it gives is of one row.
    async fn advance(mut self) -> Result<(Self, Vec<Cells>)> {
        let mut rows = Vec::new();
        while rows.is_empty() && !self.has_ended {
            let call_sequence = Some(self.next_request.call_sequence.map_or(0, |last| last + 1));
            let reply = self.region.server.scan(std::mem::take(&mut self.next_request)).await.map_err(worth_a_retry)?;
            self.next_request = ScanRequest { scanner_id: Some(reply.message.scanner_id), call_sequence, ..request() };
            self.take_rows(reply, &mut rows)?;
        }
        Ok((self, rows))
    }

    fn take_rows(&mut self, reply: WithCells<ScanResponse>, rows: &mut Vec<Cells>) -> Result<()> {
        let WithCells { message, mut cells, .. } = reply;
        for (index, &count) in message.cells_per_result.iter().enumerate() {
            let part = cells.split_to(count as usize)?;
            // The server may find out only now that the last row had ended.
            if self.parts.last().is_some_and(|last| row_of(last) != row_of(&part)) && !part.is_empty() {
                rows.append(&mut self.parts);
            }
            self.parts.extend((!part.is_empty()).then_some(part));
            if message.is_partial.get(index) != Some(&true) {
                rows.append(&mut self.parts);
            }
        }
        if !cells.is_empty() {
            return Err(Error::invalid_data(format_args!("{} cells of a scan belong to no row", cells.len())));
        }
        self.has_ended = !message.more_in_region.ok_or_else(|| Error::other("the server has closed the cursor"))?;
        if self.has_ended {
            rows.append(&mut self.parts);
        }
        Ok(())
    }
}

/// What every request of a scan says.
fn request() -> ScanRequest {
    ScanRequest {
        most_rows: i32::MAX as u32,
        takes_partial_rows: true,
        takes_heartbeats: true,
        ..ScanRequest::default()
    }
}

fn row_of(part: &Cells) -> &[u8] {
    part.iter().next().map_or(&[], |cell| cell.row)
}

fn worth_a_retry(error: Error) -> Error {
    if error.remote().is_some_and(|remote| LOST_CURSOR.contains(&remote.class())) { Error::other(error) } else { error }
}
