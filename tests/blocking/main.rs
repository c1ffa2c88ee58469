//! Callers that block, have no runtime, or have run out of what a runtime needs.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use hrpc::{Address, Client, ErrorKind, Members, Relocation, Result, Server};
use tokio::runtime::Builder;
use tokio::sync::Barrier;
use tokio::task::{JoinSet, yield_now};

#[hrpc::protocol(version = 1)]
trait Room {
    /// Returns when all the expected callers are waiting in it.
    async fn meet(&self) -> Result<()>;
    async fn user(&self) -> Result<String>;
}

#[hrpc::protocol(version = 1, name = "Room")]
trait Blocking {
    fn meet(&self) -> Result<()>;
    fn user(&self) -> Result<String>;
}

#[hrpc::async_trait]
impl Room for Barrier {
    async fn meet(&self) -> Result<()> {
        self.wait().await;
        Ok(())
    }

    async fn user(&self) -> Result<String> {
        Ok(hrpc::Context::current().unwrap().user().unwrap().name().to_owned())
    }
}

fn serve(callers: usize, address: impl Into<Address>) -> Result<Server> {
    hrpc::block_on(Server::builder().serve(RoomServer::new(Barrier::new(callers))).bind(address))
}

/// An executor that knows nothing of tokio.
fn run_bare<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let (waker, mut future) = (Waker::from(Arc::new(Unpark(thread::current()))), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

#[test]
fn more_tasks_of_hrpcs_runtime_may_block_than_tokio_has_threads_by_default() {
    const CALLERS: usize = 700;
    let server = serve(CALLERS, Address::memory()).unwrap();
    let room: BlockingClient = Client::new().lazy_proxy(server.local_addr());
    hrpc::block_on(async {
        let callers: JoinSet<_> = vec![room; CALLERS].into_iter().map(|room| async move { room.meet() }).collect();
        callers.join_all().await.into_iter().for_each(Result::unwrap);
    });
}

#[test]
fn a_future_that_yields_can_be_blocked_on_in_a_task_of_any_runtime() {
    let yielding = || async { hrpc::block_on(async { (yield_now().await, yield_now().await, 7).2 }) };
    for mut runtime in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = runtime.worker_threads(1).build().unwrap();
        assert_eq!((runtime.block_on(runtime.spawn(yielding())).unwrap(), runtime.block_on(yielding())), (7, 7));
    }
    assert_eq!(hrpc::block_on(async { tokio::spawn(yielding()).await }).unwrap(), 7);
}

#[test]
fn everything_that_waits_works_outside_tokio() {
    let (client, nobody) = (Client::builder().timeout(Duration::from_millis(200)).build(), Address::memory());
    let failure = |address| run_bare(client.lazy_proxy::<dyn Room>(address).user()).unwrap_err().kind();
    // On a loaded machine the deadline may come first.
    let is_failure_to_connect = |kind| matches!(kind, ErrorKind::Connect | ErrorKind::Timeout);
    assert!(is_failure_to_connect(failure(nobody.clone())));
    assert_eq!(failure(Members::new([""; 0]).address()), ErrorKind::Timeout);
    let waited = run_bare(client.wait_for_proxy::<dyn Room>(&nobody, Some(Duration::from_millis(600))));
    assert!(is_failure_to_connect(waited.unwrap_err().kind()));

    let relocation = Relocation::new().attempts(2).pause(Duration::from_millis(1));
    let relocated = relocation.call(|_| async { Ok(()) }, |()| async { Err::<(), _>(hrpc::Error::other("moved")) });
    assert_eq!(run_bare(relocated).unwrap_err().kind(), ErrorKind::RetriesExhausted);

    let server = serve(1, Address::memory()).unwrap();
    let greeting = Client::builder().user("ann").on_connect(|_: hrpc::hook::NewConnection<dyn Room>| async { Ok(()) });
    assert_eq!(run_bare(greeting.build().lazy_proxy::<dyn Room>(server.local_addr()).user()).unwrap(), "ann");
}

/// It runs itself in a new process, which has a low limit and has not started hrpc's runtime.
#[cfg(unix)]
#[test]
fn with_no_file_descriptors_left_a_call_fails_and_later_ones_work_as_the_right_user() {
    const IS_CHILD: &str = "HRPC_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_none() {
        let mut child = std::process::Command::new("sh");
        child.args(["-c", r#"ulimit -n 64 && exec "$0" with_no_file_descriptors_left"#]);
        let output = child.arg(std::env::current_exe().unwrap()).env(IS_CHILD, "1").env_remove("HADOOP_USER_NAME");
        let printed = String::from_utf8(output.output().unwrap().stdout).unwrap();
        return assert!(printed.contains("ok. 1 passed"), "{printed}");
    }
    let (address, early) = (Address::memory(), Client::new());
    let mut files: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
    let rooms: [BlockingClient; 2] = [early, Client::new()].map(|client| client.lazy_proxy(&address));
    assert!(serve(1, "127.0.0.1:0").unwrap_err().to_string().contains("Too many open files"));
    // A runtime needs several descriptors, and can fail at each.
    for _ in 0..8 {
        let error = rooms[1].user().unwrap_err();
        assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Connect, false), "{error}");
        files.pop();
    }
    drop(files);
    let _server = serve(1, address).unwrap();
    assert_eq!(rooms[1].user().unwrap(), rooms[0].user().unwrap());
}
