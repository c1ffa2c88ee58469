//! `add` over HTTP/1.1, served by hrpc or by a hand-written axum handler. The client is the same for both.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use axum::serve::ListenerExt;
use axum::{Json, Router, routing};
use bytes::Bytes;
use harness::{ANY_PORT, Contestant, Order};
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;

const PATH: &str = "/Math/add";

#[hrpc::protocol(version = 1)]
trait Math {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
}

struct Calculator;

#[hrpc::async_trait]
impl Math for Calculator {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64> {
        Ok(a + b)
    }
}

#[derive(Deserialize, Serialize)]
struct Terms {
    a: f64,
    b: f64,
}

/// A connection carries one request at a time.
#[derive(Clone)]
struct Http<const IS_AXUM: bool>(Arc<Mutex<SendRequest<Full<Bytes>>>>);

impl<const IS_AXUM: bool> Contestant for Http<IS_AXUM> {
    type Record = ();

    async fn serve() -> Result<SocketAddr> {
        if IS_AXUM { serve_axum().await } else { serve_hrpc().await }
    }

    async fn connect(server: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(server).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(Arc::new(Mutex::new(sender))))
    }

    async fn add(&mut self, a: f64, b: f64) -> Result<f64> {
        let body = Full::from(serde_json::to_vec(&Terms { a, b })?);
        let request =
            Request::post(PATH).header(HOST, "localhost").header(CONTENT_TYPE, "application/json").body(body)?;
        let mut sender = self.0.lock().await;
        sender.ready().await?;
        let reply = sender.send_request(request).await?;
        ensure!(reply.status().is_success(), "the status is {}", reply.status());
        Ok(serde_json::from_slice(&reply.collect().await?.to_bytes())?)
    }

    async fn echo(&mut self, _: Bytes) -> Result<Bytes> {
        bail!("this contestant has no `echo`")
    }
}

async fn serve_hrpc() -> Result<SocketAddr> {
    let server = hrpc::Server::builder().serve(MathServer::new(Calculator)).http(true).bind(ANY_PORT).await?;
    let address = server.local_addr().to_string().parse()?;
    tokio::spawn(async move { server.wait().await });
    Ok(address)
}

async fn serve_axum() -> Result<SocketAddr> {
    let listener = TcpListener::bind(ANY_PORT).await?;
    let address = listener.local_addr()?;
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).expect("the socket is open"));
    let add = async |Json(Terms { a, b })| Json(a + b);
    tokio::spawn(axum::serve(listener, Router::new().route(PATH, routing::post(add))).into_future());
    Ok(address)
}

fn main() -> Result<()> {
    let order = Order::from_arguments()?;
    if order.variant == "axum" { harness::run::<Http<true>>(order) } else { harness::run::<Http<false>>(order) }
}
