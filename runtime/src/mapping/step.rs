//! One thing that a construct does.

use super::entry::{Mapping, StorageReason};
use crate::base::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::base::source::Name;
use ompzc_plugin_api::Direction;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TransferReason {
    NewMapping,
    LastReference,
    Always,
    Update,
    /// Shared data gets an instance of its own.
    Unshared,
    /// The rest of a Fortran descriptor whose pointer is attached.
    Descriptor,
    Firstprivate,
    /// `omp_target_memcpy` and its kin.
    Routine,
    /// A memory plan's bulk transfer.
    Planned,
    /// Keeps the instances of a global that several images define alike.
    DuplicateGlobal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    NotMapped,
    PartlyMapped,
    /// A pointer to unmapped data keeps its host value.
    UnmappedPointer,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transfer {
    pub direction: Direction,
    /// For a copy within the device, its source there.
    pub host: HostRange,
    pub device: DeviceAddr,
    pub name: Name,
    pub reason: TransferReason,
    /// Why the data has the storage that it has; `None` for data outside the table.
    pub storage_reason: Option<StorageReason>,
    pub elided: bool,
    /// The device gets a command for it.
    pub is_queued: bool,
    /// Which of the plan's `holes` lie in it: the attached pointers that it leaves out.
    pub holes: Range<u32>,
}

impl Transfer {
    pub fn is_of_mapped_data(&self) -> bool {
        self.storage_reason.is_some()
    }

    /// A real transfer of data that has no entry.
    pub fn outside_table(
        direction: Direction,
        host: HostRange,
        device: DeviceAddr,
        reason: TransferReason,
    ) -> Self {
        let name = Name::default();
        Self {
            direction,
            host,
            device,
            name,
            reason,
            storage_reason: None,
            elided: false,
            is_queued: true,
            holes: 0..0,
        }
    }
}

/// How a pointer comes to lead to its target on the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attachment {
    /// Its device instance, at this address, is written.
    Written(DeviceAddr),
    /// It and its target are shared, so it is right already.
    Unchanged,
    /// It is shared and can no longer move; it holds the device's value only while a kernel runs.
    Patched,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Transfer(Transfer),
    Attach {
        name: Name,
        pointer: HostAddr,
        value: DeviceAddr,
        how: Attachment,
    },
    /// This and the rest do nothing, and are for observers. `new` is set once for each entry made.
    Mapped {
        name: Name,
        range: HostRange,
        entry: Mapping,
        new: bool,
    },
    Unmapped {
        name: Name,
        entry: Mapping,
        last: bool,
    },
    Skipped {
        name: Name,
        range: HostRange,
        reason: SkipReason,
    },
}

impl Step {
    /// What the step is about.
    pub fn subject(&self) -> (Name, HostRange) {
        match *self {
            Self::Transfer(Transfer { name, host, .. }) => (name, host),
            Self::Attach { name, pointer, .. } => (name, HostRange::new(pointer, POINTER_BYTES)),
            Self::Mapped { name, range, .. } | Self::Skipped { name, range, .. } => (name, range),
            Self::Unmapped { name, entry, .. } => (name, entry.host),
        }
    }
}
