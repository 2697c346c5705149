//! Takes a reduction across threads out from under the test that its loop has any iterations.
//!
//! PoCL copies the rest of a kernel for each barrier that a test at run time may skip, so its build
//! time would double with every such reduction. The test becomes an argument instead.

use crate::analysis::flow::{Flow, reach};
use crate::constructs::Reduction;
use crate::llvm::{Block, Builder, Instruction, Opcode, Value};

/// `marker` is in a parallel region's own body. Returns the test that the reduction ran under.
pub fn lift(marker: Instruction) -> Option<Value> {
    let items = Reduction::of(marker)?.items;
    let is_local = |address: Value| address.without_space_casts().opcode() == Opcode::Alloca;
    let fork =
        skipping_block(marker.block()).filter(|_| items.iter().all(|it| is_local(it.address)))?;
    let (test, first) = (fork.terminator().condition()?, fork.successors()[0]);

    // `fork` keeps only its branch, so that the phis beyond it are still right.
    let (rest, next) = (marker.block(), marker.next()?);
    let last = Block::split_before(next);
    let first = if first == rest { last } else { first };
    let before = reach(&[first], |it| if it == last { Vec::new() } else { it.successors() });
    Block::split_before(fork.terminator()).reopen().branch(test, first, fork);
    last.redirect(rest, fork);
    fork.redirect(first, rest);
    let builder = Builder::before(fork.terminator());
    for item in items {
        let address = builder.convert(item.address.without_space_casts(), item.address.ty());
        marker.replace_operand(item.address, address);
    }
    builder.take(marker);
    carry_values(&before, last, rest);
    Some(test)
}

/// The block whose false branch alone skips `block`, if every thread comes to it exactly once.
fn skipping_block(block: Block) -> Option<Block> {
    let function = block.function();
    let flow = Flow::of(function);
    let leads_to = |from: Block, to: Block| {
        let reached = reach(&[from], |it| if it == to { Vec::new() } else { it.successors() });
        reached.iter().all(|&it| it == to || !it.successors().is_empty())
    };
    let repeats = |it: Block| reach(&it.successors(), Block::successors).contains(&it);
    let fork = std::iter::successors(Some(block), |&it| flow.immediate_dominator(it))
        .find(|&it| !leads_to(it, block))?;
    let [first, other] = fork.successors()[..] else { return None };
    let is_plain = first.predecessors() == [fork]
        && first.phis().is_empty()
        && leads_to(first, block)
        && !reach(&[other], Block::successors).contains(&block);
    (is_plain && leads_to(function.entry(), fork) && !repeats(block)).then_some(fork)
}

/// `blocks`, which end in `last`, no longer dominate `rest`, so their values get there through memory.
fn carry_values(blocks: &[Block], last: Block, rest: Block) {
    for made in blocks.iter().flat_map(|block| block.instructions()) {
        let mut users = made.using_instructions();
        users.retain(|user| !blocks.contains(&user.block()));
        if !users.is_empty() {
            let builder = Builder::before(last.terminator());
            let slot = builder.local(made.ty(), builder.module.alignment_of(made.ty()));
            builder.store(*made, slot);
            let carried = Builder::before(rest.first()).load(made.ty(), slot);
            users.into_iter().for_each(|user| user.replace_operand(*made, carried));
        }
    }
}
