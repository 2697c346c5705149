//! Lets a construct work on its entries with the table unlocked.
//!
//! It marks them busy, and other constructs that name them wait. So a change of a reference count
//! and the copy that it causes look like one step, as OpenMP 5.2, 5.8.3 demands of a map clause.

use super::entry::{ConstructFlags, Entry, Mapping, Owner};
use super::item::MapItem;
use super::plan::Plan;
use super::table::Table;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};

impl Table {
    /// Who keeps any of the range busy.
    pub fn owner_of(&self, range: HostRange) -> Option<Owner> {
        let owner = |entry: &Entry| {
            let is_patched = || self.patches_applied && self.has_patch_in(entry.host);
            entry.busy.or_else(|| is_patched().then_some(Owner::NO_QUEUE))
        };
        self.has_busy().then(|| self.overlapping(range).find_map(|id| owner(&self[id])))?
    }

    /// Who a construct with these items must wait for.
    #[inline]
    pub fn blocker(&self, items: &[MapItem]) -> Option<Owner> {
        if !self.has_busy() {
            return None;
        }
        items.iter().filter(|item| item.uses_table()).find_map(|item| {
            let pointer = Some(item.pointer).filter(|it| !it.is_empty());
            self.owner_of(item.range).or_else(|| self.owner_of(pointer?))
        })
    }

    #[inline]
    fn has_busy(&self) -> bool {
        self.busy_entries > 0 || self.patches_applied
    }

    /// Marks the entries that a plan copies or removes.
    pub fn mark_busy(&mut self, plan: &Plan, owner: Owner) {
        let changes = ConstructFlags::MOVES | ConstructFlags::RETURNS | ConstructFlags::LAST;
        self.mark_busy_if(plan, owner, |flags| flags.intersects(changes));
    }

    /// For a pause in the middle of planning, during which none of the plan's entries may change.
    pub fn mark_all_busy(&mut self, plan: &Plan, owner: Owner) {
        self.mark_busy_if(plan, owner, |_| true);
    }

    pub fn clear_busy(&mut self, plan: &Plan, owner: Owner) {
        self.clear_busy_if(plan, owner, |_| true);
    }

    /// When a region's copies in have ended, frees the entries that it will not copy out.
    pub fn clear_uploaded(&mut self, plan: &Plan, owner: Owner) {
        self.clear_busy_if(plan, owner, |flags| !flags.contains(ConstructFlags::RETURNS));
    }

    fn mark_busy_if(&mut self, plan: &Plan, owner: Owner, wanted: impl Fn(ConstructFlags) -> bool) {
        for used in plan.used.iter().filter(|it| wanted(it.construct_flags)) {
            let was_free = self[used.id].busy.replace(owner).is_none();
            self.busy_entries += usize::from(was_free);
        }
    }

    fn clear_busy_if(
        &mut self,
        plan: &Plan,
        owner: Owner,
        wanted: impl Fn(ConstructFlags) -> bool,
    ) {
        for used in plan.used.iter().filter(|it| wanted(it.construct_flags)) {
            let busy = self.get_mut(used.id).and_then(|it| it.busy.take_if(|it| *it == owner));
            self.busy_entries -= usize::from(busy.is_some());
        }
    }

    #[inline]
    pub fn has_patches(&self) -> bool {
        !self.patches.is_empty()
    }

    pub fn has_patch_in(&self, range: HostRange) -> bool {
        self.patches.range(range.begin..range.end).next().is_some()
    }

    /// Keeps one entry busy outside any plan; `None` ends that.
    pub fn set_busy(&mut self, range: HostRange, owner: Option<Owner>) {
        let Some(id) = self.containing(range) else { return };
        let before = std::mem::replace(&mut self[id].busy, owner);
        self.busy_entries += usize::from(owner.is_some());
        self.busy_entries -= usize::from(before.is_some());
    }

    /// Each pointer to patch, with its value for a kernel and its parent. The parents are busy until
    /// [`Self::end_patches`]. A parent that has lost its last reference is left out: it is being
    /// removed already.
    pub fn begin_patches(&mut self) -> Vec<(HostAddr, DeviceAddr, Mapping)> {
        self.patches_applied = true;
        let parent = |at| self.mapping_at(at).filter(|parent| parent.references() != Some(0));
        self.patches.iter().filter_map(|(&at, &value)| Some((at, value, parent(at)?))).collect()
    }

    pub fn end_patches(&mut self) {
        self.patches_applied = false;
    }
}
