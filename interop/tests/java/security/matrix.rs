//! Each release, method and level, in both roles. One JVM serves a whole release.

use std::sync::Arc;
use std::time::Duration;

use hrpc::security::{AuthMethod, Authenticator, Credentials, DelegationTokens, NameRules, Protection, Token, Tokens};
use hrpc::writable::BytesWritable;
use hrpc::{Client, Dialect, Result, User};
use hrpc_interop::{Peer, Process, Realm, Run};

use super::impostor::holds;
use super::{LEVELS, PRINCIPAL, Tap, Vault, VaultClient, assert_refused, serve};

const METHODS: [AuthMethod; 2] = [AuthMethod::Token, AuthMethod::Kerberos];
const SECRET: &str = "crown jewels";
/// Makes a message of 72 000 bytes.
const REPEATS: usize = 6000;

#[tokio::test(flavor = "multi_thread")]
async fn hadoop_1() {
    let Some(realm) = Realm::enter("security::matrix::hadoop_1") else { return };
    Java::start(Peer::new("hadoop-1.2.1", &["secure", "secure-hadoop1"]), Dialect::V4, realm).check_all().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn hadoop_3() {
    let Some(realm) = Realm::enter("security::matrix::hadoop_3") else { return };
    let mut java = Java::start(Peer::new("hadoop-3.5.0", &["secure", "secure-hadoop3"]), Dialect::V9, realm);
    java.check_name_rules();
    java.check_all().await;
}

pub(super) struct Java {
    process: Process,
    dialect: Dialect,
    realm: Realm,
    token_file: String,
}

impl Java {
    pub(super) fn start(peer: Peer, dialect: Dialect, realm: Realm) -> Self {
        realm.kinit("alice").run().success();
        let mut java = peer.java();
        java.args(["--add-exports", "java.security.jgss/sun.security.krb5=ALL-UNNAMED", &realm.jvm_flag()]);
        let process = java.arg("secure.SecurePeer").args(["services", "alice"].map(|name| realm.keytab(name))).start();
        Self { process, dialect, token_file: realm.file("tokens").display().to_string(), realm }
    }

    /// The peer fails every command unless its security is on.
    pub(super) fn ask(&mut self, words: &[&str]) -> String {
        self.process.send(&words.join("\t"));
        self.answer()
    }

    fn answer(&mut self) -> String {
        self.process.wait_for("answer: ")
    }

    pub(super) fn tell(&mut self, words: &[&str]) {
        assert_eq!(self.ask(words), "done");
    }

    async fn check_all(&mut self) {
        for level in LEVELS {
            self.tell(&["set", "hadoop.rpc.protection", &level.to_string()]);
            let server = self.ask(&["serve"]).parse().unwrap();
            for method in METHODS {
                println!("{method} at {level}");
                self.check_our_client(Tap::to(server).await, method, level).await;
                self.check_our_server(method, level).await;
            }
            if level == Protection::Privacy {
                self.check_its_refusals(Tap::to(server).await).await;
            }
        }
        self.check_our_refusals().await;
        self.check_its_switch_to_simple().await;
        self.check_our_switch_to_simple().await;
    }

    fn issued(&mut self, tap: &Tap) -> Tokens {
        self.tell(&["issue", &tap.address.to_string(), &self.token_file.clone()]);
        Tokens::read(self.realm.file("tokens")).unwrap()
    }

    async fn connect(&self, tap: &Tap, credentials: Option<Credentials>) -> Result<VaultClient> {
        let builder = Client::builder().dialect(self.dialect.clone()).ping_interval(Duration::from_millis(200));
        let client = credentials.into_iter().fold(builder, |builder, it| builder.credentials(it)).build();
        let vault = client.proxy::<dyn Vault>(tap.address).await?;
        vault.whoami().await.map(|_| vault)
    }

    async fn check_our_client(&mut self, tap: Tap, method: AuthMethod, level: Protection) {
        let credentials = match method {
            AuthMethod::Token => Credentials::new().tokens("VAULT", self.issued(&tap)),
            _ => Credentials::new().kerberos(PRINCIPAL),
        };
        let vault = self.connect(&tap, Some(credentials.protection([level]))).await.unwrap();
        let bytes = BytesWritable(SECRET.repeat(REPEATS).into());
        assert!(vault.echo(bytes.clone()).await.unwrap() == bytes);

        let pinged = call_and_pings(&tap);
        let (held, ()) = tokio::join!(vault.hold(), async {
            pinged.await;
            self.tell(&["release"]);
        });
        held.unwrap();
        assert_eq!(vault.whoami().await.unwrap(), format!("alice {method}"));
        assert_one_connection_at(&tap, level);
    }

    async fn check_our_server(&mut self, method: AuthMethod, level: Protection) {
        let tokens = Arc::new(DelegationTokens::new("VAULT"));
        let authenticator = Authenticator::new().tokens(tokens.clone()).kerberos(PRINCIPAL).unwrap();
        let (_server, keeper, tap) = serve(authenticator.protection([level])).await;
        let token = (method == AuthMethod::Token).then(|| tokens.issue(&User::new("alice"), "").unwrap());
        assert_eq!(self.connect_to(&tap, token), format!("alice {method}"));
        assert_eq!(self.ask(&["echo", SECRET, &REPEATS.to_string()]), "same");

        let pinged = call_and_pings(&tap);
        self.process.send("hold");
        pinged.await;
        keeper.released.add_permits(1);
        assert_eq!(self.answer(), "done");
        assert_eq!(self.ask(&["whoami"]), format!("alice {method}"));
        assert_one_connection_at(&tap, level);
    }

    /// Has Java connect with `token`, from a file of ours, or else with its ticket.
    fn connect_to(&mut self, tap: &Tap, token: Option<Token>) -> String {
        let address = tap.address.to_string();
        let Some(token) = token else { return self.ask(&["connect", &address]) };
        Tokens::from_iter([token.with_service(&address)]).write(&self.token_file).unwrap();
        self.ask(&["connect", &address, &self.token_file.clone()])
    }

    async fn check_its_refusals(&mut self, tap: Tap) {
        let token = self.issued(&tap).iter().next().unwrap().clone();
        let forged = Token::new("VAULT", token.identifier(), "guess");
        assert_refused(self.connect(&tap, Some(Credentials::new().token(forged))).await, "Mismatched response");
        let (token, ticket) = (Credentials::new().token(token), Credentials::new().kerberos(PRINCIPAL));
        for credentials in [token.clone(), ticket] {
            let weaker = credentials.protection([Protection::Integrity]);
            assert_refused(
                self.connect(&tap, Some(weaker)).await,
                "the client takes [integrity], the server [privacy]",
            );
        }
        self.tell(&["cancel"]);
        assert_refused(self.connect(&tap, Some(token)).await, "can't be found in cache");
        assert_refused(self.connect(&tap, None).await, "AccessControlException");
        // V4 has no offer, so there it is Java that finds the ticket to be for somebody else.
        let cause = if self.dialect.to_string() == "V4" { "GSS initiate failed" } else { "the client expects bob@" };
        assert_refused(self.connect(&tap, Some(Credentials::new().kerberos("bob@EXAMPLE.COM"))).await, cause);
        assert_eq!(tap.requests.seen().opened, 6, "a refusal was retried");
    }

    async fn check_our_refusals(&mut self) {
        let (tokens, alice) = (Arc::new(DelegationTokens::new("VAULT")), User::new("alice"));
        let (_server, _, tap) = serve(Authenticator::new().tokens(tokens.clone())).await;
        let token = tokens.issue(&alice, "").unwrap();
        let answer = self.connect_to(&tap, Some(Token::new("VAULT", token.identifier(), "guess")));
        assert!(answer.contains("javax.security.sasl.SaslException: the token's password is wrong"), "{answer}");
        tokens.cancel(&token, &alice).unwrap();
        let answer = self.connect_to(&tap, Some(token));
        assert!(answer.contains("SecretManager$InvalidToken: the token is unknown"), "{answer}");
    }

    async fn check_its_switch_to_simple(&mut self) {
        let (_server, _, tap) = serve(Authenticator::new().allow_simple(true)).await;
        let token = Token::new("VAULT", "id", "password");
        let answer = self.connect_to(&tap, Some(token.clone()));
        assert!(answer.contains("Server asks us to fall back to SIMPLE auth"), "{answer}");
        self.tell(&["set", "ipc.client.fallback-to-simple-auth-allowed", "true"]);
        assert_eq!(self.connect_to(&tap, Some(token)), "holder SIMPLE");
    }

    /// This turns the peer's security off for good.
    async fn check_our_switch_to_simple(&mut self) {
        let tap = Tap::to(self.ask(&["serve-simple"]).parse().unwrap()).await;
        let token = Credentials::new().token(Token::new("VAULT", "id", "password"));
        for credentials in [token, Credentials::new().kerberos(PRINCIPAL)] {
            let start = tap.requests.seen().bytes.len();
            assert_refused(self.connect(&tap, Some(credentials.clone())).await, "the server has security off");
            assert!(!holds(&tap.requests.seen().bytes[start..], "Vault"));
            let builder = Client::builder().dialect(self.dialect.clone()).user("bob");
            let client = builder.credentials(credentials.allow_simple(true)).build();
            assert_eq!(client.lazy_proxy::<dyn Vault>(tap.address).whoami().await.unwrap(), "bob SIMPLE");
        }
    }

    fn check_name_rules(&mut self) {
        let rules = [
            "DEFAULT",
            "DEFAULT/L",
            "RULE:[1:$1]",
            "RULE:[1:$1]/L DEFAULT",
            "RULE:[1:$1@$0]",
            "RULE:[2:$2-$1]",
            r"RULE:[1:$1@$0](.*@OTHER\.COM)s/@.*// DEFAULT",
            r"RULE:[1:$1@$0](.*@OTHER\.COM)s/@.*///L",
            r"RULE:[2:$1@$0]([nd]n@.*)s/.*/hdfs/ RULE:[2:$1;$2](^.*;admin$)s/;admin$//",
            "RULE:[2:$1](n)s/n/x/",
            "RULE:[2:$1](nn|dn)s/n/x/g",
            r"RULE:[1:$1]s/(.)(.*)/$2_$1a\$/",
            "RULE:[1:$1]s/[aeiou]/_/gL",
            r"RULE:[1:$1@$0](.*@\QOTHER.COM\E$)s/@\QOTHER.COM\E$//",
            r"RULE:[2:$1@$0](.*\Q@OTHER.COM)s/\@.*//",
            r"RULE:[1:$1](\p{Upper}\p{Lower}+)s/\P{Upper}/-/g",
            r"RULE:[1:$1]([\w\-.]+)s/[^\p{Upper}\d]{2}/_/",
            "RULE:[1:$1]([[:alpha:]].*)",
            "RULE:[1:$1]([a-z&&[^b]]+)",
            "RULE:[1:$1](.*+e) RULE:[1:$1](.++)s/$/2/",
            r"RULE:[1:$1@$0]s/(?i)@example\.com\Z//",
            "RULE:[1:$1]s/(?<=[aA])(?!b)(?<next>.)/${next}$10/",
            r"RULE:[2:$1]s/(.)\1/$1/",
            "RULE:[2:$1]s/.*/hdfs/g",
            "RULE:[2:$1]s/n/$2/",
            r"RULE:[1:<$1>]s/\<|\>|\h//g",
        ];
        let principals = [
            "alice",
            "alice/host",
            "Alice@EXAMPLE.COM",
            "alice@example.com",
            "Bob@OTHER.COM",
            "bob@OTHERxCOM",
            "nn/host@EXAMPLE.COM",
            "dn/host@OTHER.COM",
            "joe/admin@OTHER.COM",
            "zoë@OTHER.COM",
        ];
        let mut differences = Vec::new();
        for (text, principal) in rules.iter().flat_map(|text| principals.map(|principal| (text, principal))) {
            let parsed: NameRules = text.parse().unwrap();
            for (mechanism, parsed) in [("hadoop", parsed.clone()), ("mit", parsed.mit())] {
                let ours = parsed.short_name(principal, Some("EXAMPLE.COM")).unwrap_or("refused".into());
                let javas = self.ask(&["shorten", mechanism, text, principal]);
                let difference = || format!("{text} under {mechanism} makes {ours} of {principal}, not {javas}");
                differences.extend((ours != javas).then(difference));
            }
        }
        assert!(differences.is_empty(), "{differences:#?}");
    }
}

/// Waits for three more writes by the client. With one short call pending, two of them are pings.
fn call_and_pings(tap: &Tap) -> impl Future<Output = ()> {
    let reads = tap.requests.seen().reads;
    tap.requests.until(move |seen| seen.reads >= reads + 3)
}

#[track_caller]
fn assert_one_connection_at(tap: &Tap, level: Protection) {
    assert_eq!(tap.requests.seen().opened, 1);
    assert_eq!([tap.requests.showed(SECRET), tap.replies.showed(SECRET)], [level != Protection::Privacy; 2]);
}
