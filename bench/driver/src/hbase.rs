//! A whole scan of a table of HBase 2.6.4, by the `hbase` example's client and by Java's, on one cluster.

use std::cell::RefCell;
use std::env;
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use harness::order::{Metric, Sample};
use harness::process::Process;
use hrpc_interop::hbase2::{Program, java};

const ROWS: usize = 100_000;
const VALUE: usize = 200;
/// The JIT compilers of the cluster and of Java's client get this many times a trial's time to settle.
const WARM_UP: u32 = 30;

/// One client. It and the cluster start with its first trial, and last for all.
pub struct Scan {
    is_java: bool,
    cluster: Rc<RefCell<Option<Program>>>,
    client: RefCell<Option<Program>>,
}

impl Scan {
    /// Java's client and ours.
    pub fn both() -> [Self; 2] {
        let cluster = Rc::default();
        [true, false].map(|is_java| Self { is_java, cluster: Rc::clone(&cluster), client: RefCell::default() })
    }

    pub fn run(&self, time: Duration) -> Result<Sample> {
        let (mut cluster, mut client) = (self.cluster.borrow_mut(), self.client.borrow_mut());
        let cluster = cluster.get_or_insert_with(start_cluster);
        let client = match &mut *client {
            Some(client) => client,
            None => {
                let client = client.insert(self.start_client(&cluster.ask("master"))?);
                scan_for(client, time * WARM_UP)?;
                client
            }
        };
        let process = Process(client.id());
        let (cpu_before, start) = (process.cpu()?, Instant::now());
        let rows = scan_for(client, time)? as f64;
        Ok(Sample::from([
            (Metric::Rows, rows / start.elapsed().as_secs_f64()),
            (Metric::ClientCpuPerRow, (process.cpu()? - cpu_before).as_secs_f64() * 1e9 / rows),
            (Metric::ClientMemory, process.peak_mib()?),
        ]))
    }

    /// Ends the JVMs, which would take from the rows that follow.
    pub fn stop(&mut self) {
        self.client.take();
        self.cluster.take();
    }

    fn start_client(&self, master: &str) -> Result<Program> {
        Ok(if self.is_java {
            Program::start(fast_java(), &["demo.TableClient", master])
        } else {
            Program::start(Command::new(env::current_exe()?.with_file_name("bench-hbase")), &[master])
        })
    }
}

fn start_cluster() -> Program {
    let mut cluster = Program::cluster(fast_java(), &[]);
    cluster.ask("create rows 025000 050000 075000");
    cluster.ask(&format!("fill rows {ROWS} 1 {VALUE}"));
    cluster
}

/// Scans again and again until `time` has passed, and gives the number of rows.
fn scan_for(client: &mut Program, time: Duration) -> Result<usize> {
    let (start, mut rows) = (Instant::now(), 0);
    while rows == 0 || start.elapsed() < time {
        let counts = client.ask("count rows");
        ensure!(counts == format!("{ROWS} {}", ROWS * VALUE), "the scan gave these cells and bytes: {counts}");
        rows += ROWS;
    }
    Ok(rows)
}

/// Undoes the flags that trade a JVM's speed for a quick start.
fn fast_java() -> Command {
    let mut java = java();
    java.args(["-XX:TieredStopAtLevel=4", "-XX:-UseSerialGC"]);
    java
}
