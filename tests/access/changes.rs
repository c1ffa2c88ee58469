//! New rules for a running server.

use std::sync::Arc;

use hrpc::security::Access;
use hrpc::{ErrorKind, Server, User};
use tokio::sync::Barrier;

use crate::bank::{Customer, bank, guarded, modern_dialects, staffed, start};
use crate::{assert_fails, assert_refused};

/// The clients' ports, which show whether any has dialled again.
fn peers(server: &Server) -> Vec<String> {
    server.stats().connections.iter().map(|connection| connection.peer.to_string()).collect()
}

#[tokio::test]
async fn open_connections_meet_stricter_rules_at_their_next_call_and_looser_ones_again() {
    // The second leaves bob nothing to call, for which a new connection would be closed.
    for protocol in ["Vault", "*"] {
        for dialect in modern_dialects() {
            let server = start(bank()).await;
            let [alice, bob] = ["alice", "bob"].map(|user| Customer::named(&server, &dialect, user));
            alice.open_vault(&[]).await.unwrap();
            bob.open_vault(&[]).await.unwrap();
            let before = peers(&server);

            server.set_access(Access::new().allow(protocol, "alice")).unwrap();
            assert_refused(bob.open_vault(&[7]).await, "User bob is not authorized");
            assert_eq!(alice.open_vault(&[7]).await.unwrap(), [7]);

            server.set_access(Access::new()).unwrap();
            assert_eq!(bob.open_vault(&[7]).await.unwrap(), [7]);
            assert_eq!(peers(&server), before, "{dialect}");
        }
    }
}

#[tokio::test]
async fn new_connections_meet_the_new_rules() {
    for dialect in modern_dialects() {
        let server = guarded(Access::new().allow("*", "alice")).await;
        server.set_access(Access::new().allow("*", "bob")).unwrap();
        assert_refused(Customer::named(&server, &dialect, "alice").greet().await, "User alice is not authorized");
        Customer::named(&server, &dialect, "bob").greet().await.unwrap();
    }
}

#[tokio::test]
async fn groups_and_proxy_users_are_judged_again() {
    for dialect in modern_dialects() {
        let server = guarded(Access::new().proxy_user("gateway", "carol", "*")).await;
        let carol = Customer::named(&server, &dialect, User::new("carol").via("gateway"));
        assert_eq!(carol.greet().await.unwrap(), "carol via gateway by SIMPLE");
        server.set_access(staffed().proxy_user("gateway", " tellers", "*")).unwrap();
        assert_eq!(carol.greet().await.unwrap(), "carol via gateway in tellers by SIMPLE");
        server.set_access(staffed()).unwrap();
        assert_refused(carol.greet().await, "gateway");
    }
}

#[tokio::test]
async fn rules_that_cannot_be_meant_are_refused_and_the_old_ones_stay() {
    for dialect in modern_dialects() {
        let server = guarded(Access::new().allow("Vault", "alice")).await;
        let customer = |user| Customer::named(&server, &dialect, user);
        let (alice, bob) = (customer("alice"), customer("bob"));
        for (access, cause) in [
            (Access::new().allow("Valut", "bob"), "no protocol of that name"),
            (Access::new().allow("Vault", "bob").block("Vault", " tellers"), "there is no `groups` mapping"),
        ] {
            assert_fails(server.set_access(access), ErrorKind::Config, cause);
            alice.open_vault(&[]).await.unwrap();
            assert_refused(bob.open_vault(&[]).await, "User bob is not authorized");
            assert_refused(customer("bob").open_vault(&[]).await, "User bob is not authorized");
        }
    }
}

#[tokio::test]
async fn a_call_that_has_arrived_goes_on() {
    for dialect in modern_dialects() {
        let meeting = Arc::new(Barrier::new(2));
        let in_hook = meeting.clone();
        let server = start(bank().before_call(move |call| {
            let meeting = in_hook.clone();
            async move {
                meeting.wait().await;
                meeting.wait().await;
                Ok(call)
            }
        }))
        .await;
        let bob = Customer::named(&server, &dialect, "bob");
        let (earlier, ()) = tokio::join!(bob.open_vault(&[7]), async {
            meeting.wait().await;
            server.set_access(Access::new().allow("*", "alice")).unwrap();
            assert_refused(bob.open_vault(&[8]).await, "User bob is not authorized");
            meeting.wait().await;
        });
        assert_eq!(earlier.unwrap(), [7]);
    }
}
