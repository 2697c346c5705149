//! What a launch asks for, once its clauses and the environment have been weighed.

use super::Machine;
use crate::kernels::environment::TeamSettings;
use ompzc_loader::opencl_image::{Kernel, Shape, Variant};
use ompzc_plugin_api::Geometry;

/// One core runs this many light iterations in about the time that waking another takes.
const BRIEF_LOOP: u64 = 2048;

/// What the user wants for one kernel, whatever its clauses say.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Forced {
    pub shape: Option<Shape>,
    pub teams: Option<u64>,
    /// In the flat shape, the size of a work-group.
    pub threads: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Request {
    /// `None` when the count is ours to choose.
    pub teams: Option<u64>,
    /// Clang passes the smaller of `thread_limit` and, where it can tell, `num_threads`.
    pub threads: Option<u64>,
    /// `OMP_TEAMS_THREAD_LIMIT`, if the region has a `teams` construct.
    pub default_thread_limit: Option<u64>,
    /// Clang's count, from the host's variables, and so only a hint.
    pub trip_count: Option<u64>,
    /// The least stack, where the host cannot tell what the kernel needs.
    pub least_stack: Option<u64>,
    /// `teams` and `threads` have its numbers already.
    pub forced: Forced,
}

impl Request {
    pub fn new(
        geometry: &Geometry,
        settings: TeamSettings,
        kernel: &Kernel,
        machine: &Machine,
    ) -> Self {
        let positive = |number: u64| (number > 0).then_some(number);
        let (teams, default_thread_limit) = match geometry.teams {
            ..0 => (Some(1), None),
            0 => (settings.teams, settings.thread_limit),
            count => (Some(count as u64), settings.thread_limit),
        };
        let threads = positive(geometry.threads.into());
        // A count that was tuned for a GPU would idle a CPU's cores, and without a fence only one
        // work-group is right.
        let knows_better =
            machine.is_cpu || kernel.variants.iter().any(|it| machine.lacks_fence_for(it));
        let is_advice = kernel.parallelism.any_teams
            && geometry.trip_count > 0
            && threads.or(default_thread_limit) != Some(1);
        Self {
            least_stack: settings.stack_bytes,
            teams: teams.filter(|_| !(is_advice && knows_better)),
            threads,
            default_thread_limit,
            trip_count: positive(geometry.trip_count),
            forced: Forced::default(),
        }
    }

    /// A region with no `teams` construct keeps its one team, since each would run all of it.
    #[inline]
    pub fn forcing(self, forced: Forced, geometry: &Geometry) -> Self {
        Self {
            teams: forced.teams.filter(|_| geometry.teams >= 0).or(self.teams),
            threads: forced.threads.or(self.threads),
            default_thread_limit: self.default_thread_limit.filter(|_| forced.threads.is_none()),
            forced,
            ..self
        }
    }

    /// Whether the launch is too short to gain from a second core.
    pub fn is_brief(&self, variant: &Variant) -> bool {
        let is_light = !variant.has_loops && !variant.shape.has_threads();
        is_light && self.trip_count.is_some_and(|iterations| iterations <= BRIEF_LOOP)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{CPU, GPU};
    use super::*;

    const SET: TeamSettings =
        TeamSettings { teams: Some(5), thread_limit: Some(7), stack_bytes: None };

    #[test]
    fn the_environment_serves_teams_constructs_that_have_no_clause() {
        let ask = |teams| {
            let geometry = Geometry { teams, ..Geometry::default() };
            let request = Request::new(&geometry, SET, &Kernel::default(), &GPU);
            (request.teams, request.default_thread_limit)
        };
        assert_eq!([0, 3, -1].map(ask), [(Some(5), Some(7)), (Some(3), Some(7)), (Some(1), None)]);
    }

    #[test]
    fn a_cpu_ignores_a_count_that_the_loop_cannot_notice() {
        let mut kernel = Kernel::default();
        kernel.parallelism.any_teams = true;
        let teams = |machine, threads, thread_limit| {
            let geometry = Geometry { teams: 1, threads, trip_count: 100, ..Geometry::default() };
            Request::new(&geometry, TeamSettings { thread_limit, ..SET }, &kernel, machine).teams
        };
        assert_eq!(teams(&CPU, 0, None), None);
        assert_eq!(teams(&CPU, 64, Some(1)), None);
        assert_eq!(teams(&GPU, 0, None), Some(1));
        assert_eq!(teams(&CPU, 1, None), Some(1));
        assert_eq!(teams(&CPU, 0, Some(1)), Some(1));
    }
}
