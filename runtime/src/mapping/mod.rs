//! The mapping table and OpenMP's rules over it.
//!
//! Nothing here touches memory. A construct's items go in and a [`Plan`] of steps comes out, which
//! the device layer then carries out.
#![forbid(unsafe_code)]

mod arena;
mod attach;
mod enter;
mod entry;
mod exit;
mod index;
mod item;
#[cfg(test)]
mod model_tests;
mod plan;
pub mod strided;
mod table;
mod update;

pub use entry::{Mapping, Residence, Storage};
pub use item::{MapFlags, MapItem, Role};
pub use plan::{Attachment, Plan, SkipReason, Step, StorageReason, Transfer, TransferReason, Way};
pub use table::Table;

use crate::address::{DeviceAddr, HostRange};
use crate::pool::{Block, Placement};
use crate::source::{Name, Site};

/// What the table needs to know of a device's memory.
pub trait DeviceMemory {
    /// Why the range cannot be shared; `None` if it can.
    fn obstacle_to_sharing(&self, range: HostRange) -> Option<StorageReason>;
    fn allocate(&mut self, placement: Placement) -> Result<Block, ompzc_plugin_api::Error>;
    fn release(&mut self, block: Block);
}

/// The same for all items of a construct.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rules {
    pub site: Site,
    /// The program `requires unified_shared_memory`, so `close` asks for a copy.
    pub unified: bool,
    /// Attach pointers even when neither side is new.
    pub always_attach: bool,
    /// Plan also the steps that only observers care about.
    pub observed: bool,
    /// Plan elided transfers, even if nothing else is observed.
    pub counted: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum MapError {
    #[error(
        "{name} ({range}) has the `present` modifier but is not mapped; \
         map it first, as with `target enter data`"
    )]
    NotPresent { name: Name, range: HostRange },
    #[error(
        "{name} ({range}) overlaps {existing} without lying inside it; \
         OpenMP cannot extend a mapping, so map the whole range first"
    )]
    Overlap { name: Name, range: HostRange, existing: Box<Mapping> },
    #[error(
        "no device memory for {name} ({bytes} bytes): {cause}; \
         map less at a time, or release data that is no longer needed"
    )]
    Allocation { name: Name, bytes: u64, cause: ompzc_plugin_api::Error },
}

/// Where an item's base lies on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Translation {
    pub address: DeviceAddr,
    /// The start of the storage that `address` refers to.
    pub anchor: DeviceAddr,
}
