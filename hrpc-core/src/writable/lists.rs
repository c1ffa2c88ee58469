//! Counts, and the bytes and elements that they count.

use bytes::Bytes;

use crate::reader::Reader;
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result};

/// The most that is allocated on the word of a count alone.
const TRUSTED_BYTES: usize = 4 << 10;
/// What an element costs that took no input, so that a count cannot keep us busy for nothing.
const EMPTY_ELEMENT_COST: usize = 256;

/// How a number of elements or bytes is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Count {
    /// As `writeByte`.
    I8,
    /// As `writeShort`.
    I16,
    /// As `writeInt`.
    I32,
    /// As `WritableUtils.writeVInt`.
    VInt,
}

impl Reader {
    /// Reads a count, and refuses a negative one. Never allocate by it: it is only the peer's word.
    pub fn read_count(&mut self, count: Count) -> Result<usize> {
        non_negative(match count {
            Count::I8 => self.read_i8()?.into(),
            Count::I16 => self.read_i16()?.into(),
            Count::I32 => self.read_i32()?,
            Count::VInt => self.read_vint()?,
        })
    }

    /// Reads a count, and that many bytes.
    pub fn read_counted_bytes(&mut self, count: Count) -> Result<Bytes> {
        let length = self.read_count(count)?;
        self.read_bytes(length)
    }

    /// Reads a count, and that many elements.
    pub fn read_list<T>(&mut self, count: Count, read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let length = self.read_count(count)?;
        self.read_elements(length, read)
    }

    /// Reads `length` elements, within the limits on memory and nesting.
    pub fn read_elements<T>(&mut self, length: usize, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.nested(|reader| {
            let mut elements = Vec::with_capacity(length.min(TRUSTED_BYTES / size_of::<T>().max(1)));
            for _ in 0..length {
                elements.push(reader.read_element(elements.len(), &mut read)?);
            }
            Ok(elements)
        })
    }

    /// Reads as many elements as fill exactly `size` bytes, within the limits on memory and nesting.
    pub fn read_elements_filling<T>(
        &mut self,
        size: usize,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let start = self.consumed();
        self.format().limits.check_frame(start.saturating_add(size))?;
        self.nested(|reader| {
            let mut elements = Vec::new();
            while reader.consumed() - start < size {
                elements.push(reader.read_element(elements.len(), &mut read)?);
            }
            match reader.consumed() - start {
                taken if taken == size => Ok(elements),
                taken => Err(Error::invalid_data(format_args!("elements said to fill {size} bytes take {taken}"))),
            }
        })
    }

    fn read_element<T>(&mut self, index: usize, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let start = self.consumed();
        let element = read(self).map_err(|error| in_element(error, index))?;
        let surcharge = if self.consumed() == start { EMPTY_ELEMENT_COST } else { 0 };
        self.charge(size_of::<T>() + surcharge)?;
        Ok(element)
    }
}

impl Writer {
    /// Writes `length` as a count, unless it is too large for one.
    pub fn write_count(&mut self, count: Count, length: usize) -> Result<()> {
        let over = |limit: i32| {
            Error::of(ErrorKind::Limit, format_args!("a count of {length} is over its encoding's limit of {limit}"))
        };
        match count {
            Count::I8 => self.write_i8(length.try_into().map_err(|_| over(i8::MAX.into()))?),
            Count::I16 => self.write_i16(length.try_into().map_err(|_| over(i16::MAX.into()))?),
            Count::I32 => self.write_i32(length.try_into().map_err(|_| over(i32::MAX))?),
            Count::VInt => self.write_vint(length.try_into().map_err(|_| over(i32::MAX))?),
        }
        Ok(())
    }

    /// Writes the length of `bytes`, and then them.
    pub fn write_counted_bytes(&mut self, count: Count, bytes: &[u8]) -> Result<()> {
        self.write_count(count, bytes.len())?;
        self.write_bytes(bytes);
        Ok(())
    }

    /// Writes the number of `elements`, and then each of them, within the limit on nesting.
    pub fn write_list<I>(
        &mut self,
        count: Count,
        elements: I,
        mut write: impl FnMut(&mut Self, I::Item) -> Result<()>,
    ) -> Result<()>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator>,
    {
        let mut elements = elements.into_iter().enumerate();
        self.write_count(count, elements.len())?;
        self.nested(|writer| {
            elements.try_for_each(|(index, element)| write(writer, element).map_err(|error| in_element(error, index)))
        })
    }
}

#[cold]
fn in_element(error: Error, index: usize) -> Error {
    error.within(format_args!("[{index}]"))
}

pub(super) fn non_negative(count: i32) -> Result<usize> {
    count.try_into().map_err(|_| Error::invalid_data(format_args!("the count {count} is negative")))
}
