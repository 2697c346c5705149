//! Basic blocks.

use super::api;
use super::support::chain;
use super::{Block, Builder, Function, Instruction, Opcode, Value};

impl Block {
    pub fn function(self) -> Function {
        Function::from_raw(api::GetBasicBlockParent(self.0))
    }

    pub fn name(self) -> String {
        Value(api::BasicBlockAsValue(self.0)).name()
    }

    fn each_instruction(self) -> impl Iterator<Item = Instruction> {
        chain(api::GetFirstInstruction(self.0), api::GetNextInstruction).map(Instruction::from_raw)
    }

    pub fn instructions(self) -> Vec<Instruction> {
        self.each_instruction().collect()
    }

    pub fn first(self) -> Instruction {
        self.each_instruction().next().expect("a finished block has a terminator")
    }

    pub fn phis(self) -> Vec<Instruction> {
        self.each_instruction().take_while(|each| each.opcode() == Opcode::Phi).collect()
    }

    pub fn terminator(self) -> Instruction {
        let found = api::GetBasicBlockTerminator(self.0).present();
        Instruction::from_raw(found.expect("a finished block has a terminator"))
    }

    /// The one for a true condition is first.
    pub fn successors(self) -> Vec<Block> {
        let end = self.terminator().raw();
        (0..api::GetNumSuccessors(end)).map(|at| Block(api::GetSuccessor(end, at))).collect()
    }

    pub fn predecessors(self) -> Vec<Block> {
        let branches = Value(api::BasicBlockAsValue(self.0)).using_instructions();
        branches.into_iter().map(Instruction::block).collect()
    }

    /// Makes its branches to `old` go to `new`. Phis are left as they are.
    pub fn redirect(self, old: Block, new: Block) {
        for (index, _) in (0..).zip(self.successors()).filter(|&(_, each)| each == old) {
            api::SetSuccessor(self.terminator().raw(), index, new.0);
        }
    }

    /// Erases its terminator, and gives a builder for the new one.
    pub fn reopen(self) -> Builder {
        let old = self.terminator();
        let builder = Builder::before(old);
        builder.move_to_end(self);
        old.erase();
        builder
    }

    /// Moves what precedes `first` to a new block, which jumps to `first` and is returned. The
    /// terminator stays, so the phis of the successors are still right.
    pub fn split_before(first: Instruction) -> Block {
        let tail = first.block();
        let head = Block(api::InsertBasicBlockInContext(first.context(), tail.0, c"".as_ptr()));
        tail.predecessors().into_iter().for_each(|each| each.redirect(tail, head));
        let earlier: Vec<_> = tail.each_instruction().take_while(|&each| each != first).collect();
        let builder = Builder::at_end(head);
        earlier.into_iter().for_each(|instruction| builder.take(instruction));
        builder.jump(tail);
        head
    }
}
