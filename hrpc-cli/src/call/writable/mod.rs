//! `TYPE:VALUE` words to Java's objects, and an object to JSON.

mod layout;
mod primitive;
mod read;
mod write;

use hrpc::Result;
use hrpc::engine::{EngineKind, Writable};
use hrpc::writable::{Reader, Writer};
use hrpc_core::engine::Engine;
pub(crate) use layout::ClassLayout;
use layout::Layouts;
use serde_json::Value;

use super::{Codec, words};

const STRING: &str = "java.lang.String";
const LIST: &str = "java.util.List";
const MAP: &str = "org.apache.hadoop.io.MapWritable";
const SORTED_MAP: &str = "org.apache.hadoop.io.SortedMapWritable";

pub(super) struct Objects {
    layouts: Layouts,
    words: Vec<String>,
}

impl Objects {
    pub(super) fn new(classes: &[ClassLayout], words: &[String]) -> Self {
        Self { layouts: Layouts::new(classes), words: words.to_vec() }
    }
}

impl Codec for Objects {
    const ENGINE: EngineKind = EngineKind::Writable;
    type Output = Value;

    fn write_arguments(&self, writer: &mut Writer) -> Result<()> {
        Writable::begin_arguments(writer, self.words.len());
        let write = |(index, word): (_, &String)| self.layouts.write_word(word, writer).map_err(words::at(index));
        self.words.iter().enumerate().try_for_each(write)
    }

    fn read_result(&self, reader: &mut Reader) -> Result<Value> {
        self.layouts.read_object(reader)
    }
}
