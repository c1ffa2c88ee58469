//! The `dfs` example over a Kerberized 3.5.0 HA pair, with no flag.

use std::fs;

use hrpc::security::Tokens;
use hrpc_interop::{Hdfs, Kdc, Run, scratch};

use super::{dfs_in, fails, paths};

#[test]
fn our_shell_works_with_a_ticket_and_with_a_token_whichever_node_is_active() {
    let kdc = Kdc::start();
    let realm = kdc.realm();
    let pair = Hdfs::ha_pair().kerberized(realm).set("hadoop.rpc.protection", "privacy");
    let mut hdfs = pair.set("hadoop.proxyuser.alice.hosts", "*").set("hadoop.proxyuser.alice.users", "bob").start();
    let (conf_dir, token_file) = (hdfs.conf_dir().to_owned(), realm.file("alice.token"));
    let dfs = || {
        let mut dfs = dfs_in(&conf_dir);
        // With security on, the ticket or the token says who calls.
        dfs.envs(realm.env()).env("HADOOP_USER_NAME", "carol").arg("pair");
        dfs
    };
    let with_token = || {
        let mut dfs = dfs();
        dfs.env("KRB5CCNAME", realm.file("no tickets")).env("HADOOP_TOKEN_FILE_LOCATION", &token_file);
        dfs
    };

    fails(dfs().args(["ls", "/"]).run(), "kinit");
    realm.kinit("alice").run().success();
    hdfs.ha_admin().args(["-transitionToActive", "nn0"]).run().success();
    hdfs.fetchdt().args(["--renewer", "alice"]).arg(&token_file).run().success();

    // The client starts at nn0, so in the second round it meets the standby first.
    for active in 0..2 {
        let (by_ticket, by_token) = (format!("/ticket{active}"), format!("/token{active}"));
        dfs().args(["mkdir", &by_ticket, "/spare"]).run().success();
        hdfs.node(active).wait_for("ugi=alice@EXAMPLE.COM (auth:KERBEROS)\tip=/127.0.0.1\tcmd=mkdirs");
        with_token().args(["mv", "/spare", &by_token]).run().success();
        hdfs.node(active).wait_for("ugi=alice@EXAMPLE.COM (auth:TOKEN)\tip=/127.0.0.1\tcmd=rename");
        if active == 0 {
            hdfs.ha_admin().args(["-failover", "nn0", "nn1"]).run().success();
        }
    }
    with_token().args(["rm", "/ticket0"]).run().success();
    let listing = with_token().args(["ls", "/"]).run().success();
    assert_eq!(paths(&listing), ["/ticket1", "/token0", "/token1"]);
    assert!(listing.lines().all(|line| line.contains(" alice ")), "{listing}");

    let text = Tokens::read(&token_file).unwrap().iter().next().unwrap().to_url_string().unwrap();
    with_token().env_remove("HADOOP_TOKEN_FILE_LOCATION").env("HADOOP_TOKEN", text).args(["ls", "/"]).run().success();
    let files = format!("{}, {}", realm.file("missing").display(), token_file.display());
    with_token().env("HADOOP_TOKEN_FILE_LOCATION", files).args(["ls", "/"]).run().success();

    fails(dfs().env("HADOOP_PROXY_USER", "bob").args(["mkdir", "/x"]).run(), "Permission denied: user=bob");
    fails(dfs().env("HADOOP_PROXY_USER", "carol").args(["ls", "/"]).run(), "not allowed to impersonate carol");

    let with_setting = |key: &str, value: &str| {
        let folder = scratch();
        let include = |file| format!("<include href='{}'/>", conf_dir.join(file).display());
        let (core, site) = (include("core-site.xml"), include("hdfs-site.xml"));
        let text = format!("<configuration>{core}{site}<property name='{key}' value='{value}'/></configuration>");
        fs::write(folder.path().join("core-site.xml"), text).unwrap();
        dfs().env("HADOOP_CONF_DIR", folder.path()).args(["ls", "/"]).run()
    };
    with_setting("dfs.namenode.kerberos.principal.pattern", "*").success();
    let way_out = "a Router or a load balancer, set dfs.namenode.kerberos.principal.pattern";
    fails(with_setting("dfs.namenode.kerberos.principal", "calc/localhost@EXAMPLE.COM"), way_out);
    fails(with_setting("hadoop.rpc.protection", "integrity"), "privacy");
    fails(with_setting("hadoop.security.authentication", "simple"), "SIMPLE authentication is not enabled");

    hdfs.fetchdt().arg("--cancel").arg(&token_file).run().success();
    fails(with_token().args(["ls", "/"]).run(), "can't be found in cache");
}
