//! From samples to medians, and from medians to verdicts.

use harness::order::Metric;

use crate::plan::{Entry, Heat, LEVEL};

/// One figure over all the rounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    pub fn of(entry: &Entry, metric: Metric) -> Option<Self> {
        Self::over(entry.samples.iter().filter_map(|sample| sample.get(&metric).copied()))
    }

    /// The ratio of `entry` to `other` in each round. The machine's speed drifts, but little within a round.
    pub fn of_ratio(entry: &Entry, other: &Entry, metric: Metric) -> Option<Self> {
        let rounds = entry.samples.iter().zip(&other.samples);
        Self::over(rounds.filter_map(|(ours, theirs)| Some(ours.get(&metric)? / theirs.get(&metric)?)))
    }

    fn over(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let (&least, &most) = (values.first()?, values.last()?);
        Some(Self { least, median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), most })
    }

    /// Whether it is worse than `other` beyond noise: by more than [`LEVEL`], and in every trial.
    pub fn is_worse_than(self, other: Self, metric: Metric) -> bool {
        let (low, high) = if metric.more_is_better() { (self, other) } else { (other, self) };
        low.median * LEVEL < high.median && low.most < high.least
    }
}

/// What hrpc aims for.
#[derive(Clone)]
pub struct Target {
    entry: String,
    metric: Metric,
    bound: Bound,
    /// The bound is on the ratio to the best of these entries. If there are none, it is on the figure itself.
    rivals: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

pub struct Verdict {
    pub aim: String,
    pub reached: String,
    pub met: bool,
}

impl Target {
    pub fn ratio(entry: impl Into<String>, metric: Metric, bound: Bound, rivals: &[&str]) -> Self {
        Self { entry: entry.into(), metric, bound, rivals: rivals.iter().map(ToString::to_string).collect() }
    }

    pub fn absolute(entry: impl Into<String>, metric: Metric, bound: Bound) -> Self {
        Self::ratio(entry, metric, bound, &[])
    }

    /// `None` unless every entry that it names has run.
    pub fn judge(&self, heat: &Heat) -> Option<Verdict> {
        let find = |name: &str| heat.entries.iter().find(|entry| entry.name == name);
        let entry = find(&self.entry)?;
        let ratio = |name| Some((Spread::of_ratio(entry, find(name)?, self.metric)?.median, name));
        let mut rivals = self.rivals.iter().map(|name| ratio(name.as_str())).collect::<Option<Vec<_>>>()?;
        rivals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let best = if self.metric.more_is_better() { rivals.first() } else { rivals.last() };
        let value = best.map_or(Spread::of(entry, self.metric)?.median, |best| best.0);
        let (side, bound, met) = match self.bound {
            Bound::AtLeast(bound) => ("at least", bound, value >= bound),
            Bound::AtMost(bound) => ("at most", bound, value <= bound),
        };
        let (unit, reached) = match best {
            Some((_, name)) if rivals.len() > 1 => ("× the best peer".to_owned(), format!("{value:.2}× {name}")),
            Some((_, name)) => (format!("× {name}"), format!("{value:.2}×")),
            None => (String::new(), figure(value)),
        };
        Some(Verdict { aim: format!("{}: {} {side} {bound}{unit}", self.entry, self.metric.heading()), reached, met })
    }
}

/// About three digits, which is more than the noise allows.
pub fn figure(value: f64) -> String {
    match value {
        999_500.0.. => format!("{:.2}M", value / 1e6),
        99_950.0.. => format!("{:.0}k", value / 1e3),
        10_000.0.. => format!("{:.1}k", value / 1e3),
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan;

    /// The first heat of `row`, with these samples of its headline figure.
    fn heat(row: &str, samples: &[(&str, &[f64])]) -> Heat {
        let mut row = plan::rows().into_iter().find(|other| other.name == row).unwrap();
        let mut heat = row.heats.remove(0);
        for (contestant, values) in samples {
            let entry = heat.entries.iter_mut().find(|entry| entry.contestant == *contestant).unwrap();
            entry.samples = values.iter().map(|&value| [(row.headline, value)].into()).collect();
        }
        heat
    }

    fn verdict(heat: &Heat) -> Option<(String, bool)> {
        heat.targets[0].judge(heat).map(|verdict| (verdict.reached, verdict.met))
    }

    #[test]
    fn the_median_of_an_even_count_lies_between_the_middle_two() {
        let spread = Spread::of(&heat("pipelined", &[("msgpack", &[9.0, 1.0, 2.0, 4.0])]).entries[0], Metric::Rate);
        assert_eq!(spread, Some(Spread { least: 1.0, median: 3.0, most: 9.0 }));
    }

    #[test]
    fn the_best_peer_has_the_highest_rate_or_the_lowest_latency() {
        let samples =
            [("msgpack", &[8.0][..]), ("tarpc", &[2.0]), ("tonic", &[4.0]), ("volo", &[1.0]), ("floor", &[0.5])];
        assert_eq!(verdict(&heat("pipelined", &samples)), Some(("2.00× tonic".into(), false)));
        assert_eq!(verdict(&heat("connections", &samples)), Some(("2.00× tonic".into(), true)));
        assert_eq!(verdict(&heat("latency", &samples)), Some(("8.00× volo".into(), false)));
    }

    #[test]
    fn a_ratio_is_taken_within_each_round() {
        // The machine halves its speed between two trials of the second round.
        let heat = heat("http", &[("hrpc-http", &[8.0, 8.0, 4.0]), ("axum", &[8.0, 4.0, 4.0])]);
        assert_eq!(verdict(&heat), Some(("1.00×".into(), true)));
    }

    #[test]
    fn a_figure_is_worse_only_beyond_noise() {
        let spread = |least, median, most| Spread { least, median, most };
        let released = spread(90.0, 100.0, 110.0);
        assert!(spread(70.0, 80.0, 89.0).is_worse_than(released, Metric::Rate));
        assert!(!spread(70.0, 80.0, 89.0).is_worse_than(released, Metric::P50));
        assert!(!spread(70.0, 80.0, 95.0).is_worse_than(released, Metric::Rate));
        assert!(!spread(105.0, 105.0, 105.0).is_worse_than(spread(100.0, 100.0, 100.0), Metric::P50));
    }

    #[test]
    fn a_target_is_not_judged_without_all_the_peers() {
        assert_eq!(verdict(&heat("pipelined", &[("msgpack", &[8.0]), ("tonic", &[1.0])])), None);
    }

    #[test]
    fn every_target_names_entries_of_its_heat() {
        for heat in plan::rows().iter().flat_map(|row| &row.heats) {
            for name in heat.targets.iter().flat_map(|target| target.rivals.iter().chain([&target.entry])) {
                assert!(heat.entries.iter().any(|entry| entry.name == *name), "{name}");
            }
        }
    }
}
