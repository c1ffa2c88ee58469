//! For each engine, one recursive type that takes every path through its decoder.

use std::collections::BTreeMap;

use hrpc::writable::{AnyWritable, BytesWritable, IntWritable, MapWritable, SortedMapWritable, Text};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Serde {
    Unit,
    Numbers(bool, u8, i16, u32, i64, u128, f32, f64, char),
    Text(String),
    Bytes(Vec<u8>),
    Units(Vec<()>),
    Maybe(Option<Option<Box<Serde>>>),
    List(Vec<Serde>),
    Map(BTreeMap<String, Serde>),
    Record { name: String, next: Option<Box<Serde>> },
}

impl Serde {
    pub fn sample() -> Self {
        Self::List(vec![
            Self::Numbers(true, 1, -2, 3, -4, 5, 6.0, 7.0, 'é'),
            Self::Bytes(vec![1, 2]),
            Self::Units(vec![(); 2]),
            Self::Maybe(Some(Some(Box::new(Self::Unit)))),
            Self::Map([("key".into(), Self::Text("text".into()))].into()),
            Self::Record { name: "name".into(), next: None },
        ])
    }
}

#[derive(hrpc::Writable)]
#[writable(class = "org.apache.hadoop.io.Writable")]
pub enum Java {
    #[writable(class = "Numbers")]
    Numbers {
        #[writable(vint)]
        short: i32,
        #[writable(vlong)]
        long: i64,
        #[writable(object)]
        floats: Vec<f64>,
        #[writable(two_d)]
        grid: Vec<Vec<IntWritable>>,
    },
    #[writable(class = "Strings")]
    Strings {
        #[writable(text)]
        text: String,
        #[writable(utf8)]
        utf8: String,
        #[writable(java_utf)]
        java_utf: String,
        #[writable(string)]
        string: Option<String>,
        color: Color,
    },
    #[writable(class = "Stock")]
    Stock {
        map: MapWritable,
        sorted: SortedMapWritable<Text, BytesWritable>,
        #[writable(object)]
        any: Option<AnyWritable>,
        #[writable(object)]
        bytes: Vec<u8>,
    },
    #[writable(class = "Family")]
    Family {
        #[writable(object)]
        children: Vec<Option<Java>>,
    },
}

#[derive(hrpc::Writable)]
#[writable(enum = "Color")]
pub enum Color {
    Red,
    Green,
}

impl Java {
    /// Every dialect can send this one.
    pub fn sample() -> Self {
        Self::Stock {
            map: [(AnyWritable::Text("key".into()), AnyWritable::Int(IntWritable(1)))].into_iter().collect(),
            sorted: [(Text::from("key"), BytesWritable::from(vec![1]))].into_iter().collect(),
            any: Some(AnyWritable::Int(IntWritable(2))),
            bytes: vec![1, 2],
        }
    }

    /// One of each variant. HBase has no codes for its arrays.
    pub fn family() -> Self {
        let text = || "é\0😀".to_owned();
        let children = [
            Self::Numbers { short: 300, long: -1 << 40, floats: vec![1.0], grid: vec![vec![IntWritable(1)]] },
            Self::Strings { text: text(), utf8: text(), java_utf: text(), string: Some(text()), color: Color::Green },
            Self::sample(),
        ];
        Self::Family { children: children.into_iter().map(Some).collect() }
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Message {
    #[prost(message, repeated, tag = 1)]
    children: Vec<Message>,
    #[prost(uint64, repeated, tag = 2)]
    numbers: Vec<u64>,
    #[prost(bytes = "vec", tag = 3)]
    bytes: Vec<u8>,
    #[prost(btree_map = "string, fixed64", tag = 4)]
    map: BTreeMap<String, u64>,
}

impl Message {
    pub fn sample() -> Self {
        Self { children: vec![Self::default()], numbers: vec![1, 300], bytes: vec![1], map: [("key".into(), 1)].into() }
    }
}

pub fn with_cells() -> hrpc::WithCells<Message> {
    let mut cells = hrpc::cells::Cells::builder();
    for row in [&b"a"[..], b"bc"] {
        cells.push(hrpc::cells::Cell::new(row, b"f", b"q", b"value")).expect("it is small");
    }
    hrpc::WithCells::new(Message::sample(), cells.build())
}
