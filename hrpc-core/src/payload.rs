//! The encoded arguments or result of a call.

use bytes::Bytes;

use crate::stream::{Items, StreamSlot};

/// Encoded values, in one piece or several, so that a large one need not be copied into its frame.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    first: Bytes,
    /// Most payloads have one piece, and are moved often, so the others take one word.
    rest: Option<Box<Rest>>,
}

#[derive(Clone, Debug, Default)]
struct Rest {
    pieces: Vec<Bytes>,
    cells: Bytes,
    stream: Option<StreamSlot>,
}

impl Rest {
    #[cold]
    fn len(&self) -> usize {
        self.iter().map(Bytes::len).sum()
    }

    fn iter(&self) -> impl Iterator<Item = &Bytes> {
        self.pieces.iter().chain(Some(&self.cells).filter(|cells| !cells.is_empty()))
    }
}

impl Payload {
    /// How many bytes its pieces hold.
    #[inline]
    pub fn len(&self) -> usize {
        self.first.len() + self.rest.as_deref().map_or(0, Rest::len)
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

    /// As a loop over [`pieces`](Self::pieces), and much quicker for the usual payload of one.
    #[inline]
    pub fn for_each_piece(&self, mut visit: impl FnMut(&Bytes)) {
        visit(&self.first);
        if let Some(rest) = &self.rest {
            rest.iter().for_each(visit);
        }
    }

    /// Appends `piece` without copying it.
    pub fn push(&mut self, piece: Bytes) {
        if self.rest.is_none() && self.first.is_empty() {
            self.first = piece;
        } else if !piece.is_empty() {
            self.rest.get_or_insert_default().pieces.push(piece);
        }
    }

    /// This payload, followed by HBase's cell block.
    #[must_use]
    #[inline]
    pub fn with_cells(mut self, cells: Bytes) -> Self {
        if !cells.is_empty() {
            self.rest.get_or_insert_default().cells = cells;
        }
        self
    }

    /// Its cell block, which is its last piece. A dialect that cannot mark where that starts must refuse it.
    #[inline]
    pub fn cells(&self) -> &[u8] {
        self.rest.as_ref().map_or(&[], |rest| &rest.cells)
    }

    /// Removes its cell block.
    #[inline]
    pub fn take_cells(&mut self) -> Bytes {
        let cells = self.rest.as_mut().map(|rest| std::mem::take(&mut rest.cells));
        self.rest.take_if(|rest| rest.pieces.is_empty() && rest.stream.is_none());
        cells.unwrap_or_default()
    }

    /// The stream that is one of its values.
    #[inline]
    pub fn stream(&self) -> Option<&StreamSlot> {
        self.rest.as_ref()?.stream.as_ref()
    }

    /// Sets its [`stream`](Self::stream).
    pub fn set_stream(&mut self, items: Items) {
        self.rest.get_or_insert_default().stream = Some(StreamSlot::new(items));
    }

    #[inline]
    pub(crate) fn with_slot(mut self, stream: Option<StreamSlot>) -> Self {
        if stream.is_some() {
            self.rest.get_or_insert_default().stream = stream;
        }
        self
    }

    /// A copy that keeps no larger buffer alive.
    #[must_use]
    pub fn detached(&self) -> Self {
        let copy = |piece: &Bytes| Bytes::copy_from_slice(piece);
        let copy_rest = |rest: &Rest| Rest {
            pieces: rest.pieces.iter().map(copy).collect(),
            cells: copy(&rest.cells),
            stream: rest.stream.clone(),
        };
        Self { first: copy(&self.first), rest: self.rest.as_deref().map(copy_rest).map(Box::new) }
    }

    /// Its bytes as one piece, which copies them only if there are several.
    #[inline]
    pub fn into_bytes(self) -> Bytes {
        if self.rest.is_none() { self.first } else { self.join() }
    }

    #[cold]
    fn join(self) -> Bytes {
        if self.pieces().nth(1).is_none() {
            return self.first;
        }
        self.pieces().map(|piece| &piece[..]).collect::<Vec<_>>().concat().into()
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
