//! Damaged inputs, and inputs that are built to be expensive.

use ompzc_loader::binary::Binary;
use ompzc_loader::opencl_image::formula::Formula;
use ompzc_loader::opencl_image::{Globals, Image, Kernel, Parameter, Shape, Variant};
use ompzc_tests::Build;
use ompzc_tests::parsers::PARSERS;
use serde_json::Value;
use std::collections::BTreeSet;

const CONTAINER_MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];

fn accepts(parser: &str, bytes: &[u8]) -> bool {
    PARSERS.iter().find(|it| it.0 == parser).unwrap().1(bytes)
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Of an image with one flat kernel.
fn sound_tables() -> String {
    let extents = vec![Formula::Argument(0)];
    let variants = vec![Variant { shape: Shape::Flat, extents, ..Variant::default() }];
    let kernel = Kernel { parameters: vec![Parameter::Scalar], variants, ..Kernel::default() };
    let globals = Globals { bytes: 16, ..Globals::default() };
    serde_json::to_string(&Image { kernels: vec![kernel], globals, ..Image::default() }).unwrap()
}

#[test]
fn a_sound_input_is_accepted_junk_is_refused_and_no_damage_panics() {
    let program = Build::new("globals.c").flags(["-s"]).build();
    let binary = std::fs::read(&program.path).unwrap();
    let container = &binary[binary.windows(4).position(|it| it == CONTAINER_MAGIC).unwrap()..];
    let length = u64::from_le_bytes(container[8..16].try_into().unwrap());
    let trace: String = program.run().finish().trace.iter().map(|it| format!("{it}\n")).collect();
    let inputs: [Vec<u8>; PARSERS.len()] = [
        container[..length as usize].into(),
        [words(&[0, 0, 32, 64, 1, 64, 0, 0]), b"name\0".into()].concat(),
        Binary::parse(&binary).unwrap().containers[0].image.into(),
        binary.clone(),
        sound_tables().into(),
        trace.into(),
        "OMPZC_POOL_LIMIT=12M\nOMPZC_ZERO_COPY=on".into(),
    ];
    for ((name, parser), sound) in PARSERS.into_iter().zip(inputs) {
        assert!(parser(&sound), "{name}");
        assert!(!parser(&[&b"OMPZC_POOL_LIMIT="[..], &[0xff; 4096]].concat()), "{name}");
        // Headers come first, so the places grow ever further apart.
        let places = std::iter::successors(Some(0), |at| Some(at + 1 + at / 64));
        let mut refusals = 0;
        for at in places.take_while(|&at| at < sound.len()) {
            let mut damaged = sound.clone();
            damaged[at] ^= 0xff;
            refusals += usize::from(!parser(&damaged)) + usize::from(!parser(&sound[..at]));
        }
        assert!(refusals > 0, "{name}");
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
        let (before, after) = (r#"{"load":[8,"#.repeat(depth), "]}".repeat(depth));
        sound_tables().replace(r#"{"argument":0}"#, &format!(r#"{before}{{"argument":0}}{after}"#))
    };
    assert!(tables(20).len() > tables(0).len() && accepts("opencl-image", tables(20).as_bytes()));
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
