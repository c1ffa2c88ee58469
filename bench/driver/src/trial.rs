//! One trial: a fresh server and a fresh client, each in its own process.

use std::env;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use harness::order::{Calling, Flow, LISTENING, Load, MEASURED, Order, Role, Sample, Threads};
use harness::process::Process;
use harness::work::polite;
use hrpc_interop::{Process as Child, Run};

use crate::build_time::{Build, Library};
use crate::hbase::Scan;
use crate::java::Java;
use crate::polite_java::PoliteJava;
use crate::{plan, relay};

pub enum Trial {
    Calls(Calls),
    Streams(Streams),
    Java(Java),
    PoliteJava(PoliteJava),
    Scan(Scan),
    Build(Build),
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub time: Duration,
    pub rounds: usize,
}

/// What plays a contestant.
#[derive(Clone, Copy)]
pub struct Program {
    contestant: &'static str,
    /// It is hrpc's, built against the last release.
    is_released: bool,
}

#[derive(Clone, Copy)]
pub struct Calls {
    pub program: Program,
    pub server: Threads,
    pub client: Threads,
    pub load: Load,
}

pub struct Streams {
    pub program: Program,
    pub server: Threads,
    pub client: Threads,
    pub flow: Flow,
    /// What a relay between the two adds.
    pub round_trip: Option<Duration>,
}

impl Trial {
    /// The same with the last release, if it is a trial of hrpc that the release can run.
    pub fn released(&self) -> Option<Self> {
        match *self {
            Self::Calls(calls) => Some(Self::Calls(Calls { program: calls.program.released()?, ..calls })),
            Self::Java(Java::ClientOnly(server)) => Some(Self::Java(Java::ClientOnly(server.released()?))),
            Self::Build(Build { library: Library::Hrpc, command }) => {
                Some(Self::Build(Build { library: Library::ReleasedHrpc, command }))
            }
            _ => None,
        }
    }
}

impl Calls {
    pub fn run(&self, time: Duration) -> Result<Sample> {
        let handlers = matches!(self.load, Load::PoliteUser).then_some(polite::HANDLERS);
        let (server, address) = self.program.serve(self.server, Role::Serve { handlers })?;
        let calling = Calling { address, server: Process(server.id()), load: self.load, time };
        self.program.measure(self.client, Role::Call(calling), time)
    }
}

impl Streams {
    pub fn run(&self, mut time: Duration) -> Result<Sample> {
        let (server, mut address) = self.program.serve(self.server, Role::ServeStreams)?;
        if let Some(round_trip) = self.round_trip {
            address = relay::start(address, round_trip)?;
            // A window needs some round trips to grow.
            time *= 4;
        }
        let calling = Calling { address, server: Process(server.id()), load: self.flow, time };
        self.program.measure(self.client, Role::Stream(calling), time)
    }
}

impl Program {
    pub fn of(contestant: &'static str) -> Self {
        Self { contestant, is_released: false }
    }

    /// Starts a server, which ends when it is dropped.
    pub fn serve(self, threads: Threads, role: Role) -> Result<(Child, SocketAddr)> {
        let mut server = self.start(threads, role)?;
        let address = server.wait_for(LISTENING).parse()?;
        Ok((server, address))
    }

    fn released(self) -> Option<Self> {
        plan::is_in_release(self.contestant).then_some(Self { is_released: true, ..self })
    }

    fn measure(self, threads: Threads, role: Role, time: Duration) -> Result<Sample> {
        let mut client = self.start(threads, role)?.limit(time * 4 + Duration::from_secs(180));
        Ok(serde_json::from_str(&client.wait_for(MEASURED))?)
    }

    fn start(self, threads: Threads, role: Role) -> Result<Child> {
        let name = if self.is_released { "released" } else { plan::program(self.contestant) };
        let program = env::current_exe()?.with_file_name(format!("bench-{name}"));
        let order = Order { variant: self.contestant.to_owned(), threads, role };
        Ok(Command::new(program).arg(serde_json::to_string(&order)?).start())
    }
}
