//! The entries that no construct makes or removes: globals, associations and planned resources.
//!
//! OpenMP 5.2, 5.8.4 and 18.8.9: their reference count is infinite.

use super::entry::{Entry, EntryFlags, EntryId, Mapping, PinReason, Storage, StorageReason};
use super::item::MapItem;
use super::rules::MapError;
use super::table::Table;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::source::{Location, Name};
use crate::pool::Block;

impl Table {
    pub fn insert_pinned(
        &mut self,
        host: HostRange,
        device: DeviceAddr,
        pinned: PinReason,
        name: Name,
    ) -> Result<Mapping, MapError> {
        if let Some(id) = self.overlapping(host).next() {
            return Err(MapError::Overlap { name, range: host, existing: self[id].view().into() });
        }
        let (storage, reason) = match pinned {
            PinReason::Global | PinReason::ReadOnlyGlobal => {
                (Storage::Resident, StorageReason::Global)
            }
            PinReason::UnifiedGlobal => (Storage::Shared, StorageReason::UnifiedGlobal),
            PinReason::Association => (Storage::Resident, StorageReason::Association),
            PinReason::Planned => (Storage::Resident, StorageReason::Planned),
            PinReason::PlannedShared => (Storage::Shared, StorageReason::Planned),
        };
        let entry = Entry {
            host,
            base: host.begin,
            device,
            name,
            storage,
            reason,
            pinned: Some(pinned),
            flags: EntryFlags::ESCAPED,
            ..Entry::default()
        };
        self.insert(entry);
        self.shared_entries += usize::from(storage == Storage::Shared);
        Ok(entry.view())
    }

    /// Removes the pinned entry that starts at `begin`, if there is one.
    pub fn remove_pinned(&mut self, begin: HostAddr) -> Option<Mapping> {
        let is_it = |&id: &EntryId| self[id].host.begin == begin && self[id].pinned.is_some();
        let id = self.containing(HostRange::new(begin, 1)).filter(is_it)?;
        let removed = self[id].view();
        self.remove(id);
        Some(removed)
    }

    /// Compilers do not pass the size of a unified global, and a stripped program has no symbol for
    /// it. So the entry at `room.begin` grows, within `room`, to hold each part that a construct
    /// names through `reference`.
    pub fn add_unsized_global(&mut self, reference: HostAddr, room: HostRange) {
        self.unsized_globals.insert(reference, room);
    }

    #[inline]
    pub(super) fn grow_unsized_globals(&mut self, items: &[MapItem]) {
        if !self.unsized_globals.is_empty() {
            items.iter().for_each(|item| _ = self.grow_unsized_global(item));
        }
    }

    fn grow_unsized_global(&mut self, item: &MapItem) -> Option<()> {
        let room = *self.unsized_globals.get(&item.pointer.begin)?;
        let id = self.containing(HostRange::new(room.begin, 1))?;
        let grown = self[id].host.hull(item.range);
        if room.contains(grown) && self.overlapping(grown).count() == 1 {
            self[id].host = grown;
        }
        Some(())
    }

    /// Forgets a library that has been closed: what was left mapped of its variables, and the
    /// names and source lines that lie in it.
    pub fn forget_library(&mut self, extent: HostRange, mut release: impl FnMut(Block)) {
        for id in self.overlapping(extent).collect::<Vec<_>>() {
            self.remove(id).map(&mut release);
        }
        self.unsized_globals.retain(|&reference, _| !extent.holds(reference));
        for (_, entry) in &mut self.entries {
            if extent.holds(entry.name.address()) {
                entry.name = Name::default();
            }
            if extent.holds(entry.location.address()) {
                entry.location = Location::default();
            }
        }
    }
}
