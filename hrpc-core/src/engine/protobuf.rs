//! The `protobuf` engine: one bare message in, one out. The dialect adds its length.
//!
//! prost is the user's, so the expansion passes its `encode` and `decode` in.

use std::fmt::Display;

use bytes::{Buf, Bytes};

use super::{Engine, EngineKind, Protobuf};
use crate::fields::read_varint;
use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Error, Result, spare};

/// The price of a nested message. Its real size is out of our sight.
const MESSAGE: usize = 256;
/// The price of a key, a length or a number: the most that an element of a packed field takes.
const TOKEN: usize = 8;
/// No message costs more than this for each of its bytes.
const DEAREST_BYTE: usize = MESSAGE + TOKEN;
/// A call that can take no more than this is not worth charging to a server's budget.
const NEGLIGIBLE: usize = 16 << 10;
const LONGEST_VARINT: usize = 10;

impl Engine for Protobuf {
    const KIND: EngineKind = EngineKind::Protobuf;

    fn begin_arguments(_: &mut Writer, _: usize) {}

    fn argument_count(_: &mut Reader, _: usize) -> Result<usize> {
        Ok(1)
    }

    fn end_arguments(_: &mut Reader, _: usize) -> Result<()> {
        Ok(())
    }

    fn end_result(_: &mut Reader) -> Result<()> {
        Ok(())
    }
}

/// Writes a message of `length` bytes through `encode`, unless that is over the frame size limit.
#[inline]
pub fn write(writer: &mut Writer, length: usize, encode: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    writer.format().limits.check_frame(length)?;
    spare::reserve(writer.buffer(), length, usize::MAX);
    encode(writer.buffer());
    Ok(())
}

/// Reads the rest of `reader` through `decode`, within its memory budget.
#[inline]
pub fn read<M, E: Display>(reader: &mut Reader, decode: impl FnOnce(&mut Metered<'_>) -> Result<M, E>) -> Result<M> {
    if !reader.take_cells().is_empty() {
        return Err(Error::invalid_data("the message came with cells; declare it as `WithCells`"));
    }
    let unnoticed = if reader.format().limits.is_summed { reader.budget().min(NEGLIGIBLE) } else { reader.budget() };
    let is_metered = reader.unread().len().saturating_mul(DEAREST_BYTE) > unnoticed;
    let mut input = Metered { reader, is_metered, last_tokens: [None; 2], over_budget: None };
    let decoded = decode(&mut input);
    match input.over_budget {
        Some(error) => Err(error),
        None => decoded.map_err(Error::invalid_data),
    }
}

/// A decoder's input, which charges for what is read from it and ends early when the budget is spent.
///
/// We see neither the schema nor prost's allocations, and the bytes alone do not tell a string from a
/// message or from packed numbers. The way they are taken does: a string goes in one step, and all else
/// token by token. So whenever the last two tokens could be a key and a length, and the next step is not
/// of that length, a message may have begun. That counts some numbers as messages too, but misses none.
pub struct Metered<'a> {
    reader: &'a mut Reader,
    /// Not if the input is too short to matter to a budget.
    is_metered: bool,
    /// The values of the last two steps, if they were varints.
    last_tokens: [Option<u64>; 2],
    over_budget: Option<Error>,
}

impl Metered<'_> {
    fn charge(&mut self, step: usize) {
        let unread = self.reader.unread();
        let announced = match self.last_tokens {
            [Some(key), Some(length)] if key & 7 == 2 && key >> 3 != 0 && length <= unread.len() as u64 => Some(length),
            _ => None,
        };
        let price = match announced {
            Some(length) if length == step as u64 => TOKEN + step,
            Some(_) => TOKEN + MESSAGE,
            None => TOKEN,
        };
        self.last_tokens = [self.last_tokens[1], unread.get(..step).and_then(|mut token| read_varint(&mut token).ok())];
        if let Err(error) = self.reader.charge(price) {
            self.over_budget.get_or_insert(error);
        }
    }

    /// Drops the rest once the budget is spent. The last few bytes stay: prost counts those before it
    /// takes them one by one.
    fn end_if_over_budget(&mut self) {
        if self.over_budget.is_some() && self.remaining() > LONGEST_VARINT {
            self.skip(self.remaining());
        }
    }

    #[inline]
    fn skip(&mut self, count: usize) {
        self.reader.read_slice(count).expect("a decoder takes no more than remains");
    }
}

impl Buf for Metered<'_> {
    #[inline]
    fn remaining(&self) -> usize {
        self.reader.unread().len()
    }

    #[inline]
    fn chunk(&self) -> &[u8] {
        self.reader.unread()
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        if !self.is_metered {
            return self.skip(count);
        }
        self.charge(count);
        self.skip(count);
        self.end_if_over_budget();
    }

    fn copy_to_bytes(&mut self, count: usize) -> Bytes {
        if self.is_metered {
            self.charge(count);
        }
        self.reader.read_bytes(count).expect("a decoder takes no more than remains")
    }
}
