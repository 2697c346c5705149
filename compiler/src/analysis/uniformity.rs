//! Which of a kernel's values are the same in all the work-items of a group.

use super::calls::called_by;
use super::effects::{accesses_of, is_simple_call};
use super::flow::{Flow, reach};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Block, Function, Instruction, Opcode, Value};
use std::collections::HashSet;

pub struct Uniformity {
    varying: HashSet<Value>,
}

fn varies_by_itself(instruction: Instruction) -> bool {
    use Intrinsic::*;
    match Intrinsic::of(*instruction) {
        Some(it) => {
            matches!(it, GlobalId | LocalId | IsLeader | ShuffleDown | Stack | ThreadRecord | Clock)
        }
        None => {
            instruction.is(&[Opcode::Alloca])
                || (instruction.called().is_some() && !is_simple_call(instruction))
                || accesses_of(instruction).iter().any(|access| access.writes)
        }
    }
}

fn has_barrier(block: Block) -> bool {
    block.instructions().into_iter().any(|each| Intrinsic::Barrier.is(*each))
}

impl Uniformity {
    /// Follows values alone. It tells what varies among the work-items that take the same path.
    pub fn along_one_path(function: Function) -> Self {
        let mut found = Self { varying: HashSet::new() };
        found.spread(
            function.instructions().into_iter().filter(|&it| varies_by_itself(it)).collect(),
        );
        found
    }

    /// Also counts a phi as varying if work-items may reach it by different paths. A load from one
    /// address is uniform, since a store to it between the same barriers would be a race.
    pub fn of(function: Function) -> Self {
        let (mut found, flow) = (Self::along_one_path(function), &Flow::of(function));
        let loops = flow.loops();
        // All work-items go round a loop that has a barrier on every pass equally often.
        let is_in_step = |block: Block| {
            let is_passed = |latch| move |&it: &Block| has_barrier(it) && flow.dominates(it, latch);
            block.predecessors().len() == 2
                && loops
                    .iter()
                    .any(|it| it.header == block && it.blocks.iter().any(is_passed(it.latch)))
        };
        let mut joins: Vec<_> = function.blocks();
        joins.retain(|&block| !block.phis().is_empty() && !is_in_step(block));
        loop {
            let parted: Vec<_> =
                joins.extract_if(.., |block| found.may_part_before(*block)).collect();
            if parted.is_empty() {
                return found;
            }
            found.spread(parted.into_iter().flat_map(Block::phis).collect());
        }
    }

    fn may_part_before(&self, join: Block) -> bool {
        let earlier =
            |block: Block| if has_barrier(block) { Vec::new() } else { block.predecessors() };
        reach(&join.predecessors(), earlier).into_iter().any(|it| self.varies(*it.terminator()))
    }

    fn spread(&mut self, mut pending: Vec<Instruction>) {
        while let Some(instruction) = pending.pop() {
            if self.varying.insert(*instruction) {
                pending.extend(instruction.using_instructions());
            }
        }
    }

    /// A branch varies if its condition does.
    pub fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }
}

/// Whether a CPU driver gains from taking several of a flat kernel's work-items at a time. It does not
/// where each has its own number of passes through memory, as in a search or a sparse row.
pub fn runs_in_step(kernel: Function) -> bool {
    let (uniformity, loops) = (Uniformity::along_one_path(kernel), Flow::of(kernel).loops());
    let has_loops = |function: &Function| Flow::of(*function).cycle_count() > 0;
    !called_by(&[kernel])[1..].iter().any(has_loops)
        && loops.iter().all(|it| {
            let leaves =
                |block: &&Block| block.successors().iter().any(|next| !it.blocks.contains(next));
            let mut instructions = it.blocks.iter().flat_map(|block| block.instructions());
            !(it.blocks.iter().filter(leaves).any(|block| uniformity.varies(*block.terminator()))
                && instructions.any(|each| each.is(&[Opcode::Load])))
        })
}
