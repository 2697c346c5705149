//! Integer arithmetic over a launch's arguments, by which the host learns a loop's bounds.

use serde::{Deserialize, Serialize};

/// Values are kept zero-extended to 64 bits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula {
    Argument(usize),
    Constant(u64),
    /// Applies the operator to two values of the given width in bits.
    Apply(Operator, u32, Box<[Formula; 2]>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    DivideSigned,
    DivideUnsigned,
    ShiftLeft,
    ShiftRightSigned,
    ShiftRightUnsigned,
    And,
    Or,
    Xor,
    MinSigned,
    MaxSigned,
}

impl Formula {
    pub fn apply(operator: Operator, bits: u32, left: Self, right: Self) -> Self {
        Self::Apply(operator, bits, Box::new([left, right]))
    }

    /// `None` where the arithmetic is undefined, such as a division by zero.
    pub fn evaluate(&self, argument: &impl Fn(usize) -> Option<u64>) -> Option<u64> {
        match self {
            Self::Argument(index) => argument(*index),
            Self::Constant(value) => Some(*value),
            Self::Apply(operator, bits, operands) => {
                let spare = 64u32.checked_sub(*bits).filter(|&spare| spare < 64)?;
                let [left, right] = &**operands;
                let value =
                    operator.on(left.evaluate(argument)?, right.evaluate(argument)?, spare)?;
                Some(value << spare >> spare)
            }
        }
    }
}

impl Operator {
    fn on(self, left: u64, right: u64, spare_bits: u32) -> Option<u64> {
        let signed = |value: u64| (value << spare_bits) as i64 >> spare_bits;
        let shift = || u32::try_from(right).ok();
        Some(match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::DivideSigned => signed(left).checked_div(signed(right))? as u64,
            Self::DivideUnsigned => left.checked_div(right)?,
            Self::ShiftLeft => left.checked_shl(shift()?)?,
            Self::ShiftRightSigned => signed(left).checked_shr(shift()?)? as u64,
            Self::ShiftRightUnsigned => left.checked_shr(shift()?)?,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::MinSigned => signed(left).min(signed(right)) as u64,
            Self::MaxSigned => signed(left).max(signed(right)) as u64,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Formula::*, Operator::*, *};

    #[test]
    fn arithmetic_has_the_width_of_its_operands() {
        let arguments = |_| Some(-7i32 as u32 as u64);
        let half = Formula::apply(DivideSigned, 32, Argument(0), Constant(2));
        assert_eq!(half.evaluate(&arguments), Some(-3i32 as u32 as u64));
        assert_eq!(Formula::apply(Add, 32, Argument(0), Constant(9)).evaluate(&arguments), Some(2));
    }

    #[test]
    fn undefined_arithmetic_has_no_value() {
        for (operator, bits, right) in [(DivideUnsigned, 64, 0), (ShiftLeft, 64, 64), (Add, 0, 1)] {
            let formula = Formula::apply(operator, bits, Constant(1), Constant(right));
            assert_eq!(formula.evaluate(&|_| None), None);
        }
    }
}
