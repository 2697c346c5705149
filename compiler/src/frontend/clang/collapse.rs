//! Finds the divisions by which a collapsed loop's body recovers its indices.
//!
//! With the iteration's number as the first remainder, each index but the last is `remainder /
//! stride`, and the next remainder is `remainder - remainder / stride * stride`. Clang repeats these
//! for every index. The program's own code never names the iteration's number.

use crate::frontend::outline::Region;
use crate::llvm::{Builder, Instruction, Opcode, Value};
use std::collections::HashMap;

#[derive(Default)]
pub struct Collapse {
    /// By depth, outermost first.
    levels: Vec<Level>,
}

#[derive(Default)]
struct Level {
    quotients: Vec<Instruction>,
    /// What is left for the next level.
    remainders: Vec<Instruction>,
}

impl Collapse {
    pub fn find(body: &Region, index: Value) -> Self {
        let mut found = Self::default();
        let mut depths: HashMap<Value, usize> = HashMap::new();
        for instruction in body.instructions() {
            if instruction.is(&[Opcode::Load]) && instruction.operand(0) == index {
                depths.insert(*instruction, 0);
            }
            if !instruction.is(&[Opcode::SDiv, Opcode::UDiv, Opcode::Sub]) {
                continue;
            }
            let Some(&depth) = depths.get(&instruction.operand(0)) else { continue };
            if !instruction.is(&[Opcode::Sub]) {
                found.levels.resize_with(found.levels.len().max(depth + 1), Level::default);
                found.levels[depth].quotients.push(instruction);
            } else if let Some(level) = found.levels.get_mut(depth)
                && let Some(product) = instruction.operand(1).made_by(Opcode::Mul)
                && level.quotients.iter().any(|quotient| **quotient == product.operand(0))
            {
                level.remainders.push(instruction);
                depths.insert(*instruction, depth + 1);
            }
        }
        let strides = found.levels.iter().map(|level| level.quotients[0].operand(1));
        if strides.into_iter().all(is_invariant) { found } else { Self::default() }
    }

    /// How many coordinates there are besides x.
    pub fn depth(&self) -> u64 {
        self.levels.len().min(2) as u64
    }

    /// The iterations in a plane and in a row, computed before the loop. 0 where there is none.
    pub fn strides(&self, before: &Builder) -> [Value; 2] {
        [2, 1].map(|from_end| match self.levels.len().checked_sub(from_end) {
            Some(depth) => {
                let stride = repeat(before, self.levels[depth].quotients[0].operand(1));
                before.convert(stride, before.module.integer(64))
            }
            None => before.long(0),
        })
    }

    /// `plane_start` is the number of the plane's first iteration, from which any further outer
    /// indices are still recovered by division.
    pub fn substitute(self, [z, y, x]: [Value; 3], plane_start: Value) {
        let narrowed = |old: Instruction, new| Builder::before(old).convert(new, old.ty());
        let replace = |olds: &[Instruction], new| {
            olds.iter().for_each(|&old| old.replace_uses(narrowed(old, new)))
        };
        let Some((last, outer)) = self.levels.split_last() else { return };
        replace(&last.remainders, x);
        replace(&last.quotients, y);
        match outer {
            [] => {}
            [only] => replace(&only.quotients, z),
            [first, ..] => {
                for &each in first.quotients.iter().chain(&first.remainders) {
                    each.set_operand(0, narrowed(each, plane_start));
                }
            }
        }
    }
}

/// Clang keeps each bound in a variable of its own, which the loop does not change.
fn is_invariant(value: Value) -> bool {
    use Opcode::*;
    match value.opcode() {
        _ if value.is_constant() => true,
        Load => value.operand(0).without_space_casts().opcode() == Alloca,
        Add | Sub | Mul | SDiv | UDiv | SExt | ZExt | Trunc | PtrToInt => {
            value.operands().into_iter().all(is_invariant)
        }
        _ => false,
    }
}

fn repeat(builder: &Builder, value: Value) -> Value {
    match value.as_instruction() {
        Some(load) if load.is(&[Opcode::Load]) => builder.load(load.ty(), load.operand(0)),
        Some(other) => {
            let operands: Vec<_> =
                other.operands().into_iter().map(|it| repeat(builder, it)).collect();
            builder.repeat(other, &operands)
        }
        None => value,
    }
}
