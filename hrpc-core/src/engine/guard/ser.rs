//! The guard on the way out: nesting, size, and values that the format would change.

use std::any::type_name;
use std::borrow::Cow;
use std::cell::Cell;
use std::io;
use std::sync::Arc;

use serde::ser::{self, Serialize, Serializer};

use super::{Checked, Depth, Fault, Layout, Relay};
use crate::format::Limits;
use crate::writer::Writer;
use crate::{Error, ErrorKind, Result};

/// The encoding of one value.
pub(in crate::engine) struct Encoding {
    layout: Layout,
    limits: Limits,
    /// Counts down by the least that each part takes. The sink cannot stop what does not reach it:
    /// elements of no size, and a collection of unknown length, which rmp-serde gathers first.
    room: Cell<usize>,
    relay: Relay,
}

impl Encoding {
    #[inline]
    pub(in crate::engine) fn new(writer: &Writer, layout: Layout) -> Self {
        let limits = writer.format().limits;
        Self { layout, limits, room: Cell::new(limits.frame), relay: Relay::default() }
    }

    /// Where the format must put its bytes.
    #[inline]
    pub(in crate::engine) fn sink<'a>(&'a self, writer: &'a mut Writer) -> Sink<'a> {
        Sink { writer, encoding: self }
    }

    /// Writes `value` to `format`.
    #[inline]
    pub(in crate::engine) fn write<T: Serialize + ?Sized>(&self, value: &T, format: impl Serializer) -> Result<()> {
        let at = Place { encoding: self, depth: Depth::default(), in_some: false, is_bytes: holds_bytes::<T>() };
        at.to_value(at.part(value).serialize(format)).map(drop).map_err(Fault::into_error)
    }

    #[cold]
    fn too_large(&self) -> Fault {
        let limit = self.limits.frame;
        Fault::of(Error::of(
            ErrorKind::Limit,
            format_args!("a value is over the frame size limit of {limit}; raise `max_frame_size`"),
        ))
    }
}

/// A writer's buffer, closed at the frame size limit.
pub(in crate::engine) struct Sink<'a> {
    writer: &'a mut Writer,
    encoding: &'a Encoding,
}

impl Sink<'_> {
    /// Appends `bytes` if they fit.
    #[inline]
    pub(in crate::engine) fn put(&mut self, bytes: &[u8]) -> Option<()> {
        if bytes.len() > self.writer.spare_capacity() {
            return self.put_past_capacity(bytes);
        }
        self.writer.buffer().extend_from_slice(bytes);
        Some(())
    }

    /// The limit is looked at only when the buffer must grow, and once more when the writer is finished.
    #[cold]
    fn put_past_capacity(&mut self, bytes: &[u8]) -> Option<()> {
        let limit = self.encoding.limits.frame;
        if self.writer.len() + bytes.len() > limit {
            return self.encoding.relay.hold(self.encoding.too_large(), |_| None);
        }
        self.writer.write_past_capacity(bytes, limit);
        Some(())
    }
}

impl io::Write for Sink<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.put(bytes).ok_or_else(|| io::ErrorKind::StorageFull.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where in a value the encoder is.
#[derive(Clone, Copy)]
struct Place<'a> {
    encoding: &'a Encoding,
    depth: Depth,
    /// Nothing has been written since a `Some` began.
    in_some: bool,
    /// The whole value is one sequence of `u8`.
    is_bytes: bool,
}

impl<'a> Place<'a> {
    #[inline]
    fn nested(self) -> Checked<Self> {
        Ok(Self { depth: self.depth.nested(&self.encoding.limits)?, in_some: false, ..self })
    }

    #[inline]
    fn wrapped(self) -> Checked<Self> {
        Ok(Self { depth: self.depth.wrapped(&self.encoding.limits)?, ..self })
    }

    #[inline]
    fn spend(self, bytes: usize) -> Checked<()> {
        let room = &self.encoding.room;
        room.set(room.get().checked_sub(bytes).ok_or_else(|| self.encoding.too_large())?);
        Ok(())
    }

    /// Pays for the elements of a collection in advance, if their number is known, and gives the price of each.
    #[inline]
    fn spend_ahead(self, count: Option<usize>) -> Checked<usize> {
        if count.is_none() && self.encoding.layout == Layout::Positional {
            return Err(Fault::invalid(
                "postcard must know a length in advance, which `flatten` and some iterators do not; use `engine = msgpack`",
            ));
        }
        self.spend(count.unwrap_or(0)).map(|()| count.is_none().into())
    }

    #[inline]
    fn check_nil(self, what: &str) -> Checked<()> {
        if self.in_some && self.encoding.layout == Layout::Described {
            return Err(nil_in_some(what));
        }
        Ok(())
    }

    /// `serde_json` would write a null in place of NaN or an infinity.
    #[inline]
    fn check_float(self, number: f64) -> Checked<()> {
        if cfg!(feature = "json") && self.encoding.layout == Layout::Json && !number.is_finite() {
            return Err(Fault::invalid(format_args!("JSON cannot hold {number}")));
        }
        Ok(())
    }

    #[inline]
    fn part<T: ?Sized>(self, value: &'a T) -> Part<'a, T> {
        Part { value, at: self }
    }

    #[inline]
    fn to_value<T, E: ser::Error>(self, result: Result<T, E>) -> Checked<T> {
        result.map_err(|error| self.encoding.relay.resume(error))
    }
}

const UNIT_IN_SOME: &str = "`Some(())`";

#[cold]
fn nil_in_some(what: &str) -> Fault {
    Fault::invalid(format_args!(
        "{what} would arrive as `None`, since MessagePack writes both as nil; use an enum instead"
    ))
}

/// To serde a JSON null is `()`, so only the type in the `Some` tells the two apart.
#[cold]
fn in_some_of(type_name: &str, fault: Fault) -> Fault {
    let is_null = type_name.contains("serde_json::") && fault.to_string().starts_with(UNIT_IN_SOME);
    if is_null && fault.0.path.is_empty() { nil_in_some("`Some` of a JSON null") } else { fault }
}

/// A value as the format sees it.
struct Part<'a, T: ?Sized> {
    value: &'a T,
    at: Place<'a>,
}

impl<T: Serialize + ?Sized> Serialize for Part<'_, T> {
    #[inline]
    fn serialize<S: Serializer>(&self, format: S) -> Result<S::Ok, S::Error> {
        let written = self.value.serialize(Target { format, at: self.at });
        written.map_err(|fault| self.at.encoding.relay.hold(fault, ser::Error::custom))
    }
}

/// The format as a value sees it.
struct Target<'a, S> {
    format: S,
    at: Place<'a>,
}

type Name = &'static str;

macro_rules! scalars {
    ($($name:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $name(self, $($argument: $type),*) -> Checked<S::Ok> {
            self.at.to_value(self.format.$name($($argument),*))
        }
    )*};
}

macro_rules! compounds {
    ($($name:ident($($argument:ident: $type:ty),*) -> $parts:ident $(, counted by $count:ident)? $([$variant:ident])?;)*) => {$(
        type $parts = Parts<'a, S::$parts>;

        #[inline]
        fn $name(self, $($argument: $type),*) -> Checked<Self::$parts> {
            let at = self.at.nested()?;
            let price = 0 $(+ at.spend_ahead($count)?)?;
            let variant = [$($variant,)? ""][0];
            Ok(Parts { format: at.to_value(self.format.$name($($argument),*))?, at, price, variant, written: 0 })
        }
    )*};
}

impl<'a, S: Serializer> Serializer for Target<'a, S> {
    type Ok = S::Ok;
    type Error = Fault;

    scalars! {
        serialize_bool(v: bool) serialize_char(v: char)
        serialize_i8(v: i8) serialize_i16(v: i16) serialize_i32(v: i32) serialize_i64(v: i64) serialize_i128(v: i128)
        serialize_u8(v: u8) serialize_u16(v: u16) serialize_u32(v: u32) serialize_u64(v: u64) serialize_u128(v: u128)
        serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    compounds! {
        serialize_seq(count: Option<usize>) -> SerializeSeq, counted by count;
        serialize_map(count: Option<usize>) -> SerializeMap, counted by count;
        serialize_tuple(count: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, count: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, count: usize) -> SerializeTupleVariant [variant];
        serialize_struct(name: Name, count: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, count: usize) -> SerializeStructVariant [variant];
    }

    #[inline]
    fn serialize_f32(self, number: f32) -> Checked<S::Ok> {
        self.at.check_float(number.into())?;
        self.at.to_value(self.format.serialize_f32(number))
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> Checked<S::Ok> {
        self.at.check_float(number)?;
        self.at.to_value(self.format.serialize_f64(number))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Checked<S::Ok> {
        self.at.spend(text.len())?;
        self.at.to_value(self.format.serialize_str(text))
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Checked<S::Ok> {
        self.at.spend(bytes.len())?;
        self.at.to_value(self.format.serialize_bytes(bytes))
    }

    #[inline]
    fn serialize_none(self) -> Checked<S::Ok> {
        self.at.check_nil("`Some(None)`")?;
        self.at.to_value(self.format.serialize_none())
    }

    #[inline]
    fn serialize_unit(self) -> Checked<S::Ok> {
        self.at.check_nil(UNIT_IN_SOME)?;
        self.at.to_value(self.format.serialize_unit())
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Checked<S::Ok> {
        let at = Place { in_some: true, ..self.at.wrapped()? };
        at.to_value(self.format.serialize_some(&at.part(value))).map_err(|fault| in_some_of(type_name::<T>(), fault))
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Checked<S::Ok> {
        self.at.to_value(self.format.serialize_newtype_struct(name, &self.at.wrapped()?.part(value)))
    }

    #[inline]
    fn serialize_newtype_variant<T>(self, name: Name, index: u32, variant: Name, value: &T) -> Checked<S::Ok>
    where
        T: Serialize + ?Sized,
    {
        self.at
            .to_value(self.format.serialize_newtype_variant(name, index, variant, &self.at.nested()?.part(value)))
            .map_err(|fault| fault.in_named(variant))
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, elements: I) -> Checked<S::Ok> {
        let mut elements = elements.into_iter();
        let (least, most) = elements.size_hint();
        if self.at.is_bytes && least <= self.at.encoding.limits.frame {
            return self.serialize_bytes(&elements.map(byte_of).collect::<Vec<u8>>());
        }
        let mut parts = self.serialize_seq(most.filter(|&most| most == least))?;
        elements.try_for_each(|element| ser::SerializeSeq::serialize_element(&mut parts, &element))?;
        ser::SerializeSeq::end(parts)
    }

    fn is_human_readable(&self) -> bool {
        self.at.encoding.layout == Layout::Json
    }
}

/// The byte types that cannot be cast to `[u8]`, most of them because they may borrow.
#[inline]
fn holds_bytes<T: ?Sized>() -> bool {
    macro_rules! any_of {
        ($($type:ty),*) => { $(type_name::<T>() == type_name::<$type>())||* };
    }
    any_of!(&[u8], &Vec<u8>, Option<&[u8]>, Option<&Vec<u8>>, Box<[u8]>, Arc<[u8]>, Cow<'_, [u8]>)
}

/// Gets a `u8` out from behind `Serialize`. It compiles to nothing, so that a loop over it is a plain copy.
#[inline]
fn byte_of(element: impl Serialize) -> u8 {
    let mut byte = [0];
    postcard::to_slice(&element, &mut byte).expect("`holds_bytes` admits only sequences of u8");
    byte[0]
}

/// A collection, a struct or a variant that is being written.
struct Parts<'a, C> {
    format: C,
    at: Place<'a>,
    /// What each element has yet to pay.
    price: usize,
    /// Empty unless it is a variant.
    variant: Name,
    /// How many elements or entries it has so far.
    written: usize,
}

impl<C> Parts<'_, C> {
    #[inline]
    fn pay_for_element(&self) -> Checked<()> {
        if self.price == 0 { Ok(()) } else { self.at.spend(self.price) }
    }
}

macro_rules! ending {
    () => {
        type Ok = C::Ok;
        type Error = Fault;

        #[inline]
        fn end(self) -> Checked<C::Ok> {
            self.at.to_value(self.format.end())
        }
    };
}

macro_rules! unnamed_parts {
    ($($trait:ident: $($name:ident)*;)*) => {$(
        impl<C: ser::$trait> ser::$trait for Parts<'_, C> {
            ending!();
            $(
                #[inline]
                fn $name<T: Serialize + ?Sized>(&mut self, value: &T) -> Checked<()> {
                    self.pay_for_element()?;
                    let written = self.at.to_value(self.format.$name(&self.at.part(value)));
                    written.map_err(|fault| fault.in_element(self.written).in_named(self.variant))?;
                    self.written += 1;
                    Ok(())
                }
            )*
        }
    )*};
}

unnamed_parts! {
    SerializeSeq: serialize_element;
    SerializeTuple: serialize_element;
    SerializeTupleStruct: serialize_field;
    SerializeTupleVariant: serialize_field;
}

impl<C: ser::SerializeMap> ser::SerializeMap for Parts<'_, C> {
    ending!();

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Checked<()> {
        self.pay_for_element()?;
        self.at.to_value(self.format.serialize_key(&self.at.part(key))).map_err(|fault| fault.in_entry(self.written))
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Checked<()> {
        self.pay_for_element()?;
        self.written += 1;
        let written = self.at.to_value(self.format.serialize_value(&self.at.part(value)));
        written.map_err(|fault| fault.in_entry(self.written - 1))
    }

    #[inline]
    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(&mut self, key: &K, value: &V) -> Checked<()> {
        self.serialize_key(key)?;
        self.serialize_value(value).map_err(|mut fault| {
            if let Some(step) = fault.0.path.last_mut() {
                step.label_by(key);
            }
            fault
        })
    }
}

macro_rules! named_parts {
    ($($trait:ident)*) => {$(
        impl<C: ser::$trait> ser::$trait for Parts<'_, C> {
            ending!();

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Checked<()> {
                if self.at.encoding.layout == Layout::Described {
                    self.at.spend(name.len())?;
                }
                let written = self.at.to_value(self.format.serialize_field(name, &self.at.part(value)));
                written.map_err(|fault| fault.in_named(name).in_named(self.variant))
            }

            fn skip_field(&mut self, name: Name) -> Checked<()> {
                match self.at.encoding.layout {
                    Layout::Described | Layout::Json => Ok(()),
                    Layout::Positional => Err(Fault::invalid(format_args!(
                        "field `{name}` is left out by `skip_serializing_if`, which postcard's reader cannot know"
                    ))),
                }
            }
        }
    )*};
}

named_parts! { SerializeStruct SerializeStructVariant }
