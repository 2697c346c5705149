//! Prints a kernel and its callees as OpenCL C 1.2. All decisions have been made by then.
//!
//! Each value is a variable for each scalar in it, each instruction a statement, and each branch a
//! `goto`. Integers are unsigned and zero above their width. Pointers are to `uchar`.

mod arithmetic;
mod atomics;
mod calls;
mod common;
mod control;
mod conversions;
mod function;
mod kernel;
mod llvm_intrinsics;
mod memory;
mod scalar;
mod types;
mod values;
mod vectors;

pub use kernel::source;

pub const PRELUDE: &str = include_str!("prelude.cl");
