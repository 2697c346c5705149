//! Reads from a target region's call graph which shapes can run it.

use super::loops::{self, DISTRIBUTE, DISTRIBUTE_BLOCKS, SCHEDULE};
use super::reductions::ACROSS_TEAMS;
use super::regions::{MARK, Region};
use crate::llvm::{Value, ValueKind};
use crate::{Refusal, Result};
use ompzc_loader::opencl_image::{Parallelism, Shape};
use std::collections::HashSet;

const THREAD_QUERIES: [&str; 11] = [
    "omp_get_thread_num",
    "omp_get_num_threads",
    "omp_get_max_threads",
    "omp_get_thread_limit",
    "omp_get_teams_thread_limit",
    "omp_get_num_procs",
    "omp_in_parallel",
    "omp_get_active_level",
    "omp_get_ancestor_thread_num",
    "omp_get_team_size",
    "__kmpc_masked",
];
const TEAM_QUERIES: [&str; 2] = ["omp_get_team_num", "omp_get_num_teams"];

#[derive(Default)]
pub struct Survey {
    pub parallelism: Parallelism,
    starts_runtime: bool,
    has_regions: bool,
    distribute_loops: usize,
    team_reductions: usize,
    /// The program could tell if each iteration had a team of its own.
    depends_on_teams: bool,
}

impl Survey {
    pub fn of(root: Value) -> Result<Self> {
        let mut survey = Self::default();
        let (mut seen, mut pending) = (HashSet::from([root]), vec![root]);
        while let Some(value) = pending.pop() {
            // Constants lead on too: a virtual table's functions may turn out to be called.
            let is_function = value.kind() == ValueKind::Function;
            for user in if is_function { value.instructions() } else { vec![value] } {
                survey.note(user)?;
                let leads_on = |each: &Value| {
                    use ValueKind::{Expression, Function, Literal, Variable};
                    matches!(each.kind(), Function | Variable | Expression | Literal)
                };
                let mentioned = user.operands().into_iter().filter(leads_on);
                pending.extend(mentioned.filter(|&each| seen.insert(each)));
            }
        }
        // Only the kernel that runs constructors has no parameters, and needs no set-up.
        if !survey.starts_runtime && !root.parameters().is_empty() {
            let why = "`ompx_bare` kernels are not supported";
            return Err(Refusal::new(why).at(root.entry().terminator()).into());
        }
        Ok(survey)
    }

    fn note(&mut self, call: Value) -> Result<()> {
        let Some(name) = call.callee().map(Value::name) else { return Ok(()) };
        match name.as_str() {
            MARK => {
                self.has_regions = true;
                let unspecified = Region::of(call).threads.integer() == Some(u32::MAX.into());
                self.parallelism.requests_threads |= !unspecified;
            }
            "__kmpc_target_init" => self.starts_runtime = true,
            "omp_set_num_threads" => self.parallelism.requests_threads = true,
            "omp_test_lock" => self.parallelism.takes_locks = true,
            ACROSS_TEAMS => {
                self.team_reductions += 1;
                self.depends_on_teams = true;
                if self.team_reductions > 1 {
                    let why = "a target region can have only one reduction across teams";
                    return Err(Refusal::new(why).at(call).into());
                }
            }
            name if name.starts_with(DISTRIBUTE) => {
                self.distribute_loops += 1;
                self.depends_on_teams |=
                    call.operand(SCHEDULE).integer() != Some(DISTRIBUTE_BLOCKS);
            }
            name => {
                self.parallelism.observes_threads |= THREAD_QUERIES.contains(&name);
                self.parallelism.combined |= loops::is_combined(call);
                self.depends_on_teams |= TEAM_QUERIES.contains(&name);
            }
        }
        Ok(())
    }

    pub fn shapes(&self) -> Vec<Shape> {
        let Parallelism { observes_threads, requests_threads, takes_locks, .. } = self.parallelism;
        let is_plain_loop = self.distribute_loops == 1
            && !(self.depends_on_teams || observes_threads || requests_threads || takes_locks);
        let optional = [(is_plain_loop, Shape::Flat), (self.has_regions, Shape::Group)];
        let optional = optional.into_iter().filter_map(|(suits, shape)| suits.then_some(shape));
        std::iter::once(Shape::Solo).chain(optional).collect()
    }
}
