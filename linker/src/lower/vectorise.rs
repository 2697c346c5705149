//! Vectorises the solo shape's `simd` and reduction loops.
//!
//! OpenMP allows their sums to be reordered, which OpenCL C has no way to say. So a driver would
//! leave them scalar, and the linker has to write the vectors out. LLVM checks that it is safe.

use crate::Result;
use crate::llvm::{Module, Opcode, TypeKind, Value};
use std::collections::HashSet;

const ENABLE: &str = "llvm.loop.vectorize.enable";
const WIDTH: &str = "llvm.loop.vectorize.width";
const INTERLEAVE: &str = "llvm.loop.interleave.count";

const PASSES: &str = "loop-vectorize<vectorize-forced-only;interleave-forced-only>,early-cse,\
                      instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";

/// Gives the loop of an index the permission that `simd` would.
pub fn allow(module: Module, index: Value) {
    let steps = index.operands().into_iter().filter(|each| each.opcode() == Opcode::Add);
    for latch in steps.map(|step| step.block().terminator()) {
        if latch.successors() == [index.block()] && latch.loop_hint(ENABLE).is_none() {
            latch.add_loop_hint(ENABLE, module.integer(1).constant(1));
        }
    }
}

/// Clang calls every access of a `simd` or `order(concurrent)` loop independent, even those to the
/// body's own variables, which all lanes would then share. LLVM must check such loops for itself.
pub fn protect_locals(function: Value) {
    let is_local = |each: &Value| each.opcode() == Opcode::Alloca || each.calls("__ompzc_stack");
    let mut pending: Vec<_> = function.instructions().into_iter().filter(is_local).collect();
    let mut derived = HashSet::new();
    while let Some(value) = pending.pop() {
        for user in value.users() {
            match user.opcode() {
                Opcode::Store => user.forget_independence(),
                Opcode::Load => {}
                _ => pending.extend(derived.insert(user).then_some(user)),
            }
        }
    }
}

/// False if there is no such loop.
pub fn run(module: Module, function: Value) -> Result<bool> {
    let mut latches: Vec<_> =
        function.blocks().into_iter().map(|block| block.terminator()).collect();
    latches.retain(|latch| latch.loop_hint(ENABLE) == Some(1) && latch.loop_hint(WIDTH).is_none());
    for &latch in &latches {
        let hint = |name, value| latch.add_loop_hint(name, module.integer(32).constant(value));
        if gathers(latch) {
            // A driver would make gather instructions of four sums, at twice the time of plain loads.
            hint(WIDTH, 1);
            hint(INTERLEAVE, 2);
        } else {
            hint(WIDTH, lanes(latch));
        }
    }
    if latches.is_empty() {
        return Ok(false);
    }
    function.run_passes(&format!("{PASSES},{}", super::TIDY)).map(|()| true)
}

/// What fills a 256-bit register. More would leave short loops to their scalar remainders.
fn lanes(latch: Value) -> u64 {
    let instructions = latch.block().instructions();
    if instructions.iter().any(|each| each.ty().kind() == TypeKind::Double) { 4 } else { 8 }
}

/// Whether a load's address comes from another load of the same iteration, as in `x[columns[i]]`.
fn gathers(latch: Value) -> bool {
    let mut from_memory: Vec<Value> = Vec::new();
    latch.block().instructions().into_iter().any(|each| {
        let depends = each.operands().iter().any(|operand| from_memory.contains(operand));
        let is_load = each.opcode() == Opcode::Load;
        if depends || is_load {
            from_memory.push(each);
        }
        depends && is_load
    })
}
