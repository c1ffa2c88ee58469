//! A polite and a heavy user of Hadoop 3.5.0's client, against hrpc or against Java's `FairCallQueue`.

use std::time::Duration;

use anyhow::{Result, bail};
use harness::order::{LISTENING, MEASURED, Role, Sample, Threads};
use harness::work::polite;
use hrpc_interop::{Peer, Process as Child, Run, free_port};

use crate::trial::{Pace, Program};

const HADOOP: Peer = Peer::new("hadoop-3.5.0", &["fairness"]);
/// The `DecayRpcScheduler` ranks its users anew every five seconds.
const WARM_UP: Duration = Duration::from_secs(6);

/// The server.
pub enum PoliteJava {
    FairCallQueue,
    Hrpc,
}

impl PoliteJava {
    /// Gives the samples of all rounds, as one JVM has to serve for them all.
    pub fn run(&self, pace: Pace) -> Result<Vec<Sample>> {
        let (_server, address) = match self {
            Self::Hrpc => {
                Program::of("v9").serve(Threads::Default, Role::Serve { handlers: Some(polite::HANDLERS) })?
            }
            Self::FairCallQueue => {
                let mut server = java("demo.FairServer", &[free_port().into(), polite::HANDLERS]);
                let address = server.wait_for(LISTENING).parse()?;
                (server, address)
            }
        };
        let [method, warm_up, time] = [polite::METHOD, WARM_UP, pace.time * 2].map(|time| time.as_millis() as usize);
        let arguments =
            [address.port().into(), polite::HEAVY_CONNECTIONS, polite::HEAVY_CALLERS, method, warm_up, time];
        let mut client = java("demo.TwoUsers", &arguments);
        let mut round = || {
            let line = client.wait_for(MEASURED);
            let figures = line.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
            let [alone, beside, rate] = figures[..] else { bail!("Java's client printed `{line}`") };
            Ok(polite::sample(alone, beside, rate))
        };
        (0..pace.rounds).map(|_| round()).collect()
    }
}

fn java(class: &str, arguments: &[usize]) -> Child {
    HADOOP.java().arg(class).args(arguments.iter().map(usize::to_string)).start()
}
