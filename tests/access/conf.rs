//! Rules from Hadoop's files.

use hrpc::security::Access;
use hrpc::{Dialect, ErrorKind, HadoopConf, Result, User};

use crate::bank::{Customer, guarded};
use crate::{assert_fails, assert_refused};

const ON: (&str, &str) = ("hadoop.security.authorization", "true");

fn read(settings: &[(&str, &str)]) -> Result<Access> {
    let property =
        |(key, value): &(&str, &str)| format!("<property><name>{key}</name><value>{value}</value></property>");
    let folder = tempfile::tempdir().unwrap();
    let text = format!("<configuration>{}</configuration>", String::from_iter(settings.iter().map(property)));
    std::fs::write(folder.path().join("core-site.xml"), text).unwrap();
    let access = HadoopConf::from_dir(folder.path())?.access(&[("Vault", "security.vault.acl")])?;
    Ok(access.groups(|user| async move { Ok(vec![format!("{user}s")]) }))
}

#[tokio::test]
async fn acls_keep_their_leading_space_and_hold_only_when_authorization_is_on() {
    let settings = [
        ON,
        ("security.vault.acl", " alices,bobs,carol"),
        ("security.vault.acl.blocked", "bob"),
        ("security.service.authorization.default.acl", "carol"),
    ];
    let (on, off) = (guarded(read(&settings).unwrap()).await, guarded(read(&settings[1..]).unwrap()).await);
    for (user, expected) in [("alice", [true, false]), ("bob", [false, false]), ("carol", [false, true])] {
        let customer = Customer::named(&on, &Dialect::NATIVE, user);
        assert_eq!([customer.open_vault(&[]).await.is_ok(), customer.greet().await.is_ok()], expected, "{user}");
        Customer::named(&off, &Dialect::NATIVE, user).open_vault(&[]).await.unwrap();
    }
}

#[tokio::test]
async fn a_proxy_user_needs_both_hosts_and_users_or_groups() {
    let access = read(&[
        ("hadoop.proxyuser.web.ui.users", "alice, bob"),
        ("hadoop.proxyuser.web.ui.groups", "carols"),
        ("hadoop.proxyuser.web.ui.hosts", "127.0.0.0/8"),
        ("hadoop.proxyuser.nowhere.groups", "*"),
        ("hadoop.proxyuser.nobody.hosts", "*"),
    ]);
    let server = guarded(access.unwrap()).await;
    let greet = async |user, real| Customer::named(&server, &Dialect::NATIVE, User::new(user).via(real)).greet().await;
    for user in ["alice", "bob", "carol"] {
        greet(user, "web.ui").await.unwrap();
    }
    assert_refused(greet("dave", "web.ui").await, "not allowed to impersonate");
    assert_refused(greet("alice", "nobody").await, "not allowed to impersonate");
    assert_refused(greet("alice", "nowhere").await, "Unauthorized connection");
}

#[test]
fn settings_that_would_leave_the_server_open_are_refused() {
    assert_fails(read(&[ON]), ErrorKind::Config, "hadoop-policy.xml was not read");
    for key in ["security.vault.hosts", "security.service.authorization.default.hosts.blocked"] {
        assert_fails(read(&[ON, ("security.vault.acl", "*"), (key, "192.0.2.7")]), ErrorKind::Config, key);
    }
}

#[tokio::test]
async fn claimed_principals_are_shortened_by_the_clusters_rules() {
    let rules = ("hadoop.security.auth_to_local", "RULE:[2:$1](rm)s/.*/yarn/ DEFAULT");
    let server = guarded(read(&[ON, rules, ("security.vault.acl", "yarn,alice")]).unwrap()).await;
    for (user, is_allowed) in [("rm/host@EXAMPLE.COM", true), ("alice@EXAMPLE.COM", true), ("nm/host@OTHER", false)] {
        assert_eq!(Customer::named(&server, &Dialect::V9, user).open_vault(&[]).await.is_ok(), is_allowed, "{user}");
    }
}
