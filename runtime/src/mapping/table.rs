//! The table of one device: disjoint host ranges, found in order, or by a hash if used lately.

use super::arena;
use super::entry::{Entry, EntryId, Marks, Traits};
use super::index::OrderedIndex;
use super::plan::{Plan, StorageReason, Touch};
use super::{DeviceMemory, MapError, MapItem, Mapping, Residence, Storage};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::pool::Block;
use crate::source::{Name, Site};
use hashbrown::HashMap;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

/// `recent` stays small enough for the processor's cache. A hash of all entries would cost each one
/// more cache misses to make and remove than it saves.
const RECENT_ENTRIES: usize = 400;

#[derive(Default)]
pub struct Table {
    entries: Vec<Entry>,
    vacant: Vec<EntryId>,
    /// Entries that were lately found by their start. One may have gone since, so a hit is checked.
    recent: RefCell<HashMap<HostAddr, EntryId>>,
    in_order: OrderedIndex,
    /// The host addresses of attached pointers. Transfers leave them out.
    pub(super) attached: OrderedIndex,
    /// Attached pointers in shared storage that lead to storage which is not shared, with the value
    /// that each must hold while a kernel runs.
    pub(super) lent: BTreeMap<HostAddr, DeviceAddr>,
    pub(super) launches: u32,
    /// A kernel has the lent pointers, which makes their holders busy.
    on_loan: bool,
    /// A loan counts as one.
    busy_entries: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Found {
    Inside(EntryId),
    /// The lowest of the entries that the range overlaps.
    Overlapping(EntryId),
    Absent,
}

impl Index<EntryId> for Table {
    type Output = Entry;

    #[inline]
    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id.0 as usize]
    }
}

impl IndexMut<EntryId> for Table {
    #[inline]
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.entries[id.0 as usize]
    }
}

impl Table {
    /// An empty range stands for a pointer. It matches the entry that it points into, or else the
    /// next one if it lies between that entry's base and start (OpenMP's extended address range).
    #[inline]
    pub(super) fn find(&self, range: HostRange) -> Found {
        let classify = |id: EntryId| match range.end <= self[id].host.end {
            true => Found::Inside(id),
            false => Found::Overlapping(id),
        };
        // A table that fits in one node is searched faster than a key is hashed.
        let mut recent = (!self.in_order.is_one_node()).then(|| self.recent.borrow_mut());
        if let Some(&id) = recent.as_ref().and_then(|recent| recent.get(&range.begin))
            && self[id].host.begin == range.begin
            && !self[id].host.is_empty()
        {
            return classify(id);
        }
        let (floor, above) = self.in_order.around(range.begin.0);
        if let Some((recent, (_, id))) =
            recent.as_mut().zip(floor.filter(|it| it.0 == range.begin.0))
        {
            if recent.len() == RECENT_ENTRIES {
                recent.clear();
            }
            recent.insert(range.begin, EntryId(id));
        }
        match (floor.map(|(_, id)| EntryId(id)), above) {
            (Some(id), _) if range.begin < self[id].host.end => classify(id),
            (_, Some((start, id))) if start < range.end.0 => Found::Overlapping(EntryId(id)),
            (_, Some((_, id))) if range.is_empty() && self[EntryId(id)].base <= range.begin => {
                Found::Inside(EntryId(id))
            }
            _ => Found::Absent,
        }
    }

    #[inline]
    pub(super) fn containing(&self, range: HostRange) -> Option<EntryId> {
        match self.find(range) {
            Found::Inside(id) => Some(id),
            _ => None,
        }
    }

    /// The entries that have a byte in the range, lowest first.
    pub(super) fn overlapping(&self, range: HostRange) -> impl Iterator<Item = EntryId> {
        let first = match self.find(range) {
            Found::Inside(id) | Found::Overlapping(id) => Some(id),
            Found::Absent => None,
        };
        std::iter::successors(first, move |&id| {
            let (start, next) = self.in_order.ceiling(self[id].host.end.0)?;
            (start < range.end.0).then_some(EntryId(next))
        })
    }

    #[inline]
    pub(super) fn insert(&mut self, entry: Entry) -> EntryId {
        let id = match self.vacant.pop() {
            Some(id) => {
                self[id] = entry;
                id
            }
            None => EntryId(arena::push(&mut self.entries, entry)),
        };
        self.in_order.insert(entry.host.begin.0, id.0);
        id
    }

    /// Takes an entry out without releasing its memory.
    #[inline]
    pub(super) fn unlink(&mut self, id: EntryId) {
        let host = std::mem::take(&mut self[id].host);
        self.in_order.remove(host.begin.0);
        self.vacant.push(id);
        if self[id].traits.contains(Traits::HAS_ATTACHMENTS) {
            while let Some(pointer) = self.first_attached(host) {
                self.attached.remove(pointer.0);
                self.lent.remove(&pointer);
            }
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: EntryId, memory: &mut impl DeviceMemory) {
        let Entry { storage, device, slab, .. } = self[id];
        self.unlink(id);
        if storage == Storage::Copy {
            memory.release(Block { address: device, slab });
        }
    }

    pub(super) fn first_attached(&self, range: HostRange) -> Option<HostAddr> {
        let (pointer, _) = self.attached.ceiling(range.begin.0)?;
        (pointer < range.end.0).then_some(HostAddr(pointer))
    }

    /// Notes that the current construct uses an entry.
    #[inline]
    pub(super) fn touch(&mut self, id: EntryId, marks: Marks, plan: &mut Plan) {
        let entry = &mut self[id];
        if !entry.is(Marks::TOUCHED) {
            plan.touched.push(Touch { id, begin: entry.host.begin, marks: Marks::empty() });
        }
        entry.marks |= marks | Marks::TOUCHED;
    }

    /// Ends the planning of a construct: moves the marks from the entries into the plan.
    #[inline]
    pub(super) fn collect_marks(&mut self, plan: &mut Plan) {
        for touch in &mut plan.touched {
            touch.marks = std::mem::take(&mut self[touch.id].marks);
        }
    }
}

/// Copying with the table unlocked. A construct waits until none of its entries is busy, so to other
/// threads a count and its copy are one step.
impl Table {
    pub fn is_busy(&self, range: HostRange) -> bool {
        let is_busy = |entry: &Entry| {
            let lends = || self.lent.range(entry.host.begin..entry.host.end).next().is_some();
            entry.traits.contains(Traits::BUSY) || (self.on_loan && lends())
        };
        self.busy_entries > 0 && self.overlapping(range).any(|id| is_busy(&self[id]))
    }

    #[inline]
    pub fn must_wait(&self, items: &[MapItem]) -> bool {
        self.busy_entries > 0
            && items.iter().filter(|item| item.uses_table()).any(|item| {
                self.is_busy(item.range) || (!item.pointer.is_empty() && self.is_busy(item.pointer))
            })
    }

    /// The lent pointers, with their values for a kernel. Their holders stay until [`Self::end_loan`].
    /// One that has lost its last reference is on its way out already, and is left alone.
    pub fn start_loan(&mut self) -> Vec<(HostAddr, DeviceAddr)> {
        (self.on_loan, self.busy_entries) = (true, self.busy_entries + 1);
        let stays = |at| self.mapping_at(at).is_some_and(|holder| holder.references() != Some(0));
        self.lent.iter().map(|(&at, &value)| (at, value)).filter(|it| stays(it.0)).collect()
    }

    pub fn end_loan(&mut self) {
        (self.on_loan, self.busy_entries) = (false, self.busy_entries - 1);
    }

    /// Marks, or unmarks, the entries that a plan copies or removes.
    pub fn set_busy(&mut self, plan: &Plan, busy: bool) {
        for touch in
            plan.touched.iter().filter(|it| it.marks.intersects(Marks::MOVES | Marks::LAST))
        {
            self[touch.id].traits.set(Traits::BUSY, busy);
            self.busy_entries = if busy { self.busy_entries + 1 } else { self.busy_entries - 1 };
        }
    }
}

/// Queries, and the entries that no construct makes.
impl Table {
    /// The entry that holds the byte at `address`.
    pub fn mapping_at(&self, address: HostAddr) -> Option<Mapping> {
        self.containing(HostRange::new(address, 1)).map(|id| self[id].view())
    }

    /// The entry that a pointer with this value would be translated by.
    pub fn mapping_for_pointer(&self, address: HostAddr) -> Option<Mapping> {
        self.containing(HostRange::new(address, 0)).map(|id| self[id].view())
    }

    /// The device address of `address`, for the program to keep.
    pub fn hand_out(&mut self, address: HostAddr) -> Option<DeviceAddr> {
        let id = self.containing(HostRange::new(address, 1))?;
        self[id].traits.insert(Traits::ESCAPED);
        Some(self[id].device_address(address))
    }

    /// All entries, in address order.
    pub fn mappings(&self) -> Vec<Mapping> {
        let all = HostRange::new(HostAddr(0), u64::MAX);
        self.overlapping(all).map(|id| self[id].view()).collect()
    }

    /// A kernel may store any device address that it sees.
    #[inline]
    pub fn note_launch(&mut self) {
        self.launches = self.launches.wrapping_add(1);
    }

    #[inline]
    pub fn lent_pointers(&self) -> &BTreeMap<HostAddr, DeviceAddr> {
        &self.lent
    }

    pub fn insert_resident(
        &mut self,
        host: HostRange,
        device: DeviceAddr,
        residence: Residence,
        name: Name,
    ) -> Result<Mapping, MapError> {
        if let Some(id) = self.overlapping(host).next() {
            return Err(MapError::Overlap { name, range: host, existing: self[id].view().into() });
        }
        let (storage, reason) = match residence {
            Residence::Global | Residence::ReadOnlyGlobal => {
                (Storage::Resident, StorageReason::Global)
            }
            Residence::Association => (Storage::Resident, StorageReason::Association),
            Residence::Planned => (Storage::Resident, StorageReason::Planned),
            Residence::PlannedShared => (Storage::Shared, StorageReason::Planned),
        };
        let entry = Entry {
            host,
            base: host.begin,
            device,
            name,
            storage,
            reason,
            residence: Some(residence),
            traits: Traits::ESCAPED,
            ..Entry::default()
        };
        self.insert(entry);
        Ok(entry.view())
    }

    /// Removes the resident entry that starts at `begin`, if there is one.
    pub fn remove_resident(&mut self, begin: HostAddr) -> Option<Mapping> {
        let is_it = |&id: &EntryId| self[id].host.begin == begin && self[id].residence.is_some();
        let id = self.containing(HostRange::new(begin, 1)).filter(is_it)?;
        let removed = self[id].view();
        self.unlink(id);
        Some(removed)
    }

    /// Forgets a library that has been closed: what was left mapped of its variables, and the
    /// names and source lines that lie in it.
    pub fn forget_library(&mut self, extent: HostRange, memory: &mut impl DeviceMemory) {
        for id in self.overlapping(extent).collect::<Vec<_>>() {
            self.remove(id, memory);
        }
        for entry in &mut self.entries {
            if extent.holds(entry.name.address()) {
                entry.name = Name::default();
            }
            if extent.holds(entry.site.address()) {
                entry.site = Site::default();
            }
        }
    }
}
