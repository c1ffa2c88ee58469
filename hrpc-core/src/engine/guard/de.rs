//! The guard on the way in: nesting, and the memory that a value takes.

use std::any::type_name;
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer};
use serde::de::{EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::path::FindKeys;
use super::{Checked, Depth, Fault, Layout, Relay};
use crate::format::{Limits, too_expansive};
use crate::reader::Reader;
use crate::{Error, ErrorKind, Result};

/// A larger count is not passed on, so that no collection reserves much on a peer's word.
const LARGEST_HINT: usize = 4096;

/// The price of an element that takes no memory. It may take no input either, so only this ends a run of them.
const EMPTY_ELEMENT: usize = 64;

/// The decoding of one value.
pub(in crate::engine) struct Decoding {
    layout: Layout,
    limits: Limits,
    first_budget: usize,
    budget: Cell<usize>,
    largest_hint: usize,
    relay: Relay,
    /// The type of the last visitor that asked what comes next.
    last_to_ask: Cell<&'static str>,
}

impl Decoding {
    #[inline]
    pub(in crate::engine) fn new(reader: &Reader, layout: Layout) -> Self {
        let first_budget = reader.budget();
        Self {
            layout,
            first_budget,
            limits: Limits { expansion: reader.expansion_limit(), ..reader.format().limits },
            budget: Cell::new(first_budget),
            largest_hint: reader.unread().len().min(LARGEST_HINT),
            relay: Relay::default(),
            last_to_ask: Cell::new(""),
        }
    }

    /// Reads a `T` from `format`.
    #[inline]
    pub(in crate::engine) fn read<'de, T: Deserialize<'de>>(&self, format: impl Deserializer<'de>) -> Checked<T> {
        let at = Place { decoding: self, depth: Depth::default() };
        at.seed(PhantomData).deserialize(format).map_err(|error| self.relay.resume(error))
    }

    /// The error for a fault in a format that describes itself, which is read again `from_start` for the path's keys.
    #[cold]
    pub(in crate::engine) fn explain<'de>(&self, mut fault: Fault, from_start: impl Deserializer<'de>) -> Error {
        // It stops halfway through the value, which the format may well complain of.
        let _ = FindKeys(&mut fault.0.path).deserialize(from_start);
        // Serde's buffer claims to be human-readable, so a type that has two forms looks there for the other one.
        let is_buffered = self.layout == Layout::Described && self.last_to_ask.get().contains("::content::");
        if is_buffered && fault.0.error.kind() == ErrorKind::InvalidData {
            fault.0.error = Error::invalid_data(format_args!(
                "{fault} (if `tag`, `untagged` or `flatten` holds a type such as `IpAddr`, `Uuid` or `u128`, serde \
                 cannot read it from `msgpack`; use `engine = json`)"
            ));
        }
        fault.into_error()
    }

    /// Moves `reader` past the `length` bytes that were read, and charges it for what they became.
    #[inline(always)]
    pub(in crate::engine) fn finish(self, reader: &mut Reader, length: usize) -> Result<()> {
        reader.read_slice(length)?;
        reader.charge_checked(self.first_budget - self.budget.get());
        Ok(())
    }
}

/// Where in a value the decoder is.
#[derive(Clone, Copy)]
struct Place<'a> {
    decoding: &'a Decoding,
    depth: Depth,
}

impl<'a> Place<'a> {
    #[inline]
    fn nested(self) -> Checked<Self> {
        Ok(Self { depth: self.depth.nested(&self.decoding.limits)?, ..self })
    }

    #[inline]
    fn wrapped(self) -> Checked<Self> {
        Ok(Self { depth: self.depth.wrapped(&self.decoding.limits)?, ..self })
    }

    #[inline]
    fn charge(self, bytes: usize) -> Checked<()> {
        let Decoding { budget, limits, .. } = self.decoding;
        budget.set(budget.get().checked_sub(bytes).ok_or_else(|| Fault::of(too_expansive(limits.expansion)))?);
        Ok(())
    }

    #[inline]
    fn charge_element<T>(self) -> Checked<()> {
        self.charge(if size_of::<T>() == 0 { EMPTY_ELEMENT } else { size_of::<T>() })
    }

    /// JSON does not say how many elements are left, so each is charged for when it turns out to be there.
    #[inline]
    fn charges_late(self) -> bool {
        cfg!(feature = "json") && self.decoding.layout == Layout::Json
    }

    #[inline]
    fn charge_if_late<T>(self, element: Option<T>) -> Checked<Option<T>> {
        if self.charges_late() && element.is_some() {
            self.charge_element::<T>()?;
        }
        Ok(element)
    }

    #[inline]
    fn seed<S>(self, seed: S) -> Seed<'a, S> {
        Seed { seed, at: self }
    }

    #[inline]
    fn source<D, Slot>(self, format: D) -> Source<'a, D, Slot> {
        Source { format, at: self, slot: PhantomData }
    }

    #[inline]
    fn to_format<T, E: de::Error>(self, result: Checked<T>) -> Result<T, E> {
        result.map_err(|fault| self.decoding.relay.hold(fault, E::custom))
    }

    #[inline]
    fn to_value<T, E: de::Error>(self, result: Result<T, E>) -> Checked<T> {
        result.map_err(|error| self.decoding.relay.resume(error))
    }
}

struct Seed<'a, S> {
    seed: S,
    at: Place<'a>,
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Seed<'_, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, format: D) -> Result<S::Value, D::Error> {
        self.at.to_format(self.seed.deserialize(self.at.source::<D, S::Value>(format)))
    }
}

/// The format as a value sees it.
struct Source<'a, D, Slot> {
    format: D,
    at: Place<'a>,
    /// What the value goes to. A value that is larger must be going into a `Box`.
    slot: PhantomData<Slot>,
}

impl<'a, 'de, D, Slot> Source<'a, D, Slot> {
    #[inline]
    fn visit<V: Visitor<'de>, const CHARGES: bool>(&self, visitor: V) -> Checked<Visit<'a, V, CHARGES>> {
        if size_of::<V::Value>() > size_of::<Slot>() {
            self.at.charge(size_of::<V::Value>())?;
        }
        Ok(Visit { visitor, at: self.at })
    }
}

/// What a visitor is given takes memory of its own.
const CHARGED: bool = true;
/// What a visitor is given is dropped, or lies within a value that is paid for.
const FREE: bool = false;

macro_rules! requests {
    ($charges:ident: $($name:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $name<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Checked<V::Value> {
            let visit = self.visit::<V, $charges>(visitor)?;
            self.at.to_value(self.format.$name($($argument,)* visit))
        }
    )*};
}

impl<'de, D: Deserializer<'de>, Slot> Deserializer<'de> for Source<'_, D, Slot> {
    type Error = Fault;

    requests! { CHARGED:
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    requests! { FREE:
        deserialize_identifier() deserialize_ignored_any()
        deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(self, name: &'static str, fields: Fields, visitor: V) -> Checked<V::Value> {
        let visit = self.visit::<V, FREE>(visitor)?;
        self.at.to_value(self.format.deserialize_struct(name, fields, visit)).map_err(|fault| in_field(fault, fields))
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        if self.at.decoding.layout == Layout::Positional {
            return Err(Fault::invalid(
                "the type asks what comes next, as `untagged` and `tag` do, and postcard cannot say; use `engine = msgpack`",
            ));
        }
        self.at.decoding.last_to_ask.set(type_name::<V>());
        let visit = self.visit::<V, CHARGED>(visitor)?;
        self.at.to_value(self.format.deserialize_any(visit))
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        let visit = self.visit::<V, FREE>(visitor)?;
        self.at.to_value(match self.at.decoding.layout {
            Layout::Described => self.format.deserialize_any(Unsigned128).and_then(|number| visit.visit_u128(number)),
            Layout::Positional | Layout::Json => self.format.deserialize_u128(visit),
        })
    }

    fn is_human_readable(&self) -> bool {
        self.at.decoding.layout == Layout::Json
    }
}

type Fields = &'static [&'static str];

/// Labels the outermost step of a fault in a struct, by the position of its field.
#[cold]
fn in_field(mut fault: Fault, fields: Fields) -> Fault {
    if let Some(step) = fault.0.path.last_mut()
        && let Some(&name) = fields.get(step.position)
    {
        step.label = name.to_owned();
    }
    fault
}

/// Reads a `u128` in rmp-serde's stead, which would take -1 for the largest.
struct Unsigned128;

impl Visitor<'_> for Unsigned128 {
    type Value = u128;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("u128")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<u128, E> {
        Ok(number.into())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<u128, E> {
        number.try_into().map_err(|_| E::invalid_value(de::Unexpected::Signed(number), &self))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<u128, E> {
        bytes.try_into().map(u128::from_be_bytes).map_err(|_| E::invalid_length(bytes.len(), &self))
    }
}

/// A value's visitor as the format sees it.
struct Visit<'a, V, const CHARGES: bool> {
    visitor: V,
    at: Place<'a>,
}

macro_rules! scalars {
    ($($name:ident($($value:ident: $type:ty)?))*) => {$(
        #[inline]
        fn $name<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.at.to_format(self.visitor.$name($($value)?))
        }
    )*};
}

macro_rules! strings {
    ($($name:ident($type:ty))*) => {$(
        #[inline]
        fn $name<E: de::Error>(self, value: $type) -> Result<V::Value, E> {
            if CHARGES {
                self.at.to_format(self.at.charge(value.len()))?;
            }
            self.at.to_format(self.visitor.$name(value))
        }
    )*};
}

macro_rules! wrappers {
    ($($name:ident)*) => {$(
        #[inline]
        fn $name<D: Deserializer<'de>>(self, format: D) -> Result<V::Value, D::Error> {
            let at = self.at.to_format(self.at.wrapped())?;
            at.to_format(self.visitor.$name(at.source::<D, V::Value>(format)))
        }
    )*};
}

impl<'de, V: Visitor<'de>, const CHARGES: bool> Visitor<'de> for Visit<'_, V, CHARGES> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.visitor.expecting(f)
    }

    scalars! {
        visit_none() visit_unit() visit_bool(v: bool) visit_char(v: char) visit_f32(v: f32) visit_f64(v: f64)
        visit_i8(v: i8) visit_i16(v: i16) visit_i32(v: i32) visit_i64(v: i64) visit_i128(v: i128)
        visit_u8(v: u8) visit_u16(v: u16) visit_u32(v: u32) visit_u64(v: u64) visit_u128(v: u128)
    }

    strings! { visit_str(&str) visit_borrowed_str(&'de str) visit_bytes(&[u8]) visit_borrowed_bytes(&'de [u8]) }

    wrappers! { visit_some visit_newtype_struct }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<V::Value, A::Error> {
        let at = self.at.to_format(self.at.nested())?;
        let value = at.to_format(self.visitor.visit_seq(Parts::<_, CHARGES> { access: &mut access, at, taken: 0 }))?;
        // rmp-serde would let `[u8; 4]` take the start of a longer byte string.
        if at.decoding.layout == Layout::Described
            && let Some(surplus @ 1..) = access.size_hint()
        {
            return at.to_format(Err(Fault::invalid(format_args!("a sequence has {surplus} elements too many"))));
        }
        Ok(value)
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        let at = self.at.to_format(self.at.nested())?;
        at.to_format(self.visitor.visit_map(Parts::<A, CHARGES> { access, at, taken: 0 }))
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        self.at.to_format(self.visitor.visit_enum(Parts::<A, FREE> { access, at: self.at, taken: 0 }))
    }
}

/// The elements of a sequence, the entries of a map, or a variant and its fields.
struct Parts<'a, A, const CHARGES: bool> {
    access: A,
    at: Place<'a>,
    /// How many elements or entries have been read.
    taken: usize,
}

impl<'de, A: SeqAccess<'de>, const CHARGES: bool> SeqAccess<'de> for Parts<'_, A, CHARGES> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Checked<Option<S::Value>> {
        if CHARGES && !self.at.charges_late() && self.access.size_hint() != Some(0) {
            self.at.charge_element::<S::Value>()?;
        }
        self.taken += 1;
        let element = self.at.to_value(self.access.next_element_seed(self.at.seed(seed)));
        let element = element.map_err(|fault| fault.in_element(self.taken - 1))?;
        if CHARGES { self.at.charge_if_late(element) } else { Ok(element) }
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.access.size_hint().filter(|&count| count <= self.at.decoding.largest_hint)
    }
}

impl<'de, A: MapAccess<'de>, const CHARGES: bool> MapAccess<'de> for Parts<'_, A, CHARGES> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Checked<Option<S::Value>> {
        if CHARGES && !self.at.charges_late() && self.access.size_hint() != Some(0) {
            self.at.charge_element::<S::Value>()?;
        }
        let key = self.at.to_value(self.access.next_key_seed(self.at.seed(seed)))?;
        if CHARGES { self.at.charge_if_late(key) } else { Ok(key) }
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Checked<S::Value> {
        if CHARGES {
            self.at.charge(size_of::<S::Value>())?;
        }
        self.taken += 1;
        let value = self.at.to_value(self.access.next_value_seed(self.at.seed(seed)));
        value.map_err(|fault| fault.in_entry(self.taken - 1))
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.access.size_hint().filter(|&count| count <= self.at.decoding.largest_hint)
    }
}

impl<'a, 'de, A: EnumAccess<'de>> EnumAccess<'de> for Parts<'a, A, FREE> {
    type Error = Fault;
    type Variant = Parts<'a, A::Variant, FREE>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Checked<(S::Value, Self::Variant)> {
        let Self { access, at, taken } = self;
        let (variant, access) = at.to_value(access.variant_seed(at.seed(seed)))?;
        Ok((variant, Parts { access, at, taken }))
    }
}

/// The step into a variant has no label until a format that describes itself gives one.
impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Parts<'_, A, FREE> {
    type Error = Fault;

    #[inline]
    fn unit_variant(self) -> Checked<()> {
        self.at.to_value(self.access.unit_variant())
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Checked<S::Value> {
        self.at
            .to_value(self.access.newtype_variant_seed(self.at.nested()?.seed(seed)))
            .map_err(|fault| fault.in_named(""))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Checked<V::Value> {
        self.at
            .to_value(self.access.tuple_variant(length, Visit::<V, FREE> { visitor, at: self.at }))
            .map_err(|fault| fault.in_named(""))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Checked<V::Value> {
        self.at
            .to_value(self.access.struct_variant(fields, Visit::<V, FREE> { visitor, at: self.at }))
            .map_err(|fault| in_field(fault, fields).in_named(""))
    }
}
