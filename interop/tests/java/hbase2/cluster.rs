//! A real cluster without security.

use std::process::Command;

use hrpc::cells::Cell;
use hrpc::{ErrorKind, Result};
use hrpc_interop::hbase2::{PEER, Program, java};
use hrpc_interop::{Run, example, hrpc_command};

use super::assert_fails;
use super::example::catalog::Catalog;
use super::example::scanner::Scanner;
use super::example::table::Table;
use super::protocol::alice;

#[tokio::test(flavor = "multi_thread")]
async fn the_example_works_on_a_cluster_whose_regions_move() {
    let mut cluster = Program::cluster(java(), &[]);
    the_example_and_java_read_each_others_rows(&mut cluster, &example("hbase"));
    the_command_probes_and_calls(&mut cluster);
    let catalog = Catalog::connect(alice().build(), &cluster.ask("master")).await.unwrap();
    a_move_names_the_new_server(&mut cluster, &catalog).await;
    a_scan_is_exact_through_moves_splits_and_lost_scanners(&mut cluster, &catalog).await;
    a_row_in_parts_comes_whole_and_once(&mut cluster, &catalog).await;
    a_masters_service_is_not_on_a_region_server(&mut cluster).await;
}

/// `program` is the example, with whatever environment it needs.
pub(super) fn the_example_and_java_read_each_others_rows(cluster: &mut Program, program: &Command) {
    cluster.ask("create ns:t b");
    let addresses = [cluster.ask("master"), cluster.ask("where ns:t")];
    let run = |address: &str, words: &[&str]| {
        let mut hbase = Command::new(program.get_program());
        hbase.envs(program.get_envs().filter_map(|(key, value)| Some((key, value?))));
        hbase.args(["--release", "2", address]).args(words).run()
    };
    let hbase = |words: &[&str]| run(&addresses[0], words);

    assert_eq!(hbase(&["scan", "ns:t"]).success(), "");
    for [row, column, value] in [["b", "f:y", "old"], ["b", "f:y", "né 2"], ["b", "f:", "-1"], ["a,1", "f:p:q", ""]] {
        assert_eq!(hbase(&["put", "ns:t", row, column, value]).success(), "");
    }
    cluster.ask("put ns:t c q java");
    let cells = "a,1 f:p:q \nb f: -1\nb f:y né 2\nc f:q java\n";
    assert_eq!(cluster.ask("scan ns:t").replace(';', "\n"), cells);
    for address in &addresses {
        assert_eq!(run(address, &["scan", "ns:t"]).success(), cells);
    }
    assert_eq!(hbase(&["get", "ns:t", "b"]).success(), "b f: -1\nb f:y né 2\n");
    assert_eq!(hbase(&["get", "ns:t", "absent"]).success(), "");
    assert_eq!(hbase(&["get", "hbase:meta", "ns:t"]).success(), "ns:t table:state \\x08\\x00\n");

    // A second attempt would look the region up again.
    let refused = hbase(&["--verbose", "put", "ns:t", "r", "absent:q", "v"]).failure();
    assert_eq!(refused.matches("found ns:t,").count(), 1, "{refused}");
    assert!(refused.contains("hbase: org.apache.hadoop.hbase.regionserver.NoSuchColumnFamilyException"), "{refused}");
    for table in ["a", "ns:s", "ns:tt", "t"] {
        let missing = format!("hbase: org.apache.hadoop.hbase.TableNotFoundException: {table}\n");
        assert_eq!(hbase(&["get", table, "r"]).failure(), missing);
    }
    cluster.ask("disable ns:t");
    assert!(hbase(&["scan", "ns:t"]).failure().contains("TableNotEnabledException: ns:t"));
}

fn the_command_probes_and_calls(cluster: &mut Program) {
    let report = hrpc_command().args(["probe", &cluster.ask("master")]).run().success();
    assert_eq!(report, "dialect: hbase-2 (HBase 2)\nauthentication: simple\n");
    the_command_reads_a_cell(&cluster.ask("where hbase:meta"), &[]);
}

/// Gets the state of the table `hbase:namespace` from the `server` that holds `hbase:meta`.
pub(super) fn the_command_reads_a_cell(server: &str, flags: &[&str]) {
    // JSON has bytes in Base64: these are `hbase:meta,,1`, `hbase:namespace` and, in the reply, `state`.
    let request = r#"{"region": {"type": "REGION_NAME", "value": "aGJhc2U6bWV0YSwsMQ=="}, "get": {"row": "aGJhc2U6bmFtZXNwYWNl"}}"#;
    let mut hrpc = hrpc_command();
    hrpc.args(["call", server, "ClientService.Get", request]).args(flags).arg("--jars");
    let reply = hrpc.arg(PEER.jars().join("hbase-protocol-shaded-2.6.4-hadoop3.jar")).run().success();
    assert!(reply.contains(r#""qualifier": "c3RhdGU=""#), "{reply}");
}

async fn a_move_names_the_new_server(cluster: &mut Program, catalog: &Catalog) {
    cluster.ask("create moving");
    let table = Table::new(catalog, "default:moving");
    table.put(Cell::new(b"r", b"f", b"q", b"before")).await.unwrap();
    let stale = catalog.locate("moving", b"r", None).await.unwrap();

    let new_server = cluster.ask("move moving");
    let error = stale.get(b"r").await.unwrap_err();
    assert_eq!((error.moved_to(), error.may_have_run()), (Some(&*new_server), false), "{error}");
    table.put(Cell::new(b"r", b"f", b"q", b"after")).await.unwrap();
    assert_eq!(cluster.ask("scan moving"), "r f:q after;");
    assert_eq!(catalog.locate("moving", b"r", None).await.unwrap().address, new_server);

    // A look-up finds `hbase:meta` gone from where it was.
    cluster.ask("move hbase:meta");
    cluster.ask("split moving m");
    assert_eq!(table.get(b"r").await.unwrap().iter().next().unwrap().value, b"after");
}

/// Scans a table that `fill` made, checks each cell, and calls `between` with the last row after each batch.
async fn scan(catalog: &Catalog, table: &str, [rows, columns, size]: [usize; 3], mut between: impl FnMut(&str)) {
    let mut expected = (0..rows).flat_map(|row| (0..columns).map(move |column| (format!("{row:06}"), column)));
    let mut scanner = Scanner::new(Table::new(catalog, table));
    while let Some(blocks) = scanner.next().await.unwrap() {
        let mut last = Default::default();
        for cell in blocks.iter().flatten() {
            last = expected.next().expect("there are too many cells");
            let (row, column) = &last;
            assert_eq!((cell.row, cell.qualifier), (row.as_bytes(), column.to_string().as_bytes()));
            assert!(cell.value.starts_with(row.as_bytes()) && cell.value.len() == size);
        }
        assert_eq!(last.1, columns - 1, "a batch ends within a row");
        between(&last.0);
    }
    assert_eq!(expected.next(), None);
}

async fn a_scan_is_exact_through_moves_splits_and_lost_scanners(cluster: &mut Program, catalog: &Catalog) {
    cluster.ask("create many 030000 060000 090000");
    cluster.ask("fill many 100000 1 200");
    let mut batches = 0;
    scan(catalog, "many", [100_000, 1, 200], |row| {
        batches += 1;
        match batches {
            2 => assert_eq!(cluster.ask("drop-scanners"), "1"),
            3 => drop(cluster.ask("split many 029000")),
            // A region that the scan has yet to reach, and whose place is not cached.
            4 => drop(cluster.ask("move many 095000")),
            _ => drop(cluster.ask(&format!("move many {row}"))),
        }
    })
    .await;
    assert!(batches > 10, "{batches}");

    // Now the regions move while calls are under way, and every cached place is suspect.
    std::thread::scope(|threads| {
        let mover = threads.spawn(|| {
            for row in ["000000", "040000", "070000", "095000"] {
                cluster.ask(&format!("move many {row}"));
            }
        });
        while !mover.is_finished() {
            hrpc::block_on(scan(catalog, "many", [100_000, 1, 200], |_| ()));
        }
    });
}

async fn a_row_in_parts_comes_whole_and_once(cluster: &mut Program, catalog: &Catalog) {
    // A reply ends after 2 MiB: within each second row of one table, and twice within each row of the other.
    for (table, shape @ [rows, columns, size]) in [("wide", [6, 7, 200_000]), ("wider", [2, 9, 600_000])] {
        cluster.ask(&format!("create {table}"));
        cluster.ask(&format!("fill {table} {rows} {columns} {size}"));
        scan(catalog, table, shape, |_| ()).await;
        scan(catalog, table, shape, |_| drop(cluster.ask("drop-scanners"))).await;
    }
}

#[derive(prost::Message)]
struct IsRunning {
    #[prost(bool, tag = 1)]
    is_running: bool,
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait MasterService {
    #[rpc(name = "IsMasterRunning")]
    async fn is_master_running(&self, request: ()) -> Result<IsRunning>;
}

async fn a_masters_service_is_not_on_a_region_server(cluster: &mut Program) {
    let client = alice().build();
    let ask = async |address: String| client.lazy_proxy::<dyn MasterService>(address).is_master_running(()).await;
    assert!(ask(cluster.ask("master")).await.unwrap().is_running);
    assert_fails(ask(cluster.ask("where moving")).await, ErrorKind::Disconnected, true, "only a master has");
}
