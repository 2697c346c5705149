//! Whether a pointer's value can outlive the function that was given it.

use crate::intrinsics::Intrinsic;
use crate::llvm::{Instruction, Opcode, Value};
use std::collections::HashSet;

/// True if the pointer, and all that are derived from it, only serve to reach memory or are compared.
pub fn is_confined(pointer: Value) -> bool {
    let (mut seen, mut pending) = (HashSet::from([pointer]), vec![pointer]);
    while let Some(pointer) = pending.pop() {
        for user in pointer.using_instructions() {
            let Some(derived) = derived_by(user, pointer) else { return false };
            pending.extend(derived.into_iter().filter(|&each| seen.insert(each)));
        }
    }
    true
}

/// The pointers that `user` makes of `pointer`; `None` if it may keep the address in another way.
fn derived_by(user: Instruction, pointer: Value) -> Option<Vec<Value>> {
    use Opcode::*;
    let result = || Vec::from_iter(user.ty().is_pointer().then_some(*user));
    match user.opcode() {
        ICmp => Some(Vec::new()),
        GetElementPtr | AddrSpaceCast | Freeze | Phi | Select => {
            user.ty().is_pointer().then(result)
        }
        Ret => Some(user.function().call_sites().into_iter().map(|call| *call).collect()),
        // Intrinsics keep no pointer, and one that returns a pointer derives it from its own.
        Call if user.llvm_intrinsic().is_some() => Some(result()),
        Call if Intrinsic::of(*user).is_some_and(Intrinsic::is_for_bounds) => Some(Vec::new()),
        Call => {
            let parameters = user.defined_callee()?.parameters();
            let places = user.arguments().into_iter().enumerate().filter(|it| it.1 == pointer);
            places.map(|(place, _)| parameters.get(place).copied()).collect()
        }
        _ => {
            let uses = user.operands().into_iter().filter(|&each| each == pointer).count();
            (user.address() == Some(pointer) && uses == 1).then(Vec::new)
        }
    }
}
