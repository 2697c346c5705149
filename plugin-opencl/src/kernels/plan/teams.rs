//! How many teams a launch has, with how many threads, and how large their arenas are.

use super::range::{divisor_within, power_of_two_within};
use super::{Machine, Plan, Range, Request, Stage};
use ompzc_loader::opencl_image::{Hidden, MAX_FINISH_THREADS, Parallelism, Variant, scratch};

/// What a launch may take for arenas and reduction records on any device.
const LEAST_SCRATCH_BUDGET: u64 = 64 << 20;
/// The least stack for a work-item whose objects have a size that the host cannot tell.
const MIN_STACK_BYTES: u64 = 64 << 10;
/// The work-items that a GPU's compute unit holds at a time.
const RESIDENT_PER_UNIT: u64 = 2048;
/// One work-group has to read all the reduction records.
const RECORDS_PER_UNIT: u64 = 512;
/// Several teams for each core even out iterations of unequal cost.
const TEAMS_PER_CORE: u64 = 8;
/// A core gets no further team for fewer light iterations than this.
const LIGHT_ITERATIONS_PER_TEAM: u64 = 1 << 15;
const CPU_THREADS: u64 = 8;
const GPU_THREADS: u64 = 256;
/// For a team that has the GPU to itself. More would leave a thread too few registers.
const LONE_TEAM_THREADS: u64 = 512;
/// The teams of one thread that share a GPU's work-group.
const SOLO_GROUP: u64 = 64;

/// One launch of a solo, spmd or group variant.
pub struct Teams<'a> {
    pub machine: &'a Machine,
    pub variant: &'a Variant,
    pub wants: Parallelism,
    pub request: &'a Request,
    /// See [`super::Layout::Teams`].
    pub num_threads: Option<u64>,
    pub stack_bytes: Option<u64>,
}

impl Teams<'_> {
    /// The threads that the program's clauses ask of each team.
    pub fn asked_threads(&self) -> Option<u64> {
        let Request { threads, default_thread_limit, .. } = *self.request;
        let asked = threads.into_iter().chain(self.num_threads).min()?;
        // A `thread_limit` clause overrides the environment's limit, and `num_threads` does not.
        let is_limit = threads.is_some_and(|threads| {
            !self.wants.requests_threads || self.num_threads.is_some_and(|it| it > threads)
        });
        Some(default_thread_limit.filter(|_| !is_limit).map_or(asked, |limit| asked.min(limit)))
    }

    /// The size of team to build for. The driver may then allow fewer.
    pub fn threads(&self) -> u64 {
        if !self.variant.shape.has_threads() {
            return 1;
        }
        let asked = self.asked_threads();
        let wanted = asked.or(self.request.default_thread_limit).unwrap_or(self.usual_threads());
        let (group, scratch_bytes) = if asked.is_some() && self.wants.observes_threads {
            (self.machine.possible_group(self.variant), self.largest_scratch())
        } else {
            (self.machine.affordable_group(self.variant), self.scratch_budget())
        };
        let arenas = scratch_bytes / self.least_arena().max(1);
        let group = if self.variant.loops_over_threads { u64::MAX } else { group };
        wanted.min(self.machine.max_threads).min(group).min(arenas).max(1)
    }

    fn usual_threads(&self) -> u64 {
        let Machine { is_cpu, compute_units, warp, max_threads, .. } = *self.machine;
        if self.wants.requests_threads && self.variant.threads.is_none() {
            // Its regions will ask for numbers that the host cannot foresee.
            return if self.wants.observes_threads { max_threads } else { GPU_THREADS };
        }
        match self.request.trip_count {
            _ if is_cpu => CPU_THREADS,
            _ if self.request.teams == Some(1) => LONE_TEAM_THREADS,
            _ if self.wants.combined => GPU_THREADS,
            // Small teams waste less on short inner loops, if there are enough to fill the device.
            Some(rows) => {
                let teams = rows.min(self.request.teams.unwrap_or(rows));
                power_of_two_within(compute_units * RESIDENT_PER_UNIT / teams)
                    .max(warp)
                    .min(GPU_THREADS)
            }
            None => GPU_THREADS / 2,
        }
    }

    /// `max_group` is the driver's limit for the main kernel, and `max_finish` for the finishing
    /// one, if there is one.
    pub fn plan(&self, max_group: u64, max_finish: Option<u64>) -> Plan {
        let threads = self.threads().min(max_group);
        let (teams, main) = if self.variant.shape.has_threads() {
            let teams = self.team_count(threads, 1);
            let work_items = if self.variant.loops_over_threads { 1 } else { threads };
            (teams, Range::line(teams, work_items, Stage::Main))
        } else {
            self.solo(max_group)
        };
        let finish = max_finish.map(|limit| {
            let limit = limit
                .min(MAX_FINISH_THREADS.into())
                .min(self.machine.affordable_group(self.variant));
            // PoCL 7.1 may run a work-group of one twice.
            let size = teams.max(2).next_power_of_two().min(power_of_two_within(limit));
            Range::line(1, size, Stage::Finish)
        });
        let arena_bytes = self.arena_bytes(teams * threads);
        Plan { ranges: [Some(main), finish], teams, threads, arena_bytes, ..Plan::default() }
    }

    /// The number of teams, and the range that runs them.
    fn solo(&self, max_group: u64) -> (u64, Range) {
        let shares_groups = !self.machine.is_cpu && !self.wants.takes_locks;
        let most = if shares_groups { SOLO_GROUP } else { 1 };
        let most = most.min(max_group).min(self.machine.max_sides[0]);
        let most = power_of_two_within(most.min(self.machine.affordable_group(self.variant)));
        let mut teams = self.team_count(1, most);
        let size = if self.variant.hidden.contains(&Hidden::Teams) {
            most.min(teams.next_power_of_two())
        } else {
            // Every work-item is a team, so the work-groups must divide them.
            if self.request.teams.is_none() && teams > most {
                teams -= teams % most;
            }
            divisor_within(teams, most)
        };
        (teams, Range::line(teams.div_ceil(size), size, Stage::Main))
    }

    fn team_count(&self, threads: u64, teams_per_group: u64) -> u64 {
        let needs = self.needs();
        let bytes_each = (threads.saturating_mul(self.least_arena()))
            .saturating_add(needs.team_bytes + needs.record_bytes)
            .max(1);
        let count = match self.request.teams {
            Some(asked) => asked.min(self.largest_scratch() / bytes_each),
            None if self.machine.lacks_fence_for(self.variant) => {
                self.useful_teams(threads).min(teams_per_group)
            }
            None => self.useful_teams(threads).min(self.scratch_budget() / bytes_each),
        };
        let most = if needs.has_shares() { self.machine.max_sharing_teams } else { u64::MAX };
        count.clamp(1, most)
    }

    fn useful_teams(&self, threads: u64) -> u64 {
        let Machine { is_cpu, compute_units, .. } = *self.machine;
        let per_unit = match self.request.trip_count {
            _ if !is_cpu && self.variant.reduces_across_teams() => {
                (RESIDENT_PER_UNIT / threads).min(RECORDS_PER_UNIT)
            }
            _ if !is_cpu => RESIDENT_PER_UNIT / threads,
            None => 1,
            // What a program can see should not change with the length of its loop.
            Some(_) if self.variant.has_loops || self.wants.observes_teams => TEAMS_PER_CORE,
            Some(_) if self.request.is_brief(self.variant) => return 1,
            Some(iterations) => {
                (iterations / compute_units / LIGHT_ITERATIONS_PER_TEAM).clamp(1, TEAMS_PER_CORE)
            }
        };
        let iterations_each = if self.wants.combined { threads } else { 1 };
        let with_work = self.request.trip_count.map_or(u64::MAX, |it| it.div_ceil(iterations_each));
        with_work.min(compute_units * per_unit)
    }

    fn needs(&self) -> scratch::Needs {
        self.variant.scratch.unwrap_or_default()
    }

    /// For counts that are ours to choose. A GPU needs far more work-items than a CPU.
    fn scratch_budget(&self) -> u64 {
        let share = if self.machine.is_cpu { 0 } else { self.machine.memory_bytes / 16 };
        share.max(LEAST_SCRATCH_BUDGET).min(self.largest_scratch())
    }

    /// For counts that the program asks for.
    fn largest_scratch(&self) -> u64 {
        self.machine.max_block_bytes / 2
    }

    /// An absurd size probably belongs to an object in a branch that will not be taken.
    fn known_stack(&self) -> Option<u64> {
        self.stack_bytes.filter(|&bytes| bytes <= self.largest_scratch())
    }

    fn least_arena(&self) -> u64 {
        let needs = self.needs();
        let open = self.request.least_stack.unwrap_or(MIN_STACK_BYTES).min(self.largest_scratch());
        let stack = if needs.grows { self.known_stack().unwrap_or(open) } else { 0 };
        (needs.arena_bytes + stack).next_multiple_of(scratch::ALIGNMENT)
    }

    /// A stack whose size nobody knows or has set gets whatever a small launch leaves over.
    fn arena_bytes(&self, work_items: u64) -> u64 {
        let is_open =
            self.needs().grows && self.known_stack().or(self.request.least_stack).is_none();
        let spare = if is_open { LEAST_SCRATCH_BUDGET / work_items } else { 0 };
        self.least_arena().max(spare - spare % scratch::ALIGNMENT)
    }
}

#[cfg(test)]
mod tests;
