//! One protocol under three engines, so that a test is written once and runs on every dialect.

// Each test binary includes this file and uses a part of it.
#![allow(dead_code)]

#[path = "lab_messages.rs"]
mod messages;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hrpc::{
    Address, Client, Context, Dialect, Error, Proxy, Result, Server, ServerBuilder, Writable, async_trait, protocol,
};
pub(crate) use messages::{Pack, Packed};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore};

pub(crate) const DIALECTS: [Dialect; 6] =
    [Dialect::NATIVE, Dialect::V3, Dialect::V4, Dialect::HBASE_0_90, Dialect::V9, Dialect::HBASE_2];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Writable)]
#[writable(class = "Blob")]
pub(crate) struct Blob(#[writable(text)] pub(crate) String);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Writable)]
#[writable(class = "Tree")]
pub(crate) struct Tree(pub(crate) Vec<Tree>);

macro_rules! lab {
    ($($(#[$($attribute:tt)*])* async fn $name:ident(&self $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {
        #[protocol(version = 1)]
        pub(crate) trait Lab {
            $($(#[$($attribute)*])* async fn $name(&self $(, $argument: $type)*) -> $result;)*
            /// Holds its thread until the bench's `gate` lets it go.
            fn block(&self, id: i64) -> Result<i64>;
            /// A plain `fn` with a large result.
            fn produce(&self, id: i64, bytes: i64) -> Result<Blob>;
        }

        #[protocol(version = 1, engine = writable, name = "Lab")]
        pub(crate) trait JavaLab {
            $($(#[$($attribute)*])* async fn $name(&self $(, $argument: $type)*) -> $result;)*
            fn block(&self, id: i64) -> Result<i64>;
            fn produce(&self, id: i64, bytes: i64) -> Result<Blob>;
        }

        #[protocol(version = 1, engine = protobuf, name = "Lab")]
        pub(crate) trait CellLab {
            $($(#[$($attribute)*])* async fn $name(&self, request: Packed) -> Result<Packed>;)*
            fn block(&self, request: Packed) -> Result<Packed>;
            fn produce(&self, request: Packed) -> Result<Packed>;
        }

        #[async_trait]
        impl Lab for Java<CellLabClient> {
            $(async fn $name(&self $(, $argument: $type)*) -> $result {
                self.0.$name(lab!(@pack $($argument)*)).await.map(Pack::unpacked)
            })*

            fn block(&self, id: i64) -> Result<i64> {
                self.0.block(lab!(@pack id)).map(Pack::unpacked)
            }

            fn produce(&self, id: i64, bytes: i64) -> Result<Blob> {
                self.0.produce(lab!(@pack id bytes)).map(Pack::unpacked)
            }
        }

        #[async_trait]
        impl CellLab for Java<Arc<Bench>> {
            $(async fn $name(&self, mut request: Packed) -> Result<Packed> {
                self.0.$name($(<$type>::unpack(&mut request)),*).await.map(Pack::packed)
            })*

            fn block(&self, request: Packed) -> Result<Packed> {
                self.0.block(Pack::unpacked(request)).map(Pack::packed)
            }

            fn produce(&self, mut request: Packed) -> Result<Packed> {
                self.0.produce(Pack::unpack(&mut request), Pack::unpack(&mut request)).map(Pack::packed)
            }
        }

        lab!(@forward Lab for Java<JavaLabClient>, $($name($($argument: $type),*) $result;)*);
        lab!(@forward JavaLab for Java<Arc<Bench>>, $($name($($argument: $type),*) $result;)*);
    };
    (@pack $($argument:ident)*) => {{
        let mut packed = Packed::default();
        $($argument.pack(&mut packed);)*
        packed
    }};
    (@forward $trait:ident for $adapter:ty, $($name:ident($($argument:ident: $type:ty),*) $result:ty;)*) => {
        #[async_trait]
        impl $trait for $adapter {
            $(async fn $name(&self $(, $argument: $type)*) -> $result {
                self.0.$name($($argument),*).await
            })*

            fn block(&self, id: i64) -> Result<i64> {
                self.0.block(id)
            }

            fn produce(&self, id: i64, bytes: i64) -> Result<Blob> {
                self.0.produce(id, bytes)
            }
        }
    };
}

lab! {
    /// This and the next three enter `id` in the journal, take `millis`, and give `id` back.
    async fn plain(&self, id: i64, millis: i64) -> Result<i64>;
    #[rpc(idempotent)]
    async fn idempotent(&self, id: i64, millis: i64) -> Result<i64>;
    #[rpc(at_most_once)]
    async fn at_most_once(&self, id: i64, millis: i64) -> Result<i64>;
    #[rpc(cancel)]
    async fn cancellable(&self, id: i64, millis: i64) -> Result<i64>;
    /// As `plain`, with a large argument.
    async fn upload(&self, id: i64, millis: i64, blob: Blob) -> Result<i64>;
    /// As `plain`, with a large result.
    async fn download(&self, id: i64, millis: i64, bytes: i64) -> Result<Blob>;
    async fn count_children(&self, tree: Tree, millis: i64) -> Result<i64>;
    #[rpc(at_most_once)]
    async fn user(&self, id: i64) -> Result<String>;
    async fn throw(&self, id: i64, class: String) -> Result<i64>;
    async fn explode(&self, message: String) -> Result<i64>;
    /// Enters `id`, and passes on the failure of a call of its own to a server that is not there.
    async fn relay(&self, id: i64) -> Result<i64>;
    /// Waits for the bench's `gate`.
    async fn hold(&self, id: i64, blob: Blob) -> Result<i64>;
    /// As `hold`, under a lock that all calls share.
    async fn locked(&self, id: i64) -> Result<i64>;
    /// Ends at once, unless it `blocks` its worker until the `gate` lets it go.
    async fn block_if(&self, blocks: bool) -> Result<i64>;
    /// Gives the size of `blob`, after passing it on to the bench's next lab `depth` times.
    async fn pass_on(&self, depth: i64, blob: Blob) -> Result<i64>;
}

struct Java<T>(T);

/// The implementation.
pub(crate) struct Bench {
    pub(crate) journal: Arc<Journal>,
    pub(crate) standby: AtomicBool,
    pub(crate) gate: Semaphore,
    lock: tokio::sync::Mutex<()>,
    next: OnceLock<Arc<dyn Lab>>,
}

/// What became of the calls that were started, on one server or on several.
#[derive(Default)]
pub(crate) struct Journal {
    entries: Mutex<HashMap<i64, Entry>>,
    changed: Notify,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    pub(crate) started: usize,
    pub(crate) finished: usize,
    pub(crate) running: usize,
}

struct Run<'a>(&'a Journal, i64);

impl Blob {
    pub(crate) fn of(bytes: usize) -> Self {
        Self("x".repeat(bytes))
    }
}

impl Bench {
    pub(crate) fn new(journal: Arc<Journal>) -> Arc<Self> {
        let (standby, lock, next) = Default::default();
        Arc::new(Self { journal, standby, gate: Semaphore::new(0), lock, next })
    }

    pub(crate) fn set_next(&self, next: Arc<dyn Lab>) {
        assert!(self.next.set(next).is_ok());
    }

    pub(crate) fn set_standby(&self, standby: bool) {
        self.standby.store(standby, Ordering::Relaxed);
    }

    /// Adds all three protocols, and the one dialect that must be named.
    pub(crate) fn add_to(self: &Arc<Self>, builder: ServerBuilder) -> ServerBuilder {
        let builder = builder.serve(LabServer::new(self.clone())).serve(JavaLabServer::new(Java(self.clone())));
        builder.serve(CellLabServer::new(Java(self.clone()))).dialect(Dialect::HBASE_0_90)
    }

    pub(crate) async fn serve(self: &Arc<Self>, builder: ServerBuilder, address: impl Into<Address>) -> Server {
        self.add_to(builder).bind(address).await.unwrap()
    }

    async fn work(&self, id: i64, millis: i64) -> Result<i64> {
        if self.standby.load(Ordering::Relaxed) {
            return Err(Error::standby("this is the standby"));
        }
        let _run = self.journal.start(id);
        if millis > 0 {
            tokio::time::sleep(Duration::from_millis(millis.cast_unsigned())).await;
        }
        self.journal.edit(id, |entry| entry.finished += 1);
        Ok(id)
    }
}

#[async_trait]
impl Lab for Bench {
    async fn plain(&self, id: i64, millis: i64) -> Result<i64> {
        self.work(id, millis).await
    }

    async fn idempotent(&self, id: i64, millis: i64) -> Result<i64> {
        self.work(id, millis).await
    }

    async fn at_most_once(&self, id: i64, millis: i64) -> Result<i64> {
        self.work(id, millis).await
    }

    async fn cancellable(&self, id: i64, millis: i64) -> Result<i64> {
        self.work(id, millis).await
    }

    async fn upload(&self, id: i64, millis: i64, _blob: Blob) -> Result<i64> {
        self.work(id, millis).await
    }

    async fn download(&self, id: i64, millis: i64, bytes: i64) -> Result<Blob> {
        self.work(id, millis).await.map(|_| Blob::of(bytes as usize))
    }

    async fn count_children(&self, tree: Tree, millis: i64) -> Result<i64> {
        self.work(0, millis).await.map(|_| tree.0.len() as i64)
    }

    async fn user(&self, id: i64) -> Result<String> {
        self.work(id, 0).await?;
        Ok(Context::current().unwrap().user().map_or("", |user| user.name()).to_owned())
    }

    async fn throw(&self, id: i64, class: String) -> Result<i64> {
        self.work(id, 0).await.and(Err(Error::new(class, "on purpose")))
    }

    async fn explode(&self, message: String) -> Result<i64> {
        // Unlike `panic!`, this prints nothing.
        std::panic::resume_unwind(Box::new(message))
    }

    async fn relay(&self, id: i64) -> Result<i64> {
        self.work(id, 0).await?;
        Client::new().lazy_proxy::<dyn Lab>(Address::memory()).plain(id, 0).await
    }

    async fn hold(&self, id: i64, _blob: Blob) -> Result<i64> {
        let _run = self.journal.start(id);
        self.gate.acquire().await.unwrap().forget();
        Ok(id)
    }

    async fn locked(&self, id: i64) -> Result<i64> {
        let _run = self.journal.start(id);
        let _held = self.lock.lock().await;
        self.gate.acquire().await.unwrap().forget();
        self.journal.edit(id, |entry| entry.finished += 1);
        Ok(id)
    }

    async fn block_if(&self, blocks: bool) -> Result<i64> {
        if blocks { tokio::task::block_in_place(|| self.block(0)) } else { Ok(0) }
    }

    async fn pass_on(&self, depth: i64, blob: Blob) -> Result<i64> {
        if depth == 0 { Ok(blob.0.len() as i64) } else { self.next.get().unwrap().pass_on(depth - 1, blob).await }
    }

    fn block(&self, id: i64) -> Result<i64> {
        let _run = self.journal.start(id);
        hrpc::block_on(self.gate.acquire()).unwrap().forget();
        Ok(id)
    }

    fn produce(&self, id: i64, bytes: i64) -> Result<Blob> {
        let _run = self.journal.start(id);
        Ok(Blob::of(bytes as usize))
    }
}

impl Journal {
    pub(crate) fn entry(&self, id: i64) -> Entry {
        self.entries.lock().unwrap().get(&id).copied().unwrap_or_default()
    }

    pub(crate) fn runs(&self, id: i64) -> usize {
        self.entry(id).started
    }

    pub(crate) fn running(&self) -> usize {
        self.entries.lock().unwrap().values().map(|entry| entry.running).sum()
    }

    pub(crate) async fn until_running(&self, calls: usize) {
        self.until(|journal| journal.running() == calls).await;
    }

    pub(crate) async fn until(&self, holds: impl Fn(&Self) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(self) {
                return;
            }
            changed.await;
        }
    }

    fn start(&self, id: i64) -> Run<'_> {
        self.edit(id, |entry| (entry.started, entry.running) = (entry.started + 1, entry.running + 1));
        Run(self, id)
    }

    fn edit(&self, id: i64, change: impl FnOnce(&mut Entry)) {
        change(self.entries.lock().unwrap().entry(id).or_default());
        self.changed.notify_waiters();
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.0.edit(self.1, |entry| entry.running -= 1);
    }
}

pub(crate) fn is(dialect: &Dialect, other: Dialect) -> bool {
    dialect.to_string() == other.to_string()
}

/// A proxy that has not dialled yet, of the engine that `dialect` carries.
pub(crate) fn lazy_lab(client: &Client, dialect: &Dialect, address: impl Into<Address>) -> Arc<dyn Lab> {
    if is(dialect, Dialect::NATIVE) {
        return Arc::<Proxy<dyn Lab>>::new(client.lazy_proxy(address));
    }
    if is(dialect, Dialect::HBASE_2) {
        return Arc::new(Java::<CellLabClient>(client.lazy_proxy(address)));
    }
    Arc::new(Java::<JavaLabClient>(client.lazy_proxy(address)))
}
