//! The variables of a region that no clause names, where flang departs from OpenMP's default.

use super::characters;
use super::construct::{ByValue, Construct, FROM, IMPLICIT, PRIVATE, TARGET_PARAM, TO};
use super::uses::{Use, uses_of};
use crate::llvm::{Builder, Function, Opcode, Type, TypeKind, Value};

/// False if only a `map` can mend it.
pub fn mend(
    construct: &Construct,
    index: usize,
    base: Value,
    parameter: Value,
    body: Function,
) -> bool {
    let (item, uses) = (construct.items[index], uses_of(parameter));
    if let Some(passed) = ByValue::behind(base) {
        let ty = passed.store.operand(0).ty();
        // `defaultmap(to)` passes any scalar so.
        if body.module().size_of(ty) > ByValue::BYTES {
            return false;
        }
        return characters::mend(passed, &uses).unwrap_or_else(|| {
            copy_on_host(body, parameter, ty, &uses);
            true
        });
    }
    // A combined construct maps its `private` arrays too. They must still go in, since an array that gives
    // only the loop's bounds looks as idle on the host. A global may be used by its own address.
    if item.flags == IMPLICIT | TARGET_PARAM | TO | FROM
        && uses.iter().all(|it| it.is_idle())
        && !base.is_constant()
    {
        construct.set_flags(index, item.flags & !FROM);
    }
    if item.flags != IMPLICIT | TARGET_PARAM | TO {
        return true;
    }
    if characters::is_text(base) {
        return !characters::may_be_assigned(&uses);
    }
    // An array begins at an element's address.
    let is_whole = item.begin.is_some_and(|it| it.operand(0) == base);
    // A scalar is firstprivate, which differs from `to` under zero-copy and inside `target data`.
    if let Some(ty) = uses.iter().find_map(|&it| wide_scalar_type(it)).filter(|_| is_whole) {
        construct.set_flags(index, item.flags | PRIVATE);
        copy_on_host(body, parameter, ty, &uses);
    }
    true
}

/// A region that runs on the host, as under a false `if`, would change the firstprivate scalar itself.
fn copy_on_host(body: Function, parameter: Value, ty: Type, uses: &[Use]) {
    if uses.iter().any(|it| it.user.is(&[Opcode::Store, Opcode::Call])) {
        let builder = Builder::at_entry(body);
        let copy = builder.local(ty, 16);
        parameter.replace_uses(copy);
        builder.copy(copy, parameter, body.module().size_of(ty), 1);
    }
}

/// Such as `complex(8)`. A dummy argument's type shows only in its uses.
fn wide_scalar_type(Use { user, address, .. }: Use) -> Option<Type> {
    let parts = std::iter::successors(address.made_by(Opcode::GetElementPtr), |it| {
        it.operand(0).made_by(Opcode::GetElementPtr)
    });
    let ty = match (parts.last(), user.opcode()) {
        (Some(first), _) => first.indexed_type(),
        (_, Opcode::Load) => user.ty(),
        (_, Opcode::Store) => user.operand(0).ty(),
        _ => return None,
    };
    let is_aggregate = ty.is_derived() || matches!(ty.kind(), TypeKind::Array(_));
    (user.module().size_of(ty) > ByValue::BYTES && !is_aggregate).then_some(ty)
}
