//! One mapped range of host memory.

use super::item::{MapFlags, MapItem};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::source::{Location, Name};
use crate::pool::SlabId;
use std::fmt;
use std::num::NonZeroU32;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Storage {
    /// The device uses the host's bytes.
    #[default]
    Shared,
    /// The device uses the host's bytes, at an address of its own.
    Imported,
    /// The device has its own instance for as long as the range is mapped.
    Copy,
    /// The device has its own instance, which no construct removes.
    Resident,
}

impl Storage {
    /// Whether kernels work on the host's own bytes.
    #[inline]
    pub fn is_in_place(self) -> bool {
        matches!(self, Self::Shared | Self::Imported)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Shared | Self::Imported => "shared",
            Self::Copy => "copy",
            Self::Resident => "resident",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum StorageReason {
    #[default]
    Reachable,
    ZeroCopyOff,
    Unreachable,
    Close,
    PointsToUnshared,
    Global,
    UnifiedGlobal,
    Association,
    Planned,
    Imported,
    DriverCopiesIt,
    // The rest are why an entry is not imported.
    TooSmallToImport,
    /// OpenCL leaves buffers over overlapping host memory undefined.
    SharesPage,
    NeedsAddress,
    HoldsPointer,
    ReadOnly,
    ImportIsCopy,
    ImportRefused,
}

/// Why an entry outlives every construct.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PinReason {
    Global,
    /// A `const` global or a function: nothing can be copied to or from it.
    ReadOnlyGlobal,
    /// A global under `requires unified_shared_memory`, which has only the host's instance.
    UnifiedGlobal,
    /// `omp_target_associate_ptr`.
    Association,
    /// A resource of a memory plan, with storage of its own.
    Planned,
    /// A resource of a memory plan that the device uses in place.
    PlannedShared,
}

bitflags::bitflags! {
    /// What stays true of an entry between constructs.
    #[derive(Debug, Clone, Copy, Default)]
    pub(super) struct EntryFlags: u8 {
        const HAS_ATTACHMENTS = 1 << 1;
        /// Its device address is known outside the table, so it can no longer move.
        const ESCAPED = 1 << 2;
        /// A pointer that is mapped only because its target is.
        const IMPLIED = 1 << 3;
    }

    /// What the current construct has found out about an entry. Clear between constructs.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub(super) struct ConstructFlags: u16 {
        const USED = 1 << 0;
        const NEW = 1 << 1;
        const COUNTS_DYNAMIC = 1 << 2;
        const COUNTS_HOLD = 1 << 3;
        const DELETES_DYNAMIC = 1 << 4;
        const DELETES_HOLD = 1 << 5;
        /// Was shared, and gets an instance of its own now.
        const UNSHARED = 1 << 6;
        /// Loses its last reference.
        const LAST = 1 << 7;
        /// The plan reads or writes its device instance.
        const MOVES = 1 << 8;
        /// Its copies out are queued right behind the region's kernel.
        const RETURNS = 1 << 9;
    }
}

impl ConstructFlags {
    /// The counts that an item changes.
    #[inline]
    pub(super) fn counted_by(item: &MapItem) -> Self {
        match (item.has(MapFlags::HOLD), item.has(MapFlags::DELETE)) {
            (false, false) => Self::COUNTS_DYNAMIC,
            (false, true) => Self::DELETES_DYNAMIC,
            (true, false) => Self::COUNTS_HOLD,
            (true, true) => Self::DELETES_HOLD,
        }
    }
}

/// Who keeps an entry busy: the number of the queue that its construct has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Owner(pub NonZeroU32);

impl Owner {
    /// A thread that is at work, such as one whose kernel has the entry's pointers patched.
    pub const NO_QUEUE: Self = Self(NonZeroU32::MAX);
}

/// Where an item's base lies on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Translation {
    pub address: DeviceAddr,
    /// The start of the storage that `address` refers to, which it may itself lie outside of.
    pub allocation_base: DeviceAddr,
}

/// An entry's place in the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct EntryId(pub u32);

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Entry {
    pub host: HostRange,
    /// The base of the item that made it. Pointers from here to `host.begin` match the entry too.
    pub base: HostAddr,
    pub device: DeviceAddr,
    pub name: Name,
    pub location: Location,
    /// OpenMP's reference count.
    pub dynamic_count: u32,
    /// References from `ompx_hold`, which `delete` does not remove.
    pub hold_count: u32,
    /// Meaningful for `Storage::Copy`.
    pub slab: SlabId,
    /// The table's launch count when the entry was made. Until that changes, no kernel has seen it.
    pub epoch: u32,
    pub busy: Option<Owner>,
    pub storage: Storage,
    pub reason: StorageReason,
    pub pinned: Option<PinReason>,
    pub flags: EntryFlags,
    pub construct_flags: ConstructFlags,
}

impl Entry {
    /// `address` may lie outside the entry, as a section's base does.
    #[inline]
    pub fn device_address(&self, address: HostAddr) -> DeviceAddr {
        self.device.plus(address.0.wrapping_sub(self.host.begin.0))
    }

    #[inline]
    pub fn translate(&self, address: HostAddr) -> Translation {
        Translation { address: self.device_address(address), allocation_base: self.device }
    }

    #[inline]
    pub fn is(&self, any_of: ConstructFlags) -> bool {
        self.construct_flags.intersects(any_of)
    }

    pub fn view(&self) -> Mapping {
        Mapping {
            host: self.host,
            base: self.base,
            device: self.device,
            storage: self.storage,
            reason: self.reason,
            pinned: self.pinned,
            dynamic_count: self.dynamic_count,
            hold_count: self.hold_count,
            name: self.name,
            location: self.location,
        }
    }
}

/// An entry as the rest of the runtime sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mapping {
    pub host: HostRange,
    pub base: HostAddr,
    pub device: DeviceAddr,
    pub storage: Storage,
    pub reason: StorageReason,
    pub pinned: Option<PinReason>,
    pub dynamic_count: u32,
    pub hold_count: u32,
    pub name: Name,
    /// Where it was first mapped.
    pub location: Location,
}

impl Mapping {
    pub fn device_address(&self, address: HostAddr) -> DeviceAddr {
        self.device.plus(address.0.wrapping_sub(self.host.begin.0))
    }

    /// `None` for an entry that no count removes.
    pub fn references(&self) -> Option<u32> {
        self.pinned.is_none().then(|| self.dynamic_count.saturating_add(self.hold_count))
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.expression() {
            Some(name) => write!(f, "`{name}` ({}", self.host)?,
            None => write!(f, "an earlier mapping ({}", self.host)?,
        }
        match self.location.file_line() {
            Some(location) => write!(f, ", mapped at {location})"),
            None => f.write_str(")"),
        }
    }
}
