//! Moves blocks into a function of their own.

use crate::analysis::flow::Flow;
use crate::llvm::{Block, Builder, Function, Instruction, Opcode, Type, Value};
use std::collections::HashSet;

pub struct Outlined {
    /// Takes the leading parameters that were asked for, and then the captures.
    pub body: Function,
    pub captures: Vec<Value>,
}

/// Blocks that are entered only through the first, and whose values are used only among them.
pub struct Region {
    blocks: Vec<Block>,
    members: HashSet<Block>,
}

impl Region {
    pub fn dominated_by(first: Block, flow: &Flow) -> Self {
        let blocks = flow.dominated_by(first);
        Self { members: blocks.iter().copied().collect(), blocks }
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub fn instructions(&self) -> Vec<Instruction> {
        self.blocks.iter().flat_map(|block| block.instructions()).collect()
    }

    pub fn has(&self, value: Value) -> bool {
        value.as_instruction().is_some_and(|each| self.members.contains(&each.block()))
    }

    /// The values that it takes from the rest of its function.
    pub fn inputs(&self) -> Vec<Value> {
        let mut seen = HashSet::new();
        let operands = self.instructions().into_iter().flat_map(|each| each.operands());
        operands
            .filter(|&each| !each.is_constant() && !self.has(each) && seen.insert(each))
            .collect()
    }

    pub fn replace_input(&self, old: Value, new: Value) {
        let users = old.using_instructions().into_iter().filter(|user| self.has(**user));
        users.for_each(|user| user.replace_operand(old, new));
    }

    /// Reads at `caller` the variables that the region only reads, so that it captures their values.
    pub fn capture_by_value(&self, caller: &Builder) {
        for address in self.inputs() {
            let Some(accesses) = plain_accesses(address) else { continue };
            let inside: Vec<_> = accesses.into_iter().filter(|each| self.has(**each)).collect();
            let Some(ty) = inside.first().map(|each| each.ty()) else { continue };
            if inside.iter().all(|each| each.is(&[Opcode::Load]) && each.ty() == ty) {
                let value = caller.load(ty, address);
                inside.into_iter().for_each(|load| load.replace(value));
            }
        }
    }

    /// The variables that only the region uses, and that carry nothing from one run to the next.
    pub fn temporaries(&self, flow: &Flow) -> Vec<Value> {
        let is_temporary = |&address: &Value| {
            let Some(object) = address.without_space_casts().made_by(Opcode::Alloca) else {
                return false;
            };
            let mut users = [address.using_instructions(), object.using_instructions()].concat();
            users.retain(|user| **user != address);
            let is_declared = users.iter().any(|user| {
                user.llvm_intrinsic().is_some_and(|it| it.starts_with("lifetime.start"))
            });
            let precedes =
                |store: Instruction, other: Instruction| match store.block() == other.block() {
                    true => std::iter::successors(Some(store), |each| each.next())
                        .any(|each| each == other),
                    false => flow.dominates(store.block(), other.block()),
                };
            let sets_first = |&store: &Instruction| {
                store.is(&[Opcode::Store])
                    && store.operand(0).ty() == object.allocated_type()
                    && store.operand(1) == address
                    && users.iter().all(|&other| precedes(store, other))
            };
            address != *object
                && object.allocated_bytes().is_some()
                && users.iter().all(|user| self.has(**user))
                && (is_declared || users.iter().any(sets_first))
        };
        self.inputs().into_iter().filter(is_temporary).collect()
    }

    /// Leaving the region returns. `own` are addresses of variables of which the body gets its own;
    /// their new addresses are returned too. The caller must take the branch into the region away.
    pub fn outline(self, name: &str, leading: &[Type], own: &[Value]) -> (Outlined, Vec<Value>) {
        let module = self.blocks[0].function().module();
        let mut captures = self.inputs();
        captures.retain(|each| !own.contains(each));
        let types: Vec<_> =
            leading.iter().copied().chain(captures.iter().map(|it| it.ty())).collect();
        let builder = Builder::helper(module, name, &types);
        let body = builder.function;
        builder.jump(self.blocks[0]);
        self.blocks.iter().for_each(|&block| body.adopt(block));
        let exit = body.append_block();
        Builder::at_end(exit).finish();
        for &block in &self.blocks {
            for outside in block.successors().into_iter().filter(|it| !self.members.contains(it)) {
                block.redirect(outside, exit);
                block.terminator().clear_loop_hints();
            }
        }
        for (&capture, &parameter) in captures.iter().zip(&body.parameters()[leading.len()..]) {
            self.replace_input(capture, parameter);
        }
        let make_own = |&address: &Value| {
            let object = address.base().made_by(Opcode::Alloca).expect("a variable is an alloca");
            let ty = object.allocated_type().array(object.operand(0).integer().unwrap_or(1));
            let local = builder.local(ty, object.alignment());
            self.replace_input(address, local);
            local
        };
        let locals = own.iter().map(make_own).collect();
        (Outlined { body, captures }, locals)
    }
}

/// The loads and stores of a local variable, if nothing else is done with its address.
fn plain_accesses(address: Value) -> Option<Vec<Instruction>> {
    let object = address.without_space_casts().made_by(Opcode::Alloca)?;
    let is_marker =
        |user: Instruction| user.llvm_intrinsic().is_some_and(|it| it.starts_with("lifetime."));
    let is_plain = |user: &Instruction| {
        user.is(&[Opcode::Load, Opcode::Store])
            && !(user.is_volatile() || user.is_atomic())
            && (user.is(&[Opcode::Load]) || user.operand(0) != address)
    };
    let accesses = address.using_instructions();
    let has_one_name =
        object.using_instructions().into_iter().all(|it| *it == address || is_marker(it));
    (has_one_name && accesses.iter().all(is_plain)).then_some(accesses)
}
