//! The ompzc runtime: LLVM's `libomptarget` interface over device plugins, with automatic zero-copy.
//!
//! `docs/architecture.md` has the layers, the invariants and the lock order.

mod address;
mod capi;
mod check;
mod device;
mod ending;
mod error;
mod host_plugin;
mod libomp;
mod library;
mod mapping;
mod mpi;
mod observe;
mod ompt;
mod plans;
mod platform;
mod plugins;
mod policy;
mod pool;
mod process;
mod registry;
mod runner;
mod selection;
mod settings;
mod shared_heap;
mod source;
mod survey;
mod threads;
mod trust;
mod visit;

pub use error::Error;
pub use survey::{DeviceSurvey, check_settings, survey};
pub use trust::trusted;

/// The text of `ompzc.h`.
pub const HEADER: &str = include_str!("../include/ompzc.h");

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x6f6d_707a);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
