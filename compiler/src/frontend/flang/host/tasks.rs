//! A `nowait` construct may outlive the procedure that starts it.

use super::construct::Construct;
use crate::llvm::{Builder, Function, Opcode};

/// The procedure, if the construct is a task that names something in its frame. Flang maps such things
/// unasked: its own copy of a dummy's descriptor, and the arrays of a `private` clause.
pub fn frame_needed_by(construct: &Construct) -> Option<Function> {
    let bases = construct.items.iter().filter_map(|it| it.base);
    let mut locals = bases.filter(|it| it.operand(0).base().opcode() == Opcode::Alloca);
    locals.next().map(|it| it.function()).filter(|&it| it != construct.call.function())
}

pub fn wait_before_returning(procedure: Function) {
    let module = procedure.module();
    let (int, pointer) = (module.integer(32), module.pointer());
    let thread_of = module.declared("__kmpc_global_thread_num", int, &[pointer]);
    let wait = module.declared("__kmpc_omp_taskwait", int, &[pointer, int]);
    for block in procedure.blocks().into_iter().filter(|it| it.terminator().is(&[Opcode::Ret])) {
        // Automatic arrays go first.
        let mut instructions = block.instructions().into_iter();
        let release = instructions.find(|it| it.calls("llvm.stackrestore.p0"));
        let builder = Builder::before(release.unwrap_or(block.terminator()));
        let thread = builder.call(thread_of, &[pointer.zero()]);
        builder.call(wait, &[pointer.zero(), *thread]);
    }
}
