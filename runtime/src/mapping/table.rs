//! The table of one device: disjoint host ranges, in order.

use super::arena;
use super::entry::{ConstructFlags, Entry, EntryFlags, EntryId, Mapping, Storage, Translation};
use super::imported_pages::Imports;
use super::index::OrderedIndex;
use super::item::MapItem;
use super::plan::{Plan, Use};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::pool::Block;
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

#[derive(Default)]
pub struct Table {
    pub(super) entries: slab::Slab<Entry>,
    in_order: OrderedIndex,
    /// The host addresses of attached pointers. Transfers leave them out.
    pub(super) attached: OrderedIndex,
    /// Attached pointers in shared storage that lead to storage which is not shared, with the value
    /// that each must hold while a kernel runs.
    pub(super) patches: BTreeMap<HostAddr, DeviceAddr>,
    /// A running kernel has those values in place.
    pub(super) patches_applied: bool,
    /// Unified globals of unknown size, by the pointer through which kernels reach each: its start,
    /// and how far it could extend.
    pub(super) unsized_globals: HashMap<HostAddr, HostRange>,
    pub(super) imports: Imports,
    pub(super) launches: u32,
    pub(super) busy_entries: usize,
    pub(super) shared_entries: usize,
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
    /// `None` if the entry has been removed, unless its id has been reused.
    #[inline]
    pub(super) fn get(&self, id: EntryId) -> Option<&Entry> {
        self.entries.get(id.0 as usize)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: EntryId) -> Option<&mut Entry> {
        self.entries.get_mut(id.0 as usize)
    }

    /// An empty range stands for a pointer. OpenMP 5.2, 5.8.6: it matches the entry that it points
    /// into, or else one whose extended address range holds it, between that entry's base and start.
    #[inline]
    pub(super) fn find(&self, range: HostRange) -> Found {
        let classify = |id: EntryId| match range.end <= self[id].host.end {
            true => Found::Inside(id),
            false => Found::Overlapping(id),
        };
        let (floor, above) = self.in_order.around(range.begin.0);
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
        let id = EntryId(arena::insert(&mut self.entries, entry));
        self.in_order.insert(entry.host.begin.0, id.0);
        id
    }

    /// Takes out an entry that has no storage yet.
    #[inline]
    pub(super) fn unlink(&mut self, id: EntryId) {
        let Entry { host, flags, .. } = self.entries.remove(id.0 as usize);
        self.in_order.remove(host.begin.0);
        if flags.contains(EntryFlags::HAS_ATTACHMENTS) {
            while let Some(pointer) = self.first_attached(host) {
                self.attached.remove(pointer.0);
                self.patches.remove(&pointer);
            }
        }
    }

    /// Returns the entry's block, if it has one, for the caller to release.
    #[inline]
    pub(super) fn remove(&mut self, id: EntryId) -> Option<Block> {
        let Entry { storage, device, slab, .. } = self[id];
        if storage == Storage::Imported {
            self.end_import(id);
        }
        self.unlink(id);
        self.shared_entries -= usize::from(storage.is_in_place());
        (storage == Storage::Copy).then_some(Block { address: device, slab })
    }

    pub(super) fn first_attached(&self, range: HostRange) -> Option<HostAddr> {
        let (pointer, _) = self.attached.ceiling(range.begin.0)?;
        (pointer < range.end.0).then_some(HostAddr(pointer))
    }

    /// Notes that the current construct uses an entry.
    #[inline]
    pub(super) fn note_use(&mut self, id: EntryId, flags: ConstructFlags, plan: &mut Plan) {
        let entry = &mut self[id];
        if !entry.is(ConstructFlags::USED) {
            plan.used.push(Use {
                id,
                begin: entry.host.begin,
                construct_flags: ConstructFlags::empty(),
            });
        }
        entry.construct_flags |= flags | ConstructFlags::USED;
    }

    /// Ends the planning of a construct: moves its flags from the entries into the plan.
    #[inline]
    pub(super) fn collect_flags(&mut self, plan: &mut Plan) {
        for used in &mut plan.used {
            used.construct_flags = std::mem::take(&mut self[used.id].construct_flags);
        }
    }
}

/// Queries.
impl Table {
    /// Where the base of `items[index]` lies on the device, once the plan has entered it.
    #[inline]
    pub fn translation(&self, items: &[MapItem], index: usize, plan: &Plan) -> Option<Translation> {
        plan.resolved[index].map(|id| self[id].translate(items[index].base))
    }

    /// The entry of `items[index]`, once the plan has entered it.
    pub fn mapping_of(&self, index: usize, plan: &Plan) -> Option<Mapping> {
        plan.resolved[index].map(|id| self[id].view())
    }

    /// Whether any entry lets kernels use the host's memory in place.
    #[inline]
    pub fn has_shared(&self) -> bool {
        self.shared_entries > 0
    }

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
        self[id].flags.insert(EntryFlags::ESCAPED);
        Some(self[id].device_address(address))
    }

    /// All entries, in address order.
    pub fn mappings(&self) -> Vec<Mapping> {
        let all = HostRange::new(HostAddr(0), u64::MAX);
        self.overlapping(all).map(|id| self[id].view()).collect()
    }

    /// From now on the existing entries cannot move: a kernel may store any address that it sees.
    #[inline]
    pub fn note_launch(&mut self) {
        self.launches = self.launches.wrapping_add(1);
    }
}
