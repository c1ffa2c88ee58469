//! What every test starts from.

use std::env;
use std::fmt::Debug;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use hrpc::{Address, CallOptions, Client, ClientBuilder, Dialect, ErrorKind, RetryPolicy, Server};
use hrpc::{Error, Result, ServerBuilder};
pub(crate) use macro_rules_attribute::apply;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::JoinHandle;
pub(crate) use tokio::time::{Instant, sleep};

pub(crate) use crate::lab::{Bench, Blob, Journal, Lab, Tree};
use crate::lab::{is, lazy_lab};
pub(crate) use crate::network::{Fault, Network, Side};

/// Longer than any test waits, in the milliseconds that the lab's methods take.
pub(crate) const FOR_EVER: i64 = 86_400_000;

/// Makes a test for each dialect of a function that takes a [`Rig`]. An `async` one runs under paused time.
macro_rules! every_dialect {
    (async fn $name:ident $($rest:tt)*) => {
        async fn $name $($rest)*
        every_dialect!(@tests $name, $crate::rig::paused);
    };
    (fn $name:ident $($rest:tt)*) => {
        fn $name $($rest)*
        every_dialect!(@tests $name, std::convert::identity);
    };
    (@tests $name:ident, $run:path) => {
        every_dialect!(@tests $name, $run, native NATIVE, v3 V3, v4 V4, hbase HBASE_0_90, v9 V9, hbase2 HBASE_2);
    };
    (@tests $name:ident, $run:path, $($test:ident $dialect:ident),*) => {
        mod $name {
            $(#[test]
            fn $test() {
                $run(super::$name($crate::rig::Rig::new(hrpc::Dialect::$dialect)));
            })*
        }
    };
}

/// As `every_dialect`, on a runtime of several threads and in real time.
macro_rules! every_dialect_on_threads {
    (async fn $name:ident $($rest:tt)*) => {
        async fn $name $($rest)*
        every_dialect!(@tests $name, $crate::rig::on_threads);
    };
}

/// As `every_dialect`, each in a process of its own. The pool of spare buffers is shared by a process, so a buffer that
/// one test allocates could otherwise be freed by another, and stay in the first one's count.
macro_rules! every_dialect_alone {
    (fn $name:ident($rig:ident: Rig) $body:block) => {
        every_dialect!(
            fn $name($rig: Rig) {
                $crate::rig::alone(|| $body)
            }
        );
    };
}

/// Runs each test both ways.
macro_rules! every_dialect_and_runtime {
    (async fn $name:ident $($rest:tt)*) => {
        async fn $name $($rest)*
        mod $name {
            use $crate::rig::Rig;
            every_dialect!(async fn paused(rig: Rig) { super::$name(rig).await });
            every_dialect_on_threads!(async fn on_threads(rig: Rig) { super::$name(rig).await });
        }
    };
}

/// A place for one server, and a network between it and the clients.
pub(crate) struct Rig {
    pub(crate) dialect: Dialect,
    pub(crate) address: Address,
    pub(crate) network: Network,
    pub(crate) bench: Arc<Bench>,
    pub(crate) journal: Arc<Journal>,
}

impl Rig {
    pub(crate) fn new(dialect: Dialect) -> Self {
        let journal = Arc::<Journal>::default();
        let bench = Bench::new(journal.clone());
        Self { dialect, address: Address::memory(), network: Network::default(), bench, journal }
    }

    pub(crate) fn another(&self) -> Self {
        Self::new(self.dialect.clone())
    }

    pub(crate) fn is(&self, dialect: Dialect) -> bool {
        is(&self.dialect, dialect)
    }

    pub(crate) async fn serve(&self, builder: ServerBuilder) -> Server {
        self.bench.serve(builder, &self.address).await
    }

    /// Whether the dialect's replies have a length and its errors a kind, as those from before protobuf do not.
    pub(crate) fn is_modern(&self) -> bool {
        [Dialect::NATIVE, Dialect::V9, Dialect::HBASE_2].into_iter().any(|dialect| self.is(dialect))
    }

    pub(crate) fn is_paused(&self) -> bool {
        Handle::current().runtime_flavor() == RuntimeFlavor::CurrentThread
    }

    /// As [`serve`](Self::serve), but over TCP if the test runs on threads.
    pub(crate) async fn start(&mut self, builder: ServerBuilder) -> Server {
        if !self.is_paused() {
            self.address = "127.0.0.1:0".into();
        }
        let server = self.serve(builder).await;
        self.address = server.local_addr();
        server
    }

    pub(crate) fn client(&self, builder: ClientBuilder) -> Client {
        builder.dialect(self.dialect.clone()).user("alice").connector(self.network.clone()).build()
    }

    pub(crate) fn lab_at(&self, client: &Client, address: impl Into<Address>) -> Arc<dyn Lab> {
        lazy_lab(client, &self.dialect, address)
    }

    /// A proxy with a client of its own, which has not dialled yet.
    pub(crate) fn lab(&self, builder: ClientBuilder) -> Arc<dyn Lab> {
        self.lab_at(&self.client(builder), &self.address)
    }

    /// A proxy that no fault of the network touches.
    pub(crate) fn bystander(&self) -> Arc<dyn Lab> {
        self.direct(no_retries())
    }

    /// The same with settings of its own.
    pub(crate) fn direct(&self, builder: ClientBuilder) -> Arc<dyn Lab> {
        self.lab_at(&builder.dialect(self.dialect.clone()).build(), &self.address)
    }

    /// A proxy whose connection is open.
    pub(crate) async fn connect(&self, builder: ClientBuilder) -> Arc<dyn Lab> {
        let lab = self.lab(builder);
        assert_eq!(lab.plain(-1, 0).await.unwrap(), -1);
        lab
    }

    /// V3 takes two for each connection, as it checks the version on one of its own.
    pub(crate) fn dials(&self) -> usize {
        self.network.dials().len()
    }

    /// What a client sends to open a connection, and then what it sends for `calls`.
    pub(crate) async fn record(&self, calls: impl AsyncFnOnce(Arc<dyn Lab>)) -> (Vec<u8>, Vec<u8>) {
        self.record_at(false, calls).await
    }

    /// The same for calls that would take long, and so are refused.
    pub(crate) async fn record_refused(&self, calls: impl AsyncFnOnce(Arc<dyn Lab>)) -> (Vec<u8>, Vec<u8>) {
        self.record_at(true, calls).await
    }

    async fn record_at(&self, is_standby: bool, calls: impl AsyncFnOnce(Arc<dyn Lab>)) -> (Vec<u8>, Vec<u8>) {
        let rig = self.another();
        let _server = rig.serve(Server::builder()).await;
        let lab = rig.connect(Client::builder()).await;
        rig.bench.set_standby(is_standby);
        let opening = rig.network.transcript(Side::Client);
        calls(lab).await;
        let calls = rig.network.transcript(Side::Client).split_off(opening.len());
        (opening, calls)
    }
}

pub(crate) fn paused<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    runtime.block_on(async { tokio::time::timeout(seconds(10 * 3600), test).await.expect("the test hangs") })
}

pub(crate) fn on_threads<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let outcome = runtime.block_on(async { tokio::time::timeout(seconds(120), test).await });
    // A failed test may have left threads blocked.
    runtime.shutdown_background();
    outcome.expect("the test hangs")
}

/// Starts the test binary again for only the current test, which runs `test` there.
pub(crate) fn alone(test: impl FnOnce()) {
    const IS_ALONE: &str = "HRPC_TEST_IS_ALONE";
    // The harness names a test's thread after the test, unless it runs them one by one on its own.
    let thread = std::thread::current();
    let Some(name) = thread.name().filter(|&name| name != "main" && env::var_os(IS_ALONE).is_none()) else {
        return test();
    };
    let mut again = Command::new(env::current_exe().unwrap());
    let output = again.args([name, "--exact", "--nocapture"]).env(IS_ALONE, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    print!("{printed}");
    assert!(output.status.success() && printed.contains("1 passed"));
}

/// Calls a plain `fn`.
pub(crate) fn on_thread<T: Send + 'static>(
    lab: &Arc<dyn Lab>,
    call: impl FnOnce(&dyn Lab) -> T + Send + 'static,
) -> JoinHandle<T> {
    let (lab, (sender, result)) = (lab.clone(), tokio::sync::oneshot::channel());
    std::thread::spawn(move || sender.send(call(&*lab)).is_ok());
    tokio::spawn(async { result.await.unwrap() })
}

/// Waits for a state of which no event tells, such as one that only a server's statistics show.
pub(crate) async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        settle().await;
    }
}

pub(crate) fn no_retries() -> ClientBuilder {
    Client::builder().retry(RetryPolicy::never())
}

pub(crate) const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Returns when everything that can happen at this moment has.
pub(crate) async fn settle() {
    sleep(millis(1)).await;
}

pub(crate) async fn timed<T>(future: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    (future.await, start.elapsed())
}

/// Makes a call of `lab` in a task of its own.
macro_rules! start {
    ($lab:ident.$($call:tt)*) => {{
        let lab = $lab.clone();
        tokio::spawn(async move { lab.$($call)*.await })
    }};
}

pub(crate) async fn all<T>(calls: impl IntoIterator<Item = JoinHandle<T>>) -> Vec<T> {
    let (calls, mut results) = (Vec::from_iter(calls), Vec::new());
    for call in calls {
        results.push(call.await.unwrap());
    }
    results
}

/// Checks an error's kind, whether its call may have run, and a part of its text.
#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, may_have_run: bool, text: &str) {
    let error = assert_says(result, text);
    assert_eq!((error.kind(), error.may_have_run()), (kind, may_have_run), "{error}");
}

#[track_caller]
pub(crate) fn assert_says<T: Debug>(result: Result<T>, text: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(text), "{error:?}");
    error
}
