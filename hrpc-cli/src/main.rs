//! The `hrpc` command. `docs/cli.md` is its manual, and its flags, JSON and exit codes are promised for good.

mod browse;
mod call;
mod cluster;
mod descriptors;
mod dialect;
mod facts;
mod failure;
mod health;
mod import;
mod list;
mod options;
mod output;
mod probe;
mod target;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use hrpc::Result;

use crate::browse::Shown;
use crate::options::{Cli, Command};
use crate::target::Target;

fn main() -> ExitCode {
    let Cli { json, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            return failure::report(&failure::usage(first_paragraph(&error)), true);
        }
        Err(error) => error.exit(),
    };
    match hrpc::block_on(run(command, json)) {
        Ok(text) => output::print(&text, json),
        Err(error) => failure::report(&error, json),
    }
}

/// Gives what is to be printed.
async fn run(command: Command, json: bool) -> Result<String> {
    match command {
        Command::Probe { address, connection } => {
            let report = probe::run(&Target::new(&address, &connection, options::QUESTION_TIMEOUT)?).await?;
            Ok(if json { output::json_line(&report) } else { report.to_string() })
        }
        Command::List(list) if list.source.is_given() => {
            if list.protocol.is_some() {
                return Err(failure::usage("with --descriptors or --jars, list takes no address"));
            }
            // With no address before it, the name is the first word.
            Ok(match browse::run(&list.source, list.address.as_deref())? {
                Shown::Protocols(listing) if json => output::json_line(&listing),
                Shown::Protocols(listing) => listing.to_string(),
                Shown::Request(request) if json => output::json_line(&request),
                Shown::Request(request) => output::json_indented(&request),
            })
        }
        Command::List(list) => {
            let address = list.address.as_deref().expect("the address is required without descriptors");
            let target = Target::new(address, &list.connection, options::QUESTION_TIMEOUT)?.calling_as(&list.caller)?;
            let listing = list::run(&target, list.protocol.as_deref()).await?;
            Ok(if json { output::json_line(&listing) } else { listing.to_string() })
        }
        Command::Health(health) => {
            let target = Target::new(&health.address, &health.connection, options::QUESTION_TIMEOUT)?;
            health::run(&target.calling_as(&health.caller)?).await?;
            Ok(if json { output::json_line(&serde_json::json!({"serving": true})) } else { "serving\n".to_owned() })
        }
        Command::Call(call) => {
            let result = call::run(&call).await?;
            Ok(if json { result.line() } else { result.indented() })
        }
        Command::Import(import) => {
            let report = import::run(&import)?;
            Ok(if json { output::json_line(&report) } else { report.to_string() })
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hrpc", &mut script);
            Ok(String::from_utf8_lossy(&script).into_owned())
        }
    }
}

/// What is wrong, on one line and without the usage that follows.
fn first_paragraph(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim).take_while(|line| !line.is_empty());
    Vec::from_iter(lines).join(" ")
}
