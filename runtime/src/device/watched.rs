//! Carries a plan out under the eyes of an OMPT tool.

use super::lane::Lane;
use super::lock::MutexGuard;
use super::{Device, Locked, Workspace};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::error::Result;
use crate::mapping::{Attachment, Mapping, Plan, Step, Storage, Way};
use crate::observe::Origin;
use crate::ompt::{self, Operation};

impl Device {
    /// The table is unlocked meanwhile, since a callback may call the runtime.
    ///
    /// # Safety
    /// As for [`Device::carry_out`].
    #[cold]
    pub(super) unsafe fn carry_out_for_tool(
        &self,
        state: &mut Locked<'_>,
        plan: &Plan,
        lane: &mut Lane,
        origin: Origin,
    ) -> Result<()> {
        state.table.set_busy(plan, true);
        // SAFETY: the caller's promise; the entries are busy until the lane is finished.
        MutexGuard::unlocked(state, || unsafe { in_tool_order(plan, lane, origin) })?;
        self.settle(state, plan);
        Ok(())
    }

    /// Tells a tool that a region's private instances are gone.
    #[cold]
    pub(super) fn report_private_freed(&self, work: &Workspace) {
        let private = work.items.iter().zip(&work.translations).filter(|it| it.0.is_private());
        for instance in private.filter_map(|(_, translation)| *translation) {
            ompt::freed(self.identity, instance.anchor);
        }
    }
}

/// Tools know LLVM's order: each variable is allocated and then filled, and they leave last first.
/// The steps of one plan do not depend on each other, except that pointers are attached after the
/// copies in.
///
/// # Safety
/// As for [`Lane::queue_steps`].
unsafe fn in_tool_order(plan: &Plan, lane: &mut Lane, origin: Origin) -> Result<()> {
    let (device, steps) = (origin.device, &plan.steps);
    let is_exit = steps.iter().any(|step| matches!(step, Step::Unmapped { .. }));
    let leaves = |step: &&Step| match step {
        Step::Transfer(_) => is_exit,
        step => matches!(step, Step::Unmapped { .. }),
    };
    let (copies_out, unmaps): (Vec<_>, Vec<_>) =
        steps.iter().filter(leaves).rev().partition(|step| matches!(step, Step::Transfer(_)));
    let mut allocations = Allocations::of(plan);
    for step in steps.iter().filter(|step| !leaves(step)).chain(copies_out).chain(unmaps) {
        let mut operation = None;
        match *step {
            Step::Transfer(ref transfer) => allocations.report_up_to(transfer.host.begin, origin),
            Step::Attach { ref value, how: Attachment::Written(at), .. } => {
                allocations.report_all(origin);
                let source = HostRange::new(HostAddr::of(value), size_of::<DeviceAddr>() as u64);
                operation = Operation::copy(device, Way::ToDevice, source, at);
            }
            Step::Unmapped { entry, last: true, .. } if entry.storage == Storage::Copy => {
                ompt::freed(device, entry.device);
            }
            _ => {}
        }
        // SAFETY: the caller's promise.
        unsafe { lane.queue_step(plan, step, origin) }?;
        if let Some(operation) = operation {
            lane.finish().map(|()| operation.end())?;
        }
    }
    allocations.report_all(origin);
    lane.finish()
}

/// The entries that a plan gave device memory, and how many of them the tool has heard of.
struct Allocations<'a> {
    entries: Vec<&'a Mapping>,
    /// Indices of `entries`, by host address.
    sorted: Vec<usize>,
    reported: usize,
}

impl<'a> Allocations<'a> {
    fn of(plan: &'a Plan) -> Self {
        let new_copy = |step: &'a Step| match step {
            Step::Mapped { entry, new: true, .. } if entry.storage == Storage::Copy => Some(entry),
            _ => None,
        };
        let entries: Vec<_> = plan.steps.iter().filter_map(new_copy).collect();
        let mut sorted: Vec<_> = (0..entries.len()).collect();
        sorted.sort_by_key(|&index| entries[index].host.begin);
        Self { entries, sorted, reported: 0 }
    }

    /// Reports the entry that holds `address`, and those before it in the construct.
    fn report_up_to(&mut self, address: HostAddr, origin: Origin) {
        let place = self.sorted.partition_point(|&index| self.entries[index].host.end <= address);
        let found =
            self.sorted.get(place).filter(|&&index| self.entries[index].host.holds(address));
        self.report(found.map_or(0, |index| index + 1), origin);
    }

    fn report_all(&mut self, origin: Origin) {
        self.report(self.entries.len(), origin);
    }

    fn report(&mut self, count: usize, origin: Origin) {
        for entry in self.entries.get(self.reported..count).unwrap_or_default() {
            ompt::allocated(origin.device, entry.host, entry.device);
        }
        self.reported = self.reported.max(count);
    }
}
