//! Java's four string encodings.
//!
//! | Java | Length | Above U+FFFF | NUL |
//! |---|---|---|---|
//! | `Text` | vint | 4 bytes | `00` |
//! | `WritableUtils.writeString` | i32, or -1 for null | 4 bytes | `00` |
//! | `UTF8` | u16 | two surrogates of 3 bytes | `C0 80` in 0.20, later `00` |
//! | `DataOutput.writeUTF` | u16 | two surrogates of 3 bytes | `C0 80` |

use std::borrow::Cow;

use super::lists::{Count, non_negative};
use super::spelling;
use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result};

/// Where Java's `UTF8` cuts a string, so that even at 3 bytes a unit its length fits 16 bits.
const UTF8_UNITS: usize = 0xffff / 3;

impl Reader {
    /// Reads as `Text.readString`.
    pub fn read_text(&mut self) -> Result<String> {
        let length = self.read_count(Count::VInt)?;
        standard(self.read_slice(length)?)
    }

    /// Reads as `WritableUtils.readString`, which has a null.
    pub fn read_string(&mut self) -> Result<Option<String>> {
        match self.read_i32()? {
            -1 => Ok(None),
            length => standard(self.read_slice(non_negative(length)?)?).map(Some),
        }
    }

    /// Reads as `UTF8.readString`. Half a surrogate pair is an error, as no Rust string can hold it.
    pub fn read_utf8(&mut self) -> Result<String> {
        let length = self.read_u16()?;
        from_java_units(self.read_slice(length.into())?)
    }

    /// Reads as `DataInput.readUTF`. Half a surrogate pair is an error.
    pub fn read_java_utf(&mut self) -> Result<String> {
        self.read_utf8()
    }
}

impl Writer {
    /// Writes as `Text.writeString`.
    pub fn write_text(&mut self, text: &str) -> Result<()> {
        self.write_counted_bytes(Count::VInt, text.as_bytes())
    }

    /// Writes as `WritableUtils.writeString`, which has a null.
    pub fn write_string(&mut self, text: Option<&str>) -> Result<()> {
        match text {
            Some(text) => return self.write_counted_bytes(Count::I32, text.as_bytes()),
            None => self.write_i32(-1),
        }
        Ok(())
    }

    /// Writes as `UTF8.writeString`. Over 21,845 UTF-16 units is an error, where Java cuts the string.
    pub fn write_utf8(&mut self, text: &str) -> Result<()> {
        if text.len() > UTF8_UNITS
            && let units = text.encode_utf16().count()
            && units > UTF8_UNITS
        {
            let message = format_args!(
                "a string of {units} UTF-16 units is over Java's limit of {UTF8_UNITS}; send it as a `Text`"
            );
            return Err(Error::of(ErrorKind::Limit, message));
        }
        self.write_java_units(text, spelling::escapes_nul(self))
    }

    /// Writes as `DataOutput.writeUTF`. Over 65,535 bytes is an error.
    pub fn write_java_utf(&mut self, text: &str) -> Result<()> {
        self.write_java_units(text, true)
    }

    fn write_java_units(&mut self, text: &str, escape_nul: bool) -> Result<()> {
        let bytes = to_java_units(text, escape_nul);
        let length = u16::try_from(bytes.len()).map_err(|_| {
            let message = format_args!("a string of {} bytes is over writeUTF's limit of {}", bytes.len(), u16::MAX);
            Error::of(ErrorKind::Limit, message)
        })?;
        self.write_u16(length);
        self.write_bytes(&bytes);
        Ok(())
    }
}

fn standard(bytes: &[u8]) -> Result<String> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|error| malformed(error.valid_up_to()))
}

pub(crate) fn to_java_units(text: &str, escape_nul: bool) -> Cow<'_, [u8]> {
    if !text.bytes().any(|byte| byte >= 0xf0 || (escape_nul && byte == 0)) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len() * 2);
    for unit in text.encode_utf16() {
        let continuation = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            0..0x80 if unit != 0 || !escape_nul => bytes.push(unit as u8),
            0..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(6), continuation(0)]),
        }
    }
    bytes.into()
}

/// Takes standard UTF-8 too, as Hadoop 1 does.
pub(crate) fn from_java_units(bytes: &[u8]) -> Result<String> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Ok(text.to_owned());
    }
    let mut text = String::with_capacity(bytes.len());
    let mut rest = bytes;
    while let Some(chunk) = rest.utf8_chunks().next() {
        text.push_str(chunk.valid());
        rest = &rest[chunk.valid().len()..];
        let (character, size) = match *rest {
            [] => break,
            [0xc0, 0x80, ..] => (Some('\0'), 2),
            [0xed, a @ 0xa0..=0xaf, b @ 0x80..=0xbf, 0xed, c @ 0xb0..=0xbf, d @ 0x80..=0xbf, ..] => {
                let ten_bits = |high: u8, low: u8| u32::from(high & 0x0f) << 6 | u32::from(low & 0x3f);
                (char::from_u32(0x1_0000 + (ten_bits(a, b) << 10 | ten_bits(c, d))), 6)
            }
            _ => (None, 0),
        };
        text.push(character.ok_or_else(|| malformed(bytes.len() - rest.len()))?);
        rest = &rest[size..];
    }
    Ok(text)
}

fn malformed(offset: usize) -> Error {
    Error::invalid_data(format_args!("a string is not valid Unicode at byte {offset}"))
}
