//! What dropped calls leave behind, and what hostile peers can make a server hold.
//!
//! Each test has a process to itself, and keeps to one thread, whose allocations are counted.

use std::future::{pending, poll_fn};
use std::io::Cursor;
use std::task::Poll;
use std::time::Duration;

use allocation_counter::{AllocationInfo, measure};
use bytes::Bytes;
use hrpc::ServerBuilder;
use hrpc::transport::Stream;
use tokio::io::{AsyncReadExt, DuplexStream, Take, copy, duplex, join, repeat, sink, split};
use tokio::runtime::{Builder, Runtime};
use tokio::task::yield_now;

use crate::door::Door;
use crate::rig::*;

const MIB: usize = 1 << 20;
/// The most that a process keeps of buffers that it no longer uses, outside any budget.
const SPARE: usize = 16 * MIB;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// Polls `call` once, lets the connection and the server take `turns`, and drops it.
async fn drop_after(turns: usize, call: impl Future) {
    let mut call = std::pin::pin!(call);
    if turns > 0 && poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx).is_pending())).await {
        for _ in 1..turns {
            yield_now().await;
        }
    }
}

#[apply(every_dialect_alone)]
fn calls_dropped_at_every_stage_leave_no_task_or_heap_behind(rig: Rig) {
    let runtime = runtime();
    let _server = runtime.block_on(rig.serve(Server::builder()));
    let client = Client::builder().dialect(rig.dialect.clone()).idle_timeout(seconds(3600)).build();
    let (lab, absent) = (rig.lab_at(&client, &rig.address), rig.lab_at(&client, Address::memory()));
    // A call is dropped unpolled, dialling, pausing for a retry, unsent, sent, running or answered.
    let drop_calls = async |count: usize| {
        for batch in 0..count / 100 {
            let calls = (0..100).map(|call| {
                let lab = if call % 20 == 0 { absent.clone() } else { lab.clone() };
                tokio::spawn(async move {
                    let call = if call % 3 == 0 { lab.cancellable(1, 1) } else { lab.plain(1, call % 2) };
                    drop_after(batch % 7, call).await;
                })
            });
            all(calls).await;
            settle().await;
        }
        lab.plain(1, 0).await.unwrap();
        sleep(seconds(5)).await;
    };
    runtime.block_on(drop_calls(1400));
    let tasks = runtime.metrics().num_alive_tasks();
    let count = 100_000;
    let heap = measure(|| runtime.block_on(drop_calls(count)));
    assert_eq!(runtime.metrics().num_alive_tasks(), tasks);
    assert!(heap.bytes_current < 16 << 10, "{heap:?}");
    assert!(rig.journal.runs(1) > count / 2 && rig.journal.running() == 0);
}

/// Peers that each send `bytes` and then `filler` zeros, read `reads` bytes, and never hang up.
struct Crowd {
    peers: usize,
    bytes: Bytes,
    filler: usize,
    reads: usize,
}

impl Crowd {
    fn new(peers: usize, bytes: Vec<u8>) -> Self {
        Self { peers, bytes: bytes.into(), filler: 0, reads: 0 }
    }

    /// Each claims to send a call of `length` bytes.
    fn announcing(rig: &Rig, peers: usize, length: usize) -> Self {
        let (opening, call) = paused(rig.record(async |lab| drop(lab.plain(1, 0).await)));
        Self::new(peers, [&opening, &(length as u32).to_be_bytes()[..], &call[4..]].concat())
    }

    fn sending_most_of(rig: &Rig, peers: usize, length: usize) -> Self {
        Self { filler: length - 200, ..Self::announcing(rig, peers, length) }
    }

    /// Each makes `calls` calls that take `millis` and give `bytes`.
    fn downloading(rig: &Rig, peers: usize, calls: usize, millis: i64, bytes: usize) -> Self {
        let (opening, calls) = paused(rig.record(async |lab| {
            // Nobody waits for these replies, and the server goes before it makes them.
            let calls = (0..calls).map(|_| lab.download(1, millis, bytes as i64));
            tokio::select! { biased; _ = hrpc::parallel(seconds(1), calls) => {}, () = yield_often() => {} }
        }));
        Self::new(peers, [opening, calls].concat())
    }

    /// One crowd that lies about a count, and one that nests without end.
    fn lying(rig: &Rig, peers: usize) -> [Self; 2] {
        let (opening, call) = paused(rig.record(async |lab| {
            lab.count_children(Tree(vec![Tree::default(); 70_000]), 0).await.unwrap();
        }));
        if rig.is(Dialect::HBASE_2) {
            return lies_in_protobuf(&call).map(|call| Self::new(peers, [&opening[..], &call].concat()));
        }
        // MessagePack and Java both write this count as four bytes, and go on with the first child's.
        let at = call.windows(4).position(|bytes| bytes == 70_000u32.to_be_bytes()).unwrap();
        let one_child: &[u8] = if rig.is(Dialect::NATIVE) { &[0x91] } else { &[0, 0, 0, 1] };
        [i32::MAX.to_be_bytes().to_vec(), [&[0, 0, 0, 1], &one_child.repeat(60_000)[..]].concat()].map(|lie| {
            let mut call = call.clone();
            call[at..at + lie.len()].copy_from_slice(&lie);
            Self::new(peers, [&opening[..], &call].concat())
        })
    }

    /// The server's end of one connection, which has hardly a buffer to be counted, and the peer's.
    fn connection(&self) -> (Stream, Take<DuplexStream>) {
        let (near, far) = duplex(if self.reads > 0 { 16 << 10 } else { 1 });
        let (silence, output) = split(far);
        let input = Cursor::new(self.bytes.clone()).chain(repeat(0).take(self.filler as u64)).chain(silence);
        (Stream::new(join(input, output)), near.take(self.reads as u64))
    }
}

/// `call`, whose last 140,000 bytes are empty children. In their place is one child that claims 2 GiB, or a nest of them.
fn lies_in_protobuf(call: &[u8]) -> [Vec<u8>; 2] {
    const CHILD: u8 = 3 << 3 | 2;
    let child = |length: usize| [CHILD, length as u8 | 0x80, (length >> 7) as u8 | 0x80, (length >> 14) as u8];
    let nest = (0..35_000).rev().flat_map(|inner| child(4 * inner)).collect();
    [vec![CHILD, 0xff, 0xff, 0xff, 0xff, 7], nest].map(|lie| {
        let (mut call, at) = (call.to_vec(), call.len() - 140_000);
        call[at..at + lie.len()].copy_from_slice(&lie);
        call
    })
}

async fn yield_often() {
    for _ in 0..5 {
        yield_now().await;
    }
}

fn peak_under(rig: &Rig, crowds: impl IntoIterator<Item = Crowd>) -> usize {
    heap_under(rig, Server::builder(), crowds).bytes_max as usize
}

/// What a server allocates under `crowds`, while it serves another client.
fn heap_under(rig: &Rig, builder: ServerBuilder, crowds: impl IntoIterator<Item = Crowd>) -> AllocationInfo {
    let (runtime, (way_in, door)) = (runtime(), Door::new());
    let server = runtime.block_on(async { rig.bench.add_to(builder).listen(door).unwrap() });
    for crowd in crowds {
        for (far, mut near) in (0..crowd.peers).map(|_| crowd.connection()) {
            way_in.hand_over(far).unwrap();
            runtime.spawn(async move {
                if near.limit() > 0 {
                    copy(&mut near, &mut sink()).await.unwrap();
                }
                pending::<()>().await;
            });
        }
    }
    let another_client = async {
        sleep(millis(200)).await;
        let client = no_retries().dialect(rig.dialect.clone()).connector(way_in.clone()).build();
        let (result, took) = timed(rig.lab_at(&client, server.local_addr()).plain(-2, 0)).await;
        assert_eq!((result.unwrap(), took), (-2, Duration::ZERO));
    };
    measure(|| runtime.block_on(another_client))
}

#[apply(every_dialect_alone)]
fn announcing_a_frame_allocates_nothing_for_it(rig: Rig) {
    for length in [MIB, 127 * MIB, i32::MAX as usize] {
        let peak = peak_under(&rig, [Crowd::announcing(&rig, 500, length)]);
        assert!(peak < 16 * MIB, "{length}: {peak}");
    }
}

#[apply(every_dialect_alone)]
fn half_sent_frames_stay_within_the_input_budget_and_one_frame(rig: Rig) {
    for (peers, length) in [(200, 4 * MIB), (20, 30 * MIB), (5, 127 * MIB)] {
        let peak = peak_under(&rig, [Crowd::sending_most_of(&rig, peers, length)]);
        assert!((length..length * 2 + 96 * MIB + SPARE).contains(&peak), "{length}: {peak}");
    }
}

#[apply(every_dialect_alone)]
fn unread_replies_stay_within_four_output_budgets(rig: Rig) {
    let peak = peak_under(&rig, [Crowd::downloading(&rig, 300, 20, 0, 2 * MIB)]);
    assert!((16 * MIB..160 * MIB).contains(&peak), "{peak}");
}

#[apply(every_dialect_alone)]
fn absurd_counts_and_nesting_allocate_little(rig: Rig) {
    let peak = peak_under(&rig, Crowd::lying(&rig, 3));
    assert!(peak < 16 * MIB && rig.journal.runs(0) == 0, "{peak}");
}

#[apply(every_dialect_alone)]
fn the_unread_end_of_a_reply_does_not_keep_all_of_it_unpaid(rig: Rig) {
    for unread in [1000, 20_000] {
        // 16 KiB more than the peer reads fit its buffer.
        let crowd = Crowd { reads: MIB - (16 << 10) - unread, ..Crowd::downloading(&rig, 100, 1, 0, MIB) };
        let peak = heap_under(&rig, Server::builder().output_budget(4 * MIB), [crowd]).bytes_max as usize;
        assert!(peak < 24 * MIB, "{unread}: {peak}");
    }
}

#[apply(every_dialect_alone)]
fn the_start_of_a_call_does_not_keep_the_buffer_of_those_before_it(rig: Rig) {
    // The server stops reading for want of bytes, or at a peer that does not read.
    for (gives, builder) in [(0, Server::builder()), (3000, Server::builder().output_budget(0))] {
        let (opening, calls) = paused(rig.record(async |lab| {
            for _ in 0..5 {
                lab.upload(1, 0, Blob::of(20_000)).await.unwrap();
            }
            let (one, other) = (lab.download(1, 0, gives), lab.download(1, 0, gives));
            let last = lab.upload(1, 0, Blob::of(6000));
            hrpc::parallel(seconds(1), [async { drop(tokio::join!(biased; one, other, last)) }]).await;
        }));
        let crowd = Crowd::new(200, [&opening, &calls[..calls.len() - 1000]].concat());
        let kept = heap_under(&rig, builder, [crowd]).bytes_current;
        assert!(kept < 200 * 20_000, "{gives}: {kept}");
    }
}

#[apply(every_dialect_alone)]
fn all_of_these_on_nearly_every_connection_stay_within_320_mib_and_one_frame(rig: Rig) {
    const FRAME: usize = 127 * MIB;
    let crowds = Crowd::lying(&rig, 3).into_iter().chain([
        Crowd::sending_most_of(&rig, 2, FRAME),
        Crowd::sending_most_of(&rig, 100, MIB),
        Crowd::downloading(&rig, 16_000, 200, 0, 1900),
    ]);
    let peak = peak_under(&rig, crowds);
    println!("{}: {} MiB and one frame", rig.dialect, (peak - FRAME) / MIB);
    assert!(peak < FRAME + 320 * MIB);
}
