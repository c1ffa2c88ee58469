//! What these rules give is compared with Hadoop's own in the tests against Java.

use hrpc::security::NameRules;

use crate::assert_fails;

fn short(rules: &str, principal: &str) -> hrpc::Result<String> {
    rules.parse::<NameRules>()?.short_name(principal, Some("EXAMPLE.COM"))
}

#[test]
fn the_first_rule_that_applies_wins() {
    let rules =
        "\u{feff}\r\n  RULE:[2:$1@$0](nn@.*)s/.*/hdfs/\r\n\r\n  RULE:[1:$1@$0](.*@AD)s/@.*///L\r\n  DEFAULT\r\n";
    for (principal, name) in [("nn/h@EXAMPLE.COM", "hdfs"), ("Bob@AD", "bob"), ("dn/h@EXAMPLE.COM", "dn"), ("x", "x")] {
        assert_eq!(short(rules, principal).unwrap(), name);
    }
}

#[test]
fn a_principal_that_no_rule_makes_a_plain_name_of_is_refused() {
    assert_fails(short("DEFAULT", "root@OTHER.COM"), "no auth_to_local rule applies to root@OTHER.COM");
    assert_fails(short("RULE:[1:$1@$0]", "bob@AD"), "no user name");
    assert_fails(short("RULE:[1:$1]s/bob//", "bob@AD"), "no user name");
    for odd in ["", "@EXAMPLE.COM", "a/b/c@EXAMPLE.COM", r"root\/x@EXAMPLE.COM", r"root\@EXAMPLE.COM@OTHER.COM"] {
        assert_fails(short("DEFAULT", odd), "not of the form");
    }
}

#[test]
fn regular_expressions_are_javas() {
    let cloudera = r"RULE:[1:$1@$0](.*@\QAD.EXAMPLE\E$)s/@\QAD.EXAMPLE\E$//";
    assert_eq!(short(cloudera, "alice@AD.EXAMPLE").unwrap(), "alice");
    assert_fails(short(cloudera, "alice@ADxEXAMPLE"), "no auth_to_local rule applies");
    assert_eq!(short(r"RULE:[1:$1](\p{Alpha}++)s/(?<=a)(?<next>.)/_${next}/", "alice@AD").unwrap(), "a_lice");
    assert_fails(short("RULE:[1:$1]s/a/$1/", "alice@AD"), "has a $ that names no group");
}

#[test]
fn syntax_that_java_refuses_is_refused() {
    let recursive = [r"|a\g0\g0\g0", r"(a)\g<1>", "(?<n>a)(?P>n)", r"(a)\k<1+0>"];
    let others = [r"(?<=\Ka)", "(a)?(?(1)b|c)", "(a)(?(1))", "(?(DEFINE)(a))", "a(*FAIL)", "(?~a)"];
    for pattern in recursive.into_iter().chain(others) {
        assert_fails(short(&format!("RULE:[1:$1]s/{pattern}/x/g"), "aa@AD"), "Java's regular expressions have no");
    }
    assert_fails(short(r"RULE:[1:$1](|a\g0\g0\g0)", "aa@AD"), "have no recursion");
    assert_eq!(short(r"RULE:[1:$1]s/\Q\g0\E|(?>a)/x/", "aa@AD").unwrap(), "xa");
}

#[test]
fn a_bad_rule_is_quoted() {
    assert_fails(short("DEFAULT\nrule:[1:$1]\nDEFAULT", "x"), "at `rule:[1:$1]`: expected DEFAULT or RULE");
    assert_fails(short("RULE:[1:$2]", "x"), "there is no part $2");
    assert_fails(short("RULE:[1:$1](a[)", "x"), "at `RULE:[1:$1](a[)`");
}
