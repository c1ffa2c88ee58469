//! A handler may call its own server. Past the bounds it is told `Busy`, and never hangs.

use std::time::Duration;

use hrpc::Result;

use crate::rig::*;

const MIB: usize = 1 << 20;

#[apply(every_dialect_and_runtime)]
async fn handlers_can_pass_large_arguments_on_to_their_own_server(mut rig: Rig) {
    let _server = rig.start(Server::builder()).await;
    rig.bench.set_next(rig.direct(no_retries()));
    let labs = [(); 40].map(|()| rig.direct(no_retries()));
    let calls = labs.each_ref().map(|lab| start!(lab.pass_on(1, Blob::of(MIB))));
    assert!(all(calls).await.into_iter().all(|result| result.unwrap() == MIB as i64));
    assert_eq!(labs[0].pass_on(2, Blob::of(17 * MIB)).await.unwrap(), 17 << 20);
}

#[tokio::test(start_paused = true)]
async fn fifty_thousand_small_nested_calls_at_once_succeed() {
    let rig = Rig::new(Dialect::NATIVE);
    let _server = rig.serve(Server::builder()).await;
    rig.bench.set_next(rig.direct(no_retries()));
    let lab = rig.direct(no_retries());
    assert!(all((0..50_000).map(|_| start!(lab.pass_on(1, Blob::of(1))))).await.iter().all(Result::is_ok));
}

#[apply(every_dialect)]
async fn a_nested_call_may_have_the_reserve_for_other_users(rig: Rig) {
    let _server = rig.serve(Server::builder().handlers(8)).await;
    rig.bench.set_next(rig.direct(no_retries()));
    let labs = [(); 7].map(|()| rig.direct(no_retries()));
    assert!(all(labs.each_ref().map(|lab| start!(lab.pass_on(1, Blob::of(1))))).await.iter().all(Result::is_ok));
}

#[apply(every_dialect)]
async fn nested_calls_past_a_bound_end_in_busy(rig: Rig) {
    let (few_handlers, little_input) = (Server::builder().handlers(4), Server::builder().input_budget(MIB));
    for (builder, bytes, bound) in [(few_handlers, 1, "`handlers`"), (little_input, 200_000, "`input_budget`")] {
        let rig = rig.another();
        let server = rig.serve(builder).await;
        rig.bench.set_next(rig.direct(Client::builder()));
        let (result, took) = timed(rig.direct(no_retries()).pass_on(20, Blob::of(bytes))).await;
        assert_says(result, &format!("waiting longer for {bound} could be a deadlock"));
        assert!(took < seconds(5) && server.stats().refused.deadlock > 0, "{took:?}");
        assert_eq!(rig.bystander().pass_on(1, Blob::of(bytes)).await.unwrap(), bytes as i64);
    }
}

#[apply(every_dialect)]
async fn a_cycle_through_another_server_ends_in_busy_before_the_deadline(rig: Rig) {
    let other = rig.another();
    let _servers = (rig.serve(Server::builder().handlers(1)).await, other.serve(Server::builder()).await);
    rig.bench.set_next(other.direct(Client::builder()));
    other.bench.set_next(rig.direct(Client::builder()));
    assert_says(rig.direct(no_retries()).pass_on(2, Blob::of(1)).await, "could be a deadlock");
}

#[apply(every_dialect)]
async fn a_long_wait_behind_calls_that_do_end_is_not_refused(rig: Rig) {
    let _server = rig.serve(Server::builder().handlers(1)).await;
    let lab = rig.direct(no_retries().timeout(Duration::MAX));
    assert!(all((0..5).map(|_| start!(lab.plain(1, 40_000)))).await.iter().all(Result::is_ok));
}
