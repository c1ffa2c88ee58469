use std::collections::BTreeMap;
use std::net::IpAddr;

use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;
use crate::ErrorKind::{InvalidData, Limit, UnknownMethod};
use crate::engine::{Json, Msgpack, Postcard};
use crate::glue::{self, Arguments};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Host { address: IpAddr },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Address(IpAddr),
    Name(String),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    #[serde(flatten)]
    hosts: BTreeMap<String, IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// The bytes are `serde_json`'s own, under this engine and under the others for a JSON caller.
#[track_caller]
fn assert_as_serde_json<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static>(value: T) {
    let expected = serde_json::to_vec(&value).unwrap();
    assert_eq!(write::<Json, _>(&value), expected);
    assert_eq!(read::<Json, T>(&expected).unwrap(), value);
    for_both! {
        let mut reader = Reader::new(expected.clone()).in_json();
        assert_eq!(<T as Decode<E>>::decode(&mut reader).unwrap(), value);
        let mut writer = reader.writer();
        Encode::<E>::encode(&value, &mut writer).unwrap();
        assert_eq!(writer.finish().unwrap(), expected);
    }
}

#[test]
fn types_made_for_json_arrive_equal() {
    let address: IpAddr = "10.0.0.1".parse().unwrap();
    assert_as_serde_json(Tagged::Host { address });
    assert_as_serde_json(vec![Untagged::Address(address), Untagged::Name("a".into())]);
    assert_as_serde_json(Flat { hosts: [("a".into(), address)].into(), note: None });
    assert_as_serde_json(json!({"a": [1, -2, 0.5, null, {"b": "\n\u{1b}"}]}));
    assert_as_serde_json((u128::MAX, i128::MIN));
    assert_as_serde_json(BTreeMap::from([(1u64, ())]));
    assert_as_serde_json(vec![1u8, 2]);
    assert_as_serde_json(Some(vec![1u8, 2]));
    assert_as_serde_json(bytes::Bytes::from_static(b"ab"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn floats_keep_their_last_bit(bits: u64) {
        let (wide, narrow) = (f64::from_bits(bits), f32::from_bits(bits as u32));
        prop_assume!(wide.is_finite() && narrow.is_finite());
        let back = read::<Json, (f64, f32)>(&write::<Json, _>(&(wide, narrow))).unwrap();
        prop_assert_eq!((back.0.to_bits(), back.1.to_bits()), (bits, bits as u32));
    }
}

#[test]
fn a_float_that_json_cannot_hold_is_an_error() {
    assert_fails(
        write_under::<Json, _>(&[0.0, f64::NAN], Limits::default()),
        InvalidData,
        "`[1]`: JSON cannot hold NaN",
    );
    assert_fails(write_under::<Json, _>(&Some(f32::INFINITY), Limits::default()), InvalidData, "JSON cannot hold inf");
    assert_fails(read::<Json, f32>(b"1e300"), InvalidData, "out of range");
}

#[test]
fn the_limits_hold() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    let deepest = read::<Json, Value>(nested(128).as_bytes()).unwrap();
    assert_eq!(write::<Json, _>(&deepest), nested(128).as_bytes());
    assert_fails(write_under::<Json, _>(&[deepest], Limits::default()), Limit, "nesting limit of 128");
    assert_fails(read::<Json, Value>(nested(100_000).as_bytes()), Limit, "nesting limit of 128");

    let limits = Limits { expansion: 100_000, frame: 1000, ..Limits::default() };
    type Wide = Option<[u64; 32]>;
    let nulls = |count| write::<Json, _>(&vec![(); count]);
    assert!(read_under::<Json, Vec<Wide>>(&nulls(300), limits).is_ok());
    assert_fails(read_under::<Json, Vec<Wide>>(&nulls(400), limits), Limit, "expansion limit of 100000");
    assert!(read_under::<Json, Vec<Vec<Wide>>>(&write::<Json, _>(&vec![[0u8; 0]; 1000]), limits).is_ok());
    assert_fails(write_under::<Json, _>(&vec![0.5; 900], limits), Limit, "frame size limit of 1000");
}

#[test]
fn a_fault_has_its_path() {
    assert_fails(read::<Json, BTreeMap<String, Vec<u8>>>(br#"{"a": [], "b": [1, "x"]}"#), InvalidData, "at `b[1]`");
}

fn arguments<E: Engine>(text: &str) -> Result<(u8, Option<String>)>
where
    u8: glue::Value<E, u8>,
    Option<String>: glue::Value<E, Option<String>>,
{
    let mut reader = Reader::new(text.to_owned()).in_json();
    let mut arguments = Arguments::<E>::begin(&mut reader, 2)?;
    let count = <u8 as glue::Value<E, u8>>::read("count", &mut arguments)?;
    let note = <Option<String> as glue::Value<E, Option<String>>>::read("note", &mut arguments)?;
    arguments.end().map(|_| (count, note))
}

#[test]
fn arguments_come_by_position_or_by_name() {
    for read in [arguments::<Json>, arguments::<Msgpack>, arguments::<Postcard>] {
        for text in [r#"[1,"a"]"#, r#"[1,"a",null]"#, "\u{feff} {\r\n\"note\" : \"a\", \"c\\u006funt\":1 }\n"] {
            assert_eq!(read(text).unwrap(), (1, Some("a".into())), "{text}");
        }
        for text in ["[1]", r#"{"count":1}"#, r#"{"count":1,"note":null}"#] {
            assert_eq!(read(text).unwrap(), (1, None), "{text}");
        }
        assert_fails(read("[]"), UnknownMethod, "argument `count` was not sent");
        assert_fails(read(r#"{"cuont":1}"#), InvalidData, "argument `count` was not sent; the call has `cuont`");
        assert_fails(read(r#"{"count":1,"size":null}"#), InvalidData, "no argument `size`");
        assert_fails(read(r#"{"count":1,"count":2}"#), InvalidData, "`count` is given twice");
        assert_fails(read("[1,null,3]"), InvalidData, "no argument number 3");
        assert_fails(read("[256]"), InvalidData, "argument `count`");
        assert_fails(read(&format!("[1{}]", ",null".repeat(1000))), InvalidData, "over 66 arguments");
        assert_fails(read("1"), InvalidData, "not a JSON object or array");
        for text in ["[1,]", "[,1]", "[1", "[1 2]", "[1]]", "[1}", r#"{"count" 1}"#, "{1:1}", r#"{"count":1,}"#] {
            assert_fails(read(text), InvalidData, "not valid JSON");
        }
    }
}

#[test]
fn a_proxy_writes_an_array() {
    let mut writer = Writer::new();
    Json::begin_arguments(&mut writer, 2);
    Encode::<Json>::encode_argument(&[0u8; 0], &mut writer).unwrap();
    Encode::<Json>::encode_argument("[", &mut writer).unwrap();
    assert_eq!(writer.finish().unwrap(), r#"[[],"["]"#);
}
