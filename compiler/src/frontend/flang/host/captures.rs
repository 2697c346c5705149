//! The variables of a region that flang passes wrongly. It refuses parts of globals that are
//! misaddressed, variables that are wrongly made private, and whatever `implicit` cannot mend.

use super::construct::{ByValue, Construct};
use super::{components, implicit, privates};
use crate::Refusal;
use crate::analysis::calls::functions_mentioned_by;
use crate::llvm::{Function, Instruction, Opcode, Value, Variable};
use ompzc_loader::symbols::demangled;

pub fn mend(construct: &Construct) -> Result<(), Refusal> {
    let Some(body) = construct.fallback.and_then(Instruction::callee) else { return Ok(()) };
    let refuse = |why: String| Err(Refusal::new(why).at(construct.call));
    let mut members = Vec::new();
    for (item, parameter) in construct.parameters() {
        let Some(base) = construct.items[item].base.map(|it| it.operand(0)) else { continue };
        let by_value = ByValue::behind(base);
        if !implicit::mend(construct, item, base, parameter, body) {
            let name = construct.quoted_name(item).unwrap_or("a variable".into());
            return refuse(format!(
                "flang would pass {name} by value, and lose part or all of it; name it in a `map` clause"
            ));
        }
        if let Some(remedy) = privates::remedy(construct, item, parameter, body) {
            let name = construct.quoted_name(item).unwrap_or("a variable".into());
            return refuse(format!(
                "in a file with `firstprivate` on `target`, flang would make {name} private and lose \
                 its value; {remedy}"
            ));
        }
        components::map_those_used(construct, item, base, parameter);
        let address = by_value.map_or(base, |it| it.variable);
        members.extend(place_in_global(address, construct.items[item].bytes, body));
    }
    match members.iter().find(|&&(block, _)| is_misaddressed(block, &members, body)) {
        Some((global, _)) if !global.is_common_block() => refuse(format!(
            "flang would use the wrong storage for a part of `{}` that `associate` or `equivalence` \
             names; name that part by its own name, or pass it to a procedure",
            demangled(&global.name())
        )),
        Some((block, _)) => refuse(format!(
            "flang would use the wrong part of the common block `{}`; move its variables to a module",
            block.name().trim_end_matches('_')
        )),
        None => Ok(()),
    }
}

/// For a member of a common block, or another variable that is only a part of a global.
fn place_in_global(address: Value, bytes: Option<u64>, body: Function) -> Option<(Variable, i64)> {
    let global = address.base().as_variable().filter(|_| address.is_constant())?;
    let offset = if *global == address { 0 } else { body.module().steps_of(address).constant };
    let is_part = offset > 0 || bytes.is_some_and(|it| it < global.bytes());
    (global.is_common_block() || is_part).then_some((global, offset))
}

/// Flang puts each member's argument in place of its constant address. It misses the addresses that it
/// has folded, as for `a(2)`: those stay the block's, or become offsets from its first member.
fn is_misaddressed(block: Variable, members: &[(Variable, i64)], body: Function) -> bool {
    let offsets = || members.iter().filter(|it| it.0 == block).map(|it| it.1);
    if !block.is_common_block() && offsets().all(|it| it == 0) {
        return false;
    }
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
