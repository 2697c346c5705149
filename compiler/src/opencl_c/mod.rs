//! Prints a kernel and its callees as OpenCL C 1.2. All decisions have been made by then.
//!
//! Each value is a variable for each scalar in it, each instruction a statement, and each branch a
//! `goto`. Integers are unsigned and zero above their width. Pointers are to `uchar`.

mod arithmetic;
mod atomics;
mod calls;
mod control;
mod conversions;
mod function;
mod kernel;
mod llvm_intrinsics;
mod memory;
mod scalar;
mod values;
mod vectors;

pub use kernel::source;

use crate::Refusal;
use crate::analysis::placement::Space;
use crate::llvm::Value;

pub const PRELUDE: &str = include_str!("prelude.cl");

type Result<T> = std::result::Result<T, Refusal>;

fn unsupported(value: Value) -> Refusal {
    Refusal::new(format!("OpenCL C has nothing that does `{value}`"))
}

fn space_name(space: Space) -> &'static str {
    match space {
        Space::Private => "private",
        Space::Local => "local",
        Space::Global => "global",
    }
}
