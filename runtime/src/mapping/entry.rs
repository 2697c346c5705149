//! One mapped range of host memory.

use super::plan::StorageReason;
use super::{MapFlags, MapItem, Translation};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::pool::SlabId;
use crate::source::{Name, Site};
use std::fmt;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Storage {
    /// The device uses the host's bytes.
    #[default]
    Shared,
    /// The device has its own instance for as long as the range is mapped.
    Copy,
    /// The device has its own instance, which no construct removes.
    Resident,
}

impl Storage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Copy => "copy",
            Self::Resident => "resident",
        }
    }
}

/// Why an entry outlives every construct.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    Global,
    /// A `const` global or a function: nothing can be copied to or from it.
    ReadOnlyGlobal,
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
    pub(super) struct Traits: u8 {
        /// A thread is copying it with the table unlocked. Others wait.
        const BUSY = 1 << 0;
        const HAS_ATTACHMENTS = 1 << 1;
        /// Its device address is known outside the table, so it can no longer move.
        const ESCAPED = 1 << 2;
        /// A pointer that is mapped only because its target is.
        const IMPLIED = 1 << 3;
    }

    /// What the current construct has found out about an entry. Clear between constructs.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub(super) struct Marks: u16 {
        const TOUCHED = 1 << 0;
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
    }
}

impl Marks {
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

/// An entry's place in the table's arena.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct EntryId(pub u32);

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Entry {
    /// Empty while the arena slot is vacant.
    pub host: HostRange,
    /// The base of the item that made it. Pointers from here to `host.begin` match the entry too.
    pub base: HostAddr,
    pub device: DeviceAddr,
    pub name: Name,
    pub site: Site,
    pub dynamic_count: u32,
    pub hold_count: u32,
    /// Meaningful for `Storage::Copy`.
    pub slab: SlabId,
    /// The table's launch count when the entry was made.
    pub born: u32,
    pub storage: Storage,
    pub reason: StorageReason,
    pub residence: Option<Residence>,
    pub traits: Traits,
    pub marks: Marks,
}

impl Entry {
    /// `address` may lie outside the entry, as a section's base does.
    #[inline]
    pub fn device_address(&self, address: HostAddr) -> DeviceAddr {
        self.device.plus(address.0.wrapping_sub(self.host.begin.0))
    }

    #[inline]
    pub fn translate(&self, address: HostAddr) -> Translation {
        Translation { address: self.device_address(address), anchor: self.device }
    }

    pub fn is(&self, marks: Marks) -> bool {
        self.marks.intersects(marks)
    }

    pub fn view(&self) -> Mapping {
        Mapping {
            host: self.host,
            base: self.base,
            device: self.device,
            storage: self.storage,
            reason: self.reason,
            residence: self.residence,
            dynamic_count: self.dynamic_count,
            hold_count: self.hold_count,
            name: self.name,
            site: self.site,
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
    pub residence: Option<Residence>,
    pub dynamic_count: u32,
    pub hold_count: u32,
    pub name: Name,
    /// Where it was first mapped.
    pub site: Site,
}

impl Mapping {
    pub fn device_address(&self, address: HostAddr) -> DeviceAddr {
        self.device.plus(address.0.wrapping_sub(self.host.begin.0))
    }

    /// `None` for an entry that no count removes.
    pub fn references(&self) -> Option<u32> {
        self.residence.is_none().then(|| self.dynamic_count.saturating_add(self.hold_count))
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.expression() {
            Some(name) => write!(f, "`{name}` ({}", self.host)?,
            None => write!(f, "an earlier mapping ({}", self.host)?,
        }
        match self.site.location() {
            Some(location) => write!(f, ", mapped at {location})"),
            None => f.write_str(")"),
        }
    }
}
