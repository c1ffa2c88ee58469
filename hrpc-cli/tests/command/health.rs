use hrpc::Server;
use serde_json::json;

use crate::{REMOTE, TRANSPORT, hrpc};

#[tokio::test]
async fn the_exit_code_says_whether_a_server_is_serving() {
    let server = Server::builder().bind("127.0.0.1:0").await.unwrap();
    let address = server.local_addr().to_string();
    assert_eq!(hrpc(&["health", &address]).await.text(), "serving\n");
    assert_eq!(hrpc(&["health", "--json", &address]).await.json(), json!({"serving": true}));
    server.set_serving(false);
    hrpc(&["health", &address]).await.fails(REMOTE, "is not serving");
    server.shutdown().await;
    hrpc(&["health", &address]).await.fails(TRANSPORT, &address);
}
