//! One trial: a fresh server and a fresh client, each in its own process.

use std::env;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use harness::order::{Calling, LISTENING, Load, MEASURED, Order, Role, Sample, Threads};
use harness::process::Process;
use hrpc_interop::{Process as Child, Run};

use crate::build_time::Build;
use crate::hbase::Scan;
use crate::java::Java;
use crate::plan;

pub enum Trial {
    Calls(Calls),
    Java(Java),
    Scan(Scan),
    Build(Build),
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub time: Duration,
    pub rounds: usize,
}

pub struct Calls {
    pub contestant: &'static str,
    pub server: Threads,
    pub client: Threads,
    pub load: Load,
}

impl Calls {
    pub fn run(&self, time: Duration) -> Result<Sample> {
        let (server, address) = serve(self.contestant, self.server)?;
        let calling = Calling { address, server: Process(server.id()), load: self.load, time };
        let client = start(self.contestant, self.client, Role::Call(calling))?;
        Ok(serde_json::from_str(&client.limit(time * 4 + Duration::from_secs(180)).wait_for(MEASURED))?)
    }
}

/// Starts a server, which ends when it is dropped.
pub fn serve(contestant: &str, threads: Threads) -> Result<(Child, SocketAddr)> {
    let mut server = start(contestant, threads, Role::Serve)?;
    let address = server.wait_for(LISTENING).parse()?;
    Ok((server, address))
}

fn start(contestant: &str, threads: Threads, role: Role) -> Result<Child> {
    let program = env::current_exe()?.with_file_name(format!("bench-{}", plan::program(contestant)));
    let order = Order { variant: contestant.to_owned(), threads, role };
    Ok(Command::new(program).arg(serde_json::to_string(&order)?).start())
}
