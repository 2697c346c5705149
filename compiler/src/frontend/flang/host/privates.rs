//! In a file with `firstprivate` on `target`, flang makes too much firstprivate: text that has no `map`,
//! and a mapped scalar of the host procedure.

use super::characters;
use super::construct::{ByValue, Construct, FROM};
use super::uses::{Use, uses_of};
use crate::llvm::{Function, Instruction, Opcode, Value};

/// Where a region keeps its own copy of a parameter, if it makes one.
pub fn copy_of(parameter: Value, body: Function) -> Option<Value> {
    let loads = parameter.using_instructions().into_iter().filter(|it| it.is(&[Opcode::Load]));
    let sources = loads.map(|it| *it).chain([parameter]);
    let mut users = sources.flat_map(uses_of).map(|it| it.user).filter(|&it| is_copying(it, body));
    users.find_map(|it| match it.opcode() {
        Opcode::Store => Some(it.operand(1)),
        _ => it.llvm_intrinsic().map(|_| it.operand(0)),
    })
}

fn is_copying(instruction: Instruction, body: Function) -> bool {
    instruction.function() == body && instruction.block().name().starts_with("omp.private.copy")
}

/// What to do instead, if the region may change its copy of a variable whose value should come back.
pub fn remedy(
    construct: &Construct,
    item: usize,
    parameter: Value,
    body: Function,
) -> Option<&'static str> {
    let copy = copy_of(parameter, body)?;
    // Text of unknown length is paired with it.
    let whole = copy.made_by(Opcode::ExtractValue).map_or(copy, |it| it.operand(0));
    let uses: Vec<Use> =
        uses_of(whole).into_iter().filter(|it| !is_copying(it.user, body)).collect();
    let is_text = characters::is_text(copy);
    let may_change = match is_text {
        true => characters::may_be_assigned(&uses),
        false => uses.iter().any(|it| !it.user.is(&[Opcode::Load])),
    };
    match construct.items[item].flags & FROM {
        _ if !may_change => None,
        // A `firstprivate` clause looks the same.
        0 => is_text.then_some(
            "name it in a `map` clause, as this procedure's own variable or argument, or assign a \
             `private` copy instead",
        ),
        _ => is_passed_twice(construct, item).then_some("pass it to this procedure as an argument"),
    }
}

fn is_passed_twice(construct: &Construct, item: usize) -> bool {
    let variable = |item: usize| {
        let base = construct.items[item].base?.operand(0);
        Some(ByValue::behind(base).map_or(base, |it| it.variable))
    };
    construct.parameters().into_iter().any(|(it, _)| it != item && variable(it) == variable(item))
}
