//! `target update`: moves what is mapped, and changes no count.

use super::entry::Marks;
use super::plan::Movement;
use super::table::Found;
use super::{
    MapError, MapFlags, MapItem, Plan, Role, Rules, SkipReason, Table, TransferReason, Way,
};

impl Table {
    pub fn update(
        &mut self,
        items: &[MapItem],
        reason: TransferReason,
        rules: &Rules,
        plan: &mut Plan,
    ) -> Result<(), MapError> {
        plan.clear();
        for item in items.iter().filter(|item| item.role == Role::Data) {
            match self.find(item.range) {
                Found::Inside(id) => {
                    self.touch(id, Marks::empty(), plan);
                    for (flag, way) in
                        [(MapFlags::TO, Way::ToDevice), (MapFlags::FROM, Way::ToHost)]
                    {
                        if item.has(flag) {
                            self.transfer(id, Movement::of(item, way, reason), rules, plan);
                        }
                    }
                }
                _ if item.has(MapFlags::PRESENT) => {
                    return Err(MapError::NotPresent { name: item.name, range: item.range });
                }
                _ if !item.has(MapFlags::TO | MapFlags::FROM) => {}
                Found::Overlapping(_) => plan.skip(item, SkipReason::PartlyMapped, rules),
                Found::Absent => plan.skip(item, SkipReason::NotMapped, rules),
            }
        }
        self.collect_marks(plan);
        Ok(())
    }
}
