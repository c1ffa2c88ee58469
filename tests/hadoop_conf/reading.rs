use hrpc::HadoopConf;

use crate::cases::{self, Case, document, include, set};
use crate::complaint;

#[track_caller]
fn assert_refused(case: Case, expected: &str) {
    let complaint = complaint(case, |conf| conf.get("k"));
    assert!(complaint.contains(expected), "{complaint}");
}

fn with_entities(entities: &str, body: &str) -> Case {
    Case::new("entities").bytes("core-site.xml", format!("<!DOCTYPE configuration [{entities}]>{}", document(body)))
}

#[test]
fn files_read_as_they_do_in_hadoop() {
    for case in cases::all() {
        let dir = tempfile::tempdir().unwrap();
        case.write(dir.path());
        for (read, key, expected) in case.answers {
            assert_eq!(cases::answer(dir.path(), read, key), expected, "{}: {key}", case.name);
        }
    }
}

#[test]
fn a_further_file_overrides_the_site_files() {
    let dir = tempfile::tempdir().unwrap();
    Case::new("yarn").core(&set("k", "1")).file("yarn-site.xml", &set("k", "secret")).write(dir.path());
    let conf = HadoopConf::from_dir(dir.path()).unwrap().with_file(dir.path().join("yarn-site.xml")).unwrap();
    assert_eq!(conf.get("k").unwrap().unwrap(), "secret");
    assert!(!format!("{conf:?}").contains("secret"));
}

#[test]
fn a_broken_value_is_named_with_the_file_and_line_that_set_it() {
    let case = Case::new("yes").core(&include("more.xml")).file("more.xml", &(set("a", "1") + &set("k", "yes")));
    assert_eq!(complaint(case, |conf| conf.get_bool("k")), r#"DIR/more.xml:3: k: "yes" is neither true nor false"#);
}

#[test]
fn a_missing_or_broken_file_is_named() {
    assert_refused(Case::new("no files"), "found no core-site.xml or hdfs-site.xml in DIR");
    assert_refused(Case::new("unclosed").core("\n<property>"), "DIR/core-site.xml:3:");
    assert_refused(Case::new("missing").core(&include("a.xml")), "DIR/core-site.xml:2: DIR/a.xml is missing");
    assert_refused(Case::new("a folder").bytes("core-site.xml/a", ""), "DIR/core-site.xml: ");
}

#[test]
fn bytes_of_another_encoding_are_named_with_their_line() {
    let latin1 = Case::new("Latin-1").bytes("core-site.xml", b"<configuration>\n<!-- \xe9 -->");
    assert_refused(latin1, "DIR/core-site.xml:2: this is not UTF-8");
}

/// The environment is the process's, so each case runs this test again in a process of its own.
#[test]
fn the_folder_is_found_as_hadoops_scripts_find_it() {
    if let Ok(expected) = std::env::var("EXPECTED_FOLDER") {
        return assert_eq!(HadoopConf::from_env().unwrap().get("k").unwrap().unwrap_or_default(), expected);
    }
    let dir = tempfile::tempdir().unwrap();
    let folders = Case::new("folders").file("new/etc/hadoop/core-site.xml", &set("k", "new"));
    let folders = folders.file("old/conf/core-site.xml", &set("k", "old")).bytes("old/conf/hadoop-env.sh", "");
    folders.bytes("bare/bin/winutils.exe", "").write(dir.path());
    for (variables, expected) in [
        (&[("HADOOP_HOME", "new")][..], "new"),
        (&[("HADOOP_PREFIX", "new")], "new"),
        (&[("HADOOP_HOME", "old")], "old"),
        (&[("HADOOP_HOME", "new"), ("HADOOP_CONF_DIR", "old/conf")], "old"),
        (&[("HADOOP_HOME", "bare")], ""),
    ] {
        let mut copy = std::process::Command::new(std::env::current_exe().unwrap());
        copy.arg("the_folder_is_found").env("EXPECTED_FOLDER", expected);
        copy.env_remove("HADOOP_CONF_DIR").env_remove("HADOOP_HOME").env_remove("HADOOP_PREFIX");
        copy.envs(variables.iter().map(|(name, folder)| (name, dir.path().join(folder))));
        let report = String::from_utf8(copy.output().unwrap().stdout).unwrap();
        assert!(report.contains("ok. 1 passed"), "{variables:?}: {report}");
    }
}

#[test]
fn what_hadoop_would_fetch_is_refused_and_not_skipped() {
    let body = "<xi:include href='jar:file:/a.jar!/a.xml'><xi:fallback/></xi:include>";
    assert_refused(Case::new("a URL").core(body), "only files can be included");
    let external = with_entities("<!ENTITY e SYSTEM 'a.xml'>", "&e;").bytes("a.xml", set("k", "1"));
    assert_refused(external, "external entities");
}

#[test]
fn includes_are_bounded() {
    assert_refused(Case::new("a loop").core(&include("core-site.xml")), "DIR/core-site.xml includes itself");
    let disguised =
        Case::new("a loop under another name").core(&include("a.xml")).file("a.xml", &include("b/../a.xml"));
    assert_refused(disguised.bytes("b/c", ""), "includes itself");
    let fan = Case::new("a fan").core(&include("a.xml").repeat(20)).file("a.xml", &include("b.xml").repeat(20));
    assert_refused(fan.file("b.xml", ""), "includes exceed the limit of 256");
    let chain = (0..20).fold(Case::new("a chain").core(&include("0")), |case, link| {
        case.file(link.to_string().leak(), &include(&(link + 1).to_string()))
    });
    assert_refused(chain, "includes nest past the limit of 16");
}

#[test]
fn sizes_are_bounded() {
    assert_refused(Case::new("long").core(&" ".repeat(8 << 20)), "exceed the limit of 8388608 bytes");
    assert_refused(Case::new("deep").core(&"<a>".repeat(1000)), "elements nest past the limit of 128");
    let growing = set("k", "${a}${a}${a}") + &set("a", &"${b}".repeat(9)) + &set("b", &"x".repeat(200_000));
    assert_refused(Case::new("growing").core(&growing), "k: its variables expand past the limit of 1048576 bytes");
}

#[test]
fn entities_are_bounded() {
    let level = |level| format!("<!ENTITY e{level} '{}'>", format!("&e{};", level - 1).repeat(10));
    for seed in ["ha", ""] {
        let laughs = format!("<!ENTITY e0 '{seed}'>{}", (1..10).map(level).collect::<String>());
        assert_refused(with_entities(&laughs, &set("k", "&e9;")), "DIR/core-site.xml:");
    }
}
