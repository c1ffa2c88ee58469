//! The site files of YARN and HBase.

use std::panic::{RefUnwindSafe, UnwindSafe};

use hrpc::{Address, ClientBuilder, HadoopConf, Result, YarnService};

use crate::cloned;

fn conf(file: &str, key: &str, value: &str) -> Result<HadoopConf> {
    let folder = tempfile::tempdir()?;
    let property = format!("<property><name>{key}</name><value>{value}</value></property>");
    std::fs::write(folder.path().join("core-site.xml"), "<configuration/>")?;
    std::fs::write(folder.path().join(file), format!("<configuration>{property}</configuration>"))?;
    HadoopConf::from_dir(folder.path())
}

#[test]
fn a_configuration_is_unwind_safe() {
    fn unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    unwind_safe::<HadoopConf>();
}

#[test]
fn each_service_of_a_resource_manager_has_its_port() -> Result<()> {
    use YarnService::{Admin, Client, Scheduler, Tracker};

    cloned::<YarnService>();
    let conf = conf("yarn-site.xml", "yarn.resourcemanager.hostname", "rm")?;
    for (service, expected) in [(Client, "rm:8032"), (Scheduler, "rm:8030"), (Admin, "rm:8033"), (Tracker, "rm:8031")] {
        let (_, address): (ClientBuilder, Address) = conf.resource_manager(service)?;
        assert_eq!(address.servers(), [expected.into()]);
    }
    Ok(())
}

#[test]
fn hbase_has_its_bootstrap_servers() -> Result<()> {
    let conf = conf("hbase-site.xml", "hbase.client.bootstrap.servers", "a:1,b:2")?;
    let (_, address): (ClientBuilder, Address) = conf.hbase()?;
    assert_eq!(address.servers(), ["a:1".into(), "b:2".into()]);
    let _: ClientBuilder = conf.hbase_client_builder()?;

    // This depends on the environment.
    let _: fn() -> Result<HadoopConf> = HadoopConf::from_hbase_env;
    Ok(())
}

#[cfg(feature = "tokens")]
#[test]
fn a_server_gets_the_clusters_name_rules() -> Result<()> {
    let conf = conf("core-site.xml", "hadoop.security.auth_to_local", "RULE:[1:$1](rm)s/.*/yarn/")?;
    let conf: HadoopConf = conf.with_tokens(hrpc::security::Tokens::default());
    assert_eq!(conf.auth_to_local()?.short_name("rm@EXAMPLE.COM", None)?, "yarn");
    Ok(())
}
