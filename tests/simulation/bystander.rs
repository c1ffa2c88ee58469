//! Another user, whom no fault of the network touches, and whose calls must stay prompt.

use std::time::Duration;

use hrpc::{Client, Dialect, RetryPolicy};
use tokio::time::{Instant, sleep};

use crate::lab::{Blob, lazy_lab};
use crate::world::{World, any, any_millis};

/// Time is paused, so any wait at all is a wait for somebody else.
const PROMPT: Duration = Duration::from_millis(10);

/// Makes one call at a time, of any server, while the other clients make theirs.
pub(crate) fn calls(world: &World, dialect: &Dialect) -> impl Future<Output = ()> + use<> {
    let client = Client::builder().dialect(dialect.clone()).user("bystander").retry(RetryPolicy::never()).build();
    let labs = world.nodes.each_ref().map(|node| lazy_lab(&client, dialect, &node.address));
    async move {
        for _ in 0..30 {
            sleep(any_millis([1, 100, 500])).await;
            let (lab, start, bytes) = (any(labs.each_ref()), Instant::now(), any([10, 5000, 500_000]));
            if fastrand::bool() {
                assert_eq!(lab.download(-2, 0, bytes).await.unwrap().0.len(), bytes as usize);
            } else {
                assert_eq!(lab.upload(-2, 0, Blob::of(bytes as usize)).await.unwrap(), -2);
            }
            assert!(start.elapsed() <= PROMPT, "the bystander waited {:?} for {bytes} bytes", start.elapsed());
        }
    }
}
