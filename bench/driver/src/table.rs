//! The results as Markdown.

use std::fmt::Write;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;

use crate::plan::{Entry, Row};
use crate::results::{Spread, figure};

pub fn markdown(rows: &[Row], time: Duration, smoke: bool) -> Result<String> {
    let mut text = String::new();
    if smoke {
        text += "**A smoke run: these figures mean nothing.**\n\n";
    }
    writeln!(text, "{}. Trials of {time:?}. Each figure is a median, with the range of its trials.", setting()?)?;
    targets(&mut text, rows)?;
    beside_release(&mut text, rows)?;
    for row in rows {
        figures(&mut text, row)?;
    }
    Ok(text)
}

fn setting() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let lock = fs::read_to_string(crate::bench_folder().join("Cargo.lock"))?;
    let version = |name| {
        let (_, rest) = lock.split_once(&format!("name = \"{name}\"\nversion = \""))?;
        Some(format!("{name} {}", rest.split_once('"')?.0))
    };
    let versions: Vec<_> = ["tokio", "tarpc", "tonic", "volo-thrift"].into_iter().filter_map(version).collect();
    let (cores, model) = (thread::available_parallelism()?, model.unwrap_or(std::env::consts::ARCH));
    Ok(format!("{cores} cores of {model}; {}", versions.join(", ")))
}

fn targets(text: &mut String, rows: &[Row]) -> Result<()> {
    let mut lines = String::new();
    for (row, heat) in rows.iter().flat_map(|row| row.heats.iter().map(move |heat| (row, heat))) {
        for verdict in heat.targets.iter().filter_map(|target| target.judge(heat)) {
            let met = if verdict.met { "yes" } else { "**no**" };
            writeln!(lines, "| `{}`, {} | {} | {} | {met} |", row.name, heat.name, verdict.aim, verdict.reached)?;
        }
    }
    if !lines.is_empty() {
        write!(text, "\n### Targets\n\n| Row | Target | Reached | Met |\n|---|---|--:|---|\n{lines}")?;
    }
    Ok(())
}

fn beside_release(text: &mut String, rows: &[Row]) -> Result<()> {
    let mut lines = String::new();
    for (row, heat) in rows.iter().flat_map(|row| row.heats.iter().map(move |heat| (row, heat))) {
        for entry in &heat.entries {
            let released = heat.entries.iter().find(|other| other.release_of.as_ref() == Some(&entry.name));
            let Some(released) = released else { continue };
            let spread = |entry| Spread::of(entry, row.headline);
            let ratio = Spread::of_ratio(entry, released, row.headline);
            let (Some(now), Some(then), Some(ratio)) = (spread(entry), spread(released), ratio) else { continue };
            let worse = if now.is_worse_than(then, row.headline) { "**yes**" } else { "no" };
            let (figure, ratio) = (row.headline.heading(), ratio.median);
            writeln!(lines, "| `{}`, {} | {} | {figure} | {ratio:.2}× | {worse} |", row.name, heat.name, entry.name)?;
        }
    }
    if !lines.is_empty() {
        let headings = "| Row | | Figure | Over the release's | Worse beyond noise |\n|---|---|---|--:|---|";
        write!(text, "\n### Beside the last release\n\n{headings}\n{lines}")?;
    }
    Ok(())
}

fn figures(text: &mut String, row: &Row) -> Result<()> {
    let entries = || row.heats.iter().flat_map(|heat| heat.entries.iter().map(move |entry| (heat, entry)));
    let measured = |metric: &_| entries().any(|(_, entry)| Spread::of(entry, *metric).is_some());
    let columns: Vec<_> = row.columns.iter().copied().filter(measured).collect();
    let headings: String = columns.iter().map(|metric| format!(" {} |", metric.heading())).collect();
    let trials = entries().map(|(_, entry)| entry.samples.len()).min().unwrap_or(0);
    writeln!(text, "\n### {}\n\nRow `{}`; trials of each: {trials}.\n", row.title, row.name)?;
    writeln!(text, "| | |{headings}\n|---|---|{}", "--:|".repeat(columns.len()))?;
    for (heat, entry @ Entry { name, .. }) in entries() {
        let cells: String = columns.iter().map(|&metric| format!(" {} |", cell(Spread::of(entry, metric)))).collect();
        writeln!(text, "| {} | {name} |{cells}", heat.name)?;
    }
    Ok(())
}

fn cell(spread: Option<Spread>) -> String {
    let Some(Spread { least, median, most }) = spread else { return String::new() };
    match [least, median, most].map(figure) {
        [least, median, most] if least == most => median,
        [least, median, most] => format!("{median} ({least}–{most})"),
    }
}
