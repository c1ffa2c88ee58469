//! How far a NameNode's namespace has got, as V9's headers carry it.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::Result;
use crate::fields::{Fields, PutFields};

/// A federated state is merged only up to this size. Routers send five namespaces at most by default.
const LARGEST_MERGED: usize = 64 << 10;

/// How far a server's state has got, or how much of it a caller has seen. Only V9 carries it.
///
/// An observer NameNode holds a read back until it has reached the caller's state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateId {
    /// A NameNode's last transaction id.
    pub id: Option<i64>,
    /// What a Router sends instead: a `RouterFederatedStateProto`, which has an id for each namespace.
    pub federated: Option<Bytes>,
}

impl StateId {
    #[doc(hidden)]
    pub const NONE: Self = Self { id: None, federated: None };

    /// The state of a NameNode whose last transaction is `id`.
    pub fn new(id: i64) -> Self {
        Self { id: Some(id), federated: None }
    }

    /// Takes from `other` whatever is newer.
    #[doc(hidden)]
    pub fn advance(&mut self, other: &Self) {
        self.id = self.id.max(other.id);
        let Some(new) = &other.federated else { return };
        let merged = self.federated.as_ref().filter(|known| *known != new).and_then(|known| merge(known, new));
        self.federated = Some(merged.unwrap_or_else(|| new.clone()));
    }
}

/// The higher id of each namespace; `None` if the states are unreadable or too large.
///
/// ```text
/// 1 repeated { 1 namespace   2 id: int64 }
/// ```
fn merge(known: &[u8], new: &[u8]) -> Option<Bytes> {
    if known.len() + new.len() > LARGEST_MERGED {
        return None;
    }
    let (mut ids, mut merged) = (BTreeMap::new(), Vec::new());
    read_ids(known, &mut ids).and(read_ids(new, &mut ids)).ok()?;
    for (namespace, id) in ids {
        let mut entry = Vec::new();
        entry.put_bytes_field(1, namespace);
        entry.put_number_field(2, id.cast_unsigned());
        merged.put_bytes_field(1, entry);
    }
    Some(merged.into())
}

fn read_ids<'a>(state: &'a [u8], ids: &mut BTreeMap<&'a [u8], i64>) -> Result<()> {
    let mut entries = Fields(state);
    while let Some((number, entry)) = entries.next_field()? {
        if number != 1 {
            continue;
        }
        let (mut fields, mut namespace, mut id) = (entry.fields()?, &[][..], 0);
        while let Some((number, field)) = fields.next_field()? {
            match number {
                1 => namespace = field.bytes()?,
                2 => id = field.number()?.cast_signed(),
                _ => {}
            }
        }
        ids.entry(namespace).and_modify(|known| *known = id.max(*known)).or_insert(id);
    }
    Ok(())
}
