//! The server closes a peer that stalls, and keeps one that is only slow.

use std::time::Duration;

use hrpc::transport::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::rig::*;

async fn send(rig: &Rig, bytes: &[u8]) -> Stream {
    let mut stream = Stream::connect(&rig.address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream
}

async fn time_until_closed(mut stream: Stream) -> Duration {
    timed(stream.read_to_end(&mut Vec::new())).await.1
}

async fn large_call(rig: &Rig) -> (Vec<u8>, Vec<u8>) {
    rig.record(async |lab| drop(lab.upload(1, 0, Blob::of(1 << 20)).await)).await
}

#[apply(every_dialect)]
async fn a_peer_that_stalls_at_any_byte_is_closed(rig: Rig) {
    let (opening, call) = rig.record(async |lab| drop(lab.plain(1, 0).await)).await;
    let _server = rig.serve(Server::builder().idle_timeout(seconds(40))).await;
    let (mut limits, whole) = (Vec::new(), [opening, call].concat());
    for offset in 0..=whole.len() {
        limits.push(time_until_closed(send(&rig, &whole[..offset]).await).await.as_secs());
    }
    limits.dedup();
    // In the handshake, and then between frames and inside them by turns.
    assert!(limits.starts_with(&[10, 40, 30, 40, 30, 40]), "{limits:?}");
}

#[apply(every_dialect)]
async fn a_peer_that_trickles_is_closed_and_one_that_is_slow_is_not(rig: Rig) {
    let (opening, call) = large_call(&rig).await;
    let _server = rig.serve(Server::builder()).await;
    for (each_second, runs) in [(100, 0), (2000, 1)] {
        let mut stream = send(&rig, &opening).await;
        for piece in call.chunks(each_second) {
            if stream.write_all(piece).await.is_err() {
                break;
            }
            sleep(seconds(1)).await;
        }
        assert_eq!(rig.journal.runs(1), runs);
    }
}

#[apply(every_dialect)]
async fn a_peer_that_stalls_in_a_frame_that_is_being_skipped_is_closed(rig: Rig) {
    let (opening, call) = large_call(&rig).await;
    let _server = rig.serve(Server::builder().max_frame_size(1000)).await;
    let stream = send(&rig, &[&opening, &call[..5000]].concat()).await;
    assert_eq!(time_until_closed(stream).await, seconds(30));
}

#[apply(every_dialect)]
async fn a_peer_that_stalls_on_a_budget_for_which_others_wait_is_closed_sooner(rig: Rig) {
    let (opening, call) = large_call(&rig).await;
    let _server = rig.serve(Server::builder().input_budget(100 << 10)).await;
    let _stalled = send(&rig, &[&opening, &call[..500_000]].concat()).await;
    settle().await;
    let (result, took) = timed(rig.bystander().upload(2, 0, Blob::of(1 << 20))).await;
    assert_eq!((result.unwrap(), took.as_secs_f64().round()), (2, 3.0));
}

#[apply(every_dialect)]
async fn a_peer_that_does_not_read_its_replies_is_closed(rig: Rig) {
    let (opening, calls) = rig.record(async |lab| drop(lab.download(1, 0, 200_000).await)).await;
    let _server = rig.serve(Server::builder()).await;
    for (pause, is_whole) in [(29, true), (31, false)] {
        let (mut stream, mut replies) = (send(&rig, &[&opening[..], &calls].concat()).await, Vec::new());
        sleep(seconds(pause)).await;
        stream.read_to_end(&mut replies).await.unwrap();
        assert_eq!(replies.len() > 200_000, is_whole);
    }
}
