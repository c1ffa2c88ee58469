//! Tokens and Kerberos, against a real KDC.

mod access;
mod gssapi;
mod identity;
#[path = "../../../../tests/support/impostor.rs"]
mod impostor;
mod impostors;
mod kerberos;
mod matrix;
#[path = "../../../../tests/support/tap.rs"]
mod tap;
#[path = "../../../../tests/support/vectors.rs"]
mod vectors;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hrpc::security::{Authenticator, Protection};
use hrpc::writable::BytesWritable;
use hrpc::{Context, ErrorKind, Result, Server};
use tokio::sync::Semaphore;

use self::tap::Tap;

const LEVELS: [Protection; 3] = [Protection::Authentication, Protection::Integrity, Protection::Privacy];
const PRINCIPAL: &str = "calc/localhost@EXAMPLE.COM";

#[hrpc::protocol(version = 1, engine = writable, name = "secure.Vault")]
trait Vault {
    async fn whoami(&self) -> Result<String>;
    async fn echo(&self, bytes: BytesWritable) -> Result<BytesWritable>;
    async fn hold(&self) -> Result<()>;
}

#[hrpc::protocol(version = 1)]
trait NativeVault {
    async fn echo(&self, text: String) -> Result<(String, String)>;
}

struct Keeper {
    calls: AtomicUsize,
    released: Semaphore,
}

#[hrpc::async_trait]
impl Vault for Keeper {
    async fn whoami(&self) -> Result<String> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        let context = Context::current().unwrap();
        Ok(format!("{} {}", context.user().unwrap().name(), context.authentication().method()))
    }

    async fn echo(&self, bytes: BytesWritable) -> Result<BytesWritable> {
        Ok(bytes)
    }

    async fn hold(&self) -> Result<()> {
        self.released.acquire().await.unwrap().forget();
        Ok(())
    }
}

#[hrpc::async_trait]
impl NativeVault for Keeper {
    async fn echo(&self, text: String) -> Result<(String, String)> {
        Ok((self.whoami().await?, text))
    }
}

/// Our server, behind a tap.
async fn serve(authenticator: Authenticator) -> (Server, Arc<Keeper>, Tap) {
    let keeper = Arc::new(Keeper { calls: AtomicUsize::new(0), released: Semaphore::new(0) });
    let builder =
        Server::builder().serve(VaultServer::new(keeper.clone())).serve(NativeVaultServer::new(keeper.clone()));
    let server = builder.authenticator(authenticator).bind("127.0.0.1:0").await.unwrap();
    let tap = Tap::to(server.local_addr().socket_addr().unwrap()).await;
    (server, keeper, tap)
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, cause: &str) {
    let Err(error) = result else { panic!("it succeeded, in place of {cause:?}") };
    assert!(error.to_string().contains(cause), "{error}");
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Unauthorized, false), "{error}");
}
