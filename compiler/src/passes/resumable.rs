//! Makes a function return at each suspension, and carry on from there at its next call.
//!
//! Everything that it needs later is left in its local variables. Those survive once the function
//! is inlined into the loop that calls it.

use crate::Result;
use crate::device_runtime::{FINISHED, STOPPED};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Block, Builder, Function, Instruction, Opcode, Value};

/// Both point at a u32. `resume` is zero before the first call; `reason` gets why it returned.
pub fn make_resumable(function: Function, resume: Value, reason: Value) -> Result<()> {
    let number = function.module().integer(32);
    for end in function.instructions().into_iter().filter(|each| each.is(&[Opcode::Ret])) {
        Builder::before(end).store(number.constant(FINISHED), reason);
    }
    for stop in Intrinsic::Stop.calls_in(function) {
        super::stops::return_instead(stop).store(number.constant(STOPPED), reason);
    }
    let start = Block::split_before(move_locals_first(function));
    let suspensions = Intrinsic::Suspend.calls_in(function);
    for call in &suspensions {
        Block::split_before(call.next().expect("a call is no terminator"));
    }
    // No value may then be live across the edges that are about to go.
    function.run_passes("reg2mem")?;

    let mut continuations = Vec::new();
    for (point, call) in (1..).zip(suspensions) {
        continuations.extend(call.block().successors());
        let builder = call.block().reopen();
        builder.store(number.constant(point), resume);
        builder.store(call.operand(0), reason);
        builder.finish();
        call.erase();
    }
    let first = start.successors()[0];
    let builder = start.reopen();
    builder.switch(builder.load(number, resume), first, &continuations);
    Ok(())
}

/// Returns the first instruction that is not an `alloca`.
fn move_locals_first(function: Function) -> Instruction {
    let instructions = function.entry().instructions().into_iter();
    let (locals, others): (Vec<_>, Vec<_>) =
        instructions.partition(|each| each.is(&[Opcode::Alloca]));
    let builder = Builder::before(others[0]);
    locals.into_iter().for_each(|local| builder.take(local));
    others[0]
}
