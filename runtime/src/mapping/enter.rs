//! Entering a construct.
//!
//! OpenMP 6.0, 7.9.6: the items of one construct that share storage form one block, which is counted
//! once, and every `to` item is copied if its block is new. So the blocks are found first, and
//! storage is chosen, allocated and filled only when all of them are known.

use super::entry::{ConstructFlags, Entry, EntryFlags, EntryId, Storage, StorageReason};
use super::item::{MapFlags, MapItem, Role};
use super::plan::Plan;
use super::rules::{MapError, Rules};
use super::sharing::Sharing;
use super::step::TransferReason;
use super::table::{Found, Table};
use super::transfer::Movement;
use crate::base::address::{DeviceAddr, HostRange};
use crate::base::source::Name;
use crate::pool::{Block, Placement};
use ompzc_plugin_api::Direction;

impl Table {
    /// Finds or makes the items' entries, chooses their storage and counts the references. The
    /// caller then supplies each [`Self::wanted_import`] and [`Self::wanted_block`], and calls
    /// [`Self::finish_entering`]. There must be no [`Self::import_in_the_way`].
    ///
    /// After an error the table is unusable; every such error ends the program.
    pub fn begin_entering(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        sharing: &Sharing,
        plan: &mut Plan,
    ) -> Result<(), MapError> {
        plan.clear();
        self.grow_unsized_globals(items);
        // Merging blocks invalidates what earlier items found. The second round merges nothing.
        while self.find_blocks(items, rules, plan)? {}
        self.resolve_pointers(items, rules, plan)?;
        self.choose_storage(items, rules, sharing, plan);
        self.add_references(plan);
        self.refuse_gaps(items, plan)
    }

    /// Such a section is right only in the host's own memory, or inside an earlier mapping.
    fn refuse_gaps(&self, items: &[MapItem], plan: &Plan) -> Result<(), MapError> {
        let is_new_copy = |it: &Entry| it.is(ConstructFlags::NEW) && it.storage != Storage::Shared;
        for (item, id) in items.iter().zip(&plan.resolved) {
            if item.has(MapFlags::HAS_GAPS) && id.is_some_and(|id| is_new_copy(&self[id])) {
                return Err(MapError::NotContiguous { name: item.name });
            }
        }
        Ok(())
    }

    /// The device memory that the plan's entry number `index` needs, if any, and for which variable.
    #[inline]
    pub fn wanted_block(
        &self,
        plan: &Plan,
        index: usize,
        is_cpu: bool,
    ) -> Option<(Placement, Name)> {
        let entry = &self[plan.used[index].id];
        let is_new = entry.is(ConstructFlags::NEW | ConstructFlags::UNSHARED);
        (is_new && entry.storage == Storage::Copy)
            .then(|| (Placement::for_mapping(entry.host, entry.base, is_cpu), entry.name))
    }

    #[inline]
    pub fn supply_block(&mut self, plan: &Plan, index: usize, block: Block) {
        let entry = &mut self[plan.used[index].id];
        (entry.device, entry.slab) = (block.address, block.slab);
    }

    /// The ranges that the construct is the first to map as shared.
    pub fn newly_shared(&self, plan: &Plan) -> Vec<HostRange> {
        let new =
            plan.used.iter().map(|used| &self[used.id]).filter(|it| it.is(ConstructFlags::NEW));
        new.filter(|entry| entry.storage == Storage::Shared).map(|entry| entry.host).collect()
    }

    /// Plans the copies in and the attachments.
    pub fn finish_entering(&mut self, items: &[MapItem], plan: &mut Plan) {
        self.copy_in(items, plan);
        self.attach_pointers(items, plan);
        self.collect_flags(plan);
    }

    /// Gives each item that has a size its entry. Returns whether any entries were merged.
    fn find_blocks(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        plan: &mut Plan,
    ) -> Result<bool, MapError> {
        let mut merged = false;
        plan.resolved.clear();
        for item in items {
            if !item.is_sized_data() {
                plan.resolved.push(None);
                continue;
            }
            let id = match self.find(item.range) {
                Found::Inside(id) => id,
                // OpenMP 5.2, 5.8.3: with `present`, an item that is not mapped is an error.
                _ if item.has(MapFlags::PRESENT) && !self.is_partly_present(item) => {
                    return Err(MapError::NotPresent { name: item.name, range: item.range });
                }
                Found::Absent => self.create(item, rules, plan),
                Found::Overlapping(_) => match self.earlier_overlap(item, plan)? {
                    Some(id) => id,
                    None => {
                        merged = true;
                        self.merge(item, rules, plan)
                    }
                },
            };
            self.note_use(id, ConstructFlags::counted_by(item), plan);
            plan.resolved.push(Some(id));
        }
        Ok(merged)
    }

    fn is_partly_present(&self, item: &MapItem) -> bool {
        item.has(MapFlags::IMPLICIT) && self.find(item.range) != Found::Absent
    }

    /// OpenMP 5.2, 5.8.3: an implicit item makes do with the part of it that an earlier construct
    /// mapped. An explicit one must lie wholly inside that part.
    fn earlier_overlap(
        &self,
        item: &MapItem,
        plan: &mut Plan,
    ) -> Result<Option<EntryId>, MapError> {
        let mut parts =
            self.overlapping(item.range).filter(|&id| !self[id].is(ConstructFlags::NEW));
        let Some(first) = parts.next() else { return Ok(None) };
        if !item.has(MapFlags::IMPLICIT) {
            let existing = self[first].view().into();
            return Err(MapError::Overlap { name: item.name, range: item.range, existing });
        }
        // A kernel reaches another part only if that lies beside the first as it does on the host.
        let shift = |id: EntryId| self[id].device.0.wrapping_sub(self[id].host.begin.0);
        if parts.any(|id| shift(id) != shift(first)) {
            plan.split.get_or_insert(item.name);
        }
        Ok(Some(first))
    }

    #[inline]
    pub(super) fn create(&mut self, item: &MapItem, rules: &Rules, plan: &mut Plan) -> EntryId {
        let id = self.insert(Entry {
            host: item.range,
            base: item.base,
            device: DeviceAddr(item.range.begin.0),
            name: item.name,
            location: rules.location,
            epoch: self.launches,
            ..Entry::default()
        });
        self.note_use(id, ConstructFlags::NEW, plan);
        id
    }

    /// Replaces the new entries that `item` overlaps by one that holds them and it.
    #[cold]
    fn merge(&mut self, item: &MapItem, rules: &Rules, plan: &mut Plan) -> EntryId {
        let mut whole = *item;
        for id in self.overlapping(item.range).collect::<Vec<_>>() {
            whole.range = whole.range.hull(self[id].host);
            whole.base = whole.base.min(self[id].base);
            self.unlink(id);
        }
        plan.used.retain(|used| self.get(used.id).is_some());
        self.create(&whole, rules, plan)
    }

    /// Looks up the items that have no size, which may point into any block of this construct, and
    /// lists the pointers to attach.
    fn resolve_pointers(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        plan: &mut Plan,
    ) -> Result<(), MapError> {
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.uses_table()) {
            let parent = self.parent_of(item, rules, plan);
            if item.range.is_empty() && (item.role != Role::Attach || parent.is_some()) {
                plan.resolved[index] = self.entry_looked_up(item, items, plan);
                match plan.resolved[index] {
                    Some(id) if item.role == Role::Data => {
                        self.note_use(id, ConstructFlags::counted_by(item), plan);
                    }
                    Some(id) => self.note_use(id, ConstructFlags::empty(), plan),
                    // OpenMP 5.2, 5.8.3: `present` applies to a zero-length section too.
                    None if item.role == Role::Data && item.has(MapFlags::PRESENT) => {
                        return Err(MapError::NotPresent { name: item.name, range: item.range });
                    }
                    None => {}
                }
            }
            if let Some(parent) = parent {
                self.list_attach(index, item, parent, rules, plan);
            }
        }
        Ok(())
    }

    /// A lookup gets the entry of the item that it stands for. Where that makes do with a part that is
    /// present, a mapper's components give its first byte another entry.
    #[inline]
    fn entry_looked_up(&self, item: &MapItem, items: &[MapItem], plan: &Plan) -> Option<EntryId> {
        let found = self.containing(item.range)?;
        if item.role != Role::Lookup || !self[found].is(ConstructFlags::NEW) {
            return Some(found);
        }
        let is_whole = |it: &MapItem| it.is_sized_data() && it.range.begin == item.range.begin;
        items.iter().position(is_whole).map_or(Some(found), |at| plan.resolved[at])
    }

    fn choose_storage(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        sharing: &Sharing,
        plan: &mut Plan,
    ) {
        for used in &plan.used {
            let entry = &mut self[used.id];
            if entry.is(ConstructFlags::NEW)
                && let Some(obstacle) = sharing.obstacle(entry.host)
            {
                (entry.storage, entry.reason) = (Storage::Copy, obstacle);
            }
        }
        if let Some(imports) = &sharing.imports {
            self.choose_imports((items, rules.confined), imports, plan);
        }
        if rules.unified {
            self.honour_close(items, plan);
        }
        if !plan.attaches.is_empty() {
            self.unshare_parents(plan);
        }
    }

    fn honour_close(&mut self, items: &[MapItem], plan: &Plan) {
        for (item, id) in items.iter().zip(&plan.resolved) {
            let Some(id) = id.filter(|_| item.has(MapFlags::CLOSE)) else { continue };
            // OpenMP 5.2, 5.8.3: `close` is only a hint. It is not taken for what a global points
            // to, since that pointer must still lead to the host's data when this mapping has ended.
            let is_global = !item.pointer.is_empty()
                && self.containing(item.pointer).is_some_and(|it| self[it].pinned.is_some());
            let entry = &mut self[id];
            if entry.is(ConstructFlags::NEW) && entry.storage == Storage::Shared && !is_global {
                (entry.storage, entry.reason) = (Storage::Copy, StorageReason::Close);
            }
        }
    }

    /// OpenMP 6.0, 7.9.6: a construct adds one reference to a block, however many items name it.
    fn add_references(&mut self, plan: &Plan) {
        for used in &plan.used {
            let entry = &mut self[used.id];
            let flags = entry.construct_flags;
            let add = |count: u32, flag| count.saturating_add(flags.contains(flag).into());
            entry.dynamic_count = add(entry.dynamic_count, ConstructFlags::COUNTS_DYNAMIC);
            entry.hold_count = add(entry.hold_count, ConstructFlags::COUNTS_HOLD);
            let newly_shared = entry.storage.is_in_place() && entry.is(ConstructFlags::NEW);
            self.shared_entries += usize::from(newly_shared);
            self.shared_entries -= usize::from(flags.contains(ConstructFlags::UNSHARED));
        }
    }

    fn copy_in(&mut self, items: &[MapItem], plan: &mut Plan) {
        if !plan.attaches.is_empty() {
            self.copy_unshared(plan);
        }
        for (index, item) in items.iter().enumerate() {
            let Some(id) = plan.resolved[index] else { continue };
            if item.has(MapFlags::RETURN_PARAM) {
                self[id].flags.insert(EntryFlags::ESCAPED);
            }
            // OpenMP 5.2, 5.8.3: a `to` item is copied if its block is new, or with `always`.
            let reason = match () {
                () if !item.has(MapFlags::TO) => continue,
                () if self[id].is(ConstructFlags::NEW) => TransferReason::NewMapping,
                () if item.has(MapFlags::ALWAYS) => TransferReason::Always,
                () => continue,
            };
            self.transfer(id, Movement::of(item, Direction::HostToDevice, reason), plan);
        }
    }
}
