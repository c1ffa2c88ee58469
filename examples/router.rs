//! Forwards every call to a NameNode of Hadoop 2 or 3 as the calling user, and logs it.
//!
//! ```text
//! cargo run --example router 127.0.0.1:9000 namenode.example.com:8020
//! hadoop fs -fs hdfs://127.0.0.1:9000 -ls /
//! ```
//!
//! It declares no protocol and decodes no message. Like a NameNode without security, it believes what
//! callers say of who they are.

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use clap::Parser;
use hrpc::{
    Address, AlignmentContext, CallOptions, Client, Context, Dialect, Error, ErrorKind, RawCall, RetryPolicy, Server,
    User,
};

/// Forwards Hadoop RPC calls to a NameNode, and prints a line for each.
#[derive(Parser)]
struct Arguments {
    /// Where to listen, as HOST:PORT. Port 0 picks a free one.
    listen_addr: String,
    /// The NameNode, as HOST:PORT.
    namenode_addr: Address,
    /// The most connections to hold from callers, and again to the NameNode. Twice this must fit the limit on open files.
    #[arg(long, default_value_t = 400)]
    max_connections: usize,
}

#[tokio::main]
async fn main() -> ExitCode {
    match serve(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("router: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(arguments: Arguments) -> anyhow::Result<()> {
    let name_node = arguments.namenode_addr;
    anyhow::ensure!(name_node.host_and_port().is_some(), "the NameNode's address {name_node} is not HOST:PORT");
    let router = Router { name_node, clients: Arc::default(), max_clients: arguments.max_connections };
    let builder = Server::builder().max_connections(arguments.max_connections);
    let builder = builder.serve_raw(move |call| router.clone().route(call));
    let server = builder.bind(arguments.listen_addr).await?;
    println!("listening on {}", server.local_addr());
    tokio::signal::ctrl_c().await?;
    server.shutdown().await;
    Ok(())
}

#[derive(Clone)]
struct Router {
    name_node: Address,
    /// Each caller's ids need a connection of their own to the NameNode, so each caller has a client. Dropping one
    /// closes its connection.
    clients: Arc<Mutex<HashMap<Caller, Upstream>>>,
    max_clients: usize,
}

/// A user, and the id of that user's client.
type Caller = (User, Option<[u8; 16]>);

struct Upstream {
    /// Each running call holds a reference.
    client: Arc<Client>,
    last_used: Instant,
}

impl Router {
    async fn route(self, call: RawCall) -> hrpc::Result<Bytes> {
        let context = Context::current().expect("the server calls this");
        let started = Instant::now();
        let outcome = self.forward(&context, &call).await;

        let user = context.user().map_or("-", |user| user.name());
        let result = match &outcome {
            Ok(reply) => format!("{} bytes", reply.len()),
            Err(error) => error.to_string(),
        };
        let line = format!("{user} {}.{}: {result}", call.protocol(), call.method());
        // Peers chose these words, so they are escaped and cut short.
        println!("{} {:.500} ({:.1?})", context.peer(), line.escape_debug().to_string(), started.elapsed());
        outcome
    }

    async fn forward(&self, context: &Context, call: &RawCall) -> hrpc::Result<Bytes> {
        // A nameless caller must not borrow the name of whoever runs the router.
        let Some(user) = context.user() else {
            return Err(Error::new("org.apache.hadoop.security.AccessControlException", "the call names no user"));
        };
        let client = self.client_for((user.clone(), context.client_id()))?;
        // With the caller's state id an observer can answer, and with the NameNode's the caller reads its own writes.
        let alignment = AlignmentContext::new(context.state_id().clone());
        let mut options = CallOptions::new().alignment(&alignment);
        if let Some(label) = context.caller_context() {
            options = options.caller_context(label);
        }
        // Under the caller's own ids, the NameNode's retry cache knows a repeated call.
        if let Some((client_id, call_id)) = context.client_id().zip(context.call_id()) {
            options = options.call_ids(client_id, call_id, context.retry_count());
        }
        let outcome = options.scope(client.call_raw(&self.name_node, call)).await;
        context.set_state_id(alignment.get());
        match outcome {
            // The call was never sent, so a caller that knows another router should go there.
            Err(error) if error.kind() == ErrorKind::Connect => Err(Error::standby(error)),
            outcome => outcome,
        }
    }

    /// At the limit, the client that has been idle longest makes room.
    fn client_for(&self, caller: Caller) -> hrpc::Result<Arc<Client>> {
        let mut clients = self.clients.lock().unwrap();
        if !clients.contains_key(&caller) && clients.len() >= self.max_clients {
            let idle = clients.iter().filter(|(_, upstream)| Arc::strong_count(&upstream.client) == 1);
            let oldest = idle.min_by_key(|(_, upstream)| upstream.last_used).map(|(caller, _)| caller.clone());
            clients.remove(&oldest.ok_or_else(|| Error::busy("all connections to the NameNode are in use"))?);
        }
        let upstream = clients.entry(caller).or_insert_with_key(|(user, _)| {
            // Only the caller knows whether a method may be sent again, and how long it may take.
            let client = Client::builder().dialect(Dialect::V9).retry(RetryPolicy::never()).timeout(Duration::MAX);
            Upstream { client: Arc::new(client.user(user.clone()).build()), last_used: Instant::now() }
        });
        upstream.last_used = Instant::now();
        Ok(upstream.client.clone())
    }
}

#[tokio::test(start_paused = true)]
async fn connections_to_the_name_node_are_bounded_however_many_ids_callers_use() {
    let name_node = Server::builder().serve_raw(|call| async move {
        tokio::time::sleep(Duration::from_secs(call.arguments().len() as u64)).await;
        Ok(Bytes::new())
    });
    let name_node = name_node.bind(Address::memory()).await.unwrap();
    let router = Router { name_node: name_node.local_addr(), clients: Arc::default(), max_clients: 2 };
    let forward = async |client: u8, seconds: usize| {
        let call = RawCall::new(hrpc::engine::EngineKind::Protobuf, "P", 1, "m", vec![0; seconds]);
        let context = Context::new().with_user("ann").with_call_ids([client; 16], 0, 0);
        router.forward(&context, &call).await.map(drop).map_err(|error| error.kind())
    };
    assert_eq!(
        tokio::join!(biased; forward(0, 1), forward(1, 1), forward(2, 0)),
        (Ok(()), Ok(()), Err(ErrorKind::Busy))
    );
    for client in 2..20 {
        forward(client, 0).await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(name_node.stats().connections.len(), 2);
}
