//! Runs the contestants against each other, and writes a table and a chart.

mod build_time;
mod chart;
mod hbase;
mod java;
mod plan;
mod polite_java;
mod relay;
mod results;
mod table;
mod trial;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};

use plan::{Heat, Row};
use trial::{Pace, Trial};

/// Measures hrpc beside tarpc, tonic, volo-thrift and Hadoop. It fails on a wrong reply, never on a timing.
#[derive(Parser)]
#[command(name = "bench/run")]
struct Options {
    /// The rows to run [default: all]
    #[arg(value_parser = row_names())]
    rows: Vec<String>,
    /// Only these contestants, such as `msgpack,tarpc`
    #[arg(long, short, value_delimiter = ',')]
    contestants: Vec<String>,
    /// Only this placement
    #[arg(long, short, value_parser = [plan::PINNED, plan::DEFAULT])]
    placement: Option<String>,
    /// Seconds to measure in each trial
    #[arg(long, short, default_value = "0.6", value_parser = seconds)]
    time: Duration,
    /// Trials of each contestant [default: 9 in most rows with peers, fewer in the others]
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// Run each trial once, for a moment, to see that it works. Leaves out the rows that are slow even then, unless they are named
    #[arg(long, conflicts_with_all = ["time", "rounds"])]
    smoke: bool,
    /// Leave out the build of the last release
    #[arg(long)]
    no_release: bool,
    /// The folder for results.md and chart.svg [default: bench/target/results]
    #[arg(long, short)]
    out: Option<PathBuf>,
}

fn row_names() -> PossibleValuesParser {
    plan::rows().iter().map(|row| PossibleValue::new(row.name).help(row.title)).collect::<Vec<_>>().into()
}

fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(time >= Duration::from_millis(10), "the least is 0.01");
    Ok(time)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let time = if options.smoke { Duration::from_millis(50) } else { options.time };
    let mut rows = options.chosen_rows()?;
    let start = Instant::now();
    for row in &mut rows {
        let rounds = if options.smoke { 1 } else { options.rounds.map_or(row.rounds, usize::from) };
        for heat in &mut row.heats {
            eprintln!("[{:.0?}] {}: {}", start.elapsed(), row.name, heat.name);
            run_heat(heat, Pace { time, rounds }).with_context(|| format!("in row `{}`, {}", row.name, heat.name))?;
        }
    }
    let out = options.out.map_or_else(|| target_folder().map(|target| target.join("results")), Ok)?;
    let table = table::markdown(&rows, time, options.smoke)?;
    print!("{table}");
    fs::create_dir_all(&out).with_context(|| format!("cannot make {}", out.display()))?;
    fs::write(out.join("results.md"), table)?;
    fs::write(out.join("chart.svg"), chart::svg(&rows)?)?;
    eprintln!("wrote results.md and chart.svg in {}", out.display());
    Ok(())
}

impl Options {
    fn chosen_rows(&self) -> Result<Vec<Row>> {
        let mut rows = plan::rows();
        let entries = rows.iter().flat_map(|row| &row.heats).flat_map(|heat| &heat.entries);
        let known: std::collections::BTreeSet<_> = entries.map(|entry| entry.contestant).collect();
        for name in &self.contestants {
            ensure!(known.contains(name.as_str()), "there is no contestant `{name}`, only {known:?}");
        }
        let unwanted = |placement: &str| self.placement.as_ref().is_some_and(|wanted| wanted != placement);
        rows.retain_mut(|row| {
            row.heats.retain_mut(|heat| {
                let chosen = |name| self.contestants.is_empty() || self.contestants.iter().any(|chosen| chosen == name);
                heat.entries.retain(|entry| chosen(entry.contestant));
                if !self.no_release {
                    heat.add_release();
                }
                !heat.entries.is_empty() && !heat.placement.is_some_and(unwanted)
            });
            let by_default = self.rows.is_empty() && !(self.smoke && row.is_slow);
            !row.heats.is_empty() && (by_default || self.rows.iter().any(|name| name == row.name))
        });
        ensure!(!rows.is_empty(), "those contestants are in none of those rows");
        Ok(rows)
    }
}

/// Takes the entries in turn, and each round starts with another, so that a drifting machine treats all alike.
fn run_heat(heat: &mut Heat, pace: Pace) -> Result<()> {
    let count = heat.entries.len();
    for round in 0..pace.rounds {
        for turn in 0..count {
            let entry = &mut heat.entries[(round + turn) % count];
            let samples = match &entry.trial {
                Trial::Calls(calls) => calls.run(pace.time).map(|sample| vec![sample]),
                Trial::Streams(streams) => streams.run(pace.time).map(|sample| vec![sample]),
                Trial::Build(build) => build.run().map(|sample| vec![sample]),
                Trial::Scan(scan) => scan.run(pace.time).map(|sample| vec![sample]),
                Trial::Java(java) if round == 0 => java.run(pace),
                Trial::PoliteJava(java) if round == 0 => java.run(pace),
                Trial::Java(_) | Trial::PoliteJava(_) => continue,
            };
            entry.samples.extend(samples.with_context(|| entry.name.clone())?);
        }
    }
    for entry in &mut heat.entries {
        if let Trial::Scan(scan) = &mut entry.trial {
            scan.stop();
        }
    }
    Ok(())
}

/// The folder of the benchmark's sources.
fn bench_folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the driver is in a folder of the benchmark")
}

fn target_folder() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("the driver is not where Cargo put it")?.to_owned())
}
