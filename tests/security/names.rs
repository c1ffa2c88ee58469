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
fn a_bad_rule_is_quoted() {
    assert_fails(short("DEFAULT\nrule:[1:$1]\nDEFAULT", "x"), "at `rule:[1:$1]`: expected DEFAULT or RULE");
    assert_fails(short("RULE:[1:$2]", "x"), "there is no part $2");
    assert_fails(short("RULE:[1:$1](a[)", "x"), "at `RULE:[1:$1](a[)`");
}
