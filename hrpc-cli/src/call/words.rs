//! The arguments as they were typed, and the files that stand for some.

use std::io::{read_to_string, stdin};
use std::{fs, io};

use hrpc::{Error, Result};
use serde_json::Value;

use crate::failure::usage;
use crate::list::Method;

/// Replaces each `@FILE` with that file's text.
pub(super) fn read(typed: &[String]) -> Result<Vec<String>> {
    if typed.iter().filter(|word| *word == "@-").count() > 1 {
        return Err(usage("only one argument can come from standard input"));
    }
    let contents = |word: &str, text: io::Result<String>| match text {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()),
        Err(error) => Err(usage(format_args!("cannot read {word}: {error}"))),
    };
    let read = |word: &String| match word.strip_prefix('@') {
        None => Ok(word.clone()),
        Some("-") => contents(word, read_to_string(stdin())),
        Some(path) => contents(word, fs::read_to_string(path)),
    };
    typed.iter().map(read).collect()
}

/// Quotes each number or boolean that is given for a string parameter of `method`.
pub(super) fn quote_strings(words: &[String], method: Option<&Method>) -> Vec<String> {
    let is_string = |name: &str| {
        let name = name.strip_prefix("Option<").and_then(|rest| rest.strip_suffix('>')).unwrap_or(name);
        ["String", "Box<str>", "Arc<str>", "Cow<str>", "Cow<'_, str>", "PathBuf", "char"].contains(&name)
    };
    let quote = |(index, word): (usize, &String)| {
        let parameter = method.and_then(|method| method.parameters.get(index));
        let is_quoted = parameter.is_some_and(|parameter| is_string(&parameter.r#type))
            && matches!(serde_json::from_str(word), Ok(Value::Number(_) | Value::Bool(_)));
        if is_quoted { Value::from(&**word).to_string() } else { word.clone() }
    };
    words.iter().enumerate().map(quote).collect()
}

/// Says which argument an error is about.
pub(super) fn at(index: usize) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("argument {}", index + 1))
}
