//! Plans one transfer.

use super::entry::{ConstructFlags, EntryFlags, EntryId, PinReason, Storage};
use super::item::MapItem;
use super::plan::Plan;
use super::step::{Step, Transfer, TransferReason};
use super::table::Table;
use crate::base::address::{HostAddr, HostRange, POINTER_BYTES};
use crate::base::source::Name;
use ompzc_plugin_api::Direction;

/// A request to move part of an entry.
#[derive(Clone, Copy)]
pub(super) struct Movement {
    pub direction: Direction,
    pub range: HostRange,
    pub name: Name,
    pub reason: TransferReason,
}

impl Movement {
    pub fn of(item: &MapItem, direction: Direction, reason: TransferReason) -> Self {
        Self { direction, range: item.range, name: item.name, reason }
    }
}

impl Table {
    /// Plans a transfer, real or elided.
    #[inline]
    pub(super) fn transfer(&mut self, id: EntryId, what: Movement, plan: &mut Plan) {
        let entry = &self[id];
        // OpenMP 5.2, 5.8.3: of an implicit item, only the part that is mapped takes part.
        let host = what.range.intersection(entry.host);
        if host.is_empty() || entry.pinned == Some(PinReason::ReadOnlyGlobal) {
            return;
        }
        // The driver is still told of a transfer of imported data, in case it keeps a copy.
        let is_new = entry.is(ConstructFlags::NEW) && what.direction == Direction::HostToDevice;
        let elided = entry.storage.is_in_place();
        let is_queued = !elided || (entry.storage == Storage::Imported && !is_new);
        let first_hole = plan.holes.len() as u32;
        // OpenMP 5.2, 5.8.3 and 5.9: a copy leaves both instances of an attached pointer as they
        // are. But data that has been shared until now needs them in its new instance.
        let keeps_pointers = is_queued && what.reason != TransferReason::Unshared;
        if keeps_pointers && entry.flags.contains(EntryFlags::HAS_ATTACHMENTS) {
            let begin = HostAddr(host.begin.0.saturating_sub(POINTER_BYTES - 1));
            let mut rest = HostRange { begin, end: host.end };
            while let Some(pointer) = self.first_attached(rest) {
                plan.holes.push(pointer);
                rest.begin = HostAddr(pointer.0 + 1);
            }
        }
        plan.steps.push(Step::Transfer(Transfer {
            direction: what.direction,
            host,
            device: entry.device_address(host.begin),
            name: what.name.or(entry.name),
            reason: what.reason,
            storage_reason: Some(entry.reason),
            elided,
            is_queued,
            holes: first_hole..plan.holes.len() as u32,
        }));
        if is_queued {
            plan.add_work(if elided { 0 } else { host.bytes() });
            plan.copies_out |= what.direction == Direction::DeviceToHost;
            plan.moves_old_data |= !entry.is(ConstructFlags::NEW);
            self[id].construct_flags.insert(ConstructFlags::MOVES);
        }
    }
}
