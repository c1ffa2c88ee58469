//! The client of the `hbase` example, answering the commands of Java's `demo.TableClient`.

#[expect(dead_code, reason = "only its scan is measured")]
#[path = "../../../../examples/hbase/v2/mod.rs"]
mod example;

use anyhow::{Context, Result};
use example::catalog::Catalog;
use example::scanner::Scanner;
use example::table::Table;
use hrpc::{Client, Dialect};

#[tokio::main]
async fn main() -> Result<()> {
    let address = std::env::args().nth(1).context("a contestant takes its orders from the driver: use bench/run")?;
    let catalog = Catalog::connect(Client::builder().dialect(Dialect::HBASE_2).build(), &address).await?;
    for command in std::io::stdin().lines() {
        let command = command?;
        let table = command.strip_prefix("count ").context("the one command is `count TABLE`")?;
        let (mut scanner, mut cells, mut bytes) = (Scanner::new(Table::new(&catalog, table)), 0, 0);
        while let Some(rows) = scanner.next().await? {
            for cell in rows.iter().flatten() {
                (cells, bytes) = (cells + 1, bytes + cell.value.len());
            }
        }
        println!("answer: {cells} {bytes}");
    }
    Ok(())
}
