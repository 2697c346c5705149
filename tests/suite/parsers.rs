//! What the fuzzer found, and inputs that are built to be expensive.

use ompzc_tests::parsers::PARSERS;
use ompzc_tests::{Build, repository};
use serde_json::Value;
use std::collections::BTreeSet;

fn accepts(parser: &str, bytes: &[u8]) -> bool {
    PARSERS.iter().find(|it| it.0 == parser).unwrap().1(bytes)
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn junk_is_refused_and_no_input_that_the_fuzzer_found_panics() {
    for (name, parser) in PARSERS {
        assert!(!parser(&[&b"OMPZC_POOL_LIMIT="[..], &[0xff; 4096]].concat()), "{name}");
        let found = std::fs::read_dir(repository().join("tests/fuzz/found").join(name));
        for file in found.into_iter().flatten() {
            parser(&std::fs::read(file.unwrap().path()).unwrap());
        }
    }
}

/// A fuzzer seldom writes twenty digits that fit.
#[test]
fn no_number_in_a_trace_overflows_a_total() {
    let outcome =
        Build::new("insight/waste.c").build().run().options(["--zero-copy", "off"]).finish();
    let is_size = |name: &str, value: &Value| {
        value.is_u64() && (name.ends_with("bytes") || name.ends_with("s") && name != "threads")
    };
    let fields = outcome.trace.iter().flat_map(|event| event.as_object().unwrap());
    let sizes: BTreeSet<_> = fields.filter(|it| is_size(it.0, it.1)).map(|it| it.0).collect();
    assert!(sizes.len() > 3, "{sizes:?}");
    for name in sizes {
        let mut events = outcome.trace.clone();
        events
            .iter_mut()
            .filter_map(|event| event.get_mut(name))
            .for_each(|it| *it = u64::MAX.into());
        let text: String = events.iter().map(|event| format!("{event}\n")).collect();
        assert!(accepts("trace", text.as_bytes()), "{name}");
    }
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
