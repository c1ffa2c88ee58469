//! `hrpc call` in JSON, strings that look like something else, and the fields of typed errors.

use std::net::IpAddr;

use hrpc::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::services::{Defaults, echo};
use crate::*;

#[derive(Deserialize, Serialize)]
struct Host {
    address: IpAddr,
    bytes: u128,
}

#[derive(Debug, hrpc::Exception)]
enum Refusal {
    Short { missing: u64, owner: IpAddr },
    Rpc(hrpc::Error),
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

macro_rules! hosts {
    ($($name:ident: $engine:ident),*) => {$(
        #[hrpc::protocol(version = 1, engine = $engine)]
        trait $name {
            async fn grow(&self, host: Host) -> Result<Host> {
                Ok(Host { bytes: host.bytes + 1, ..host })
            }

            async fn label(&self, name: &str, note: Option<String>, count: u8) -> Result<String> {
                Ok(format!("{name} {note:?} {count}"))
            }

            async fn refuse(&self) -> Result<(), Refusal> {
                Err(Refusal::Short { missing: 49, owner: [10, 0, 0, 1].into() })
            }
        }

        impl $name for Defaults {}
    )*};
}

hosts!(Named: msgpack, Packed: postcard, Text: json);

async fn hosts(json: bool) -> Running {
    let builder = echo().serve(NamedServer::new(Defaults)).serve(PackedServer::new(Defaults));
    Running::start(builder.serve(TextServer::new(Defaults)).json(json)).await
}

const HOST: &str = r#"{"address": "::1", "bytes": 340282366920938463463374607431768211454}"#;
const GROWN: &str = "{\"address\":\"::1\",\"bytes\":340282366920938463463374607431768211455}\n";

#[tokio::test]
async fn values_have_the_shape_that_serde_json_gives_them() {
    let server = hosts(true).await;
    for method in ["Named.grow", "Packed.grow", "Text.grow"] {
        assert_eq!(server.call(&["--engine", "json", method, HOST]).await.text(), GROWN);
    }
    assert_eq!(server.call(&["--engine", "json", "demo.Echo.bytes", "[7]"]).await.text(), "[\n  7\n]\n");
}

#[tokio::test]
async fn a_server_that_was_not_told_takes_json_only_for_its_json_protocols() {
    let server = hosts(false).await;
    assert_eq!(server.call(&["Text.grow", HOST]).await.text(), GROWN);
    server.call(&["--engine", "json", "Packed.grow", HOST]).await.fails(REMOTE, "with engine postcard, not json");
}

#[tokio::test]
async fn a_number_or_a_boolean_for_a_string_is_its_text() {
    let server = hosts(false).await;
    for method in ["Named.label", "Packed.label", "Text.label"] {
        assert_eq!(server.call(&[method, "1.50", "true", "3"]).await.json(), r#"1.50 Some("true") 3"#);
        assert_eq!(server.call(&[method, "007", "null", "3"]).await.json(), "007 None 3");
    }
}

#[tokio::test]
async fn a_typed_error_shows_its_variant_and_fields() {
    let server = hosts(true).await;
    for method in ["Named.refuse", "Packed.refuse", "Text.refuse"] {
        let error = server.call(&["--json", "--engine", "json", method]).await.error(REMOTE);
        assert_eq!(
            (&error["variant"], &error["fields"]),
            (&json!("Short"), &json!({"missing": 49, "owner": "10.0.0.1"}))
        );
    }
    assert_eq!(server.call(&["--json", "Named.refuse"]).await.error(REMOTE)["fields"]["missing"], 49);
    let packed = server.call(&["--json", "Packed.refuse"]).await.error(REMOTE);
    assert_eq!((&packed["variant"], packed.get("fields")), (&json!("Short"), None));
}
