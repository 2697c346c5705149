//! What the fuzzer found, and inputs that are built to be expensive.

use ompzc_tests::parsers::PARSERS;
use ompzc_tests::repository;

fn accepts(parser: &str, bytes: &[u8]) -> bool {
    PARSERS.iter().find(|it| it.0 == parser).unwrap().1(bytes)
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn no_input_that_the_fuzzer_found_panics() {
    let mut replayed = 0;
    for (name, parser) in PARSERS {
        for file in
            std::fs::read_dir(repository().join("fuzz/found").join(name)).into_iter().flatten()
        {
            parser(&std::fs::read(file.unwrap().path()).unwrap());
            replayed += 1;
        }
    }
    assert!(replayed > 0);
}

#[test]
fn deep_nesting_is_refused() {
    let tables = |depth| {
        let formula = format!("{}0{}", "[".repeat(depth), "]".repeat(depth));
        format!(r#"{{"prelude":"","kernels":[{{"variants":[{{"extents":[{formula}]}}]}}]}}"#)
    };
    assert!(!accepts("opencl-image", tables(1_000_000).as_bytes()));
}

#[test]
fn names_and_images_cannot_be_multiplied() {
    // A descriptor whose entries all share one name.
    let with_name = |name_bytes: usize| {
        const ENTRIES: u64 = 1000;
        let end = 32 + 32 * ENTRIES;
        let entries = words(&[1, end, 0, 0]).repeat(ENTRIES as usize);
        [words(&[0, 0, 32, end]), entries, vec![b'x'; name_bytes], vec![0]].concat()
    };
    assert!(accepts("entries", &with_name(1000)));
    assert!(!accepts("entries", &with_name(1 << 20)));

    let with_images =
        |count| [words(&[count, 32, 0, 0]), words(&[0, 32, 0, 0]).repeat(count as usize)].concat();
    assert!(accepts("entries", &with_images(256)));
    assert!(!accepts("entries", &with_images(257)));
}
