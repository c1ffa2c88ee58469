//! Java's regular expressions, by translation of what the `fancy-regex` crate spells or reads otherwise.

use fancy_regex::{Captures, Expr, Regex};

/// The names that Java takes in `\p{…}` for classes of ASCII.
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

#[derive(Clone, Debug)]
pub(super) struct JavaRegex(Regex);

impl JavaRegex {
    pub(super) fn new(pattern: &str) -> Result<Self, String> {
        Self::compile(&translate(pattern))
    }

    /// One that must match all of a text, as in `Matcher.matches`.
    pub(super) fn whole(pattern: &str) -> Result<Self, String> {
        Self::compile(&format!("^(?:{})$", translate(pattern)))
    }

    fn compile(translated: &str) -> Result<Self, String> {
        let tree = Expr::parse_tree(translated).map_err(|error| error.to_string())?;
        if tree.expr.has_descendant_or_self(is_unknown_to_java) {
            return Err(r"Java's regular expressions have no recursion, conditions, verbs, `(?~…)` or `\K`".into());
        }
        Regex::new(translated).map(Self).map_err(|error| error.to_string())
    }

    pub(super) fn is_match(&self, text: &str) -> Result<bool, String> {
        self.0.is_match(text).map_err(|error| error.to_string())
    }

    /// `Matcher.replaceFirst`, or `replaceAll`. Unlike the crate, Java takes an empty match right after another match.
    pub(super) fn replace(&self, text: &str, replacement: &str, all: bool) -> Result<String, String> {
        let (mut replaced, mut copied, mut from) = (String::new(), 0, 0);
        while let Some(groups) = self.0.captures_from_pos(text, from).map_err(|error| error.to_string())? {
            let found = groups.get(0).expect("group 0 is the match");
            replaced += &text[copied..found.start()];
            self.expand(replacement, &groups, &mut replaced)?;
            (copied, from) = (found.end(), found.end());
            if found.range().is_empty() {
                from += text[from..].chars().next().map_or(1, char::len_utf8);
            }
            if !all || from > text.len() {
                break;
            }
        }
        Ok(replaced + &text[copied..])
    }

    /// Appends `replacement`, in which `\` escapes a character, and `$1` and `${name}` stand for groups.
    fn expand(&self, replacement: &str, groups: &Captures<'_, str>, output: &mut String) -> Result<(), String> {
        let malformed = || format!("the replacement {replacement} ends in a backslash, or has a $ that names no group");
        let mut rest = replacement.chars();
        while let Some(character) = rest.next() {
            match character {
                '\\' => output.push(rest.next().ok_or_else(malformed)?),
                '$' => {
                    let (index, after) = self.group_at(rest.as_str()).ok_or_else(malformed)?;
                    output.extend(groups.get(index).map(|group| group.as_str()));
                    rest = after.chars();
                }
                _ => output.push(character),
            }
        }
        Ok(())
    }

    /// The group that `text` names first, and the rest of `text`. Digits count for as long as they name a group.
    fn group_at<'a>(&self, text: &'a str) -> Option<(usize, &'a str)> {
        if let Some(named) = text.strip_prefix('{') {
            let (name, rest) = named.split_once('}')?;
            return Some((self.0.capture_names().position(|known| known == Some(name))?, rest));
        }
        let lengths = 1..=text.bytes().take_while(u8::is_ascii_digit).count();
        let numbers = lengths.map_while(|length| Some((text[..length].parse().ok()?, &text[length..])));
        numbers.take_while(|(index, _)| *index < self.0.captures_len()).last()
    }
}

/// What the crate takes from Perl and Ruby, and Java refuses. Some of it does harm: a few recursive calls take
/// gigabytes to compile, and `\K` can start a match before the end of the last one.
fn is_unknown_to_java(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::SubroutineCall(_)
            | Expr::BackrefWithRelativeRecursionLevel { .. }
            | Expr::DefineGroup { .. }
            | Expr::Conditional { .. }
            | Expr::BackrefExistsCondition { .. }
            | Expr::BacktrackingControlVerb(_)
            | Expr::Absent(_)
            | Expr::KeepOut
    )
}

fn translate(pattern: &str) -> String {
    let literal = |character: char| format!(r"\x{{{:x}}}", u32::from(character));
    let (mut translated, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        if character != '\\' {
            // Java has no `[:alpha:]`, and reads that as the characters that it is made of.
            let opens_posix_class = character == ':' && translated.ends_with('[');
            if opens_posix_class {
                translated += "[:]"
            } else {
                translated.push(character)
            }
            continue;
        }
        let (escape, after) = (rest.next(), rest.as_str());
        translated += &match escape {
            Some('Q') => {
                let (quoted, after) = after.split_once(r"\E").unwrap_or((after, ""));
                rest = after.chars();
                quoted.chars().map(literal).collect()
            }
            Some(letter @ ('p' | 'P')) => match after.strip_prefix('{').and_then(|text| text.split_once('}')) {
                Some((name, after)) if POSIX_CLASSES.contains(&name) => {
                    rest = after.chars();
                    ascii_class(letter, name)
                }
                _ => format!(r"\{letter}"),
            },
            Some(letter @ ('d' | 'D')) => ascii_class(letter, "digit"),
            Some(letter @ ('h' | 'H')) => ascii_class(letter, "blank"),
            Some(letter @ ('s' | 'S')) => ascii_class(letter, "space"),
            Some(letter @ ('w' | 'W')) => ascii_class(letter, "word"),
            Some(other) if other.is_ascii_alphanumeric() => format!(r"\{other}"),
            Some(other) => literal(other),
            None => r"\".into(),
        };
    }
    translated
}

/// An escape in upper case stands for all that is not in the class.
fn ascii_class(escape: char, name: &str) -> String {
    format!("[[:{}{}:]]", if escape.is_ascii_uppercase() { "^" } else { "" }, name.to_ascii_lowercase())
}
