//! What the conversations call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hrpc::{Address, Context, Result, Server, Streaming, async_trait, protocol};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Item {
    name: String,
    shapes: Vec<Shape>,
    serial: u128,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Dot,
    Square(u32),
    Box { width: f64 },
}

pub(crate) fn item() -> Item {
    Item { name: "é".into(), shapes: vec![Shape::Dot, Shape::Square(2), Shape::Box { width: 0.5 }], serial: 7 }
}

#[derive(Debug, thiserror::Error, hrpc::Exception)]
pub(crate) enum BankError {
    #[error("{missing} short")]
    #[exception(class = "demo.Short")]
    Short { missing: u64 },
    #[error(transparent)]
    Rpc(#[from] hrpc::Error),
}

#[protocol(version = 1)]
pub(crate) trait Math {
    async fn add(&self, a: i32, b: i32) -> Result<i32> {
        Ok(a + b)
    }
}

#[protocol(version = 1)]
pub(crate) trait Golden {
    async fn add(&self, a: i32, b: i32) -> Result<i32> {
        Ok(a + b)
    }

    async fn store(&self, stored: Item, data: &[u8], note: Option<String>) -> Result<Option<Vec<u8>>> {
        assert_eq!((stored, note), (item(), None));
        Ok(Some(data.iter().copied().rev().collect()))
    }

    async fn whoami(&self) -> Result<String> {
        let context = Context::current().unwrap();
        let parts = [context.user().map(|user| user.name()), context.metadata("trace"), context.caller_context()];
        Ok(parts.map(Option::unwrap).join(" "))
    }

    async fn withdraw(&self, amount: u64) -> Result<(), BankError> {
        Err(BankError::Short { missing: amount })
    }

    #[rpc(at_most_once)]
    async fn bump(&self) -> Result<u32>;

    #[rpc(cancel)]
    async fn wait(&self) -> Result<()> {
        std::future::pending().await
    }
}

/// `Golden` as a client knows it that has a method more.
#[protocol(version = 1, name = "Golden")]
pub(crate) trait Extended: Golden {
    async fn absent(&self) -> Result<()>;
}

#[protocol(version = 2, name = "Golden")]
pub(crate) trait Second {}

#[protocol(version = 1, engine = postcard)]
pub(crate) trait Packed {
    async fn store(&self, stored: Item, data: &[u8], note: Option<String>) -> Result<Option<Vec<u8>>>;

    async fn withdraw(&self, amount: u64) -> Result<(), BankError> {
        Err(BankError::Short { missing: amount })
    }
}

#[protocol(version = 1)]
pub(crate) trait Flow {
    async fn sum(&self, mut terms: Streaming<u32>) -> Result<u32> {
        let mut sum = 0;
        while let Some(term) = terms.next().await {
            sum += term?;
        }
        Ok(sum)
    }

    /// The numbers below `end`, and then an error or nothing more.
    async fn count(&self, end: u32, fails: bool) -> Result<Streaming<u32>> {
        Ok(Streaming::produce(move |out| async move {
            for number in 0..end {
                out.send(number).await?;
            }
            if fails { Err(hrpc::Error::new("demo.Dry", "dry")) } else { std::future::pending().await }
        }))
    }
}

impl Flow for () {}

#[derive(Default)]
struct Host(AtomicU32);

impl Math for Host {}

#[async_trait]
impl Golden for Host {
    async fn bump(&self) -> Result<u32> {
        Ok(self.0.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

#[async_trait]
impl Packed for Host {
    async fn store(&self, stored: Item, data: &[u8], note: Option<String>) -> Result<Option<Vec<u8>>> {
        Golden::store(self, stored, data, note).await
    }
}

pub(crate) async fn serve() -> Server {
    let host = Arc::new(Host::default());
    let builder = Server::builder().serve(MathServer::new(host.clone())).serve(GoldenServer::new(host.clone()));
    builder.serve(FlowServer::new(())).serve(PackedServer::new(host)).bind(Address::memory()).await.unwrap()
}
