//! Service ACLs, and the ways round them that must not work.

use std::sync::Arc;

use bytes::Bytes;
use hrpc::engine::EngineKind;
use hrpc::security::{Access, Authenticator, Credentials, DelegationTokens};
use hrpc::{Address, Client, Dialect, ErrorKind, RawCall, Result, Server, User};

use crate::bank::{Customer, bank, dialects, guarded, hbase, modern_dialects, naming_dialects, staffed, start};
use crate::{assert_fails, assert_refused};

#[tokio::test]
async fn a_claimed_principal_meets_the_rules_for_its_short_name() {
    let access = staffed().block("Vault", "alice,~gateway tellers").allow("Lobby", "alice,bob@EXAMPLE.COM");
    let server = guarded(access.proxy_user("gateway", "bob", "*")).await;
    for dialect in modern_dialects() {
        let customer = |user: User| Customer::named(&server, &dialect, user);
        let via_gateway = User::new("bob@EXAMPLE.COM").via("gateway/host@EXAMPLE.COM");
        for user in ["alice@EXAMPLE.COM".into(), "alice/host@OTHER".into(), "carol@OTHER".into(), via_gateway.clone()] {
            assert_refused(customer(user).open_vault(&[]).await, "is not authorized");
        }
        customer("alicia@EXAMPLE.COM".into()).open_vault(&[]).await.unwrap();
        assert_eq!(customer("alice@EXAMPLE.COM".into()).greet().await.unwrap(), "alice@EXAMPLE.COM by SIMPLE");
        customer(via_gateway).greet().await.unwrap();
    }
}

#[tokio::test]
async fn a_proved_name_is_not_shortened_a_second_time() {
    let tokens = Arc::new(DelegationTokens::new("BANK"));
    let rules = hrpc::security::NameRules::default().mit();
    let authenticator = Authenticator::new().tokens(tokens.clone()).default_realm("HOME").auth_to_local(rules);
    let server = start(bank().authenticator(authenticator).access(Access::new().allow("Vault", "alice"))).await;
    let holder = |owner: &str| {
        let credentials = Credentials::new().token(tokens.issue(&owner.into(), "").unwrap());
        Customer::new(&server, &Dialect::NATIVE, Client::builder().credentials(credentials))
    };
    holder("alice@HOME").open_vault(&[]).await.unwrap();
    assert_refused(holder("alice@AWAY").open_vault(&[]).await, "User alice@AWAY is not authorized");
}

#[tokio::test]
async fn users_and_groups_are_allowed_unless_blocked() {
    let server = guarded(staffed().allow("Vault", "alice,bob tellers").block("Vault", "bob,mallory")).await;
    for dialect in naming_dialects() {
        for user in ["alice", "carol"] {
            assert_eq!(Customer::named(&server, &dialect, user).open_vault(&[7]).await.unwrap(), [7]);
        }
        for user in ["bob", "mallory", "Alice", "tellers"] {
            let customer = Customer::named(&server, &dialect, user);
            assert_refused(customer.open_vault(&[7]).await, &format!("User {user} is not authorized for protocol"));
            customer.greet().await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_parent_protocol_is_no_way_in() {
    let server = guarded(Access::new().allow("Vault", "alice").allow("Desk", "*")).await;
    for dialect in dialects() {
        let bob = Customer::named(&server, &dialect, "bob");
        assert_refused(bob.whoami_at_desk().await, "is not authorized");
        assert_refused(bob.whoami_at_vault().await, "is not authorized");
    }
    for dialect in naming_dialects() {
        assert_eq!(Customer::named(&server, &dialect, "alice").whoami_at_desk().await.unwrap(), "alice by SIMPLE");
    }
}

#[tokio::test]
async fn a_child_protocol_is_no_way_in_and_a_refused_call_fails_alone() {
    for access in [Access::new().allow("Desk", "alice"), Access::new().block("Desk", "*")] {
        let server = guarded(access).await;
        for dialect in dialects() {
            let bob = Customer::named(&server, &dialect, "bob");
            let (refused, allowed) = tokio::join!(bob.whoami_at_vault(), bob.open_vault(&[7]));
            assert_refused(refused, "is not authorized");
            assert_eq!(allowed.unwrap(), [7]);
        }
    }
}

#[tokio::test]
async fn the_default_list_holds_where_there_is_no_other() {
    let server = guarded(Access::new().allow("*", "alice").allow("Desk", "bob")).await;
    for dialect in naming_dialects() {
        let [alice, bob, carol] = ["alice", "bob", "carol"].map(|user| Customer::named(&server, &dialect, user));
        alice.greet().await.unwrap();
        alice.open_vault(&[]).await.unwrap();
        assert_refused(alice.whoami_at_vault().await, "is not authorized");
        bob.whoami_at_vault().await.unwrap();
        assert_refused(bob.greet().await, "is not authorized");
        assert_refused(bob.open_vault(&[]).await, "is not authorized");
        let error = assert_fails(carol.greet().await, ErrorKind::Unauthorized, "User carol is not authorized");
        assert!(!error.may_have_run(), "{dialect}");
    }
    let nameless = Customer::named(&server, &hbase(), "alice").greet().await;
    assert_refused(nameless, "A caller without a name is not authorized for any protocol");
}

#[derive(Clone, PartialEq, prost::Message)]
struct Empty {}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Public {
    async fn knock(&self, request: Empty) -> Result<Empty> {
        Ok(request)
    }
}

#[hrpc::protocol(version = 1, engine = protobuf)]
trait Private {
    async fn knock(&self, _request: Empty) -> Result<Empty> {
        panic!("the handler ran")
    }
}

struct Door;

impl Public for Door {}
impl Private for Door {}

#[tokio::test]
async fn another_protocol_on_the_same_connection_is_no_way_in() {
    let builder = Server::builder().serve(PublicServer::new(Door)).serve(PrivateServer::new(Door));
    let server = start(builder.access(Access::new().allow("Private", "alice"))).await;
    let bob = Client::new().as_user("bob");
    let (public, private): (PublicClient, PrivateClient) =
        (bob.lazy_proxy(server.local_addr()), bob.lazy_proxy(server.local_addr()));
    public.knock(Empty {}).await.unwrap();
    assert_refused(private.knock(Empty {}).await, "User bob is not authorized for protocol Private, method knock");
    public.knock(Empty {}).await.unwrap();
    assert_eq!(server.stats().connections.len(), 1);
}

#[hrpc::protocol(version = 1, engine = writable)]
trait Numbers {
    async fn get(&self, key: i32) -> Result<i32> {
        Ok(key)
    }
}

#[hrpc::protocol(version = 1, engine = writable)]
trait Words {
    async fn get(&self, key: String) -> Result<String> {
        Ok(key)
    }
}

impl Numbers for Door {}
impl Words for Door {}

#[tokio::test]
async fn where_no_protocol_is_named_the_arguments_decide_whose_list_holds() {
    for closed in ["Numbers", "Words"] {
        let builder = Server::builder().dialect(hbase()).serve(NumbersServer::new(Door)).serve(WordsServer::new(Door));
        let server = start(builder.access(Access::new().allow(closed, ""))).await;
        let client = Client::builder().dialect(hbase()).build();
        let (numbers, words): (NumbersClient, WordsClient) =
            (client.lazy_proxy(server.local_addr()), client.lazy_proxy(server.local_addr()));
        let outcomes = [numbers.get(1).await.map(drop), words.get("one".into()).await.map(drop)];
        let refusals = outcomes.map(|outcome| outcome.err().map(|error| error.kind()));
        assert_eq!(refusals, ["Numbers", "Words"].map(|name| (name == closed).then_some(ErrorKind::Unauthorized)));
    }
}

#[tokio::test]
async fn a_caller_that_did_not_authenticate_passes_no_list_of_names() {
    let tokens = Arc::new(DelegationTokens::new("BANK"));
    let authenticator = Authenticator::new().tokens(tokens.clone()).allow_simple(true);
    for access in [staffed().allow("Vault", "carol tellers"), staffed().block("Vault", "mallory")] {
        let server = start(bank().authenticator(authenticator.clone()).access(access)).await;
        for dialect in dialects() {
            let claimant = Customer::named(&server, &dialect, "carol");
            assert_refused(claimant.whoami_at_vault().await, "as it did not authenticate");
            assert!(!claimant.greet().await.unwrap().contains("tellers"));
        }
        for dialect in modern_dialects() {
            let credentials = Credentials::new().token(tokens.issue(&"carol".into(), "").unwrap());
            let holder = Customer::new(&server, &dialect, Client::builder().credentials(credentials));
            assert_eq!(holder.whoami_at_vault().await.unwrap(), "carol in tellers by TOKEN");
        }
    }
}

#[tokio::test]
async fn a_raw_call_needs_a_list_once_there_is_any() {
    let call = async |access, user: &str, protocol: &str, dialect: Dialect| {
        let server = start(Server::builder().serve_raw(|_| async { Ok(Bytes::new()) }).access(access)).await;
        let engine = if dialect.to_string() == "V9" { EngineKind::Protobuf } else { EngineKind::Msgpack };
        let client = Client::builder().dialect(dialect).user(user).build();
        client.call_raw(server.local_addr(), &RawCall::new(engine, protocol, 1, "knock", &[][..])).await
    };
    let access = || Access::new().allow("Far", "alice");
    for dialect in [Dialect::NATIVE, Dialect::V9] {
        call(Access::new(), "bob", "Far", dialect.clone()).await.unwrap();
        call(access(), "alice", "Far", dialect.clone()).await.unwrap();
        assert_refused(call(access(), "bob", "Far", dialect.clone()).await, "is not authorized");
        assert_refused(call(access(), "alice", "Other", dialect.clone()).await, "for protocol Other");
        call(access().allow("*", "*"), "bob", "Other", dialect.clone()).await.unwrap();
        assert_refused(call(access().allow("*", "*"), "bob", "Far", dialect).await, "for protocol Far");
    }
}

#[tokio::test]
async fn a_rule_that_cannot_be_meant_stops_the_server_from_binding() {
    for (access, cause) in [
        (staffed().allow("Valut", "alice"), "`allow` rule for Valut: no protocol of that name"),
        (staffed().block("Vault", "a").block("Vault", "b"), "`block` rule for Vault: it is given twice"),
        (staffed().block("Vault", "alice, bob"), "has a space among its users"),
        (staffed().block("Vault", "\n  alice\n"), "has a space among its users"),
        (staffed().block("Vault", "alice,*"), "* must stand alone"),
        (staffed().block("Vault", "alice\ttellers"), "does not show"),
        (staffed().block("Vault", "\u{feff}alice"), "does not show"),
        (Access::new().block("Vault", " tellers"), "there is no `groups` mapping"),
        (staffed().proxy_user("gateway", "*", "10.1.2"), "rule for gateway: \"10.1.2\" is not an IP address"),
        (staffed().proxy_user("gateway", "*", "10.0.0.0/33"), "is not an IP address"),
        (staffed().proxy_user("gateway", "*", "*.example.com"), "is not an IP address"),
    ] {
        assert_fails(bank().access(access).bind(Address::memory()).await, ErrorKind::Config, cause);
    }
}
