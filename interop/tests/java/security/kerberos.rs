//! Our client and our server, where only the KDC is not ours.

use std::fs;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use hrpc::security::{Authenticator, Credentials, Protection};
use hrpc::{Client, Dialect, ErrorKind, Result, RetryPolicy, Server};
use hrpc_interop::{Realm, Run};
use tokio::net::TcpListener;

use super::{Keeper, LEVELS, NativeVault, NativeVaultClient, PRINCIPAL, Tap, Vault, assert_refused, serve};

fn client(server_principal: &str) -> Client {
    Client::builder().credentials(Credentials::new().kerberos(server_principal)).build()
}

async fn whoami(client: &Client, tap: &Tap) -> Result<String> {
    let vault = client.proxy::<dyn NativeVault>(format!("LocalHost:{}", tap.address.port())).await?;
    Ok(vault.echo(String::new()).await?.0)
}

async fn assert_refused_once(call: impl Future<Output = Result<String>>, tap: &Tap, cause: &str) {
    let before = tap.requests.seen().opened;
    assert_refused(call.await, cause);
    assert_eq!(tap.requests.seen().opened, before + 1, "a refusal was retried");
}

async fn connected(level: Protection) -> (Server, Arc<Keeper>, Tap, NativeVaultClient) {
    let (server, keeper, tap) = serve(Authenticator::new().kerberos(PRINCIPAL).unwrap().protection(LEVELS)).await;
    let builder = Client::builder().credentials(Credentials::new().kerberos(PRINCIPAL).protection([level]));
    let vault = builder.retry(RetryPolicy::never()).build().proxy::<dyn NativeVault>(tap.address).await.unwrap();
    (server, keeper, tap, vault)
}

#[tokio::test]
async fn native_is_protected_at_every_level() {
    let Some(realm) = Realm::enter("security::kerberos::native_is_protected_at_every_level") else { return };
    realm.kinit("alice").run().success();
    for level in LEVELS {
        let (_server, _, tap, vault) = connected(level).await;
        let text = "crown jewels".repeat(20_000);
        assert!(vault.echo(text.clone()).await.unwrap() == ("alice KERBEROS".into(), text));
        assert_eq!(tap.requests.showed("crown jewels"), level != Protection::Privacy);
    }
}

#[tokio::test]
async fn a_changed_replayed_or_reordered_request_reaches_no_handler() {
    let test = "security::kerberos::a_changed_replayed_or_reordered_request_reaches_no_handler";
    let Some(realm) = Realm::enter(test) else { return };
    realm.kinit("alice").run().success();
    // What arrives in place of the second and third request, given the first three.
    type Meddling = fn([Vec<u8>; 3]) -> [Vec<u8>; 2];
    let meddlings: [Meddling; 3] = [
        |[_, mut second, third]| {
            *second.iter_mut().nth_back(14).unwrap() ^= 1;
            [second, third]
        },
        |[first, second, _]| [first, second],
        |[_, second, third]| [third, second],
    ];
    for level in [Protection::Integrity, Protection::Privacy] {
        for meddle in meddlings {
            let (_server, keeper, tap, vault) = connected(level).await;
            let mut requests = Vec::new();
            tap.requests.edit(move |request| {
                requests.push(request);
                match &requests[..] {
                    [first] => first.clone(),
                    three => <&[_; 3]>::try_from(three).map_or(Vec::new(), |it| meddle(it.clone()).concat()),
                }
            });
            vault.echo("pay 100".into()).await.unwrap();
            let reads = tap.requests.seen().reads;
            let outcomes = tokio::join!(vault.echo("pay 200".into()), async {
                tap.requests.until(|seen| seen.reads > reads).await;
                vault.echo("pay 300".into()).await
            });
            assert_eq!(<[_; 2]>::from(outcomes).map(|it| it.unwrap_err().kind()), [ErrorKind::Disconnected; 2]);
            assert_eq!(keeper.calls.load(Ordering::SeqCst), 1);
        }
    }
}

#[tokio::test]
async fn a_kdc_that_is_away_holds_up_no_async_thread_and_is_asked_again() {
    let test = "security::kerberos::a_kdc_that_is_away_holds_up_no_async_thread_and_is_asked_again";
    let Some(realm) = Realm::enter(test) else { return };
    realm.kinit("alice").run().success();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = fs::read_to_string(realm.file("krb5.conf")).unwrap();
    let kdc = settings.lines().find(|line| line.starts_with("kdc = ")).unwrap();
    fs::write(realm.file("krb5.conf"), settings.replace(kdc, &format!("kdc = {}", silent.local_addr().unwrap())))
        .unwrap();

    let (_server, _, tap) = serve(Authenticator::new().kerberos(PRINCIPAL).unwrap()).await;
    let client = Client::builder().credentials(Credentials::new().kerberos(PRINCIPAL));
    // The KDC is back for the next attempt.
    let file = realm.file("krb5.conf");
    let client = client.retry(RetryPolicy::custom(move |attempt| {
        let error = attempt.error();
        assert!(error.kind() == ErrorKind::Connect && error.to_string().contains("Cannot contact any KDC"), "{error}");
        fs::write(&file, &settings).unwrap();
        attempt.is_safe().then_some(std::time::Duration::ZERO)
    }));
    let client = client.build();
    let mut login = pin!(whoami(&client, &tap));
    // The runtime has one thread, so it can only accept while GSSAPI waits on another.
    tokio::select! {
        biased;
        outcome = &mut login => panic!("{outcome:?}"),
        asked = silent.accept() => drop((asked.unwrap(), silent)),
    }
    assert_eq!(login.await.unwrap(), "alice KERBEROS");
}

#[tokio::test]
async fn the_servers_principal_is_checked() {
    let Some(realm) = Realm::enter("security::kerberos::the_servers_principal_is_checked") else { return };
    realm.kinit("alice").run().success();
    let (_server, _, tap) = serve(Authenticator::new().kerberos(PRINCIPAL).unwrap()).await;
    for fitting in ["calc/_HOST@EXAMPLE.COM", "calc/_HOST", "calc/*@EXAMPLE.COM", "*/localhost@*.COM", "*"] {
        assert_eq!(whoami(&client(fitting), &tap).await.unwrap(), "alice KERBEROS");
    }
    // Here `_HOST` is the name too, though an IP address is dialled.
    let balanced = hrpc::Address::balanced_dns(format!("localhost:{}", tap.address.port()));
    let vault: NativeVaultClient = client("calc/_HOST").lazy_proxy(balanced);
    assert_eq!(vault.echo(String::new()).await.unwrap().0, "alice KERBEROS");
    for other in ["nn/_HOST@EXAMPLE.COM", "calc/elsewhere@EXAMPLE.COM", "nn/*", "calc/*@*.ORG"] {
        let cause = "the server says that it is calc/localhost, but the client";
        assert_refused_once(whoami(&client(other), &tap), &tap, cause).await;
    }
    // V4 has no offer, so the ticket itself is what does not fit, even if its key is in the same keytab.
    for (other, cause) in [
        ("nn/localhost@EXAMPLE.COM", "the Kerberos ticket is refused"),
        ("nobody/localhost@EXAMPLE.COM", "not found in Kerberos database"),
        ("calc/*", "needs a whole principal"),
    ] {
        let builder = Client::builder().dialect(Dialect::V4).credentials(Credentials::new().kerberos(other));
        assert_refused(builder.build().proxy::<dyn Vault>(tap.address).await, cause);
    }
    let error = Authenticator::new().kerberos("own/_HOST@EXAMPLE.COM").unwrap_err();
    assert!(error.kind() == ErrorKind::Config && error.to_string().contains("no key for own/"), "{error}");
}

#[tokio::test]
async fn each_connection_takes_the_ticket_of_its_time() {
    let Some(realm) = Realm::enter("security::kerberos::each_connection_takes_the_ticket_of_its_time") else { return };
    let (_server, _, tap) = serve(Authenticator::new().kerberos(PRINCIPAL).unwrap()).await;
    let waiting = client(PRINCIPAL);
    assert_refused_once(whoami(&waiting, &tap), &tap, "no Kerberos ticket (run kinit)").await;
    realm.kinit("bob").run().success();
    assert_eq!(whoami(&waiting, &tap).await.unwrap(), "bob KERBEROS");
    assert_eq!(whoami(&waiting.as_user("bob"), &tap).await.unwrap(), "bob KERBEROS");
    assert_refused(whoami(&waiting.as_user("alice"), &tap).await, "not allowed to impersonate alice");

    realm.kinit("alice").args(["-l", "5s"]).run().success();
    let earlier = client(PRINCIPAL);
    whoami(&earlier, &tap).await.unwrap();
    while realm.tool("klist").arg("-s").run().status.success() {
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    // An open connection outlives its ticket, as in Java.
    assert_eq!(whoami(&earlier, &tap).await.unwrap(), "alice KERBEROS");
    let later = client(PRINCIPAL);
    assert_refused_once(whoami(&later, &tap), &tap, "expired").await;
    fs::copy(realm.keytab("alice"), realm.keytab("client")).unwrap();
    assert_eq!(whoami(&later, &tap).await.unwrap(), "alice KERBEROS");
}
