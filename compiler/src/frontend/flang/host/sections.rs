//! Where an array's shape is not constant, flang finds the start of a section as if each dimension that
//! has a single subscript were one element long.

use super::construct::{Construct, descriptor_type};
use crate::Refusal;
use crate::llvm::{Builder, Instruction, Opcode, Value};

/// The member of a descriptor that has its dimensions, and the member of those that is the extent.
const DIMENSIONS: u64 = 7;
const EXTENT: u64 = 8;

pub fn mend(construct: &Construct) -> Result<(), Refusal> {
    for (index, item) in construct.items.iter().enumerate() {
        let begin = item.begin.and_then(|it| it.operand(0).made_by(Opcode::GetElementPtr));
        let Some(begin) = begin.filter(|it| it.operands().len() == 2) else { continue };
        let Some([_, name, _]) = construct.name(index) else { continue };
        let is_single = single_subscripts(&name);
        let is_affected = is_single.split_last().is_some_and(|(_, inner)| inner.contains(&true));
        if is_affected && begin.name().starts_with("array_offset") && !is_zero(begin.operand(1)) {
            use_true_extents(begin, is_single.len()).ok_or_else(|| {
                let why = format!(
                    "flang would map the wrong elements for `{name}`; write each single subscript \
                     but the last as a range, such as `2:2`"
                );
                Refusal::new(why).at(construct.call)
            })?;
        }
    }
    Ok(())
}

/// For each dimension of a section such as `o%a(:, f(i, j), 1:n)`: whether it has no colon.
fn single_subscripts(name: &str) -> Vec<bool> {
    let (mut all, mut depth) = (Vec::new(), 0);
    for letter in name.chars() {
        depth += i32::from(letter == '(');
        match (letter, depth) {
            ('(', 1) => all = vec![true],
            (',', 1) => all.push(true),
            (':', 1) => all.last_mut().into_iter().for_each(|it| *it = false),
            ('%', 0) => all.clear(),
            _ => {}
        }
        depth -= i32::from(letter == ')');
    }
    all
}

fn is_zero(value: Value) -> bool {
    match value.opcode() {
        Opcode::Mul => value.operands().into_iter().any(is_zero),
        Opcode::Add => value.operands().into_iter().all(is_zero),
        _ => value.integer() == Some(0),
    }
}

/// The offset is `(k * rows + j) * columns + i`, and so on, unless constants have been folded.
fn use_true_extents(begin: Instruction, rank: usize) -> Option<()> {
    let (module, descriptor) = (begin.module(), begin.operand(0).made_by(Opcode::Load)?.operand(0));
    let dimensions = module.offset_of(descriptor_type(descriptor)?, DIMENSIONS);
    let mut offset = begin.operand(1);
    for dimension in 0..rank as u64 - 1 {
        let product = offset.made_by(Opcode::Add)?.operand(0).made_by(Opcode::Mul)?;
        let builder = Builder::before(product);
        let extent = builder.offset(descriptor, dimensions + 3 * 8 * dimension + EXTENT);
        product.set_operand(1, builder.load(module.integer(64), extent));
        offset = product.operand(0);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::single_subscripts;

    #[test]
    fn only_the_last_parts_own_subscripts_count() {
        assert_eq!(single_subscripts("o(1,2)%a(:, f(i,j:k), 1:n)"), [false, true, false]);
        assert!(single_subscripts("o(1,2)%a").is_empty());
    }
}
