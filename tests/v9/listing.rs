//! A client's default limits take a real cluster's longest replies.

use std::time::Duration;

use bytes::Bytes;
use hrpc::{Address, Client, ErrorKind, RawCall, Server};
use prost::Message;

use crate::vectors::Recording;

/// Declares only the fields that are messages. Skipping any other field is charged as reading it is.
macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: $type:ident),* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        struct $name {
            $(#[prost(message, repeated, tag = $tag)] $field: Vec<$type>,)*
        }
    )*};
}

messages! {
    Applications { 1 reports: Report }
    Report { 1 id: Leaf, 14 usage: Usage, 16 attempt: Attempt, 23 priority: Leaf, 26 timeouts: Timeout }
    Usage { 3 used: Resource, 4 reserved: Resource, 5 needed: Resource, 12 seconds: Leaf, 13 preempted: Leaf }
    Resource { 3 values: Leaf }
    Attempt { 1 application: Leaf }
    Timeout { 2 details: Leaf }
    Leaf {}
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait ResourceManager {
    async fn get_applications(&self, count: u32) -> hrpc::Result<Applications>;
}

#[tokio::test]
async fn a_hundred_thousand_applications_arrive_unless_a_limit_is_set() {
    let server = Server::builder().serve_raw(|call: RawCall| async move {
        let count = u32::decode(call.arguments().clone()).unwrap();
        Ok(Bytes::from(Recording::load("v9/applications").server()[0].repeat(count as usize)))
    });
    let server = server.bind(Address::memory()).await.unwrap();
    let client = Client::builder().timeout(Duration::MAX).check_version(false);

    let manager: ResourceManagerClient = client.clone().build().lazy_proxy(server.local_addr());
    let reports = manager.get_applications(100_000).await.unwrap().reports;
    assert_eq!((reports.len(), reports[99_999].usage[0].needed[0].values.len()), (100_000, 2));

    let manager: ResourceManagerClient = client.max_expansion(1 << 20).build().lazy_proxy(server.local_addr());
    let error = manager.get_applications(1000).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert!(error.to_string().ends_with("limit of 1048576 bytes; raise `max_expansion`"), "{error}");
}
