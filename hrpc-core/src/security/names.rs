//! From Kerberos principals to user names.

use std::str::FromStr;
use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};

use super::java_regex::JavaRegex;
use super::unauthorized;
use crate::{Error, ErrorKind, Result};

/// Rules that turn a principal into a user name: Hadoop's `hadoop.security.auth_to_local`.
///
/// They are parsed from Hadoop's syntax, and the first that applies wins. `DEFAULT` takes the first part of a
/// principal of the default realm. `RULE:[n:format](regex)s/from/to/g/L` is for principals of `n` parts: it fills
/// the format (`$0` is the realm, `$1` and `$2` are the parts), requires the regex to match all of that, substitutes,
/// and lower-cases for `L`. Everything after `]` is optional. Regular expressions are Java's.
///
/// A principal that no rule turns into a name without `/` and `@` is refused, except under [`mit`](Self::mit).
#[derive(Clone, Debug)]
pub struct NameRules {
    rules: Vec<Rule>,
    is_mit: bool,
}

#[derive(Clone, Debug)]
struct Rule {
    /// `None` is `DEFAULT`.
    pattern: Option<Pattern>,
    lowercase: bool,
}

#[derive(Clone, Debug)]
struct Pattern {
    parts: usize,
    format: String,
    filter: Option<JavaRegex>,
    /// What to replace, with what, and whether every time.
    substitution: Option<(JavaRegex, String, bool)>,
}

static RULE: LazyLock<Regex> = LazyLock::new(|| {
    fixed(
        r"(?x)^(?: DEFAULT
          | RULE:\[(?<parts>\d+):(?<format>[^\]]*)\] (?:\((?<filter>[^)]*)\))?
            (?:s/(?<from>[^/]*)/(?<to>[^/]*)/(?<all>g)?)?
        ) /? (?<lowercase>L)? \s*",
    )
});
/// In a format: a reference to a part.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| fixed(r"\$(\d*)"));

impl NameRules {
    /// These rules under Hadoop's `hadoop.security.auth_to_local.mechanism` of `mit`: a user's name may have `/` and
    /// `@`, and a principal to which no rule applies is its own name.
    #[must_use]
    pub fn mit(self) -> Self {
        Self { is_mit: true, ..self }
    }

    /// The user name of `principal`. A name with neither host nor realm is already one.
    pub fn short_name(&self, principal: &str, default_realm: Option<&str>) -> Result<String> {
        let (name, realm) = principal.split_once('@').unwrap_or((principal, ""));
        let parts: Vec<_> = [realm].into_iter().chain(name.split('/')).collect();
        // A backslash escapes a separator, so such a principal's parts are not what they seem.
        if parts.len() > 3 || parts[1].is_empty() || realm.contains('@') || (name != principal && name.contains('\\')) {
            return Err(unauthorized(format_args!("{principal:?} is not of the form name/host@REALM")));
        }
        if parts[1] == principal {
            return Ok(principal.to_owned());
        }
        let applied = self.rules.iter().find_map(|rule| rule.apply(&parts, default_realm).transpose()).transpose();
        match applied.map_err(|fault| unauthorized(format_args!("auth_to_local fails on {principal}: {fault}")))? {
            Some(short) if short.is_empty() || (short.contains(['/', '@']) && !self.is_mit) => {
                Err(unauthorized(format_args!("auth_to_local turns {principal} into {short:?}, which is no user name")))
            }
            Some(short) => Ok(short),
            None if self.is_mit => Ok(principal.to_owned()),
            None => Err(unauthorized(format_args!("no auth_to_local rule applies to {principal}"))),
        }
    }

    /// The user name of `principal` where the default realm is not known, and may well be its own.
    #[doc(hidden)]
    pub fn short_name_in_own_realm(&self, principal: &str) -> Result<String> {
        self.short_name(principal, principal.split_once('@').map(|(_, realm)| realm))
    }
}

impl Default for NameRules {
    /// The one rule `DEFAULT`.
    fn default() -> Self {
        Self { rules: vec![Rule { pattern: None, lowercase: false }], is_mit: false }
    }
}

impl FromStr for NameRules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut rest = text.trim_start_matches('\u{feff}').trim_start();
        let mut rules = Vec::new();
        while !rest.is_empty() {
            let invalid = |fault: &str| {
                let line = rest.lines().next().unwrap_or_default();
                Error::of(ErrorKind::Config, format_args!("invalid auth_to_local rule at `{line}`: {fault}"))
            };
            let found =
                RULE.captures(rest).ok().flatten().ok_or_else(|| invalid("expected DEFAULT or RULE:[n:format]"))?;
            let pattern = found.name("parts").map(|_| Pattern::new(&found)).transpose();
            let pattern = pattern.map_err(|fault| invalid(&fault))?;
            rules.push(Rule { pattern, lowercase: found.name("lowercase").is_some() });
            rest = &rest[found[0].len()..];
        }
        Ok(Self { rules, is_mit: false })
    }
}

impl Rule {
    fn apply(&self, parts: &[&str], default_realm: Option<&str>) -> Result<Option<String>, String> {
        let Some(pattern) = &self.pattern else {
            // Hadoop ignores an `L` after `DEFAULT`.
            return Ok((Some(parts[0]) == default_realm).then(|| parts[1].to_owned()));
        };
        Ok(pattern.apply(parts)?.map(|name| if self.lowercase { name.to_lowercase() } else { name }))
    }
}

impl Pattern {
    fn new(rule: &Captures<'_, str>) -> Result<Self, String> {
        let parts = rule["parts"].parse().map_err(|_| format!("no principal has {} parts", &rule["parts"]))?;
        let mut parameters = PARAMETER.captures_iter(&rule["format"]).flatten();
        if let Some(bad) = parameters.find(|it| !it[1].parse().is_ok_and(|n: usize| n <= parts)) {
            return Err(format!("there is no part {}", &bad[0]));
        }
        let filter = rule.name("filter").map(|filter| JavaRegex::whole(filter.as_str())).transpose()?;
        let from = rule.name("from").map(|from| JavaRegex::new(from.as_str())).transpose()?;
        let substitution = from.map(|from| (from, rule["to"].to_owned(), rule.name("all").is_some()));
        Ok(Self { parts, format: rule["format"].to_owned(), filter, substitution })
    }

    fn apply(&self, parts: &[&str]) -> Result<Option<String>, String> {
        if parts.len() - 1 != self.parts {
            return Ok(None);
        }
        let part = |found: &Captures<'_, str>| found[1].parse().map_or("", |index: usize| parts[index]);
        let name = PARAMETER.replace_all(&self.format, part);
        if let Some(filter) = &self.filter
            && !filter.is_match(&name)?
        {
            return Ok(None);
        }
        match &self.substitution {
            Some((from, to, all)) => from.replace(&name, to, *all).map(Some),
            None => Ok(Some(name.into_owned())),
        }
    }
}

fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern is valid")
}
