//! A small HBase client: puts, gets and scans against an unmodified HBase 2, 0.90 or 0.20.
//!
//! ```text
//! cargo run --example hbase -- --release 2 HOST:PORT put TABLE ROW FAMILY:QUALIFIER VALUE
//! cargo run --example hbase -- --release 2 HOST:PORT get TABLE ROW
//! cargo run --example hbase -- --release 2 HOST:PORT scan TABLE
//! ```
//!
//! `v2` is the client for HBase 2. For the older releases, `java` declares the protocol and its classes, `catalog` finds
//! regions, and `table` follows them as they move.

mod catalog;
mod java;
mod table;
mod v2;

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Duration;

use catalog::Catalog;
use clap::{Parser, Subcommand, ValueEnum};
use hrpc::cells::{Cell, Cells};
use hrpc::{CallOptions, Client, Dialect, HadoopConf};
use java::{KeyValue, Row, V0_20, V0_90};
use table::Table;

/// Puts, gets and scans against HBase. Prints one cell a line, as ROW FAMILY:QUALIFIER VALUE.
#[derive(Parser)]
struct Arguments {
    /// The release of the cluster
    #[arg(long)]
    release: Release,
    /// Report each region that is looked up, on standard error
    #[arg(long, short)]
    verbose: bool,
    /// Any master or region server. Before release 2, the region server that holds -ROOT-
    #[arg(value_name = "HOST:PORT")]
    address: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Copy, ValueEnum)]
enum Release {
    #[value(name = "2")]
    V2,
    #[value(name = "0.20")]
    V0_20,
    #[value(name = "0.90")]
    V0_90,
}

#[derive(Subcommand)]
enum Command {
    /// Store one cell
    Put {
        table: String,
        row: String,
        #[arg(value_name = "FAMILY:QUALIFIER", value_parser = column)]
        column: (String, String),
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Print the cells of one row
    Get { table: String, row: String },
    /// Print the cells of every row
    Scan { table: String },
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match arguments.release {
        Release::V2 => run(arguments).await,
        Release::V0_20 => run_early::<V0_20>(Dialect::HBASE_0_20, arguments).await,
        Release::V0_90 => run_early::<V0_90>(Dialect::HBASE_0_90, arguments).await,
    };
    match outcome {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("hbase: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

async fn run(arguments: Arguments) -> io::Result<()> {
    use v2::{catalog::Catalog, scanner::Scanner, table::Table};

    // The cluster's security is in the hbase-site.xml of HBASE_CONF_DIR.
    let client = HadoopConf::from_hbase_env()?.hbase_client_builder()?.build();
    let hint = "check --release and HBASE_CONF_DIR, and that this is a master or a region server";
    let catalog = Catalog::connect(client, &arguments.address).await;
    let mut catalog = catalog.map_err(|error| io::Error::other(format!("{error}\n{hint}")))?;
    if arguments.verbose {
        catalog.on_lookup = Box::new(|region| report(&region.name, region.address.as_bytes()));
    }
    match arguments.command {
        Command::Put { table, row, column: (family, qualifier), value } => {
            let cell = Cell::new(row.as_bytes(), family.as_bytes(), qualifier.as_bytes(), value.as_bytes());
            Table::new(&catalog, &table).put(cell).await?;
        }
        Command::Get { table, row } => print_blocks(&[Table::new(&catalog, &table).get(row.as_bytes()).await?])?,
        Command::Scan { table } => {
            let mut scanner = Scanner::new(Table::new(&catalog, &table));
            while let Some(rows) = scanner.next().await? {
                print_blocks(&rows)?;
            }
        }
    }
    Ok(())
}

async fn run_early<const V: i64>(dialect: Dialect, arguments: Arguments) -> io::Result<()> {
    let connecting = Catalog::<V>::connect(Client::builder().dialect(dialect).build(), &arguments.address);
    // A 0.20 server meets a call of 0.90 with silence.
    let catalog = CallOptions::new().timeout(Duration::from_secs(15)).scope(connecting).await;
    let hint = "check --release, and that this is the region server that holds -ROOT-";
    let mut catalog = catalog.map_err(|error| io::Error::other(format!("{error}\n{hint}")))?;
    if arguments.verbose {
        catalog.on_lookup = Box::new(|region| report(&region.info.name, &region.address));
    }
    match arguments.command {
        Command::Put { table, row, column: (family, qualifier), value } => {
            let cell = KeyValue::new(row.as_bytes(), family.as_bytes(), qualifier.as_bytes(), value.as_bytes());
            Table::new(&catalog, &table).put(cell).await?;
        }
        Command::Get { table, row } => print_row(Table::new(&catalog, &table).get(row.as_bytes()).await?)?,
        Command::Scan { table } => {
            let mut scanner = Table::new(&catalog, &table).scan();
            while let Some(rows) = scanner.next().await? {
                rows.into_iter().try_for_each(print_row)?;
            }
        }
    }
    Ok(())
}

fn column(text: &str) -> Result<(String, String), &'static str> {
    let (family, qualifier) = text.split_once(':').ok_or("a column is FAMILY:QUALIFIER")?;
    Ok((family.to_owned(), qualifier.to_owned()))
}

fn report(region: &[u8], address: &[u8]) {
    eprintln!("found {} at {}", Shown(region), Shown(address));
}

fn print_blocks(blocks: &[Cells]) -> io::Result<()> {
    print(blocks.iter().flatten())
}

fn print_row<const V: i64>(Row(mut cells): Row<V>) -> io::Result<()> {
    cells.sort_by(|a, b| (&a.family, &a.qualifier).cmp(&(&b.family, &b.qualifier)));
    print(cells.iter().map(|cell| Cell::new(&cell.row, &cell.family, &cell.qualifier, &cell.value)))
}

fn print<'a>(cells: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    for Cell { row, family, qualifier, value, .. } in cells {
        writeln!(output, "{} {}:{} {}", Shown(row), Shown(family), Shown(qualifier), Shown(value))?;
    }
    output.flush()
}

/// Bytes on one line: letters and printable ASCII as they are, and any other byte as `\xNN`.
struct Shown<'a>(&'a [u8]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |f: &mut fmt::Formatter<'_>, bytes: &[u8]| bytes.iter().try_for_each(|b| write!(f, "\\x{b:02X}"));
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if character.is_alphanumeric() || matches!(character, ' '..='~' if character != '\\') {
                    write!(f, "{character}")?;
                } else {
                    escape(f, character.encode_utf8(&mut [0; 4]).as_bytes())?;
                }
            }
            escape(f, chunk.invalid())?;
        }
        Ok(())
    }
}
