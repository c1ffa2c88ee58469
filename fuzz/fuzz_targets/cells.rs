#![no_main]

use hrpc::cells::Cells;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(cells) = Cells::from_bytes(input.to_vec()) else { return };
    let (mut rest, mut copy) = (cells.clone(), Cells::builder());
    for cell in &cells {
        assert!(rest.split_to(1).unwrap().iter().eq([cell]));
        // A row or a family that is too long for Java is read, and is not written.
        if copy.push(cell).is_err() {
            return;
        }
    }
    assert!(rest.as_bytes().is_empty() && copy.build().iter().eq(&cells));
});
