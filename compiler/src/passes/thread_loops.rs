//! For CPUs: splits an SPMD kernel at its barriers into loops over its threads, so that one work-item
//! runs a whole team.
//!
//! CPU drivers do the same, but they keep every value that crosses a barrier for each thread, even
//! one that all threads share or that is cheaper to compute again.
//!
//! A phase is the code between a barrier, or the start, and the next barriers. Each phase gets a copy
//! of its blocks, in a loop of its own.

use super::spill::{Spills, Stretch};
use super::{Lowering, optimise, vectorise};
use crate::Result;
use crate::analysis::barriers::fences_of;
use crate::analysis::flow::reach;
use crate::analysis::needs::{Context, Needs};
use crate::analysis::placement::{Budget, Placement};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Block, Builder, Function, Instruction, Opcode, Value};
use ompzc_loader::opencl_image::Shape;
use std::collections::HashMap;

/// Phases overlap where barriers are conditional. Beyond this growth the driver does better.
const MAX_GROWTH: usize = 6;
/// Of a thread's variables, which are kept for the largest team on the driver's stack.
const MAX_THREAD_BYTES: u64 = 256;

pub fn run(lowering: &mut Lowering) -> Result<()> {
    if lowering.target.shape != Shape::Spmd || !lowering.target.is_for_cpu {
        return Ok(());
    }
    for draft in &mut lowering.drafts {
        draft.loops_over_threads = split(draft.entry)?;
    }
    optimise::run(lowering)
}

/// False if the kernel keeps its barriers.
fn split(kernel: Function) -> Result<bool> {
    let budget = Budget { private: u64::MAX, local: Some(u64::MAX) };
    let Ok(placement) = Placement::of(kernel, budget) else { return Ok(false) };
    let is_per_thread = |each: &Instruction| {
        matches!(
            Intrinsic::of(**each),
            Some(
                Intrinsic::LocalId | Intrinsic::IsLeader | Intrinsic::GlobalId | Intrinsic::Threads
            )
        )
    };
    let callees = placement.functions.iter().filter(|&&each| each != kernel);
    let objects = kernel.instructions().into_iter().filter(|each| each.is(&[Opcode::Alloca]));
    let mut barriers: Vec<_> = fences_of(placement.root()).into_iter().collect();
    if Needs::of(&placement).root_contexts().contains(&Context::Arena)
        || callees.flat_map(|each| each.instructions()).any(|each| is_per_thread(&each))
        || (barriers.iter().any(|(_, spaces)| !spaces.is_empty())
            && objects.filter_map(Instruction::allocated_bytes).sum::<u64>() > MAX_THREAD_BYTES)
    {
        return Ok(false);
    }
    barriers
        .extract_if(.., |(_, spaces)| spaces.is_empty())
        .for_each(|(unneeded, _)| unneeded.erase());
    // A value that leaves a loop gets a phi, which shows whether the threads left it together.
    kernel.run_passes("lcssa")?;

    let phases = phases_of(kernel);
    let size =
        |blocks: &[Block]| blocks.iter().map(|block| block.instructions().len()).sum::<usize>();
    if phases.iter().map(|phase| size(&phase.blocks)).sum::<usize>()
        > MAX_GROWTH * size(&kernel.blocks())
    {
        return Ok(false);
    }
    for call in Intrinsic::Threads.calls_in(kernel) {
        call.replace(*Intrinsic::LoopedThreads.call(&Builder::before(call)));
    }
    let spills = Spills::make(kernel, &phases);
    write_loops(kernel, &phases, &spills);
    kernel.erase_unreachable_blocks();
    Ok(true)
}

fn ends_in_barrier(block: Block) -> bool {
    block.instructions().into_iter().any(|each| Intrinsic::Barrier.is(*each))
}

/// Makes each barrier end its block, and leaves only the variables in the entry block.
fn phases_of(kernel: Function) -> Vec<Stretch> {
    let entry = kernel.entry().instructions();
    let first =
        *entry.iter().find(|it| !it.is(&[Opcode::Alloca])).expect("a block has a terminator");
    let builder = Builder::before(first);
    entry.into_iter().filter(|it| it.is(&[Opcode::Alloca])).for_each(|object| builder.take(object));
    let barriers = Intrinsic::Barrier.calls_in(kernel);
    let firsts: Vec<_> =
        [first].into_iter().chain(barriers.into_iter().filter_map(Instruction::next)).collect();
    let ends: Vec<_> = firsts.into_iter().map(Block::split_before).collect();
    let onwards =
        |block: Block| if ends_in_barrier(block) { Vec::new() } else { block.successors() };
    ends.into_iter().map(|end| Stretch { blocks: reach(&end.successors(), onwards) }).collect()
}

fn write_loops(kernel: Function, phases: &[Stretch], spills: &Spills) {
    let (module, entry) = (kernel.module(), kernel.entry());
    let (number, long) = (module.integer(32), module.integer(64));
    let starts: Vec<_> = phases.iter().map(|_| kernel.append_block()).collect();
    let done = kernel.append_block();
    Builder::at_end(done).finish();
    let builder = entry.reopen();
    builder.jump(starts[0]);
    let (index, next_phase) = (builder.local(long, 8), builder.local(number, 4));

    for (phase, &start) in phases.iter().zip(&starts) {
        let [header, latch, exit] = [(); 3].map(|()| kernel.append_block());
        builder.move_to_end(start);
        let threads = builder.convert(*Intrinsic::LoopedThreads.call(&builder), long);
        let shared = spills.load_shared(phase, &builder);
        builder.store(long.constant(0), index);
        builder.jump(header);

        builder.move_to_end(header);
        let thread = builder.load(long, index);
        let mut values = spills.restore(phase, &shared, thread, &builder);
        let copies: HashMap<_, _> =
            phase.blocks.iter().map(|&it| (it, kernel.append_block())).collect();
        builder.jump(copies[&phase.blocks[0]]);
        let mut followers = Vec::new();
        for &block in &phase.blocks {
            builder.move_to_end(copies[&block]);
            let follower = phases
                .iter()
                .position(|it| ends_in_barrier(block) && block.successors()[0] == it.blocks[0]);
            let leaves = follower.is_some() || block.terminator().is(&[Opcode::Ret]);
            copy_block(block, leaves, thread, &mut values, &builder);
            if leaves {
                let target = follower.map_or(done, |at| starts[at]);
                if !followers.contains(&target) {
                    followers.push(target);
                }
                let case = followers.iter().position(|&each| each == target).unwrap_or(0);
                builder.store(number.constant(case as u64), next_phase);
                builder.jump(latch);
            }
        }
        for &copy in copies.values() {
            for old in copy.successors() {
                copies.get(&old).into_iter().for_each(|new| copy.redirect(old, *new));
            }
        }

        builder.move_to_end(latch);
        let following = builder.binary(Opcode::Add, thread, long.constant(1));
        builder.store(following, index);
        builder.branch(builder.equal(following, threads), exit, header);
        vectorise::mark_worksharing(latch.terminator(), latch.terminator().loop_hints());
        // All threads leave a phase by the same barrier.
        builder.move_to_end(exit);
        let (&first, others) = followers.split_first().unwrap_or((&done, &[]));
        builder.switch(builder.load(number, next_phase), first, others);
    }
}

/// No value crosses between blocks any more, except for the addresses of variables.
fn copy_block(
    block: Block,
    leaves: bool,
    thread: Value,
    values: &mut HashMap<Value, Value>,
    builder: &Builder,
) {
    for instruction in block.instructions() {
        let copy = match Intrinsic::of(*instruction) {
            Some(Intrinsic::Barrier) => continue,
            Some(Intrinsic::LocalId) => thread,
            Some(Intrinsic::IsLeader) => builder.equal(thread, builder.long(0)),
            _ if leaves && instruction == block.terminator() => continue,
            _ => {
                let operands = instruction
                    .operands()
                    .into_iter()
                    .map(|it| values.get(&it).copied().unwrap_or(it));
                builder.repeat(instruction, &operands.collect::<Vec<_>>())
            }
        };
        values.insert(*instruction, copy);
    }
}
