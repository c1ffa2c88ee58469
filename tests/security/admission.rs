//! Who gets in, and as whom.

use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hrpc::security::{Authenticator, Credentials, DelegationTokens, Protection, SecretManager, Token, Tokens};
use hrpc::{Address, Client, Dialect, Error, ErrorKind, Result, Server, User};

use crate::bench::{Bench, Caller, DIALECTS, LEVELS};
use crate::impostor::{NATIVE_PREAMBLE, as_client};
use crate::{assert_fails, assert_refused};

#[tokio::test]
async fn a_token_gets_in_at_every_level_and_only_privacy_hides_the_bytes() {
    for (dialect, level) in DIALECTS.iter().flat_map(|dialect| LEVELS.map(|level| (dialect, level))) {
        let bench = Bench::secure(|it| it.protection(LEVELS)).await;
        let caller = bench.caller(dialect, bench.credentials("alice").protection([level]));
        let description = caller.padded(vec!["crown jewels".repeat(1000); 12]).await.unwrap();
        assert_eq!(description, format!("alice by TOKEN of alice at {level}"), "{dialect}");
        for direction in [&bench.tap.requests, &bench.tap.replies] {
            assert_eq!(direction.showed("crown jewels"), level != Protection::Privacy, "{dialect} at {level}");
        }
    }
}

#[tokio::test]
async fn a_bad_token_is_refused_once_with_the_cause() {
    for dialect in &DIALECTS {
        let expiring = Arc::new(DelegationTokens::new("VAULT").max_lifetime(Duration::ZERO));
        let expired = expiring.issue(&User::new("alice"), "").unwrap();
        let bench = Bench::secure(|it| it.tokens(expiring)).await;
        assert_refused(bench.caller(dialect, Credentials::new().token(expired)).whoami().await, "has expired");
        assert_eq!((bench.tap.requests.seen().opened, bench.calls()), (1, 0));

        let (bench, alice) = (Bench::secure(|it| it).await, User::new("alice"));
        let [good, cancelled] = [(); 2].map(|()| bench.tokens.issue(&alice, "").unwrap());
        bench.tokens.cancel(&cancelled, &alice).unwrap();
        let cases = [
            (Credentials::new().token(Token::new("VAULT", good.identifier(), "guess")), "password is wrong"),
            (Credentials::new().token(cancelled), "InvalidToken: the token is unknown: it was cancelled"),
            (bench.credentials("alice").protection([Protection::Integrity]), "takes [integrity], the server [privacy]"),
            (bench.credentials("eve@OTHER.COM"), "no auth_to_local rule applies to eve@OTHER.COM"),
        ];
        for (index, (credentials, cause)) in cases.into_iter().enumerate() {
            assert_refused(bench.caller(dialect, credentials).whoami().await, cause);
            assert_eq!((bench.tap.requests.seen().opened, bench.calls()), (index + 1, 0));
        }
    }
}

#[tokio::test]
async fn a_server_that_requires_authentication_refuses_every_other_way_in() {
    let authenticator = Authenticator::new().tokens(DelegationTokens::new("VAULT"));
    let bench = Bench::start(Server::builder().dialect(Dialect::HBASE_0_90).authenticator(authenticator)).await;
    for dialect in DIALECTS.iter().chain(&[Dialect::V3]) {
        for check_version in [true, false] {
            let caller = Caller::new(Client::builder().check_version(check_version), dialect, bench.tap.address);
            assert_refused(caller.whoami().await, "SIMPLE authentication is not enabled.  Available:[TOKEN]");
        }
        assert!(bench.caller(dialect, Credentials::new().allow_simple(true)).whoami().await.is_err());
    }
    // HBase has no way of saying why.
    let hbase = Caller::new(Client::builder().timeout(Duration::from_secs(1)), &Dialect::HBASE_0_90, bench.tap.address);
    assert!(hbase.whoami().await.is_err());
    assert_eq!(bench.calls(), 0);
}

#[tokio::test]
async fn a_client_switches_to_simple_only_when_told_to() {
    let bench = Bench::start(Server::builder()).await;
    for dialect in DIALECTS.iter().chain(&[Dialect::V3]) {
        let before = bench.calls();
        assert_refused(bench.caller(dialect, bench.credentials("alice")).whoami().await, "does not allow simple");
        assert_eq!(bench.calls(), before);
        let caller = bench.caller(dialect, bench.credentials("alice").allow_simple(true));
        assert_eq!(caller.through(caller.client.as_user("bob")).whoami().await.unwrap(), "bob by SIMPLE");
    }
}

#[tokio::test]
async fn a_server_that_allows_both_tells_them_apart() {
    let bench = Bench::secure(|it| it.allow_simple(true)).await;
    for dialect in &DIALECTS {
        let claiming = || Client::builder().user(User::new("bob"));
        for builder in [claiming(), claiming().credentials(Credentials::new().allow_simple(true))] {
            assert_eq!(Caller::new(builder, dialect, bench.tap.address).whoami().await.unwrap(), "bob by SIMPLE");
        }
        assert_refused(bench.caller(dialect, Credentials::new()).whoami().await, "does not allow simple");
        let proving = bench.caller(dialect, bench.credentials("alice").allow_simple(true));
        assert_eq!(proving.whoami().await.unwrap(), "alice by TOKEN of alice at privacy");
    }
}

#[tokio::test]
async fn a_token_names_its_owner_and_nobody_else() {
    let rules = "RULE:[2:$1@$0](oozie@.*)s/.*/scheduler/ DEFAULT".parse().unwrap();
    let bench = Bench::secure(|it| it.auth_to_local(rules).default_realm("EXAMPLE.COM")).await;
    let token = bench.tokens.issue(&User::new("alice@EXAMPLE.COM").via("oozie/host@OTHER.COM"), "").unwrap();
    for dialect in &DIALECTS {
        let caller = bench.caller(dialect, Credentials::new().token(token.clone()));
        for same in [caller.clone(), caller.through(caller.client.as_user("alice"))] {
            assert_eq!(same.whoami().await.unwrap(), "alice via scheduler by TOKEN of alice@EXAMPLE.COM at privacy");
        }
        assert_refused(caller.through(caller.client.as_user("root")).whoami().await, "cannot be used as root");
    }
}

#[tokio::test]
async fn connections_are_shared_only_under_the_same_credentials() {
    for dialect in &DIALECTS {
        let bench = Bench::secure(|it| it).await;
        let [alice, bob] = ["alice", "bob"].map(|owner| bench.credentials(owner));
        let caller = bench.caller(dialect, alice.clone());
        for (credentials, name) in [(&alice, "alice"), (&bob, "bob"), (&alice, "alice"), (&bob, "bob")] {
            let caller = caller.through(caller.client.with_credentials(credentials.clone()));
            assert!(caller.whoami().await.unwrap().starts_with(name));
        }
        assert_eq!(bench.tap.requests.seen().opened, 2);
    }
}

#[tokio::test]
async fn a_token_is_chosen_by_kind_and_address() {
    let bench = Bench::secure(|it| it).await;
    let (by_ip, by_name) = (bench.tap.address.to_string(), format!("localhost:{}", bench.tap.address.port()));
    let issue = |owner, service: &str| bench.tokens.issue(&User::new(owner), "").unwrap().with_service(service);
    for dialect in &DIALECTS {
        for service in [&by_ip, &by_name, &format!("127.0.0.1:2,{by_ip}"), &format!("{by_name},127.0.0.1:2")] {
            let other_kind = Token::new("OTHER", "id", "password").with_service(service);
            let tokens =
                Tokens::from_iter([issue("bob", &format!("{by_ip}0,1{by_ip}")), issue("alice", service), other_kind]);
            let builder = Client::builder().credentials(Credentials::new().tokens("VAULT", tokens));
            assert!(Caller::new(builder, dialect, by_name.to_uppercase()).whoami().await.unwrap().starts_with("alice"));
        }
        let none = bench.caller(dialect, Credentials::new().tokens("VAULT", Tokens::new()));
        assert_refused(none.whoami().await, &format!("no VAULT token is for [{by_ip}]"));
    }
}

struct Scripted<F>(F);

impl<F: Fn() -> Result<Vec<u8>> + Send + Sync + 'static> SecretManager for Scripted<F> {
    fn password(&self, _: &[u8]) -> Result<Vec<u8>> {
        (self.0)()
    }

    fn user(&self, _: &[u8]) -> Result<User> {
        Ok(User::new("alice"))
    }
}

fn any_token() -> Credentials {
    Credentials::new().token(Token::new("VAULT", "id", "password"))
}

#[tokio::test]
async fn a_standby_that_refuses_a_token_is_failed_over_from() {
    let standby = Bench::secure(|it| it.tokens(Scripted(|| Err(Error::standby("not active"))))).await;
    let active = Bench::secure(|it| it.tokens(Scripted(|| Ok(b"password".to_vec())))).await;
    for dialect in &DIALECTS {
        let pair = Address::failover([standby.tap.address, active.tap.address]);
        Caller::new(Client::builder().credentials(any_token()), dialect, pair).whoami().await.unwrap();
    }
    assert_eq!((standby.tap.requests.seen().opened, active.calls()), (3, 3));
}

#[tokio::test]
async fn a_secret_manager_that_panics_costs_one_connection() {
    let bench = Bench::secure(|it| it.tokens(Scripted(|| panic!("on purpose")))).await;
    for dialect in &DIALECTS {
        assert_refused(bench.caller(dialect, any_token()).whoami().await, "panicked");
    }
}

/// The test has one thread, on which the other caller could not be served.
#[tokio::test]
async fn a_secret_manager_that_blocks_holds_up_nobody_else() {
    let ((entered, mut has_entered), (release, released)) = (tokio::sync::mpsc::unbounded_channel(), mpsc::channel());
    let released = Mutex::new(released);
    let manager = Scripted(move || {
        entered.send(()).unwrap();
        Ok(released.lock().unwrap().recv().unwrap())
    });
    let bench = Bench::secure(|it| it.tokens(manager).allow_simple(true)).await;
    let blocked = bench.caller(&Dialect::V9, any_token());
    let (blocked, ()) = tokio::join!(blocked.whoami(), async {
        has_entered.recv().await;
        Caller::new(Client::builder(), &Dialect::V9, bench.tap.address).whoami().await.unwrap();
        release.send(b"password".to_vec()).unwrap();
    });
    blocked.unwrap();
}

#[tokio::test]
async fn a_stranger_may_send_only_small_frames() {
    let bench = Bench::secure(|it| it).await;
    for preamble in [&b"hrpc\x04\x52"[..], b"hrpc\x09\x00\xdf", NATIVE_PREAMBLE] {
        let refusal = as_client(&[preamble, &100_000_u32.to_be_bytes(), &[10; 16]].concat(), bench.tap.address).await;
        assert!(String::from_utf8_lossy(&refusal).contains("frame size limit of 65536"), "{refusal:?}");
    }
}

#[tokio::test]
async fn an_authenticator_that_admits_nobody_is_a_mistake() {
    let bound = Server::builder().authenticator(Authenticator::new()).bind("127.0.0.1:0").await;
    assert_eq!(assert_fails(bound, "the authenticator has no method").kind(), ErrorKind::Config);
}
