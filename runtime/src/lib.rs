//! The ompzc runtime: LLVM's `libomptarget` interface over device plugins, with automatic zero-copy.
//!
//! Each module uses only those before it in this order: `base`, `os`, `pool`, `mapping`, `trace`,
//! `device`, `manager`, `ext`, `capi`. `docs/architecture.md` has the terms, invariants and locks.

mod base;
mod capi;
mod device;
mod ext;
mod manager;
mod mapping;
mod os;
mod pool;
mod trace;

pub use base::error::Error;
pub use manager::listing::{ListedDevice, Listing, check_settings, list_devices, list_machine};
pub use manager::precompile::{Precompiler, Target};
pub use ompzc_native::trust::trusted;

/// The text of `ompzc.h`.
pub const HEADER: &str = include_str!("../include/ompzc.h");
