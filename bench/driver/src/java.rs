//! Hadoop 3.5.0's own `RPCCallBenchmark`, as the client and perhaps the server.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};
use harness::order::{Metric, Role, Sample, Threads};
use harness::process::Process;
use hrpc_interop::{Peer, Process as Child, Run, free_port};

use crate::trial::{Pace, Program};

pub const MESSAGE: usize = 1024;
pub const CONNECTIONS: usize = 64;

const RELEASE: &str = "hadoop-3.5.0";
/// As many as a NameNode has by default.
const HANDLERS: usize = 10;
/// The JIT compiler gets this many times a trial's time to settle.
const WARM_UP: u32 = 30;
/// The client prints this once a second.
const PROGRESS: &str = "Calls per second: ";

pub enum Java {
    BothSides,
    /// Against this server.
    ClientOnly(Program),
}

impl Java {
    /// Gives the samples of all rounds, a second each, as one JVM has to serve for them all.
    pub fn run(&self, pace: Pace) -> Result<Vec<Sample>> {
        let (server, address) = match self {
            Self::BothSides => serve()?,
            Self::ClientOnly(server) => server.serve(Threads::Default, Role::Serve { handlers: None })?,
        };
        let warm_up = (pace.time * WARM_UP).as_secs().max(1) as usize;
        // It outlasts the last sample, so that it is there to be asked for its CPU time.
        let seconds = warm_up + pace.rounds + 60;
        let mut client = benchmark(address, [("-c", CONNECTIONS), ("-m", MESSAGE), ("-t", seconds)])?;
        (0..warm_up).for_each(|_| _ = client.wait_for(PROGRESS));
        (0..pace.rounds).map(|_| next_second(&mut client, Process(server.id()))).collect()
    }
}

/// Takes the CPU time of whole processes: the benchmark's own figure leaves out a server's readers and its GC.
fn next_second(running: &mut Child, server: Process) -> Result<Sample> {
    let client = Process(running.id());
    let (client_before, server_before, start) = (client.cpu()?, server.cpu()?, Instant::now());
    let rate: f64 = running.wait_for(PROGRESS).parse()?;
    ensure!(rate > 0.0, "Java's client made no call in a whole second");
    let calls = rate * start.elapsed().as_secs_f64();
    let per_call = |cpu: Duration| cpu.as_secs_f64() * 1e6 / calls;
    Ok(Sample::from([
        (Metric::Rate, rate),
        (Metric::ClientCpu, per_call(client.cpu()? - client_before)),
        (Metric::ServerCpu, per_call(server.cpu()? - server_before)),
        (Metric::ClientMemory, client.peak_mib()?),
        (Metric::ServerMemory, server.peak_mib()?),
    ]))
}

fn serve() -> Result<(Child, SocketAddr)> {
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
    let server = benchmark(address, [("-s", HANDLERS)])?;
    // It prints nothing when it is ready.
    let start = Instant::now();
    while TcpStream::connect(address).is_err() {
        assert!(start.elapsed() < Duration::from_secs(120), "Java's server did not start");
        thread::sleep(Duration::from_millis(100));
    }
    Ok((server, address))
}

/// Not through `Peer::java`, whose flags trade a JVM's speed for a quick start.
fn benchmark<const N: usize>(address: SocketAddr, options: [(&str, usize); N]) -> Result<Child> {
    let settings = crate::bench_folder().join("../interop/java").join(RELEASE);
    let class_path = env::join_paths([settings, Peer::new(RELEASE, &[]).jars().join("*")])?;
    let mut java = Command::new("java");
    java.arg("-Djava.net.preferIPv4Stack=true").arg("-cp").arg(class_path);
    java.args(["org.apache.hadoop.ipc.RPCCallBenchmark", "-e", "protobuf"]);
    java.args(["-h", &address.ip().to_string(), "-p", &address.port().to_string()]);
    for (option, value) in options {
        java.args([option, &value.to_string()]);
    }
    Ok(java.start())
}
