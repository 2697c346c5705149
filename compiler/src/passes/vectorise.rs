//! Vectorises a CPU's innermost loops.
//!
//! OpenMP allows the sums of `simd` and reduction loops to be reordered, which OpenCL C has no way to
//! say, and some drivers vectorise only across work-items. So the compiler writes the vectors out.
//! LLVM checks that it is safe; it knows no processor here, so the choice of loops and widths is ours.

use super::Lowering;
use crate::Result;
use crate::analysis::effects::{accesses_of, is_simple_call};
use crate::analysis::flow::{Flow, NaturalLoop};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Function, Instruction, LoopHints, Opcode, TypeKind, Value};
use std::collections::HashSet;

pub(super) const ENABLE: &str = "llvm.loop.vectorize.enable";
const WIDTH: &str = "llvm.loop.vectorize.width";
const INTERLEAVE: &str = "llvm.loop.interleave.count";
const DONE: &str = "llvm.loop.isvectorized";
/// A `simd` loop within an iteration, of unknown length.
const MAY_BE_SHORT: &str = "ompzc.loop.may_be_short";
/// A worksharing loop with neither `simd` nor a reduction.
pub(super) const WORKSHARING: &str = "ompzc.loop.worksharing";
/// OpenCL's widest vector.
const MAX_LANES: u64 = 16;
const REMAINDER_LANES: u64 = 4;

const PASSES: &str = "loop-simplify,lcssa,loop-vectorize<vectorize-forced-only;interleave-forced-only>,\
                      early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
                      sroa,instcombine<no-verify-fixpoint>,loop-mssa(licm)";

/// Moves the hints of each note to the loop whose index it names. A loop that is gone gets none.
pub fn attach_hints(function: Function) {
    let notes = Intrinsic::NoteLoop.calls_in(function);
    let loops = if notes.is_empty() { Vec::new() } else { Flow::of(function).loops() };
    for note in notes {
        let Some(index) = note.operand(0).made_by(Opcode::Phi) else { continue };

        for it in loops.iter().filter(|it| it.header == index.block()) {
            mark_worksharing(it.latch.terminator(), note.loop_hints());
        }
    }
}

pub fn mark_worksharing(latch: Instruction, hints: LoopHints) {
    latch.set_loop_hints(&hints.with(WORKSHARING, latch.module().integer(1).constant(1)));
}

/// Keeps the optimiser from unrolling the loops that are to be vectorised.
pub fn keep_rolled(function: Function) {
    for end in function.blocks().into_iter().map(|block| block.terminator()) {
        if end.loop_hints().get(ENABLE) == Some(1) {
            let once = function.module().integer(32).constant(1);
            end.set_loop_hints(&end.loop_hints().with("llvm.loop.unroll.count", once));
        }
    }
}

pub fn run(lowering: &mut Lowering) -> Result<()> {
    if !lowering.target.is_for_cpu {
        return Ok(());
    }
    lowering.scalar = Some(lowering.module.duplicate());
    for function in lowering.module.definitions() {
        for choose in [choose_width, choose_remainder_width] {
            if innermost_loops(function).iter().filter(|it| choose(it)).count() > 0 {
                protect_locals(function);
                function.run_passes(PASSES)?;
            }
        }
    }
    Ok(())
}

pub(super) fn innermost_loops(function: Function) -> Vec<NaturalLoop> {
    let mut loops = Flow::of(function).loops();
    let headers: Vec<_> = loops.iter().map(|it| it.header).collect();
    loops
        .retain(|it| headers.iter().all(|other| *other == it.header || !it.blocks.contains(other)));
    loops
}

/// Intel's CPU driver gets `a[i] += a[i + 5]` wrong in a loop of constant length, when it vectorises
/// or unrolls it. So such a loop is marked to stay as it is.
pub fn protect_shifts(function: Function) {
    /// The variable terms of an address. LLVM 19 adds a constant to the index, later ones to the pointer.
    fn without_offsets(term: Value) -> Vec<Value> {
        match term.opcode() {
            Opcode::GetElementPtr | Opcode::Add | Opcode::Sub | Opcode::SExt | Opcode::ZExt => {
                term.operands().into_iter().flat_map(without_offsets).collect()
            }
            _ if term.integer().is_some() => Vec::new(),
            _ => vec![term],
        }
    }
    for block in function.blocks().into_iter().filter(|it| it.successors().contains(it)) {
        let (latch, instructions) = (block.terminator(), block.instructions());
        let test = latch.condition().and_then(|it| it.made_by(Opcode::ICmp));
        let addresses = |opcode| {
            instructions.iter().filter(move |it| it.is(&[opcode])).filter_map(|it| it.address())
        };
        let shifts = addresses(Opcode::Store).any(|to| {
            addresses(Opcode::Load)
                .any(|from| from != to && without_offsets(from) == without_offsets(to))
        });
        if shifts && test.is_some_and(|it| it.operand(1).is_constant()) {
            let yes = function.module().integer(32).constant(1);
            latch
                .set_loop_hints(&latch.loop_hints().with(DONE, yes).with("ompzc.loop.rolled", yes));
        }
    }
}

/// False if the loop is to stay as it is.
fn choose_width(it: &NaturalLoop) -> bool {
    let (latch, module) = (it.latch.terminator(), it.header.function().module());
    let instructions: Vec<_> = it.blocks.iter().flat_map(|block| block.instructions()).collect();
    let hints = latch.loop_hints();
    let is_wanted = match hints.get(ENABLE) {
        Some(enable) => enable == 1,
        None => hints.get(WORKSHARING).is_some() && obstacle(it, &instructions).is_none(),
    };
    if !is_wanted {
        return false;
    }
    let (mut hints, widest) = (hints, lanes(&instructions));
    let (width, interleave) = match (hints.get(WIDTH), trip_count(latch)) {
        (Some(asked), _) => (asked.min(MAX_LANES), 1),
        // A driver would make gather instructions of four sums, at twice the time of plain loads.
        _ if gathers(&instructions) => (1, 2),
        (_, Some(count)) if count.is_multiple_of(widest) => (widest, 1),
        // A short loop vanishes, and its arrays can then stay in registers.
        (_, Some(count)) => ((widest / 2).min(1 << count.ilog2()), 1),
        // A worksharing loop is long enough that its remainder matters little.
        _ if hints.get(WORKSHARING).is_some() => (widest, 1),
        _ => {
            hints = hints.with(MAY_BE_SHORT, module.integer(1).constant(1));
            (widest, 1)
        }
    };
    ask_for(latch, hints, width, interleave);
    true
}

/// What the widest vectors leave of a short loop may be all of it, so that gets narrow ones.
fn choose_remainder_width(it: &NaturalLoop) -> bool {
    let (latch, module) = (it.latch.terminator(), it.header.function().module());
    let hints = latch.loop_hints();
    let mut instructions = it.blocks.iter().flat_map(|block| block.instructions());
    let is_remainder = hints.get(MAY_BE_SHORT).is_some()
        && hints.get(DONE) == Some(1)
        && !instructions.any(|each| matches!(each.ty().kind(), TypeKind::Vector(_)));
    if is_remainder {
        ask_for(latch, hints.with(DONE, module.integer(32).constant(0)), REMAINDER_LANES, 1);
    }
    is_remainder
}

fn ask_for(latch: Instruction, hints: LoopHints, width: u64, interleave: u64) {
    let number = |value| latch.module().integer(32).constant(value);
    let hints =
        hints.with(ENABLE, latch.module().integer(1).constant(1)).with(WIDTH, number(width));
    latch.set_loop_hints(&hints.with(INTERLEAVE, number(interleave)));
}

/// Why vectors would gain nothing in a loop that does not ask for them. OpenCL C has no masked or
/// gathering access.
pub(super) fn obstacle(it: &NaturalLoop, instructions: &[Instruction]) -> Option<&'static str> {
    let flow = Flow::of(it.header.function());
    let any = |has: &dyn Fn(Instruction) -> bool| instructions.iter().any(|&each| has(each));
    let is_conditional = |each: Instruction| !flow.dominates(each.block(), it.latch);
    Some(match () {
        () if gathers(instructions) => "it finds its addresses in an array of indices",
        () if any(&|each| each.is_atomic()) => "it has an atomic operation, or waits for a lock",
        () if any(&|each| each.called().is_some() && !is_simple_call(each)) => {
            "it calls a function that was not inlined"
        }
        () if it.header.phis().iter().any(|phi| phi.ty().is_real()) => {
            "it carries a real number from one iteration to the next; a sum needs `simd reduction`"
        }
        () if any(&|each| is_conditional(each) && !accesses_of(each).is_empty()) => {
            "it reads or writes memory under a condition"
        }
        () => return None,
    })
}

/// What fills a 512-bit register. A narrower processor takes it in halves, which hide each other's latency.
fn lanes(instructions: &[Instruction]) -> u64 {
    if instructions.iter().any(|each| each.ty().kind() == TypeKind::Double) { 8 } else { 16 }
}

/// Of a loop that counts from 0 to a constant, in the form that the optimiser leaves.
fn trip_count(latch: Instruction) -> Option<u64> {
    let test = latch.condition()?.made_by(Opcode::ICmp)?;
    let index = test.operand(0).made_by(Opcode::Add)?.operand(0).made_by(Opcode::Phi)?;
    index
        .operands()
        .iter()
        .any(|start| start.integer() == Some(0))
        .then(|| test.operand(1).integer())?
}

/// Whether an address comes from a load that changes with the iteration, as in `x[columns[i]]`.
fn gathers(instructions: &[Instruction]) -> bool {
    let (mut varying, mut loaded) = (HashSet::new(), HashSet::new());
    instructions.iter().any(|&each| {
        let uses = |set: &HashSet<Value>| each.operands().iter().any(|it| set.contains(it));
        let is_gather = each.address().is_some_and(|address| loaded.contains(&address));
        if uses(&loaded) || (each.is(&[Opcode::Load]) && uses(&varying)) {
            loaded.insert(*each);
        }
        if uses(&varying) || each.is(&[Opcode::Phi]) {
            varying.insert(*each);
        }
        is_gather
    })
}

/// Clang calls every access of a `simd` or `order(concurrent)` loop independent, even those to the
/// body's own variables, which all lanes would then share. LLVM must check such loops for itself.
fn protect_locals(function: Function) {
    let is_local = |each: &Instruction| each.is(&[Opcode::Alloca]) || Intrinsic::Stack.is(**each);
    let mut pending: Vec<_> = function.instructions().into_iter().filter(is_local).collect();
    let mut derived = HashSet::new();
    while let Some(value) = pending.pop() {
        for user in value.using_instructions() {
            match user.opcode() {
                Opcode::Store => user.forget_independence(),
                Opcode::Load => {}
                _ => pending.extend(derived.insert(user).then_some(user)),
            }
        }
    }
}
