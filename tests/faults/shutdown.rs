//! A server that stops finishes what it has started, and ends by its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use hrpc::transport::{Connector, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;

use crate::rig::*;

#[apply(every_dialect)]
async fn running_and_queued_calls_are_answered_and_no_new_one_runs(rig: Rig) {
    let server = rig.serve(Server::builder().handlers(1)).await;
    let lab = rig.connect(no_retries()).await;
    let calls = [start!(lab.cancellable(1, 5000)), start!(lab.plain(2, 5000))];
    settle().await;
    let (((), took), on_old, on_new) = tokio::join!(biased; timed(server.shutdown()), lab.plain(3, 0), async {
        settle().await;
        rig.bystander().plain(3, 0).await
    });
    assert_eq!(all(calls).await.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [1, 2]);
    assert!(!on_old.unwrap_err().may_have_run());
    assert_fails(on_new, ErrorKind::Connect, false, "refused");
    assert_eq!((took.as_secs_f64().round(), rig.journal.runs(3)), (10.0, 0));
}

#[apply(every_dialect)]
async fn a_call_that_outlasts_the_limit_is_dropped(rig: Rig) {
    let server = rig.serve(Server::builder()).await;
    let lab = rig.connect(Client::builder()).await;
    let call = start!(lab.plain(1, FOR_EVER));
    settle().await;
    assert_eq!(timed(server.shutdown()).await.1, seconds(30));
    assert_fails(call.await.unwrap(), ErrorKind::Disconnected, true, "hung up");
    assert_eq!(rig.journal.running(), 0);
}

#[apply(every_dialect)]
async fn a_mute_peer_holds_it_up_for_a_moment_and_one_that_does_not_read_until_the_limit(rig: Rig) {
    let (opening, call) = rig.record(async |lab| drop(lab.download(1, 0, 200_000).await)).await;
    let unread = [&opening[..], &call].concat();
    let half_a_call = &unread[..unread.len() - 1];
    for (sent, expected) in [(&[][..], 0), (&opening[..7], 2), (&opening, 2), (half_a_call, 2), (&unread, 5)] {
        let server = rig.serve(Server::builder().shutdown_timeout(seconds(5))).await;
        let mut stream = Stream::connect(&rig.address).await.unwrap();
        stream.write_all(sent).await.unwrap();
        settle().await;
        let ((), took) = timed(server.shutdown()).await;
        assert!(took <= seconds(expected) && (took == seconds(5)) == (expected == 5), "{took:?}");
    }
}

#[apply(every_dialect)]
async fn dropping_a_server_shuts_it_down_gracefully(rig: Rig) {
    let server = rig.serve(Server::builder()).await;
    let lab = rig.connect(no_retries()).await;
    let call = start!(lab.plain(1, 5000));
    settle().await;
    drop(server);
    assert_eq!(call.await.unwrap().unwrap(), 1);
    settle().await;
    assert_fails(lab.plain(2, 0).await, ErrorKind::Connect, false, "refused");
}

#[apply(every_dialect)]
fn replies_reach_a_peer_that_goes_on_sending(rig: Rig) {
    // Over TCP, closing on unread input resets the connection, which throws away what is not delivered yet.
    const REPLY: usize = 8 << 20;
    hrpc::block_on(async {
        let two_calls = async |lab: Arc<dyn Lab>| drop((lab.download(1, 1, REPLY as i64).await, lab.plain(2, 0).await));
        let (opening, mut calls) = rig.record(two_calls).await;
        // The second gets a length that is over the limit, so that it can go on for as long as the test does.
        let second = 4 + u32::from_be_bytes(*calls.first_chunk().unwrap()) as usize;
        calls[second] = 0x7f;
        let server = rig.bench.serve(Server::builder(), "127.0.0.1:0").await;
        let (mut input, mut output) = tokio::io::split(Stream::connect(&server.local_addr()).await.unwrap());
        output.write_all(&[opening, calls].concat()).await.unwrap();
        let mut replies = vec![0; 1000];
        input.read_exact(&mut replies).await.unwrap();
        drop(server);
        let mut piece = vec![0; 64 << 10];
        while let Ok(count @ 1..) = input.read(&mut piece).await {
            replies.extend_from_slice(&piece[..count]);
            let _ = output.write_all(&piece[..1000]).await;
        }
        assert!(replies.len() > REPLY, "{} bytes arrived", replies.len());
    });
}

/// Real TCP, over which replies come at 512 KiB/s. Those on their way are in the server's socket, where a reset loses them.
struct SlowLink;

#[hrpc::async_trait]
impl Connector for SlowLink {
    async fn connect(&self, address: &Address) -> std::io::Result<Stream> {
        let socket = TcpSocket::new_v4()?;
        socket.set_recv_buffer_size(64 << 10)?;
        let (mut from_server, mut to_server) = socket.connect(address.socket_addr().unwrap()).await?.into_split();
        let (near, far) = tokio::io::duplex(64 << 10);
        let (mut from_client, mut to_client) = tokio::io::split(far);
        tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
        tokio::spawn(async move {
            let mut piece = vec![0; 32 << 10];
            while let Ok(count @ 1..) = from_server.read(&mut piece).await {
                sleep(seconds(1) * count as u32 / (512 << 10)).await;
                to_client.write_all(&piece[..count]).await?;
            }
            to_client.shutdown().await
        });
        Ok(Stream::new(near))
    }
}

#[apply(every_dialect_on_threads)]
async fn replies_reach_a_busy_client_on_a_slow_link(rig: Rig) {
    const REPLY: usize = 256 << 10;
    let server = rig.bench.serve(Server::builder(), "127.0.0.1:0").await;
    let client = no_retries().dialect(rig.dialect.clone()).connector(SlowLink).build();
    let lab = rig.lab_at(&client, server.local_addr());
    let downloads = [(); 9].map(|()| start!(lab.download(1, 0, REPLY as i64)));
    // By the time that one has arrived, the others lie ahead of any word of the shutdown.
    until(|| rig.journal.runs(1) == downloads.len() && downloads.iter().any(|call| call.is_finished())).await;
    let keep_calling = async {
        loop {
            drop(start!(lab.plain(2, 0)));
            sleep(millis(50)).await;
        }
    };
    let (replies, ()) = tokio::select! {
        ended = async { tokio::join!(all(downloads), server.shutdown()) } => ended,
        never = keep_calling => never,
    };
    for reply in replies {
        assert_eq!(reply.unwrap().0.len(), REPLY);
    }
}

#[tokio::test(start_paused = true)]
async fn a_distant_client_that_is_still_sending_learns_which_calls_were_accepted() {
    let rig = Rig::new(Dialect::NATIVE);
    let server = rig.serve(Server::builder()).await;
    let lab = rig.connect(no_retries()).await;
    rig.network.partition();
    let call = start!(lab.upload(1, 0, Blob::of(1 << 20)));
    settle().await;
    drop(server);
    sleep(seconds(1)).await;
    let _new = rig.serve(Server::builder()).await;
    rig.network.heal();
    assert_eq!((call.await.unwrap().unwrap(), rig.journal.runs(1)), (1, 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn on_native_a_rolling_restart_under_load_fails_no_call() {
    let rig = Rig::new(Dialect::NATIVE);
    // Each port stays bound throughout, so that nothing else on the machine can take it.
    let ports = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let serve = |port: &std::net::TcpListener| {
        port.set_nonblocking(true).unwrap();
        let listener = tokio::net::TcpListener::from_std(port.try_clone().unwrap()).unwrap();
        rig.bench.add_to(Server::builder()).listen(listener).unwrap()
    };
    let mut servers = ports.each_ref().map(serve);
    let client = Client::builder().timeout(Duration::MAX).build();
    let lab = rig.lab_at(&client, Address::failover(servers.iter().map(Server::local_addr)));
    let (next, done) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicBool::new(false)));
    let callers = [(); 32].map(|()| {
        let (lab, next, done) = (lab.clone(), next.clone(), done.clone());
        tokio::spawn(async move {
            while !done.load(Ordering::Relaxed) {
                let id = next.fetch_add(1, Ordering::Relaxed);
                assert_eq!(lab.plain(id, id % 2).await.unwrap(), id);
            }
        })
    });
    for round in 0..40 {
        let goal = next.load(Ordering::Relaxed) + 100;
        while next.load(Ordering::Relaxed) < goal && !callers.iter().any(|caller| caller.is_finished()) {
            settle().await;
        }
        servers[round % 2].shutdown().await;
        servers[round % 2] = serve(&ports[round % 2]);
    }
    done.store(true, Ordering::Relaxed);
    all(callers).await;
    assert!((0..next.load(Ordering::Relaxed)).all(|id| rig.journal.runs(id) == 1));
}
