//! Leaving a construct.
//!
//! OpenMP 6.0, 7.9.6: each block loses one reference, and then every `from` item is copied if its
//! block has none left. The entries stay until [`Table::sweep`], so that they can be copied first.

use super::entry::{EntryId, Marks};
use super::plan::Movement;
use super::table::Found;
use super::{
    DeviceMemory, MapError, MapFlags, MapItem, Plan, Role, Rules, SkipReason, Step, Table,
    TransferReason, Way,
};
use crate::address::{HostRange, POINTER_BYTES};

impl Table {
    /// Plans `target exit data`, or the end of `target data`.
    pub fn exit(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        plan: &mut Plan,
    ) -> Result<(), MapError> {
        self.find_leaving(items, rules, plan);
        let demands_presence =
            |item: &MapItem| item.role == Role::Data && item.has(MapFlags::PRESENT);
        let mut outcomes = items.iter().zip(&plan.resolved);
        if let Some((item, _)) = outcomes.find(|(item, id)| id.is_none() && demands_presence(item))
        {
            return Err(MapError::NotPresent { name: item.name, range: item.range });
        }
        self.count_and_copy_out(items, rules, Marks::empty(), plan);
        Ok(())
    }

    /// Plans the end of the `target` region that `plan` entered. It gives back exactly the
    /// references that it took, unless another thread has deleted an entry meanwhile.
    ///
    /// `returned` says that the steps of [`Table::return_early`] were carried out.
    pub fn exit_region(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        returned: bool,
        plan: &mut Plan,
    ) {
        if !plan.touched.iter().all(|touch| self[touch.id].host.begin == touch.begin) {
            self.find_leaving(items, rules, plan);
            return self.count_and_copy_out(items, rules, Marks::empty(), plan);
        }
        plan.clear_steps();
        let kept = Marks::TOUCHED | Marks::NEW | Marks::COUNTS_DYNAMIC | Marks::COUNTS_HOLD;
        for touch in &plan.touched {
            self[touch.id].marks = touch.marks & kept;
        }
        let done = if returned { Marks::NEW } else { Marks::empty() };
        self.count_and_copy_out(items, rules, done, plan);
    }

    /// Plans, into `returns`, the copies out of the entries that `entered` made, so that they can be
    /// queued behind the kernel. While those entries stay busy the region has their only reference.
    pub fn return_early(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        entered: &mut Plan,
        returns: &mut Plan,
    ) {
        returns.clear();
        for touch in &entered.touched {
            self[touch.id].marks = touch.marks;
        }
        for (item, id) in copied_out(items, &entered.resolved) {
            if self[id].is(Marks::NEW) {
                let movement = Movement::of(item, Way::ToHost, TransferReason::LastReference);
                self.transfer(id, movement, rules, returns);
                self[id].marks.insert(Marks::MOVES);
            }
        }
        self.collect_marks(entered);
    }

    /// Removes the entries that lost their last reference. In reverse, so that the pool gives a
    /// repeated construct the same blocks, and a kernel's arguments need not be set again.
    #[inline]
    pub fn sweep(&mut self, plan: &Plan, memory: &mut impl DeviceMemory) {
        for touch in plan.touched.iter().rev().filter(|touch| touch.marks.contains(Marks::LAST)) {
            self.remove(touch.id, memory);
        }
    }

    fn find_leaving(&mut self, items: &[MapItem], rules: &Rules, plan: &mut Plan) {
        plan.clear();
        for item in items {
            let id = if item.role == Role::Data { self.leave(item, rules, plan) } else { None };
            plan.resolved.push(id);
        }
    }

    fn leave(&mut self, item: &MapItem, rules: &Rules, plan: &mut Plan) -> Option<EntryId> {
        if !item.pointer.is_empty()
            && let Some(holder) = self.containing(HostRange::new(item.pointer.begin, POINTER_BYTES))
        {
            self.count_implied(holder, item, plan);
        }
        let reason = match self.find(item.range) {
            Found::Overlapping(_) if !item.has(MapFlags::IMPLICIT) => SkipReason::PartlyMapped,
            Found::Absent => SkipReason::NotMapped,
            Found::Inside(id) | Found::Overlapping(id) => {
                self.touch(id, Marks::counted_by(item), plan);
                return Some(id);
            }
        };
        if !item.range.is_empty() {
            plan.skip(item, reason, rules);
        }
        None
    }

    /// Entries with any of the `done` marks have been copied out already.
    fn count_and_copy_out(
        &mut self,
        items: &[MapItem],
        rules: &Rules,
        done: Marks,
        plan: &mut Plan,
    ) {
        for touch in &plan.touched {
            let entry = &mut self[touch.id];
            let marks = entry.marks;
            let after = |count: u32, counts, deletes| match marks.contains(deletes) {
                true => 0,
                false => count.saturating_sub(marks.contains(counts).into()),
            };
            entry.dynamic_count =
                after(entry.dynamic_count, Marks::COUNTS_DYNAMIC, Marks::DELETES_DYNAMIC);
            entry.hold_count = after(entry.hold_count, Marks::COUNTS_HOLD, Marks::DELETES_HOLD);
            let unreferenced = entry.dynamic_count == 0 && entry.hold_count == 0;
            entry.marks.set(Marks::LAST, unreferenced && entry.residence.is_none());
        }
        let resolved = std::mem::take(&mut plan.resolved);
        for (item, id) in copied_out(items, &resolved) {
            let reason = match () {
                () if self[id].is(done) => continue,
                () if self[id].is(Marks::LAST) => TransferReason::LastReference,
                () if item.has(MapFlags::ALWAYS) => TransferReason::Always,
                () => continue,
            };
            self.transfer(id, Movement::of(item, Way::ToHost, reason), rules, plan);
        }
        plan.resolved = resolved;
        if rules.observed {
            self.report_left(plan);
        }
        self.collect_marks(plan);
    }

    #[cold]
    fn report_left(&self, plan: &mut Plan) {
        let counted = Marks::COUNTS_DYNAMIC | Marks::COUNTS_HOLD | Marks::LAST;
        for entry in plan.touched.iter().map(|touch| &self[touch.id]).filter(|it| it.is(counted)) {
            let last = entry.is(Marks::LAST);
            plan.steps.push(Step::Unmapped { name: entry.name, entry: entry.view(), last });
        }
    }
}

/// The `from` items that are mapped.
fn copied_out<'a>(
    items: &'a [MapItem],
    resolved: &'a [Option<EntryId>],
) -> impl Iterator<Item = (&'a MapItem, EntryId)> {
    let wanted = |item: &MapItem| item.has(MapFlags::FROM) && item.is_sized_data();
    items
        .iter()
        .zip(resolved)
        .filter_map(move |(item, id)| Some((item, id.filter(|_| wanted(item))?)))
}
