//! The generated traits, as a program with strict lints uses them.

#![deny(warnings, missing_copy_implementations, missing_debug_implementations, unused_qualifications, clippy::pedantic)]

use hrpc::{Client, Dialect, ErrorKind, Server};

include!(concat!(env!("OUT_DIR"), "/protocols.rs"));

mod blocking {
    include!(concat!(env!("OUT_DIR"), "/blocking/protocols.rs"));
}

use shop::r#type::Item;
use shop::{Store, StoreClient, StoreServer};

/// The same protocol, written by hand.
#[hrpc::protocol(version = 3, engine = protobuf, name = "shop.StoreProtocol")]
trait Written {
    #[rpc(name = "GetItem")]
    async fn upper(&self, item: Item) -> hrpc::Result<Item>;
    #[rpc(name = "getItem")]
    async fn lower(&self, item: Item) -> hrpc::Result<()>;
}

struct Shop;

#[hrpc::async_trait]
impl Store for Shop {
    async fn get_item(&self, request: Item) -> hrpc::Result<Item> {
        Ok(Item { picture: request.name.clone().into(), ..request })
    }
}

impl Loose for Shop {}

async fn serve() -> Server {
    Server::builder().serve(StoreServer::new(Shop)).serve(LooseServer::new(Shop)).bind("127.0.0.1:0").await.unwrap()
}

fn pear() -> Item {
    Item { name: "pear".into(), ..Item::default() }
}

#[tokio::test]
async fn the_names_and_the_version_on_the_wire_are_those_given() {
    let server = serve().await;
    let written = WrittenClient::connect(server.local_addr()).await.unwrap();
    assert_eq!(written.upper(pear()).await.unwrap().picture, b"pear");
    let error = written.lower(pear()).await.unwrap_err();
    assert_eq!(error.to_string(), "protocol shop.StoreProtocol has no method getItem");
}

#[tokio::test]
async fn a_method_that_the_server_leaves_out_is_unknown_and_has_not_run() {
    let server = serve().await;
    for dialect in [Dialect::V9, Dialect::HBASE_2] {
        let store: StoreClient = Client::builder().dialect(dialect).build().lazy_proxy(server.local_addr());
        for error in [store.now(()).await.unwrap_err(), store.get_item_(pear()).await.unwrap_err()] {
            assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::UnknownMethod, false), "{error}");
        }
        assert_eq!(store.get_item(pear()).await.unwrap().name, "pear");
    }
}

#[test]
fn a_blocking_client_with_bytes_calls_the_same_server() {
    use blocking::shop::{Result, Store, StoreClient, r#type::Item};

    let server = hrpc::block_on(serve());
    let store: StoreClient = Client::builder().build().lazy_proxy(server.local_addr());
    let picture: prost::bytes::Bytes = store.get_item(Item { name: "fig".into(), ..Item::default() }).unwrap().picture;
    assert_eq!(picture, "fig");
    assert!(Result {} <= Result::default());
}
