//! The variables of a region that flang passes wrongly: characters, scalars of over 8 bytes, members of
//! common blocks, private arrays, and scalars that it both maps and makes private.

use super::characters;
use super::construct::{ByValue, Construct, FROM, IMPLICIT, PRIVATE, TARGET_PARAM, TO};
use super::uses::{Use, uses_of};
use crate::Refusal;
use crate::analysis::calls::functions_mentioned_by;
use crate::llvm::{Builder, Function, Instruction, Opcode, Type, Value, Variable};

pub fn mend(construct: &Construct) -> Result<(), Refusal> {
    let Some(body) = construct.fallback.and_then(Instruction::callee) else { return Ok(()) };
    let refuse = |why: String| Err(Refusal::new(why).at(construct.call));
    let mut members = Vec::new();
    for (item, parameter) in construct.parameters() {
        let Some(base) = construct.items[item].base.map(|it| it.operand(0)) else { continue };
        let by_value = ByValue::behind(base);
        if !pass_whole(construct, item, base, parameter, body) {
            let name = construct.quoted_name(item).unwrap_or("a variable".into());
            return refuse(format!(
                "flang would pass {name} by value, and lose part or all of it; name it in a `map` clause"
            ));
        }
        if construct.items[item].flags & FROM != 0 && is_also_private(construct, base, parameter) {
            let name = construct.quoted_name(item).unwrap_or("a mapped scalar".into());
            return refuse(format!(
                "in a file with `firstprivate` on `target`, flang would make {name} private and lose \
                 its value; pass it to this procedure as an argument"
            ));
        }
        members.extend(place_in_common_block(by_value.map_or(base, |it| it.variable), body));
    }
    match members.iter().find(|&&(block, _)| is_misaddressed(block, &members, body)) {
        Some((block, _)) => refuse(format!(
            "flang would use the wrong part of the common block `{}`; move its variables to a module",
            block.name().trim_end_matches('_')
        )),
        None => Ok(()),
    }
}

/// Mends a variable that no clause names. False if only a `map` can.
fn pass_whole(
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
fn wide_scalar_type(Use { user, address }: Use) -> Option<Type> {
    let parts = std::iter::successors(address.made_by(Opcode::GetElementPtr), |it| {
        it.operand(0).made_by(Opcode::GetElementPtr)
    });
    let ty = match (parts.last(), user.opcode()) {
        (Some(first), _) => first.indexed_type(),
        (_, Opcode::Load) => user.ty(),
        (_, Opcode::Store) => user.operand(0).ty(),
        _ => return None,
    };
    let is_aggregate = ty.to_string().starts_with(['%', '[']);
    (user.module().size_of(ty) > ByValue::BYTES && !is_aggregate).then_some(ty)
}

/// Such a variable is passed twice, and the region may change the copy that it makes of the mapped one.
fn is_also_private(construct: &Construct, variable: Value, parameter: Value) -> bool {
    let bases = construct.items.iter().filter_map(|it| it.base);
    let mut by_value = bases.filter_map(|it| ByValue::behind(it.operand(0)));
    let may_change = |copy: Instruction| {
        let others = copy.operand(1).using_instructions().into_iter().filter(|&it| it != copy);
        others.into_iter().any(|it| !it.is(&[Opcode::Load]))
    };
    let mut copies =
        parameter.using_instructions().into_iter().flat_map(|it| it.using_instructions());
    by_value.any(|it| it.variable == variable)
        && copies.any(|it| {
            it.is(&[Opcode::Store])
                && it.operand(1).name().starts_with("omp.private")
                && may_change(it)
        })
}

fn place_in_common_block(address: Value, body: Function) -> Option<(Variable, i64)> {
    let block = address.base().as_variable().filter(|it| it.is_common_block())?;
    Some((block, if *block == address { 0 } else { body.module().steps_of(address).constant }))
}

/// Flang puts each member's argument in place of its constant address. It misses the addresses that it
/// has folded, as for `a(2)`: those stay the block's, or become offsets from its first member.
fn is_misaddressed(block: Variable, members: &[(Variable, i64)], body: Function) -> bool {
    let offsets = || members.iter().filter(|it| it.0 == block).map(|it| it.1);
    let second = offsets().filter(|&it| it > 0).min().filter(|_| offsets().any(|it| it == 0));
    let own =
        functions_mentioned_by(body).into_iter().filter(|it| it.name().starts_with(&body.name()));
    own.chain([body]).flat_map(Function::instructions).any(|it| {
        let is_in_bytes = it.is(&[Opcode::GetElementPtr]) && it.indexed_type().bits() == Some(8);
        let steps = is_in_bytes.then(|| body.module().steps_of(*it).constant);
        let passes_first = second
            .zip(steps)
            .is_some_and(|(second, offset)| (second..block.bytes() as i64).contains(&offset));
        passes_first || it.operands().into_iter().any(|it| it.is_constant() && it.base() == *block)
    })
}
