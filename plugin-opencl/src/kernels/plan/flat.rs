//! Work-groups for a flat loop, in which a work-item is an iteration.

use super::range::{divisor_within, power_of_two_within};
use super::{Machine, Plan, Range, Stage};
use ompzc_loader::opencl_image::{Hidden, Variant};

/// Below this many iterations, a size or a second launch that fits the loop costs more than it saves.
const LARGE_LOOP: u64 = 1 << 16;
const GPU_GROUP: u64 = 256;
/// Rows up to this wide are too little work for a CPU's work-group.
const NARROW_ROW: u64 = 8;

/// Work-group sizes that divide a loop's width, so that it needs neither guard nor second launch.
/// Finding one takes time, so only a kernel's first few widths get their own.
#[derive(Default)]
pub struct FittedSizes(Vec<(u64, Option<u64>)>);

impl FittedSizes {
    const MOST: usize = 4;

    fn for_width(&mut self, width: u64, limit: u64) -> Option<u64> {
        let known = self.0.iter().find(|(known, _)| *known == width);
        if known.is_some() || self.0.len() == Self::MOST {
            return known?.1.filter(|&size| size <= limit);
        }
        let size = Some(divisor_within(width, limit)).filter(|&size| size >= 64);
        self.0.push((width, size));
        size
    }
}

/// One launch of a flat variant.
pub struct Flat<'a> {
    pub machine: &'a Machine,
    pub variant: &'a Variant,
    /// Innermost first.
    pub extents: [u64; 3],
    /// The largest work-group that the driver allows the variant.
    pub max_group: u64,
}

impl Flat<'_> {
    pub fn plan(&self, fitted: &mut FittedSizes) -> Plan {
        let is_narrow = self.extents[0] <= NARROW_ROW && self.is_large();
        let ranges = if !self.machine.is_cpu {
            [Some(self.in_boxes(GPU_GROUP)), None]
        } else if is_narrow || !self.may_pad(0) {
            [Some(self.in_boxes(self.for_every_core().min(1024))), None]
        } else {
            self.in_rows(fitted)
        };
        Plan { ranges, extents: self.extents, ..Plan::default() }
    }

    /// With work-groups as near to `size` as the loop and the device allow.
    pub fn plan_with_group(&self, size: u64) -> Plan {
        Plan { ranges: [Some(self.in_boxes(size)), None], extents: self.extents, ..Plan::default() }
    }

    fn iterations(&self) -> u64 {
        self.extents.iter().product()
    }

    fn is_large(&self) -> bool {
        self.iterations() >= LARGE_LOOP
    }

    fn may_pad(&self, dimension: usize) -> bool {
        self.variant.hidden.contains(&Hidden::Extent(dimension as u8))
    }

    fn largest_group(&self) -> u64 {
        self.max_group.min(self.machine.affordable_group(self.variant))
    }

    /// The largest work-group that leaves a few for each core.
    fn for_every_core(&self) -> u64 {
        self.iterations() / (4 * self.machine.compute_units)
    }

    fn covering(&self, local: [u64; 3]) -> Range {
        let global = [0, 1, 2].map(|side| self.extents[side].next_multiple_of(local[side]));
        // PoCL 7.1 may run a work-group of one twice, unless a guard stops it adding barriers.
        let is_guarded = global != self.extents || local == [1; 3];
        let stage = if is_guarded { Stage::Guarded } else { Stage::Main };
        Range { offset: [0; 3], global, local, stage }
    }

    /// Fills work-groups of about `size` from the innermost dimension outwards.
    fn in_boxes(&self, size: u64) -> Range {
        let mut room = power_of_two_within(size.min(self.largest_group()));
        self.covering([0, 1, 2].map(|dimension| {
            let side = self.side(dimension, room.min(self.machine.max_sides[dimension]));
            room /= side;
            side
        }))
    }

    fn side(&self, dimension: usize, most: u64) -> u64 {
        let extent = self.extents[dimension];
        if !self.may_pad(dimension) {
            return divisor_within(extent, most);
        }
        if !self.is_large() {
            return extent.next_power_of_two().min(power_of_two_within(most));
        }
        if extent <= most {
            return extent;
        }
        // Each row pads its last group, so a row a little over a whole group takes smaller ones.
        // Adjacent work-items should still read adjacent memory, a warp at a time.
        let least = if dimension == 0 { self.machine.warp } else { 1 };
        let mut side = most;
        while side / 2 >= least && extent.next_multiple_of(side) - extent > extent / 8 {
            side /= 2;
        }
        side
    }

    /// A CPU driver vectorises along dimension 0, so a work-group is part of one row.
    fn in_rows(&self, fitted: &mut FittedSizes) -> [Option<Range>; 2] {
        let [width, height, depth] = self.extents;
        let limit = self.largest_group().min(self.machine.max_sides[0]);
        if self.is_large()
            && !width.is_multiple_of(1024)
            && let Some(size) = fitted.for_width(width, limit.min(self.for_every_core()))
        {
            return [Some(self.covering([size, 1, 1])), None];
        }
        let size = power_of_two_within(self.usual_row_group().min(limit));
        let whole = self.covering([size, 1, 1]);
        if whole.global == self.extents || !self.is_large() || width <= size {
            return [Some(whole), None];
        }
        // A bounds test slows a CPU's vector code, so only the last column of groups has one.
        let full = width - width % size;
        let body = Range { global: [full, height, depth], stage: Stage::Main, ..whole };
        [Some(body), Some(Range { offset: [full, 0, 0], global: [size, height, depth], ..whole })]
    }

    fn usual_row_group(&self) -> u64 {
        let least = if self.variant.has_loops { 1 } else { 64 };
        // The last group of each row is slow, so it must be a small part of the row.
        let most = self.for_every_core().max(least).min((self.extents[0] / 8).max(64));
        [1024, 64, 16].into_iter().find(|&size| size <= most).unwrap_or(1)
    }
}

#[cfg(test)]
mod tests {
    use super::super::machine::PRIVATE_BUDGET;
    use super::super::tests::{CPU, GPU};
    use super::*;

    const NESTS: [[u64; 3]; 10] = [
        [1, 1, 1],
        [3, 700, 2],
        [1000, 99, 1],
        [1 << 20, 1, 1],
        [70_001, 1, 1],
        [100_000, 1, 1],
        [3, 3, 65_536],
        [1, 1, 100_003],
        [3, 262_144, 1],
        [257, 257, 5],
    ];

    fn padding(dimensions: u8) -> Variant {
        Variant { hidden: (0..dimensions).map(Hidden::Extent).collect(), ..Variant::default() }
    }

    fn ranges(
        machine: &Machine,
        variant: &Variant,
        extents: [u64; 3],
        max_group: u64,
    ) -> Vec<Range> {
        let plan = Flat { machine, variant, extents, max_group }.plan(&mut FittedSizes::default());
        plan.ranges.into_iter().flatten().collect()
    }

    fn size(range: &Range) -> u64 {
        range.local.iter().product()
    }

    #[test]
    fn ranges_cover_each_iteration_once_and_pad_only_where_a_guard_looks() {
        for (machine, padded) in [CPU, GPU].iter().flat_map(|it| (0..=3).map(move |n| (it, n))) {
            for extents in NESTS {
                let mut next_column = 0;
                for range in ranges(machine, &padding(padded), extents, 300) {
                    assert_eq!(range.offset, [next_column, 0, 0]);
                    next_column += range.global[0];
                    assert!(size(&range) <= 300);
                    for (side, extent) in extents.into_iter().enumerate() {
                        let end = range.offset[side] + range.global[side];
                        let is_tested = range.stage == Stage::Guarded && side < padded.into();
                        assert!(range.global[side].is_multiple_of(range.local[side]));
                        assert!(range.local[side] <= machine.max_sides[side]);
                        assert!((side == 0 || end >= extent) && (is_tested || end <= extent));
                    }
                }
                assert!(next_column >= extents[0], "{extents:?}");
            }
        }
    }

    #[test]
    fn a_gpus_groups_are_large_and_mostly_live_however_narrow_the_nest() {
        for extents in NESTS.into_iter().filter(|it| it.iter().product::<u64>() >= LARGE_LOOP) {
            let [range] = ranges(&GPU, &padding(3), extents, 1024)[..] else {
                panic!("two ranges")
            };
            let lanes = range.groups() * size(&range).next_multiple_of(GPU.warp);
            let live: u64 = extents.iter().product();
            assert!(size(&range) >= 64 && 4 * live >= 3 * lanes, "{extents:?}: {range:?}");
        }
    }

    #[test]
    fn a_groups_private_memory_fits_a_threads_stack() {
        for private_bytes in [2400, 4000, 40_000, 3 << 20] {
            let variant = Variant { private_bytes, ..padding(2) };
            for (machine, extents) in [CPU, GPU].iter().flat_map(|it| NESTS.map(|nest| (it, nest)))
            {
                for range in ranges(machine, &variant, extents, 4096) {
                    assert!(size(&range) == 1 || size(&range) * private_bytes <= PRIVATE_BUDGET);
                }
            }
        }
    }
}
