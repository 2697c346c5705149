//! Sets of pointers that must be in one address space.

use super::effects::accesses_of;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Instruction, Opcode, Value, ValueKind};
use ena::unify::{InPlaceUnificationTable, NoError, UnifyKey, UnifyValue};
use std::collections::{HashMap, HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class(u32);

/// What is known of a class.
#[derive(Debug, Clone, Copy, Default)]
pub struct Facts {
    /// One of its pointers comes from, or goes to, somewhere that knows only global addresses.
    pub is_global: bool,
    /// It points to memory whose bytes may have come from outside the launch.
    pub is_opaque: bool,
}

impl Facts {
    pub const GLOBAL: Self = Self { is_global: true, is_opaque: false };
    pub const OPAQUE: Self = Self { is_global: false, is_opaque: true };
    pub const FOREIGN: Self = Self { is_global: true, is_opaque: true };
}

impl UnifyKey for Class {
    type Value = Facts;

    fn index(&self) -> u32 {
        self.0
    }

    fn from_index(index: u32) -> Self {
        Self(index)
    }

    fn tag() -> &'static str {
        "pointer class"
    }
}

impl UnifyValue for Facts {
    type Error = NoError;

    fn unify_values(a: &Self, b: &Self) -> Result<Self, NoError> {
        Ok(Self { is_global: a.is_global || b.is_global, is_opaque: a.is_opaque || b.is_opaque })
    }
}

/// Null and undefined pointers fit any space.
pub fn is_address(value: Value) -> bool {
    value.ty().is_pointer() && !matches!(value.kind(), ValueKind::Literal | ValueKind::Undefined)
}

/// Allocas and team variables, which need storage in each launch.
pub fn is_object(value: Value) -> bool {
    value.opcode() == Opcode::Alloca || value.as_variable().is_some_and(|it| it.is_per_team())
}

#[derive(Default)]
pub struct Classes {
    table: InPlaceUnificationTable<Class>,
    keys: HashMap<Value, Class>,
    visited: HashSet<Value>,
    /// In the order of their first mention.
    pub objects: Vec<Value>,
}

impl Classes {
    pub fn class_of(&mut self, pointer: Value) -> Class {
        let key = *self.keys.entry(pointer).or_insert_with(|| self.table.new_key(Facts::default()));
        self.table.find(key)
    }

    pub fn facts_of(&mut self, pointer: Value) -> Facts {
        let class = self.class_of(pointer);
        self.table.probe_value(class)
    }

    pub fn pointers(&self) -> Vec<Value> {
        self.keys.keys().copied().collect()
    }

    pub fn note(&mut self, pointer: Value, facts: Facts) {
        if is_address(pointer) {
            let class = self.class_of(pointer);
            self.table.union_value(class, facts);
        }
    }

    pub fn unite(&mut self, pointers: impl IntoIterator<Item = Value>) {
        let pointers = pointers.into_iter().filter(|&each| is_address(each));
        let classes: Vec<_> = pointers.map(|each| self.class_of(each)).collect();
        classes.iter().for_each(|&class| self.table.union(classes[0], class));
    }

    /// Takes in a value and the constants in it. What a call of a definition or a return does with
    /// its pointers is left to the caller.
    pub fn visit(&mut self, value: Value) {
        use Opcode::*;
        if !self.visited.insert(value) {
            return;
        }
        if is_object(value) {
            self.class_of(value);
            return self.objects.push(value);
        }
        let has_operands = matches!(value.kind(), ValueKind::Instruction | ValueKind::Expression);
        let operands = if has_operands { value.operands() } else { Vec::new() };
        operands.iter().filter(|each| each.is_constant()).for_each(|&each| self.visit(each));
        let instruction = value.as_instruction();
        match value.opcode() {
            Ret => {}
            Call if instruction.and_then(Instruction::defined_callee).is_some() => {}
            Call if Intrinsic::of(value).is_some_and(Intrinsic::is_for_bounds) => {}
            // Pointers in a vector are not tracked.
            GetElementPtr if !value.ty().is_pointer() => self.note(operands[0], Facts::GLOBAL),
            GetElementPtr | AddrSpaceCast | Freeze | Phi | Select | ICmp => {
                self.unite(operands.into_iter().chain([value]));
            }
            // Intrinsics keep no pointer, and one that returns a pointer derives it from its first.
            Call if instruction.and_then(Instruction::llvm_intrinsic).is_some() => {
                if instruction.is_some_and(|call| accesses_of(call).len() > 1) {
                    self.note(operands[0], Facts::OPAQUE);
                }
                self.unite([value].into_iter().chain(operands.into_iter().take(1)));
            }
            Store if operands[0].ty().bits() >= Some(64) => self.note(operands[1], Facts::OPAQUE),
            _ => {
                let address = instruction.and_then(Instruction::address);
                let place = address.map(|_| usize::from(value.opcode() == Store));
                let others = operands.into_iter().enumerate().filter(|&(at, _)| Some(at) != place);
                others.for_each(|(_, each)| self.note(each, Facts::GLOBAL));
                self.note(value, Facts::FOREIGN);
            }
        }
    }
}
