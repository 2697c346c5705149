//! Erases blocks that cannot be reached, and changes nothing else. LLVM's pass for that has no name
//! before version 21.

use super::api;
use super::{Block, Builder, Function, Instruction, Module};
use std::collections::HashSet;

impl Module {
    pub fn erase_unreachable_blocks(self) {
        self.definitions().into_iter().for_each(Function::erase_unreachable_blocks);
    }
}

impl Function {
    pub fn erase_unreachable_blocks(self) {
        let (mut live, mut pending) = (HashSet::new(), vec![self.entry()]);
        while let Some(block) = pending.pop() {
            if live.insert(block) {
                pending.extend(block.successors());
            }
        }
        let (kept, dead): (Vec<_>, Vec<_>) =
            self.blocks().into_iter().partition(|it| live.contains(it));
        for phi in kept.into_iter().flat_map(Block::phis) {
            keep_incoming(phi, &live);
        }
        for instruction in dead.iter().flat_map(|block| block.instructions()) {
            if !instruction.ty().is_void() {
                instruction.replace_uses(instruction.ty().poison());
            }
            instruction.erase();
        }
        dead.into_iter().for_each(|block| api::DeleteBasicBlock(block.0));
    }
}

/// The C interface cannot take a value from a phi, so it is made again.
fn keep_incoming(phi: Instruction, live: &HashSet<Block>) {
    let source = |at| Block(api::GetIncomingBlock(phi.raw(), at));
    let mut incoming: Vec<_> = phi.operands().into_iter().zip((0..).map(source)).collect();
    let all = incoming.len();
    incoming.retain(|(_, block)| live.contains(block));
    if incoming.len() == all {
        return;
    }
    match incoming[..] {
        [(only, _)] => phi.replace(only),
        _ => phi.replace(Builder::before(phi).phi(phi.ty(), &incoming)),
    }
}
