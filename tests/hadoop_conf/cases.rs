//! Folders of settings, and what Hadoop reads in them. The interop suite asks the real `Configuration` each question.

use std::fs;
use std::path::Path;
use std::time::Duration;

use Read::{Bool, Int, List, NameNodes, Seconds, Text};
use hrpc::HadoopConf;

pub(crate) const UNSET: &str = "(unset)";
pub(crate) const REFUSED: &str = "(refused)";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Read {
    Text,
    /// Answered with the items joined by `|`.
    List,
    Bool,
    Int,
    /// A time whose bare unit is the second, answered in nanoseconds.
    Seconds,
    /// The key is a URL, and the answer lists the servers that a client tries for it.
    NameNodes,
}

pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) files: Vec<(&'static str, Vec<u8>)>,
    pub(crate) answers: Vec<(Read, &'static str, &'static str)>,
}

impl Case {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, files: Vec::new(), answers: Vec::new() }
    }

    pub(crate) fn file(self, name: &'static str, body: &str) -> Self {
        self.bytes(name, document(body))
    }

    pub(crate) fn bytes(mut self, name: &'static str, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push((name, bytes.into()));
        self
    }

    pub(crate) fn core(self, body: &str) -> Self {
        self.file("core-site.xml", body)
    }

    fn hdfs(self, body: &str) -> Self {
        self.file("hdfs-site.xml", body)
    }

    fn text(self, key: &'static str, answer: &'static str) -> Self {
        self.reads(Text, key, answer)
    }

    fn reads(mut self, read: Read, key: &'static str, answer: &'static str) -> Self {
        self.answers.push((read, key, answer));
        self
    }

    pub(crate) fn write(&self, dir: &Path) {
        for (name, bytes) in &self.files {
            let file = dir.join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            match str::from_utf8(bytes) {
                Ok(text) => fs::write(file, text.replace("@DIR@", dir.to_str().unwrap())).unwrap(),
                Err(_) => fs::write(file, bytes).unwrap(),
            }
        }
    }
}

pub(crate) fn answer(dir: &Path, read: Read, key: &str) -> String {
    let answer = HadoopConf::from_dir(dir).and_then(|conf| {
        Ok(match read {
            Text => conf.get(key)?,
            List => Some(conf.get_list(key)?.join("|")),
            Bool => conf.get_bool(key)?.map(|value| value.to_string()),
            Int => conf.get_int(key)?.map(|value| value.to_string()),
            Seconds => conf.get_duration(key, Duration::from_secs(1))?.map(|value| value.as_nanos().to_string()),
            NameNodes => Some(conf.namenode(key)?.1.to_string().trim_matches(['[', ']']).into()),
        })
    });
    answer.map_or(REFUSED.into(), |value| value.unwrap_or(UNSET.into()))
}

pub(crate) fn document(body: &str) -> String {
    format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\n{body}</configuration>\n")
}

pub(crate) fn set(key: &str, value: &str) -> String {
    format!("<property><name>{key}</name><value>{value}</value></property>\n")
}

pub(crate) fn include(href: &str) -> String {
    format!("<xi:include href='{href}'/>\n")
}

pub(crate) fn all() -> Vec<Case> {
    [precedence(), variables(), includes(), values(), spellings(), namenodes()].into_iter().flatten().collect()
}

fn one(name: &'static str, read: Read, value: &str, answer: &'static str) -> Case {
    Case::new(name).core(&(set("k", value) + &set("x", "1") + &set("x1", "2"))).reads(read, "k", answer)
}

fn precedence() -> Vec<Case> {
    let marked = |key, value, flag| format!("<property><name>{key}</name>{value}<final>{flag}</final></property>");
    let later = ["a", "b", "c", "d"].map(|key| set(key, "2")).concat();
    vec![
        Case::new("later values win")
            .core(&(set("a", "1") + &set("b", "1") + &set("b", "3")))
            .hdfs(&set("a", "2"))
            .text("a", "2")
            .text("b", "3")
            .text("c", UNSET),
        Case::new("final holds, even without a value, and only if spelled exactly")
            .core(&[marked("a", "<value>1</value>", "true"), marked("b", "", "true")].concat())
            .hdfs(&[marked("c", "<value>1</value>", "TRUE"), marked("d", "<value>1</value>", " true "), later].concat())
            .text("a", "1")
            .text("b", UNSET)
            .text("c", "2")
            .text("d", "2"),
        Case::new("an empty value replaces nothing, but a blank one does")
            .core(&[set("a", "1"), set("b", "1"), set("a", ""), set("b", " ")].concat())
            .text("a", "1")
            .text("b", ""),
        Case::new("attributes stand for elements")
            .core(
                &("<property name='a' value='1' final='true'/><property name='b' value=''/>".to_owned()
                    + &set("a", "2")),
            )
            .text("a", "1")
            .text("b", ""),
        Case::new("old names are the same keys")
            .core(&[set("fs.defaultFS", "1"), set("fs.default.name", "2"), set("a", "${fs.default.name}")].concat())
            .hdfs(&set("dfs.federation.nameservices", "3"))
            .text("fs.defaultFS", "2")
            .text("a", "2")
            .text("dfs.nameservices", "3"),
        Case::new("keys are trimmed and keep their case").core(&set("\n  A\n", "1")).text(" A ", "1").text("a", UNSET),
        Case::new("one file is enough").hdfs(&set("a", "1")).text("a", "1"),
    ]
}

fn variables() -> Vec<Case> {
    vec![
        one("variables nest", Text, "${x}-${x${x}}", "1-2"),
        one("an unknown variable ends the expansion", Text, "${x}${nope}${x}", "1${nope}${x}"),
        one("not every dollar starts a variable", Text, "$x ${} ${ x} $${x} ${x", "$x ${} ${ x} $1 ${x"),
        one("a value that holds itself stays as written", Text, "${x}${k}", "${x}${k}"),
        one("nineteen substitutions", Text, &"${x}".repeat(19), "1111111111111111111"),
        one("twenty substitutions", Text, &"${x}".repeat(20), REFUSED),
        // Cargo sets these two for a test, the second one to nothing.
        one("the environment", Text, "${env.CARGO_PKG_LICENSE}", env!("CARGO_PKG_LICENSE")),
        one("defaults for an empty variable", Text, "${env.CARGO_PKG_AUTHORS:-a}${env.CARGO_PKG_AUTHORS-b}", "a"),
        one("defaults for a missing variable", Text, "${env.NO_SUCH:-a-b}${env.NO_SUCH-${x}}${env.NO_SUCH-}", "a-b1"),
        Case::new("a loop")
            .core(&(set("a", "${b}") + &set("b", "${a}") + &set("c", "1")))
            .text("a", REFUSED)
            .text("c", "1"),
        Case::new("a variable is looked up last, and is not trimmed")
            .core(&(set("a", "[${b}]") + &set("b", "1")))
            .hdfs(&set("b", " 2 "))
            .text("a", "[ 2 ]"),
    ]
}

fn includes() -> Vec<Case> {
    let with_fallback =
        |href| format!("<xi:include href='{href}'><xi:fallback>{}</xi:fallback></xi:include>", set("a", "9"));
    let including = |name, body: &str| Case::new(name).core(body).file("sub/a b.xml", &set("a", "1"));
    vec![
        including("an include stands where it is", &(set("a", "0") + &include("sub/a b.xml"))).text("a", "1"),
        including("later values beat an include", &(include("sub/a b.xml") + &set("a", "2"))).text("a", "2"),
        including("an absolute path", &include("@DIR@/sub/a b.xml")).text("a", "1"),
        including("a file URL", &include("file://@DIR@/sub/a%20b.xml")).text("a", "1"),
        including("a short file URL", &include("file:@DIR@/sub/a%20b.xml")).text("a", "1"),
        including("a fallback that is not needed", &with_fallback("sub/a b.xml")).text("a", "1"),
        including("a fallback that is needed", &with_fallback("missing.xml")).text("a", "9"),
        including("a missing include", &include("missing.xml")).text("a", REFUSED),
        including("a broken include", &with_fallback("broken.xml")).bytes("broken.xml", "<a>").text("a", REFUSED),
        including("nested includes start at the folder", &include("sub/next.xml"))
            .file("sub/next.xml", &include("sub/a b.xml"))
            .text("a", "1"),
        including("not at the file that names them", &include("sub/next.xml"))
            .file("sub/next.xml", &include("a b.xml"))
            .text("a", REFUSED),
        Case::new("a bare property").core(&include("p.xml")).bytes("p.xml", set("a", "1")).text("a", "1"),
    ]
}

fn values() -> Vec<Case> {
    vec![
        one("text is trimmed", Text, "\n\t a  b\u{a0} \n", "a  b\u{a0}"),
        one("a list", List, " a , b\n  c,,a,\n d e,", "a|b|c|d e"),
        one("a blank list", List, " ", ""),
        one("true", Bool, " True\n", "true"),
        one("false", Bool, "FALSE", "false"),
        one("a blank boolean", Bool, " ", UNSET),
        one("a number", Int, " +010 ", "10"),
        one("a hexadecimal number", Int, "-0X1f", "-31"),
        one("a fraction", Int, "1.5", REFUSED),
        one("a number that is too large", Int, "9223372036854775808", REFUSED),
        one("a bare time", Seconds, "2", "2000000000"),
        one("nanoseconds", Seconds, "2ns", "2"),
        one("microseconds", Seconds, "2us", "2000"),
        one("milliseconds", Seconds, " 2MS ", "2000000"),
        one("seconds", Seconds, "2s", "2000000000"),
        one("minutes", Seconds, "2m", "120000000000"),
        one("hours", Seconds, "2h", "7200000000000"),
        one("days", Seconds, "2d", "172800000000000"),
        one("ages", Seconds, "9223372036854775807d", "9223372036854775807"),
        one("a space before the unit", Seconds, "2 s", REFUSED),
        one("an unknown unit", Seconds, "2min", REFUSED),
    ]
}

fn spellings() -> Vec<Case> {
    let body = document(&set("k", "é\nb"));
    let declared = |encoding| format!("<?xml version='1.0' encoding='{encoding}'?>\n{body}");
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{}", declared("UTF-16")).encode_utf16().flat_map(order).collect();
    let latin1 = |text: String| text.chars().map(|character| character as u8).collect();
    let saved = |name, bytes: Vec<u8>, answer| Case::new(name).bytes("core-site.xml", bytes).text("k", answer);
    let encoded = |encoding, value: &[u8]| {
        let text = format!("<?xml version='1.0' encoding='{encoding}'?>{}", document(&set("k", "|")));
        text.as_bytes().split(|&byte| byte == b'|').collect::<Vec<_>>().join(value)
    };
    let with_entity =
        |entity| format!("<!DOCTYPE configuration [<!ENTITY e {entity}>]>{}", document(&set("k", "&e;!")));
    vec![
        saved("a byte order mark", format!("\u{feff}{}", declared("utf-8")).into(), "é\nb"),
        saved("CRLF", declared("UTF-8").replace('\n', "\r\n").into(), "é\nb"),
        saved("CR", declared("UTF-8").replace('\n', "\r").into(), "é\nb"),
        saved("UTF-16LE", utf16(u16::to_le_bytes), "é\nb"),
        saved("UTF-16BE", utf16(u16::to_be_bytes), "é\nb"),
        saved("Latin-1", latin1(declared("ISO-8859-1")), "é\nb"),
        saved("Latin-1 that claims to be UTF-8", latin1(declared("UTF-8")), REFUSED),
        saved("ASCII in windows-1252", encoded("windows-1252", b"a"), "a"),
        saved("windows-1252", encoded("Windows-1252", b"\x80\xe9"), "€é"),
        saved("Latin-9", encoded("ISO-8859-15", b"\xa4"), "€"),
        saved("Latin-2", encoded("ISO-8859-2", b"\xb3"), "ł"),
        saved("GBK", encoded("GBK", b"\xd6\xd0"), "中"),
        saved("GB2312", encoded("gb2312", b"\xd6\xd0"), "中"),
        saved("Shift_JIS", encoded("Shift_JIS", b"\x95\x5c"), "表"),
        saved("EUC-KR", encoded("EUC-KR", b"\xc7\xd1"), "한"),
        saved("an unknown encoding", encoded("runes", b"a"), REFUSED),
        saved("a style sheet", format!("<?xml-stylesheet href='configuration.xsl'?><!-- c -->{body}").into(), "é\nb"),
        saved("an entity", with_entity("'one'").into(), "one!"),
        saved("an empty file", Vec::new(), REFUSED),
        saved("a file that was cut short", body[..body.len() - 17].into(), REFUSED),
        saved("two roots", body.repeat(2).into(), REFUSED),
        one("markup in a value", Text, "a&amp;<!-- c --><![CDATA[<b>]]>&#x41;<i>c</i>", "a&<b>Ac"),
        one("a bare ampersand", Text, "a&b", REFUSED),
        Case::new("elements in any order")
            .core("<property><description>d</description><value>1</value><tag>t</tag><name>k</name></property>")
            .text("k", "1"),
    ]
}

fn namenodes() -> Vec<Case> {
    let provider = |host, class| {
        let class = format!("org.apache.hadoop.hdfs.server.namenode.ha.{class}");
        set(&format!("dfs.client.failover.proxy.provider.{host}"), &class)
    };
    let lake = |name, ids, more: &str| {
        let settings = [
            set("dfs.nameservices", "lake"),
            set("dfs.ha.namenodes.lake", ids),
            set("dfs.namenode.rpc-address.lake.a", "hdfs://localhost:1"),
            set("dfs.namenode.rpc-address.lake.b", "127.0.0.1:2"),
            set("dfs.client.failover.random.order", "false"),
            provider("lake", "ConfiguredFailoverProxyProvider"),
        ];
        Case::new(name).hdfs(&(settings.concat() + more))
    };
    let both = "localhost:1, 127.0.0.1:2";
    let virtual_ip = |class| {
        Case::new(class)
            .hdfs(&provider("localhost", class))
            .reads(NameNodes, "hdfs://localhost", "localhost:8020")
            .reads(NameNodes, "hdfs://localhost:9000/", "localhost:9000")
    };
    vec![
        lake("a nameservice takes only the default port", "a,b", "").reads(NameNodes, "hdfs://lake:8020", both).reads(
            NameNodes,
            "hdfs://lake:9000",
            REFUSED,
        ),
        lake("an empty port", "a,b", "").reads(NameNodes, "hdfs://lake:/", both).reads(
            NameNodes,
            "hdfs://localhost:/",
            "localhost:8020",
        ),
        lake("an id without an address", "a,retired,b", "").reads(NameNodes, "hdfs://lake", both),
        lake("only ids without addresses", "retired", "").reads(NameNodes, "hdfs://lake", REFUSED),
        lake("a NameNode's auxiliary ports", "a,b", &set("dfs.namenode.rpc-address.auxiliary-ports.lake.a", "7, 8"))
            .reads(NameNodes, "hdfs://lake", "localhost:7, 127.0.0.1:2"),
        lake("auxiliary ports for servers", "a,b", &set("dfs.namenode.rpc-address.auxiliary-ports", "7")).reads(
            NameNodes,
            "hdfs://lake",
            both,
        ),
        lake("a provider for no nameservice", "a,b", &provider("localhost", "ConfiguredFailoverProxyProvider")).reads(
            NameNodes,
            "hdfs://localhost:8020",
            REFUSED,
        ),
        virtual_ip("IPFailoverProxyProvider"),
        virtual_ip("RouterObserverReadProxyProvider"),
    ]
}
