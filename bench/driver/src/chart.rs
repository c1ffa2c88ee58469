//! The results as SVG: a panel of bars for each heat, and a line of panels for each row.

use std::fmt::{self, Write};

use harness::order::Metric;

use crate::plan::{Entry, Heat, Row};
use crate::results::{Spread, figure};

const MARGIN: usize = 16;
const LINE: usize = 20;
const PANEL: usize = 420;
/// Where the bars of a panel start, after their labels.
const AXIS: usize = 100;
const LONGEST_BAR: f64 = 250.0;

pub fn svg(rows: &[Row]) -> Result<String, fmt::Error> {
    let (mut body, mut y) = (String::new(), MARGIN + LINE);
    let any_charted = rows.iter().any(|row| row.charted);
    for row in rows.iter().filter(|row| row.charted || !any_charted) {
        let better = if row.headline.more_is_better() { "more" } else { "less" };
        let (title, unit) = (row.title, row.headline.heading());
        writeln!(
            body,
            r#"<text x="{MARGIN}" y="{y}"><tspan font-weight="bold">{title}</tspan>: {unit}, {better} is better</text>"#
        )?;
        let entries = row.heats.iter().flat_map(shown);
        let most = entries.filter_map(|entry| Spread::of(entry, row.headline)).fold(0.0, |most, it| it.most.max(most));
        for (column, heat) in row.heats.iter().enumerate() {
            writeln!(body, r#"<g transform="translate({} {})">"#, MARGIN + column * PANEL + AXIS, y + LINE)?;
            panel(&mut body, heat, row.headline, LONGEST_BAR / most)?;
            writeln!(body, "</g>")?;
        }
        y += LINE * (3 + row.heats.iter().map(|heat| shown(heat).count()).max().unwrap_or(0));
    }
    let (width, height) = (2 * (MARGIN + PANEL), y + MARGIN);
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>hrpc beside its peers</title>
<rect width="{width}" height="{height}" fill="#fff"/>
{body}<text x="{MARGIN}" y="{y}" fill="#59636e">A bar is the median of its trials, and the line across it is their range.</text>
</svg>
"##
    ))
}

fn panel(svg: &mut String, heat: &Heat, metric: Metric, scale: f64) -> fmt::Result {
    writeln!(svg, r##"<text fill="#59636e">{}</text>"##, heat.name)?;
    for (index, entry) in shown(heat).enumerate() {
        let Some(spread) = Spread::of(entry, metric) else { continue };
        let [least, median, most] = [spread.least, spread.median, spread.most].map(|value| value * scale);
        let y = (index + 1) * LINE;
        writeln!(svg, r#"<text x="-8" y="{y}" text-anchor="end">{}</text>"#, entry.name)?;
        writeln!(svg, r#"<rect y="{}" width="{median:.1}" height="14" fill="{}"/>"#, y - 12, colour(entry))?;
        writeln!(svg, r##"<path d="M{least:.1} {}H{most:.1}" stroke="#1f2328"/>"##, y - 5)?;
        writeln!(svg, r#"<text x="{:.1}" y="{y}">{}</text>"#, most + 6.0, figure(spread.median))?;
    }
    Ok(())
}

/// The last release is in the table only.
fn shown(heat: &Heat) -> impl Iterator<Item = &Entry> {
    heat.entries.iter().filter(|entry| entry.release_of.is_none())
}

fn colour(entry: &Entry) -> &'static str {
    match entry.contestant {
        "floor" => "#d9dee3",
        _ if entry.name.contains("hrpc") => "#e8833a",
        _ => "#8c9bab",
    }
}
