//! A `nowait` construct may outlive the procedure that starts it, and the values that it was given.

use super::construct::{ByValue, Construct, PRIVATE};
use super::privates;
use crate::llvm::{Builder, Function, Instruction, Opcode};

/// The procedure, if the construct is a task that names something in its frame. Flang maps such things
/// unasked: its own copy of a dummy's descriptor, and the arrays of a `private` clause.
pub fn frame_needed_by(construct: &Construct) -> Option<Function> {
    let bases = construct.items.iter().filter_map(|it| it.base);
    let mut locals = bases.filter(|it| it.operand(0).base().opcode() == Opcode::Alloca);
    locals.next().map(|it| it.function()).filter(|&it| it != construct.call.function())
}

/// A firstprivate variable must have the value that it had at the construct. The task holds only those
/// that are passed by value, and flang's code for the host reads even these from their variables.
pub fn keep_values(construct: &Construct) {
    let (Some(submission), Some(fallback)) = (construct.submission(), construct.fallback) else {
        return;
    };
    let (Some(body), Some(bases)) = (fallback.callee(), construct.launched_bases()) else { return };
    let mut reads_late = false;
    for (item, parameter) in construct.parameters() {
        if construct.items[item].base.is_some_and(|it| ByValue::behind(it.operand(0)).is_some()) {
            let value = Builder::before(fallback).offset(bases, ByValue::BYTES * item as u64);
            let position = body.parameters().iter().position(|&it| it == parameter);
            position.into_iter().for_each(|it| fallback.set_operand(it, value));
        } else {
            reads_late |= construct.flags(item).is_some_and(|it| it & PRIVATE != 0)
                || privates::copy_of(parameter, body).is_some();
        }
    }
    submission.next().filter(|_| reads_late).into_iter().for_each(wait_before);
}

/// The task holds the construct's mappers before its sizes, and passes them on as if they came after.
pub fn order_arrays(construct: &Construct) {
    let Some(submission) = construct.submission() else { return };
    let earlier = submission.block().instructions().into_iter().take_while(|&it| it != submission);
    let copies: Vec<_> = earlier.filter(|it| it.calls("llvm.memcpy.p0.p0.i64")).collect();
    let [.., before, last] = copies[..] else { return };
    let [sizes, mappers] = [last, before].map(|it| it.operand(1));
    if mappers.name().starts_with(".offload_mappers") {
        before.set_operand(1, sizes);
        last.set_operand(1, mappers);
    }
}

/// Flang puts the descriptor of a `firstprivate` array on the heap once for each call of the procedure. A
/// task that depends on its address frees it after each launch, so each needs its own.
pub fn allocate_for_each_launch(construct: &Construct) {
    let bases = construct.items.iter().filter_map(|it| it.base?.operand(0).as_instruction());
    for malloc in bases.filter(|it| it.calls("malloc") && construct.submission().is_some()) {
        let (users, function) = (malloc.using_instructions(), malloc.function());
        let is_freed = users.iter().any(|it| it.is(&[Opcode::PtrToInt]));
        if is_freed
            && malloc.block() == function.blocks()[0]
            && let Some(first) = function.instructions().into_iter().find(|it| users.contains(it))
        {
            Builder::before(first).take(malloc);
        }
    }
}

pub fn wait_before_returning(procedure: Function) {
    for block in procedure.blocks().into_iter().filter(|it| it.terminator().is(&[Opcode::Ret])) {
        // Automatic arrays go first.
        let mut instructions = block.instructions().into_iter();
        let release = instructions.find(|it| it.calls("llvm.stackrestore.p0"));
        wait_before(release.unwrap_or(block.terminator()));
    }
}

fn wait_before(instruction: Instruction) {
    let (module, builder) = (instruction.module(), Builder::before(instruction));
    let (int, pointer) = (module.integer(32), module.pointer());
    let thread_of = module.declared("__kmpc_global_thread_num", int, &[pointer]);
    let wait = module.declared("__kmpc_omp_taskwait", int, &[pointer, int]);
    let thread = builder.call(thread_of, &[pointer.zero()]);
    builder.call(wait, &[pointer.zero(), *thread]);
}
