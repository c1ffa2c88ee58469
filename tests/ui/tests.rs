//! The macros, from outside the crate that uses them.

/// To accept a change, or to move to another compiler, run `TRYBUILD=overwrite cargo test -p hrpc-ui` and read
/// the diff.
#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "the snapshots hold the wording of Rust 1.95")]
fn each_mistake_gets_one_message() {
    trybuild::TestCases::new().compile_fail("cases/*.rs");
}

#[test]
fn a_protocol_extends_one_of_another_crate() {
    use hrpc_ui::Health;

    #[hrpc::protocol(version = 1)]
    trait Child: Health {}

    struct Healthy;
    impl Health for Healthy {}
    impl Child for Healthy {}

    hrpc::block_on(async {
        let server = hrpc::Server::builder().serve(ChildServer::new(Healthy)).bind("127.0.0.1:0").await.unwrap();
        let child = ChildClient::connect(server.local_addr()).await.unwrap();
        assert_eq!(child.ping(7).await.unwrap(), 7);
    });
}

#[hrpc::protocol(version = 1)]
trait Math {
    #[rpc(idempotent)]
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
}

mockall::mock! {
    pub Math {}

    #[hrpc::async_trait]
    impl Math for Math {
        async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
    }
}

/// The manual's own tests lack mockall, so its recipe is run here.
#[test]
fn the_manuals_mock_can_be_served() {
    let (_, recipe) = include_str!("../../docs/protocols.md").split_once("```rust,ignore\nmockall::").unwrap();
    assert!(include_str!("tests.rs").contains(recipe.split_once("```").unwrap().0));

    let mut mock = MockMath::new();
    mock.expect_add().times(1).returning(|a, b| Ok(a + b));
    hrpc::block_on(async {
        let server = hrpc::Server::builder().serve(MathServer::new(mock)).bind("127.0.0.1:0").await.unwrap();
        assert_eq!(MathClient::connect(server.local_addr()).await.unwrap().add(1.0, 2.0).await.unwrap(), 3.0);
    });
}
