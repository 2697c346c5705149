//! Pointer attachment. The entry that holds a pointer is its parent.
//!
//! Up to clang 21 one item names both a pointer and its target. Later an `ATTACH` item follows.
//!
//! A device address is never left in host memory. So shared data whose pointer must lead to storage
//! that is not shared gets an instance of its own. If its address may be in use already it cannot
//! move, and the pointer is patched for the length of each kernel that can reach it.

use super::entry::{ConstructFlags, EntryFlags, EntryId, PinReason, Storage, StorageReason};
use super::item::{MapFlags, MapItem, Role};
use super::plan::{PendingAttach, Plan};
use super::rules::Rules;
use super::step::{Attachment, Step, TransferReason};
use super::table::{Found, Table};
use super::transfer::Movement;
use crate::base::address::{DeviceAddr, HostAddr, HostRange, POINTER_BYTES};
use ompzc_plugin_api::Direction;

impl Table {
    /// The entry that holds the item's pointer. An item that names both maps a pointer along with its
    /// target; such an entry is counted by the items that imply it, and others are not.
    #[inline]
    pub(super) fn parent_of(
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
                self[id].flags.insert(EntryFlags::IMPLIED);
                id
            }
            _ => return None,
        };
        self.count_implied(id, item, plan);
        Some(id)
    }

    pub(super) fn count_implied(&mut self, parent: EntryId, item: &MapItem, plan: &mut Plan) {
        if implies_pointer(item) && self[parent].flags.contains(EntryFlags::IMPLIED) {
            self.note_use(parent, ConstructFlags::counted_by(item), plan);
        }
    }

    /// Lists the pointer of `items[index]` for attachment, if the rules call for it.
    pub(super) fn list_attach(
        &mut self,
        index: usize,
        item: &MapItem,
        parent: EntryId,
        rules: &Rules,
        plan: &mut Plan,
    ) {
        let target = plan.resolved[index];
        let is_new = |id: EntryId| self[id].is(ConstructFlags::NEW);
        let forced = item.has(MapFlags::ALWAYS) || rules.always_attach;
        let attaches = match (item.role, target) {
            _ if self[parent].pinned == Some(PinReason::ReadOnlyGlobal) => false,
            // OpenMP 5.2, 5.8.3: a base pointer is attached if it or its target is newly mapped.
            (Role::Attach, Some(target)) => forced || is_new(parent) || is_new(target),
            (_, Some(_)) => true,
            // A new instance of the pointer would otherwise hold nothing.
            (Role::Data, None) => is_new(parent),
            (_, None) => false,
        };
        if attaches {
            self.note_use(parent, ConstructFlags::empty(), plan);
            plan.attaches.push(PendingAttach { item: index as u32, parent, target });
        }
    }

    /// Gives its own instance to each shared entry that points to storage which is not shared, and
    /// so on to those that point to it.
    pub(super) fn unshare_parents(&mut self, plan: &Plan) {
        // A chain of pointers is listed from one end or the other, so each round goes both ways.
        let mut changed = true;
        while changed {
            changed = false;
            for pending in plan.attaches.iter().rev() {
                changed |= self.unshare_parent(pending);
            }
            if changed {
                for pending in &plan.attaches {
                    self.unshare_parent(pending);
                }
            }
        }
    }

    fn unshare_parent(&mut self, pending: &PendingAttach) -> bool {
        let target_differs = pending.target.is_some_and(|id| self[id].storage != Storage::Shared);
        let launches = self.launches;
        let parent = &mut self[pending.parent];
        let can_move = parent.epoch == launches && !parent.flags.contains(EntryFlags::ESCAPED);
        let moves = target_differs && parent.storage == Storage::Shared && can_move;
        if moves {
            (parent.storage, parent.reason) = (Storage::Copy, StorageReason::PointsToUnshared);
            parent.construct_flags.set(ConstructFlags::UNSHARED, !parent.is(ConstructFlags::NEW));
        }
        moves
    }

    /// The host's bytes were the device's until now, so all of them go into the new instance.
    pub(super) fn copy_unshared(&mut self, plan: &mut Plan) {
        for index in 0..plan.used.len() {
            let id = plan.used[index].id;
            let (range, name, reason) = (self[id].host, self[id].name, TransferReason::Unshared);
            if self[id].is(ConstructFlags::UNSHARED) {
                self.transfer(
                    id,
                    Movement { direction: Direction::HostToDevice, range, name, reason },
                    plan,
                );
            }
        }
    }

    #[inline]
    pub(super) fn attach_pointers(&mut self, items: &[MapItem], plan: &mut Plan) {
        for index in 0..plan.attaches.len() {
            let pending = plan.attaches[index];
            self.attach(pending, &items[pending.item as usize], plan);
        }
    }

    fn attach(&mut self, pending: PendingAttach, item: &MapItem, plan: &mut Plan) {
        let pointer = item.pointer.begin;
        let value = match pending.target {
            Some(target) => {
                self[target].flags.insert(EntryFlags::ESCAPED);
                self[target].device_address(item.base)
            }
            None => DeviceAddr(item.base.0),
        };
        let how = match self[pending.parent].storage {
            Storage::Shared if value.0 == item.base.0 => {
                self.patches.remove(&pointer);
                Attachment::Unchanged
            }
            Storage::Shared | Storage::Imported => {
                self.patches.insert(pointer, value);
                Attachment::Patched
            }
            Storage::Copy | Storage::Resident => {
                plan.add_work(POINTER_BYTES);
                plan.moves_old_data |= !self[pending.parent].is(ConstructFlags::NEW);
                self[pending.parent].construct_flags.insert(ConstructFlags::MOVES);
                Attachment::Written(self[pending.parent].device_address(pointer))
            }
        };
        let name = item.name.or(self[pending.parent].name);
        plan.steps.push(Step::Attach { name, pointer, value, how });
        if pending.target.is_some() {
            self.attached.insert(pointer.0, 0);
            self[pending.parent].flags.insert(EntryFlags::HAS_ATTACHMENTS);
        }
        if item.pointer.bytes() > POINTER_BYTES {
            let range = HostRange { begin: HostAddr(pointer.0 + POINTER_BYTES), ..item.pointer };
            let rest = Movement::of(item, Direction::HostToDevice, TransferReason::Descriptor);
            self.transfer(pending.parent, Movement { range, ..rest }, plan);
        }
    }
}

/// The end of a `use_device_ptr` region no longer has the pointer's address, so that never counts.
fn implies_pointer(item: &MapItem) -> bool {
    item.role == Role::Data && !item.has(MapFlags::RETURN_PARAM)
}
