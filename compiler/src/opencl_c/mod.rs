//! Prints a kernel and its callees as OpenCL C 1.2. All decisions have been made by then.
//!
//! Each value is a variable for each scalar in it, each instruction a statement, and each branch a
//! `goto`. Integers are unsigned and zero above their width. Pointers are to `uchar`.

mod arithmetic;
mod atomics;
mod bounds;
mod calls;
mod common;
mod control;
mod conversions;
mod function;
mod kernel;
mod listing;
mod llvm_intrinsics;
mod memory;
mod scalar;
mod types;
mod values;
mod vectors;
mod wide_integers;

pub use bounds::check_bytes;
pub use kernel::source;

/// Each part of the prelude, with the words by which a source shows that it needs it.
const PRELUDE: [(&[&str], &str); 4] = [
    (&[""], include_str!("prelude.cl")),
    (&["wide", "huge"], include_str!("wide.cl")),
    (&["huge"], include_str!("huge.cl")),
    (&["short_real_"], include_str!("short_reals.cl")),
];

/// What must go before each of these sources.
pub fn prelude(sources: &[&str]) -> String {
    let is_needed = |word: &&str| sources.iter().any(|source| source.contains(word));
    let parts = PRELUDE.iter().filter(|(words, _)| words.iter().any(is_needed));
    let checks = is_needed(&"report_fault(checks)").then(bounds::prelude);
    parts.map(|&(_, part)| part).chain(checks.as_deref()).collect()
}
