//! The caching allocator of one device, as arithmetic on addresses.
//!
//! Small blocks are cut from slabs, and large ones are whole driver allocations, called chunks. An
//! idle chunk waits in a cache. A [`Pool`] never calls the driver, so it can sit under a lock:
//! [`allocate`] makes those calls through a [`Driver`], which may unlock around them.
#![forbid(unsafe_code)]

mod allocator;
mod cache;
mod driver;
mod placement;
mod stack;
#[cfg(test)]
mod tests;

pub use allocator::{Block, Pool, SlabId};
pub use cache::{Limits, Statistics};
pub use driver::{Driver, allocate};
pub use placement::Placement;
pub use stack::{End, Mark, Stack};
