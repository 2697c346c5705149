//! Reads from a target region's call graph what it asks of teams and threads.

use super::calls::{called_by, functions_mentioned_by};
use super::effects::Effects;
use super::flow::Flow;
use crate::constructs::{Construct, Loop, Parallel, Schedule, Sharing};
use crate::llvm::{Function, Instruction, Opcode};
use crate::refusal::Refusal;
use ompzc_loader::opencl_image::Parallelism;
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
const TAKES_TURNS: &str = "its threads take turns, at a lock, `critical` or `ordered`, or it calls \
                           `omp_set_num_threads`; `atomic` or a reduction would not hold it back";
const TEAM_QUERIES: [&str; 2] = ["omp_get_team_num", "omp_get_num_teams"];

#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub parallelism: Parallelism,
    pub has_regions: bool,
    pub distribute_loops: usize,
    /// A combined loop has chunks of several iterations.
    keeps_chunks: bool,
    pub reduces_across_teams: bool,
    /// Threads take turns, or their number is set while the kernel runs.
    pub needs_state_machine: bool,
    /// An iteration of a `distribute` loop has loops of its own.
    pub has_loops: bool,
    /// `None` if it has no real arithmetic.
    pub is_fast_math: Option<bool>,
}

impl Survey {
    /// Nothing may have been inlined yet. `runtime` names the device runtime's functions.
    pub fn of(root: Function, runtime: &HashSet<String>) -> Result<Self, Refusal> {
        let mut survey = Self::default();
        for function in functions_mentioned_by(root) {
            let is_own = !runtime.contains(&function.name());
            for instruction in function.instructions() {
                survey.note(instruction)?;
                if let Some(is_fast) = instruction.is_fast_math().filter(|_| is_own) {
                    *survey.is_fast_math.get_or_insert(true) &= is_fast;
                }
            }
        }
        Ok(survey)
    }

    fn note(&mut self, call: Instruction) -> Result<(), Refusal> {
        match Construct::of(call) {
            Some(Construct::Parallel(region)) => {
                self.has_regions = true;
                self.parallelism.requests_threads |= region.requests_threads();
            }
            Some(Construct::Loop(it)) => self.note_loop(&it),
            Some(Construct::Reduction(it)) if it.commit.is_some() => {
                if std::mem::replace(&mut self.reduces_across_teams, true) {
                    let why = "a target region can have only one reduction across teams";
                    return Err(Refusal::new(why).at(call));
                }
            }
            _ => call.callee().into_iter().for_each(|callee| self.note_call(&callee.name())),
        }
        Ok(())
    }

    fn note_loop(&mut self, it: &Loop) {
        self.needs_state_machine |= it.is_ordered;
        // A chunk's iterations run in order on one thread, which a program may count on.
        self.keeps_chunks |= it.sharing == Sharing::Both
            && !matches!(it.schedule, Schedule::Cyclic | Schedule::Blocks);
        self.parallelism.combined |= it.sharing == Sharing::Both;
        if it.sharing != Sharing::Threads {
            self.distribute_loops += 1;
            let is_loop = |each: &Instruction| each.calls(Loop::MARKER);
            self.has_loops |= functions_mentioned_by(it.body).into_iter().any(|function| {
                Flow::of(function).cycle_count() > 0 || function.instructions().iter().any(is_loop)
            });
        }
    }

    fn note_call(&mut self, name: &str) {
        let wants = &mut self.parallelism;
        wants.observes_threads |= THREAD_QUERIES.contains(&name);
        let takes_lock = matches!(name, "omp_test_lock" | "omp_test_nest_lock");
        wants.takes_locks |= takes_lock;
        wants.requests_threads |= name == "omp_set_num_threads";
        self.needs_state_machine |= takes_lock || name == "omp_set_num_threads";
        wants.observes_teams |= TEAM_QUERIES.contains(&name) || name == "__ompzc_team_chunk";
    }

    /// What lets the program tell who runs which iteration, unless it is one `distribute` loop that cannot.
    fn tie_to_teams(&self) -> Option<&'static str> {
        let Parallelism { observes_threads, observes_teams, requests_threads, combined, .. } =
            self.parallelism;
        Some(match () {
            () if self.distribute_loops == 0 => {
                "it has no `distribute` loop, so no iterations are shared among teams; \
                 `teams distribute parallel for` (or `do`) would fill the device"
            }
            () if self.distribute_loops > 1 => {
                "it has several `distribute` loops; give each a region of its own"
            }
            () if self.needs_state_machine => TAKES_TURNS,
            () if observes_teams => {
                "it asks for its team's number or the number of teams, or has a `dist_schedule` chunk"
            }
            () if observes_threads => {
                "it asks for its thread's number or the number of threads, or has `masked` code"
            }
            () if requests_threads && (!combined || self.keeps_chunks) => {
                "it has a `num_threads` clause; leave that out"
            }
            () => return None,
        })
    }

    /// A CPU gains nothing from a team's threads, so it has them only if the program can tell.
    pub fn has_threads_on_cpu(&self) -> bool {
        self.has_regions && (self.parallelism.observes_threads || self.parallelism.requests_threads)
    }

    /// Why each iteration cannot be a team of its own.
    pub fn obstacle_to_flat(&self) -> Option<&'static str> {
        let reduces = "it reduces across teams, which is quicker with many iterations to a thread";
        self.tie_to_teams().or(self.reduces_across_teams.then_some(reduces))
    }

    /// Why a team's threads cannot all run the same straight code.
    pub fn obstacle_to_spmd(&self) -> Option<&'static str> {
        self.needs_state_machine.then_some(TAKES_TURNS)
    }

    /// See [`Parallelism::any_teams`]. The kernel has its sequential part inlined.
    pub fn suits_any_teams(&self, kernel: Function) -> bool {
        let regions = called_by(&[kernel]).into_iter().flat_map(Function::instructions);
        let regions: Vec<_> = regions.filter_map(Parallel::of).collect();
        let [region] = &regions[..] else { return false };
        let is_parallel = region.wanted.integer() == Some(1) && region.threads.integer() != Some(1);
        self.tie_to_teams().is_none()
            && self.parallelism.combined
            && !self.keeps_chunks
            && is_parallel
            && iterations_leave_team_alone(region)
    }
}

/// Whether no iteration writes a variable of which each team has its own.
fn iterations_leave_team_alone(region: &Parallel) -> bool {
    let mut effects = Effects::default();
    let mut bindings = region.captures.iter().zip(region.body.parameters());
    let names_team_variable = |function: Function| {
        let operands = function.instructions().into_iter().flat_map(|each| each.operands());
        operands.filter_map(|each| each.base().as_variable()).any(|each| each.is_per_team())
    };
    !functions_mentioned_by(region.body).into_iter().any(names_team_variable)
        && bindings.all(|(capture, parameter)| {
            let base = capture.base();
            if base.opcode() != Opcode::Alloca
                && !base.as_variable().is_some_and(|it| it.is_per_team())
            {
                return true;
            }
            let writers = effects.use_of(parameter).writers;
            !effects.use_of(base).escapes && !writers.iter().any(|each| each.calls(Loop::MARKER))
        })
}
