//! The rows of the benchmark: who runs what, and what hrpc aims for.

use std::time::Duration;

use harness::order::Metric::{self, *};
use harness::order::{Call, Flow, Items, Load, Sample, Threads};
use harness::work::{CHUNK, Slow};

use crate::build_time::{Build, Library};
use crate::hbase::Scan;
use crate::java::{self, Java};
use crate::polite_java::PoliteJava;
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::Target;
use crate::trial::{Calls, Program, Streams, Trial};

pub const PINNED: &str = "pinned";
pub const DEFAULT: &str = "default";

const ENGINES: [&str; 2] = ["msgpack", "postcard"];
/// `msgpack` through a balanced address.
const BALANCED: &str = "balanced";
/// hrpc over HTTP, and the handler that it is compared with. One program plays both, so that they share a client.
const OVER_HTTP: [&str; 2] = ["hrpc-http", "axum"];
const PEERS: [&str; 3] = ["tarpc", "tonic", "volo"];
/// Native, by its default engine, and the Java dialects.
const DIALECTS: [&str; 5] = ["msgpack", "v3", "v4", "hbase", "v9"];

/// A cost "does not grow" if it stays within this factor, which is left for noise.
pub const LEVEL: f64 = 1.1;

const MIB: usize = 1 << 20;
const CALL_COLUMNS: &[Metric] = &[Rate, P50, P99, ClientCpu, ServerCpu, ClientMemory, ServerMemory];
const POLITE_COLUMNS: &[Metric] = &[Slowdown, P50Alone, P50, Rate];
const STREAM_COLUMNS: &[Metric] = &[ItemRate, Throughput, CpuPerItem, ClientMemory, ServerMemory];

/// A workload.
pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    /// The figure that the row is about.
    pub headline: Metric,
    pub columns: &'static [Metric],
    pub heats: Vec<Heat>,
    pub rounds: usize,
    pub charted: bool,
    /// It needs Java's jars or a build of its own, or takes long however short a trial is.
    pub is_slow: bool,
}

/// Entries that take turns, and whose figures can be compared.
pub struct Heat {
    pub name: &'static str,
    /// The value of `--placement` that keeps it; with `None`, any does.
    pub placement: Option<&'static str>,
    pub entries: Vec<Entry>,
    pub targets: Vec<Target>,
}

pub struct Entry {
    pub name: String,
    pub contestant: &'static str,
    pub trial: Trial,
    pub samples: Vec<Sample>,
    /// If it runs the last release, the name of the entry that runs the same with today's code.
    pub release_of: Option<String>,
}

#[derive(Clone, Copy)]
struct Placement {
    name: &'static str,
    server: Threads,
    client: Threads,
}

const CORE_EACH: Placement = Placement { name: PINNED, server: Threads::Pinned(0), client: Threads::Pinned(1) };
const UNPINNED: Placement = Placement { name: DEFAULT, server: Threads::Default, client: Threads::Default };
const BOTH: [Placement; 2] = [CORE_EACH, UNPINNED];

pub fn rows() -> Vec<Row> {
    let waiting = "1% of calls wait 10 ms: the others, at half load";
    let computing = "1% of calls compute for 10 ms in a plain fn: the others, at half load";
    let (one, many) = (saturating(Call::Add, 1, 128), saturating(Call::Add, 64, 1));
    vec![
        race("pipelined", "add, 128 callers on one connection", one, ahead_by(5.0)),
        race("connections", "add, 64 connections with one call each", many, ahead_by(1.2)),
        latency(),
        race("large", "1 MiB echo, 4 in flight", saturating(Call::Echo(MIB), 1, 4), ahead_by(1.3)),
        race(
            "structs",
            "A reply of 1,000 structs, 8 in flight",
            saturating(Call::List, 1, 8),
            vec![
                Target::ratio(label("postcard"), Rate, AtLeast(1.0), &PEERS),
                Target::ratio(label("msgpack"), Rate, AtLeast(0.8), &PEERS),
            ],
        ),
        against_java(),
        hbase_scan(),
        fairness("waiting", waiting, Slow::Waiting),
        fairness("computing", computing, Slow::ComputingInPlainFn),
        goodput(),
        polite(),
        polite_java(),
        parallel(),
        balancing(),
        http(),
        idle(),
        in_flight(),
        growth(
            "bytes",
            "Cost of a byte in a large echo",
            CpuPerByte,
            [("10 MiB", saturating(Call::Echo(10 * MIB), 1, 1)), ("100 MiB", saturating(Call::Echo(100 * MIB), 1, 1))],
        ),
        streamed_structs(),
        streamed_chunks(),
        distant_stream(),
        long_stream(),
        quiet_streams(),
        build_time(),
    ]
}

fn race(name: &'static str, title: &'static str, load: Load, targets: Vec<Target>) -> Row {
    let heats = BOTH.map(|placement| placement.heat(field(load, placement), targets.clone()));
    Row { rounds: 9, charted: true, ..Row::new(name, title, Rate, heats) }
}

fn ahead_by(factor: f64) -> Vec<Target> {
    ENGINES.map(|engine| Target::ratio(label(engine), Rate, AtLeast(factor), &PEERS)).into()
}

fn field(load: Load, placement: Placement) -> Vec<Entry> {
    // The floor has no encoding of structs to measure.
    let floor = (!matches!(load, Load::Saturating { call: Call::List, .. })).then_some("floor");
    ENGINES.into_iter().chain(PEERS).chain(floor).map(|contestant| placement.entry(contestant, load)).collect()
}

fn latency() -> Row {
    let one_core = Placement { client: CORE_EACH.server, ..CORE_EACH };
    let targets = ENGINES.map(|engine| Target::ratio(label(engine), P50, AtMost(1.0), &PEERS));
    let heat = Heat { name: "one core", ..one_core.heat(field(saturating(Call::Add, 1, 1), one_core), targets) };
    Row { rounds: 9, charted: true, ..Row::new("latency", "add, one in flight", P50, [heat]) }
}

fn against_java() -> Row {
    let [all_java, java_client, all_rust] = ["Java to Java", "Java to hrpc", "hrpc to hrpc"];
    let entries = [
        Entry::new(all_java, "java", Trial::Java(Java::BothSides)),
        Entry::new(java_client, "java", Trial::Java(Java::ClientOnly(Program::of("v9")))),
        UNPINNED.entry("v9", saturating(Call::Echo(java::MESSAGE), java::CONNECTIONS, 1)).named(all_rust),
    ];
    let targets = [
        Target::ratio(all_rust, Rate, AtLeast(5.0), &[all_java]),
        Target::ratio(java_client, ServerCpu, AtMost(0.5), &[all_java]),
        Target::ratio(java_client, ServerMemory, AtMost(0.1), &[all_java]),
    ];
    let row = Row::new("java", "Hadoop's V9: 1 KiB echo, 64 connections", Rate, [UNPINNED.heat(entries, targets)]);
    Row { rounds: 5, charted: true, is_slow: true, ..row }
}

fn hbase_scan() -> Row {
    let ([java, ours], [javas_scan, our_scan]) = (["Java", "hrpc"], Scan::both());
    let entries =
        [Entry::new(java, "java", Trial::Scan(javas_scan)), Entry::new(ours, "hbase2", Trial::Scan(our_scan))];
    let targets =
        [Target::ratio(ours, Rows, AtLeast(1.0), &[java]), Target::ratio(ours, ClientCpuPerRow, AtMost(0.5), &[java])];
    let row = Row::new("hbase", "HBase 2: a scan of 100,000 rows", Rows, [UNPINNED.heat(entries, targets)]);
    Row { columns: &[Rows, ClientCpuPerRow, ClientMemory], rounds: 9, is_slow: true, ..row }
}

fn fairness(name: &'static str, title: &'static str, how: Slow) -> Row {
    let target = Target::absolute(label("msgpack"), P99, AtMost(2000.0));
    let heats =
        BOTH.map(|placement| placement.heat([placement.entry("msgpack", Load::HalfLoad(how))], [target.clone()]));
    Row { rounds: 5, ..Row::new(name, title, P99, heats) }
}

fn goodput() -> Row {
    let heats = [("1 connection", 1), ("64 connections", 64)].map(|(name, connections)| {
        let entries = [3, 10].map(|times| {
            UNPINNED.entry("msgpack", Load::Overload { connections, times }).named(&format!("hrpc, {times}× capacity"))
        });
        let targets = entries.each_ref().map(|entry| Target::absolute(&entry.name, Goodput, AtLeast(80.0)));
        Heat { name, ..UNPINNED.heat(entries, targets) }
    });
    let row = Row::new("goodput", "Overload: a plain fn of 100 ms, with deadlines of 1 s", Goodput, heats);
    Row { columns: &[Goodput, Rate, ServerMemory], rounds: 1, ..row }
}

fn polite() -> Row {
    let target = Target::absolute(label("msgpack"), Slowdown, AtMost(2.0));
    let heat = UNPINNED.heat([UNPINNED.entry("msgpack", Load::PoliteUser)], [target]);
    let row = Row::new("polite", "One caller beside another user's 256, on 8 handlers", Slowdown, [heat]);
    Row { columns: POLITE_COLUMNS, ..row }
}

fn polite_java() -> Row {
    let servers = [("Java to FairCallQueue", PoliteJava::FairCallQueue), ("Java to hrpc", PoliteJava::Hrpc)];
    let entries = servers.map(|(name, server)| Entry::new(name, "java", Trial::PoliteJava(server)));
    let target = Target::absolute(&entries[1].name, Slowdown, AtMost(2.0));
    let title = "One Java caller beside another user's 256, on 8 handlers";
    let row = Row::new("polite-java", title, Slowdown, [UNPINNED.heat(entries, [target])]);
    Row { columns: POLITE_COLUMNS, is_slow: true, ..row }
}

fn parallel() -> Row {
    let load = saturating(Call::Slow(Slow::ComputingInAsyncFn, 200), 1, 32);
    let entry = |name, workers| {
        let placement = Placement { name: DEFAULT, server: Threads::Workers(workers), client: Threads::Workers(1) };
        placement.entry("msgpack", load).named(name)
    };
    let [one, two] = ["one worker", "two workers"];
    let heat = UNPINNED.heat([entry(one, 1), entry(two, 2)], [Target::ratio(two, Rate, AtLeast(1.6), &[one])]);
    Row::new("parallel", "async handlers that compute for 200 µs, on one connection", Rate, [heat])
}

fn balancing() -> Row {
    // The balanced contestant has three replicas, so both sides of the ratio have three connections.
    let load = saturating(Call::Add, 3, 128);
    let target = Target::ratio(label(BALANCED), CpuPerCall, AtMost(1.1), &[&label("msgpack")]);
    let heats = BOTH.map(|placement| {
        placement.heat(["msgpack", BALANCED].map(|contestant| placement.entry(contestant, load)), [target.clone()])
    });
    let row = Row::new("balancing", "add on three connections: three proxies, or one that balances", CpuPerCall, heats);
    Row { columns: &[CpuPerCall, ClientCpu, Rate, P50, P99], rounds: 9, ..row }
}

fn http() -> Row {
    let [ours, axum] = OVER_HTTP;
    let heats = BOTH.map(|placement| {
        let entry = |contestant| placement.entry(contestant, saturating(Call::Add, 64, 1)).named(contestant);
        placement.heat(OVER_HTTP.map(entry), [Target::ratio(ours, Rate, AtLeast(0.8), &[axum])])
    });
    Row { rounds: 9, ..Row::new("http", "add over HTTP/1.1, 64 connections with one call each", Rate, heats) }
}

fn idle() -> Row {
    let entries = DIALECTS.map(|dialect| UNPINNED.entry(dialect, Load::Idle(10_000)));
    let targets = DIALECTS.map(|dialect| Target::absolute(label(dialect), MemoryPerConnection, AtMost(16.0)));
    let row = Row::new("idle", "10,000 idle connections", MemoryPerConnection, [UNPINNED.heat(entries, targets)]);
    Row { columns: &[MemoryPerConnection, ServerMemory], rounds: 1, ..row }
}

fn in_flight() -> Row {
    let sizes = [("1,000", saturating(Call::Add, 1, 1_000)), ("10,000", saturating(Call::Add, 1, 10_000))];
    Row { rounds: 7, ..growth("in-flight", "Cost of a call with many in flight", CpuPerCall, sizes) }
}

fn growth(name: &'static str, title: &'static str, cost: Metric, sizes: [(&str, Load); 2]) -> Row {
    let entry = |dialect, (size, load)| CORE_EACH.entry(dialect, load).named(&format!("{}, {size}", label(dialect)));
    let pairs = DIALECTS.map(|dialect| sizes.map(|size| entry(dialect, size)));
    let targets =
        pairs.each_ref().map(|[small, large]| Target::ratio(&large.name, cost, AtMost(LEVEL), &[&small.name]));
    // The floor shows how much of any growth is the machine's: its caches and its page faults.
    let entries = pairs.into_iter().flatten().chain(sizes.map(|size| entry("floor", size)));
    let row = Row::new(name, title, cost, [CORE_EACH.heat(entries, targets)]);
    Row { columns: &[CpuPerCall, CpuPerByte, Rate, ClientMemory, ServerMemory], ..row }
}

fn streamed_structs() -> Row {
    let targets = ENGINES.map(|engine| Target::ratio(label(engine), ItemRate, AtLeast(1.2), &["tonic"]));
    let heats = BOTH.map(|placement| {
        let entry = |contestant| placement.streams(contestant, Flow::Timed(Items::Records), None);
        placement.heat(ENGINES.into_iter().chain(["tonic"]).map(entry), targets.clone())
    });
    Row {
        columns: STREAM_COLUMNS,
        rounds: 9,
        ..Row::new("stream-structs", "One stream of small structs", ItemRate, heats)
    }
}

fn streamed_chunks() -> Row {
    let target = |ours: &str, tonic: &str| vec![Target::ratio(ours, Throughput, AtLeast(1.5), &[tonic])];
    let heats = BOTH.map(|placement| both_ways(placement, Flow::Timed, None, target));
    Row {
        columns: STREAM_COLUMNS,
        rounds: 5,
        ..Row::new("stream-chunks", "One stream of 64 KiB chunks", Throughput, heats)
    }
}

fn distant_stream() -> Row {
    let target = |ours: &str, _: &str| vec![Target::absolute(ours, Throughput, AtLeast(100.0))];
    let heat = both_ways(UNPINNED, Flow::Timed, Some(Duration::from_millis(50)), target);
    let row = Row::new("stream-distant", "One stream of 64 KiB chunks, with a round trip of 50 ms", Throughput, [heat]);
    Row { columns: STREAM_COLUMNS, rounds: 1, ..row }
}

fn long_stream() -> Row {
    let targets = |ours: &str, _: &str| {
        [ClientMemory, ServerMemory].map(|side| Target::absolute(ours, side, AtMost(64.0))).into()
    };
    let heat = both_ways(UNPINNED, |items| Flow::Counted(items, (10 << 30) / CHUNK as u64), None, targets);
    let row = Row::new("stream-long", "One stream of 10 GiB", ServerMemory, [heat]);
    Row { columns: STREAM_COLUMNS, rounds: 1, is_slow: true, ..row }
}

/// A download and an upload by hrpc and by tonic. `targets` is given the names of the two, for each way.
fn both_ways(
    placement: Placement,
    flow: fn(Items) -> Flow,
    round_trip: Option<Duration>,
    targets: fn(&str, &str) -> Vec<Target>,
) -> Heat {
    let pairs = [("download", Items::Download), ("upload", Items::Upload)].map(|(way, items)| {
        ["msgpack", "tonic"].map(|contestant| {
            placement.streams(contestant, flow(items), round_trip).named(&format!("{}, {way}", label(contestant)))
        })
    });
    let targets: Vec<_> = pairs.iter().flat_map(|[ours, tonic]| targets(&ours.name, &tonic.name)).collect();
    placement.heat(pairs.into_iter().flatten(), targets)
}

fn quiet_streams() -> Row {
    let entries = ["msgpack", "tonic"].map(|contestant| UNPINNED.streams(contestant, Flow::Quiet(10_000), None));
    let heat = UNPINNED.heat(entries, [Target::absolute(label("msgpack"), MemoryPerStream, AtMost(4.0))]);
    let row = Row::new("stream-quiet", "10,000 quiet streams on one connection", MemoryPerStream, [heat]);
    Row { columns: &[MemoryPerStream, ServerMemory], rounds: 1, ..row }
}

fn build_time() -> Row {
    let heats = [("cargo check", "check"), ("cargo build", "build")].map(|(name, command)| {
        let entry = |name, contestant, library| Entry::new(name, contestant, Trial::Build(Build { library, command }));
        let entries = vec![entry("hrpc", "msgpack", Library::Hrpc), entry("tarpc", "tarpc", Library::Tarpc)];
        Heat { name, placement: None, entries, targets: vec![Target::ratio("hrpc", Seconds, AtMost(1.5), &["tarpc"])] }
    });
    let row = Row::new("build", "Compiling a protocol of 100 methods, with its client and server", Seconds, heats);
    Row { columns: &[Seconds], is_slow: true, ..row }
}

fn saturating(call: Call, connections: usize, callers: usize) -> Load {
    Load::Saturating { call, connections, callers }
}

/// The program that plays `contestant`.
pub fn program(contestant: &str) -> &str {
    if contestant == BALANCED || ENGINES.contains(&contestant) || DIALECTS.contains(&contestant) {
        "hrpc"
    } else if OVER_HTTP.contains(&contestant) {
        "http"
    } else {
        contestant
    }
}

/// Whether `contestant` is hrpc, in a form that the last release has.
pub fn is_in_release(contestant: &str) -> bool {
    ENGINES.contains(&contestant) || DIALECTS.contains(&contestant)
}

fn label(contestant: &str) -> String {
    if program(contestant) == contestant { contestant.to_owned() } else { format!("hrpc {contestant}") }
}

impl Row {
    fn new(name: &'static str, title: &'static str, headline: Metric, heats: impl Into<Vec<Heat>>) -> Self {
        let heats = heats.into();
        Self { name, title, headline, columns: CALL_COLUMNS, heats, rounds: 3, charted: false, is_slow: false }
    }
}

impl Heat {
    /// Follows each entry of hrpc with one that runs the last release.
    pub fn add_release(&mut self) {
        for entry in std::mem::take(&mut self.entries) {
            let released = entry.trial.released().map(|trial| Entry {
                release_of: Some(entry.name.clone()),
                ..Entry::new(&format!("{}, released", entry.name), entry.contestant, trial)
            });
            self.entries.push(entry);
            self.entries.extend(released);
        }
    }
}

impl Placement {
    fn heat(self, entries: impl IntoIterator<Item = Entry>, targets: impl Into<Vec<Target>>) -> Heat {
        Heat { name: self.name, placement: Some(self.name), entries: Vec::from_iter(entries), targets: targets.into() }
    }

    fn entry(self, contestant: &'static str, load: Load) -> Entry {
        let calls = Calls { program: Program::of(contestant), server: self.server, client: self.client, load };
        Entry::new(&label(contestant), contestant, Trial::Calls(calls))
    }

    fn streams(self, contestant: &'static str, flow: Flow, round_trip: Option<Duration>) -> Entry {
        let streams =
            Streams { program: Program::of(contestant), server: self.server, client: self.client, flow, round_trip };
        Entry::new(&label(contestant), contestant, Trial::Streams(streams))
    }
}

impl Entry {
    fn new(name: &str, contestant: &'static str, trial: Trial) -> Self {
        Self { name: name.to_owned(), contestant, trial, samples: Vec::new(), release_of: None }
    }

    fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }
}
