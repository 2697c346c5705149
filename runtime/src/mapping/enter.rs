//! Entering a construct.
//!
//! OpenMP 6.0, 7.9.6: the items of one construct that share storage form one block, which is counted
//! once, and every `to` item is copied if its block is new. So the blocks are found first, and
//! storage is chosen, allocated and filled only when all of them are known.

use super::entry::{Entry, EntryId, Marks, Traits};
use super::plan::Movement;
use super::table::Found;
use super::{
    DeviceMemory, MapError, MapFlags, MapItem, Plan, Role, Rules, SkipReason, Step, Storage,
    StorageReason, Table, TransferReason, Way,
};
use crate::address::DeviceAddr;
use crate::pool::Placement;

impl Table {
    /// After an error the table is unusable; every such error ends the program.
    pub fn enter(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        memory: &mut impl DeviceMemory,
        plan: &mut Plan,
    ) -> Result<(), MapError> {
        plan.clear();
        // Merging blocks invalidates what earlier items found. The second round merges nothing.
        while self.find_blocks(items, rules, plan)? {}
        self.resolve_pointers(items, rules, plan)?;
        self.choose_storage(items, rules, memory, plan);
        self.allocate_and_count(memory, plan)?;
        if rules.observed {
            self.report_entered(items, plan);
        }
        self.copy_in(items, rules, plan);
        self.attach_links(items, rules, plan);
        self.collect_marks(plan);
        Ok(())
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
                _ if item.has(MapFlags::PRESENT) && !self.is_partly_present(item) => {
                    return Err(MapError::NotPresent { name: item.name, range: item.range });
                }
                Found::Absent => self.create(item, rules, plan),
                Found::Overlapping(_) => match self.earlier_overlap(item)? {
                    Some(id) => id,
                    None => {
                        merged = true;
                        self.merge(item, rules, plan)
                    }
                },
            };
            self.touch(id, Marks::counted_by(item), plan);
            plan.resolved.push(Some(id));
        }
        Ok(merged)
    }

    fn is_partly_present(&self, item: &MapItem) -> bool {
        item.has(MapFlags::IMPLICIT) && self.find(item.range) != Found::Absent
    }

    /// An implicit item makes do with the part of it that an earlier construct mapped. An explicit
    /// one may not extend that part.
    fn earlier_overlap(&self, item: &MapItem) -> Result<Option<EntryId>, MapError> {
        match self.overlapping(item.range).find(|&id| !self[id].is(Marks::NEW)) {
            Some(id) if !item.has(MapFlags::IMPLICIT) => Err(MapError::Overlap {
                name: item.name,
                range: item.range,
                existing: self[id].view().into(),
            }),
            earlier => Ok(earlier),
        }
    }

    #[inline]
    pub(super) fn create(&mut self, item: &MapItem, rules: &Rules, plan: &mut Plan) -> EntryId {
        let id = self.insert(Entry {
            host: item.range,
            base: item.base,
            device: DeviceAddr(item.range.begin.0),
            name: item.name,
            site: rules.site,
            born: self.launches,
            ..Entry::default()
        });
        self.touch(id, Marks::NEW, plan);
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
        plan.touched.retain(|touch| !self[touch.id].host.is_empty());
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
            let holder = self.holder_of(item, rules, plan);
            if item.range.is_empty() && (item.role != Role::Attach || holder.is_some()) {
                plan.resolved[index] = self.containing(item.range);
                match plan.resolved[index] {
                    Some(id) if item.role == Role::Data => {
                        self.touch(id, Marks::counted_by(item), plan);
                    }
                    None if item.role == Role::Data && item.has(MapFlags::PRESENT) => {
                        return Err(MapError::NotPresent { name: item.name, range: item.range });
                    }
                    _ => {}
                }
            }
            if let Some(holder) = holder {
                self.link(index, item, holder, rules, plan);
            }
        }
        Ok(())
    }

    fn choose_storage(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        memory: &impl DeviceMemory,
        plan: &mut Plan,
    ) {
        for touch in &plan.touched {
            let entry = &mut self[touch.id];
            if entry.is(Marks::NEW)
                && let Some(obstacle) = memory.obstacle_to_sharing(entry.host)
            {
                (entry.storage, entry.reason) = (Storage::Copy, obstacle);
            }
        }
        if rules.unified {
            self.honour_close(items, plan);
        }
        if !plan.links.is_empty() {
            self.unshare_holders(plan);
        }
    }

    fn honour_close(&mut self, items: &[MapItem], plan: &Plan) {
        for (item, id) in items.iter().zip(&plan.resolved) {
            let Some(id) = id.filter(|_| item.has(MapFlags::CLOSE)) else { continue };
            // Kernels reach a global through a pointer that must go on leading to the host's
            // variable after this mapping has ended. `close` is only a hint.
            let is_global = !item.pointer.is_empty()
                && self.containing(item.pointer).is_some_and(|it| self[it].residence.is_some());
            let entry = &mut self[id];
            if entry.is(Marks::NEW) && entry.storage == Storage::Shared && !is_global {
                (entry.storage, entry.reason) = (Storage::Copy, StorageReason::Close);
            }
        }
    }

    fn allocate_and_count(
        &mut self,
        memory: &mut impl DeviceMemory,
        plan: &Plan,
    ) -> Result<(), MapError> {
        for touch in &plan.touched {
            let entry = &mut self[touch.id];
            if entry.storage == Storage::Copy && entry.is(Marks::NEW | Marks::UNSHARED) {
                let (name, bytes) = (entry.name, entry.host.bytes());
                let block = (memory.allocate(Placement::like(entry.host, entry.base)))
                    .map_err(|cause| MapError::Allocation { name, bytes, cause })?;
                (entry.device, entry.slab) = (block.address, block.slab);
            }
            let add = |count: u32, mark| count.saturating_add(entry.marks.contains(mark).into());
            (entry.dynamic_count, entry.hold_count) = (
                add(entry.dynamic_count, Marks::COUNTS_DYNAMIC),
                add(entry.hold_count, Marks::COUNTS_HOLD),
            );
        }
        Ok(())
    }

    #[cold]
    fn report_entered(&self, items: &[MapItem], plan: &mut Plan) {
        let fresh = |id: EntryId| self[id].is(Marks::NEW | Marks::UNSHARED);
        for touch in plan.touched.iter().filter(|touch| fresh(touch.id)) {
            let entry = self[touch.id].view();
            plan.steps.push(Step::Mapped { name: entry.name, range: entry.host, entry, new: true });
        }
        for (item, id) in items.iter().zip(&plan.resolved).filter(|it| it.0.role == Role::Data) {
            let (name, range) = (item.name, item.range);
            plan.steps.push(match id.map(|id| (self[id].view(), fresh(id))) {
                Some((_, true)) => continue,
                Some((entry, false)) => {
                    Step::Mapped { name: name.or(entry.name), range, entry, new: false }
                }
                None => Step::Skipped { name, range, reason: SkipReason::UnmappedPointer },
            });
        }
    }

    fn copy_in(&mut self, items: &[MapItem], rules: &Rules, plan: &mut Plan) {
        if !plan.links.is_empty() {
            self.copy_unshared(rules, plan);
        }
        for (index, item) in items.iter().enumerate() {
            let Some(id) = plan.resolved[index] else { continue };
            if item.has(MapFlags::RETURN_PARAM) {
                self[id].traits.insert(Traits::ESCAPED);
            }
            let reason = match () {
                () if !item.has(MapFlags::TO) => continue,
                () if self[id].is(Marks::NEW) => TransferReason::NewMapping,
                () if item.has(MapFlags::ALWAYS) => TransferReason::Always,
                () => continue,
            };
            self.transfer(id, Movement::of(item, Way::ToDevice, reason), rules, plan);
        }
    }
}
