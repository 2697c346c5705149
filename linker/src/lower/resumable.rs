//! Makes a function return at each `__ompzc_suspend`, and carry on from there at its next call.
//!
//! Everything that it needs later is left in its local variables. Those survive once the function
//! is inlined into the loop that calls it.

use crate::Result;
use crate::llvm::{Builder, Module, Opcode, Value};

/// `resume` points at a u32: zero before the first call and after the last.
pub fn make_resumable(module: Module, function: Value, resume: Value) -> Result<()> {
    // The first run removes phis, which would stand in the way of splitting blocks.
    function.run_passes("reg2mem")?;
    let suspensions = function.calls_of("__ompzc_suspend");
    let start = split_at(module, move_locals_first(module, function));
    let continuations: Vec<_> = suspensions.iter().map(|&call| split_at(module, call)).collect();
    function.run_passes("reg2mem")?;

    let number = module.integer(32);
    let mut blocks = Vec::new();
    for (point, jump) in (1..).zip(continuations) {
        let builder = Builder::before(module, jump);
        builder.store(number.constant(point), resume);
        builder.finish();
        blocks.extend(jump.successors());
        jump.erase();
    }
    suspensions.into_iter().for_each(Value::erase);
    for stop in function.calls_of("__ompzc_stop") {
        let end = stop.block().terminator();
        Builder::before(module, end).finish();
        end.erase();
        stop.erase();
    }

    let builder = Builder::before(module, start);
    let point = builder.load(number, resume);
    builder.store(number.constant(0), resume);
    builder.switch(point, start.successors()[0], &blocks);
    start.erase();
    Ok(())
}

/// Returns the first instruction that is not an `alloca`.
fn move_locals_first(module: Module, function: Value) -> Value {
    let (locals, others): (Vec<_>, Vec<_>) = function
        .entry()
        .instructions()
        .into_iter()
        .partition(|each| each.opcode() == Opcode::Alloca);
    let builder = Builder::before(module, others[0]);
    locals.into_iter().for_each(|local| builder.take(local));
    others[0]
}

/// Moves `first` and what follows it to a new block, and returns the jump that leads there.
fn split_at(module: Module, first: Value) -> Value {
    let (head, tail) = (first.block(), first.function().append_block());
    let moved: Vec<_> = std::iter::successors(Some(first), |each| each.next()).collect();
    let builder = Builder::at_end(module, tail);
    moved.into_iter().for_each(|instruction| builder.take(instruction));
    Builder::at_end(module, head).jump(tail);
    head.terminator()
}
