#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| hrpc_fuzz::dialect::replay_http(input));
