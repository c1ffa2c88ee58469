//! One bad call fails alone, with its cause.

use hrpc::{Result, protocol};

use crate::rig::*;

/// Gives what `call` gave, after checking that a call beside it on the connection came to no harm.
async fn beside_another<T>(rig: &Rig, lab: &dyn Lab, call: impl Future<Output = T>) -> T {
    let dials = rig.dials();
    let (neighbour, result) = tokio::join!(lab.plain(7, 1000), call);
    assert_eq!((neighbour.unwrap(), rig.dials()), (7, dials));
    result
}

fn nested(depth: usize) -> Tree {
    (0..depth).fold(Tree::default(), |tree, _| Tree(vec![tree]))
}

#[apply(every_dialect)]
async fn a_handler_that_panics(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(no_retries()).await;
    let result = beside_another(&rig, &*lab, lab.explode("boom".into())).await;
    assert_fails(result, ErrorKind::Remote, true, "panicked: boom");
}

#[apply(every_dialect)]
async fn an_unknown_method_or_the_wrong_arguments(rig: Rig) {
    #[protocol(version = 1, name = "Lab")]
    trait Mistaken {
        async fn missing(&self) -> Result<i64>;
        async fn plain(&self, id: &str, millis: i64) -> Result<i64>;
    }

    #[protocol(version = 1, name = "Lab", engine = writable)]
    trait JavaMistaken {
        async fn missing(&self) -> Result<i64>;
        async fn plain(&self, id: &str, millis: i64) -> Result<i64>;
    }

    #[protocol(version = 1, name = "Lab", engine = protobuf)]
    trait CellMistaken {
        async fn missing(&self, request: hrpc::WithCells<()>) -> Result<i64>;
        async fn plain(&self, request: f32) -> Result<i64>;
    }

    let _server = rig.serve(Server::builder()).await;
    let client = rig.client(no_retries());
    let lab = rig.lab_at(&client, &rig.address);
    lab.plain(0, 0).await.unwrap();
    let (native, java): (MistakenClient, JavaMistakenClient) =
        (client.lazy_proxy(&rig.address), client.lazy_proxy(&rig.address));
    let hbase: CellMistakenClient = client.lazy_proxy(&rig.address);
    let (missing, wrong, argument) = if rig.is(Dialect::NATIVE) {
        (native.missing(), native.plain("one", 0), "argument `id`")
    } else if rig.is(Dialect::HBASE_2) {
        (hbase.missing(().into()), hbase.plain(1.0), "argument `request`")
    } else {
        (java.missing(), java.plain("one", 0), "argument `id`")
    };
    // Before V9, Java's words for it could as well come out of a handler that has run.
    let may_have_run = !rig.is_modern();
    assert_fails(beside_another(&rig, &*lab, missing).await, ErrorKind::UnknownMethod, may_have_run, "missing");
    assert_says(beside_another(&rig, &*lab, wrong).await, argument);
}

#[apply(every_dialect)]
async fn a_call_over_a_limit_of_the_server(rig: Rig) {
    let _server = rig.serve(Server::builder().max_frame_size(100_000).max_nesting(20).max_expansion(1000)).await;
    let lab = rig.connect(no_retries()).await;
    assert_says(beside_another(&rig, &*lab, lab.upload(1, 0, Blob::of(100_000))).await, "limit of 100000");
    // A protobuf message's depth is prost's to limit, and here its price stops it sooner.
    let limit = if rig.is(Dialect::HBASE_2) { "expansion limit of 1000" } else { "nesting limit of 20" };
    assert_says(beside_another(&rig, &*lab, lab.count_children(nested(21), 0)).await, limit);
    let wide = Tree(vec![Tree::default(); 1000]);
    assert_says(beside_another(&rig, &*lab, lab.count_children(wide, 0)).await, "expansion limit of 1000");
    assert_eq!((rig.journal.runs(0), rig.journal.runs(1)), (0, 0));
    assert_eq!(lab.upload(1, 0, Blob::of(99_000)).await.unwrap(), 1);
}

#[apply(every_dialect)]
async fn a_call_over_a_limit_of_the_client_is_not_sent(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(no_retries().max_frame_size(100_000)).await;
    let sent = rig.network.total(Side::Client);
    assert_fails(lab.upload(1, 0, Blob::of(100_000)).await, ErrorKind::Limit, false, "limit of 100000");
    // prost writes a message of any depth.
    if !rig.is(Dialect::HBASE_2) {
        assert_fails(lab.count_children(nested(129), 0).await, ErrorKind::Limit, false, "nesting limit of 128");
    }
    assert_eq!(rig.network.total(Side::Client), sent);
}

#[apply(every_dialect)]
async fn a_result_over_the_limit_of_the_server(rig: Rig) {
    let _server = rig.serve(Server::builder().max_frame_size(100_000)).await;
    let lab = rig.connect(no_retries()).await;
    let result = beside_another(&rig, &*lab, lab.download(1, 0, 100_001)).await;
    assert!(assert_says(result, "limit of 100000").may_have_run());
}

#[apply(every_dialect)]
async fn a_result_over_the_limit_of_the_client_ends_the_connection_only_if_it_has_no_length(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    let lab = rig.connect(no_retries().max_frame_size(100_000)).await;
    let (neighbour, result) = tokio::join!(lab.plain(7, 1000), lab.download(1, 0, 100_001));
    assert_fails(result, ErrorKind::Limit, true, "limit of 100000");
    if rig.is_modern() {
        assert_eq!(neighbour.unwrap(), 7);
    } else {
        assert_fails(neighbour, ErrorKind::Disconnected, true, "has no length");
    }
    assert_eq!(lab.plain(2, 0).await.unwrap(), 2);
}

#[apply(every_dialect)]
async fn a_handlers_own_failure_to_connect_is_not_its_callers(rig: Rig) {
    let _server = rig.serve(Server::builder()).await;
    assert_fails(rig.lab(Client::builder()).relay(1).await, ErrorKind::Remote, true, "cannot connect");
    assert_eq!(rig.journal.runs(1), 1);
}
