//! Chooses a launch's shape and NDRanges. Arithmetic only.

use ompzc_loader::opencl_image::{Kernel, Shape, format_1, format_1::MAX_THREADS, scratch};
use ompzc_plugin_api::{Argument, Geometry};

/// Flat kernels tell the driver's compiler that their coordinates fit an `int`.
const MAX_FLAT_ITERATIONS: u64 = 1 << 30;
/// What a launch may take for arenas when the program leaves its teams and threads to us.
const ARENA_BUDGET: u64 = 64 << 20;
/// The least stack for a work-item that has objects of run-time size.
const MIN_STACK_BYTES: u64 = 64 << 10;
/// Below this many iterations a second launch costs more than a bounds test in each.
const MIN_SPLIT_ITERATIONS: u64 = 1 << 16;

#[derive(Debug, Clone, Copy)]
pub struct Machine {
    pub is_cpu: bool,
    pub compute_units: u64,
    /// The most work-items along either of a work-group's first two dimensions.
    pub max_group_side: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// With the extents of the loop nest, innermost first.
    Flat([u64; 3]),
    Solo,
    Group,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Range {
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: [u64; 3],
    /// Uses the entry that skips work-items outside the loop.
    pub guarded: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Plan {
    pub ranges: [Option<Range>; 2],
    pub arena_bytes: u64,
    /// Of all teams' shares of the scratch block.
    pub shares_bytes: u64,
}

impl Choice {
    pub fn make(
        kernel: &Kernel,
        machine: Machine,
        geometry: &Geometry,
        arguments: &[Argument],
    ) -> Self {
        let wants = kernel.parallelism;
        let has_regions = kernel.variant(Shape::Group, true).is_some();
        // An inner parallel region or `simd` loop has the better claim to the hardware's lanes.
        let vectorises_within = machine.is_cpu
            && kernel.variant(Shape::Solo, true).is_some_and(|solo| solo.has_vectors);
        let flat_suits =
            geometry.teams == 0 && (wants.combined || !has_regions) && !vectorises_within;
        // A CPU gains nothing from a group's work-items, so it has them only if the program can tell.
        let group_suits = !machine.is_cpu || wants.observes_threads || wants.requests_threads;
        match flat_suits.then(|| extents(kernel, arguments)).flatten() {
            Some(extents) => Self::Flat(extents),
            None if has_regions && group_suits => Self::Group,
            None => Self::Solo,
        }
    }

    pub fn shape(self) -> Shape {
        match self {
            Self::Flat(_) => Shape::Flat,
            Self::Solo => Shape::Solo,
            Self::Group => Shape::Group,
        }
    }
}

/// `None` unless the iterations fill a box exactly.
fn extents(kernel: &Kernel, arguments: &[Argument]) -> Option<[u64; 3]> {
    let formulas = &kernel.variant(Shape::Flat, true)?.extents;
    let mut values: Vec<_> = arguments.iter().map(|each| each.value).collect();
    let (mut extents, mut inner) = ([1; 3], 1);
    for (dimension, formula) in formulas.iter().rev().enumerate() {
        let iterations = formula.evaluate(&mut values[..])?;
        if !(1..=MAX_FLAT_ITERATIONS).contains(&iterations) || !iterations.is_multiple_of(inner) {
            return None;
        }
        *extents.get_mut(dimension)? = iterations / inner;
        inner = iterations;
    }
    Some(extents)
}

/// Work-group sizes that divide a loop's width, so that it needs neither guard nor second launch.
/// PoCL compiles a kernel anew for each size, so only a kernel's first few widths get their own.
#[derive(Default)]
pub struct FittedSizes(Vec<(u64, Option<u64>)>);

impl FittedSizes {
    const MOST: usize = 4;

    fn for_width(&mut self, width: u64, limit: u64) -> Option<u64> {
        let known = self.0.iter().find(|(known, _)| *known == width);
        if known.is_some() || self.0.len() == Self::MOST {
            return known?.1.filter(|&size| size <= limit);
        }
        let size = (64..=limit.min(width)).rev().find(|&size| width.is_multiple_of(size));
        self.0.push((width, size));
        size
    }
}

/// One launch of a variant that has been built.
pub struct Planner<'a> {
    pub kernel: &'a Kernel,
    pub machine: Machine,
    pub geometry: &'a Geometry,
    pub needs: scratch::Needs,
    /// The largest work-group that the driver allows this variant.
    pub max_group: u64,
}

impl Planner<'_> {
    pub fn plan(&self, choice: Choice, fitted: &mut FittedSizes) -> Plan {
        match choice {
            Choice::Flat(extents) => Plan { ranges: self.flat(extents, fitted), ..Plan::default() },
            Choice::Solo => self.teams(1, false),
            Choice::Group => self.teams(self.threads(), true),
        }
    }

    fn largest_group(&self, wanted: u64) -> u64 {
        1 << wanted.min(self.max_group).min(self.machine.max_group_side).max(1).ilog2()
    }

    /// The largest work-group that leaves a few for each core.
    fn for_every_core(&self, iterations: u64) -> u64 {
        iterations / (4 * self.machine.compute_units)
    }

    fn cpu_group(&self, width: u64, iterations: u64) -> u64 {
        let is_light = self.kernel.variant(Shape::Flat, true).is_some_and(|flat| !flat.has_loops);
        let for_every_core = self.for_every_core(iterations);
        let most = if is_light { for_every_core.max(64) } else { for_every_core };
        // The last group of each row is slow, so it must be a small part of the row.
        [1024, 64, 16].into_iter().find(|&size| size <= most.min((width / 8).max(64))).unwrap_or(1)
    }

    fn flat(&self, extents: [u64; 3], fitted: &mut FittedSizes) -> [Option<Range>; 2] {
        let [width, height, depth] = extents;
        let iterations = width * height * depth;
        if self.machine.is_cpu && iterations >= MIN_SPLIT_ITERATIONS && !width.is_multiple_of(1024)
        {
            let limit = self
                .max_group
                .min(self.machine.max_group_side)
                .min(self.for_every_core(iterations));
            if let Some(size) = fitted.for_width(width, limit) {
                return [
                    Some(Range { global: extents, local: [size, 1, 1], ..Range::default() }),
                    None,
                ];
            }
        }
        let size = self.largest_group(if self.machine.is_cpu {
            self.cpu_group(width, iterations)
        } else {
            256
        });
        let across = if self.machine.is_cpu { size } else { size.min(width.next_power_of_two()) };
        let local = [across, (size / across).min(height.next_power_of_two()), 1];
        let global = [width.next_multiple_of(local[0]), height.next_multiple_of(local[1]), depth];
        // PoCL 7.1 may run a work-group of one twice, unless a guard stops it adding barriers.
        let guarded = global != extents || size == 1;
        let whole = Range { offset: [0; 3], global, local, guarded };
        if !(self.machine.is_cpu
            && global != extents
            && iterations >= MIN_SPLIT_ITERATIONS
            && width > across)
        {
            return [Some(whole), None];
        }
        // A bounds test slows a CPU's vector code, so only the last column of groups has one.
        let full = width - width % across;
        let body = Range { global: [full, height, depth], guarded: false, ..whole };
        [Some(body), Some(Range { offset: [full, 0, 0], global: [across, height, depth], ..whole })]
    }

    fn threads(&self) -> u64 {
        let most = self.largest_group(MAX_THREADS.into());
        let affordable = (ARENA_BUDGET / self.least_arena().max(1)).max(1);
        match self.geometry.threads {
            0 if self.kernel.parallelism.requests_threads => most,
            0 => most.min(if self.machine.is_cpu { 8 } else { 128 }).min(affordable),
            limit => most.min(limit.into()),
        }
    }

    fn least_arena(&self) -> u64 {
        let stack = if self.needs.grows { MIN_STACK_BYTES } else { 0 };
        (self.needs.arena_bytes + stack).next_multiple_of(scratch::ALIGNMENT)
    }

    fn team_count(&self, threads: u64, is_group: bool) -> u64 {
        let Machine { is_cpu, compute_units, .. } = self.machine;
        let most = if self.needs.has_shares() { format_1::MAX_TEAMS } else { i32::MAX as u64 };
        if self.geometry.teams != 0 {
            return (self.geometry.teams.max(1) as u64).min(most);
        }
        let iterations_each = if self.kernel.parallelism.combined { threads } else { 1 };
        let per_unit = match (is_cpu, is_group) {
            (true, _) => 8,
            (false, true) => 16,
            (false, false) => 256,
        };
        let useful = match self.geometry.trip_count {
            0 => compute_units,
            iterations => iterations.div_ceil(iterations_each).min(compute_units * per_unit),
        };
        let affordable =
            ARENA_BUDGET / (self.needs.team_bytes + threads * self.least_arena()).max(1);
        useful.min(affordable).clamp(1, most)
    }

    fn teams(&self, threads: u64, is_group: bool) -> Plan {
        let teams = self.team_count(threads, is_group);
        let local = match is_group {
            true => threads,
            false if self.machine.is_cpu || self.kernel.parallelism.takes_locks => 1,
            false => self.largest_group(64).min(1 << teams.trailing_zeros()),
        };
        let spare = if self.needs.grows { ARENA_BUDGET / (teams * threads) } else { 0 };
        let arena_bytes = self.least_arena().max(spare - spare % scratch::ALIGNMENT);
        let range =
            Range { global: [teams * threads, 1, 1], local: [local, 1, 1], ..Range::default() };
        let shares_bytes = teams.saturating_mul(self.needs.team_bytes + threads * arena_bytes);
        Plan { ranges: [Some(range), None], arena_bytes, shares_bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ompzc_loader::opencl_image::{Variant, formula::Formula};

    const CPU: Machine = Machine { is_cpu: true, compute_units: 4, max_group_side: 4096 };
    const GPU: Machine = Machine { is_cpu: false, compute_units: 40, max_group_side: 1024 };

    /// A `collapse(2)` loop whose arguments are its iteration count and its width.
    fn kernel(combined: bool) -> Kernel {
        let extents = vec![Formula::Argument(0), Formula::Argument(1)];
        let variant = |shape| Variant { shape, extents: extents.clone(), ..Variant::default() };
        let mut kernel = Kernel {
            variants: [Shape::Solo, Shape::Flat, Shape::Group].map(variant).into(),
            ..Kernel::default()
        };
        kernel.parallelism.combined = combined;
        kernel
    }

    fn choose(kernel: &Kernel, machine: Machine, teams: i32, values: [u64; 2]) -> Choice {
        let arguments = values.map(|value| Argument { value, anchor: 0 });
        Choice::make(kernel, machine, &Geometry { teams, ..Geometry::default() }, &arguments)
    }

    #[test]
    fn a_loop_is_flat_only_when_it_fills_a_box_and_teams_are_unspecified() {
        assert_eq!(choose(&kernel(true), GPU, 0, [12, 4]), Choice::Flat([4, 3, 1]));
        for values in [[13, 4], [0, 4], [12, 0], [u64::MAX, 1]] {
            assert_eq!(choose(&kernel(true), CPU, 0, values), Choice::Solo, "{values:?}");
        }
        assert_eq!(choose(&kernel(true), GPU, 3, [12, 4]), Choice::Group);
    }

    #[test]
    fn an_inner_parallel_region_gets_a_gpus_work_group() {
        assert_eq!(choose(&kernel(false), GPU, 0, [12, 4]), Choice::Group);
    }

    #[test]
    fn flat_ranges_cover_each_iteration_once() {
        let (kernel, geometry) = (kernel(true), Geometry::default());
        for machine in [CPU, GPU] {
            let mut fitted = FittedSizes::default();
            let planner = Planner {
                kernel: &kernel,
                machine,
                geometry: &geometry,
                needs: Default::default(),
                max_group: 300,
            };
            for extents in [[1, 1, 1], [3, 700, 2], [1000, 99, 1], [1 << 20, 1, 1], [70_001, 1, 1]]
            {
                let mut next_column = 0;
                for range in
                    planner.plan(Choice::Flat(extents), &mut fitted).ranges.into_iter().flatten()
                {
                    assert_eq!(range.offset, [next_column, 0, 0]);
                    next_column += range.global[0];
                    assert!(
                        (0..3).all(|side| range.global[side].is_multiple_of(range.local[side]))
                    );
                    assert!(range.local.iter().product::<u64>() <= 300);
                    assert!(range.global[1] >= extents[1] && range.global[2] == extents[2]);
                    assert!(
                        range.guarded
                            || (next_column <= extents[0] && range.global[1] == extents[1])
                    );
                }
                assert!(next_column >= extents[0], "{extents:?}");
            }
        }
    }

    #[test]
    fn only_shares_of_the_scratch_block_limit_the_teams() {
        let (kernel, geometry) = (kernel(true), Geometry { teams: 100_000, ..Geometry::default() });
        let teams = |needs| {
            Planner { kernel: &kernel, machine: GPU, geometry: &geometry, needs, max_group: 256 }
                .team_count(1, false)
        };
        assert_eq!(teams(scratch::Needs { reports: true, ..Default::default() }), 100_000);
        assert_eq!(teams(scratch::Needs { team_bytes: 8, ..Default::default() }), 65_536);
    }

    #[test]
    fn large_arenas_mean_fewer_teams() {
        let (kernel, geometry) =
            (kernel(true), Geometry { trip_count: 1 << 24, ..Geometry::default() });
        let needs = scratch::Needs { arena_bytes: 1 << 20, ..Default::default() };
        let plan =
            Planner { kernel: &kernel, machine: GPU, geometry: &geometry, needs, max_group: 256 }
                .plan(Choice::Group, &mut FittedSizes::default());
        assert_eq!(plan.shares_bytes, ARENA_BUDGET);
    }
}
