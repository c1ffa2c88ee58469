//! Numbered fields in protobuf's wire encoding, for the headers of Native and V9.

use bytes::BufMut;

use crate::{Error, Result};

/// The fields of one message, in order. A reader passes over the numbers that it does not know.
#[derive(Clone, Debug)]
pub struct Fields<'a>(pub &'a [u8]);

/// The value of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    /// Wire type 0.
    Varint(u64),
    /// Wire type 2: bytes, text or a message.
    Delimited(&'a [u8]),
    /// Wire types 1 and 5.
    Fixed(&'a [u8]),
}

impl<'a> Fields<'a> {
    /// The number and value of the next field.
    pub fn next_field(&mut self) -> Result<Option<(u64, Field<'a>)>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = read_varint(&mut self.0)?;
        let field = match key & 7 {
            0 => Field::Varint(read_varint(&mut self.0)?),
            1 => Field::Fixed(read_exact(&mut self.0, 8)?),
            2 => Field::Delimited(read_delimited(&mut self.0)?),
            5 => Field::Fixed(read_exact(&mut self.0, 4)?),
            other => return Err(Error::dialect(format_args!("a field has the unknown wire type {other}"))),
        };
        Ok(Some((key >> 3, field)))
    }

    /// The value of field `number`: as in protobuf, the last of several.
    pub fn find(mut self, number: u64) -> Result<Option<Field<'a>>> {
        let mut found = None;
        while let Some((next, field)) = self.next_field()? {
            found = if next == number { Some(field) } else { found };
        }
        Ok(found)
    }
}

impl<'a> Field<'a> {
    /// Its value as an unsigned number.
    pub fn number(self) -> Result<u64> {
        match self {
            Self::Varint(number) => Ok(number),
            _ => Err(Error::dialect("a field that should be a number is not")),
        }
    }

    /// Its value as bytes.
    pub fn bytes(self) -> Result<&'a [u8]> {
        match self {
            Self::Delimited(bytes) => Ok(bytes),
            _ => Err(Error::dialect("a field that should have a length has none")),
        }
    }

    /// Its value as text.
    pub fn text(self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| Error::dialect("a field that should be text is not UTF-8"))
    }

    /// Its value as a message.
    pub fn fields(self) -> Result<Fields<'a>> {
        self.bytes().map(Fields)
    }
}

/// Takes an unsigned LEB128 number off the front of `bytes`.
#[inline]
pub fn read_varint(bytes: &mut &[u8]) -> Result<u64> {
    match bytes.split_first() {
        Some((&byte, rest)) if byte < 0x80 => {
            *bytes = rest;
            Ok(byte.into())
        }
        _ => read_long_varint(bytes),
    }
}

fn read_long_varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().enumerate().take(10) {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 && (index < 9 || byte <= 1) {
            *bytes = &bytes[index + 1..];
            return Ok(value);
        }
    }
    Err(Error::dialect("a varint is cut off or over 64 bits"))
}

/// Takes a varint length, and that many bytes, off the front of `bytes`.
#[inline]
pub fn read_delimited<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = read_varint(bytes)?;
    read_exact(bytes, usize::try_from(length).unwrap_or(usize::MAX))
}

#[inline]
fn read_exact<'a>(bytes: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    bytes.split_off(..length).ok_or_else(|| Error::dialect("a field runs past the end of its message"))
}

/// Writes varints and fields to any buffer.
#[doc(hidden)]
pub trait PutFields: BufMut {
    /// Writes an unsigned LEB128 number.
    #[inline]
    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.put_u8(value as u8);
    }

    /// Writes a varint length, then `bytes`.
    #[inline]
    fn put_delimited(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.put_slice(bytes);
    }

    /// Writes field `number` as a varint.
    #[inline]
    fn put_number_field(&mut self, number: u64, value: u64) {
        self.put_varint(number << 3);
        self.put_varint(value);
    }

    /// Writes field `number` as bytes, text or an encoded message.
    #[inline]
    fn put_bytes_field(&mut self, number: u64, bytes: impl AsRef<[u8]>) {
        self.put_varint(number << 3 | 2);
        self.put_delimited(bytes.as_ref());
    }
}

impl<B: BufMut> PutFields for B {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_examples_of_the_protobuf_encoding_guide() {
        let mut message = Vec::new();
        message.put_number_field(1, 150);
        message.put_bytes_field(2, "testing");
        assert_eq!(hex::encode(&message), "089601120774657374696e67");

        let mut fields = Fields(&message);
        assert_eq!(fields.next_field().unwrap(), Some((1, Field::Varint(150))));
        assert_eq!(fields.next_field().unwrap(), Some((2, Field::Delimited(b"testing"))));
        assert_eq!(fields.next_field().unwrap(), None);
    }

    #[test]
    fn a_varint_holds_64_bits_and_no_more() {
        let read = |last: u8| read_varint(&mut &[&[0xff; 9][..], &[last]].concat()[..]).ok();
        assert_eq!((read(1), read(2), read(0x81)), (Some(u64::MAX), None, None));
    }
}
