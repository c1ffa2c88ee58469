//! What is generated, and what is refused. `tests/generated` compiles the output and calls through it.

use std::fs;

use hrpc_build::Config;
use prost_reflect::DescriptorPool;
use tempfile::TempDir;

const STORED: &str = include_str!("../../tests/vectors/import/first.txt");
const MANUAL: &str = include_str!("../../docs/import.md");
const ECHO: &str = "package demo; message Text {} service Echo { rpc say(Text) returns (Text); }";

fn stored() -> Vec<u8> {
    hex::decode(String::from_iter(STORED.lines().filter(|line| !line.starts_with('#')))).unwrap()
}

/// The code without white space, or the error.
fn compile(config: Config, files: &[(&str, &[u8])]) -> Result<String, String> {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let compiled = config.out_dir(folder.path()).compile(files.iter().map(|(name, _)| folder.path().join(name)));
    compiled.map_err(|error| error.to_string().replace(folder.path().to_str().unwrap(), "DIR"))?;
    Ok(fs::read_to_string(folder.path().join("protocols.rs")).unwrap().split_whitespace().collect())
}

fn from_source(config: Config, source: &str) -> Result<String, String> {
    compile(config, &[("a.proto", source.as_bytes())])
}

#[track_caller]
fn assert_has(code: Result<String, String>, parts: &[&str]) {
    let code = code.unwrap();
    for part in parts {
        assert!(code.contains(&part.replace(' ', "")), "no {part} in {code}");
    }
}

#[track_caller]
fn assert_refused(code: Result<String, String>, why: &str) {
    let error = code.unwrap_err();
    assert!(error.contains(why), "{error}");
}

#[test]
fn the_stored_file_gives_names_versions_and_marks() {
    let parts = [
        r#"(version = 7, engine = protobuf, name = "demo.api.Files")] pub trait FileService"#,
        r#"(name = "stat", read_only)] async fn stat("#,
        r#"(name = "sync", idempotent)] async fn sync("#,
        r#"(name = "create", at_most_once)]"#,
        r#"(name = "append")]"#,
        r#"(name = "touch", idempotent)]"#,
        r#"(name = "getStats")] async fn get_stats("#,
        r#"(version = 1, engine = protobuf, name = "RowService")] pub trait RowService"#,
        r#"(name = "Get")] async fn get("#,
        "`demo.server.principal`",
        "`DEMO_TOKEN`",
    ];
    assert_has(compile(Config::new(), &[("first.fds", &stored())]), &parts);
}

#[test]
fn the_manual_specifies_the_stored_file() {
    let folder = TempDir::new().unwrap();
    let specification = MANUAL.split_once("```proto\n").unwrap().1.split_once("```").unwrap().0;
    fs::write(folder.path().join("options.proto"), specification).unwrap();
    let mut pool: DescriptorPool =
        protox::Compiler::new([folder.path()]).unwrap().open_file("options.proto").unwrap().descriptor_pool();
    pool.decode_file_descriptor_set(&stored()[..]).unwrap();

    let [files, rows] = ["demo.FileService", "base.pb.RowService"].map(|name| pool.get_service_by_name(name).unwrap());
    assert_eq!(
        files.options().to_string(),
        concat!(
            r#"[hrpc_options.protocol]{name:"demo.api.Files",version:7,dialect:"v9","#,
            r#"server_principal_keys:["demo.server.principal"],client_principal_key:"demo.client.principal","#,
            r#"token_kind:"DEMO_TOKEN"}"#
        )
    );
    assert_eq!(rows.options().to_string(), r#"[hrpc_options.protocol]{name:"RowService",dialect:"hbase-2"}"#);
    let marks = files.methods().take(4).map(|method| method.options().to_string().replace("[hrpc_options.marks]", ""));
    let sync = "{idempotent:true,read_only:true,active_only:true}";
    assert_eq!(Vec::from_iter(marks), ["{idempotent:true,read_only:true}", sync, "{at_most_once:true}", ""]);
}

#[test]
fn settings_replace_what_is_stored() {
    let config = (Config::new().name("FileService", "other.Files").version("demo.FileService", -2))
        .unmarked("FileService.stat")
        .idempotent("FileService.getStats")
        .read_only("demo.FileService.getStats")
        .trait_name("FileService", "Files")
        .cells("RowService");
    let parts = [
        r#"(version = -2, engine = protobuf, name = "other.Files")] pub trait Files {"#,
        r#"(name = "stat")]"#,
        r#"(name = "getStats", read_only)]"#,
        "request: ::hrpc::WithCells<Row>",
    ];
    assert_has(compile(config, &[("first.fds", &stored())]), &parts);
}

#[test]
fn only_leaves_other_services_and_their_files_out() {
    let code = compile(Config::new().only(["FileService"]), &[("first.fds", &stored())]).unwrap();
    assert_eq!(["FileService", "Owner", "Row", "Line"].map(|name| code.contains(name)), [true, true, false, false]);
}

#[test]
fn a_source_may_import_from_a_set_and_be_saved_on_windows() {
    let source =
        "\u{feff}syntax = \"proto2\";\r\nimport \"common.proto\";\r\nmessage Mine { optional demo.Owner a = 1; }\r\n";
    let code = compile(Config::new(), &[("mine.PROTO", source.as_bytes()), ("first.fds", &stored())]);
    assert_has(code, &["pub a: ::core::option::Option<demo::Owner>"]);
}

#[test]
fn a_name_that_fits_nothing_or_too_much_is_refused() {
    for (config, why) in [
        (Config::new().name("Eco", "a"), "no service is called Eco; there are [demo.Echo]"),
        (Config::new().only(["Eco"]), "no service is called Eco"),
        (Config::new().idempotent("Echo.Say"), "demo.Echo has no method Say; it has say"),
        (Config::new().idempotent("say"), "as Service.say"),
        (Config::new().trait_name("Echo", "my trait"), "is no name for the trait"),
        (Config::new().trait_name("Echo", "Text"), "needs the name Text, which is taken"),
    ] {
        assert_refused(from_source(config, ECHO), why);
    }
    let other = ECHO.replace("demo", "other");
    let files = [("a.proto", ECHO.as_bytes()), ("b.proto", other.as_bytes())];
    assert_refused(compile(Config::new().version("Echo", 2), &files), "several services are called Echo");
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    assert_refused(from_source(Config::new(), "message A {\n  optional B b = 1;\n}"), "a.proto:2:12: name 'B'");
    assert_refused(from_source(Config::new(), &format!("{ECHO} message EchoServer {{}}")), "`trait_name`");
    assert_refused(from_source(Config::new(), &ECHO.replace("(Text);", "(stream Text);")), "demo.Echo.say streams");
    assert_refused(compile(Config::new(), &[("a.fds", b"PK\x03\x04")]), "DIR/a.fds is no descriptor set");
    assert_refused(compile(Config::new(), &[("a.fds", b"")]), "it holds no file");
    let missing = Config::new().out_dir(".").compile(["absent.proto"]).unwrap_err();
    assert!(missing.to_string().starts_with("absent.proto: "), "{missing}");
}

#[test]
fn two_different_files_of_one_name_are_not_mixed() {
    let (first, mut changed) = (stored(), stored());
    let field = changed.windows(3).position(|bytes| bytes == b"key").unwrap();
    changed[field] = b'j';
    compile(Config::new(), &[("a.fds", &first), ("b.fds", &first)]).unwrap();
    let mixed = compile(Config::new(), &[("a.fds", &first), ("b.fds", &changed)]);
    assert_refused(mixed, "DIR/a.fds and DIR/b.fds have different files called rows.proto");
    assert_refused(
        compile(Config::new(), &[("a.fds", &first), ("rows.proto", ECHO.as_bytes())]),
        "DIR/rows.proto is hidden by another",
    );
}
