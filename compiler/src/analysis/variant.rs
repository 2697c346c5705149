//! All that is decided about a variant before it is printed, for one class of device.

use super::barriers::{Fences, fences_of};
use super::needs::{Context, Needs};
use super::placement::{Budget, Placement};
use crate::Refusal;
use crate::llvm::{Function, Value};
use ompzc_loader::opencl_image::{Hidden, PORTABLE_PARAMETER_BYTES, Parameter, Shape, scratch};
use std::collections::BTreeSet;

/// One OpenCL kernel, with its callees.
pub struct Entry {
    pub placement: Placement,
    pub needs: Needs,
    pub fences: Fences,
}

impl Entry {
    fn of(root: Function, budget: Budget) -> Result<Self, Refusal> {
        let placement = Placement::of(root, budget)?;
        Ok(Self { needs: Needs::of(&placement), fences: fences_of(placement.root()), placement })
    }

    /// An arena holds moved objects, a reduction record, and then the stack.
    pub fn stack_at(&self) -> u64 {
        self.placement.arena_bytes
            + self.needs.thread_record_bytes.next_multiple_of(scratch::ALIGNMENT)
    }

    pub fn has_barriers(&self) -> bool {
        self.fences.values().any(|spaces| !spaces.is_empty())
    }
}

pub struct Plan {
    pub shape: Shape,
    pub loops_over_threads: bool,
    pub main: Entry,
    /// The second launch of a reduction across teams.
    pub finish: Option<Entry>,
    pub parameters: Vec<Parameter>,
    pub hidden: Vec<Hidden>,
    pub numbers_in_scratch: bool,
    pub scratch: Option<scratch::Needs>,
    pub follows_stored_pointers: bool,
}

pub fn parameter_kind(parameter: Value) -> Parameter {
    if parameter.ty().is_pointer() { Parameter::Pointer } else { Parameter::Scalar }
}

impl Plan {
    /// A flat loop has `dimensions`; other shapes have none.
    pub fn of(
        shape: Shape,
        (main, finish): (Function, Option<Function>),
        dimensions: u8,
        budget: Budget,
    ) -> Result<Self, Refusal> {
        let mut plan = Self {
            shape,
            loops_over_threads: shape.has_threads() && budget.local.is_none(),
            main: Entry::of(main, budget)?,
            finish: finish.map(|root| Entry::of(root, budget)).transpose()?,
            parameters: main.parameters().into_iter().map(parameter_kind).collect(),
            hidden: Vec::new(),
            numbers_in_scratch: false,
            scratch: None,
            follows_stored_pointers: false,
        };
        let follows = plan.entries().any(|entry| entry.placement.follows_stored_pointers());
        plan.follows_stored_pointers = follows;
        let mut hidden: BTreeSet<_> = (0..dimensions).map(Hidden::Extent).collect();
        hidden.extend((shape == Shape::Solo).then_some(Hidden::Teams));
        for context in plan.entries().flat_map(|entry| entry.needs.root_contexts()) {
            match *context {
                Context::Hidden(it) => hidden.extend([it]),
                Context::Checks => hidden.extend([Hidden::Bounds]),
                _ => hidden.extend([Hidden::Scratch, Hidden::SharesAt, Hidden::ArenaBytes]),
            }
        }
        if hidden.contains(&Hidden::Scratch) && plan.entries().any(|it| it.needs.looks_up_spans) {
            hidden.insert(Hidden::ScratchBytes);
        }
        // A pointer may come with an offset.
        let kinds = plan.parameters.iter().copied().chain(hidden.iter().map(|each| each.kind()));
        let bytes: u64 = kinds.map(|kind| if kind == Parameter::Pointer { 16 } else { 8 }).sum();
        plan.numbers_in_scratch = bytes > PORTABLE_PARAMETER_BYTES;
        hidden.extend(plan.numbers_in_scratch.then_some(Hidden::Scratch));
        plan.hidden = hidden.into_iter().collect();
        plan.scratch = plan.hidden.contains(&Hidden::Scratch).then(|| plan.scratch_needs());
        Ok(plan)
    }

    /// Whether a team's threads are the work-items of a group.
    pub fn is_work_group(&self) -> bool {
        self.shape.has_threads() && !self.loops_over_threads
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        [&self.main].into_iter().chain(&self.finish)
    }

    fn scratch_needs(&self) -> scratch::Needs {
        let most = |of: fn(&Entry) -> u64| self.entries().map(of).max().unwrap_or(0);
        let numbers =
            if self.numbers_in_scratch { self.parameters.len() + self.hidden.len() } else { 0 };
        scratch::Needs {
            numbers_bytes: 8 * numbers as u64,
            record_bytes: most(|entry| entry.needs.team_record_bytes),
            team_bytes: most(|entry| entry.placement.team_bytes),
            arena_bytes: most(Entry::stack_at),
            grows: self.entries().any(|entry| entry.needs.has_stack),
            reports: self.entries().any(|entry| entry.needs.reports),
        }
    }
}
