//! A `character` variable with no `map`. OpenMP maps it both ways. Flang maps a long one `to`, and of
//! any other passes the first letter by value.

use super::construct::ByValue;
use super::uses::Use;
use crate::frontend::flang::contexts::origin;
use crate::llvm::{Builder, Instruction, Opcode, Type, TypeKind, Value};

/// Passes the whole text where that is enough. False if it does not fit, or the region may change it.
/// `None` for any other type.
pub fn mend(passed: ByValue, uses: &[Use]) -> Option<bool> {
    let variable = origin(passed.variable);
    let ty = type_of(variable).unwrap_or(passed.store.operand(0).ty());
    // No other variable that is passed by value has an array's type.
    if !is_array(ty) {
        return (has_unknown_length(variable) || is_untyped_text(passed, uses)).then_some(false);
    }
    let bytes = passed.store.module().size_of(ty);
    let is_enough = bytes <= ByValue::BYTES && !may_be_assigned(uses);
    if is_enough {
        Builder::after(passed.store).copy(passed.store.operand(1), passed.variable, bytes, 1);
    }
    Some(is_enough)
}

/// An array of `integer(1)` looks the same.
pub fn is_text(variable: Value) -> bool {
    let variable = origin(variable);
    match type_of(variable) {
        Some(ty) if is_array(ty) => ty.member(0).bits() == Some(8),
        ty => ty.is_none_or(|it| it.bits() == Some(8)) && has_unknown_length(variable),
    }
}

pub fn may_be_assigned(uses: &[Use]) -> bool {
    const READERS: [&str; 5] = ["CharacterCompare", "Index", "Scan", "Verify", "ioOutputAscii"];
    uses.iter().any(|&Use { user, address, .. }| {
        if user.llvm_intrinsic().is_some() {
            return user.operand(0) == address;
        }
        let name = user.callee().map(|it| it.name()).unwrap_or_default();
        let of_library = name.strip_prefix("_FortranA").unwrap_or_default();
        let is_read =
            user.is(&[Opcode::Load]) || READERS.iter().any(|it| of_library.starts_with(it));
        !is_read && name != "free"
    })
}

fn type_of(variable: Value) -> Option<Type> {
    let local = variable.made_by(Opcode::Alloca).map(Instruction::allocated_type);
    local.or(variable.as_variable().filter(|it| !it.is_common_block()).map(|it| it.value_type()))
}

fn is_array(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Array(_))
}

/// An automatic variable, or a dummy argument, which comes paired with its length.
fn has_unknown_length(variable: Value) -> bool {
    let pair = variable.made_by(Opcode::ExtractValue).map(|it| it.operand(0).ty());
    pair.is_some_and(|it| it.member_count() == Some(2))
        || variable.made_by(Opcode::Alloca).is_some_and(|it| it.allocated_bytes().is_none())
}

/// Common blocks and equivalences are only bytes, where text differs from an `integer(1)` by its use.
fn is_untyped_text(passed: ByValue, uses: &[Use]) -> bool {
    let is_of_text = |it: &Use| {
        !it.user.is(&[Opcode::Load, Opcode::Store]) || it.address.opcode() == Opcode::GetElementPtr
    };
    passed.store.operand(0).ty().bits() == Some(8)
        && passed.variable.base().as_variable().is_some_and(|it| is_array(it.value_type()))
        && uses.iter().any(is_of_text)
}
