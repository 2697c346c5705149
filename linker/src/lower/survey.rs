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
        while let Some(function) = pending.pop() {
            for instruction in function.instructions() {
                survey.note(instruction)?;
                let is_function = |each: &Value| each.kind() == ValueKind::Function;
                let mentioned = instruction.operands().into_iter().filter(is_function);
                pending.extend(mentioned.filter(|&each| seen.insert(each)));
            }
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
