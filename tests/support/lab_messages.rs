//! The lab's values as protobuf, for HBase 2. One message holds the arguments or the result of any method, and a `Blob`
//! travels as a cell.

use hrpc::WithCells;
use hrpc::cells::{Cell, Cells};
use prost::Message;

use super::{Blob, Tree};

pub(crate) type Packed = WithCells<Values>;

#[derive(Message)]
pub(crate) struct Values {
    #[prost(sint64, repeated, tag = 1)]
    numbers: Vec<i64>,
    #[prost(string, tag = 2)]
    text: String,
    #[prost(message, repeated, tag = 3)]
    children: Vec<Values>,
}

pub(crate) trait Pack: Sized {
    fn pack(self, packed: &mut Packed);

    /// Values come out in the order in which they went in.
    fn unpack(packed: &mut Packed) -> Self;

    fn packed(self) -> Packed {
        let mut packed = Packed::default();
        self.pack(&mut packed);
        packed
    }

    fn unpacked(mut packed: Packed) -> Self {
        Self::unpack(&mut packed)
    }
}

impl Pack for i64 {
    fn pack(self, packed: &mut Packed) {
        packed.message.numbers.push(self);
    }

    fn unpack(packed: &mut Packed) -> Self {
        packed.message.numbers.remove(0)
    }
}

impl Pack for bool {
    fn pack(self, packed: &mut Packed) {
        i64::from(self).pack(packed);
    }

    fn unpack(packed: &mut Packed) -> Self {
        i64::unpack(packed) != 0
    }
}

impl Pack for String {
    fn pack(self, packed: &mut Packed) {
        packed.message.text = self;
    }

    fn unpack(packed: &mut Packed) -> Self {
        std::mem::take(&mut packed.message.text)
    }
}

impl Pack for Blob {
    fn pack(self, packed: &mut Packed) {
        let mut cells = Cells::builder();
        cells.push(Cell::new(b"", b"", b"", self.0.as_bytes())).unwrap();
        packed.cells = cells.build();
    }

    fn unpack(packed: &mut Packed) -> Self {
        Self(String::from_utf8(std::mem::take(&mut packed.cells).iter().next().unwrap().value.to_vec()).unwrap())
    }
}

impl Pack for Tree {
    fn pack(self, packed: &mut Packed) {
        packed.message.children = self.0.into_iter().map(|child| child.packed().message).collect();
    }

    fn unpack(packed: &mut Packed) -> Self {
        Self(packed.message.children.drain(..).map(|child| Self::unpacked(child.into())).collect())
    }
}
