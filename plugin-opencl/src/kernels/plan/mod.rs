//! Chooses a launch's variant and NDRanges. Arithmetic only.

#![forbid(unsafe_code)]

mod choice;
mod flat;
mod request;
mod teams;

pub use choice::{Choice, Layout, Need};
pub use flat::{FittedSizes, Flat};
pub use request::Request;
pub use teams::Teams;

use ompzc_loader::opencl_image::Variant;

/// The most private memory of a work-group whose size is ours to choose.
const PRIVATE_BUDGET: u64 = 1 << 20;
/// The most work-groups that NVIDIA's GPUs take along dimensions 1 and 2.
const MAX_OUTER_GROUPS: u64 = 65_535;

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
    fn affordable_group(&self, variant: &Variant) -> u64 {
        let budget = PRIVATE_BUDGET.min(self.thread_stack_bytes / 2);
        (budget / variant.private_bytes.max(1)).max(1)
    }

    /// The largest work-group that does not overflow a stack, with room for the driver's own frames.
    fn possible_group(&self, variant: &Variant) -> u64 {
        let room = if self.is_cpu { self.thread_stack_bytes / 4 * 3 } else { u64::MAX };
        (room / variant.private_bytes.max(1)).max(1)
    }
}

fn power_of_two_within(limit: u64) -> u64 {
    1 << limit.max(1).ilog2()
}

fn divisor_within(number: u64, limit: u64) -> u64 {
    (1..=limit.min(number)).rev().find(|&each| number.is_multiple_of(each)).unwrap_or(1)
}

/// Which of a variant's kernels a range runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Main,
    /// Skips the work-items outside a flat loop.
    Guarded,
    /// Combines the teams' reduction records.
    Finish,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Range {
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub stage: Stage,
}

impl Range {
    fn line(groups: u64, size: u64, stage: Stage) -> Self {
        Self { offset: [0; 3], global: [groups * size, 1, 1], local: [size, 1, 1], stage }
    }

    pub fn groups(&self) -> u64 {
        (0..3).map(|side| self.global[side] / self.local[side]).product()
    }

    /// The same work-items, in as many enqueues as a device's grid needs.
    pub fn parts(self) -> impl Iterator<Item = Self> {
        self.cut(2).flat_map(|slab| slab.cut(1))
    }

    fn cut(self, side: usize) -> impl Iterator<Item = Self> {
        let step = MAX_OUTER_GROUPS * self.local[side];
        (0..self.global[side]).step_by(step as usize).map(move |start| {
            let mut part = self;
            part.offset[side] += start;
            part.global[side] = step.min(self.global[side] - start);
            part
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Plan {
    /// In the order that they run. No two have the same stage.
    pub ranges: [Option<Range>; 2],
    /// Of a flat loop, innermost first.
    pub extents: [u64; 3],
    pub teams: u64,
    /// Of each team.
    pub threads: u64,
    pub arena_bytes: u64,
}

impl Plan {
    /// The work-groups of the first range.
    pub fn main_groups(&self) -> u64 {
        self.ranges[0].as_ref().map_or(0, Range::groups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub const CPU: Machine = Machine {
        is_cpu: true,
        compute_units: 4,
        warp: 32,
        max_sides: [4096; 3],
        max_threads: 1024,
        max_sharing_teams: u64::MAX,
        memory_bytes: 64 << 30,
        max_block_bytes: 16 << 30,
        thread_stack_bytes: 2 << 20,
        has_device_fence: true,
    };
    pub const GPU: Machine =
        Machine { is_cpu: false, compute_units: 40, max_sides: [1024, 1024, 64], ..CPU };

    #[test]
    fn a_tall_grid_is_cut_into_parts_that_tile_it() {
        let (global, local) = ([8, 2 * 70_000, 2 * 65_535 + 1], [4, 2, 1]);
        let whole = Range { offset: [16, 0, 0], global, local, stage: Stage::Guarded };
        let parts: Vec<_> = whole.parts().collect();
        assert_eq!(parts.iter().map(Range::groups).sum::<u64>(), whole.groups());
        assert_eq!(parts.len(), 6);
        assert_eq!((parts[0].offset, parts[0].global), ([16, 0, 0], [8, 131_070, 65_535]));
        assert_eq!((parts[5].offset, parts[5].global), ([16, 131_070, 131_070], [8, 8930, 1]));
    }

    #[test]
    fn a_long_line_is_one_part() {
        let line = Range::line(1 << 20, 256, Stage::Main);
        assert_eq!(line.parts().collect::<Vec<_>>(), [line]);
    }
}
