//! The options that `hrpc import` stores on services and methods, as far as a trait needs them.
//!
//! `docs/import.md` specifies them. Users keep the files, so a number never changes its meaning.

use prost::Message;
use prost_reflect::DynamicMessage;

#[derive(Message)]
pub(crate) struct Protocol {
    #[prost(string, optional, tag = 1)]
    pub name: Option<String>,
    #[prost(int64, optional, tag = 2)]
    pub version: Option<i64>,
    #[prost(string, optional, tag = 3)]
    pub dialect: Option<String>,
    #[prost(string, repeated, tag = 4)]
    pub server_principal_keys: Vec<String>,
    #[prost(string, optional, tag = 6)]
    pub token_kind: Option<String>,
}

#[derive(Message)]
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
    #[prost(bytes = "vec", tag = 64772)]
    ours: Vec<u8>,
}

/// Our extension of `options`. Without one, nothing in it is set.
pub(crate) fn read<M: Message + Default>(options: &DynamicMessage) -> Result<M, prost::DecodeError> {
    M::decode(&options.transcode_to::<Options>()?.ours[..])
}
