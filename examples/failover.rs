//! One proxy for two servers, of which one is active. Its calls outlast a handover, an election and a shutdown.
//! Then one proxy for three equivalent servers, whose calls spread over whichever are there.
//!
//! ```text
//! cargo run --example failover
//! ```

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc::{Address, CallOptions, Client, Error, Members, Result, Server};

#[hrpc::protocol(version = 1)]
trait Tickets {
    /// The next number, and who issued it. Not `idempotent`, so it moves on only if it certainly did not run.
    async fn take(&self) -> Result<(u64, String)>;

    /// Who answers. Any server can, active or not.
    async fn name(&self) -> Result<String>;
}

/// What real servers would keep in a replicated log.
#[derive(Default)]
struct Cluster {
    active: Mutex<Option<&'static str>>,
    issued: AtomicU64,
}

impl Cluster {
    fn elect(&self, name: Option<&'static str>) {
        *self.active.lock().unwrap() = name;
    }
}

struct Replica {
    name: &'static str,
    cluster: Arc<Cluster>,
}

#[hrpc::async_trait]
impl Tickets for Replica {
    async fn take(&self) -> Result<(u64, String)> {
        if *self.cluster.active.lock().unwrap() != Some(self.name) {
            // This error promises that nothing was done, and sends the client to the next server.
            return Err(Error::standby(format!("{} is not active", self.name)));
        }
        Ok((self.cluster.issued.fetch_add(1, Ordering::Relaxed) + 1, self.name.to_owned()))
    }

    async fn name(&self) -> Result<String> {
        Ok(self.name.to_owned())
    }
}

async fn serve(name: &'static str, cluster: &Arc<Cluster>) -> Result<Server> {
    Server::builder().serve(TicketsServer::new(Replica { name, cluster: cluster.clone() })).bind("127.0.0.1:0").await
}

async fn fail_over(mut say: impl FnMut(String)) -> Result<()> {
    let cluster = Arc::new(Cluster::default());
    let (east, west) = (serve("east", &cluster).await?, serve("west", &cluster).await?);
    let tickets: TicketsClient = Client::new().proxy(Address::failover([east.local_addr(), west.local_addr()])).await?;
    let mut take = async |when: &str| match tickets.take().await {
        Ok((number, server)) => say(format!("{when}: ticket {number} from {server}")),
        Err(error) => say(format!("{when}: may have run: {}; {error}", error.may_have_run())),
    };

    cluster.elect(Some("east"));
    take("at first").await;

    cluster.elect(Some("west"));
    take("after a handover").await;

    cluster.elect(None);
    let election = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        cluster.elect(Some("east"));
    };
    tokio::join!(take("during an election"), election);

    east.shutdown().await;
    cluster.elect(Some("west"));
    take("with east gone").await;

    west.shutdown().await;
    CallOptions::new().timeout(Duration::from_millis(500)).scope(take("with both gone")).await;
    Ok(())
}

async fn balance(mut show: impl FnMut(&str, BTreeMap<String, u32>)) -> Result<()> {
    let cluster = Arc::new(Cluster::default());
    let (a, b, c) = tokio::try_join!(serve("a", &cluster), serve("b", &cluster), serve("c", &cluster))?;
    // For a set that never changes, `Address::balanced` is enough.
    let members = Members::new([a.local_addr(), b.local_addr(), c.local_addr()]);
    let tickets: TicketsClient = Client::new().proxy(members.address()).await?;
    let mut count = async |when: &str| {
        let mut answers = BTreeMap::new();
        for _ in 0..900 {
            *answers.entry(tickets.name().await?).or_default() += 1;
        }
        show(when, answers);
        Ok::<_, Error>(())
    };

    count("balanced").await?;

    a.shutdown().await;
    count("with a gone").await?;

    let d = serve("d", &cluster).await?;
    members.set([c.local_addr(), d.local_addr()]);
    count("with d in place of a and b").await
}

#[tokio::main]
async fn main() -> Result<()> {
    fail_over(|line| println!("{line}")).await?;
    balance(|when, answers| println!("{when}: {answers:?}")).await
}

#[tokio::test]
async fn calls_spread_over_the_servers_that_are_there() {
    let mut answered = Vec::new();
    balance(|_, answers| answered.push(answers.into_keys().collect::<String>())).await.unwrap();
    assert_eq!(answered, ["abc", "bc", "cd"]);
}

#[tokio::test]
async fn no_ticket_is_lost_or_issued_twice() {
    let mut lines = Vec::new();
    fail_over(|line| lines.push(line)).await.unwrap();
    let tickets = [
        "at first: ticket 1 from east",
        "after a handover: ticket 2 from west",
        "during an election: ticket 3 from east",
        "with east gone: ticket 4 from west",
    ];
    assert_eq!(lines[..4], tickets);
    assert!(lines[4].starts_with("with both gone: may have run: false"), "{}", lines[4]);
}
