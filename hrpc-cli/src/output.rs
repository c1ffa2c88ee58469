//! Standard output, and JSON that cannot act on a terminal.

use std::io::{self, Write};
use std::process::ExitCode;

use hrpc::Error;
use hrpc_core::printable::acts_on_display;
use serde::Serialize;
use serde_json::Value;

use crate::failure;

/// A value that a server sent.
#[derive(Debug)]
pub(crate) enum Printed {
    Value(Value),
    /// JSON on one line, which a `Value` would not keep exactly.
    Text(String),
    /// The items of a stream, which have been printed as they came.
    Nothing,
}

impl Printed {
    /// An object of `entries`.
    pub(crate) fn object<'a>(entries: impl IntoIterator<Item = (&'a str, &'a Self)>) -> Self {
        let entry = |(key, value): (&str, &Self)| format!("{}:{}", Value::from(key), value.line().trim_end());
        Self::Text(format!("{{{}}}", Vec::from_iter(entries.into_iter().map(entry)).join(",")))
    }

    pub(crate) fn line(&self) -> String {
        match self {
            Self::Value(value) => json_line(value),
            Self::Text(text) => harmless(Ok(text.clone())),
            Self::Nothing => String::new(),
        }
    }

    pub(crate) fn indented(&self) -> String {
        if let Self::Value(value) = self { json_indented(value) } else { self.line() }
    }
}

impl From<Value> for Printed {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

pub(crate) fn print(text: &str, json: bool) -> ExitCode {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` has all that it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let error = Error::invalid_data(format_args!("cannot print the result: {error}"));
            failure::report(&error.with_may_have_run(true), json)
        }
        _ => ExitCode::SUCCESS,
    }
}

pub(crate) fn json_line(value: &impl Serialize) -> String {
    harmless(serde_json::to_string(value))
}

pub(crate) fn json_indented(value: &impl Serialize) -> String {
    harmless(serde_json::to_string_pretty(value))
}

/// JSON itself escapes only the controls below a space. The others can only be inside strings.
fn harmless(json: serde_json::Result<String>) -> String {
    let json = json.expect("every key is a string");
    let mut text = String::with_capacity(json.len() + 1);
    for character in json.chars().chain(['\n']) {
        if character > ' ' && acts_on_display(character) {
            text.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            text.push(character);
        }
    }
    text
}
