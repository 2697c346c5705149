//! A launch's NDRanges.

/// The most work-groups that NVIDIA's GPUs take along dimensions 1 and 2.
pub(super) const MAX_OUTER_GROUPS: u64 = 65_535;

pub(super) fn power_of_two_within(limit: u64) -> u64 {
    1 << limit.max(1).ilog2()
}

pub(super) fn divisor_within(number: u64, limit: u64) -> u64 {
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
    pub(super) fn line(groups: u64, size: u64, stage: Stage) -> Self {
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

    /// A flat loop has no teams, so its work-groups and their size stand for them.
    pub fn teams_and_threads(&self) -> (u64, u64) {
        let ranges = || self.ranges.iter().flatten();
        match self.teams {
            0 => (
                ranges().map(Range::groups).sum(),
                ranges().map(|it| it.local.iter().product()).max().unwrap_or(0),
            ),
            teams => (teams, self.threads),
        }
    }
}
