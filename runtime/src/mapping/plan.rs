//! What a construct has to do, once the table has decided.

use super::entry::{EntryId, Marks, Traits};
use super::{MapItem, Mapping, Residence, Rules, Storage, Table, Translation};
use crate::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::source::Name;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Way {
    ToDevice,
    ToHost,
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
    Association,
    Planned,
}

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
    pub way: Way,
    pub host: HostRange,
    pub device: DeviceAddr,
    pub name: Name,
    pub reason: TransferReason,
    /// Why the data has the storage that it has; `None` for data outside the table.
    pub storage_reason: Option<StorageReason>,
    pub elided: bool,
    /// Which of the plan's `holes` lie in it.
    pub holes: Range<u32>,
}

impl Transfer {
    pub fn is_of_mapped_data(&self) -> bool {
        self.storage_reason.is_some()
    }

    /// A real transfer of data that has no entry.
    pub fn outside_table(
        way: Way,
        host: HostRange,
        device: DeviceAddr,
        reason: TransferReason,
    ) -> Self {
        let name = Name::default();
        Self { way, host, device, name, reason, storage_reason: None, elided: false, holes: 0..0 }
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
    Lent,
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
    /// This and the rest are planned for observers only. `new` is set once for each entry made.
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

/// An entry that a construct uses, and how.
#[derive(Debug, Clone, Copy)]
pub(super) struct Touch {
    pub id: EntryId,
    /// Shows later whether the arena slot still holds the same entry.
    pub begin: HostAddr,
    pub marks: Marks,
}

/// A pointer to attach, with the entries at its two ends.
#[derive(Debug, Clone, Copy)]
pub(super) struct Link {
    pub item: u32,
    pub holder: EntryId,
    pub target: Option<EntryId>,
}

/// Kept from one construct to the next, so that a warm one allocates nothing.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The names and sizes of elided transfers that are only counted, and so need no step.
    pub elisions: Vec<(Name, u64)>,
    /// Bytes that the steps really move, counting each step as at least a cache line.
    pub work: u64,
    /// Attached pointers that transfers step around.
    holes: Vec<HostAddr>,
    /// The entry of each item.
    pub(super) resolved: Vec<Option<EntryId>>,
    pub(super) touched: Vec<Touch>,
    pub(super) links: Vec<Link>,
}

impl Plan {
    #[inline]
    pub fn uses_no_entry(&self) -> bool {
        self.touched.is_empty()
    }

    #[inline]
    pub(super) fn clear_steps(&mut self) {
        self.steps.clear();
        self.elisions.clear();
        self.holes.clear();
        self.work = 0;
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.clear_steps();
        self.resolved.clear();
        self.touched.clear();
        self.links.clear();
    }

    #[inline]
    pub(super) fn add_work(&mut self, bytes: u64) {
        self.work = self.work.saturating_add(bytes.max(64));
    }

    pub(super) fn skip(&mut self, item: &MapItem, reason: SkipReason, rules: &Rules) {
        if rules.observed {
            self.steps.push(Step::Skipped { name: item.name, range: item.range, reason });
        }
    }

    /// The parts of a transfer that really move: all of it but the attached pointers, so that
    /// neither side ever holds the other's address.
    #[inline]
    pub fn pieces(&self, transfer: &Transfer) -> impl Iterator<Item = (HostRange, DeviceAddr)> {
        let (whole, device) = (transfer.host, transfer.device);
        let holes = &self.holes[transfer.holes.start as usize..transfer.holes.end as usize];
        let mut next = whole.begin;
        holes.iter().copied().chain([whole.end]).filter_map(move |hole| {
            let begin = std::mem::replace(&mut next, HostRange::new(hole, POINTER_BYTES).end);
            let piece = HostRange { begin, end: hole };
            (begin < hole).then(|| (piece, device.plus(begin.0 - whole.begin.0)))
        })
    }
}

/// A request to move part of an entry.
#[derive(Clone, Copy)]
pub(super) struct Movement {
    pub way: Way,
    pub range: HostRange,
    pub name: Name,
    pub reason: TransferReason,
}

impl Movement {
    pub fn of(item: &MapItem, way: Way, reason: TransferReason) -> Self {
        Self { way, range: item.range, name: item.name, reason }
    }
}

impl Table {
    /// Plans a transfer, real or elided.
    #[inline]
    pub(super) fn transfer(&mut self, id: EntryId, what: Movement, rules: &Rules, plan: &mut Plan) {
        let entry = &self[id];
        if entry.storage != Storage::Shared || rules.observed {
            self.add_transfer(id, what, plan);
        } else if rules.counted {
            let host = what.range.intersection(entry.host);
            if !host.is_empty() {
                plan.elisions.push((what.name.or(entry.name), host.bytes()));
            }
        }
    }

    fn add_transfer(&mut self, id: EntryId, what: Movement, plan: &mut Plan) {
        let entry = &self[id];
        // An implicit item can be larger than the part of it that is mapped.
        let host = what.range.intersection(entry.host);
        if host.is_empty() || entry.residence == Some(Residence::ReadOnlyGlobal) {
            return;
        }
        let elided = entry.storage == Storage::Shared;
        let first_hole = plan.holes.len() as u32;
        // A fresh instance needs the pointers too: those attached while it was shared are right.
        let keeps_pointers = !elided && what.reason != TransferReason::Unshared;
        if keeps_pointers && entry.traits.contains(Traits::HAS_ATTACHMENTS) {
            let begin = HostAddr(host.begin.0.saturating_sub(POINTER_BYTES - 1));
            let mut rest = HostRange { begin, end: host.end };
            while let Some(pointer) = self.first_attached(rest) {
                plan.holes.push(pointer);
                rest.begin = HostAddr(pointer.0 + 1);
            }
        }
        plan.steps.push(Step::Transfer(Transfer {
            way: what.way,
            host,
            device: entry.device_address(host.begin),
            name: what.name.or(entry.name),
            reason: what.reason,
            storage_reason: Some(entry.reason),
            elided,
            holes: first_hole..plan.holes.len() as u32,
        }));
        if !elided {
            plan.add_work(host.bytes());
            self[id].marks.insert(Marks::MOVES);
        }
    }

    /// Where the base of `items[index]` lies on the device, once the plan has entered it.
    #[inline]
    pub fn translation(&self, items: &[MapItem], index: usize, plan: &Plan) -> Option<Translation> {
        plan.resolved[index].map(|id| self[id].translate(items[index].base))
    }
}
