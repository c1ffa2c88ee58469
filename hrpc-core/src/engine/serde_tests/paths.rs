//! What an error says of the place in a value.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize, Serializer};

use super::*;
use crate::ErrorKind::{InvalidData, Limit};
use crate::engine::{Msgpack, Postcard};

#[derive(Serialize, Deserialize)]
struct Batch<T> {
    name: String,
    jobs: Vec<Job<T>>,
}

#[derive(Serialize, Deserialize)]
struct Job<T> {
    id: u8,
    owner: Option<T>,
}

#[derive(Serialize, Deserialize)]
enum Order<T> {
    Run { job: T },
    Pair(u8, T),
    Only(T),
}

/// Written as a number. 2 cannot be read as a `Bit`, and 3 cannot be written.
struct Number(u16);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, format: S) -> std::result::Result<S::Ok, S::Error> {
        if self.0 == 3 { Err(serde::ser::Error::custom("no threes")) } else { format.serialize_u16(self.0) }
    }
}

fn batch(last: u16) -> Batch<Number> {
    let jobs = [0, 1, 0, last].map(|number| Job { id: 7, owner: Some(Number(number)) });
    Batch { name: "nightly".into(), jobs: jobs.into() }
}

#[derive(Deserialize)]
#[serde(try_from = "u16")]
struct Bit;

impl TryFrom<u16> for Bit {
    type Error = &'static str;

    fn try_from(number: u16) -> std::result::Result<Self, Self::Error> {
        if number < 2 { Ok(Self) } else { Err("no bit") }
    }
}

#[test]
fn a_fault_is_named_by_its_path() {
    for_both! {
        assert_fails(write_under::<E, _>(&batch(3), Limits::default()), InvalidData, "at `jobs[3].owner`: no threes");
        assert_fails(read::<E, Batch<Bit>>(&write::<E, _>(&batch(2))), InvalidData, "at `jobs[3].owner`: no bit");
    }
}

#[test]
fn variants_and_keys_are_part_of_the_path() {
    let value = |number| {
        let orders = [Order::Run { job: Number(number) }, Order::Pair(0, Number(number)), Order::Only(Number(number))];
        orders.map(|order| BTreeMap::from([("a", BTreeMap::new()), ("b\n", BTreeMap::from([(-5, order)]))]))
    };
    type Read = BTreeMap<String, BTreeMap<i16, Order<Bit>>>;
    for ((unwritable, unreadable), (described, positional)) in
        value(3).iter().zip(value(2)).zip([(".Run.job", ".job"), (".Pair[1]", "[1]"), (".Only", "")])
    {
        let path = format!(r#"at `["b\n"][-5]{described}`: "#);
        for_both! { assert_fails(write_under::<E, _>(unwritable, Limits::default()), InvalidData, &path); }
        assert_fails(read::<Msgpack, Read>(&write::<Msgpack, _>(&unreadable)), InvalidData, &path);
        let path = format!("at `[entry 1][entry 0]{positional}`: ");
        assert_fails(read::<Postcard, Read>(&write::<Postcard, _>(&unreadable)), InvalidData, &path);
    }
}

#[test]
fn a_field_is_named_as_it_arrived() {
    let reordered = write::<Msgpack, _>(&BTreeMap::from([("extra", 0), ("fresh", 0), ("id", 300)]));
    assert_fails(read::<Msgpack, Job<u8>>(&reordered), InvalidData, "at `id`: ");
    assert_fails(read::<Msgpack, Vec<Job<u8>>>(&bytes("91 80")), InvalidData, "at `[0]`: missing field `id`");
}

#[test]
fn a_long_path_leaves_room_for_the_cause() {
    let level = [&[0x81, 0xd9, 200][..], &[b'k'; 200]].concat();
    let error = read::<Msgpack, serde::de::IgnoredAny>(&level.repeat(200)).unwrap_err();
    assert!(error.kind() == Limit && error.to_string().len() < 400, "{error}");
    assert!(error.to_string().ends_with("the nesting limit of 128; raise `max_nesting`"), "{error}");
}

#[test]
fn a_json_null_is_called_that() {
    let value = [Some(serde_json::Value::Null)];
    assert_fails(write_under::<Msgpack, _>(&value, Limits::default()), InvalidData, "`[0]`: `Some` of a JSON null");
}

#[test]
fn what_serde_cannot_read_from_its_buffer_names_the_engine_that_can() {
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged {
        V { at: SocketAddr },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        V(u128),
    }
    #[derive(Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        job: Job<SocketAddr>,
    }
    fn assert_advised<T: Encode<Msgpack> + Decode<Msgpack>>(value: T) {
        assert_fails(read::<Msgpack, T>(&write(&value)), InvalidData, "use `engine = json`");
    }
    let at = SocketAddr::from(([127, 0, 0, 1], 1));
    assert_advised(vec![Tagged::V { at }]);
    assert_advised(Untagged::V(1));
    assert_advised(Flat { job: Job { id: 0, owner: Some(at) } });

    let other = read::<Msgpack, (serde_json::Value, u8)>(&bytes("92 01 c0")).unwrap_err();
    assert!(!other.to_string().contains("engine = json"), "{other}");
}

#[test]
fn the_path_in_an_argument_starts_with_its_name() {
    use crate::glue::Value;
    let written = Value::<Msgpack, Vec<Job<u16>>>::write(&batch(3).jobs, "jobs", &mut Writer::new());
    assert_fails(written, InvalidData, "argument `jobs`: at `jobs[3].owner`: no threes");
}
