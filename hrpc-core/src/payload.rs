//! The encoded arguments or result of a call.

use bytes::Bytes;

/// Encoded values, in one piece or several, so that a large one need not be copied into its frame.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    first: Bytes,
    /// Most payloads have one piece, and are moved often, so the others take one word.
    #[expect(clippy::box_collection)]
    rest: Option<Box<Vec<Bytes>>>,
}

impl Payload {
    /// How many bytes its pieces hold.
    #[inline]
    pub fn len(&self) -> usize {
        self.first.len() + self.rest.as_ref().map_or(0, |rest| rest.iter().map(Bytes::len).sum())
    }

    /// Whether it holds no byte.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its pieces, in order.
    #[inline]
    pub fn pieces(&self) -> impl Iterator<Item = &Bytes> {
        std::iter::once(&self.first).chain(self.rest.iter().flat_map(|rest| rest.iter()))
    }

    /// Appends `piece` without copying it.
    pub fn push(&mut self, piece: Bytes) {
        self.rest.get_or_insert_default().push(piece);
    }

    /// A copy that keeps no larger buffer alive.
    #[must_use]
    pub fn detached(&self) -> Self {
        let copy = |piece: &Bytes| Bytes::copy_from_slice(piece);
        Self {
            first: copy(&self.first),
            rest: self.rest.as_ref().map(|rest| Box::new(rest.iter().map(copy).collect())),
        }
    }

    /// Its bytes as one piece, which copies them only if there are several.
    #[inline]
    pub fn into_bytes(self) -> Bytes {
        if self.rest.is_none() {
            self.first
        } else {
            self.pieces().map(|piece| &piece[..]).collect::<Vec<_>>().concat().into()
        }
    }
}

impl From<Bytes> for Payload {
    #[inline]
    fn from(first: Bytes) -> Self {
        Self { first, rest: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_count_and_join_in_order() {
        let mut payload = Payload::from(Bytes::from_static(b"ab"));
        payload.push(Bytes::from_static(b"cde"));
        assert_eq!((payload.len(), payload.detached().pieces().count()), (5, 2));
        assert_eq!(payload.into_bytes(), "abcde");
    }
}
