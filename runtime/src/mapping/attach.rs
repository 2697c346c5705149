//! Pointer attachment, in both of the compilers' schemes.
//!
//! A device address is never left in host memory. So shared data whose pointer must lead to storage
//! that is not shared gets an instance of its own. If its address may be in use already it cannot
//! move, and the pointer is lent to the device for the length of each kernel instead.

use super::entry::{EntryId, Marks, Traits};
use super::plan::{Link, Movement};
use super::table::Found;
use super::{
    Attachment, MapFlags, MapItem, Plan, Residence, Role, Rules, Step, Storage, StorageReason,
    Table, TransferReason, Way,
};
use crate::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};

impl Table {
    /// The entry that holds the item's pointer. The older scheme maps a pointer along with its
    /// target; such an entry is counted by the items that imply it, and others are not.
    #[inline]
    pub(super) fn holder_of(
        &mut self,
        item: &MapItem,
        rules: &Rules,
        plan: &mut Plan,
    ) -> Option<EntryId> {
        if item.pointer.is_empty() || item.role == Role::PrivatePointer {
            return None;
        }
        let id = match self.find(HostRange::new(item.pointer.begin, POINTER_BYTES)) {
            Found::Inside(id) => id,
            Found::Absent if implies_pointer(item) => {
                let pointer = MapItem { range: item.pointer, base: item.pointer.begin, ..*item };
                let id = self.create(&pointer, rules, plan);
                self[id].traits.insert(Traits::IMPLIED);
                id
            }
            _ => return None,
        };
        self.count_implied(id, item, plan);
        Some(id)
    }

    pub(super) fn count_implied(&mut self, holder: EntryId, item: &MapItem, plan: &mut Plan) {
        if implies_pointer(item) && self[holder].traits.contains(Traits::IMPLIED) {
            self.touch(holder, Marks::counted_by(item), plan);
        }
    }

    /// Lists the pointer of `items[index]` for attachment, if the rules call for it.
    pub(super) fn link(
        &mut self,
        index: usize,
        item: &MapItem,
        holder: EntryId,
        rules: &Rules,
        plan: &mut Plan,
    ) {
        let target = plan.resolved[index];
        let is_new = |id: EntryId| self[id].is(Marks::NEW);
        let forced = item.has(MapFlags::ALWAYS) || rules.always_attach;
        let attaches = match (item.role, target) {
            _ if self[holder].residence == Some(Residence::ReadOnlyGlobal) => false,
            (Role::Attach, Some(target)) => forced || is_new(holder) || is_new(target),
            (_, Some(_)) => true,
            // A new instance of the pointer would otherwise hold nothing.
            (Role::Data, None) => is_new(holder),
            (_, None) => false,
        };
        if attaches {
            self.touch(holder, Marks::empty(), plan);
            plan.links.push(Link { item: index as u32, holder, target });
        }
    }

    /// Gives its own instance to each shared entry that points to storage which is not shared, and
    /// so on to those that point to it.
    pub(super) fn unshare_holders(&mut self, plan: &Plan) {
        // A chain is listed in one order or the other, so a sweep each way settles it.
        let mut changed = true;
        while changed {
            changed = false;
            for link in plan.links.iter().rev() {
                changed |= self.unshare_holder(link);
            }
            if changed {
                for link in &plan.links {
                    self.unshare_holder(link);
                }
            }
        }
    }

    fn unshare_holder(&mut self, link: &Link) -> bool {
        let target_differs = link.target.is_some_and(|id| self[id].storage != Storage::Shared);
        let launches = self.launches;
        let holder = &mut self[link.holder];
        let can_move = holder.born == launches && !holder.traits.contains(Traits::ESCAPED);
        let moves = target_differs && holder.storage == Storage::Shared && can_move;
        if moves {
            (holder.storage, holder.reason) = (Storage::Copy, StorageReason::PointsToUnshared);
            holder.marks.set(Marks::UNSHARED, !holder.is(Marks::NEW));
        }
        moves
    }

    /// The host's bytes were the device's until now, so all of them go into the new instance.
    pub(super) fn copy_unshared(&mut self, rules: &Rules, plan: &mut Plan) {
        for index in 0..plan.touched.len() {
            let id = plan.touched[index].id;
            let (range, name, reason) = (self[id].host, self[id].name, TransferReason::Unshared);
            if self[id].is(Marks::UNSHARED) {
                self.transfer(
                    id,
                    Movement { way: Way::ToDevice, range, name, reason },
                    rules,
                    plan,
                );
            }
        }
    }

    #[inline]
    pub(super) fn attach_links(&mut self, items: &[MapItem], rules: &Rules, plan: &mut Plan) {
        for index in 0..plan.links.len() {
            let link = plan.links[index];
            self.attach(link, &items[link.item as usize], rules, plan);
        }
    }

    fn attach(&mut self, link: Link, item: &MapItem, rules: &Rules, plan: &mut Plan) {
        let pointer = item.pointer.begin;
        let value = match link.target {
            Some(target) => {
                self[target].traits.insert(Traits::ESCAPED);
                self[target].device_address(item.base)
            }
            None => DeviceAddr(item.base.0),
        };
        let how = match self[link.holder].storage {
            Storage::Shared if value.0 == item.base.0 => {
                self.lent.remove(&pointer);
                Attachment::Unchanged
            }
            Storage::Shared => {
                self.lent.insert(pointer, value);
                Attachment::Lent
            }
            Storage::Copy | Storage::Resident => {
                plan.add_work(POINTER_BYTES);
                self[link.holder].marks.insert(Marks::MOVES);
                Attachment::Written(self[link.holder].device_address(pointer))
            }
        };
        if rules.observed || matches!(how, Attachment::Written(_)) {
            let name = item.name.or(self[link.holder].name);
            plan.steps.push(Step::Attach { name, pointer, value, how });
        }
        if link.target.is_some() {
            self.attached.insert(pointer.0, 0);
            self[link.holder].traits.insert(Traits::HAS_ATTACHMENTS);
        }
        if item.pointer.bytes() > POINTER_BYTES {
            let range = HostRange { begin: HostAddr(pointer.0 + POINTER_BYTES), ..item.pointer };
            let rest = Movement::of(item, Way::ToDevice, TransferReason::Descriptor);
            self.transfer(link.holder, Movement { range, ..rest }, rules, plan);
        }
    }
}

/// The end of a `use_device_ptr` region no longer has the pointer's address, so that never counts.
fn implies_pointer(item: &MapItem) -> bool {
    item.role == Role::Data && !item.has(MapFlags::RETURN_PARAM)
}
