//! `engine = json`: values as `serde_json` writes them. The other serde engines come here for a caller that speaks JSON.
//!
//! ```text
//! arguments   an array by position, or an object by name
//! result      one value
//! ```

use std::borrow::Cow;
use std::ops::Range;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::de::SliceRead;

use super::guard::{Decoding, Encoding, Layout};
use super::serde_value;
use super::{Decode, Encode, Engine, EngineKind, Json};
use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Error, Result};

/// How many arguments a call may have beyond those of its method. It bounds the memory of an [`ArgumentList`].
const MOST_SURPLUS: usize = 64;

impl Engine for Json {
    const KIND: EngineKind = EngineKind::Json;

    /// Nothing is called after the last argument, so the array is kept closed at every step.
    fn begin_arguments(writer: &mut Writer, _count: usize) {
        writer.write_bytes(b"[]");
    }

    /// JSON has no count. An `ArgumentList` reads its arguments.
    fn argument_count(_: &mut Reader, declared: usize) -> Result<usize> {
        Ok(declared)
    }

    fn end_arguments(reader: &mut Reader, _surplus: usize) -> Result<()> {
        serde_value::end(reader, "the arguments")
    }

    fn end_result(reader: &mut Reader) -> Result<()> {
        serde_value::end(reader, "the result")
    }
}

impl<T: Serialize + ?Sized> Encode<Json> for T {
    fn encode(&self, writer: &mut Writer) -> Result<()> {
        write(self, writer)
    }

    fn encode_argument(&self, writer: &mut Writer) -> Result<()> {
        writer.buffer().pop();
        if writer.buffer().last() != Some(&b'[') {
            writer.write_u8(b',');
        }
        write(self, writer).map(|()| writer.write_u8(b']'))
    }
}

impl<T: DeserializeOwned + 'static> Decode<Json> for T {
    fn type_name() -> Cow<'static, str> {
        serde_value::short_name::<T>()
    }

    fn decode(reader: &mut Reader) -> Result<T> {
        read(reader)
    }

    fn missing() -> Option<T> {
        serde_value::none()
    }
}

pub(super) fn write<T: Serialize + ?Sized>(value: &T, writer: &mut Writer) -> Result<()> {
    let encoding = Encoding::new(writer, Layout::Json);
    encoding.write(value, &mut serde_json::Serializer::new(encoding.sink(writer)))
}

/// Reads all the rest of `reader` as one value.
pub(super) fn read<T: DeserializeOwned>(reader: &mut Reader) -> Result<T> {
    let decoding = Decoding::new(reader, Layout::Json);
    let input = reader.unread();
    let mut format = deserializer(input);
    let value = decoding
        .read(&mut format)
        .map_err(|fault| decoding.explain(fault, &mut deserializer(input)))
        .and_then(|value| format.end().map(|()| value).map_err(Error::invalid_data))
        .map_err(|error| serde_value::unreadable(error, std::any::type_name::<T>()))?;
    decoding.finish(reader, input.len())?;
    Ok(value)
}

/// The guard limits nesting.
fn deserializer(input: &[u8]) -> serde_json::Deserializer<SliceRead<'_>> {
    let mut format = serde_json::Deserializer::from_slice(input);
    format.disable_recursion_limit();
    format
}

/// Where each argument of a call lies in its JSON, so that they can be read in the order of the method's parameters.
pub(crate) struct ArgumentList {
    arguments: Vec<Argument>,
}

struct Argument {
    /// `None` in an array.
    name: Option<String>,
    place: Range<usize>,
    is_taken: bool,
}

impl ArgumentList {
    /// Finds the arguments in `input`, for a method that declares `declared`.
    pub(crate) fn find(input: &[u8], declared: usize) -> Result<Self> {
        let mut scanner = Scanner { input, at: if input.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 } };
        let is_object = scanner.skip(b'{');
        if !is_object && !scanner.skip(b'[') {
            return Err(Error::invalid_data("the arguments are not a JSON object or array"));
        }
        let mut arguments = Vec::<Argument>::with_capacity(declared);
        while !scanner.skip(if is_object { b'}' } else { b']' }) {
            if !arguments.is_empty() {
                scanner.expect(b',')?;
            }
            let name = is_object.then(|| scanner.key()).transpose()?;
            if let Some(name) = name.as_ref().filter(|_| arguments.iter().any(|earlier| earlier.name == name)) {
                return Err(Error::invalid_data(format_args!("argument `{name}` is given twice")));
            }
            if arguments.len() == declared + MOST_SURPLUS {
                let sent = arguments.len();
                return Err(Error::invalid_data(format_args!(
                    "the call has over {sent} arguments, and the method takes {declared}"
                )));
            }
            arguments.push(Argument { name, place: scanner.value::<IgnoredAny>()?.1, is_taken: false });
        }
        scanner.skip_space();
        if scanner.at < input.len() {
            return Err(scanner.malformed());
        }
        Ok(Self { arguments })
    }

    /// Where the argument for the next parameter, `name`, lies, if it was sent.
    pub(crate) fn take(&mut self, name: &str) -> Option<Range<usize>> {
        let fits = |it: &&mut Argument| !it.is_taken && it.name.as_deref().is_none_or(|given| given == name);
        let argument = self.arguments.iter_mut().find(fits)?;
        argument.is_taken = true;
        Some(argument.place.clone())
    }

    /// Adds the names that were sent to the `error` for one that was not, since one of them may be misspelt.
    pub(crate) fn explain_missing(&self, error: Error) -> Error {
        let names = Vec::from_iter(self.arguments.iter().filter_map(|argument| argument.name.as_deref()));
        if names.is_empty() {
            return error;
        }
        Error::invalid_data(format_args!("{error}; the call has `{}`", names.join("`, `")))
    }

    /// Refuses what no parameter took. As under the other engines, a newer caller's trailing `None` passes.
    pub(crate) fn end(&self, input: &[u8]) -> Result<()> {
        for (index, Argument { name, place, .. }) in self.arguments.iter().enumerate().filter(|(_, it)| !it.is_taken) {
            if let Some(name) = name {
                return Err(Error::invalid_data(format_args!("the method has no argument `{name}`")));
            }
            if input[place.clone()] != *b"null" {
                return Err(Error::invalid_data(format_args!("the method has no argument number {}", index + 1)));
            }
        }
        Ok(())
    }
}

/// Walks the outermost array or object. `serde_json` reads each key and value, but does not say where they lie.
struct Scanner<'a> {
    input: &'a [u8],
    at: usize,
}

impl Scanner<'_> {
    fn skip_space(&mut self) {
        self.at += self.input[self.at..].iter().take_while(|byte| b" \t\r\n".contains(byte)).count();
    }

    /// Moves past `mark`, if that is next.
    fn skip(&mut self, mark: u8) -> bool {
        self.skip_space();
        let is_next = self.input.get(self.at) == Some(&mark);
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, mark: u8) -> Result<()> {
        if self.skip(mark) { Ok(()) } else { Err(self.malformed()) }
    }

    fn key(&mut self) -> Result<String> {
        let (key, _) = self.value()?;
        self.expect(b':').map(|()| key)
    }

    fn value<T: DeserializeOwned>(&mut self) -> Result<(T, Range<usize>)> {
        self.skip_space();
        let mut values = serde_json::Deserializer::from_slice(&self.input[self.at..]).into_iter();
        let value = values.next().and_then(Result::ok).ok_or_else(|| self.malformed())?;
        let start = self.at;
        self.at += values.byte_offset();
        Ok((value, start..self.at))
    }

    /// Has `serde_json` read the whole, for a message with the right line and column.
    #[cold]
    fn malformed(&self) -> Error {
        let whole = self.input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.input);
        let cause = serde_json::from_slice::<IgnoredAny>(whole).err();
        let cause = cause.map_or_else(|| format!("the text at byte {} is not Unicode", self.at), |it| it.to_string());
        Error::invalid_data(format_args!("the arguments are not valid JSON: {cause}"))
    }
}
