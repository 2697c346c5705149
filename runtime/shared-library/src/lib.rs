//! `libomptarget.so`: the runtime's C interface as a shared library.
//!
//! It is a crate of its own because Cargo gives a crate that is also a Rust library no link-time
//! optimisation.

use ompzc_runtime as _;
