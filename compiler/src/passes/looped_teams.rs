//! Speeds up a kernel that [`super::thread_loops`] has made into loops over its threads.

use super::{Lowering, optimise};
use crate::Result;
use crate::analysis::calls::called_by;
use crate::analysis::flow::{Flow, NaturalLoop};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Block, Builder, Function, Instruction, Opcode, Relation, Value};

pub fn run(lowering: &mut Lowering) -> Result<()> {
    let looped = lowering.drafts.iter().filter(|draft| draft.loops_over_threads);
    let kernels: Vec<_> = looped.map(|draft| draft.entry).collect();
    for &kernel in &kernels {
        own_team_variables(kernel);
        // A value that leaves a loop then shows as a phi.
        kernel.run_passes("loop-simplify,lcssa")?;
        skip_idle_threads(kernel);
    }
    if kernels.is_empty() { Ok(()) } else { optimise::run(lowering) }
}

/// One work-item now runs the team, so the team's variables become its own. LLVM then knows that they
/// overlap no argument, and vectorises with no test of their addresses.
fn own_team_variables(kernel: Function) {
    let reached = called_by(&[kernel]);
    for variable in kernel.module().variables().into_iter().filter(|it| it.is_per_team()) {
        let Some(mut uses) = uses_of(*variable) else { continue };
        uses.retain(|(user, _)| reached.contains(&user.function()));
        if uses.is_empty() || uses.iter().any(|(user, _)| user.function() != kernel) {
            continue;
        }
        let builder = Builder::at_entry(kernel);
        let object = builder.local(variable.value_type(), variable.alignment());
        for (user, address) in uses {
            let own = builder.convert(rebased(address, object, &builder), address.ty());
            user.replace_operand(address, own);
        }
    }
}

/// Each instruction that uses the address or a constant one within it. `None` if another kind of
/// constant does.
fn uses_of(address: Value) -> Option<Vec<(Instruction, Value)>> {
    let mut found = Vec::new();
    for user in address.users() {
        match (user.as_instruction(), user.opcode()) {
            (Some(instruction), _) => found.push((instruction, address)),
            (_, Opcode::AddrSpaceCast | Opcode::GetElementPtr) => found.extend(uses_of(user)?),
            _ => return None,
        }
    }
    Some(found)
}

fn rebased(address: Value, object: Value, builder: &Builder) -> Value {
    let inner = || rebased(address.operand(0), object, builder);
    match address.opcode() {
        Opcode::AddrSpaceCast => inner(),
        Opcode::GetElementPtr => {
            builder.address(address.indexed_type(), inner(), &address.operands()[1..])
        }
        _ => object,
    }
}

/// A phase that is all under `if (thread < bound)`, like a tree's step, ends at the first idle thread.
fn skip_idle_threads(kernel: Function) {
    for it in Flow::of(kernel).loops() {
        if let Some(exit) = early_exit(&it) {
            it.header.redirect(it.latch, exit);
        }
    }
}

fn early_exit(it: &NaturalLoop) -> Option<Block> {
    let ([thread], [step, end_test, _]) = (&it.header.phis()[..], &it.latch.instructions()[..])
    else {
        return None;
    };
    let without_casts = |value: Value| value.without(&[Opcode::Trunc, Opcode::ZExt]);
    let counts_threads = step.is(&[Opcode::Add])
        && (step.operand(0), step.operand(1).integer()) == (**thread, Some(1))
        && end_test.operands().into_iter().any(|it| Intrinsic::LoopedThreads.is(without_casts(it)))
        && it.header.predecessors().into_iter().all(|from| {
            let start = thread.incoming(from);
            start == Some(**step) || start.and_then(Value::integer) == Some(0)
        });
    let only_tests =
        it.header.instructions().into_iter().all(|each| {
            each.is(&[Opcode::Phi, Opcode::Trunc, Opcode::ZExt, Opcode::ICmp, Opcode::Br])
        });

    let test = it.header.terminator().condition()?.made_by(Opcode::ICmp)?;
    // Narrower types could not hold every thread's number.
    let is_thread =
        |value: Value| without_casts(value) == **thread && value.ty().bits() >= Some(16);
    let side = (0..2).find(|&side| is_thread(test.operand(side)))?;
    let bound = test.operand(1 - side).as_instruction();
    let is_below = match test.predicate().relation {
        Relation::Less | Relation::LessOrEqual => side == 0,
        Relation::Greater | Relation::GreaterOrEqual => side == 1,
        _ => return None,
    };
    let is_idle_above = it.header.successors()[usize::from(is_below)] == it.latch;
    let exit = it.latch.successors().into_iter().find(|&next| next != it.header)?;
    let is_sound = counts_threads && only_tests && is_idle_above && exit.phis().is_empty();
    (is_sound && bound.is_none_or(|bound| !it.blocks.contains(&bound.block()))).then_some(exit)
}
