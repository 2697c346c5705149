//! Fuzzes the parser that `OMPZC_FUZZ_PARSER` names.
#![no_main]

use ompzc_tests::parsers::{PARSERS, Parser};
use std::sync::LazyLock;

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let name = std::env::var("OMPZC_FUZZ_PARSER").unwrap_or_default();
    PARSERS.iter().find(|it| it.0 == name).expect("OMPZC_FUZZ_PARSER names no parser").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    PARSER(bytes);
});
