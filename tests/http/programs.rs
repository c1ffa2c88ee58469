//! Real clients. They need curl and Python 3, so `.ci/run` asks for them with `--ignored`.

use hrpc::Server;
use tokio::process::Command;

use crate::service::*;

pub(crate) async fn run(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).env("no_proxy", "*").output().await.expect(program);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) async fn curl(url: &str, arguments: &[&str]) -> String {
    run("curl", &[&["-sS", "-H", "content-type: application/json", url], arguments].concat()).await
}

pub(crate) fn url(server: &Server, path: &str) -> String {
    format!("http://{}{path}", server.local_addr())
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_calls() {
    let server = on_loopback(desk()).await;
    assert_eq!(curl(&url(&server, "/Desk/add"), &["-d", r#"{"a": 1, "b": 2}"#]).await, "3.0");
    assert_eq!(curl(&url(&server, "/healthz"), &["--fail"]).await, r#"{"serving":true}"#);
    let form = run("curl", &["-sS", "-w", "%{http_code}", "-d", "[1, 2]", &url(&server, "/Desk/add")]).await;
    assert!(form.ends_with("415"), "{form}");

    // For a body of this size curl first asks whether to continue.
    let (file, text) = (tempfile::NamedTempFile::new().unwrap(), format!("\"{}\"", "a".repeat(3 << 20)));
    std::fs::write(&file, format!("[{text}]")).unwrap();
    let data = format!("@{}", file.path().display());
    for header in ["connection: close", "transfer-encoding: chunked"] {
        assert!(curl(&url(&server, "/Desk/echo"), &["-H", header, "--data-binary", &data]).await == text);
    }
}

#[cfg(feature = "tls")]
#[tokio::test]
#[ignore = "needs curl"]
async fn curl_is_the_user_of_its_certificate() {
    let file = |name: &str| format!("{}/tests/access/pki/{name}", env!("CARGO_MANIFEST_DIR"));
    let tls = hrpc::tls::ServerTls::new(file("server.pem"), file("server.key")).unwrap();
    let access = hrpc::security::Access::new().allow("Desk", "alice").users_from_certificates(true);
    let server =
        on_loopback(desk().tls(tls.request_client_certificates(file("root.pem")).unwrap()).access(access)).await;
    let url = url(&server, "/Desk/whoami").replace("http://127.0.0.1", "https://localhost");
    let (root, certificate, key) = (file("root.pem"), file("alice.pem"), file("alice.key"));
    let stranger = ["-4", "-d", "{}", "-H", "host: any.example", "--cacert", &root];
    assert_eq!(curl(&url, &[&stranger[..], &["--cert", &certificate, "--key", &key]].concat()).await, r#""alice""#);
    assert!(curl(&url, &stranger).await.contains("permission_denied"));
}

#[tokio::test]
#[ignore = "needs Python 3"]
async fn pythons_urllib_calls() {
    let script = r#"
import json, sys, urllib.error, urllib.request

def call(method, **arguments):
    body, headers = json.dumps(arguments).encode(), {"Content-Type": "application/json"}
    return json.load(urllib.request.urlopen(urllib.request.Request(sys.argv[1] + method, body, headers)))

print(call("add", a=0.1, b=0.2) == 0.1 + 0.2, call("echo", text="\U0001f980") == "\U0001f980")
try:
    call("refuse")
except urllib.error.HTTPError as reply:
    error = json.load(reply)
    print(reply.code, error["variant"], error["fields"]["missing"] == 2**128 - 1)
"#;
    let server = on_loopback(desk()).await;
    assert_eq!(run("python3", &["-c", script, &url(&server, "/Desk/")]).await, "True True\n500 Short True\n");
}
