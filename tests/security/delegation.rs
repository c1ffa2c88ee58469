use std::sync::Arc;
use std::time::Duration;

use hrpc::User;
use hrpc::security::{Authenticator, DelegationTokens, SecretManager, Token};
use tokio::time::advance;

use crate::assert_fails;

const HOUR: Duration = Duration::from_secs(3600);

fn manager() -> DelegationTokens {
    DelegationTokens::new("DEMO").renew_interval(2 * HOUR).max_lifetime(3 * HOUR)
}

#[tokio::test(start_paused = true)]
async fn a_token_lasts_until_its_renewals_reach_the_maximum() {
    let (manager, owner, yarn) = (manager(), User::new("alice").via("oozie"), User::new("yarn"));
    let [renewed, left] = [(); 2].map(|()| manager.issue(&owner, "yarn").unwrap());
    assert_ne!(renewed.password(), left.password());
    assert_eq!(manager.user(renewed.identifier()).unwrap(), owner);

    let first_expiry = manager.renew(&renewed, &yarn).unwrap();
    advance(HOUR + HOUR / 2).await;
    assert_eq!(manager.renew(&renewed, &yarn).unwrap(), first_expiry + HOUR);
    advance(HOUR).await;
    assert_eq!(manager.password(renewed.identifier()).unwrap(), renewed.password());
    assert_fails(manager.password(left.identifier()), "has expired");
    assert_fails(manager.renew(&left, &yarn), "has expired");
    advance(HOUR).await;
    assert_fails(manager.password(renewed.identifier()), "has expired");
}

#[test]
fn only_the_renewer_renews_and_only_it_or_the_owner_cancels() {
    let (manager, [alice, yarn, eve]) = (manager(), ["alice", "yarn", "eve"].map(User::new));
    for canceller in [&alice, &yarn] {
        let token = manager.issue(&alice, "yarn").unwrap();
        assert_fails(manager.renew(&token, &alice), "alice may not renew");
        assert_fails(manager.cancel(&token, &eve), "eve may not cancel");
        assert_fails(manager.renew(&Token::new("DEMO", token.identifier(), "guess"), &yarn), "password is wrong");
        manager.cancel(&token, canceller).unwrap();
        assert_fails(manager.password(token.identifier()), "cancelled");
    }
    assert_fails(manager.renew(&manager.issue(&alice, "").unwrap(), &User::new("")), "may not renew");
}

#[test]
fn a_principal_stands_for_the_user_that_the_server_makes_of_it() {
    let (manager, alice) = (Arc::new(manager()), User::new("alice@REALM"));
    manager.renew(&manager.issue(&alice, "yarn/host@REALM").unwrap(), &"yarn".into()).unwrap();

    let rules = "RULE:[2:$1](rm)s/.*/yarn/ DEFAULT".parse().unwrap();
    let _server = Authenticator::new().tokens(manager.clone()).auth_to_local(rules).default_realm("REALM");
    let token = manager.issue(&alice, "rm/host@REALM").unwrap();
    manager.renew(&token, &"yarn".into()).unwrap();
    assert_fails(manager.renew(&token, &"rm".into()), "rm may not renew");
    manager.cancel(&token, &"alice".into()).unwrap();
    assert_fails(manager.renew(&manager.issue(&alice, "yarn@OTHER").unwrap(), &"yarn".into()), "may not renew");
}

#[tokio::test(start_paused = true)]
async fn expired_tokens_make_room_for_new_ones() {
    let (manager, alice) = (manager().max_tokens(3), User::new("alice"));
    for _ in 0..2 {
        (0..3).for_each(|_| drop(manager.issue(&alice, "").unwrap()));
        assert_fails(manager.issue(&alice, ""), "the limit of 3 tokens");
        advance(2 * HOUR).await;
    }
}
