//! Servers that are frozen, dead or just slow.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use hrpc::transport::{Connector, Stream};
use hrpc::{Dialect, async_trait};
use tokio::io::DuplexStream;
use tokio::time::timeout;

use crate::rig::*;

struct Host {
    address: Address,
    trouble: Trouble,
    /// The far ends of connections that nobody reads.
    held: Mutex<Vec<DuplexStream>>,
    dials: AtomicUsize,
}

#[derive(Clone, Copy, Debug)]
enum Trouble {
    /// It accepts, and never reads.
    Frozen,
    /// A dial gets no answer.
    BlackHole,
    HangsUp,
}

/// A network on which one server is in trouble.
#[derive(Clone)]
pub(crate) struct Troubled(Arc<Host>);

impl Troubled {
    fn new(address: &Address, trouble: Trouble) -> Self {
        Self(Arc::new(Host { address: address.clone(), trouble, held: Mutex::default(), dials: AtomicUsize::new(0) }))
    }

    pub(crate) fn frozen(address: &Address) -> Self {
        Self::new(address, Trouble::Frozen)
    }

    fn dials(&self) -> usize {
        self.0.dials.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl Connector for Troubled {
    async fn connect(&self, address: &Address) -> io::Result<Stream> {
        if *address != self.0.address {
            return Stream::connect(address).await;
        }
        self.0.dials.fetch_add(1, Ordering::Relaxed);
        let (near, far) = tokio::io::duplex(1 << 16);
        match self.0.trouble {
            Trouble::Frozen => self.0.held.lock().unwrap().push(far),
            Trouble::BlackHole => std::future::pending().await,
            Trouble::HangsUp => drop(far),
        }
        Ok(Stream::new(near))
    }
}

/// A proxy for a failover list of a server in `trouble`, and then that of `rig`.
fn behind(trouble: Trouble, rig: &Rig, client: ClientBuilder) -> Arc<dyn Lab> {
    let first = Address::memory();
    let client = client.dialect(rig.dialect.clone()).connector(Troubled::new(&first, trouble)).build();
    rig.lab_at(&client, Address::failover([&first, &rig.address]))
}

#[apply(every_dialect)]
async fn an_attempt_timeout_gets_a_call_past_a_frozen_server_and_later_ones_go_straight_on(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    for trouble in [Trouble::Frozen, Trouble::BlackHole] {
        let lab = behind(trouble, &rig, no_retries().attempt_timeout(seconds(2)));
        for expected in [2, 0] {
            let (result, took) = timed(lab.idempotent(1, 0)).await;
            assert_eq!((result.unwrap(), took), (1, seconds(expected)), "{trouble:?}");
        }
    }
}

#[apply(every_dialect)]
async fn an_attempt_timeout_repeats_no_call_that_must_not_be(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(Client::builder().attempt_timeout(seconds(2))).await;
    let (result, took) = timed(lab.plain(1, FOR_EVER)).await;
    assert_fails(result, ErrorKind::Timeout, true, "the attempt timed out");
    assert_eq!((took, rig.journal.runs(1)), (seconds(2), 1));

    // One that was not sent moves on, whatever its method.
    let lab = behind(Trouble::BlackHole, &rig, no_retries().attempt_timeout(seconds(2)));
    assert_eq!(lab.plain(2, 0).await.unwrap(), 2);
}

#[apply(every_dialect)]
async fn with_one_server_an_attempt_that_times_out_is_retried_within_the_deadline(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(Client::builder().attempt_timeout(seconds(2)).timeout(seconds(5))).await;
    let (result, took) = timed(lab.idempotent(1, FOR_EVER)).await;
    assert_fails(result, ErrorKind::Timeout, true, "deadline");
    assert_eq!((took, rig.journal.runs(1)), (seconds(5), 3));
}

#[apply(every_dialect)]
async fn one_slow_call_moves_no_traffic_off_a_server_that_answers_others(rig: Rig) {
    let other = rig.another();
    let _servers = (rig.serve(Server::builder()).await, other.serve(Server::builder()).await);
    let client = rig.client(Client::builder().timeout(seconds(5)));
    let lab = rig.lab_at(&client, Address::failover([&rig.address, &other.address]));
    let slow = start!(lab.plain(1, FOR_EVER));
    for _ in 0..10 {
        sleep(seconds(1)).await;
        lab.plain(2, 0).await.unwrap();
    }
    assert_fails(slow.await.unwrap(), ErrorKind::Timeout, true, "deadline");
    assert_eq!((rig.journal.runs(2), other.journal.runs(2)), (10, 0));
}

#[apply(every_dialect)]
async fn callers_that_give_up_by_themselves_get_past_a_dead_server(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    for trouble in [Trouble::Frozen, Trouble::BlackHole] {
        let (lab, start) = (behind(trouble, &rig, Client::builder()), Instant::now());
        // No caller is waiting at the moment when the dial fails.
        while timeout(millis(100), lab.plain(1, 0)).await.is_err() {
            assert!(start.elapsed() < seconds(10), "{trouble:?}");
            sleep(millis(2900)).await;
        }
    }
}

#[apply(every_dialect)]
async fn a_caller_that_gives_up_on_a_healthy_server_moves_nothing(rig: Rig) {
    let other = rig.another();
    let _servers = (rig.serve(Server::builder()).await, other.serve(Server::builder()).await);
    let lab = rig.lab_at(&rig.client(Client::builder()), Address::failover([&rig.address, &other.address]));
    timeout(seconds(1), lab.plain(1, FOR_EVER)).await.unwrap_err();
    let dials = rig.dials();
    sleep(seconds(40)).await;
    lab.plain(2, 0).await.unwrap();
    assert_eq!((rig.journal.runs(2), rig.dials()), (1, dials));
}

#[tokio::test(start_paused = true)]
async fn where_pings_get_no_answer_one_timeout_on_a_dead_connection_is_the_last() {
    for rig in [Dialect::V3, Dialect::V4, Dialect::HBASE_0_90, Dialect::V9, Dialect::HBASE_2].map(Rig::new) {
        let _server = rig.serve(Server::builder()).await;
        let lab = rig.connect(no_retries().timeout(seconds(2))).await;
        rig.network.partition();
        assert_fails(lab.plain(1, 0).await, ErrorKind::Timeout, true, "deadline");
        assert_eq!(lab.plain(2, 0).await.unwrap(), 2, "{}", rig.dialect);
    }
}

#[apply(every_dialect)]
async fn dials_back_off_and_draw_on_the_budget(rig: Rig) {
    for (client, most) in [(no_retries(), 30), (no_retries().retry_budget(2, 1), 7)] {
        let port = Troubled::new(&rig.address, Trouble::HangsUp);
        let lab = rig.lab_at(&client.dialect(rig.dialect.clone()).connector(port.clone()).build(), &rig.address);
        let end = Instant::now() + seconds(3);
        let caller = |lab: Arc<dyn Lab>| async move {
            while Instant::now() < end {
                let kind = lab.plain(1, 0).await.unwrap_err().kind();
                assert!(matches!(kind, ErrorKind::Connect | ErrorKind::Disconnected), "{kind:?}");
            }
        };
        all((0..20).map(|_| tokio::spawn(caller(lab.clone())))).await;
        assert!((3..=most).contains(&port.dials()), "{} dials", port.dials());
    }
}

#[apply(every_dialect)]
async fn when_all_servers_fail_the_error_says_what_each_did_and_what_ended_the_call(rig: Rig) {
    let (frozen, down) = (Address::memory(), Address::memory());
    let _server = rig.serve(Server::builder()).await;
    rig.bench.set_standby(true);
    let client = Client::builder().dialect(rig.dialect.clone()).connector(Troubled::frozen(&frozen));
    let client = client.attempt_timeout(seconds(1)).max_failovers(2).build();
    let lab = rig.lab_at(&client, Address::failover([&frozen, &down, &rig.address]));
    let error = lab.idempotent(1, 0).await.unwrap_err();
    let class = match () {
        () if rig.is(Dialect::NATIVE) => "",
        () if rig.is(Dialect::HBASE_2) => "org.apache.hadoop.hbase.ipc.ServerNotRunningYetException: ",
        () => "org.apache.hadoop.ipc.StandbyException: ",
    };
    let expected = [
        "the limit on failovers is reached".to_owned(),
        format!("{frozen}: the attempt timed out"),
        format!("{down}: cannot connect"),
        format!("{}: {class}this is the standby", rig.address),
    ];
    let text = error.to_string();
    let parts: Vec<_> = text.split("; ").collect();
    assert!(parts.len() == 4 && parts.iter().zip(&expected).all(|(part, start)| part.starts_with(start)), "{text}");
    assert_eq!((error.kind(), error.remote().unwrap().message()), (ErrorKind::Standby, "this is the standby"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn where_pings_get_no_answer_tcp_gives_up_on_unacknowledged_data_unless_the_server_is_just_not_reading() {
    use socket2::{SockRef, Socket};

    /// Keeps a second handle on the last socket.
    #[derive(Clone, Default)]
    struct Watching(Arc<Mutex<Option<Socket>>>);

    #[async_trait]
    impl Connector for Watching {
        async fn connect(&self, address: &Address) -> io::Result<Stream> {
            let stream = tokio::net::TcpStream::connect(address.socket_addr().unwrap()).await?;
            *self.0.lock().unwrap() = Some(SockRef::from(&stream).try_clone()?);
            stream.try_into()
        }
    }

    let watching = Watching::default();
    let user_timeout = || watching.0.lock().unwrap().as_ref().unwrap().tcp_user_timeout().unwrap();
    let lab_at = |rig: &Rig, address: Address| {
        rig.lab_at(&Client::builder().dialect(rig.dialect.clone()).connector(watching.clone()).build(), address)
    };
    for rig in crate::lab::DIALECTS.map(Rig::new) {
        let server = rig.bench.serve(Server::builder(), "127.0.0.1:0").await;
        let lab = lab_at(&rig, server.local_addr());
        lab.plain(1, 0).await.unwrap();
        assert_eq!(user_timeout(), (!rig.is(Dialect::NATIVE)).then_some(seconds(60)), "{}", rig.dialect);
        watching.0.lock().unwrap().take();
    }

    let unread = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let lab = lab_at(&Rig::new(Dialect::V9), unread.local_addr().unwrap().into());
    let upload = start!(lab.upload(1, 0, Blob::of(64 << 20)));
    let (accepted, _) = unread.accept().await.unwrap();
    accepted.peek(&mut [0]).await.unwrap();
    while user_timeout().is_some() {
        assert!(!upload.is_finished());
        settle().await;
    }
}
