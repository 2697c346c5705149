//! Entries that a device uses in place through an import of the host's pages.
//!
//! An import belongs to one entry and ends with it, since the program may free the memory next. On
//! most drivers it serves only as a kernel's argument. So an entry whose device address is about to
//! be kept somewhere becomes a copy, which it can at any time: nothing has that address yet.

use super::entry::{ConstructFlags, EntryFlags, EntryId, Mapping, Owner, Storage, StorageReason};
use super::imported_pages::{Import, ImportRules};
use super::item::{MapFlags, MapItem, Role};
use super::plan::Plan;
use super::table::Table;
use crate::base::address::{DeviceAddr, HostRange, POINTER_BYTES};
use crate::pool::Block;

/// Each item, and whether it is an argument whose value the kernel may keep. `confined` is the
/// kernel's list of the parameters that it does not keep.
fn with_kept<'a>(
    items: &'a [MapItem],
    confined: &'a [bool],
) -> impl Iterator<Item = (&'a MapItem, bool)> {
    let mut parameters = confined.iter();
    items.iter().map(move |item| {
        (item, item.has(MapFlags::TARGET_PARAM) && parameters.next() != Some(&true))
    })
}

impl Table {
    #[inline]
    pub fn has_imports(&self) -> bool {
        !self.imports.pages.is_empty()
    }

    /// Whether the item gives its device address to the program, or writes it into a pointer.
    fn hands_address_on(&self, item: &MapItem, items: &[MapItem]) -> bool {
        // clang 22 lists an attachment for every section of a pointer, mapped or not.
        let has_instance = || {
            self.containing(HostRange::new(item.pointer.begin, POINTER_BYTES)).is_some()
                || items.iter().any(|it| it.is_sized_data() && it.range.holds(item.pointer.begin))
        };
        item.has(MapFlags::RETURN_PARAM)
            || (!item.pointer.is_empty() && (item.role != Role::Attach || has_instance()))
    }

    /// Of the plan's new entries that the device cannot reach, makes imports of those that allow it.
    pub(super) fn choose_imports(
        &mut self,
        (items, confined): (&[MapItem], &[bool]),
        rules: &ImportRules,
        plan: &Plan,
    ) {
        for used in &plan.used {
            let entry = &mut self[used.id];
            if entry.is(ConstructFlags::NEW) && entry.reason == StorageReason::Unreachable {
                (entry.storage, entry.reason) = (Storage::Imported, StorageReason::Imported);
                if rules.is_real == Some(false) {
                    self.keep_as_copy(used.id, StorageReason::ImportIsCopy);
                } else if entry.host.bytes() < rules.min_bytes {
                    self.keep_as_copy(used.id, StorageReason::TooSmallToImport);
                }
            }
        }
        for pending in &plan.attaches {
            self.keep_as_copy(pending.parent, StorageReason::HoldsPointer);
        }
        for ((item, is_kept), id) in with_kept(items, confined).zip(&plan.resolved) {
            let Some(id) = id.filter(|&id| self[id].storage == Storage::Imported) else { continue };
            match is_kept || self.hands_address_on(item, items) {
                true if rules.has_addresses => self[id].flags.insert(EntryFlags::ESCAPED),
                true => self.keep_as_copy(id, StorageReason::NeedsAddress),
                false => {}
            }
        }
        for used in &plan.used {
            let pages = rules.pages_of(self[used.id].host);
            match self.is_new_import(used.id).then(|| self.imports.pages_in(pages)) {
                Some(Some(_)) => self.keep_as_copy(used.id, StorageReason::SharesPage),
                Some(None) => _ = self.imports.pages.insert(pages.begin, pages.end),
                None => {}
            }
        }
    }

    fn is_new_import(&self, id: EntryId) -> bool {
        self[id].storage == Storage::Imported && self[id].is(ConstructFlags::NEW)
    }

    fn keep_as_copy(&mut self, id: EntryId, why: StorageReason) {
        if self.is_new_import(id) {
            (self[id].storage, self[id].reason) = (Storage::Copy, why);
        }
    }

    /// The pages to import for the plan's entry number `index`, if any.
    pub fn wanted_import(&self, plan: &Plan, index: usize) -> Option<HostRange> {
        let id = plan.used[index].id;
        self.is_new_import(id).then(|| self.imports.pages_in(self[id].host))?
    }

    /// After an obstacle, the entry wants a block instead.
    pub fn supply_import(
        &mut self,
        (plan, index): (&Plan, usize),
        pages: HostRange,
        outcome: Result<DeviceAddr, StorageReason>,
    ) {
        let id = plan.used[index].id;
        match outcome {
            Ok(address) => self[id].device = address.plus(self[id].host.begin.0 - pages.begin.0),
            Err(why) => {
                self.keep_as_copy(id, why);
                self.shared_entries -= 1;
                self.release_pages(pages);
            }
        }
    }

    /// An imported entry that must become a copy before these items are entered, and why.
    pub fn import_in_the_way(
        &self,
        (items, confined): (&[MapItem], &[bool]),
        rules: &ImportRules,
    ) -> Option<(Mapping, StorageReason)> {
        let movable = |range| {
            let mut entries = self.overlapping(range).map(|id| &self[id]);
            entries.find(|it| {
                it.storage == Storage::Imported && !it.flags.contains(EntryFlags::ESCAPED)
            })
        };
        with_kept(items, confined).filter(|it| it.0.uses_table()).find_map(|(item, is_kept)| {
            let is_attached = !item.pointer.is_empty() && item.role != Role::PrivatePointer;
            let parent = is_attached.then(|| movable(item.pointer)).flatten();
            let needs_address = || is_kept || self.hands_address_on(item, items);
            let target = || movable(item.range).filter(|_| !rules.has_addresses && needs_address());
            (parent.map(|it| (it.view(), StorageReason::HoldsPointer)))
                .or_else(|| target().map(|it| (it.view(), StorageReason::NeedsAddress)))
        })
    }

    /// Notes that a kernel may use the plan's imports until [`Self::end_use_of_imports`].
    pub fn begin_use_of_imports(&mut self, plan: &Plan, owner: Owner) {
        for used in &plan.used {
            if self[used.id].storage == Storage::Imported {
                self.imports.in_use.push((used.begin, owner));
            }
        }
    }

    /// Returns whether it had any.
    #[inline]
    pub fn end_use_of_imports(&mut self, owner: Owner) -> bool {
        let before = self.imports.in_use.len();
        self.imports.in_use.retain(|&(_, user)| user != owner);
        self.imports.in_use.len() < before
    }

    pub fn user_of_import(&self, entry: &Mapping) -> Option<Owner> {
        self.imports.in_use.iter().find(|it| it.0 == entry.host.begin).map(|&(_, user)| user)
    }

    /// Makes a copy of a busy imported entry. The caller fills the block, and drops the import.
    pub fn replace_import(
        &mut self,
        entry: &Mapping,
        block: Block,
        why: StorageReason,
    ) -> Option<(Mapping, Import)> {
        let id = self.containing(entry.host)?;
        let import = self.import_of(id)?;
        let entry = &mut self[id];
        (entry.storage, entry.reason) = (Storage::Copy, why);
        (entry.device, entry.slab) = (block.address, block.slab);
        self.shared_entries -= 1;
        Some((self[id].view(), import))
    }

    fn import_of(&self, id: EntryId) -> Option<Import> {
        let pages = self.imports.pages_in(self[id].host)?;
        Some(Import { pages, address: self[id].device_address(pages.begin) })
    }

    /// For an imported entry that is being removed.
    #[cold]
    pub(super) fn end_import(&mut self, id: EntryId) {
        let import = self.import_of(id);
        self.imports.ended.extend(import);
    }

    #[inline]
    pub fn has_ended_imports(&self) -> bool {
        !self.imports.ended.is_empty()
    }

    /// The caller has the driver drop each, and then calls [`Self::release_pages`].
    pub fn take_ended_imports(&mut self) -> Vec<Import> {
        std::mem::take(&mut self.imports.ended)
    }

    pub fn release_pages(&mut self, pages: HostRange) {
        self.imports.pages.remove(&pages.begin);
    }
}
