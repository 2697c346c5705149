//! `target update`: moves what is mapped, and changes no count.

use super::entry::ConstructFlags;
use super::item::{MapFlags, MapItem, Role};
use super::plan::Plan;
use super::rules::MapError;
use super::step::{SkipReason, TransferReason};
use super::table::{Found, Table};
use super::transfer::Movement;
use ompzc_plugin_api::Direction;

impl Table {
    pub fn update(
        &mut self,
        items: &[MapItem],
        reason: TransferReason,
        plan: &mut Plan,
    ) -> Result<(), MapError> {
        plan.clear();
        self.grow_unsized_globals(items);
        for item in items.iter().filter(|item| item.role == Role::Data) {
            match self.find(item.range) {
                Found::Inside(id) => {
                    self.note_use(id, ConstructFlags::empty(), plan);
                    for (flag, direction) in [
                        (MapFlags::TO, Direction::HostToDevice),
                        (MapFlags::FROM, Direction::DeviceToHost),
                    ] {
                        if item.has(flag) {
                            self.transfer(id, Movement::of(item, direction, reason), plan);
                        }
                    }
                }
                // OpenMP 5.2, 5.9: an item that is not mapped is an error with `present`, and is
                // otherwise ignored.
                _ if item.has(MapFlags::PRESENT) => {
                    return Err(MapError::NotPresent { name: item.name, range: item.range });
                }
                _ if !item.has(MapFlags::TO | MapFlags::FROM) => {}
                Found::Overlapping(_) => plan.skip(item, SkipReason::PartlyMapped),
                Found::Absent => plan.skip(item, SkipReason::NotMapped),
            }
        }
        self.collect_flags(plan);
        Ok(())
    }
}
