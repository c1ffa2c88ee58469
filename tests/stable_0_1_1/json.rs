//! The features `json` and `http`.

use hrpc::engine::{EngineKind, Json};
use hrpc::{Error, Exception, Result, Server, protocol};

use crate::{Everything, start};

#[protocol(version = 1)]
trait Math {
    async fn add(&self, a: i32, b: i32) -> Result<i32> {
        Ok(a + b)
    }
}

#[protocol(version = 1, name = "Math", engine = json)]
trait MathInJson {
    async fn add(&self, a: i32, b: i32) -> Result<i32>;
}

impl Math for Everything {}

#[tokio::test]
async fn a_server_takes_json_only_when_it_is_told_to() {
    fn thrown<E: Exception<Json>>() {}
    thrown::<Error>();
    assert_eq!(EngineKind::Json.to_string(), "json");

    for takes in [true, false] {
        let server = start(Server::builder().json(takes).serve(MathServer::new(Everything))).await;
        let math: MathInJsonClient = hrpc::Client::new().lazy_proxy(server.local_addr());
        assert_eq!(MathInJson::add(&math, 1, 2).await.ok(), takes.then_some(3));
    }
}

#[cfg(feature = "http")]
#[tokio::test]
async fn http_is_served_on_the_same_port() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let server = start(Server::builder().http(true).http_host("math.test").serve(MathServer::new(Everything))).await;
    let ask = async |line: &str, body: &str| {
        let mut stream = hrpc::transport::Stream::connect(&server.local_addr()).await.unwrap();
        let headers = "host: math.test\r\nconnection: close\r\ncontent-type: application/json";
        let request = format!("{line} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        let body: Option<serde_json::Value> = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).ok();
        (reply[9..12].parse::<u16>().unwrap(), body.unwrap_or_default())
    };
    assert_eq!(ask("POST /Math/add", r#"{"a": 1, "b": 2}"#).await, (200, 3.into()));
    assert_eq!(ask("POST /Math/add", "[1, 2]").await, (200, 3.into()));
    let (status, error) = ask("POST /Math/add", r#"{"a": 1}"#).await;
    assert_eq!((status, &error["code"], &error["may_have_run"]), (400, &"invalid_argument".into(), &false.into()));
    assert_eq!(ask("GET /healthz", "").await.0, 200);
}
