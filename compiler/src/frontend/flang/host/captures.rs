//! The variables of a region that flang passes wrongly. It refuses members of common blocks that are
//! misaddressed, variables that are wrongly made private, and whatever `implicit` cannot mend.

use super::construct::{ByValue, Construct};
use super::{implicit, privates};
use crate::Refusal;
use crate::analysis::calls::functions_mentioned_by;
use crate::llvm::{Function, Instruction, Opcode, Value, Variable};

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
