//! Finds the parts of a worksharing or `distribute` loop among the code that clang puts around it.
//!
//! Between a call that starts the loop and one that ends it, clang may have a loop over chunks, and
//! two versions for `if(simd: ...)`. All of that is dropped. Only the innermost loop's body counts.

use crate::analysis::flow::reach;
use crate::llvm::{Block, Instruction, Opcode, Relation, Value};

const ENDS: [&str; 3] =
    ["__kmpc_for_static_fini", "__kmpc_distribute_static_fini", "__kmpc_dispatch_deinit"];

pub struct Scaffolding {
    /// The addresses of the variables that the runtime sets.
    pub has_last: Value,
    pub lower: Value,
    pub upper: Value,
    pub stride: Value,
    /// The address of the iteration's number.
    pub index: Value,
    /// Tests the index. Its first successor starts the body.
    pub header: Block,
    pub end: Instruction,
}

pub fn is_end(instruction: Instruction) -> bool {
    instruction.callee().is_some_and(|callee| ENDS.contains(&callee.name().as_str()))
}

fn end_in(block: Block) -> Option<Instruction> {
    block.instructions().into_iter().find(|&each| is_end(each))
}

/// The blocks that follow `start` until the loop has ended.
fn blocks_after(start: Instruction) -> Vec<Block> {
    let onwards =
        |block: Block| if end_in(block).is_some() { Vec::new() } else { block.successors() };
    reach(&start.block().successors(), onwards)
}

impl Scaffolding {
    /// `is_static` says that `start` itself sets the bounds, rather than a call for each chunk.
    pub fn of(start: Instruction, is_static: bool) -> Option<Self> {
        let blocks = blocks_after(start);
        let is_next = |each: &Instruction| {
            each.callee().is_some_and(|callee| callee.name().starts_with("__kmpc_dispatch_next_"))
        };
        let variables = match is_static {
            true => start.arguments().split_off(3),
            false => blocks
                .iter()
                .flat_map(|it| it.instructions())
                .find(is_next)?
                .arguments()
                .split_off(2),
        };
        let [has_last, lower, upper, stride, ..] = variables[..] else { return None };
        let loads = lower.using_instructions().into_iter().filter(|each| each.is(&[Opcode::Load]));
        let index = loads
            .flat_map(|load| load.using_instructions())
            .find_map(|user| user.is(&[Opcode::Store]).then(|| user.operand(1)))?;
        // Of two versions, the second is the one without `simd`.
        let headers = start.function().blocks().into_iter().filter(|block| blocks.contains(block));
        let header = headers.rev().find(|&block| tests(block, index))?;
        let onwards = |block: Block| if block == header { Vec::new() } else { block.successors() };
        let end = reach(&header.successors()[1..], onwards).into_iter().find_map(end_in)?;
        Some(Self { has_last, lower, upper, stride, index, header, end })
    }
}

/// Whether the block starts by loading the index, and compares it with a bound. An exclusive `scan`
/// also asks whether it is 0.
fn tests(block: Block, index: Value) -> bool {
    let first = block.first();
    let test = block.terminator().condition().and_then(|test| test.made_by(Opcode::ICmp));
    let test = test.filter(|test| test.predicate().relation != Relation::Equal);
    first.is(&[Opcode::Load])
        && first.operand(0) == index
        && test.is_some_and(|test| test.operand(0).without(&[Opcode::SExt, Opcode::ZExt]) == *first)
}
