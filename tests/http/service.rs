//! What the tests call.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use hrpc::{Address, Context, Error, Result, Server, ServerBuilder, async_trait, protocol};
use tokio::sync::watch;

#[derive(Debug, thiserror::Error, hrpc::Exception)]
pub(crate) enum Refusal {
    #[error("{missing} short")]
    Short { missing: u128, owner: IpAddr },
    #[error(transparent)]
    Rpc(#[from] Error),
}

#[protocol(version = 2)]
pub(crate) trait Desk {
    async fn add(&self, a: f64, b: f64, c: Option<f64>) -> Result<f64>;
    async fn echo(&self, text: String) -> Result<String>;
    async fn fill(&self, bytes: usize) -> Result<String>;
    async fn refuse(&self) -> Result<(), Refusal>;
    async fn fail(&self, how: &str) -> Result<f64>;
    async fn header(&self, name: &str) -> Result<Option<String>>;
    fn whoami(&self) -> Result<Option<String>>;
    async fn nap(&self, seconds: u64) -> Result<()>;
    #[rpc(cancel)]
    async fn doze(&self, seconds: u64) -> Result<()>;
    #[rpc(at_most_once)]
    async fn count(&self) -> Result<u32>;
}

#[protocol(version = 1, name = "Desk", engine = postcard)]
pub(crate) trait OldDesk {
    async fn add(&self, a: f64, b: f64) -> Result<String> {
        Ok(format!("{a} and {b}"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Naps {
    pub started: u32,
    pub finished: u32,
    /// Finished or dropped.
    pub ended: u32,
}

#[derive(Default)]
pub(crate) struct Clerk {
    pub naps: watch::Sender<Naps>,
    count: AtomicU32,
}

pub(crate) struct Ending(pub watch::Sender<Naps>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.send_modify(|naps| naps.ended += 1);
    }
}

impl Clerk {
    pub(crate) async fn until(&self, holds: impl Fn(&Naps) -> bool) -> Naps {
        *self.naps.subscribe().wait_for(holds).await.unwrap()
    }
}

impl OldDesk for Clerk {}

#[async_trait]
impl Desk for Clerk {
    async fn add(&self, a: f64, b: f64, c: Option<f64>) -> Result<f64> {
        Ok(a + b + c.unwrap_or(0.0))
    }

    async fn echo(&self, text: String) -> Result<String> {
        Ok(text)
    }

    async fn fill(&self, bytes: usize) -> Result<String> {
        Ok("a".repeat(bytes))
    }

    async fn refuse(&self) -> Result<(), Refusal> {
        Err(Refusal::Short { missing: u128::MAX, owner: [10, 0, 0, 1].into() })
    }

    async fn fail(&self, how: &str) -> Result<f64> {
        match how {
            "nan" => Ok(f64::NAN),
            "panic" => panic!("as asked"),
            "busy" => Err(Error::busy("later").with_retry_after(Duration::from_millis(1500))),
            "absent" => Err(io::Error::new(io::ErrorKind::NotFound, "no such file").into()),
            "unimplemented" => Err(Error::unknown_method("not yet")),
            other => Err(Error::other(other)),
        }
    }

    async fn header(&self, name: &str) -> Result<Option<String>> {
        Ok(Context::current().unwrap().metadata(name).map(Into::into))
    }

    fn whoami(&self) -> Result<Option<String>> {
        Ok(Context::current().unwrap().user().map(|user| user.name().into()))
    }

    async fn nap(&self, seconds: u64) -> Result<()> {
        let _ending = Ending(self.naps.clone());
        self.naps.send_modify(|naps| naps.started += 1);
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        self.naps.send_modify(|naps| naps.finished += 1);
        Ok(())
    }

    async fn doze(&self, seconds: u64) -> Result<()> {
        self.nap(seconds).await
    }

    async fn count(&self) -> Result<u32> {
        Ok(self.count.fetch_add(1, SeqCst) + 49)
    }
}

pub(crate) fn desk_of(clerk: &Arc<Clerk>) -> ServerBuilder {
    Server::builder().serve(DeskServer::new(clerk.clone())).serve(OldDeskServer::new(clerk.clone())).http(true)
}

pub(crate) fn desk() -> ServerBuilder {
    desk_of(&Arc::default())
}

pub(crate) async fn in_memory(builder: ServerBuilder) -> Server {
    builder.bind(Address::memory()).await.unwrap()
}

pub(crate) async fn on_loopback(builder: ServerBuilder) -> Server {
    builder.bind("127.0.0.1:0").await.unwrap()
}
