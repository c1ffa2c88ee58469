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
                self.start = last_row(&rows).map(|row| [row, b"\0"].concat().into());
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

    /// Reads on until a row is whole or the region ends.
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
        let WithCells { message: ScanResponse { cells_per_result, is_partial, more_in_region, .. }, mut cells, .. } =
            reply;
        self.has_ended = !more_in_region.ok_or_else(|| Error::other("the server has closed the cursor"))?;
        let unfinished = cells_per_result.iter().zip(is_partial).rev().take_while(|it| it.1 && !self.has_ended);
        let unfinished: usize = unfinished.map(|(&count, _)| count as usize).sum();
        let whole = cells.split_to(cells.len().saturating_sub(unfinished))?;
        // The server may find out only now that the row of the last reply had ended with it.
        let is_next_row = !cells.is_empty() && last_row(&self.parts) != cells.iter().next().map(|cell| cell.row);
        if !whole.is_empty() || is_next_row || self.has_ended {
            rows.append(&mut self.parts);
        }
        rows.extend(Some(whole).filter(|whole| !whole.is_empty()));
        self.parts.extend(Some(cells).filter(|part| !part.is_empty()));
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

fn last_row(blocks: &[Cells]) -> Option<&[u8]> {
    blocks.last()?.iter().last().map(|cell| cell.row)
}

fn worth_a_retry(error: Error) -> Error {
    if error.remote().is_some_and(|remote| LOST_CURSOR.contains(&remote.class())) { Error::other(error) } else { error }
}
