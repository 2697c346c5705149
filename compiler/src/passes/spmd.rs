//! The SPMD shape: every work-item runs the team's sequential part, and then each region.
//!
//! The work-items all compute the same values, so they reach the same barriers. Only the leader does
//! what others could see, between two barriers. Those that are not needed go when the kernel is
//! printed.

use super::Lowering;
use super::callbacks::{callback, guard};
use crate::Result;
use crate::analysis::effects::{Effects, accesses_of};
use crate::constructs::Parallel;
use crate::frontend::clang::objects::relocate;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Block, Builder, Function, Instruction, Opcode};
use ompzc_loader::opencl_image::Shape;
use std::collections::HashSet;

/// The largest variable of which each work-item may keep a copy.
const MAX_REPLICATED_BYTES: u64 = 256;

pub fn run(lowering: &mut Lowering) -> Result<()> {
    if lowering.target.shape != Shape::Spmd {
        return Ok(());
    }
    // An object of run-time size would lie at another address in each work-item.
    lowering.keep(
        |draft| Intrinsic::Stack.calls_in(draft.entry).is_empty(),
        "outside its parallel regions it has an array whose size is known only at run time",
    );
    for draft in &lowering.drafts {
        let mut effects = Effects::default();
        // Sharing an object erases other instructions, so all are found first.
        let mut objects = draft.entry.instructions();
        objects.retain(|it| it.is(&[Opcode::Alloca]));
        for object in objects {
            if !can_replicate(object, &mut effects) {
                share_with_team(object);
            }
        }
        for block in draft.entry.blocks() {
            guard_block(block, &mut effects);
        }
        run_regions_together(draft.entry);
    }
    Ok(())
}

/// Whether the copies stay equal: only the sequential part's own stores change the variable.
fn can_replicate(object: Instruction, effects: &mut Effects) -> bool {
    let found = effects.use_of(*object);
    let is_own_store = |&writer: &Instruction| {
        let mut written = accesses_of(writer).into_iter().filter(|access| access.writes).peekable();
        written.peek().is_some() && written.all(|access| access.address.base() == *object)
    };
    object.allocated_bytes().is_some_and(|bytes| bytes <= MAX_REPLICATED_BYTES)
        && !found.escapes
        && found.writers.iter().all(is_own_store)
}

pub fn share_with_team(object: Instruction) {
    let (module, Some(bytes)) = (object.module(), object.allocated_bytes()) else { return };
    let variable = module.add_team_variable(module.integer(8).array(bytes), object.alignment());
    relocate(object, Builder::before(object).convert(*variable, module.pointer()));
}

fn guard_block(block: Block, effects: &mut Effects) {
    let instructions = block.instructions();
    let mut leader_only: HashSet<Instruction> = HashSet::new();
    for &instruction in instructions.iter().rev() {
        let is_for_all = instruction.calls(Parallel::MARKER)
            || Intrinsic::of(*instruction).is_some_and(|it| it != Intrinsic::Clock)
            || instruction.is(&[Opcode::Phi, Opcode::Alloca]);
        // What only the leader uses, only it computes, so that the others need not wait to read.
        let users = instruction.using_instructions();
        let serves_leader =
            !users.is_empty() && users.iter().all(|user| leader_only.contains(user));
        let is_repeatable =
            instruction.called().is_none() || instruction.llvm_intrinsic().is_some();
        if !is_for_all && (effects.of(instruction).writes || (serves_leader && is_repeatable)) {
            leader_only.insert(instruction);
        }
    }
    let runs = instructions.split(|each| !leader_only.contains(each)).filter(|run| !run.is_empty());
    runs.for_each(|run| guard_run(run, &leader_only));
}

fn guard_run(run: &[Instruction], leader_only: &HashSet<Instruction>) {
    let (first, mut last) = (run[0], run[run.len() - 1]);
    let (before, next) = (Builder::before(first), last.next().expect("no terminator is guarded"));
    Intrinsic::Barrier.call(&before);
    let is_leader = Intrinsic::IsLeader.call(&before);
    let after = Builder::before(next);
    let barrier = Intrinsic::Barrier.call(&after);
    for &made in run {
        let mut users = made.using_instructions();
        users.retain(|user| !run.contains(user));
        if users.is_empty() {
            continue;
        }
        let slot = match users.iter().all(|user| leader_only.contains(user)) {
            true => after.local(made.ty(), after.module.alignment_of(made.ty())),
            false => {
                *after.module.add_team_variable(made.ty(), after.module.alignment_of(made.ty()))
            }
        };
        Builder::before(barrier).store(*made, slot);
        last = last.next().expect("the store follows it");
        let received = after.load(made.ty(), slot);
        users.into_iter().for_each(|user| user.replace_operand(*made, received));
    }
    guard(first, last, *is_leader);
}

fn run_regions_together(kernel: Function) {
    for marker in kernel.calls_of(Parallel::MARKER) {
        let Some(region) = Parallel::of(marker) else { continue };
        let builder = Builder::before(marker);
        let (function, context) = callback(&builder, region.body, &region.captures);
        builder.call_runtime(
            "__ompzc_run_together",
            &[region.wanted, region.threads, *function, context],
        );
        marker.erase();
    }
}
