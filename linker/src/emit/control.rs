//! Blocks, branches and phis.

use super::{Emitter, Result};
use crate::llvm::{Block, Opcode, Value};
use std::collections::HashMap;

impl Emitter<'_> {
    pub(super) fn blocks(&mut self) -> Result<()> {
        for (index, parameter) in self.function.parameters().into_iter().enumerate() {
            self.names.insert(parameter, vec![format!("argument{index}")]);
        }
        self.labels = self.function.blocks().into_iter().zip(0..).collect();
        for block in self.function.blocks() {
            self.statements += &format!("block{}:\n", self.labels[&block]);
            if is_finished_loop(block) {
                self.statements += "#pragma clang loop vectorize(disable)\n";
                self.statement("do {");
            }
            for instruction in block.instructions() {
                self.instruction(instruction).map_err(|refusal| refusal.at(instruction))?;
            }
        }
        Ok(())
    }

    pub(super) fn loop_count(&self) -> usize {
        count_loops(self.function.entry(), &mut HashMap::new())
    }

    /// A block's phis change together, so each predecessor sets a second variable for each.
    pub(super) fn next_values(&mut self, phi: Value) -> Result<Vec<String>> {
        Ok(self.wholes(phi)?.iter().map(|name| format!("next_{name}")).collect())
    }

    pub(super) fn terminator(&mut self, end: Value) -> Result<()> {
        let successors = end.successors();
        for (index, &successor) in successors.iter().enumerate() {
            if !successors[..index].contains(&successor) {
                self.prepare_phis(end.block(), successor)?;
            }
        }
        let jumps: Vec<_> =
            successors.iter().map(|to| format!("goto block{};", self.labels[to])).collect();
        let text = match (end.opcode(), end.condition()) {
            (Opcode::Br, Some(test)) if is_finished_loop(end.block()) => {
                let (not, exit) = if successors[0] == end.block() { ("", 1) } else { ("!", 0) };
                format!("}} while ({not}({})); {}", self.scalar(test)?, jumps[exit])
            }
            (Opcode::Br, Some(test)) => {
                format!("if ({}) {} else {}", self.scalar(test)?, jumps[0], jumps[1])
            }
            (Opcode::Br, None) => jumps[0].clone(),
            _ => "return;".into(),
        };
        self.statement(text);
        Ok(())
    }

    fn prepare_phis(&mut self, from: Block, to: Block) -> Result<()> {
        for phi in to.phis() {
            let incoming = phi.incoming(from).expect("a phi has a value for each predecessor");
            for (next, value) in self.next_values(phi)?.iter().zip(self.wholes(incoming)?) {
                self.statement(format!("{next} = {value};"));
            }
        }
        Ok(())
    }
}

/// A loop of one block that the linker has vectorised, or its remainder. Intel's driver would
/// vectorise it again, for the worse, and a pragma cannot be put on a `goto`.
fn is_finished_loop(block: Block) -> bool {
    let end = block.terminator();
    end.condition().is_some()
        && end.successors().iter().filter(|&&next| next == block).count() == 1
        && end.loop_hint("llvm.loop.isvectorized") == Some(1)
}

/// Counts back edges. `open` says, for each block that has been reached, whether it is on the path.
fn count_loops(block: Block, open: &mut HashMap<Block, bool>) -> usize {
    if let Some(&is_on_path) = open.get(&block) {
        return is_on_path.into();
    }
    open.insert(block, true);
    let loops =
        block.terminator().successors().into_iter().map(|next| count_loops(next, open)).sum();
    open.insert(block, false);
    loops
}
