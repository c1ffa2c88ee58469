//! The command line itself.

use crate::services::math;
use crate::*;

#[tokio::test]
async fn it_knows_its_version() {
    assert_eq!(hrpc(&["--version"]).await.text(), format!("hrpc {}\n", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn each_help_has_examples_and_the_manual_has_each_flag() {
    let manual = include_str!("../../../docs/cli.md");
    for words in [&[][..], &["probe"], &["list"], &["call"], &["import"], &["completions"]] {
        let help = hrpc(&[words, &["--help"]].concat()).await.text();
        assert!(help.contains("Examples:\n"), "{help}");
        for flag in help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next()) {
            assert!(manual.contains(&format!("`--{flag}")), "--{flag}");
        }
    }
}

#[tokio::test]
async fn each_shell_has_completions() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert!(hrpc(&["completions", shell]).await.text().contains("token-file"), "{shell}");
    }
}

#[tokio::test]
async fn a_mistake_is_exit_code_two() {
    let server = Running::start(math()).await;
    for (words, cause) in [
        (&["add"][..], "such as Math.add"),
        (&["Math.add", "--timeout", "0"], "above zero"),
        (&["Math.add", "--timeout", "soon"], "above zero"),
        (&["Math.add", "--timeout", "1e19"], "too long"),
        (&["Math.add", "--dialect", "v5"], "hbase-0.90"),
        (&["Math.add", "--allow-simple"], "--token-file"),
        (&["Math.add", "--metadata", "key"], "no `=`"),
    ] {
        server.call(words).await.fails(USAGE, cause);
        let error = server.call(&[words, &["--json"]].concat()).await.error(USAGE);
        assert!(error["kind"] == "usage" && error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    hrpc(&["probe", "no-port"]).await.fails(USAGE, "it has no port");
    hrpc(&["probe", "127.0.0.1:1,no-port"]).await.fails(USAGE, "\"no-port\": it has no port");
    for nameservice in ["prod", "hdfs://prod/data"] {
        hrpc(&["call", nameservice, "Math.add"]).await.fails(USAGE, "nameservice, `hrpc call --hadoop-conf DIR`");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_a_failure_and_a_reader_that_has_left_is_not() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for (stdout, code) in [(Stdio::from(std::fs::File::create("/dev/full").unwrap()), RESULT), (writer.into(), 0)] {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_hrpc"));
        let status = command.args(["completions", "bash"]).stdout(stdout).stderr(Stdio::null()).status().await;
        assert_eq!(status.unwrap().code(), Some(code));
    }
}
