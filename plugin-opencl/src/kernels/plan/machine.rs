//! A device's limits.

use ompzc_loader::opencl_image::Variant;

/// The most private memory of a work-group whose size is ours to choose.
pub(super) const PRIVATE_BUDGET: u64 = 1 << 20;

/// A device, as one image can use it.
#[derive(Debug, Clone, Copy)]
pub struct Machine {
    pub is_cpu: bool,
    pub compute_units: u64,
    /// The work-items that a GPU runs in lockstep.
    pub warp: u64,
    /// The most work-items along each dimension of a work-group.
    pub max_sides: [u64; 3],
    /// The most work-items of a team.
    pub max_threads: u64,
    /// The most teams of a launch that has shares of the scratch block.
    pub max_sharing_teams: u64,
    pub memory_bytes: u64,
    pub max_block_bytes: u64,
    /// Of one of the process's threads. A CPU driver keeps a work-group's private memory there.
    pub thread_stack_bytes: u64,
    /// It has a fence that orders memory between work-groups.
    pub has_device_fence: bool,
}

impl Machine {
    /// Whether the variant is right only when all its teams lie in one work-group.
    pub fn lacks_fence_for(&self, variant: &Variant) -> bool {
        variant.fences && !self.has_device_fence
    }

    /// The largest work-group whose private memory stays within budget.
    pub(super) fn affordable_group(&self, variant: &Variant) -> u64 {
        let budget = PRIVATE_BUDGET.min(self.thread_stack_bytes / 2);
        (budget / variant.private_bytes.max(1)).max(1)
    }

    /// The largest work-group that does not overflow a stack, with room for the driver's own frames.
    pub(super) fn possible_group(&self, variant: &Variant) -> u64 {
        let room = if self.is_cpu { self.thread_stack_bytes / 4 * 3 } else { u64::MAX };
        (room / variant.private_bytes.max(1)).max(1)
    }
}
