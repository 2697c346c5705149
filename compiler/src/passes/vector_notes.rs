//! Says which of a CPU kernel's loops have been vectorised, and why the others have not.

use super::vectorise::{ENABLE, WORKSHARING, innermost_loops, obstacle};
use crate::analysis::calls::called_by;
use crate::analysis::flow::NaturalLoop;
use crate::device_runtime::OWN_LOOP;
use crate::llvm::{Function, Instruction};
use ompzc_loader::opencl_image::notes::LoopNote;
use std::cmp::Reverse;

pub fn loops_of(kernel: Function) -> Vec<LoopNote> {
    let loops = called_by(&[kernel]).into_iter().flat_map(innermost_loops);
    let mut notes: Vec<_> = loops.filter_map(|it| note(&it)).collect();
    // A vectorised loop leaves a scalar one for its last iterations.
    notes.sort_by_key(|it| (it.file.clone(), it.line, Reverse(it.lanes), it.obstacle.clone()));
    notes.dedup_by_key(|it| (it.file.clone(), it.line));
    notes
}

/// `None` for a loop that the program has not written.
fn note(it: &NaturalLoop) -> Option<LoopNote> {
    let instructions: Vec<_> = it.blocks.iter().flat_map(|block| block.instructions()).collect();
    let place = |each: &Instruction| each.source_lines().into_iter().find(|at| at.line != 0);
    let latch = it.latch.terminator();
    let hints = latch.loop_hints();
    // A wait for a lock stands for the program's loop around it.
    if hints.get(OWN_LOOP).is_some() && !instructions.iter().any(|each| each.is_atomic()) {
        return None;
    }
    let at =
        place(&latch).or_else(|| instructions.iter().filter_map(place).min_by_key(|at| at.line))?;
    let accesses = instructions.iter().filter(|each| each.address().is_some());
    let values = accesses
        .flat_map(|each| [**each, each.operand(0)])
        .chain(it.header.phis().into_iter().map(|phi| *phi));
    let lanes = values.filter_map(|each| each.ty().lanes()).max().unwrap_or(1);
    let why = || match (obstacle(it, &instructions), hints.get(ENABLE).or(hints.get(WORKSHARING))) {
        (Some(why), _) => why,
        (_, None) => "it is a plain inner loop, which is left to the driver; add `simd`",
        _ => "its iterations may depend on each other",
    };
    let obstacle = (lanes == 1).then(|| why().into());
    Some(LoopNote { file: at.file, line: at.line, obstacle, lanes })
}
