//! What Java knows of a protocol beyond its descriptors, stored as options on them.
//!
//! `docs/import.md` specifies these messages. Users keep the files, so a number never changes its meaning.

use prost::Message;
use prost_reflect::DynamicMessage;

pub(crate) const V9: &str = "v9";
pub(crate) const HBASE_2: &str = "hbase-2";

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Protocol {
    #[prost(string, optional, tag = 1)]
    pub name: Option<String>,
    #[prost(int64, optional, tag = 2)]
    pub version: Option<i64>,
    #[prost(string, optional, tag = 3)]
    pub dialect: Option<String>,
    #[prost(string, repeated, tag = 4)]
    pub server_principal_keys: Vec<String>,
    #[prost(string, optional, tag = 5)]
    pub client_principal_key: Option<String>,
    #[prost(string, optional, tag = 6)]
    pub token_kind: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Marks {
    #[prost(bool, tag = 1)]
    pub idempotent: bool,
    #[prost(bool, tag = 2)]
    pub at_most_once: bool,
    #[prost(bool, tag = 3)]
    pub read_only: bool,
    #[prost(bool, tag = 4)]
    pub active_only: bool,
}

/// `ServiceOptions` or `MethodOptions`, with only our extension.
#[derive(Message)]
struct Options {
    #[prost(bytes = "vec", optional, tag = 64772)]
    ours: Option<Vec<u8>>,
}

/// Our extension of `options`, if they have it.
pub(crate) fn read<M: Message + Default>(options: &DynamicMessage) -> Option<M> {
    M::decode(&options.transcode_to::<Options>().ok()?.ours?[..]).ok()
}

pub(crate) fn write(facts: &impl Message, options: &mut DynamicMessage) {
    let extension = Options { ours: Some(facts.encode_to_vec()) };
    options.transcode_from(&extension).expect("options take any extension");
}

impl Protocol {
    /// Whether `word` is its name on the wire or the last part of that, where YARN's `PB` may be left out.
    pub(crate) fn is_called(&self, word: &str) -> bool {
        let last = self.name().rsplit('.').next().unwrap_or_default();
        self.name.is_some() && (word == self.name() || word == last || Some(word) == last.strip_suffix("PB"))
    }
}
