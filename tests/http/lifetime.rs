//! Deadlines, callers that leave or stall, the bounds on connections, and shutdown, under paused time.

use std::sync::Arc;

use tokio::time::{Instant, sleep};

use crate::peer::*;
use crate::service::*;
use crate::{MIB, SECOND};

const IN_A_SECOND: &str = "Connect-Timeout-Ms: 1000\r\n";

#[tokio::test(start_paused = true)]
async fn the_server_keeps_the_deadline_and_only_a_cancel_method_is_dropped() {
    let clerk = Arc::<Clerk>::default();
    let (server, began) = (in_memory(desk_of(&clerk)).await, Instant::now());
    let mut peer = Peer::sending(&server, "").await;
    for path in ["/Desk/nap", "/Desk/doze"] {
        peer.send(&request(path, IN_A_SECOND, "[60]")).await;
        assert_eq!(peer.reply().await.fails(504, "deadline_exceeded", "")["may_have_run"], true);
    }
    assert!((2 * SECOND..3 * SECOND).contains(&began.elapsed()));
    peer.post("/Desk/add", "[1, 2]").await.ok();
    assert_eq!(clerk.until(|naps| naps.ended == 2).await.finished, 1);
    for wrong in ["0", "-1", "1s", "12345678901"] {
        let call = request("/Desk/add", &format!("Connect-Timeout-Ms: {wrong}\r\n"), "[1, 2]");
        exchange(&server, &call).await.fails(400, "invalid_argument", "connect-timeout-ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waits_never_starts_once_its_deadline_or_its_caller_has_gone() {
    let clerk = Arc::<Clerk>::default();
    let server = in_memory(desk_of(&clerk).handlers(1)).await;
    let mut first = Peer::sending(&server, &request("/Desk/nap", "", "[60]")).await;
    clerk.until(|naps| naps.started == 1).await;
    let leaving = Peer::sending(&server, &request("/Desk/nap", "", "[60]")).await;
    let late = exchange(&server, &request("/Desk/nap", IN_A_SECOND, "[60]")).await;
    assert_eq!(late.fails(504, "deadline_exceeded", "")["may_have_run"], false);
    assert_eq!(server.stats().connections.iter().map(|connection| connection.queued).sum::<usize>(), 1);
    drop(leaving);
    first.reply().await.ok();
    first.post("/Desk/add", "[1, 2]").await.ok();
    assert_eq!(clerk.naps.borrow().started, 1);
}

#[tokio::test(start_paused = true)]
async fn a_started_call_outlives_its_caller_unless_it_is_marked_cancel() {
    let clerk = Arc::<Clerk>::default();
    let server = in_memory(desk_of(&clerk)).await;
    let napping = Peer::sending(&server, &request("/Desk/nap", "", "[10]")).await;
    let dozing = Peer::sending(&server, &request("/Desk/doze", "", "[10]")).await;
    clerk.until(|naps| naps.started == 2).await;
    drop((napping, dozing));
    assert_eq!(clerk.until(|naps| naps.ended == 1).await.finished, 0);
    server.shutdown().await;
    assert_eq!(*clerk.naps.borrow(), Naps { started: 2, finished: 1, ended: 2 });
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_stops_at_any_byte_is_closed_in_time() {
    let server = in_memory(desk()).await;
    let call = request("/Desk/add", "", "[1, 2]");
    for earlier in ["", &call] {
        for sent in 1..=call.len() {
            let mut peer = Peer::sending(&server, earlier).await;
            if !earlier.is_empty() {
                peer.reply().await.ok();
            }
            let began = Instant::now();
            peer.send(&call[..sent]).await;
            peer.closed().await;
            let limit = match call.len() - sent {
                0 => 300,
                1..=6 => 30,
                _ => 10,
            };
            assert_eq!(began.elapsed().as_secs(), limit, "after {sent} bytes");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_does_not_read_is_closed() {
    let server = in_memory(desk()).await;
    let peer = Peer::sending(&server, &request("/Desk/fill", "", &format!("[{}]", 4 * MIB))).await;
    sleep(29 * SECOND).await;
    assert_eq!(server.stats().connections.len(), 1);
    sleep(2 * SECOND).await;
    assert!(server.stats().connections.is_empty() && peer.closed().await < MIB as u64);
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_was_never_admitted_cannot_keep_its_connection() {
    let (server, began) = (in_memory(desk()).await, Instant::now());
    let mut peer = Peer::sending(&server, "GET /healthz HTTP/1.1\r\n\r\n").await;
    peer.reply().await.ok();
    peer.closed().await;
    assert_eq!(began.elapsed().as_secs(), 10);
}

#[tokio::test]
async fn health_follows_set_serving() {
    let server = in_memory(desk()).await;
    server.set_serving(false);
    get(&server, "/healthz").await.fails(503, "unavailable", "not serving");
    server.set_serving(true);
    assert_eq!(get(&server, "/healthz").await.ok(), r#"{"serving":true}"#);
}

#[tokio::test(start_paused = true)]
async fn connections_have_their_bounds() {
    let bounded = [(desk().max_connections(1), "max_connections`"), (desk().max_connections_per_user(1), "per_user")];
    for (builder, setting) in bounded {
        let server = in_memory(builder).await;
        let mut first = Peer::sending(&server, "").await;
        first.post("/Desk/add", "[1, 2]").await.ok();
        post(&server, "/Desk/add", "[1, 2]").await.fails(503, "unavailable", setting);
        drop(first);
        sleep(SECOND).await;
        post(&server, "/Desk/add", "[1, 2]").await.ok();
    }
}

#[tokio::test(start_paused = true)]
async fn shutdown_delivers_what_was_started_and_closes_the_rest() {
    let clerk = Arc::<Clerk>::default();
    let server = in_memory(desk_of(&clerk)).await;
    let mut idle = Peer::sending(&server, "").await;
    idle.post("/Desk/add", "[1, 2]").await.ok();
    let mut slow = Peer::sending(&server, &request("/Desk/fill", "", &format!("[{MIB}]"))).await;
    let mut napping = Peer::sending(&server, &request("/Desk/nap", "", "[5]")).await;
    clerk.until(|naps| naps.started == 1).await;
    let began = Instant::now();
    let peers = async move {
        assert_eq!((idle.closed().await, began.elapsed().as_secs()), (0, 0));
        assert!(napping.reply().await.head.contains("connection: close"));
        assert_eq!(slow.reply().await.ok().len(), MIB + 2);
    };
    tokio::join!(server.shutdown(), peers);
    assert_eq!(began.elapsed().as_secs(), 5);
}
