//! The mapping table and OpenMP's rules over it.
//!
//! Nothing here reads or writes mapped data, or calls a driver. A construct's items go in and a
//! [`Plan`] of steps comes out, which the device layer then executes.
#![forbid(unsafe_code)]

mod arena;
mod attach;
mod busy;
mod describe;
mod enter;
mod entry;
mod exit;
mod imported_pages;
mod imports;
mod index;
mod item;
#[cfg(test)]
mod model_tests;
mod pinned;
mod plan;
mod rules;
mod sharing;
mod step;
pub mod strided;
mod table;
mod transfer;
mod update;

pub use entry::{Mapping, Owner, PinReason, Storage, StorageReason, Translation};
pub use imported_pages::{Import, ImportRules};
pub use item::{Construct, MapFlags, MapItem, Role};
pub use plan::Plan;
pub use rules::Rules;
pub use sharing::{Reach, Sharing};
pub use step::{Attachment, SkipReason, Step, Transfer, TransferReason};
pub use table::Table;
