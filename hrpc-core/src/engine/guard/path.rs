//! Where in a value a fault is. The path is put together as the fault unwinds, so a value that is good only counts its
//! elements.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// The most characters of a key that a path shows.
const LONGEST_KEY: usize = 40;

/// One step into a value.
#[derive(Debug)]
pub(super) struct Step {
    /// Which element, entry or field it leads to.
    pub(super) position: usize,
    /// Such as `[3]` or `owner`.
    pub(super) label: String,
}

impl Step {
    pub(super) fn element(position: usize) -> Self {
        Self { position, label: format!("[{position}]") }
    }

    /// Into a map, by a key that is not known.
    pub(super) fn entry(position: usize) -> Self {
        Self { position, label: format!("[entry {position}]") }
    }

    /// Into a field or a variant. With an empty name it does not show.
    pub(super) fn named(name: &str) -> Self {
        Self { position: 0, label: name.to_owned() }
    }

    /// Labels a step into a map by `key`, which has passed the guard.
    #[cold]
    pub(super) fn label_by(&mut self, key: &(impl serde::Serialize + ?Sized)) {
        if let Some(Label(label)) = rmp_serde::to_vec(key).ok().and_then(|key| rmp_serde::from_slice(&key).ok()) {
            self.label = label;
        }
    }
}

/// Follows steps, the outermost last, through a format that describes itself, and labels them by the keys there.
pub(super) struct FindKeys<'a>(pub(super) &'a mut [Step]);

impl<'de> DeserializeSeed<'de> for FindKeys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, format: D) -> Result<(), D::Error> {
        if self.0.is_empty() { Ok(()) } else { format.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for FindKeys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        let Some((step, inner)) = self.0.split_last_mut() else { return Ok(()) };
        for _ in 0..step.position {
            elements.next_element::<IgnoredAny>()?;
        }
        elements.next_element_seed(FindKeys(inner)).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Some((step, inner)) = self.0.split_last_mut() else { return Ok(()) };
        for _ in 0..step.position {
            entries.next_entry::<IgnoredAny, IgnoredAny>()?;
        }
        let Some(Label(label)) = entries.next_key()? else { return Ok(()) };
        step.label = label;
        entries.next_value_seed(FindKeys(inner))
    }
}

/// A key that is text or a whole number, as a path shows it.
struct Label(String);

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(format: D) -> Result<Self, D::Error> {
        format.deserialize_any(Self(String::new())).map(Self)
    }
}

impl Visitor<'_> for Label {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a whole number")
    }

    fn visit_u64<E: de::Error>(self, key: u64) -> Result<String, E> {
        Ok(format!("[{key}]"))
    }

    fn visit_i64<E: de::Error>(self, key: i64) -> Result<String, E> {
        Ok(format!("[{key}]"))
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        let mut shown: String = key.chars().take(LONGEST_KEY).collect();
        if shown.len() < key.len() {
            shown.push('…');
        }
        let is_word = !shown.is_empty() && shown.chars().all(|it| it.is_alphanumeric() || it == '_');
        Ok(if is_word { shown } else { format!("[{shown:?}]") })
    }
}
