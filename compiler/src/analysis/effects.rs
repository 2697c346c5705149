//! What code does to memory.

use crate::builtins::builtin_for;
use crate::constructs::Construct;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Function, Instruction, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// A place that an instruction reads or writes by itself.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: Value,
    /// Atomic and volatile reads count too: repeating one may give another value.
    pub writes: bool,
}

/// Of a load, a store, an atomic update or a block operation. Empty for any other instruction.
pub fn accesses_of(instruction: Instruction) -> Vec<Access> {
    if let Some(address) = instruction.address() {
        let is_plain_load = instruction.is(&[Opcode::Load])
            && !instruction.is_atomic()
            && !instruction.is_volatile();
        return vec![Access { address, writes: !is_plain_load }];
    }
    let access = |index, writes| Access { address: instruction.operand(index), writes };
    match instruction.llvm_intrinsic().as_deref().and_then(|name| name.split('.').next()) {
        Some("memcpy" | "memmove") => vec![access(0, true), access(1, false)],
        Some("memset") => vec![access(0, true)],
        _ => Vec::new(),
    }
}

/// Whether it is a call that does no more than `accesses_of` says.
pub fn is_simple_call(call: Instruction) -> bool {
    call.callee().is_some_and(|callee| {
        callee.is_llvm_intrinsic()
            || builtin_for(callee).is_some()
            || Intrinsic::of(*call).is_some_and(Intrinsic::is_pure)
    })
}

/// On memory other than the code's own locals and its thread's state.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Effect {
    pub reads: bool,
    pub writes: bool,
}

impl Effect {
    const ANY: Self = Self { reads: true, writes: true };

    fn and(self, other: Self) -> Self {
        Self { reads: self.reads || other.reads, writes: self.writes || other.writes }
    }
}

/// What becomes of a pointer, in its function and in those that it is passed to.
#[derive(Clone, Default)]
pub struct PointerUse {
    /// The instructions of its own function that may write through it.
    pub writers: Vec<Instruction>,
    /// It goes where it cannot be followed.
    pub escapes: bool,
}

/// Remembers its answers about callees, so it must not outlive a change to them.
#[derive(Default)]
pub struct Effects {
    functions: HashMap<Function, Effect>,
    parameters: HashMap<Value, PointerUse>,
}

impl Effects {
    pub fn of(&mut self, instruction: Instruction) -> Effect {
        if let Some(callee) = instruction.defined_callee() {
            return self.of_function(callee);
        }
        let is_opaque = instruction.called().is_some() && !is_simple_call(instruction);
        if is_opaque || instruction.is(&[Opcode::Fence]) {
            return Effect::ANY;
        }
        let is_own = |base: Value| base.opcode() == Opcode::Alloca || Intrinsic::Thread.is(base);
        let foreign = accesses_of(instruction).into_iter().filter(|it| !is_own(it.address.base()));
        foreign
            .fold(Effect::default(), |all, it| all.and(Effect { reads: true, writes: it.writes }))
    }

    fn of_function(&mut self, function: Function) -> Effect {
        if let Some(&known) = self.functions.get(&function) {
            return known;
        }
        // What a recursive call finds.
        self.functions.insert(function, Effect::ANY);
        let instructions = function.instructions().into_iter();
        let effect = instructions.fold(Effect::default(), |all, each| all.and(self.of(each)));
        self.functions.insert(function, effect);
        effect
    }

    pub fn use_of(&mut self, pointer: Value) -> PointerUse {
        use Opcode::{AddrSpaceCast, Freeze, GetElementPtr, ICmp, Phi, Select};
        let (mut found, mut pending) = (PointerUse::default(), vec![pointer]);
        let mut derived = HashSet::new();
        while let Some(pointer) = pending.pop() {
            for user in pointer.using_instructions() {
                if user.is(&[AddrSpaceCast, GetElementPtr, Phi, Select, Freeze]) {
                    pending.extend(derived.insert(user).then_some(*user));
                } else if !user.is(&[ICmp]) {
                    let (writes, escapes) = self.use_by(user, pointer);
                    found.writers.extend(writes.then_some(user));
                    found.escapes |= escapes;
                }
            }
        }
        found
    }

    /// Whether the user writes through the pointer, and whether it lets it escape.
    fn use_by(&mut self, user: Instruction, pointer: Value) -> (bool, bool) {
        let (bindings, writes) = match (Construct::of(user), user.defined_callee()) {
            (Some(construct), _) => {
                (construct.bindings(), matches!(construct, Construct::Reduction(_)))
            }
            (_, Some(callee))
                if callee.value_type() == user.called_type() && !callee.is_variadic() =>
            {
                (user.arguments().into_iter().zip(callee.parameters()).collect(), false)
            }
            _ => {
                let mut accesses = accesses_of(user);
                accesses.retain(|access| access.address == pointer);
                let mentions = user.operands().into_iter().filter(|&it| it == pointer).count();
                return (accesses.iter().any(|it| it.writes), accesses.len() < mentions);
            }
        };
        let passed = bindings.into_iter().filter(|&(argument, _)| argument == pointer);
        passed.fold((writes, false), |(writes, escapes), (_, parameter)| {
            let inner = self.use_of_parameter(parameter);
            (writes || !inner.writers.is_empty(), escapes || inner.escapes)
        })
    }

    fn use_of_parameter(&mut self, parameter: Value) -> PointerUse {
        if let Some(known) = self.parameters.get(&parameter) {
            return known.clone();
        }
        self.parameters.insert(parameter, PointerUse { escapes: true, ..PointerUse::default() });
        let found = self.use_of(parameter);
        self.parameters.insert(parameter, found.clone());
        found
    }
}
