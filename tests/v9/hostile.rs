//! Recorded conversations with damage, fed straight to the codecs, where no task can hide a panic.

use std::sync::Arc;

use hrpc::{Dialect, Protocol, Result, User};
use hrpc_core::catalog::Catalog;
use hrpc_core::dialect::{Accepting, Opening, Window};
use hrpc_core::format::Limits;
use hrpc_core::wire::Wire;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::protocols::{Sample, TestService};
use crate::vectors::Recording;

const RECORDINGS: [&str; 9] = [
    "caller-context",
    "discovery",
    "error-application",
    "error-version-mismatch",
    "fatal-unauthorized",
    "old-client-refused",
    "ping",
    "sasl-simple-only",
    "writable",
];

/// One side of a recording, with a few bytes changed, added or left out.
fn damaged(side: fn(&Recording) -> Vec<&[u8]>) -> impl Strategy<Value = Vec<u8>> {
    let originals = RECORDINGS.map(|name| side(&Recording::load(&format!("v9/{name}"))).concat());
    let edit = (any::<Index>(), 0..2usize, prop::collection::vec(any::<u8>(), 0..2));
    (select(originals.to_vec()), prop::collection::vec(edit, 0..4)).prop_map(|(mut bytes, edits)| {
        for (place, removed, added) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..start + removed, added);
        }
        bytes
    })
}

fn limits() -> impl Strategy<Value = Limits> {
    select(vec![100, 1 << 20]).prop_map(|frame| Limits { frame, ..Limits::default() })
}

/// All that a codec makes of `input` in pieces of `size`: its events, the error that ends it, and its output.
fn feed<E: std::fmt::Debug>(
    input: &[u8],
    size: usize,
    mut read: impl FnMut(&mut Wire) -> Result<Option<E>>,
) -> (Vec<String>, Vec<u8>) {
    let (mut wire, mut log) = (Wire::default(), Vec::new());
    'input: for piece in input.chunks(size) {
        wire.input.push(piece);
        while let Some(event) = read(&mut wire).transpose() {
            log.push(format!("{event:?}"));
            if event.is_err() || log.last().unwrap().contains("Refused(") {
                break 'input;
            }
            assert!(log.len() <= input.len(), "events come without input");
        }
    }
    (log, wire.output.take_all())
}

fn config() -> ProptestConfig {
    let rng_seed = prop::test_runner::RngSeed::Fixed(9);
    ProptestConfig { cases: 2000, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_server_reads_the_same_however_input_is_split(
        input in damaged(Recording::client),
        limits in limits(),
        size in 1..40usize,
        takes_raw: bool,
    ) {
        let tables = [<dyn TestService>::describe(), <dyn Sample>::describe()].map(Arc::new);
        let catalog = Arc::new(Catalog::new(&tables, takes_raw).unwrap());
        let authenticator = hrpc::security::Authenticator::simple();
        let accepting = Accepting { catalog, limits, window: Window::UNLIMITED, server_id: 0, authenticator };
        let [whole, split] = [input.len(), size].map(|size| {
            let mut codec = Dialect::V9.rules().accept(accepting.clone());
            feed(&input, size, |wire| codec.read(wire))
        });
        prop_assert_eq!(whole, split);
    }

    #[test]
    fn a_client_reads_the_same_however_input_is_split(
        input in damaged(Recording::server),
        limits in limits(),
        size in 1..40usize,
        writable: bool,
    ) {
        let table = Arc::new(if writable { <dyn Sample>::describe() } else { <dyn TestService>::describe() });
        let user = User::new("alice");
        let opening = Opening { table, method: None, user, login: None, check_version: true, watches_serving: false, limits, client_id: [7; 16] };
        let [whole, split] = [input.len(), size].map(|size| {
            let mut codec = Dialect::V9.rules().open(&opening, &mut Wire::default()).unwrap();
            feed(&input, size, |wire| codec.read(wire))
        });
        prop_assert_eq!(whole, split);
    }
}
