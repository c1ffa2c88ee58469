//! The `json` engine. Values pass as text, since a `Value` would round a 128-bit integer.

use hrpc::engine::EngineKind;
use hrpc::writable::{Reader, Writer};
use hrpc::{Error, Result};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::streams::ItemCodec;
use super::{Codec, json, words};
use crate::output::Printed;

pub(super) struct Values(Vec<String>);

impl Values {
    pub(super) fn new(words: &[String]) -> Result<Self> {
        let text = |(index, word): (_, &String)| as_json(word).map_err(words::at(index));
        words.iter().enumerate().map(text).collect::<Result<_>>().map(Self)
    }
}

impl Codec for Values {
    const ENGINE: EngineKind = EngineKind::Json;
    type Output = Printed;

    fn write_arguments(&self, writer: &mut Writer) -> Result<()> {
        writer.write_bytes(format!("[{}]", self.0.join(",")).as_bytes());
        Ok(())
    }

    fn read_result(&self, reader: &mut Reader) -> Result<Printed> {
        let text = str::from_utf8(reader.read_slice(reader.unread().len())?).map_err(Error::invalid_data)?;
        serde_json::from_str::<IgnoredAny>(text).map_err(Error::invalid_data)?;
        // In valid JSON these can only be space between values.
        let text = text.replace(['\r', '\n', '\t'], "");
        let value = serde_json::from_str::<Value>(&text).ok();
        let is_exact = |value: &Value| serde_json::to_string(value).is_ok_and(|again| again == text);
        Ok(value.filter(is_exact).map_or(Printed::Text(text), Printed::Value))
    }
}

impl ItemCodec for Values {
    fn write_item(&self, line: &str, writer: &mut Writer) -> Result<()> {
        as_json(line).map(|text| writer.write_bytes(text.as_bytes()))
    }
}

fn as_json(word: &str) -> Result<String> {
    match serde_json::from_str::<IgnoredAny>(word) {
        Ok(_) => Ok(word.to_owned()),
        Err(_) => json::parse(word).map(|value| value.to_string()),
    }
}
