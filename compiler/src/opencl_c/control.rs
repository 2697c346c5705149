//! Blocks, branches and phis.

use super::common::Result;
use super::function::Printer;
use crate::llvm::{Block, Instruction, Opcode};

impl Printer<'_> {
    pub(super) fn label(&self, block: Block) -> String {
        let stays_rolled = || block.terminator().loop_hints().get("ompzc.loop.rolled").is_some();
        let start = match is_finished_loop(block) {
            true if stays_rolled() => {
                "#pragma clang loop vectorize(disable) unroll(disable)\n  do {\n"
            }
            true => "#pragma clang loop vectorize(disable)\n  do {\n",
            false => "",
        };
        format!("block{}:\n{start}", self.labels[&block])
    }

    pub(super) fn terminator(&self, end: Instruction) -> Result<Vec<String>> {
        let (block, mut statements) = (end.block(), Vec::new());
        let successors = block.successors();
        for (index, &successor) in successors.iter().enumerate() {
            for phi in
                successor.phis().into_iter().filter(|_| !successors[..index].contains(&successor))
            {
                let incoming = phi.incoming(block).expect("a phi has a value for each predecessor");
                let pairs = self.wholes(*phi)?.into_iter().zip(self.wholes(incoming)?);
                statements.extend(pairs.map(|(name, value)| format!("next_{name} = {value};")));
            }
        }
        let jumps: Vec<_> =
            successors.iter().map(|to| format!("goto block{};", self.labels[to])).collect();
        statements.push(match (end.opcode(), end.condition()) {
            (Opcode::Br, Some(test)) if is_finished_loop(block) => {
                let (not, exit) = if successors[0] == block { ("", 1) } else { ("!", 0) };
                format!("}} while ({not}({})); {}", self.operand(test)?, jumps[exit])
            }
            (Opcode::Br, Some(test)) => {
                format!("if ({}) {} else {}", self.operand(test)?, jumps[0], jumps[1])
            }
            (Opcode::Br, None) => jumps[0].clone(),
            _ => self
                .return_statement(end.operands().first().map(|&it| self.wholes(it)).transpose()?)?,
        });
        Ok(statements)
    }
}

/// A loop of one block that the compiler marks as vectorised, or its remainder. Intel's driver would
/// vectorise it again, for the worse, and a pragma cannot be put on a `goto`.
fn is_finished_loop(block: Block) -> bool {
    let end = block.terminator();
    end.condition().is_some()
        && block.successors().iter().filter(|&&next| next == block).count() == 1
        && end.loop_hints().get("llvm.loop.isvectorized") == Some(1)
}
