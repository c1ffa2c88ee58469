//! Starts a server, and calls it. With `serve ADDR` it only serves, until it is stopped.
//!
//! ```text
//! cargo run --example math
//! cargo run --example math serve 127.0.0.1:9000
//! cargo run --example math --features http serve 127.0.0.1:9000    # for curl too
//! ```

use std::process::ExitCode;

/// The protocol. It gives `MathClient` and `MathServer`.
#[hrpc::protocol(version = 1)]
pub trait Math {
    /// The sum of `a` and `b`.
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
}

struct Calculator;

#[hrpc::async_trait]
impl Math for Calculator {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64> {
        Ok(a + b)
    }
}

async fn call_ourselves() -> hrpc::Result<()> {
    let server = hrpc::Server::builder().serve(MathServer::new(Calculator)).bind("127.0.0.1:0").await?;

    let math = MathClient::connect(server.local_addr()).await?;
    println!("add(1, 2) = {}", math.add(1.0, 2.0).await?);

    server.shutdown().await;
    Ok(())
}

async fn serve(address: &str) -> hrpc::Result<()> {
    let builder = hrpc::Server::builder().serve(MathServer::new(Calculator));
    #[cfg(feature = "http")]
    let builder = builder.http(true);
    let server = builder.bind(address).await?;
    println!("listening on {}", server.local_addr());
    server.wait().await;
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => call_ourselves().await,
        [mode, address] if mode == "serve" => serve(address).await,
        _ => Err(hrpc::Error::other("usage: math [serve ADDR]")),
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
