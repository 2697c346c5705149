//! Leaving a construct.
//!
//! OpenMP 6.0, 7.9.6: each block loses one reference, and then every `from` item is copied if its
//! block has none left. The entries stay until [`Table::sweep`], so that they can be copied first.

use super::entry::{ConstructFlags, EntryId, Storage};
use super::item::{MapFlags, MapItem, Role};
use super::plan::Plan;
use super::rules::MapError;
use super::step::{SkipReason, TransferReason};
use super::table::{Found, Table};
use super::transfer::Movement;
use crate::base::address::{HostRange, POINTER_BYTES};
use crate::pool::Block;
use ompzc_plugin_api::Direction;

impl Table {
    /// Plans `target exit data`, or the end of `target data`.
    pub fn exit(&mut self, items: &[MapItem], plan: &mut Plan) -> Result<(), MapError> {
        self.find_leaving(items, plan);
        // OpenMP 5.2, 5.8.3: with `present`, an item that is not mapped is an error.
        let demands_presence =
            |item: &MapItem| item.role == Role::Data && item.has(MapFlags::PRESENT);
        let mut outcomes = items.iter().zip(&plan.resolved);
        if let Some((item, _)) = outcomes.find(|(item, id)| id.is_none() && demands_presence(item))
        {
            return Err(MapError::NotPresent { name: item.name, range: item.range });
        }
        self.count_and_copy_out(items, ConstructFlags::empty(), plan);
        Ok(())
    }

    /// Plans the end of the `target` region that `plan` entered. It gives back exactly the
    /// references that it took, unless another thread has deleted an entry meanwhile.
    ///
    /// `returned` says that the steps of [`Table::return_early`] were executed.
    pub fn exit_region(&mut self, items: &[MapItem], returned: bool, plan: &mut Plan) {
        if !plan
            .used
            .iter()
            .all(|used| self.get(used.id).is_some_and(|it| it.host.begin == used.begin))
        {
            self.find_leaving(items, plan);
            return self.count_and_copy_out(items, ConstructFlags::empty(), plan);
        }
        plan.clear_steps();
        let kept = ConstructFlags::USED
            | ConstructFlags::RETURNS
            | ConstructFlags::COUNTS_DYNAMIC
            | ConstructFlags::COUNTS_HOLD;
        for used in &plan.used {
            self[used.id].construct_flags = used.construct_flags & kept;
        }
        let done = if returned { ConstructFlags::RETURNS } else { ConstructFlags::empty() };
        self.count_and_copy_out(items, done, plan);
    }

    /// Plans, into `returns`, the copies out of the entries that `entered` made, so that they can be
    /// queued behind the kernel. While those entries stay busy the region has their only reference.
    pub fn return_early(&mut self, items: &[MapItem], entered: &mut Plan, returns: &mut Plan) {
        returns.clear();
        for used in &entered.used {
            self[used.id].construct_flags = used.construct_flags;
        }
        for (item, id) in copied_out(items, &entered.resolved) {
            if self[id].is(ConstructFlags::NEW) && self[id].storage == Storage::Copy {
                let movement =
                    Movement::of(item, Direction::DeviceToHost, TransferReason::LastReference);
                self.transfer(id, movement, returns);
                self[id].construct_flags.insert(ConstructFlags::RETURNS);
            }
        }
        self.collect_flags(entered);
    }

    /// Removes the entries that lost their last reference. In reverse, so that the pool gives a
    /// repeated construct the same blocks, and a kernel's arguments need not be set again.
    #[inline]
    pub fn sweep(&mut self, plan: &Plan, mut release: impl FnMut(Block)) {
        for used in plan
            .used
            .iter()
            .rev()
            .filter(|used| used.construct_flags.contains(ConstructFlags::LAST))
        {
            self.remove(used.id).map(&mut release);
        }
    }

    /// Whether the end of the region that `plan` has just entered is bound to copy data out.
    pub fn will_copy_out(&self, items: &[MapItem], plan: &Plan) -> bool {
        copied_out(items, &plan.resolved)
            .any(|(item, id)| item.has(MapFlags::ALWAYS) || self[id].view().references() == Some(1))
    }

    fn find_leaving(&mut self, items: &[MapItem], plan: &mut Plan) {
        plan.clear();
        self.grow_unsized_globals(items);
        for item in items {
            let id = if item.role == Role::Data { self.leave(item, plan) } else { None };
            plan.resolved.push(id);
        }
    }

    fn leave(&mut self, item: &MapItem, plan: &mut Plan) -> Option<EntryId> {
        if !item.pointer.is_empty()
            && let Some(parent) = self.containing(HostRange::new(item.pointer.begin, POINTER_BYTES))
        {
            self.count_implied(parent, item, plan);
        }
        // OpenMP 5.2, 5.8.3: on exit, an item that is not mapped is ignored.
        let reason = match self.find(item.range) {
            Found::Overlapping(_) if !item.has(MapFlags::IMPLICIT) => SkipReason::PartlyMapped,
            Found::Absent => SkipReason::NotMapped,
            Found::Inside(id) | Found::Overlapping(id) => {
                self.note_use(id, ConstructFlags::counted_by(item), plan);
                return Some(id);
            }
        };
        if !item.range.is_empty() {
            plan.skip(item, reason);
        }
        None
    }

    /// Entries with any of the `done` flags have been copied out already.
    fn count_and_copy_out(&mut self, items: &[MapItem], done: ConstructFlags, plan: &mut Plan) {
        for used in &plan.used {
            let entry = &mut self[used.id];
            let flags = entry.construct_flags;
            // OpenMP 5.2, 5.8.3: `delete` sets the count to zero, and any other type lowers it.
            let after = |count: u32, counts, deletes| match flags.contains(deletes) {
                true => 0,
                false => count.saturating_sub(flags.contains(counts).into()),
            };
            entry.dynamic_count = after(
                entry.dynamic_count,
                ConstructFlags::COUNTS_DYNAMIC,
                ConstructFlags::DELETES_DYNAMIC,
            );
            entry.hold_count =
                after(entry.hold_count, ConstructFlags::COUNTS_HOLD, ConstructFlags::DELETES_HOLD);
            let unreferenced = entry.dynamic_count == 0 && entry.hold_count == 0;
            entry.construct_flags.set(ConstructFlags::LAST, unreferenced && entry.pinned.is_none());
        }
        let resolved = std::mem::take(&mut plan.resolved);
        for (item, id) in copied_out(items, &resolved) {
            // OpenMP 5.2, 5.8.3: a `from` item is copied with its last reference, or with `always`.
            let reason = match () {
                () if self[id].is(done) => continue,
                () if self[id].is(ConstructFlags::LAST) => TransferReason::LastReference,
                () if item.has(MapFlags::ALWAYS) => TransferReason::Always,
                () => continue,
            };
            self.transfer(id, Movement::of(item, Direction::DeviceToHost, reason), plan);
        }
        plan.resolved = resolved;
        self.collect_flags(plan);
    }
}

/// The `from` items that are mapped. The last comes first, which is the order that tools know
/// from LLVM.
fn copied_out<'a>(
    items: &'a [MapItem],
    resolved: &'a [Option<EntryId>],
) -> impl Iterator<Item = (&'a MapItem, EntryId)> {
    let wanted = |item: &MapItem| item.has(MapFlags::FROM) && item.is_sized_data();
    items
        .iter()
        .zip(resolved)
        .rev()
        .filter_map(move |(item, id)| Some((item, id.filter(|_| wanted(item))?)))
}
