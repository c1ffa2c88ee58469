//! `around_call`, on a server.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use hrpc::hook::{Reply, ServerCall, ServerNext};
use hrpc::{CallOptions, Client, Context, Dialect, Error, ErrorKind, Result, Server, ServerBuilder};
use tokio::time::{Instant, sleep, timeout};

use crate::{Badge, Desk, DeskClient, JavaDesk, JavaDeskClient, SECOND, assert_says, desk, in_memory};

#[hrpc::protocol(version = 1)]
pub(crate) trait Jobs {
    /// Gives how many jobs have ended.
    #[rpc(at_most_once)]
    async fn work(&self, seconds: u32) -> Result<u32>;
    #[rpc(cancel)]
    async fn work_while_wanted(&self, seconds: u32) -> Result<u32>;
    async fn panic(&self) -> Result<()>;
    async fn refuse(&self) -> Result<()>;
}

#[derive(Default)]
pub(crate) struct Worker(pub AtomicU32);

#[hrpc::async_trait]
impl Jobs for Worker {
    async fn work(&self, seconds: u32) -> Result<u32> {
        sleep(SECOND * seconds).await;
        Ok(self.0.fetch_add(1, SeqCst) + 1)
    }

    async fn work_while_wanted(&self, seconds: u32) -> Result<u32> {
        self.work(seconds).await
    }

    async fn panic(&self) -> Result<()> {
        panic!("secret")
    }

    async fn refuse(&self) -> Result<()> {
        Err(Error::busy("full"))
    }
}

pub(crate) async fn jobs(builder: ServerBuilder) -> (Server, JobsClient, Arc<Worker>) {
    let worker = Arc::<Worker>::default();
    let (server, address) = in_memory(builder.serve(JobsServer::new(worker.clone()))).await;
    (server, JobsClient::connect(address).await.unwrap(), worker)
}

async fn five_seconds(call: ServerCall, next: ServerNext) -> Result<Reply> {
    timeout(SECOND * 5, next.run(call)).await.unwrap_or_else(|_| Err(Error::busy("too slow")))
}

fn java_dialects() -> [Dialect; 4] {
    [Dialect::V3, Dialect::V4, Dialect::V9, Dialect::HBASE_0_90]
}

#[tokio::test]
async fn the_first_hook_is_outermost_and_all_come_before_before_call() {
    let add = |context: &Context, word: &str| {
        Badge(format!("{}{word} ", context.value::<Badge>().map_or("", |badge| &badge.0)))
    };
    let wrap = move |word: &'static str| {
        move |call: ServerCall, next: ServerNext| async move {
            let badge = add(call.context(), word);
            next.run(call.attach(badge)).await.map_err(|error| Error::other(format_args!("{word}: {error}")))
        }
    };
    let builder = desk().around_call(wrap("a")).around_call(wrap("b")).before_call(move |call| async move {
        let badge = add(call.context(), "c");
        Ok(call.attach(badge))
    });
    let (_server, address) = in_memory(builder).await;
    let desk = DeskClient::connect(address).await.unwrap();
    assert_eq!(desk.badge().await.unwrap().unwrap(), "a b c ");
    assert_eq!(desk.fail().await.unwrap_err().to_string(), "a: b: out of order");
    let badge = tokio::task::spawn_blocking(move || desk.badge_on_thread()).await.unwrap();
    assert_eq!(badge.unwrap().unwrap(), "a b c ");
}

#[tokio::test]
async fn a_refusal_comes_before_decoding_on_every_dialect() {
    #[hrpc::protocol(version = 1, name = "Desk")]
    trait Garbled {
        async fn echo(&self, text: u32) -> Result<String>;
    }
    let builder = desk().dialect(Dialect::HBASE_0_90).around_call(|call, next| async move {
        call.context().metadata("token").ok_or_else(|| Error::unauthorized("no token"))?;
        next.run(call).await
    });
    let (_server, address) = in_memory(builder).await;
    let garbled = GarbledClient::connect(&address).await.unwrap();
    let error = garbled.echo(7).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run(), &*error.to_string()), (ErrorKind::Unauthorized, false, "no token"));
    assert!(error.remote().unwrap().class().ends_with(".AuthorizationException"));
    let error = CallOptions::new().metadata("token", "t").scope(garbled.echo(7)).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::InvalidData, false));
    for dialect in java_dialects() {
        let desk: JavaDeskClient = Client::builder().dialect(dialect).build().proxy(&address).await.unwrap();
        assert_says(&desk.repeat(vec![1], 1).await.unwrap_err(), "AuthorizationException: no token");
    }
}

#[tokio::test]
async fn a_hook_sees_a_panic_of_the_handler_or_of_a_later_hook() {
    let builder = Server::builder()
        .around_call(|call, next| async move {
            next.run(call).await.map_err(|error| {
                assert_eq!(error.to_string(), "the handler panicked: secret");
                Error::other("internal error")
            })
        })
        .around_call(|call, next| async move {
            assert!(call.method() != "work", "secret");
            next.run(call).await
        });
    let (_server, jobs, _) = jobs(builder).await;
    for (error, has_run) in [(jobs.panic().await.unwrap_err(), true), (jobs.work(0).await.unwrap_err(), false)] {
        assert_eq!((&*error.to_string(), error.may_have_run()), ("internal error", has_run));
    }
}

#[tokio::test(start_paused = true)]
async fn once_the_method_has_run_no_error_invites_a_repeat() {
    let errors = [Error::busy("x"), Error::standby("x"), Error::unknown_method("x"), Error::unauthorized("x")];
    for error in errors {
        let runs = Arc::new(AtomicU32::new(0));
        let counted = runs.clone();
        let builder = desk().dialect(Dialect::HBASE_0_90).around_call(move |call, next| {
            let (error, counted) = (error.clone(), counted.clone());
            async move {
                next.run(call).await?;
                counted.fetch_add(1, SeqCst);
                Err(error)
            }
        });
        let (_server, address) = in_memory(builder).await;
        let mut errors = vec![DeskClient::connect(&address).await.unwrap().nap(0).await.unwrap_err()];
        for dialect in java_dialects() {
            let desk: JavaDeskClient = Client::builder().dialect(dialect).build().proxy(&address).await.unwrap();
            errors.push(desk.repeat(vec![1], 1).await.unwrap_err());
        }
        assert!(errors.iter().all(Error::may_have_run), "{errors:?}");
        assert_eq!(runs.load(SeqCst), 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handlers_own_busy_passes_through_as_it_is() {
    let (_server, jobs, _) = jobs(Server::builder().around_call(five_seconds)).await;
    let error = jobs.refuse().await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run(), &*error.to_string()), (ErrorKind::Busy, false, "full"));
}

#[tokio::test(start_paused = true)]
async fn after_a_hooks_timeout_the_method_runs_on_into_the_retry_cache() {
    let (_server, jobs, worker) = jobs(Server::builder().around_call(five_seconds)).await;
    let (same_ids, start) = (|| CallOptions::new().call_ids([7; 16], 1, 0), Instant::now());
    let error = same_ids().scope(jobs.work(8)).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run(), start.elapsed().as_secs()), (ErrorKind::Remote, true, 5));
    assert_eq!(same_ids().scope(jobs.work(8)).await.unwrap(), 1);
    assert_eq!(start.elapsed().as_secs(), 8);

    assert!(jobs.work_while_wanted(8).await.unwrap_err().may_have_run());
    sleep(SECOND * 60).await;
    assert_eq!(worker.0.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn shutdown_waits_for_a_method_that_runs_on_but_only_until_its_limit() {
    for (seconds, ended, took) in [(8, 1, 3), (100, 0, 30)] {
        let (server, jobs, worker) = jobs(Server::builder().around_call(five_seconds)).await;
        jobs.work(seconds).await.unwrap_err();
        let start = Instant::now();
        server.shutdown().await;
        assert_eq!(start.elapsed().as_secs_f64().round(), f64::from(took));
        sleep(SECOND * 200).await;
        assert_eq!(worker.0.load(SeqCst), ended);
    }
}

#[tokio::test(start_paused = true)]
async fn a_next_that_outlives_its_hook_runs_nothing() {
    let builder = Server::builder().around_call(|call, next| async move {
        tokio::spawn(async move {
            sleep(SECOND).await;
            next.run(call).await
        });
        Err(Error::other("no"))
    });
    let (_server, jobs, worker) = jobs(builder).await;
    assert!(!jobs.work(0).await.unwrap_err().may_have_run());
    sleep(SECOND * 5).await;
    assert_eq!(worker.0.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn on_native_an_errors_text_has_no_class_that_hrpc_chose() {
    let (_server, jobs, _) = jobs(Server::builder()).await;
    let panic = jobs.panic().await.unwrap_err();
    assert_eq!(panic.to_string(), "the handler panicked: secret");
    assert_eq!(panic.remote().unwrap().class(), "java.lang.RuntimeException");
    for (error, text) in
        [(Error::standby("x"), "x"), (Error::new("java.lang.RuntimeException", "x"), "java.lang.RuntimeException: x")]
    {
        let (_server, address) =
            in_memory(desk().around_call(move |_, _| std::future::ready(Err(error.clone())))).await;
        assert_eq!(DeskClient::connect(address).await.unwrap().nap(0).await.unwrap_err().to_string(), text);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_still_queued_when_its_hook_gives_up_never_starts() {
    let (_server, jobs, worker) = jobs(Server::builder().handlers(1).around_call(five_seconds)).await;
    let (running, queued) = tokio::join!(jobs.work(8), jobs.work(0));
    running.and(queued).unwrap_err();
    sleep(SECOND * 60).await;
    assert_eq!(worker.0.load(SeqCst), 1);
}
