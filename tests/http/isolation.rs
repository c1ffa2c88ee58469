//! No HTTP caller holds up another caller, of either kind.

use std::sync::Arc;
use std::time::Duration;

use hrpc::Server;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use crate::peer::*;
use crate::service::*;
use crate::{MIB, SECOND};

/// Small and large values, both ways, over HTTP and from Rust.
async fn assert_others_are_served(server: &Server) {
    let desk = DeskClient::connect(server.local_addr()).await.unwrap();
    for text in ["a".to_owned(), "a".repeat(3 * MIB)] {
        assert!(post(server, "/Desk/echo", &format!("[\"{text}\"]")).await.ok() == format!("\"{text}\""));
        assert!(desk.echo(text.clone()).await.unwrap() == text);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stalled_uploads_downloads_and_handlers_hold_up_no_other() {
    let clerk = Arc::<Clerk>::default();
    let server = on_loopback(desk_of(&clerk).stall_timeout(Duration::MAX).handshake_timeout(Duration::MAX)).await;
    let mut stalled = Vec::new();
    for _ in 0..3 {
        stalled.push(Peer::sending(&server, "POST /Desk/ec").await);
        stalled.push(Peer::sending(&server, &(head("/Desk/echo", "", 20 * MIB) + &" ".repeat(5 * MIB))).await);
        stalled.push(Peer::sending(&server, &request("/Desk/doze", "", "[86400]")).await);
        let mut download = Peer::sending(&server, &request("/Desk/fill", "", &format!("[{}]", 8 * MIB))).await;
        download.0.read_exact(&mut [0; 1000]).await.unwrap();
        stalled.push(download);
    }
    clerk.until(|naps| naps.started == 3).await;
    assert_others_are_served(&server).await;
}

#[tokio::test(start_paused = true)]
async fn half_sent_bodies_past_the_budget_wait_and_are_closed_for_a_caller_that_needs_it() {
    let server = in_memory(desk().input_budget(2 * MIB)).await;
    for _ in 0..40 {
        let mut peer = Peer::sending(&server, &head("/Desk/echo", "", MIB)).await;
        tokio::spawn(async move { (peer.0.write_all(&vec![b' '; MIB / 2]).await, peer.closed().await) });
    }
    sleep(SECOND / 10).await;
    let held = server.stats().connections.iter().filter(|connection| connection.reads_wait_for.is_some()).count();
    assert!(held >= 35, "{held}");
    let began = Instant::now();
    post(&server, "/Desk/add", "[1, 2]").await.ok();
    assert!(began.elapsed().is_zero());
    post(&server, "/Desk/echo", &format!("[\"{}\"]", "a".repeat(MIB))).await.ok();
    // Freed room goes to the oldest and the newest waiter by turns, so this is two waits however many they are.
    assert!(began.elapsed() < 7 * SECOND, "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn slow_downloads_that_fill_the_memory_are_closed_for_a_caller_that_waits() {
    let server = in_memory(desk().output_budget(MIB)).await;
    for _ in 0..6 {
        let mut peer = Peer::sending(&server, &request("/Desk/fill", "", &format!("[{}]", 2 * MIB))).await;
        tokio::spawn(async move {
            while peer.0.read_exact(&mut [0; 10_000]).await.is_ok() {
                sleep(SECOND / 10).await;
            }
        });
    }
    sleep(SECOND / 10).await;
    let began = Instant::now();
    post(&server, "/Desk/fill", &format!("[{MIB}]")).await.ok();
    assert!((SECOND / 2..3 * SECOND).contains(&began.elapsed()), "{:?}", began.elapsed());
}
