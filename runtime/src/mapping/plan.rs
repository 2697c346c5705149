//! What a construct has to do, once the table has decided.

use super::entry::{ConstructFlags, EntryId};
use super::item::MapItem;
use super::step::{SkipReason, Step, Transfer};
use crate::base::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use crate::base::source::Name;

/// An entry that a construct uses, and how.
#[derive(Debug, Clone, Copy)]
pub(super) struct Use {
    pub id: EntryId,
    /// Shows later whether the id still stands for the same entry.
    pub begin: HostAddr,
    pub construct_flags: ConstructFlags,
}

/// A pointer to attach, with the entries at its two ends.
#[derive(Debug, Clone, Copy)]
pub(super) struct PendingAttach {
    pub item: u32,
    pub parent: EntryId,
    pub target: Option<EntryId>,
}

/// Kept from one construct to the next, so that a warm one allocates nothing.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Bytes that the steps really move, counting each step as at least a cache line.
    pub work: u64,
    /// Some step writes the host's memory.
    pub copies_out: bool,
    /// Some step uses device memory that an earlier construct may have used.
    pub moves_old_data: bool,
    /// An implicit item that is present in several parts. It has the entry of the first.
    pub split: Option<Name>,
    /// Attached pointers that transfers step around.
    pub(super) holes: Vec<HostAddr>,
    /// The entry of each item.
    pub(super) resolved: Vec<Option<EntryId>>,
    pub(super) used: Vec<Use>,
    pub(super) attaches: Vec<PendingAttach>,
}

impl Plan {
    #[inline]
    pub(super) fn clear_steps(&mut self) {
        self.steps.clear();
        self.holes.clear();
        (self.work, self.copies_out, self.moves_old_data) = (0, false, false);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.clear_steps();
        self.split = None;
        self.resolved.clear();
        self.used.clear();
        self.attaches.clear();
    }

    #[inline]
    pub(super) fn add_work(&mut self, bytes: u64) {
        self.work = self.work.saturating_add(bytes.max(64));
    }

    /// How many entries the construct uses.
    #[inline]
    pub fn entries(&self) -> usize {
        self.used.len()
    }

    pub(super) fn skip(&mut self, item: &MapItem, reason: SkipReason) {
        self.steps.push(Step::Skipped { name: item.name, range: item.range, reason });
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
